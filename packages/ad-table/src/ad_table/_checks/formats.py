"""Formats: a cell whose pattern of letters, digits and marks is not one of its column's few.

It says nothing about a column with many patterns, such as invoice numbers from many vendors.
"""

import re
import string
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Self

import numpy as np
import polars as pl

from ad_table._checks.base import CellCheck, Check, Findings, Training
from ad_table._checks.missing import has_drifted
from ad_table._checks.scale import WEAKEST, by_share, percent
from ad_table._saved import saved
from ad_table._schema.categories import positions_in
from ad_table._schema.cells import Schema
from ad_table._schema.columns import Column
from ad_table._schema.partition import Partition, Partitions
from ad_table._schema.row import Row
from ad_table._wording import quoted

_SAMPLE_ROWS = 20_000
_MOST_USUAL, _MOST_KEPT = 3, 200
# A few values have some shape in common by chance.
_FEWEST_VALUES = 10
_LONGEST_SHAPE = 60
_CLASSES = {"A": r"\p{Lu}", "a": r"[\p{L}--\p{Lu}]", "9": "[0-9]"}
_RUNS = {"a": r"\p{L}+(?:[ _'-]\p{L}+)*", "9": "[0-9]+"}
# Texts that are equal after this have the same shape at every level.
_ALIKE = str.maketrans(string.ascii_letters + string.digits, "a" * 26 + "A" * 26 + "9" * 10)
_MOST_LOOKS = 10_000
_NAMES = {"A": "capitals", "a": "small letters", "9": "digits"}
#: For each level of detail, the share of odd cells below which they are flagged.
_FLAGGED_BELOW = {"exact": 0.03, "runs": 0.02, "classes": 0.003}

#: The column, the share of the rows that have changed, what was expected, and a message.
FormatChange = tuple[str, float, str, str]


def shapes_of(texts: pl.Series, level: str) -> pl.Series:
    """
    >>> [shapes_of(pl.Series(["BK-1007"]), level)[0] for level in ("exact", "runs", "classes")]
    ['AA-9999', 'a-9', 'A9']
    """
    if level == "classes":
        marks = [pl.when(pl.first().str.contains(c)).then(pl.lit(m)) for m, c in _CLASSES.items()]
        return texts.to_frame().select(pl.concat_str(marks, ignore_nulls=True)).to_series()
    for mark, characters in (_CLASSES if level == "exact" else _RUNS).items():
        texts = texts.str.replace_all(characters, mark)
    return texts


@saved("format", "column", "level", "shapes", "counts", "usual", "rows", "counter")
@dataclass(frozen=True)
class Format:
    """A column's ``shapes``, the commonest first. The first ``usual`` of them are its format.

    ``counter`` is the range of a running number, which may gain a digit and still be right.
    """

    column: str
    level: str
    shapes: list[str]
    counts: np.ndarray
    usual: int
    rows: int
    counter: tuple[float, float] | None

    @classmethod
    def learn(cls, name: str, tally: pl.DataFrame, level: str) -> Self | None:
        """``tally`` has each distinct text, and its count."""
        shapes = tally.group_by(shape=shapes_of(tally["text"], level)).agg(
            pl.sum("count"), pl.len()
        )
        shapes = shapes.sort("count", "shape", descending=[True, False])
        counts = shapes["count"].to_numpy().astype(np.int64)
        usual, rows = int((10 * counts >= counts[0]).sum()), int(counts.sum())
        top, counter = shapes["shape"].head(usual), None
        if (
            usual > _MOST_USUAL
            or counts[:usual].sum() < 0.6 * rows
            or shapes["len"].head(usual).sum() < _FEWEST_VALUES * usual
            or (top.str.len_chars() > _LONGEST_SHAPE).any()
        ):
            return None
        if (
            level == "runs"
            and not top.str.contains("9").all()
            and counts[:usual].sum() < 0.99 * rows
        ):
            return None  # names and sentences have marks of all kinds
        if level == "exact":
            if shapes_of(top, "runs").n_unique() < usual:
                return None  # the lengths vary
            numbers = _last_numbers(tally["text"]).drop_nulls().to_numpy()
            if len(numbers) >= _FEWEST_VALUES:
                low, high = np.quantile(numbers, [0.05, 0.95]).tolist()
                # Most numbers in that range are taken, or most cells have their own.
                if 2 * len(numbers) > min(rows, high - low):
                    counter = low - (high - low) / 10, 2 * high
        kept = shapes["shape"].head(_MOST_KEPT).to_list()
        return cls(name, level, kept, counts[:_MOST_KEPT], usual, rows, counter)

    @property
    def _share(self) -> float:
        return float(self.counts[: self.usual].sum() / self.rows)

    def _fits(self, texts: pl.Series) -> np.ndarray:
        """One regular expression is far quicker than finding each text's shape."""
        usual = self.shapes[: self.usual]
        if self.level == "classes":
            fits = np.ones(len(texts), bool)
            for mark, characters in _CLASSES.items():
                if len(held := {mark in shape for shape in usual}) == 1:
                    fits &= texts.str.contains(characters).to_numpy() == held.pop()
            return fits
        marks = _CLASSES if self.level == "exact" else _RUNS
        options = ("".join(marks.get(c) or pl.escape_regex(c) for c in shape) for shape in usual)
        return texts.str.contains(f"^(?:{'|'.join(options)})$").to_numpy()

    def judge_one(self, text: str) -> float:
        """Texts that look alike share a score, unless one may be a running number."""
        if (score := self._by_look.get(look := text.translate(_ALIKE))) is None:
            score = float(self.judge(texts := pl.Series([text]))[0])
            if len(self._by_look) < _MOST_LOOKS and (not self.counter or self._fits(texts)[0]):
                self._by_look[look] = score
        return score

    @cached_property
    def _by_look(self) -> dict[str, float]:
        return {}

    def judge(self, texts: pl.Series) -> np.ndarray:
        scores, odd = (
            np.zeros(len(texts)),
            np.flatnonzero(~self._fits(texts)),
        )
        if len(odd):
            scores[odd] = self._scores(texts[odd])
        return scores

    def _scores(self, texts: pl.Series) -> np.ndarray:
        shapes = shapes_of(texts, self.level)
        own = np.append(self.counts, 1)[positions_in(shapes, pl.Series(self.shapes))]
        # A shape that many cells share is more likely a second, real format.
        share = np.maximum(max(1 - self._share, 1 / self.rows), 4 * own / self.rows * (own > 2))
        scores = by_share(share, _FLAGGED_BELOW[self.level], 2.5)
        scores = np.maximum(scores, WEAKEST) * (own <= max(0.05 * self.rows, 2))
        if self.counter:
            stems = _without_length(pl.Series(self.shapes[: self.usual])).to_list()
            in_range = _last_numbers(texts).is_between(*self.counter).fill_null(False)
            scores[(_without_length(shapes).is_in(stems) & in_range).to_numpy()] = 0
        return scores

    def describe(self, column: Column, row: int) -> tuple[str | None, str]:
        cell, usual = f"{column.name} {quoted(column.show(row))}", self.shapes[: self.usual]
        if self.level == "classes":
            own = {m for m, c in _CLASSES.items() if column.text.slice(row, 1).str.contains(c)[0]}
            mark = next(m for m in _CLASSES if all((m in s) != (m in own) for s in usual))
            fault = f"has {'' if mark in own else 'no '}{_NAMES[mark]}"
            return None, f"{cell} {fault}, unlike {percent(self._share)} of the column"
        format = " or ".join(self._in_words(shape) for shape in usual)
        return format, f"{cell} is not {format}, as {percent(self._share)} are"

    def change(self, column: Column, is_odd: np.ndarray) -> "FormatChange":
        share, usual = float(is_odd.mean()), self.shapes[: self.usual]
        known = (
            "as in training" if self.level == "classes" else " or ".join(map(self._in_words, usual))
        )
        example = quoted(column.show(int(is_odd.argmax())))
        message = f"{column.name} has a new format, such as {example}, in about {share:.0%} of rows"
        return column.source.name, share, known, message

    def _in_words(self, shape: str) -> str:
        if not re.fullmatch(r"([Aa9])\1*", shape):
            return f"like {shape}"
        if self.level == "exact":
            return f"{len(shape)} {_NAMES[shape[0]]}".removesuffix("s" * (len(shape) == 1))
        return "plain words" if shape == "a" else "all digits"


def _last_numbers(texts: pl.Series) -> pl.Series:
    """Null for a number that is padded with zeros, since that keeps its length."""
    digits = texts.str.extract(r"([0-9]+)$")
    return digits.cast(pl.Float64, strict=False).set(digits.str.contains("^0."), None)


def _without_length(shapes: pl.Series) -> pl.Series:
    return shapes.str.replace(r"9+$", "9")


@saved("formats", "formats")
@dataclass(frozen=True)
class Formats(CellCheck):
    formats: list[Format]

    @classmethod
    def learn(cls, training: Training) -> Self | None:
        found = []
        sample = training.sample.columns.sample(_SAMPLE_ROWS)
        for column in sample.with_role("category", "id", "text", "date"):
            if column.source.dtype == pl.String or not column.feature:
                tally = column.text.drop_nulls().alias("text").value_counts()
                if len(tally) >= _FEWEST_VALUES:
                    found += [Format.learn(column.name, tally, level) for level in _FLAGGED_BELOW]
        formats = [each for each in found if each]
        return cls(formats) if formats else None

    def alone(self, schema: Schema) -> Check:
        """A date that can be read is as good in one form as in another."""
        return Formats([each for each in self.formats if schema.kinds.get(each.column) != "date"])

    def bind(self, partitions: Partitions) -> Check:
        """A file that writes a whole column another way has no faulty rows for that."""
        columns, kept, changes = partitions.some_rows.columns, [], dict[str, FormatChange]()
        for format in self.formats:
            if not (column := columns.get(format.column)):
                continue
            is_odd = column.per_text(format.judge, format.judge_one) > 0
            if column.feature and is_odd.mean() > 0.5:
                continue  # dates are as good in one form as in another
            if has_drifted(is_odd[~column.blank]):
                changes.setdefault(format.column, format.change(column, is_odd))
            else:
                kept.append(format)
        return BoundFormats(kept, list(changes.values()))

    def score_one(self, row: Row) -> float | None:
        texts = ((each, row.key(each.column)) for each in self.formats)
        return max((each.judge_one(text) for each, text in texts if text), default=0.0)

    def find(self, rows: Partition) -> Iterator[Findings]:
        for format in self.formats:
            if column := rows.columns.get(format.column):
                scores = column.per_text(format.judge)
                at = np.flatnonzero(scores)
                describe = partial(format.describe, column)
                yield Findings("format", column.name, at, scores[at], describe)


@dataclass(frozen=True)
class BoundFormats(Formats):
    """The ``changes`` of whole columns are reported as drift."""

    changes: list[FormatChange]

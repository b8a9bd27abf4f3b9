"""Placeholders: values such as -999, 1900-01-01 or "xxx" that stand where the real one is unknown.

A number counts only if it lies apart from its column's other values. One that fills most of its
column, or exactly some kinds of row, is the table's way to say "does not apply" and is left alone.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Self

import numpy as np
import polars as pl

from ad_table._checks.base import CellCheck, Findings, Training
from ad_table._checks.kinds_of_row import is_told_by, kind_columns
from ad_table._checks.scale import CERTAIN, by_share
from ad_table._saved import saved
from ad_table._schema.columns import Column, Columns
from ad_table._schema.dates import DAY
from ad_table._schema.partition import Partition
from ad_table._schema.row import Row
from ad_table._wording import quoted

_NINES = [10.0**digits - 1 for digits in range(2, 13)] + [99.9, 999.9, 999.99, 9999.9, 9999.99]
_NUMBERS = np.array([0, -1, -9, 2**31 - 1, *_NINES, *(-nines for nines in _NINES)])
# Where spreadsheets, databases and Unix start to count, and how people write "never".
_DAYS = "0001-01-01 1753-01-01 1899-12-30 1899-12-31 1900-01-01 1970-01-01 2099-12-31 9999-12-31"
_DATES = np.array(_DAYS.split(), "datetime64[s]").astype(np.float64)
# These are made up wherever they stand.
_FAKE = (
    r"(?i)^(?:x{3,}|z{3,}|\?{2,}|\*{3,}|asdf\w*|dummy|placeholder|tb[acd]"
    r"|#(?:ref!|value!|name\?|div/0!)|000[-0 ]{2,}|999[-9 ]{2,})$"
)
# These may be a real category, or the table's way to write a gap, unless they are rare.
_EVASIVE = r"(?i)^(?:[-?.]|--+|#?n/a|na|<na>|\\n|nan|null|undefined|unknown|missing)$"
# Among these, NA is Namibia or North America, and Na is sodium.
_TWO_LETTERS, _NA = r"^[A-Za-z]{2}$", ["NA", "Na", "na"]
_ANY_TEXT = re.compile(f"{_FAKE}|{_EVASIVE.removeprefix('(?i)')}")
_RARE = 0.005
_FEWEST_VALUES = 20
# Zero is an ordinary value as soon as a segment of the rows holds it.
_MOST_ZEROS = 0.05


def is_placeholder(texts: pl.Series) -> pl.Series:
    """For text in a column of numbers or dates, where "unknown" can be no real value."""
    return texts.str.contains(_FAKE) | texts.str.contains(_EVASIVE)


def _has_short_codes(column: Column) -> bool:
    values = column.values.head(1_000)
    return 4 * int((values.str.contains(_TWO_LETTERS) & ~values.is_in(_NA)).sum()) > len(values)


def _stands_apart(value: float, count: int, rest: np.ndarray) -> bool:
    """Whether ``count`` cells of ``value`` lie far outside the ``rest``, which are sorted."""
    low, quartile, high = (rest[round(q * (len(rest) - 1))] for q in (0.002, 0.25, 0.998))
    if value == 0 and low <= 3 * (quartile - low):
        return False
    distinct = 1 + np.count_nonzero(rest[1:] != rest[:-1])
    if value == 0:
        return bool(distinct >= _FEWEST_VALUES and count <= _MOST_ZEROS * len(rest))
    if value == -1 and rest[0] >= 0:  # -1 may also be the low end of a short scale
        return bool(distinct >= 3 and high > 1)
    beyond = low - value if value < rest[0] else value - high if value > rest[-1] else 0
    return bool(distinct >= 3 and beyond > (high - low) / 2)


def _is_out_of_period(value: float, count: int, rest: np.ndarray) -> bool:
    early, late = rest[len(rest) // 100], rest[-1 - len(rest) // 100]
    return bool(late > DAY and max(early - value, value - late) > max(late - early, 3650 * DAY) / 2)


def _among_numbers(column: Column, sample: Columns) -> dict[float, float]:
    """The candidates that are placeholders in this column, and the share that each fills."""
    values = column.ordered
    is_date = column.role == "date"
    candidates, test = (_DATES, _is_out_of_period) if is_date else (_NUMBERS, _stands_apart)
    counts = np.searchsorted(values, candidates, "right") - np.searchsorted(values, candidates)
    # One placeholder must not make room for another.
    large = candidates[(counts > 0) & (is_date | (np.abs(candidates) > 900))]
    real = values[~np.isin(values, large)] if len(large) else values
    # A later file is watched for those that are absent too, unless they could be real.
    watched = (
        (counts > 0) | is_date | (candidates == 0) | ((candidates < 0) & (real[:1] >= 0).any())
    )
    found = {}
    for value, count in zip(candidates[watched].tolist(), counts[watched].tolist(), strict=True):
        rest = real[real != value] if count else real
        if 2 * count > len(values) or len(rest) < _FEWEST_VALUES:
            continue
        if not ((value < -1 and rest[0] >= 0) or test(value, count, rest)):
            continue
        if count < 0.02 * len(values) or not _marks_kinds(column.numbers == value, sample):
            found[value] = max(count, 1) / len(values)
    return found


def _counted(column: Column, rows: int) -> tuple[float, float] | None:
    """If it numbers the input's ``rows``: the values that it takes, here or in the next file."""
    values = column.values.cast(pl.Float64, strict=False).drop_nulls().to_numpy()
    if len(values) < max(0.9 * column.counts.sum(), _FEWEST_VALUES):
        return None
    low, high = np.quantile(values, [0.02, 0.98]).tolist()
    span = high - low
    return (max(low - span / 10, 1), high + span) if span <= 10 * rows else None


def _marks_kinds(holds: np.ndarray, sample: Columns) -> bool:
    return any(is_told_by(by, holds) for by in kind_columns(sample) if len(by.counts) > 2)


@saved("placeholders", "numbers", "texts", "counters", "codes")
@dataclass(frozen=True)
class Placeholders(CellCheck):
    """For each column, the share of its cells that each number, or each kind of text, fills.

    ``counters`` has the range of each running number, which passes 99999 like any other value.
    ``codes`` are the columns in which NA is one code among its like.
    """

    numbers: dict[str, dict[float, float]]
    texts: dict[str, tuple[float, float]]
    counters: dict[str, tuple[float, float]] = field(default_factory=dict)
    codes: list[str] = field(default_factory=list)

    @classmethod
    def learn(cls, training: Training) -> Self | None:
        sample, texts = training.sample.columns.sample(), {}
        numbers = {c.name: _among_numbers(c, sample) for c in sample.with_role("number", "date")}
        for column in sample.with_role("category", "id", "text"):
            fake, evasive = (
                max(int(column.counts[column.values.str.contains(pattern).to_numpy()].sum()), 1)
                / sample.rows
                for pattern in (_FAKE, _EVASIVE)
            )
            texts[column.name] = fake, evasive
        numbers = {name: found for name, found in numbers.items() if found}
        rows = training.all_rows.dataset.rows
        counters = {c.name: span for c in sample.with_role("id") if (span := _counted(c, rows))}
        codes = [name for name in texts if _has_short_codes(sample[name])]
        return cls(numbers, texts, counters, codes) if numbers or texts else None

    def score_one(self, row: Row) -> float | None:
        if any(map(_ANY_TEXT.match, filter(None, map(row.key, self.texts)))):
            return None
        found = (shares.get(row.key(name)) for name, shares in self.numbers.items())
        return max((float(_score(share)) for share in found if share), default=0.0)

    def find(self, rows: Partition) -> Iterator[Findings]:
        for name, shares in self.numbers.items():
            # They lie outside the other values, so the span rules them out of most columns.
            low, high = rows.columns.span_of(name)
            if not (possible := [value for value in shares if low <= value <= high]):
                continue
            column = rows.columns[name]
            at = np.flatnonzero(np.isin(column.numbers, possible))
            places = column.take(at).positions_in(pl.Series(list(shares), dtype=pl.Float64))
            scores = _score(np.array([*shares.values()]))[places]
            yield Findings("placeholder", name, at, scores, partial(_describe, column))
        for name, (fake, evasive) in self.texts.items():
            if text := rows.columns.get(name):
                scores = text.per_text(partial(_judge_texts, fake, evasive))
                at = np.flatnonzero(scores)
                if len(at) and name in self.counters:
                    values = text.take(at).text.cast(pl.Float64, strict=False)
                    at = at[~values.is_between(*self.counters[name]).fill_null(False).to_numpy()]
                if len(at) and name in self.codes:
                    at = at[~text.take(at).text.is_in(_NA).to_numpy()]
                yield Findings("placeholder", name, at, scores[at], partial(_describe, text))


def _score(share: float | np.ndarray) -> np.ndarray:
    """Always a flag, but thousands of one placeholder do not bury a few worse faults."""
    return by_share(share, 0.51, 2.8)


def _judge_texts(fake: float, evasive: float, texts: pl.Series) -> np.ndarray:
    scores = np.zeros(len(texts))
    if evasive <= 4 * _RARE:
        scores[texts.str.contains(_EVASIVE).to_numpy()] = by_share(evasive, _RARE, CERTAIN)
    if fake <= 0.5:
        scores[texts.str.contains(_FAKE).to_numpy()] = _score(fake)
    return scores


def _describe(column: Column, row: int) -> tuple[None, str]:
    cell = column.show(row) if column.feature else quoted(column.show(row))
    return None, f"{column.name} {cell} looks like a placeholder"

"""Stray cells: text that is no number in a column of numbers, or no date in a column of dates."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
import polars as pl

from ad_table._checks.base import CellCheck, Findings, Training
from ad_table._checks.placeholders import is_placeholder
from ad_table._checks.scale import by_share
from ad_table._saved import saved
from ad_table._schema.columns import Column
from ad_table._schema.partition import Partition
from ad_table._schema.row import Row
from ad_table._wording import quoted

# Where strays are this common, one that keeps recurring is the table's own way to write a value.
_COMMON, _FEWEST_MARKS = 0.02, 5


@saved("strays", "shares", "marks")
@dataclass(frozen=True)
class StrayCells(CellCheck):
    """For each column, the share of its cells that are strays, and its set phrases.

    Those ``marks``, such as "suppressed" or "<5", are no slips.
    """

    shares: dict[str, float]
    marks: dict[str, list[str]]

    @classmethod
    def learn(cls, training: Training) -> Self | None:
        sample, shares, marks = training.sample, {}, {}
        for column in sample.columns.with_role("number", "date"):
            rows = stray_rows(sample, column)
            shares[column.name] = max(len(rows), 1) / len(sample)
            if len(rows) >= _COMMON * len(sample):
                tally = column.take(rows).text.alias("text").value_counts()
                texts = tally.filter(pl.col("count") >= max(_FEWEST_MARKS, len(rows) / 50))["text"]
                marks[column.name] = sorted(texts.filter(~is_placeholder(texts)))
        return cls(shares, marks) if shares else None

    def score_one(self, row: Row) -> float | None:
        return 0.0  # a row with a stray cell does not come this way

    def find(self, rows: Partition) -> Iterator[Findings]:
        for name, share in self.shares.items() if rows.strays else ():
            column = rows.columns[name]
            if len(at := stray_rows(rows, column)):
                texts = column.take(at).text
                is_fake = is_placeholder(texts).to_numpy()
                is_slip = ~texts.is_in(self.marks.get(name, [])).to_numpy() & ~is_fake
                noun, score = rows.strays[column.source.name].noun, by_share(share, 1.0, 2.8)
                describe = partial(_describe, column, noun)
                yield Findings("format", name, at[is_slip], score, describe)
                yield Findings("placeholder", name, at[is_fake], score, describe)


def stray_rows(rows: Partition, column: Column) -> np.ndarray:
    strays = rows.strays.get(column.source.name)
    return strays.rows if strays else np.zeros(0, np.int64)


def _describe(column: Column, noun: str, row: int) -> tuple[str, str]:
    return f"a {noun}", f"{column.name} {quoted(column.show(row))} is not a usable {noun}"

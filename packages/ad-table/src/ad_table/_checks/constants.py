"""A cell that differs in a column which holds one value throughout, or in all but a few slips."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
import polars as pl

from ad_table._checks.base import CellCheck, Check, Findings, Training
from ad_table._checks.scale import WEAKEST, by_share, percent
from ad_table._saved import saved
from ad_table._schema.categories import keys_of
from ad_table._schema.cells import Schema
from ad_table._schema.columns import Column, is_same
from ad_table._schema.partition import Partition, Partitions
from ad_table._schema.row import Row

_FEWEST_ROWS = 20
_MOST_OTHERS = 0.2


@saved("constant", "column", "value", "others", "rows")
@dataclass(frozen=True)
class Constant:
    """Of the ``rows`` that were counted, ``others`` did not hold the ``value``."""

    column: str
    value: Any
    others: int
    rows: int

    def differs(self, column: Column) -> np.ndarray:
        if column.feature:
            return np.asarray(~is_same(column.numbers, self.value) & ~column.blank)
        return column.per_text(self._differs_as_text) > 0

    def _differs_as_text(self, texts: pl.Series) -> np.ndarray:
        """Neither case nor the way that a number is written makes another value."""
        usual = pl.Series([self.value])
        same = texts.cast(pl.Float64, strict=False) == usual.cast(pl.Float64, strict=False)
        return ~(same.fill_null(False) | (keys_of(texts) == keys_of(usual))).to_numpy()

    def describe(self, column: Column, row: int) -> tuple[str, str]:
        usual, share = column.spell(self.value), percent(1 - self.others / self.rows)
        which = f"{share} are" if self.others else "it was in every training row"
        return usual, f"{column.cite(row)} is not {usual}, as {which}"


@saved("constants", "constants")
@dataclass(frozen=True)
class Constants(CellCheck):
    constants: list[Constant]

    @classmethod
    def learn(cls, training: Training) -> Self | None:
        found, columns = [], training.sample.columns
        for head in columns.sample(200):
            if not len(head.counts) or head.counts.max() < head.counts.sum() / 2:
                continue
            column = columns[head.name]
            counts, rows = column.counts, int(column.counts.sum())
            value, others = column.values[int(counts.argmax())], rows - int(counts.max())
            # Slips scatter. Exceptions that recur are real, and so are amounts among zeros.
            are_slips = column.feature and value != 0 and len(counts) - 1 >= 0.4 * others
            are_slips = are_slips or column.role == "constant"
            if rows >= _FEWEST_ROWS and (
                not others or (are_slips and others <= _MOST_OTHERS * rows)
            ):
                found.append(Constant(column.name, value, others, rows))
        return cls(found) if found else None

    def alone(self, schema: Schema) -> Check:
        return self

    def bind(self, partitions: Partitions) -> Check:
        """A column that has changed as a whole, as a monthly file's month does, faults no row."""
        columns = partitions.some_rows.columns
        kept = [
            each
            for each in self.constants
            if columns.has(each.column)
            and each.differs(columns[each.column]).sum() < max(0.9 * columns.rows, _FEWEST_ROWS)
        ]
        return replace(self, constants=kept)

    def score_one(self, row: Row) -> float | None:
        return 0.0 if all(row.key(c.column) in (c.value, None) for c in self.constants) else None

    def find(self, rows: Partition) -> Iterator[Findings]:
        for each in self.constants:
            if column := rows.columns.get(each.column):
                score = max(float(by_share(max(each.others, 0.2) / each.rows, 0.02, 2.5)), WEAKEST)
                at = np.flatnonzero(each.differs(column))
                yield Findings("rare", column.name, at, score, partial(each.describe, column))

"""Blanks in a column that is full, in the whole table or in rows of the same kind."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Self

import numpy as np
import polars as pl

from ad_table._checks.base import CellCheck, Check, Findings, Training
from ad_table._checks.kinds_of_row import count_by_kind, kind_columns
from ad_table._checks.scale import by_share
from ad_table._checks.strays import stray_rows
from ad_table._saved import saved
from ad_table._schema.cells import Schema
from ad_table._schema.columns import NONE, Column, Columns
from ad_table._schema.partition import Partition, Partitions
from ad_table._schema.row import Row

#: The share of blanks below which they are flagged, and below which they are listed.
_FLAGGED_BELOW, _LISTED_BELOW = 0.01, 0.05
_FEWEST_ROWS = 50
# A category explains a column's blanks if this share of them lie in kinds that are mostly blank.
_EXPLAINED = 0.8


def has_drifted(is_odd: np.ndarray) -> bool:
    """A column that is mostly odd in a later file has changed as a whole, which faults no row."""
    return bool(is_odd.sum() > max(len(is_odd) / 2, 10))


def is_emptied(partitions: Partitions, name: str) -> bool:
    columns = (partitions.whole or partitions.some_rows).columns
    column = None if columns.is_full(name) else partitions.some_rows.columns.get(name)
    return column is not None and has_drifted(column.blank)


@saved("fullness", "column", "by", "kinds", "blanks", "rows")
@dataclass(frozen=True)
class Fullness:
    """The ``blanks`` among the ``rows`` of each of the ``kinds`` in column ``by``, or among all."""

    column: str
    by: str | None
    kinds: list[str]
    blanks: list[int]
    rows: list[int]

    @classmethod
    def by_kind(cls, column: Column, by: Column) -> Self | None:
        blanks = count_by_kind(by, column.blank)
        full = (by.counts >= _FEWEST_ROWS) & (blanks <= _LISTED_BELOW * by.counts)
        if not full.any() or blanks[2 * blanks > by.counts].sum() < _EXPLAINED * column.blank.sum():
            return None
        kinds = by.values.filter(full).to_list()
        return cls(column.name, by.name, kinds, blanks[full].tolist(), by.counts[full].tolist())

    @cached_property
    def scores(self) -> np.ndarray:
        """That of a blank, in each of the ``kinds``."""
        return by_share(np.maximum(self.blanks, 1) / self.rows, _FLAGGED_BELOW, 2.8)

    @cached_property
    def score_of_kind(self) -> dict[str | None, float]:
        kinds: list[str | None] = [*self.kinds] if self.by else [None]
        return dict(zip(kinds, self.scores.tolist(), strict=True))

    def places(self, columns: Columns, rows: np.ndarray) -> np.ndarray:
        """Each row's position among the ``kinds``."""
        if self.by is None:
            return np.zeros(len(rows), np.int64)
        return columns[self.by].take(rows).positions_in(pl.Series(self.kinds))

    def is_emptied(self, partitions: Partitions) -> bool:
        """Whether the rows that should have a value mostly lack it in this input."""
        if self.by is None:
            return is_emptied(partitions, self.column)
        if not (columns := partitions.some_rows.columns).has(self.column, self.by):
            return False
        are_full_kinds = self.places(columns, np.arange(columns.rows)) != NONE
        return has_drifted(columns[self.column].blank[are_full_kinds])

    def describe(self, columns: Columns, row: int) -> tuple[None, str]:
        place = self.kinds.index(columns[self.by].text[row]) if self.by else 0
        blanks, rows = self.blanks[place], self.rows[place]
        among = f"{rows:,} rows" + (f" with {columns[self.by].cite(row)}" if self.by else "")
        share = f"as in {blanks:,} of {among}" if blanks else f"unlike all {among}"
        return None, f"{self.column} is empty, {share}"


@saved("missing", "columns")
@dataclass(frozen=True)
class Missing(CellCheck):
    columns: list[Fullness]

    @classmethod
    def learn(cls, training: Training) -> Self | None:
        whole, found = training.sample.columns, []
        for column in whole:
            empty = 0 if whole.is_full(column.name) else int(column.blank.sum())
            blanks = empty - len(stray_rows(training.sample, column))
            if max(blanks, 1) <= _LISTED_BELOW * whole.rows:
                found.append(Fullness(column.name, None, [], [blanks], [whole.rows]))
            if blanks > _FLAGGED_BELOW * whole.rows:
                sample = whole.sample()
                options = [Fullness.by_kind(sample[column.name], by) for by in kind_columns(sample)]
                found += sorted(filter(None, options), key=lambda each: -sum(each.rows))[:1]
        return cls(found) if found else None

    def alone(self, schema: Schema) -> Check:
        return self

    def bind(self, partitions: Partitions) -> Check:
        return Missing([each for each in self.columns if not each.is_emptied(partitions)])

    def score_one(self, row: Row) -> float | None:
        blank = (e for e in self.columns if row.key(e.column) is None and row.has(e.column))
        scores = (each.score_of_kind.get(each.by and row.key(each.by), 0.0) for each in blank)
        return max(scores, default=0.0)

    def find(self, rows: Partition) -> Iterator[Findings]:
        columns = rows.columns
        for each in self.columns:
            if not columns.is_full(each.column) and columns.has(
                each.column, each.by or each.column
            ):
                column = columns[each.column]
                if len(at := np.setdiff1d(np.flatnonzero(column.blank), stray_rows(rows, column))):
                    places = each.places(columns, at)
                    at, places = at[places != NONE], places[places != NONE]
                    describe = partial(each.describe, columns)
                    yield Findings("missing", each.column, at, each.scores[places], describe)

"""The findings that a reviewer has found to be fine, in a form that holds for later files."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import polars as pl

from ad_table._io.fingerprints import keys_in, own_columns
from ad_table._saved import saved
from ad_table._schema.partition import Partition

#: In place of a column's name: any column, or none.
EVERY_COLUMN = ""
# These kinds say that a number is far out, so a number that is nearly the same is fine too.
_BY_DEGREE = ("extreme", "relation", "combination")
# Nearly the same: within this share of the number's size, and of its distance from the usual.
_NEAR = 0.2
_OF_SEVERAL_CELLS = ("relation", "combination", "dependency")
_REMARK = re.compile(r" \([^()]*\)$")


@saved("clearance", "kind", "column", "cells", "ranges")
@dataclass(frozen=True)
class Clearance:
    """Findings of this kind and column are fine in the rows that have these values.

    ``cells`` has keys from ``cell_keys``, and ``ranges`` the lowest and highest numbers, both by
    column. With neither, the whole problem is accepted.
    """

    kind: str
    column: str | None
    cells: dict[str, str] = field(default_factory=dict)
    ranges: dict[str, tuple[float, float]] = field(default_factory=dict)

    def is_about(self, kind: str, column: str | None) -> bool:
        return self.kind == kind and _folded(self.column) in (EVERY_COLUMN, _folded(column))


@saved("cleared", "clearances")
@dataclass(frozen=True)
class Cleared:
    clearances: list[Clearance] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.clearances)

    def accepts(self, kind: str, column: str | None) -> bool:
        """Whether this whole problem is accepted."""
        return any(c.is_about(kind, column) for c in self.clearances if not (c.cells or c.ranges))

    def adding(self, more: Iterable[Clearance]) -> "Cleared":
        return Cleared(list({repr(each): each for each in (*self.clearances, *more)}.values()))

    def without(self, real: Clearance) -> "Cleared":
        """Withdraw those of a problem, or of one value in it, that turns out to be real."""
        return Cleared(
            [
                each
                for each in self.clearances
                if not each.is_about(real.kind, real.column)
                or not real.cells.items() <= each.cells.items()
            ]
        )

    def covers(self, findings: pl.DataFrame, rows: Partition) -> np.ndarray:
        """Which of the ``findings`` of these ``rows`` are cleared."""
        covered = np.zeros(findings.height, dtype=bool)
        places = np.searchsorted(rows.positions, findings["position"].to_numpy())
        problems = findings.with_row_index().group_by("kind", "column").agg("index")
        for kind, column, own in problems.iter_rows():
            for alike in self._alike:
                if alike[0].is_about(kind, column):
                    covered[own] |= _fitting(alike, rows.take(places[own]))
        return covered | _echoes(findings, covered, own_columns(rows.table))

    @cached_property
    def _alike(self) -> list[list[Clearance]]:
        """Those that differ in their values alone are looked up together."""
        groups = defaultdict(list)
        for each in self.clearances:
            groups[each.kind, each.column, (*each.cells,), (*each.ranges,)].append(each)
        return list(groups.values())


def clearances_of(findings: pl.DataFrame, rows: Partition, row_key: list[str]) -> list[Clearance]:
    """Each finding is cleared for the values of its own column and of those that it cites.

    So "country IT is rare for city Bonn" does not clear IT in Paris. A finding about a whole row
    that cites no column is cleared for that very row, and a repeated row for its ``row_key``.
    """
    names, keys, clearances = own_columns(rows.table), {}, []
    numbers = {feature.name: feature for feature in rows.cells.schema.given_numbers}
    lines = findings.select("position", "kind", "column", "message").iter_rows()
    for position, kind, column, message in lines:
        row, cited = int(np.searchsorted(rows.positions, position)), _cited(column, message, names)
        if kind == "duplicate":  # its message names only some of the columns
            cited = row_key if column is None else [column]
        cells, ranges = {}, {}
        for name in cited or names:
            value = rows.number(name)[row] if name in numbers and kind in _BY_DEGREE else np.nan
            if np.isfinite(value):
                usual = numbers[name].low / 2 + numbers[name].high / 2
                reach = _NEAR * min(abs(value), abs(value - usual))
                ranges[name] = float(value - reach), float(value + reach)
            else:
                if name not in keys:
                    keys[name] = keys_in(rows.table, name)
                cells[name] = keys[name][row]
        clearances.append(Clearance(kind, column, cells, ranges))
    return clearances


def _cited(column: str | None, message: str, names: list[str]) -> list[str]:
    claim = _REMARK.sub("", message)
    return [
        name
        for name in names
        if name == column
        or (name in claim and re.search(rf"(?<!\w){re.escape(name)}(?!\w)", claim))
    ]


def _echoes(findings: pl.DataFrame, covered: np.ndarray, names: list[str]) -> np.ndarray:
    """Which findings only say again, of another of its cells, what a ``covered`` one says.

    If total is not net + fee, then net is also unusual beside that total.
    """
    echoes = np.zeros(len(covered), dtype=bool)
    # A saved check spells a column as in training, and a later file may have another case.
    texts, names = pl.col("column", "message").str.to_lowercase(), [n.lower() for n in names]
    lines = findings.select("position", "kind", texts).with_row_index()
    others = lines.filter(~covered, pl.col("kind").is_in(_OF_SEVERAL_CELLS))
    pairs = others.join(lines.filter(covered).select("position", "column", "message"), "position")
    for index, _, kind, column, message, *fine in pairs.iter_rows():
        cells = _cited(fine[0], fine[1], names)
        # The company that a combination names is only a guess.
        needed = [column] if kind == "combination" else _cited(column, message, names)
        echoes[index] |= set(needed) <= set(cells)
    return echoes


def _fitting(alike: list[Clearance], rows: Partition) -> np.ndarray:
    """Which rows have the values of any of the clearances, which all name the same columns."""
    by_keys = defaultdict(list)
    for each in alike:
        by_keys[(*each.cells.values(),)].append([*each.ranges.values()])
    bounds = {keys: np.array(ranges) for keys, ranges in by_keys.items()}
    keys = [keys_in(rows.table, name).to_list() for name in alike[0].cells]
    values = np.column_stack([np.empty((len(rows), 0)), *map(rows.number, alike[0].ranges)])
    fitting = np.zeros(len(rows), dtype=bool)
    for row, own in enumerate(values):
        if (ends := bounds.get(tuple(column[row] for column in keys))) is not None:
            inside = not len(own) or ((ends[..., 0] <= own) & (own <= ends[..., 1])).all(1).any()
            fitting[row] = inside
    return fitting


def _folded(name: str | None) -> str | None:
    """A later file may write a column's name in another case."""
    return name and name.casefold()

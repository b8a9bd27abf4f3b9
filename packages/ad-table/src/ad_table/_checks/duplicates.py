"""Duplicates: repeated rows, repeated keys, and the same entry under a new number.

Repeats count only where the table shows that they are not normal: they are few, and chance does
not explain them. Every copy is flagged, since any may be the wrong one. A saved model
finds the repeats within a later file, not those between it and the training file.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import Self

import numpy as np

from ad_table._checks.base import CellCheck, Check, Findings, Training
from ad_table._checks.repeats import Repeats, RepeatSearch
from ad_table._checks.scale import WEAKEST, by_share
from ad_table._io.dataset import Dataset
from ad_table._saved import saved
from ad_table._schema.columns import Column, Columns
from ad_table._schema.partition import Partition, Partitions

_CHANCE_ROWS = 20_000
_FEWEST_ROWS = 20
_MOST_KEY_COLUMNS, _MOST_TO_LEAVE_OUT = 3, 30
_FEW_IDS, _MOST_RELOADED = 0.025, 0.6
# The share of its copies' score above the flag that the first of them gets.
_FIRST = 0.2
# A key that this many rows share is listed, even where keys repeat too often for a flag.
_MANY_COPIES = 4
_LISTED = 0.6
# Where an id tells the rows apart, a name or an address may well come twice.
_SHARED_NAME = 0.99


@saved("key", "columns", "is_row", "chance", "flagged_below", "is_id")
@dataclass(frozen=True)
class Key:
    """Columns that should tell the rows apart: one, or all that describe the row.

    Two rows agree in them with odds of ``chance``. Repeats are normal if more than
    ``flagged_below`` of the rows are further copies. A column that ``is_id`` is no mere name.
    """

    columns: list[str]
    is_row: bool
    chance: float
    flagged_below: float
    is_id: bool = False

    def score(self, copies: int, rows: int, with_ids: bool) -> float:
        """For a table of ``rows``, of which ``copies`` repeat an earlier one.

        Rows that repeat ``with_ids`` and all were loaded twice, which is wrong however often.
        """
        expected = self.chance * rows * (rows - 1) / 2
        # Keys that chance would repeat far more often are being kept unique.
        is_kept_unique = not self.is_row and expected > 5 * (copies + 1)
        # One pair is the least that a table can have, so it says nothing about their share.
        share = max(copies - 1, 0.3) / max(rows, 1)
        flagged_below = _MOST_RELOADED if with_ids else self.flagged_below
        score = float(by_share(share, flagged_below, 2.5 if self.is_row else 2.3))
        # The chance of one column is known far better than that of a whole row.
        beyond_chance = 10 * expected if self.is_row else min(10 * expected, 3 * expected + 2)
        if copies > beyond_chance or is_kept_unique or with_ids:
            return score
        return 0.0


def _pairs(hashes: np.ndarray) -> int:
    ordered = np.sort(hashes)
    later = np.unique(ordered[1:][ordered[1:] == ordered[:-1]], return_counts=True)[1]
    return int((later * (later + 1) // 2).sum())


def _chance_of_row(columns: Sequence[Column], rows: int) -> float:
    """The odds that two different entries agree in all these columns.

    Columns go together, so the product of their own odds is too low. The pairs of rows that agree
    in all columns but one show how many would agree in that one too.
    """
    all_pairs = rows * (rows - 1) / 2
    hashes = [column.hashes * np.uint64(2 * j + 1) for j, column in enumerate(columns)]
    total = reduce(np.add, hashes)
    exact, hashes = _pairs(total), hashes[:_MOST_TO_LEAVE_OUT]
    odds = [(_pairs(each) - exact + 1) / all_pairs for each in hashes]
    near = [
        (_pairs(total - each) - exact) * own / max(1 - own, 0.01)
        for each, own in zip(hashes, odds, strict=True)
    ]
    return max(float(np.prod(odds)), max(*near, _pairs_a_step_apart(columns) / 2) / all_pairs)


def _pairs_a_step_apart(columns: Sequence[Column]) -> int:
    """Rows that are equal but for a cent. Chance makes twice as many of those as equal ones.

    This sees the chance repeats where one amount decides the other columns.
    """
    numbers = [column for column in columns if column.role == "number"][:_MOST_TO_LEAVE_OUT]
    if not numbers:
        return 0
    finest = max(numbers, key=lambda column: len(column.values))
    order = np.argsort(finest.numbers)
    steps = np.diff(finest.numbers[order])
    at = np.flatnonzero((steps > 0) & (steps < 1.5 * _steps(finest).min()))
    first, second = order[at], order[at + 1]
    alike = np.ones(len(at), bool)
    for column in columns:
        if column.role != "number":
            hashes = column.hashes
            alike &= hashes[first] == hashes[second]
        elif column is not finest and alike.any():
            room = np.nanstd(column.numbers) / 100
            alike &= ~(np.abs(column.numbers[first] - column.numbers[second]) > room)
    return int(alike.sum())


def _steps(column: Column) -> np.ndarray:
    """From each distinct number, or the digits of each text, to the next."""
    values = column.values
    if not column.feature:
        values = values.str.replace_all(r"\D", "").cast(float, strict=False).drop_nulls()
        values = values.unique().sort()
    return np.diff(values.to_numpy())


def _chance_of_key(column: Column) -> float:
    """Ids that are drawn at random from a small range meet now and then."""
    steps = _steps(column)
    if len(steps) < 0.9 * len(column.values):
        return 0.0
    # Between random points, the median step is ln 2 of the mean.
    unit = steps.min() if column.feature else 1
    return float(np.log(2) * unit / (len(steps) * np.median(steps)))


def _is_key(column: Column) -> bool:
    counts = column.counts
    alone = counts <= (1 if column.role == "text" else 2)  # a batch may have been loaded twice
    if column.role == "category" or alone.sum() < max(_FEWEST_ROWS, 0.8 * len(counts)):
        return False
    if 2 * counts.max() > counts.sum():
        return False
    if column.role == "number":  # only a running number takes each value once and skips few
        unbroken = 0.5 if np.mean(counts == 1) >= 0.8 else 0.95
        return bool(np.mean(_steps(column) == 1) > unbroken and len(counts) > 0.3 * counts.sum())
    if column.role == "text" and alone.sum() < 0.95 * len(counts):
        return bool(len(counts) > 0.9 * counts.sum())
    return bool(len(counts) > 0.3 * counts.sum())


def _is_serial(column: Column) -> bool:
    """An id that never repeats, or a running one that seldom does."""
    if column.role != "id" or len(column.counts) < (1 - _FEW_IDS) * column.counts.sum():
        return False
    steps = _steps(column)
    return bool(column.counts.max() == 1 or (len(steps) and np.median(steps) == steps.min()))


def _key_of(column: Column) -> Key:
    """An id is a number that is handed out. Names and addresses are shared far more often."""
    some = column.text.drop_nulls().head(200).str
    is_id = bool(column.feature) or 4 * some.count_matches("[0-9]").sum() > some.len_chars().sum()
    is_id = is_id and column.role != "text"
    return Key([column.name], False, _chance_of_key(column), _FEW_IDS if is_id else 0.005, is_id)


@saved("duplicates", "keys")
@dataclass(frozen=True)
class Duplicates(Check):
    """It has to be bound to an input before it can score."""

    keys: list[Key]

    @classmethod
    def learn(cls, training: Training) -> Self | None:
        columns = training.sample.columns
        if columns.rows < _FEWEST_ROWS:
            return None
        unique = [c for c in columns.sample(_CHANCE_ROWS) if _is_key(c)]
        unique = [columns.sample()[c.name] for c in sorted(unique, key=lambda c: c.role != "id")]
        unique = [column for column in unique[: 2 * _MOST_KEY_COLUMNS] if _is_key(column)]
        keys = [_key_of(column) for column in unique[:_MOST_KEY_COLUMNS]]
        # An entry number is new each time, even for the same entry.
        serial = {column.name for column in unique if _is_serial(column)}
        few = columns.sample(_CHANCE_ROWS)
        content = [c for c in few if c.name not in serial and len(c.counts) > 1]
        if len(content) > 1:
            # Equal measurements are far less telling than the same invoice on the same day.
            is_named = any(column.role in ("id", "text", "date") for column in content)
            chance, most = _chance_of_row(content, few.rows), 0.03 if is_named else 0.005
            keys.insert(0, Key([column.name for column in content], True, chance, most))
        return cls(keys) if keys else None

    def bind(self, partitions: Partitions) -> Check:
        search = self.search(partitions.dataset)
        for pieces in partitions.map(search.hasher, "comparing") if self.keys else ():
            search.add(pieces)
        return self.found(search, partitions.dataset)

    def search(self, dataset: Dataset) -> RepeatSearch:
        """With ``found``, it is ``bind`` for a caller that passes over the rows anyway."""
        return RepeatSearch([key.columns for key in self._keys_in(dataset)], dataset)

    def _keys_in(self, dataset: Dataset) -> list[Key]:
        return [key for key in self.keys if all(map(dataset.like.matches, key.columns))]

    def found(self, search: RepeatSearch, dataset: Dataset) -> "FoundDuplicates":
        each = list(zip(self._keys_in(dataset), search.repeats(), strict=True))
        of_ids, found = [repeats for key, repeats in each if key.is_id], []
        for key, repeats in each:
            with_ids = key.is_row and any(map(repeats.are_much_as, of_ids))
            score = key.score(repeats.further_copies, repeats.compared, with_ids)
            if of_ids and not (key.is_row or key.is_id):
                score = min(score, _SHARED_NAME)
            if score < _LISTED:
                repeats = repeats.with_at_least(np.inf if key.is_row else _MANY_COPIES)
            found.append((key, repeats, max(score, WEAKEST)))
        return FoundDuplicates(found)


@dataclass(frozen=True)
class FoundDuplicates(CellCheck):
    repeats: list[tuple[Key, Repeats, float]]

    @property
    def positions(self) -> np.ndarray:
        """Of the rows that it may have something against, sorted."""
        listed = (repeats.lines[0] for _, repeats, _ in self.repeats)
        return np.unique(np.concatenate([np.arange(0), *listed]))

    def find(self, rows: Partition) -> Iterator[Findings]:
        said = np.zeros(len(rows), bool)
        ids = {key.columns[0]: repeats for key, repeats, _ in self.repeats if key.is_id}
        for key, repeats, score in self.repeats:
            is_copy = repeats.holds(rows.positions) & ~said
            said |= is_copy & key.is_row & (score > 1)  # its key repeats too, which is no news
            describe = partial(_describe, key, ids, repeats, rows.columns, rows.positions)
            column = None if key.is_row else key.columns[0]
            at = np.flatnonzero(is_copy)
            # The first is most often the original, so it ranks below the others.
            first = min(score, 1 + _FIRST * (score - 1)) if score > 1 else score / 2
            scores = np.where(repeats.are_first(rows.positions[at]), first, score)
            at, scores = at[scores >= WEAKEST], scores[scores >= WEAKEST]
            yield Findings("duplicate", column, at, scores, describe)


def row_key(bound: Sequence[Check]) -> list[str]:
    """The columns in which repeated rows agree, by the checks of one input."""
    keys = (
        key for check in bound if isinstance(check, FoundDuplicates) for key, _, _ in check.repeats
    )
    return next((key.columns for key in keys if key.is_row), [])


def _describe(
    key: Key,
    ids: dict[str, Repeats],
    repeats: Repeats,
    columns: Columns,
    positions: np.ndarray,
    row: int,
) -> tuple[None, str]:
    other, copies = repeats.partner_of(positions[row])
    where = f"row {other + 1:,}" + (f" and {copies - 2:,} more" if copies > 2 else "")
    if not key.is_row:
        return None, f"{columns[key.columns[0]].cite(row)} is also in {where}"
    # A repeated id is what a reader would search for, so it leads.
    lead = next((name for name, own in ids.items() if own.holds(positions[[row]])[0]), None)
    names = [name for name in key.columns if name != lead]
    *first, last = names if len(names) <= 4 else [*names[:3], "so on"]
    same = f"the same {', '.join(first)}{' and ' * bool(first)}{last} as {where}"
    return None, f"{columns[lead].cite(row)} repeats, with {same}" if lead else same

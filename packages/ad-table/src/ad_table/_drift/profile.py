"""Counts that describe the used columns. Those of two partitions add up to those of both."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from operator import add

import numpy as np

from ad_table._drift.distinct import Distinct, SmallestHashes
from ad_table._features.relations import Relation, learn_relations
from ad_table._saved import saved
from ad_table._schema.categories import CategoryFeature
from ad_table._schema.cells import Cells, Schema
from ad_table._schema.number_feature import NumberFeature, on_their_scales
from ad_table._schema.partition import Partition, Partitions

_PERCENTILES = np.arange(1, 100) / 100
_CALENDAR_NAMES = ("year", "quarter", "month", "week", "day", "date", "period")
#: The bins are learned from this many of the training rows.
BIN_ROWS = 5_000


@saved("drift line", "column", "relation", "features")
@dataclass(frozen=True)
class Line:
    """Where a number usually lies for its closest partner. ``features`` are those of the two."""

    column: int
    relation: Relation
    features: list[NumberFeature]

    def sides(self, numbers: np.ndarray) -> list[int]:
        """How many rows lie above it, and how many have both values."""
        own, other = on_their_scales(
            self.features, numbers[:, [self.column, self.relation.partner]]
        ).T
        misses = own - self.relation.expected(other)
        return [np.count_nonzero(misses > 0), np.count_nonzero(~np.isnan(misses))]


@saved("bins", "edges", "sizes", "clocks", "lines")
@dataclass(frozen=True)
class Bins:
    """What is counted. The columns are a schema's numbers, then its ``categories_of``.

    A number has a bin below, at and above each of its ``edges``. A category has one for each of
    its first ``sizes`` values, and one for all others. The ``clocks`` only tell the time.
    """

    edges: list[list[float]]
    sizes: list[int]
    clocks: list[int]
    lines: list[Line]

    @classmethod
    def learn(cls, cells: Cells) -> "Bins":
        numbers, edges = cells.schema.numbers, []
        for column in cells.numbers.T:
            values = np.sort(column[~np.isnan(column)])
            at = (_PERCENTILES * len(values)).astype(int)
            edges.append(np.unique(values[at]).tolist() if len(values) else [])
        categories = categories_of(cells.schema)
        names = [f.name for f in numbers] + [f.name for f in categories]
        clocks = {at for at, name in enumerate(names) if name.lower() in _CALENDAR_NAMES}
        clocks.update(_rising_with_a_date(cells))
        lines = [
            Line(at, closest, [numbers[at], numbers[closest.partner]])
            for at, relations in enumerate(learn_relations(numbers, cells.numbers))
            for closest in relations[:1]
        ]
        return cls(edges, [len(feature.keys) for feature in categories], sorted(clocks), lines)


def categories_of(schema: Schema) -> list[CategoryFeature]:
    """With the group last, unless it is one of the categories."""
    is_category = len(schema.by) == 1 and schema.by[0] in schema.features
    return [*schema.categories, *([schema.group] if schema.group and not is_category else [])]


def _rising_with_a_date(cells: Cells) -> Iterator[int]:
    """The numbers that never fall as a date goes on, such as its year or a running total."""
    for dates in cells.dates.T:
        order = np.argsort(dates)[: np.count_nonzero(~np.isnan(dates))]
        steps = np.diff(cells.numbers[order], axis=0)
        rises, falls = (steps > 0).sum(axis=0), (steps < 0).sum(axis=0)
        yield from np.flatnonzero(rises > 20 * falls).tolist()


@dataclass(frozen=True)
class Tally:
    """Of the judged rows of some partitions. ``counts`` has each column's, by its ``Bins``.

    ``filled`` counts each date's values, and ``sides`` has those of each ``Line``. A few rows are
    there to be quoted: ``shown`` has their numbers, and ``new_values`` their new categories.
    """

    rows: int
    counts: list[np.ndarray]
    filled: np.ndarray
    sides: np.ndarray
    hashes: SmallestHashes
    shown: np.ndarray
    new_values: list[Counter[str]]

    @classmethod
    def of(cls, rows: Partition, bins: Bins, shown: np.ndarray) -> "Tally":
        """``shown`` are the positions in the input of the rows to quote."""
        cells, counts = rows.cells.take(rows.judged), []
        for column, edges in zip(cells.numbers.T, bins.edges, strict=True):
            values = np.sort(column)  # gaps go last. Sorting is faster than a search for each value
            ends = np.c_[values.searchsorted(edges), values.searchsorted(edges, "right")]
            counts.append(np.diff(np.r_[0, ends.ravel(), values.searchsorted(np.nan)]))
        is_shown, new_values = np.isin(rows.positions[rows.judged], shown), []
        coded = zip(categories_of(cells.schema), [*cells.codes.T, cells.groups], strict=False)
        for (feature, codes), size in zip(coded, bins.sizes, strict=True):
            new_values.append(Counter(map(feature.spell, codes[is_shown & (codes >= size)])))
            counts.append(np.bincount(np.minimum(codes, size) + 1, minlength=size + 2)[1:])
        filled = np.count_nonzero(~np.isnan(cells.dates), axis=0)
        sides = np.array([line.sides(cells.numbers) for line in bins.lines])
        hashes = SmallestHashes.of(cells)
        return cls(len(cells), counts, filled, sides, hashes, cells.numbers[is_shown], new_values)

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(
            self.rows + other.rows,
            list(map(add, self.counts, other.counts)),
            self.filled + other.filled,
            self.sides + other.sides,
            self.hashes + other.hashes,
            np.vstack([self.shown, other.shown]),
            list(map(add, self.new_values, other.new_values)),
        )


@saved("profile", "bins", "counts", "filled", "sides", "distinct")
@dataclass(frozen=True)
class Profile:
    """The ``Tally`` of all the training rows, as a model holds it."""

    bins: Bins
    counts: list[list[int]]
    filled: list[int]
    sides: list[list[int]]
    distinct: Distinct

    @classmethod
    def learn(cls, sample: Cells, training: Partitions) -> "Profile":
        bins = Bins.learn(sample)
        tally = reduce(add, training.map(Tally.of, "counting values", bins, np.arange(0)))
        counts = [own.tolist() for own in tally.counts]
        distinct = tally.hashes.distinct(tally.rows)
        return cls(bins, counts, tally.filled.tolist(), tally.sides.tolist(), distinct)

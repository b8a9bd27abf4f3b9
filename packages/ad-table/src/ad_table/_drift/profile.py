"""Counts that describe the used columns. Those of two partitions add up to those of both."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from operator import add

import numpy as np

from ad_table._drift.distinct import Distinct, SmallestHashes
from ad_table._features.relations import learn_relations
from ad_table._saved import saved
from ad_table._schema.categories import CategoryFeature
from ad_table._schema.cells import Cells, Schema
from ad_table._schema.partition import Partition, Partitions

_PERCENTILES = np.arange(1, 100) / 100
_BLOCK_CELLS = 1 << 16
_CALENDAR_NAMES = ("year", "quarter", "month", "week", "day", "date", "period")
#: The bins are learned from this many of the training rows.
BIN_ROWS = 5_000


@saved("drift lines", "pairs", "coefficients", "knees")
@dataclass(frozen=True)
class Lines:
    """Where numbers usually lie for their closest partners.

    ``pairs`` is (2, lines): the columns, then their partners. ``coefficients`` has the intercepts,
    then the slopes, on the scales that each number's entry in ``knees`` gives.
    """

    pairs: np.ndarray
    coefficients: np.ndarray
    knees: np.ndarray

    @classmethod
    def learn(cls, cells: Cells) -> "Lines":
        numbers = cells.schema.numbers
        each = enumerate(learn_relations(numbers, cells.numbers))
        closest = {column: relations[0] for column, relations in each if relations}
        pairs = np.array([[*closest], [line.partner for line in closest.values()]], np.int64)
        coefficients = [(line.intercept, line.slope) for line in closest.values()]
        knees = np.array([feature.knee for feature in numbers])
        return cls(pairs, np.reshape(coefficients, (-1, 2)).T, knees)

    def sides(self, columns: np.ndarray) -> np.ndarray:
        """For each line, how many rows lie above it, and how many have both values."""
        if len(bent := np.flatnonzero(self.knees)):
            columns = columns.copy()
            columns[bent] = np.arcsinh(columns[bent] / self.knees[bent, None])
        counts = np.empty((self.pairs.shape[1], 2), np.int64)
        step = max(1, _BLOCK_CELLS // max(columns.shape[1], 1))
        for at in (slice(start, start + step) for start in range(0, len(counts), step)):
            own, other = columns[self.pairs[:, at]]
            intercepts, slopes = self.coefficients[:, at, None]
            own -= intercepts + slopes * other
            counts[at, 0], counts[at, 1] = (own > 0).sum(axis=1), (own == own).sum(axis=1)
        return counts


@saved("bins", "edges", "sizes", "clocks", "lines")
@dataclass(frozen=True)
class Bins:
    """What is counted. The columns are a schema's numbers, then its ``categories_of``.

    A number has a bin below, at and above each of its ``edges``, a row that infinity fills up. A
    category has one for each of its first ``sizes`` values, and one for all others. The ``clocks``
    only tell the time.
    """

    edges: np.ndarray
    sizes: list[int]
    clocks: list[int]
    lines: Lines

    @classmethod
    def learn(cls, cells: Cells) -> "Bins":
        numbers, ordered = cells.schema.numbers, np.sort(cells.numbers.T)  # gaps go last
        places = np.outer((ordered == ordered).sum(axis=1), _PERCENTILES).astype(int)
        edges = np.take_along_axis(ordered, places, axis=1)
        edges[np.diff(edges, prepend=-np.inf) == 0] = np.inf
        edges = np.sort(np.fmin(edges, np.inf))
        categories = categories_of(cells.schema)
        names = [f.name for f in numbers] + [f.name for f in categories]
        clocks = {at for at, name in enumerate(names) if name.lower() in _CALENDAR_NAMES}
        clocks.update(_rising_with_a_date(cells))
        sizes = [len(feature.keys) for feature in categories]
        return cls(edges, sizes, sorted(clocks), Lines.learn(cells))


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
    """Of the judged rows of some partitions. ``numbers`` and ``categories`` have each bin's.

    ``filled`` counts each date's values, then each vector's. ``sides`` has those of the ``Lines``.
    A few rows are there to be quoted: ``shown`` has their numbers, and ``new_values`` their new
    categories.
    """

    rows: int
    numbers: np.ndarray
    categories: list[np.ndarray]
    filled: np.ndarray
    sides: np.ndarray
    hashes: SmallestHashes
    shown: np.ndarray
    new_values: list[Counter[str]]

    @classmethod
    def of(cls, rows: Partition, bins: Bins, shown: np.ndarray) -> "Tally":
        """``shown`` are the positions in the input of the rows to quote."""
        cells, counts = rows.cells.take(rows.judged), []
        columns = cells.numbers.T.copy()
        sides = bins.lines.sides(columns)
        columns.sort()  # which is faster than a search for each value. Gaps go last
        # Where each bin ends: at an edge, just beyond it, and for the last bin at the gaps.
        marks = np.full((len(columns), 2 * len(_PERCENTILES) + 1), np.nan)
        marks[:, :-1:2], marks[:, 1::2] = bins.edges, np.nextafter(bins.edges, np.inf)
        ends = [values.searchsorted(own) for values, own in zip(columns, marks, strict=True)]
        numbers = np.diff(np.array(ends, np.int64).reshape(marks.shape), prepend=0)
        is_shown, new_values = np.isin(rows.positions[rows.judged], shown), []
        coded = zip(categories_of(cells.schema), [*cells.codes.T, cells.groups], strict=False)
        for (feature, codes), size in zip(coded, bins.sizes, strict=True):
            new_values.append(Counter(map(feature.spell, codes[is_shown & (codes >= size)])))
            counts.append(np.bincount(np.minimum(codes, size) + 1, minlength=size + 2)[1:])
        others = np.column_stack([cells.dates, *(vectors[:, 0] for vectors in cells.vectors)])
        filled = np.count_nonzero(~np.isnan(others), axis=0)
        hashes = SmallestHashes.of(cells)
        quoted = cells.numbers[is_shown], new_values
        return cls(len(cells), numbers, counts, filled, sides, hashes, *quoted)

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(
            self.rows + other.rows,
            self.numbers + other.numbers,
            list(map(add, self.categories, other.categories)),
            self.filled + other.filled,
            self.sides + other.sides,
            self.hashes + other.hashes,
            np.vstack([self.shown, other.shown]),
            list(map(add, self.new_values, other.new_values)),
        )


@saved("profile", "bins", "numbers", "categories", "filled", "sides", "distinct")
@dataclass(frozen=True)
class Profile:
    """The ``Tally`` of all the training rows, as a model holds it."""

    bins: Bins
    numbers: np.ndarray
    categories: list[list[int]]
    filled: list[int]
    sides: np.ndarray
    distinct: Distinct

    @classmethod
    def learn(cls, sample: Cells, training: Partitions) -> "Profile":
        bins = Bins.learn(sample)
        tally = reduce(add, training.map(Tally.of, "counting values", bins, np.arange(0)))
        counts = [own.tolist() for own in tally.categories]
        distinct = tally.hashes.distinct(tally.rows)
        return cls(bins, tally.numbers, counts, tally.filled.tolist(), tally.sides, distinct)

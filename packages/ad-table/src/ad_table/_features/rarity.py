"""How rare a row's categories and dates are, as one number.

One column per category value would bury the numbers, and codes would invent an order. Instead
each value gets a surprise: minus the log of the share of rows that are about as rare, or rarer.
That stays small in a column where rare values are usual, such as product names.

On the detector's scale, one row in 150 lies at the threshold (rarer, in a table with many
categories) if the next commoner value is four times as common. Without such a gap, rare values are
the column's own tail, and it takes one row in 2,000.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ad_table._features.counts import ValueCounts
from ad_table._saved import saved
from ad_table._schema.categories import GAP
from ad_table._schema.cells import Cells, Schema
from ad_table._schema.columns import FLOAT_ERROR
from ad_table._schema.dates import DAY, DateFeature
from ad_table._schema.number_feature import sample_rows
from ad_table._schema.partition import Partition

#: A value is not called rare beside one that was seen less often than this.
FEWEST_BESIDE = 5
_SAMPLE_ROWS = 4_000
_MOST_PAIRS_TO_TRY = 2_000
_NUMBER_BANDS = 32
# A partner must remove this share of the doubt about a category. The --by column needs less.
_LEAST_GAIN, _LEAST_GAIN_OF_GROUP = 0.4, 0.1
# Levels of surprise.
_ORDINARY, _WORTH_A_WORD, _FLAGGED, _MOST_SURPRISE = 1.5, 2.0, 5.0, 15.0
# Rare values lie beyond a gap if the next commoner one is this many times as common. Without one
# they are the column's own tail, and their surprise counts so much less.
_GAP, _TAIL_WEIGHT = 4.0, 0.65
# A partner's value is a catch-all if, in so many rows, it decides this much less than is usual.
_CATCH_ALL_ROWS, _CATCH_ALL_SHARE = 20, 2 / 3
_MOST_REMEMBERED = 10_000
_PAIR = 1 << 32


@saved("facet", "kind", "column", "edges")
@dataclass(frozen=True)
class Facet:
    """A column seen as a few values.

    ``kind`` is "category", "weekday", "hour", "band" (a number, cut at ``edges``) or "group".
    ``column`` is its position among the columns of its kind.
    """

    kind: str
    column: int = 0
    edges: np.ndarray | None = None

    def codes(self, cells: Cells) -> np.ndarray:
        if self.kind == "group":
            return cells.groups
        if self.kind == "category":
            return cells.codes[:, self.column]
        if self.edges is not None:
            numbers = cells.numbers[:, self.column]
            return np.where(np.isnan(numbers), GAP, np.searchsorted(self.edges, numbers))
        seconds = cells.dates[:, self.column]
        # 1970 began on a Thursday.
        codes = (seconds // DAY + 3) % 7 if self.kind == "weekday" else seconds % DAY // 3600
        return np.fmax(codes, GAP).astype(np.int64)  # which takes GAP over NaN


@saved("tally", "subject", "partner", "keys", "counts")
@dataclass(frozen=True)
class Tally:
    """How often each value of ``subject`` was seen, alone or beside each value of ``partner``."""

    subject: Facet
    partner: Facet | None
    keys: np.ndarray  # sorted: the partner's code, then the subject's, in one number
    counts: np.ndarray

    @classmethod
    def learn(cls, cells: Cells, subject: Facet, partner: Facet | None = None) -> "Tally":
        keys = _keys(cells, subject, partner)
        return cls(subject, partner, *np.unique(keys[keys >= 0], return_counts=True))

    @property
    def beside(self) -> Facet:
        return self.partner or self.subject

    def plus(self, other: "Tally") -> "Tally":
        keys, places = np.unique(np.r_[self.keys, other.keys], return_inverse=True)
        counts = np.bincount(places, np.r_[self.counts, other.counts], len(keys))
        return Tally(self.subject, self.partner, keys, counts.astype(np.int64))

    def without_catch_alls(self) -> "Tally":
        """Each plane has its carrier, but beside the tail number NA or "other" none is odd."""
        _, starts, members = np.unique(self.keys // _PAIR, return_index=True, return_inverse=True)
        rows = np.add.reduceat(self.counts, starts)
        decided = np.maximum.reduceat(self.counts, starts) / rows
        usual = np.average(decided, weights=rows)
        kept = ((rows < _CATCH_ALL_ROWS) | (decided >= _CATCH_ALL_SHARE * usual))[members]
        return Tally(self.subject, self.partner, self.keys[kept], self.counts[kept])

    def look_up(self, cells: Cells) -> tuple[np.ndarray, np.ndarray]:
        """For each row, the training rows that share its values, and those that could have."""
        keys = _keys(cells, self.subject, self.partner)
        places = np.minimum(np.searchsorted(self.keys, keys), len(self.keys) - 1)
        beside = np.where(keys >= 0, np.minimum(keys // _PAIR, len(self._totals) - 1), -1)
        return np.where(self.keys[places] == keys, self.counts[places], 0), self._totals[beside]

    def surprise(self, cells: Cells, tail_weight: float) -> np.ndarray:
        counts, totals = self.look_up(cells)
        shares, rows_up_to = self._ladder
        # Up to twice as common is about as rare, so that near ties do not rank.
        rows = rows_up_to[np.searchsorted(shares, 2 * _share(counts, totals), side="right")]
        tail = (rows + np.where(counts, 0, 0.1)) / rows_up_to[-1]
        surprise = np.maximum(-np.log(np.maximum(tail, 1e-9)), 0)
        surprise[_share(counts, totals) >= self._tail_start] *= tail_weight
        return np.where(totals >= FEWEST_BESIDE, surprise, 0)

    def surprise_of_one(self, cells: Cells, tail_weight: float) -> float:
        """For a single row, whose few possible values are worth remembering."""
        values = self.subject.codes(cells).item(), self.beside.codes(cells).item(), tail_weight
        if (surprise := self._remembered.get(values)) is None:
            surprise = self.surprise(cells, tail_weight).item()
            if len(self._remembered) < _MOST_REMEMBERED:
                self._remembered[values] = surprise
        return surprise

    @cached_property
    def _remembered(self) -> dict[tuple[int, int, float], float]:
        return {}

    def usual_beside(self, partner_code: int) -> int:
        """The subject's commonest value there."""
        start, stop = np.searchsorted(self.keys, np.array([0, _PAIR]) + partner_code * _PAIR)
        return int(self.keys[start + self.counts[start:stop].argmax()] % _PAIR)

    @cached_property
    def _totals(self) -> np.ndarray:
        """Rows by the partner's code, and a last 0 for gaps and new values."""
        return np.r_[np.bincount(self.keys // _PAIR, self.counts), 0].astype(np.int64)

    @cached_property
    def _tail_start(self) -> float:
        """The share above the highest gap among values that are rare enough for a flag, or 0."""
        shares, rows_up_to = self._ladder
        rarer = np.r_[1 / self._totals.max(), shares[:-1]]  # a new value is like one seen once
        is_gap = (shares >= _GAP * rarer) & (rows_up_to[:-1] <= np.exp(-_FLAGGED) * rows_up_to[-1])
        return float(shares[is_gap].max(initial=0))

    @cached_property
    def _ladder(self) -> tuple[np.ndarray, np.ndarray]:
        shares = _share(self.counts, self._totals[self.keys // _PAIR])
        order = np.argsort(shares, kind="stable")
        return shares[order], np.r_[0, np.cumsum(self.counts[order])]


def _keys(cells: Cells, subject: Facet, partner: Facet | None) -> np.ndarray:
    codes = subject.codes(cells).astype(np.int64)
    if partner is None:
        return codes
    beside = partner.codes(cells).astype(np.int64)
    return np.where((codes == GAP) | (beside == GAP), GAP, beside * _PAIR + codes)


def _share(counts: np.ndarray, totals: np.ndarray) -> np.ndarray:
    shares: np.ndarray = np.maximum(counts, 0.5) / np.maximum(totals, 1)
    return shares


@saved("rarity", "tallies", "periods", "allowance", "tail_weight")
@dataclass(frozen=True)
class Rarity:
    """The signals are the ``tallies``, then how far each of the ``periods`` (dates) is missed.

    ``allowance`` is the surprise that an ordinary row reaches by chance. ``tail_weight`` scales
    that of the values which continue a column's own tail of ever rarer ones.
    """

    tallies: list[Tally]
    periods: list[int]
    allowance: float = 0.0
    tail_weight: float = 1.0

    @classmethod
    def learn(cls, cells: Cells, counts: ValueCounts | None) -> "Rarity | None":
        """With ``counts``, the rows are a sample, and the tallies are made again on all."""
        schema = cells.schema
        subjects = [Facet("category", j) for j in range(len(schema.categories))]
        pairs = _find_partners(cells.take(sample_rows(len(cells), _SAMPLE_ROWS)), subjects)
        for j, date in enumerate(schema.dates):
            if date.has_time:
                subjects.append(Facet("hour", j))
            # In a shorter period, a weekday is rare because the file began or ended on it.
            if date.has_date and date.late - date.early >= 14 * DAY:
                subjects.append(Facet("weekday", j))
        tallies = [Tally.learn(cells, facet) for facet in subjects]
        tallies += [Tally.learn(cells, *pair) for pair in pairs]
        tallies = [t.without_catch_alls() for t in _recounted(tallies, counts) if len(t.keys)]
        periods = [j for j, date in enumerate(schema.dates) if date.has_date]
        if not tallies and not periods:
            return None
        sample = cells.take(sample_rows(len(cells), _SAMPLE_ROWS))
        usual = np.median(soft_maximum(cls(tallies, periods, 0, _TAIL_WEIGHT).surprises(sample)))
        return cls(tallies, periods, float(usual), _TAIL_WEIGHT)

    def surprises(self, cells: Cells) -> np.ndarray:
        """(rows, signals)."""
        dates = cells.schema.dates
        signals = np.empty((len(cells), len(self.tallies) + len(self.periods)), order="F")
        measure = Tally.surprise_of_one if len(cells) == 1 else Tally.surprise
        for n, tally in enumerate(self.tallies):
            signals[:, n] = measure(tally, cells, self.tail_weight)
        for n, j in enumerate(self.periods, len(self.tallies)):
            signals[:, n] = _out_of_period(dates[j], cells.dates[:, j])
        return np.minimum(signals, _MOST_SURPRISE, out=signals)

    def encode(self, cells: Cells) -> np.ndarray:
        """0 for one row in 4, 0.1 for one in 10, 1 for one in 150, and 2 for one in 1,000."""
        excess = np.maximum(soft_maximum(self.surprises(cells)) - self.allowance - _ORDINARY, 0)
        encoded: np.ndarray = (excess / (_FLAGGED - _ORDINARY)) ** 1.5
        return encoded

    def weights(self, cells: Cells) -> np.ndarray:
        """Each signal's weight, with 1 for a row's largest and 0 if it is hardly surprised."""
        surprises = self.surprises(cells)
        weights = np.where(surprises >= _WORTH_A_WORD, surprises**4, 0)
        total = weights.max(axis=1, keepdims=True)
        shares: np.ndarray = np.divide(weights, total, out=weights, where=total > 0)
        return shares

    def sources(self, schema: Schema) -> list[str]:
        """For each signal, the input column that it is about."""
        subjects = [tally.subject for tally in self.tallies]
        return [
            (schema.categories if facet.kind == "category" else schema.dates)[facet.column].name
            for facet in subjects
        ] + [schema.dates[j].name for j in self.periods]


def _recounted(tallies: list[Tally], counts: ValueCounts | None) -> list[Tally]:
    wanted = {
        at: (t.subject, t.partner)
        for at, t in enumerate(tallies)
        if counts
        and not any(
            f.kind == "category" and f.column in counts.uncounted for f in (t.subject, t.beside)
        )
    }
    totals: dict[int, Tally] = {}
    for own in counts.rows.map(_tally, "counting values", wanted) if counts and wanted else ():
        totals = {at: totals[at].plus(tally) if totals else tally for at, tally in own.items()}
    return [totals.get(at, tally) for at, tally in enumerate(tallies)]


def _tally(rows: Partition, wanted: dict[int, tuple[Facet, Facet | None]]) -> dict[int, Tally]:
    return {at: Tally.learn(rows.cells, *pair) for at, pair in wanted.items()}


def soft_maximum(signals: np.ndarray) -> np.ndarray:
    """A little more than each row's largest, so that a row odd in several ways ranks higher."""
    combined: np.ndarray = np.hypot.reduce(signals**2, axis=1, initial=0) ** 0.5
    return combined


def _out_of_period(date: DateFeature, seconds: np.ndarray) -> np.ndarray:
    """Zero within the period and near it; a whole period beyond it is like one row in 400."""
    outside = np.where(seconds > date.late + date.ahead, seconds - date.late, date.early - seconds)
    periods = outside / max(date.late - date.early, 7 * DAY)
    surprise: np.ndarray = 6 * np.log2(1 + np.fmax(periods - 0.25, 0))
    return surprise


def _find_partners(cells: Cells, subjects: list[Facet]) -> list[tuple[Facet, Facet]]:
    """Each category that another column mostly decides, such as a city's country, with it."""
    if not subjects:
        return []
    candidates = [Facet("group")] if cells.schema.group else []
    candidates += subjects
    room = max(0, _MOST_PAIRS_TO_TRY // len(subjects) - len(candidates))
    for j, column in enumerate(cells.numbers.T[:room]):
        if len(present := column[~np.isnan(column)]):
            cuts = np.arange(1, _NUMBER_BANDS) / _NUMBER_BANDS
            edges = np.unique(np.quantile(present, cuts))
            # A common value is an edge, and its last bit must not put it in the next band.
            candidates.append(Facet("band", j, edges + FLOAT_ERROR * np.abs(edges)))
    candidates = candidates[: max(1, _MOST_PAIRS_TO_TRY // len(subjects))]
    codes = [candidate.codes(cells) for candidate in candidates]

    pairs = []
    for subject in subjects:
        own = subject.codes(cells)
        gains = [
            0 if np.array_equal(own, other) else _gain(own, other) / _least_gain(candidate)
            for candidate, other in zip(candidates, codes, strict=True)
        ]
        if max(gains) >= 1:
            pairs.append((subject, candidates[int(np.argmax(gains))]))
    return pairs


def _least_gain(partner: Facet) -> float:
    return _LEAST_GAIN_OF_GROUP if partner.kind == "group" else _LEAST_GAIN


def _gain(codes: np.ndarray, beside: np.ndarray) -> float:
    """The share of the entropy of ``codes`` that ``beside`` removes, each row left out in turn."""
    both = (codes != GAP) & (beside != GAP)
    codes, beside = codes[both].astype(np.int64), beside[both].astype(np.int64)
    if len(codes) < 20:
        return 0.0
    _, pair, counts = np.unique(beside * _PAIR + codes, return_inverse=True, return_counts=True)
    alone = np.bincount(codes)[codes] / len(codes)
    given = (counts[pair] - 1 + alone) / np.bincount(beside)[beside]
    entropy = -np.log(alone).mean()
    return float(1 + np.log(given).mean() / entropy) if entropy > 0 else 0.0

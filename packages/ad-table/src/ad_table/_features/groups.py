"""Judge each row's numbers against its own group.

Within a group, columns that move together mostly tell a row's size: a big order has a high
quantity and a high value. What gives a row away is their proportion. So the later column of such
a pair, the follower, is measured from what its leader predicts.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from ad_core.parallel import row_blocks
from ad_table._features.relations import clipped, correlations
from ad_table._saved import saved
from ad_table._schema.number_feature import sample_rows

#: A smaller group is judged against the whole table, since its median may be the anomaly.
FEWEST_ROWS = 3
NO_LEADER = -1
_WEAKEST_CORRELATION = 0.7
# Three in four Gaussian values lie within this many standard deviations.
_BULK = 1.15
_SAMPLE_ROWS, _BLOCK_ROWS = 20_000, 8_192
# A category is the context without being asked if it narrows the numbers, on average, to this.
_NARROWED_TO = 0.75
_MOST_COLUMNS_TO_SEARCH = 100
_EACH = pl.col(r"^column_\d+$")
_SPREAD = _EACH.quantile(0.75, "lower"), _EACH.mean()


def _like_sized(groups: np.ndarray, sizes: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The codes of some groups of much the same size, and their rows, filled up with -1.

    So one sort along an axis serves many groups, several times as fast as polars' ``group_by``.
    """
    # With its row in its last digits, a code needs only the quick sort that keeps no order.
    order = np.sort(groups.astype(np.int64) * len(groups) + np.arange(len(groups))) % len(groups)
    filled = np.flatnonzero(sizes)
    starts = len(groups) - sizes.sum() + np.cumsum(sizes) - sizes  # the code -1 comes first
    classes = (3 * np.log2(sizes[filled])).astype(int)
    for like in (filled[classes == each] for each in np.unique(classes)):
        places = np.arange(sizes[like].max())
        for block in row_blocks(len(like), max(1, _BLOCK_ROWS // len(places))):
            codes = like[block]
            rows = order.take(starts[codes, None] + places, mode="clip")
            yield codes, np.where(places < sizes[codes, None], rows, -1)


def _stats_of(block: np.ndarray) -> list[np.ndarray]:
    """Along the last axis: the count, median, low and high end, and what ``_spread`` takes."""
    block.sort()  # gaps go last
    counts = np.count_nonzero(block == block, axis=-1, keepdims=True)

    def at(share: float, rounded: np.ufunc) -> np.ndarray:
        places = rounded(share * np.maximum(counts - 1, 0)).astype(int)
        return np.take_along_axis(block, places, axis=-1)

    medians = (at(0.5, np.floor) + at(0.5, np.ceil)) / 2
    # Rounded inwards, so that a small group's own anomaly is not called typical.
    ends = at(0.05, np.ceil), at(0.95, np.floor)
    np.abs(np.subtract(block, medians, out=block), out=block).sort()
    bulk = at(0.75, np.floor)
    # One after another, so that a group's sum is the same however far its row was filled up.
    sums = np.take_along_axis(np.cumsum(block, axis=-1), np.maximum(counts - 1, 0), axis=-1)
    return [each[..., 0] for each in (counts, medians, *ends, bulk, sums / np.maximum(counts, 1))]


def _of_all(values: np.ndarray, *stats: pl.Expr) -> np.ndarray:
    """(stats, columns)."""
    frame = pl.DataFrame(values, orient="row").fill_nan(None)
    return np.vstack([frame.select(stat.cast(pl.Float64)).to_numpy() for stat in stats])


def _spread(stats: np.ndarray) -> np.ndarray:
    """From ``_SPREAD``, a robust standard deviation; for a mostly constant column, a plain one."""
    bulk, mean = np.nan_to_num(stats)
    spread: np.ndarray = np.where(bulk > 0, bulk / _BULK, 1.25 * mean)
    return spread


@dataclass(frozen=True)
class Measures:
    """What each group's own rows say, as (groups + 1, columns), with NaN for no value.

    Nine in ten values lie between ``low`` and ``high``. ``rows`` has one column.
    """

    rows: np.ndarray
    sizes: np.ndarray
    medians: np.ndarray
    spreads: np.ndarray
    low: np.ndarray
    high: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray, groups: np.ndarray, count: int) -> "Measures":
        rows = np.bincount(groups + 1, minlength=count + 2)[1:]
        values = np.ascontiguousarray(values)
        stats = np.full((6, count + 1, values.shape[1]), np.nan)
        for codes, members in _like_sized(groups, rows):
            block = np.ascontiguousarray(values.take(members, axis=0).swapaxes(1, 2))
            np.copyto(block, np.nan, where=members[:, None] < 0)
            stats[:, codes] = _stats_of(block)
        sizes, medians, low, high = stats[:4]
        return cls(rows[:, None].astype(float), sizes, medians, _spread(stats[4:]), low, high)

    @classmethod
    def joined(cls, parts: "list[Measures]") -> "Measures":
        """Of parts that each cover the next run of codes."""
        by_field = zip(*(vars(part).values() for part in parts), strict=True)
        return cls(*(np.vstack([*(a[:-1] for a in each), each[-1][-1:]]) for each in by_field))


#: Given the leaders and slopes, it measures what is left of the values, in all the input's rows.
Measurer = Callable[[np.ndarray, np.ndarray], Measures]


@saved("places", "centres", "spreads")
@dataclass(frozen=True)
class Places:
    """Each group's centre and spread in each column. The last row is for the whole table."""

    centres: np.ndarray
    spreads: np.ndarray

    @classmethod
    def learn(cls, values: np.ndarray, groups: np.ndarray, measures: Measures) -> "Places":
        """What concerns the whole table comes from ``values``, which may be a sample."""
        medians, sizes = np.nan_to_num(measures.medians), np.nan_to_num(measures.sizes)
        own = sizes >= FEWEST_ROWS
        medians[-1] = np.nan_to_num(_of_all(values, _EACH.median()))
        whole = _spread(_of_all(np.abs(values - medians[-1]), *_SPREAD))
        whole = np.where(whole > 0, whole, 1.0)
        deviations = np.where(own[groups], np.abs(values - medians[groups]), np.nan)
        usual = _spread(_of_all(deviations, *_SPREAD))
        usual = np.where(usual > 0, usual, whole)
        spreads = np.where(own, measures.spreads, 0)
        spreads[-1] = usual

        # A median is trusted as far as groups really differ, against its own sampling error.
        sizes = np.maximum(sizes, 1)
        offsets = np.where(own, medians - medians[-1], 0)
        between = (own * sizes * offsets**2).sum(axis=0) / np.maximum((own * sizes).sum(axis=0), 1)
        trust = between / (between + np.pi / 2 * usual**2 / sizes)
        # A spread is noisier still, so a group keeps the usual one unless it plainly differs.
        ratio = np.log(np.where(spreads > 0, spreads, usual / 4) / usual)
        doubt = np.log(1.5) ** 2 + 16 / sizes
        ratio *= np.maximum(0, 1 - doubt / np.maximum(ratio**2, 1e-12))
        # A product with a fixed price has no spread at all, and a cent off is still no anomaly.
        # So no group counts as narrower than those of the narrowest quarter of the rows.
        by_row = ratio[groups[sample_rows(len(groups), _SAMPLE_ROWS)]]
        ratio = np.maximum(ratio, np.quantile(by_row, 0.25, axis=0))
        return cls(
            medians[-1] + trust * offsets,
            np.where(own, usual * np.exp(ratio), np.maximum(whole, usual)),
        )

    def standardise(self, values: np.ndarray, groups: np.ndarray) -> np.ndarray:
        standard: np.ndarray = values - self.centres.take(groups, axis=0)
        standard /= self.spreads.take(groups, axis=0)
        return standard


@saved("context", "sizes", "low", "high", "plain", "leaders", "slopes", "net")
@dataclass(frozen=True)
class Context:
    """What is usual in each group. Values are on the scales that their columns are judged on.

    ``plain`` places the values themselves, and ``net`` what is left of them after ``slopes`` times
    their ``leaders``. Nine in ten of a group's values lie between ``low`` and ``high``.
    """

    sizes: np.ndarray
    low: np.ndarray
    high: np.ndarray
    plain: Places
    leaders: np.ndarray
    slopes: np.ndarray
    net: Places

    @classmethod
    def learn(
        cls, values: np.ndarray, groups: np.ndarray, count: int, measurer: Measurer | None = None
    ) -> "Context":
        """``groups`` has codes below ``count``, and -1 for a row without a group.

        With a ``measurer``, the rows are a sample, and each group's own figures come from it.
        """

        def places(leaders: np.ndarray, slopes: np.ndarray) -> tuple[Places, Measures]:
            left = net_of_leaders(values, leaders, slopes)
            measures = measurer(leaders, slopes) if measurer else Measures.of(left, groups, count)
            return Places.learn(left, groups, measures), measures

        plain, measures = places(np.full(values.shape[1], NO_LEADER), np.zeros(values.shape[1]))
        sample = sample_rows(len(values), _SAMPLE_ROWS)
        leaders, slopes = _find_leaders(values[sample] - plain.centres[groups[sample]])
        net = places(leaders, slopes)[0] if slopes.any() else plain
        own = measures.sizes >= FEWEST_ROWS
        low, high = np.where(own, measures.low, np.nan), np.where(own, measures.high, np.nan)
        return cls(measures.rows[:, 0].astype(np.int64), low, high, plain, leaders, slopes, net)

    def known(self, groups: np.ndarray) -> np.ndarray:
        """The codes, with -1, the whole table, for a group that is new or too small."""
        groups = np.where(groups < len(self.sizes), groups, -1)
        return np.where(self.sizes[groups] >= FEWEST_ROWS, groups, -1)

    @property
    def followers(self) -> np.ndarray:
        return np.flatnonzero(self.leaders != NO_LEADER)

    def standardise(self, values: np.ndarray, groups: np.ndarray) -> np.ndarray:
        """How many of its group's deviations each value lies from what is expected of it."""
        groups = self.known(groups)
        standard = self.net.standardise(net_of_leaders(values, self.leaders, self.slopes), groups)
        for follower in self.followers if np.isnan(standard).any() else ():
            # Where the leader is missing, the follower alone tells the row's size.
            leader = self.leaders[follower]
            rows = np.flatnonzero(np.isnan(standard[:, leader]))
            size = self.plain.standardise(values[rows], groups[rows])[:, follower]
            standard[rows, leader] = size * np.sign(self.slopes[follower])
        return standard


def net_of_leaders(values: np.ndarray, leaders: np.ndarray, slopes: np.ndarray) -> np.ndarray:
    net = values.copy(order="K")
    for follower in np.flatnonzero(leaders != NO_LEADER):
        net[:, follower] -= slopes[follower] * values[:, leaders[follower]]
    return net


def _find_leaders(deviations: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each column, the earlier one that it follows most closely, if any, and the slope."""
    centred = clipped(deviations)
    strength, spreads = correlations(centred), centred.std(axis=0)
    leaders, slopes = np.full(len(spreads), NO_LEADER), np.zeros(len(spreads))
    for column in range(1, len(spreads)):
        free = np.where(leaders[:column] == NO_LEADER, np.abs(strength[column, :column]), 0)
        if free.max() >= _WEAKEST_CORRELATION:
            leader = leaders[column] = free.argmax()
            # Both columns are noisy, and a regression's slope would be too shallow for that.
            slopes[column] = np.sign(strength[column, leader]) * spreads[column] / spreads[leader]
    return leaders, slopes


def find_context(values: np.ndarray, codes: np.ndarray) -> int | None:
    """The category column that explains most of how the numbers vary, if one explains enough."""
    if not 0 < values.shape[1] <= _MOST_COLUMNS_TO_SEARCH or len(values) < 100:
        return None
    sample = sample_rows(len(values), 5 * _SAMPLE_ROWS)
    values, codes = values[sample], codes[sample]
    # Half of the rows are judged by the other half's medians, so tiny groups explain nothing.
    judged = np.random.default_rng(0).random(len(values)) < 0.5
    whole = clipped(values[judged])
    variances, axes = np.linalg.eigh(correlations(whole))
    real = variances > 1e-6
    if not real.any():
        return None
    whitening = axes[:, real] / np.sqrt(variances[real] * len(whole))
    whitening /= np.where(whole.any(axis=0), whole.std(axis=0), 1)[:, None]

    narrowing, overall = np.ones(codes.shape[1]), _of_all(values[~judged], _EACH.median())
    for j, groups in enumerate(codes.T):
        if np.bincount(groups + 1).max() > 0.75 * len(groups):
            continue  # it could be the very thing that marks the anomalies
        medians = Measures.of(values[~judged], groups[~judged], groups.max() + 1).medians
        centres = np.where(np.isnan(medians), overall, medians)
        within = clipped(values[judged] - centres[groups[judged]]) @ whitening
        # One column that the category fixes, as a grade fixes a rate, is not yet a context.
        ratios = np.sqrt(np.clip(np.linalg.eigvalsh(within.T @ within), 0.2**2, None))
        narrowing[j] = np.exp(np.log(ratios).mean())
    return int(narrowing.argmin()) if narrowing.min(initial=1) <= _NARROWED_TO else None

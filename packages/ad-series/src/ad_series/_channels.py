"""Put every channel in comparable units, and take out its trend."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ad_core.numerics import spread_sample
from ad_core.parallel import map_threads

from ._periods import STRETCH, find_periods
from ._views import batches, window_sums

# No squared error below this, in units of the channel's mean one, is a surprise.
_LEAST_LIMIT = 5.0**2
_SHORT, _SPIKE_ERRORS = 256, 3
_SAMPLE_STEPS = 2**14
# A trend is a line that explains this share of the variance among the means of eight stretches.
# Noise does so once in a thousand times; a single step explains at most 0.76.
_TREND_BLOCKS, _TREND_FIT = 8, 0.85
_BASELINE_STEPS = 256
# A two-valued channel that holds one of them for less than this share of the time is a switch.
_RARE = 0.1
_FAR = 8.0
_LARGEST = 1e30


class Channels(NamedTuple):
    """What training showed about each channel; every field has one entry per channel."""

    centre: np.ndarray
    scale: np.ndarray
    is_constant: np.ndarray
    is_two_valued: np.ndarray
    weight: np.ndarray
    periods: np.ndarray
    #: The trend in scales per step, and how many steps its baseline averages; 0 for no trend.
    slope: np.ndarray
    baseline_steps: np.ndarray

    @classmethod
    def learn(cls, X: np.ndarray, n_jobs: int | None) -> Channels:
        n, count = X.shape
        steps = spread_sample(np.arange(n), _SAMPLE_STEPS)
        lowest, highest = X.min(axis=0).astype(float), X.max(axis=0).astype(float)
        halves = highest / 2 - lowest / 2  # the whole range could overflow
        is_constant = halves <= 2 * np.finfo(float).eps * np.abs(lowest)
        sample = X[steps]
        at_ends = np.count_nonzero(sample == lowest, 0), np.count_nonzero(sample == highest, 0)
        fit = cls(
            centre=lowest,
            scale=np.full(count, 1.0 if is_constant.all() else np.median(halves[~is_constant])),
            is_constant=is_constant,
            is_two_valued=~is_constant & (at_ends[0] + at_ends[1] == len(steps)),
            weight=np.ones(count),
            periods=np.zeros((count, 2), np.int64),
            slope=np.zeros(count),
            baseline_steps=np.zeros(count, np.int64),
        )
        stretch = X[max(0, (n - STRETCH) // 2) :][:STRETCH]

        def learn_batch(batch: np.ndarray) -> None:
            fit._learn_batch(batch, sample.T[batch], stretch.T[batch], steps, n, halves[batch])

        moving = np.flatnonzero(~is_constant)
        map_threads(learn_batch, batches(moving, len(steps), n_jobs), n_jobs)
        # Among many switches, such as one-hot commands, it is no surprise that one is on.
        is_switch = fit.is_two_valued & (np.minimum(*at_ends) < _RARE * len(steps))
        fit.weight[is_switch] = 1 / max(1, is_switch.sum()) ** 2
        return fit

    def _learn_batch(
        self,
        batch: np.ndarray,
        sample: np.ndarray,
        stretch: np.ndarray,
        steps: np.ndarray,
        n: int,
        halves: np.ndarray,
    ) -> None:
        """``sample`` holds each channel at ``steps``, and ``stretch`` the middle of its ``n``."""
        sample, stretch = (np.ascontiguousarray(rows, np.float64) for rows in (sample, stretch))
        origin = np.sort(sample)[:, [len(steps) // 2]]
        sample = _tamed(sample - origin)
        stretch = sample if len(steps) == n <= STRETCH else _tamed(stretch - origin)
        unit = np.abs(sample).max(axis=1)
        unit = np.where(unit > 0, unit, halves)
        sample, stretch = sample / unit[:, None], stretch / unit[:, None]
        self.periods[batch] = find_periods(stretch)
        periods, spreads = np.maximum(self.periods[batch, 1], 1), sample.std(axis=1)
        slopes = _steady_slopes(steps, sample, periods, spreads)
        for row in np.flatnonzero(slopes):
            reach, period = min(_BASELINE_STEPS, n // 4), int(periods[row])
            self.baseline_steps[batch[row]] = span = period * max(1, reach // period)
            level = stretch[row] - _baseline(stretch[row], span, slopes[row], causal=False)
            spreads[row] = max(level.std(), 0.1 * abs(slopes[row]))
        spreads[spreads == 0] = 1 / np.sqrt(n)  # the sample missed the few steps that differ
        self.centre[batch] = origin[:, 0] + sample.mean(axis=1) * unit
        self.scale[batch], self.slope[batch] = spreads * unit, slopes / spreads

    @property
    def reach(self) -> int:
        """How many steps on either side a prepared value can depend on."""
        return 2 * int(self.baseline_steps.max())

    def prepare(self, X: np.ndarray, causal: bool) -> np.ndarray:
        """The series as (channels, steps). A constant channel is exactly 0 until it moves."""
        with np.errstate(over="ignore"):
            Z = np.subtract(X.T, self.centre[:, None], dtype=np.float64, order="C")
            Z /= self.scale[:, None]
        Z.clip(-_LARGEST, _LARGEST, out=Z)
        for channel in np.flatnonzero(self.is_constant):
            # A constant has no scale of its own, so any move counts, and its size adds a little.
            # Far from zero, the last digits must not count as a move.
            size = np.abs(Z[channel])
            moved = size > 1e-12 * abs(self.centre[channel]) / self.scale[channel]
            Z[channel] = moved * np.copysign(1 + np.log1p(size), Z[channel]) if size.any() else 0
        for channel in np.flatnonzero(self.baseline_steps):
            span = int(self.baseline_steps[channel])
            Z[channel] -= _baseline(Z[channel], span, self.slope[channel], causal)
        # Far values grow only logarithmically, so that one of them cannot drown the others.
        far = np.abs(Z) > _FAR
        Z[far] = np.copysign(_FAR * (1 + np.log(np.abs(Z[far]) / _FAR)), Z[far])
        return Z.astype(np.float32)

    def limits(self, squares: np.ndarray, mixed: bool) -> np.ndarray:
        """For (channels, steps) squared errors, each channel's largest ordinary one."""
        gap_allowed = ~self.is_two_valued & mixed
        return _limits(np.sort(squares), gap_allowed, mixed)


def _limits(ordered: np.ndarray, gap_allowed: np.ndarray, mixed: bool) -> np.ndarray:
    """Three times the largest squared error that recurs: for Gaussian noise, about 5.5 sigma.

    In a mixed series, errors that stand apart from the rest are anomalies even if they recur. So
    the limit starts below the top 2%, and climbs a heavy tail only as long as that has no gap.
    """
    count, n = ordered.shape
    few, limits = max(8 if mixed else 2, n // 1000), np.full(count, _LEAST_LIMIT)
    if 3 * _SPIKE_ERRORS < n < _SHORT:
        # In a short series, one spike makes up most of the mean error, and would hide behind it.
        usual = ordered[gap_allowed, :-_SPIKE_ERRORS].mean(axis=1)
        limits[gap_allowed] *= np.clip(2 * usual, 0.01, 1)
    rising, sizes = np.arange(count), np.where(gap_allowed, int(0.98 * n), n)
    while len(rising):
        recurring = ordered[rising, np.maximum(sizes - 1 - few, sizes // 2)].astype(np.float64)
        limits[rising] = raised = np.maximum(3 * recurring, limits[rising])
        start = sizes.min()
        below = start + (ordered[rising, start:] < raised[:, None]).sum(axis=1)
        rising, sizes = rising[below > sizes], below[below > sizes]
    return limits


def _tamed(values: np.ndarray) -> np.ndarray:
    """Each row of ``values``, with the few that lie far from all others drawn in."""
    n = values.shape[1]
    few = min(max(2, n // 200), (n - 1) // 2)
    low, high = np.sort(values).T[[few, -1 - few], :, None]
    tamed = np.minimum(np.maximum(values, 2 * low - high), 2 * high - low)
    return np.where(high > low, tamed, values)


def _steady_slopes(
    steps: np.ndarray, values: np.ndarray, periods: np.ndarray, spreads: np.ndarray
) -> np.ndarray:
    """Each row's rise per step, if the means of successive stretches lie near a line; else 0."""
    n = int(steps[-1]) + 1
    size, slopes = n // _TREND_BLOCKS, np.zeros(len(values))
    if size < 2:
        return slopes
    # Whole cycles, so that a cycle neither hides a trend nor passes for one.
    sizes = np.where(3 * periods <= n, periods * np.maximum(size // periods, 1), size)
    counts = n // sizes
    room = int(counts.max()) + 1
    blocks = (steps // sizes[:, None] + room * np.arange(len(values))[:, None]).ravel()
    sums, lengths = (
        np.bincount(blocks, weights, room * len(values)).reshape(-1, room)
        for weights in (values.ravel(), None)
    )
    for count in set(counts.tolist()):
        rows = np.flatnonzero(counts == count)
        means = sums[rows, :count] / lengths[rows, :count]
        time = np.arange(count) - (count - 1) / 2
        slope = (means[:, None] @ time)[:, 0] / (time @ time)
        # Fewer stretches fall on a line by chance more easily.
        allowed = (1 - _TREND_FIT) ** max(1, 5 / (count - 1))
        explained = slope**2 * (time @ time) > (1 - allowed) * count * means.var(axis=1)
        matters = np.abs(slope) * count > 0.05 * spreads[rows]
        slopes[rows] = np.where(explained & matters, slope / sizes[rows], 0)
    return slopes


def _baseline(series: np.ndarray, span: int, slope: float, causal: bool) -> np.ndarray:
    """The mean of the ``span`` steps around each step.

    Where those are not all at hand, the nearest such mean is carried along the local slope, or
    in a series too short to show one, along the training ``slope``.
    """
    span = min(span, len(series))
    means = window_sums(series, span) / span
    rises = (means[span:] - means[:-span]) / span
    middle = (span - 1) / 2
    if causal:
        early = np.arange(span - 1)
        seen = np.arange(len(means) - len(rises))
        early_slopes = (means[seen] - means[0] + (span - seen) * slope) / span
        warm_up = np.cumsum(series[: span - 1]) / (early + 1) + slope * early / 2
        return np.concatenate([warm_up, means + np.concatenate([early_slopes, rises]) * middle])
    first, last = (rises[0], rises[-1]) if len(rises) else (slope, slope)
    before, after = np.arange(-(span // 2), 0), np.arange(1, span - span // 2)
    baseline: np.ndarray = np.concatenate(
        [means[0] + first * before, means, means[-1] + last * after]
    )
    return baseline + slope * (span // 2 - middle)

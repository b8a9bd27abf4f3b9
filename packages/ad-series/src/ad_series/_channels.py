"""Put every channel in comparable units, and take out its trend."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ad_core.numerics import spread_sample

from ._periods import STRETCH, find_periods
from ._views import window_sums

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
    def learn(cls, X: np.ndarray) -> Channels:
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
        for channel in np.flatnonzero(~is_constant).tolist():
            fit._learn_channel(channel, X[:, channel], steps, halves[channel])
        # Among many switches, such as one-hot commands, it is no surprise that one is on.
        is_switch = fit.is_two_valued & (np.minimum(*at_ends) < _RARE * len(steps))
        fit.weight[is_switch] = 1 / max(1, is_switch.sum()) ** 2
        return fit

    def _learn_channel(
        self, channel: int, column: np.ndarray, steps: np.ndarray, unit: float
    ) -> None:
        middle = max(0, (len(column) - STRETCH) // 2)
        sample = column[steps].astype(np.float64)
        origin = np.sort(sample)[len(sample) // 2]
        sample = _tamed(sample - origin)
        stretch = _tamed(column[middle : middle + STRETCH].astype(np.float64) - origin)
        unit = np.abs(sample).max() or unit
        sample, stretch = sample / unit, stretch / unit
        self.periods[channel] = find_periods(stretch)
        period = max(1, int(self.periods[channel, 1]))
        slope, spread = _steady_slope(steps, sample, period), sample.std()
        if slope:
            reach = min(_BASELINE_STEPS, len(column) // 4)
            self.baseline_steps[channel] = span = period * max(1, reach // period)
            level = stretch - _baseline(stretch, span, slope, causal=False)
            spread = max(level.std(), 0.1 * abs(slope))
        spread = spread or 1 / np.sqrt(len(column))  # the sample missed the few steps that differ
        self.centre[channel] = origin + sample.mean() * unit
        self.scale[channel], self.slope[channel] = spread * unit, slope / spread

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
        return np.array([_limit(*own, mixed) for own in zip(np.sort(squares), gap_allowed)])


def _limit(ordered: np.ndarray, gap_allowed: bool, mixed: bool) -> float:
    """Three times the largest squared error that recurs: for Gaussian noise, about 5.5 sigma.

    In a mixed series, errors that stand apart from the rest are anomalies even if they recur. So
    the limit starts below the top 2%, and climbs a heavy tail only as long as that has no gap.
    """
    few = max(8 if mixed else 2, len(ordered) // 1000)
    size, limit = int(0.98 * len(ordered)) if gap_allowed else len(ordered), 0.0
    least = _LEAST_LIMIT
    if gap_allowed and 3 * _SPIKE_ERRORS < len(ordered) < _SHORT:
        # In a short series, one spike makes up most of the mean error, and would hide behind it.
        least *= float(np.clip(2 * ordered[:-_SPIKE_ERRORS].mean(), 0.01, 1))
    while True:
        raised = max(3 * float(ordered[max(size - 1 - few, size // 2)]), least)
        if raised <= limit:
            return limit
        limit, size = raised, max(size, int(np.searchsorted(ordered, raised)))


def _tamed(values: np.ndarray) -> np.ndarray:
    """``values`` with the few that lie far from all others drawn in."""
    few = min(max(2, len(values) // 200), (len(values) - 1) // 2)
    low, high = np.sort(values)[[few, -1 - few]]
    return values.clip(2 * low - high, 2 * high - low) if high > low else values


def _steady_slope(steps: np.ndarray, values: np.ndarray, period: int) -> float:
    """The rise per step, if the means of successive stretches lie near a line; otherwise 0."""
    n = int(steps[-1]) + 1
    size = n // _TREND_BLOCKS
    if size < 2:
        return 0.0
    # Whole cycles, so that a cycle neither hides a trend nor passes for one.
    if 3 * period <= n:
        size = period * max(1, size // period)
    count = n // size
    block = steps // size
    means = np.bincount(block, values)[:count] / np.bincount(block)[:count]
    time = np.arange(count) - (count - 1) / 2
    slope = time @ means / (time @ time)
    # Fewer stretches fall on a line by chance more easily.
    allowed = (1 - _TREND_FIT) ** max(1, 5 / (count - 1))
    explained = slope**2 * (time @ time) > (1 - allowed) * count * means.var()
    matters = abs(slope) * count > 0.05 * values.std()
    return float(slope / size) if explained and matters else 0.0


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
        slopes = np.r_[(means[seen] - means[0] + (span - seen) * slope) / span, rises]
        warm_up = np.cumsum(series[: span - 1]) / (early + 1) + slope * early / 2
        return np.r_[warm_up, means + slopes * middle]
    first, last = rises[[0, -1]] if len(rises) else (slope, slope)
    before, after = np.arange(-(span // 2), 0), np.arange(1, span - span // 2)
    return np.r_[means[0] + first * before, means, means[-1] + last * after] + slope * (
        span // 2 - middle
    )

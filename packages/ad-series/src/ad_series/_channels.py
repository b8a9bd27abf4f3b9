"""Put every channel in comparable units, and take out its trend."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ad_core.numerics import spread_sample
from ad_core.parallel import map_threads

from ._limits import FAINT, FEW, MARGIN, OFTEN, RARE, SIGMAS, SPANS, caution, climb, usual_range
from ._periods import STRETCH, find_periods
from ._views import batches, window_sums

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
        steps = spread_sample(np.arange(n), STRETCH)
        lowest, highest = X.min(axis=0).astype(float), X.max(axis=0).astype(float)
        halves = highest / 2 - lowest / 2  # the whole range could overflow
        is_constant = halves <= 2 * np.finfo(float).eps * np.abs(lowest)
        sample = X[steps]
        at_ends = (sample == lowest).sum(axis=0), (sample == highest).sum(axis=0)
        fit = cls(
            centre=lowest,
            scale=np.ones(count),
            is_constant=is_constant,
            is_two_valued=~is_constant & (at_ends[0] + at_ends[1] == len(steps)),
            weight=np.ones(count),
            periods=np.zeros((count, 2), np.int64),
            slope=np.zeros(count),
            baseline_steps=np.zeros(count, np.int64),
        )
        if is_constant.any() and not is_constant.all():
            fit.scale[:] = np.median(halves[~is_constant])
        stretch = X[max(0, (n - STRETCH) // 2) :][:STRETCH]

        def learn_batch(batch: np.ndarray) -> None:
            fit._learn_batch(batch, sample.T[batch], stretch.T[batch], steps, n, halves[batch])

        moving = np.flatnonzero(~is_constant)
        map_threads(learn_batch, batches(moving, len(steps), n_jobs), n_jobs)
        # Among many switches, such as one-hot commands, it is no surprise that one is on.
        is_switch = fit.is_two_valued & (np.minimum(*at_ends) < 2 * RARE * len(steps))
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
        periods, means = np.maximum(self.periods[batch, 1], 1), sample.sum(axis=1) / len(steps)
        spreads = np.sqrt(np.square(sample - means[:, None]).sum(axis=1) / len(steps))
        slopes = np.array([_steady_slope(steps, *own) for own in zip(sample, periods.tolist())])
        for row in np.flatnonzero(slopes):
            reach, period = min(SPANS[-1], n // FEW), int(periods[row])
            self.baseline_steps[batch[row]] = span = period * max(1, reach // period)
            level = stretch[row] - _baseline(stretch[row], span, slopes[row], causal=False)
            spreads[row] = max(level.std(), FAINT**0.5 * abs(slopes[row]))
        spreads[spreads == 0] = 1 / np.sqrt(n)  # the sample missed the few steps that differ
        self.centre[batch] = origin[:, 0] + means * unit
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
        np.minimum(np.maximum(Z, -_LARGEST, out=Z), _LARGEST, out=Z)
        for channel in self.is_constant.nonzero()[0]:
            # A constant has no scale of its own, so any move counts, and its size adds a little.
            # Far from zero, the last digits must not count as a move.
            size = np.abs(Z[channel])
            moved = size > 1e-12 * abs(self.centre[channel]) / self.scale[channel]
            Z[channel] = moved * np.copysign(1 + np.log1p(size), Z[channel]) if size.any() else 0
        for channel in self.baseline_steps.nonzero()[0]:
            span = int(self.baseline_steps[channel])
            Z[channel] -= _baseline(Z[channel], span, self.slope[channel], causal)
        # Far values grow only logarithmically, so that one of them cannot drown the others.
        far = np.abs(Z) > _FAR
        if far.any():
            Z[far] = np.copysign(_FAR * (1 + np.log(np.abs(Z[far]) / _FAR)), Z[far])
        return Z.astype(np.float32)

    def limits(self, squares: np.ndarray, mixed: bool) -> np.ndarray:
        """For (channels, steps) squared errors, each channel's largest ordinary one.

        The errors are scaled to a mean square of at most 1.
        """
        n, sizes = squares.shape[1], np.sqrt(np.sort(squares), dtype=np.float64)
        least = np.full(len(sizes), SIGMAS * caution(n))
        if mixed and n > FEW * FEW:
            # In a short series, one spike's few errors make up most of the mean, and hide in it.
            own = np.square(sizes[:, -FEW:]).sum(axis=1) / n * ~self.is_two_valued
            least *= np.sqrt(np.maximum(1 - own, FAINT))
        for channel in np.flatnonzero(MARGIN * sizes[:, -1] > least):
            peaks = sizes[channel, sizes[channel].searchsorted(least[channel] / MARGIN) :]
            # A switch has only one size of error, which is ordinary if it recurs at all.
            lengths = np.full(len(peaks), n if self.is_two_valued[channel] else 1)
            least[channel] = climb(peaks, lengths, n, least[channel], mixed)
        limits: np.ndarray = least * least
        return limits


def _tamed(values: np.ndarray) -> np.ndarray:
    """Each row of ``values``, with the few that lie far from all others drawn in."""
    low, _, high = usual_range(values)[..., None]
    tamed = np.minimum(np.maximum(values, 2 * low - high), 2 * high - low)
    return np.where(high > low, tamed, values)


def _steady_slope(steps: np.ndarray, values: np.ndarray, period: int) -> float:
    """The rise per step, if the mean of each stretch lies beyond the one before; otherwise 0."""
    n = int(steps[-1]) + 1
    # Whole cycles, so that a cycle neither hides a trend nor passes for one.
    size = period * max(n // OFTEN // period, 1)
    if size < 2 or n < FEW * size:
        return 0.0
    edges = steps.searchsorted(np.arange(0, n + 1, size))
    means = np.add.reduceat(values[: edges[-1]], edges[:-1]) / (edges[1:] - edges[:-1])
    rises = means[1:] - means[:-1]
    rise = float(rises.sum()) / len(rises)
    if (rise * len(rises)) ** 2 <= FAINT * values.var():
        return 0.0
    # A few stretches are often in order by chance, so their rises must also be alike.
    return rise / size if (rises / rise).min() > max(1 - len(means) / OFTEN, 0) else 0.0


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

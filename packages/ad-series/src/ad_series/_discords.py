"""A view of odd cycles in a fast signal whose rhythm varies, such as a heartbeat.

It is a matrix profile (Yeh et al., 2016) over the nearby steps: each window's distance from the
most similar one, whatever its level and amplitude.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numba import uint64

from ad_classic.compiling import kernel

from ._channels import Channels
from ._limits import FAINT, FEW, SPANS
from ._views import View, by_step, window_sums

# How far apart two windows may be. That leaves room for two cycles of the widest.
_LAGS = 768
# The search costs as much as all other views together, so it is kept for what it helps.
_FEWEST_STEPS, _MOST_CHANNELS = 4096, 3
# Windows must usually correlate this well with their best match.
_ALIKE = 0.8
# Whole numbers make the running sums exact, so that a chunk scores as the whole does.
_GRAIN, _MOST = 128, 2047


class Discords(NamedTuple):
    """For each channel the width of a window, or 0, and the least spread that one is scaled by."""

    widths: np.ndarray
    floors: np.ndarray

    @classmethod
    def learn(cls, Z: np.ndarray, channels: Channels) -> Discords | None:
        count, n = Z.shape
        if n < _FEWEST_STEPS or count > _MOST_CHANNELS:
            return None
        fit = cls(np.zeros(count, np.int64), np.ones(count))
        for channel, (period, strongest) in enumerate(channels.periods.tolist()):
            series = Z[channel, (n - _FEWEST_STEPS) // 2 :][:_FEWEST_STEPS]
            if period > _LAGS // 2 or series.min() == series.max():
                continue
            if not period and series[1:] @ series[:-1] < series @ series / 2:  # mostly noise
                continue
            width = max(period or SPANS[3], SPANS[2])
            floor = FAINT * float(np.median(_moments(_whole(series), width)[1])) + 1
            usual = np.median(_distances(series, width, floor))
            # Where the cycle keeps exact time, the views of cycles have done the job already.
            beat = series[strongest:], series[: len(series) - strongest]
            on_beat = 1 - np.corrcoef(*beat)[0, 1] if period and beat[0].any() else 1
            if usual < min(1 - _ALIKE, (on_beat - FAINT) / 2):
                fit.widths[channel], fit.floors[channel] = width, floor
        return fit if fit.widths.any() else None

    def checked(self, count: int) -> Discords:
        """Refuse a damaged state: the compiled loops check no bounds."""
        if self.widths.shape != (count,) or not all(0 <= w <= _LAGS // 2 for w in self.widths):
            raise ValueError("its discords do not match its channels")
        return self

    @property
    def reach(self) -> int:
        """How many steps on either side the view can depend on."""
        return _LAGS + 2 * int(self.widths.max())

    def views(self, Z: np.ndarray, causal: bool) -> list[View]:
        values, n = np.zeros_like(Z), Z.shape[1]
        for channel, width in enumerate(self.widths.tolist()):
            if width and n > FEW * width:
                # The mean over the windows that hold a step.
                distances = _distances(Z[channel], width, self.floors[channel])
                means = window_sums(distances, width) * np.float32(10 / width)
                values[channel] = by_step(means, 2 * width - 1, n, causal=False)
        return [View("discord", int(self.widths.max()) // 2 * 2, values)]


def _whole(series: np.ndarray) -> np.ndarray:
    whole: np.ndarray = np.rint(series * _GRAIN).clip(-_MOST, _MOST).astype(np.int32)
    return whole


def _moments(whole: np.ndarray, width: int) -> tuple[np.ndarray, np.ndarray]:
    """Each window's mean and spread, times the root of its width."""
    exact = whole.astype(np.float64)
    means = window_sums(exact, width) / width**0.5
    return means, np.sqrt(np.maximum(window_sums(exact * exact, width) - means * means, 0))


def _distances(series: np.ndarray, width: int, floor: float) -> np.ndarray:
    """For each window, 1 less its highest correlation with another that lies near."""
    whole = _whole(series)
    means, spreads = _moments(whole, width)
    best = np.zeros(len(means), np.float32)
    scales = (1 / np.hypot(spreads, floor)).astype(np.float32)
    work = np.zeros(_LAGS, np.int32), np.zeros(_LAGS, np.float32)
    _correlate(whole, width, means.astype(np.float32), scales, *work, best)
    distances: np.ndarray = np.maximum(1 - best, 0)
    return distances


@kernel
def _correlate(
    x: np.ndarray,
    width: int,
    means: np.ndarray,
    scales: np.ndarray,
    products: np.ndarray,
    found: np.ndarray,
    best: np.ndarray,
) -> None:
    count, first = len(best), width // 2
    for lag in range(first, _LAGS if count > _LAGS else count):
        for step in range(width - 1):
            products[lag] += x[step] * x[lag + step]
    # The lags are the inner loop, since each product follows from the one a step before.
    for t in range(count):
        stop = _LAGS if count - t > _LAGS else count - t
        oldest, newest, mean, scale = x[t], x[t + width - 1], means[t], scales[t]
        for lag in range(first, stop):
            at, other = uint64(lag), uint64(t + lag)
            product = np.int32(products[at] + newest * x[other + uint64(width - 1)])
            products[at] = product - oldest * x[other]
            found[at] = (np.float32(product) - mean * means[other]) * (scale * scales[other])
        for lag in range(first, stop):
            value, old = found[uint64(lag)], best[uint64(t + lag)]
            best[uint64(t + lag)] = (value if value > old else old) + np.float32(0)
        # Positive floats are ordered as their bits are, and only integers' maximum vectorises.
        bits, top = found.view(np.int32), np.int32(0)
        for lag in range(first, stop):
            top = bits[uint64(lag)] if bits[uint64(lag)] > top else top
        bits[0] = top
        best[t] = found[0] if found[0] > best[t] else best[t]

"""How a channel's noise depends on its level and on the hour."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ._limits import OFTEN, SIGMAS, spread_of

_BINS = 6
# Spreads that differ by less than this factor are taken for one.
_DIFFERENT = 1.1
# However quiet a channel is at its quietest, it gets this share of the noise at its noisiest.
_QUIETEST = 0.02


class Noise(NamedTuple):
    """The standard deviation at some levels, and a factor for each hour of the day, or none."""

    levels: np.ndarray
    spreads: np.ndarray
    by_hour: np.ndarray
    least: float

    @classmethod
    def learn(
        cls, sizes: np.ndarray, levels: np.ndarray, hours: np.ndarray | None, least: float
    ) -> Noise:
        """``sizes`` are absolute errors, at steps with these expected ``levels``."""
        order = np.argsort(levels)
        knots, spreads, counts = _by_level(sizes[order], levels[order])
        pooled = spread_of(sizes)
        if _are_alike(spreads, counts):
            knots, spreads = knots[:1], pooled[None]
        else:
            spreads = _cautious(spreads, counts)
        least = max(least, _QUIETEST * spreads.max())
        fit = cls(knots, np.maximum(spreads, least), np.empty(0), least)
        if hours is None or len(sizes) < 24 * OFTEN:
            return fit
        return fit._replace(by_hour=_by_hour(sizes / fit.at(levels, None), hours))

    def at(self, levels: np.ndarray, hours: np.ndarray | None) -> np.ndarray:
        if len(self.levels) == 1:
            noise = np.full(len(levels), self.spreads[0])
        else:
            noise = np.interp(levels, self.levels, self.spreads)
            # Noise that grew with the level goes on growing, as far as all levels show it to.
            rate = (self.spreads[-1] - self.spreads[0]) / (self.levels[-1] - self.levels[0])
            if rate > 0:
                noise += rate * np.maximum(levels - self.levels[-1], 0)
        if len(self.by_hour):
            noise *= self.by_hour.max() if hours is None else self.by_hour[hours]
            np.maximum(noise, self.least, out=noise)
        return noise


def _by_level(sizes: np.ndarray, levels: np.ndarray) -> tuple[np.ndarray, ...]:
    """Bins of the rising ``levels``, narrow in both count and range: a rare peak gets its own.

    For each: its middle level, its spread, and its number of steps.
    """
    n, fewest = len(sizes), 2 * OFTEN
    edges = [0, n]
    if n >= 4 * fewest:
        edges, width = [0], (levels[-OFTEN] - levels[OFTEN]) / _BINS
        while edges[-1] < n:
            start = edges[-1]
            stop = min(
                start + max(n // _BINS, 8 * fewest), levels.searchsorted(levels[start] + width)
            )
            stop = int(levels.searchsorted(levels[min(max(stop, start + fewest), n) - 1], "right"))
            edges.append(n if stop > n - OFTEN else stop)
    bins = list(zip(edges, edges[1:]))
    knots, spreads = (
        [levels[(a + b) // 2] for a, b in bins],
        [spread_of(sizes[a:b]) for a, b in bins],
    )
    return np.array(knots), np.array(spreads), np.diff(edges)


def _by_hour(sizes: np.ndarray, hours: np.ndarray) -> np.ndarray:
    counts = np.bincount(hours, minlength=24)
    seen = np.flatnonzero(counts >= OFTEN)
    means = np.bincount(hours, np.minimum(sizes, 4 * sizes.mean()), 24)[seen] / counts[seen]
    factors = np.ones(24)
    if len(seen) and not _are_alike(means, counts[seen]):
        spreads = _cautious(np.array([spread_of(sizes[hours == h]) for h in seen]), counts[seen])
        factors[:] = spreads.max()
        factors[seen] = spreads
    # A job that starts a few minutes early or late is in no slot's median, but it is in its hour.
    starts = np.flatnonzero(np.diff(hours, prepend=-1))
    peaks, peak_hours = np.maximum.reduceat(sizes, starts), hours[starts]
    is_high = peaks > SIGMAS * factors[peak_hours]
    highs, days = (np.bincount(peak_hours, weights, 24) for weights in (is_high, None))
    for hour in np.flatnonzero((highs > OFTEN / 2) & (3 * highs > days)):
        factors[hour] = np.median(peaks[is_high & (peak_hours == hour)]) / 3
    return factors if factors.max() > 1 else np.empty(0)


def _are_alike(spreads: np.ndarray, counts: np.ndarray) -> bool:
    """Whether chance could account for their differences. A spread's error is about 1 / root(k)."""
    margins = 1 + 3 / np.sqrt(counts)
    return bool((spreads / margins).max() <= _DIFFERENT * (spreads * margins).min())


def _cautious(spreads: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Each is raised by its error, and by up to four times that towards a higher neighbour."""
    errors = spreads / np.sqrt(counts)
    padded = np.concatenate([spreads[:1], spreads, spreads[-1:]])
    neighbours = np.maximum(padded[:-2], padded[2:])
    raised: np.ndarray = np.clip(neighbours, spreads + errors, spreads + 4 * errors)
    return raised


def misses_of(series: np.ndarray) -> np.ndarray:
    """How far each step is from the median of its four neighbours, scaled to be like its noise."""
    padded = np.concatenate([series[2:0:-1], series, series[-2:-4:-1]])
    a, b, c, d = padded[:-4], padded[1:-3], padded[3:-1], padded[4:]
    middle = np.maximum(np.minimum(a, b), np.minimum(c, d))
    middle += np.minimum(np.maximum(a, b), np.maximum(c, d))
    misses: np.ndarray = np.abs(series - middle / 2) / 1.14
    return misses


def resolution_of(values: np.ndarray) -> float:
    """The smallest move that recurs: 1 for counts. A channel that hardly moves has none."""
    moves = np.abs(values[1:] - values[:-1])
    moves = moves[moves > 0]
    return float(np.partition(moves, OFTEN)[OFTEN]) if len(moves) > 2 * OFTEN else 0.0

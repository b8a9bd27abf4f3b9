"""How a channel's noise depends on its level and on the hour."""

from __future__ import annotations

from typing import NamedTuple, Sequence

import numpy as np

from ad_classic.compiling import kernel

from ._clock import HOURS
from ._limits import FAINT, FEW, MARGIN, OFTEN, SIGMAS, spread_of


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
        order = levels.argsort()
        edges = _edges(levels[order])
        spreads = _spreads(sizes[order], edges)
        knots = levels[order[(edges[1:] + edges[:-1]) // 2]]
        if spreads is None:
            knots, spreads = knots[:1], spread_of(sizes)[None]
        least = max(least, FAINT * spreads.max())
        fit = cls(knots, np.maximum(spreads, least), np.empty(0), least)
        if hours is None or len(sizes) < HOURS * OFTEN:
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


def _edges(levels: np.ndarray) -> np.ndarray:
    """Bins of the rising ``levels``, narrow in both count and range: a rare peak gets its own."""
    n, fewest = len(levels), 2 * OFTEN
    if n < OFTEN * OFTEN:
        return np.array([0, n])
    edges, width = [0], (levels[-OFTEN] - levels[OFTEN]) / OFTEN
    while edges[-1] < n:
        start = edges[-1]
        stop = min(
            start + max(n // OFTEN, OFTEN * fewest), levels.searchsorted(levels[start] + width)
        )
        stop = int(levels.searchsorted(levels[min(max(stop, start + fewest), n) - 1], "right"))
        edges.append(n if stop > n - OFTEN else stop)
    return np.array(edges)


def _spreads(sizes: np.ndarray, edges: Sequence[int] | np.ndarray) -> np.ndarray | None:
    """Each group's spread, on the safe side; None if chance could account for their differences."""
    counts = np.subtract(edges[1:], edges[:-1])
    errors = 1 / np.sqrt(counts)
    # Means are quicker to test than spreads, once the faults are drawn in.
    tamed = np.minimum(sizes, SIGMAS * sizes.sum() / len(sizes))
    means, margins = np.add.reduceat(tamed, edges[:-1]) / counts, 1 + SIGMAS / 2 * errors
    if (means / margins).max() <= (means * margins).min():
        return None
    spreads = np.array([spread_of(sizes[a:b]) for a, b in zip(edges, edges[1:])])
    # Each is raised by its error, or as far towards a higher neighbour as chance could explain.
    padded = np.concatenate([spreads[:1], spreads, spreads[-1:]])
    neighbours = np.maximum(padded[:-2], padded[2:])
    farthest = np.minimum(neighbours, spreads + neighbours * (margins - 1))
    raised: np.ndarray = np.maximum(spreads * (1 + errors), farthest)
    return raised


def _by_hour(sizes: np.ndarray, hours: np.ndarray) -> np.ndarray:
    counts, factors = np.bincount(hours, minlength=HOURS), np.ones(HOURS)
    is_seen = counts >= OFTEN
    order = hours.astype(np.int8).argsort(kind="stable")
    order = order[is_seen[hours[order]]]
    spreads = _spreads(sizes[order], np.concatenate([[0], counts[is_seen].cumsum()]))
    if spreads is not None:
        factors[:], factors[is_seen] = spreads.max(), spreads
    # A job that starts a few minutes early or late is in no slot's median, but it is in its hour.
    if sizes.max() > SIGMAS * factors.min():
        starts = np.flatnonzero(np.diff(hours, prepend=-1))
        peaks, peak_hours = np.maximum.reduceat(sizes, starts), hours[starts]
        is_high = peaks > SIGMAS * factors[peak_hours]
        highs, days = (np.bincount(peak_hours, weights, HOURS) for weights in (is_high, None))
        for hour in np.flatnonzero((2 * highs > OFTEN) & (FEW * highs > days)):
            factors[hour] = np.median(peaks[is_high & (peak_hours == hour)]) * MARGIN / SIGMAS
    return factors if factors.max() > 1 else np.empty(0)


def misses_of(series: np.ndarray) -> np.ndarray:
    """How far each step is from the median of its four neighbours, scaled to be like its noise."""
    misses = np.zeros(len(series))
    _miss(np.concatenate([series[2:0:-1], series, series[-2:-4:-1]]), misses)
    return misses


@kernel
def _miss(padded: np.ndarray, misses: np.ndarray) -> None:
    for t in range(len(padded) - 4):
        a, b, c, d = padded[t], padded[t + 1], padded[t + 3], padded[t + 4]
        middle = max(min(a, b), min(c, d)) + min(max(a, b), max(c, d))
        misses[t] = abs(padded[t + 2] - middle / 2) / 1.14


def resolution_of(values: np.ndarray) -> float:
    """The smallest move that recurs: 1 for counts. A channel that hardly moves has none."""
    moves = np.abs(values[1:] - values[:-1])
    moves = moves[moves > 0]
    return float(np.partition(moves, OFTEN)[OFTEN]) if len(moves) > 2 * OFTEN else 0.0

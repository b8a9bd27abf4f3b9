"""Running medians that cost a few comparisons a step, however wide they are.

A median of five widely spaced steps, taken of a narrower such median, ignores what is brief and
keeps sharp edges. This is the multiscale median transform of Starck, Murtagh and Bijaoui.

A file is read through them from both sides. A monitor keeps its readings in rings, and reads the
same medians where they end at the latest one.
"""

from __future__ import annotations

from typing import Sequence

import numpy as np
from numba import uint64

from ad_classic.compiling import helper, kernel

#: A reading is compared with this many cycles before it, and as many after it.
CYCLES = 3


def levels_of(series: np.ndarray, spacings: Sequence[int]) -> np.ndarray:
    """The series, then a row for each spacing: without what lasts up to twice that long.

    >>> levels_of(np.array([0.0, 0, 9, 0, 0, 0, 5, 5, 5, 5]), [1])[1]
    array([0., 0., 0., 0., 0., 0., 5., 5., 5., 5.])
    """
    levels = np.empty((len(spacings) + 1, len(series)))
    levels[0] = series
    _levels(levels, np.array(spacings, np.int64))
    return levels


@helper
def _ordered(a: float, b: float) -> tuple[float, float]:
    return (a if a < b else b), (b if a < b else a)


@helper
def _middle_of_five(a: float, b: float, c: float, d: float, e: float) -> float:
    a, b = _ordered(a, b)
    c, d = _ordered(c, d)
    low, high = _ordered(_ordered(a, c)[1], _ordered(b, d)[0])
    return _ordered(_ordered(low, e)[1], high)[0]


@helper
def median_at(x: np.ndarray, t: int, spacing: int, ring: int) -> float:
    """Of five steps around ``t``. ``ring`` is a ring's length, a power of 2, or 0 for a series."""
    wrap = ring - 1
    return _middle_of_five(
        x[uint64(t - 2 * spacing & wrap)],
        x[uint64(t - spacing & wrap)],
        x[uint64(t & wrap)],
        x[uint64(t + spacing & wrap)],
        x[uint64(t + 2 * spacing & wrap)],
    )


@helper
def _mirrored(series: np.ndarray, step: int) -> float:
    """A series goes on as its mirror image, so that its last step does not outvote the others."""
    last = len(series) - 1
    step = -step if step < 0 else step
    step = 2 * last - step if step > last else step
    value: float = series[step if step > 0 else 0]
    return value


@kernel
def _levels(levels: np.ndarray, spacings: np.ndarray) -> None:
    n = levels.shape[1]
    for row in range(len(spacings)):
        x, out, s = levels[row], levels[row + 1], spacings[row]
        for t in range(2 * s, n - 2 * s):
            out[uint64(t)] = median_at(x, t, s, 0)
        t = 0
        while t < n:
            out[t] = _middle_of_five(
                _mirrored(x, t - 2 * s),
                _mirrored(x, t - s),
                x[t],
                _mirrored(x, t + s),
                _mirrored(x, t + 2 * s),
            )
            t = n - 2 * s if t + 1 == 2 * s and 4 * s < n else t + 1


def cycle_medians(series: np.ndarray, period: int) -> np.ndarray:
    """The median of each step and the same point of the cycles around it. NaN has no vote.

    Of two middle values it takes the one nearer to the step's own.

    >>> cycle_medians(np.array([1.0, 5, 1, 5, 9, 5, 1, np.nan]), 2)
    array([1., 5., 1., 5., 1., 5., 1., 5.])
    """
    out = np.empty(len(series))
    _cycle_medians(series, period, np.isnan(series).any(), np.empty(2 * CYCLES + 1), out)
    return out


@kernel
def _cycle_medians(
    x: np.ndarray, period: int, has_gaps: bool, votes: np.ndarray, out: np.ndarray
) -> None:
    n, edge = len(x), CYCLES * period
    for t in range(edge, n - edge):
        # The least and the greatest of six cannot be the median of seven.
        a, b = _ordered(x[uint64(t - period)], x[uint64(t + period)])
        c, d = _ordered(x[uint64(t - 2 * period)], x[uint64(t + 2 * period)])
        e, f = _ordered(x[uint64(t - 3 * period)], x[uint64(t + 3 * period)])
        (a, c), (b, d) = _ordered(a, c), _ordered(b, d)
        out[uint64(t)] = _middle_of_five(c, _ordered(a, e)[1], b, _ordered(d, f)[0], x[uint64(t)])
    t = 0
    while t < n:
        out[t] = median_of(votes, cycle_votes(x, t, period, 0, n, 0, votes), x[t])
        t = n - edge if t + 1 == edge and 2 * edge < n and not has_gaps else t + 1


@helper
def cycle_votes(
    x: np.ndarray, t: int, period: int, first: int, stop: int, ring: int, votes: np.ndarray
) -> int:
    """Sort ``t`` and the same point of the cycles around it into ``votes``, and count them.

    Only the steps from ``first`` up to ``stop`` that are not NaN have a vote.
    """

    def vote(cycle: int) -> float:
        other = t + cycle * period
        value = np.float64(x[uint64(other & ring - 1)]) if first <= other < stop else np.inf
        return value if value < np.inf else np.inf

    return sort_seven(vote(-3), vote(-2), vote(-1), vote(0), vote(1), vote(2), vote(3), votes)


@helper
def sort_seven(
    a: float, b: float, c: float, d: float, e: float, f: float, g: float, out: np.ndarray
) -> int:
    """By a sorting network, which has no branch to mispredict. It counts those below infinity."""
    (a, g), (c, d), (e, f) = _ordered(a, g), _ordered(c, d), _ordered(e, f)
    (a, c), (b, e), (d, g) = _ordered(a, c), _ordered(b, e), _ordered(d, g)
    (a, b), (c, f), (d, e) = _ordered(a, b), _ordered(c, f), _ordered(d, e)
    (b, c), (e, g) = _ordered(b, c), _ordered(e, g)
    (c, d), (e, f) = _ordered(c, d), _ordered(e, f)
    (b, c), (d, e), (f, g) = _ordered(b, c), _ordered(d, e), _ordered(f, g)
    out[0], out[1], out[2], out[3], out[4], out[5], out[6] = a, b, c, d, e, f, g
    count = 7
    while count and out[count - 1] == np.inf:
        count -= 1
    return count


@helper
def median_of(votes: np.ndarray, count: int, own: float) -> float:
    """Of the first ``count``, which rise. Of two middle ones, the higher if ``own`` is higher."""
    if not count:
        return 0.0
    low: float = votes[(count - 1) // 2]
    return votes[count // 2] if own > low else low

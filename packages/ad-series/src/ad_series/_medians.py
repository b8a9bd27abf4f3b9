"""Running medians that cost a few comparisons a step, however wide they are.

A median of five widely spaced steps, taken of a narrower such median, ignores what is brief and
keeps sharp edges. This is the multiscale median transform of Starck, Murtagh and Bijaoui.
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
            out[uint64(t)] = _middle_of_five(
                x[uint64(t - 2 * s)],
                x[uint64(t - s)],
                x[uint64(t)],
                x[uint64(t + s)],
                x[uint64(t + 2 * s)],
            )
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
        count = 0
        for other in range(t - edge, t + edge + 1, period):
            if 0 <= other < n and x[other] == x[other]:
                place = count
                while place and votes[place - 1] > x[other]:
                    votes[place] = votes[place - 1]
                    place -= 1
                votes[place] = x[other]
                count += 1
        out[t] = votes[(count - 1) // 2] if count else 0.0
        if count and x[t] > out[t]:
            out[t] = votes[count // 2]
        t = n - edge if t + 1 == edge and 2 * edge < n and not has_gaps else t + 1

"""Find where a channel leaves its level, and the steps at which that begins and ends."""

from __future__ import annotations

import numpy as np
from numba import uint64

from ad_classic.compiling import kernel

from ._limits import OFTEN

#: The rows of a verdict: the level that is expected, the band's half-width, and the distance from
#: that level in half-widths.
LEVEL, WIDTH, SIZE = range(3)
#: A jump is measured between the levels this many steps before it and after it. Of a shift that
#: does not end, as many are flagged.
ONSET = OFTEN
#: A fault is followed for this many of the longest span: just over a day of minutes.
HORIZON = 6
#: The mark of the first steps at a level that stays.
NEW_LEVEL = 2


@kernel
def mark_excursions(
    levels: np.ndarray,
    spacings: np.ndarray,
    limits: np.ndarray,
    noises: np.ndarray,
    verdict: np.ndarray,
    marks: np.ndarray,
) -> None:
    """Mark the steps at which one of the ``levels`` is too far from the next, smoother one.

    A mark is 1 for a fault, and -1 for an ordinary step in the midst of one. The slowest levels
    go first, so that a return to normal between two faults is not taken for a third.
    """
    n = levels.shape[1]
    for row in range(len(spacings) - 1, -1, -1):
        fine, coarse, limit = levels[row], levels[row + 1], limits[row]
        noise = noises[row if row < 2 else 2]
        beyond = 0
        for t in range(n):
            size = abs(fine[t] - coarse[t]) / (limit * noise[t])
            verdict[SIZE, t] = size if size > verdict[SIZE, t] else verdict[SIZE, t]
            beyond += size > 1
        if not beyond:
            continue
        # A fault goes on in both directions from a step beyond the limit, while half as far out.
        for direction in (1, -1):
            left, seed = 0, 0.0
            for place in range(n):
                t = uint64(place if direction > 0 else n - 1 - place)
                depth, width = fine[t] - coarse[t], limit * noise[t]
                if abs(depth) > width:
                    left, seed = 2 * spacings[row], depth
                elif left and abs(depth) > width / 2 and 4 * depth / seed > 1:
                    left -= 1
                else:
                    left = 0
                if left and not marks[t]:
                    away = abs(levels[0, t] - coarse[t])
                    near = abs(levels[1 if row > 1 else 0, t] - coarse[t])
                    marks[t] = 1 if 2 * away > abs(depth) or 2 * near > abs(depth) else -1
                    verdict[LEVEL, t], verdict[WIDTH, t] = coarse[t], width


@kernel
def mark_shifts(
    levels: np.ndarray,
    limit: float,
    horizon: int,
    noise: np.ndarray,
    verdict: np.ndarray,
    marks: np.ndarray,
) -> None:
    """Mark the jumps of the last of the ``levels`` that are beyond the ``limit``.

    A shift that ends within the ``horizon`` is marked up to its end, which is then no new shift.
    """
    n, x, level = levels.shape[1], levels[0], levels[-1]
    for t in range(ONSET, n - ONSET):
        before, after = level[t - ONSET], level[t + ONSET]
        early, late = noise[t - ONSET], noise[t + ONSET]
        jump, width = after - before, limit * (early if early > late else late)
        if abs(jump) <= width:
            continue
        middle = (before + after) / 2
        if not (level[t - 1] - middle) * jump <= 0 < (level[t] - middle) * jump:
            continue
        # When it last lay on the new side. An earlier fault that took it there does not count.
        first = t - 1
        while first > max(t - horizon, 0) and (
            (level[first] - middle) * jump <= 0 or marks[first] > 0
        ):
            first -= 1
        # It has only come back, unless it was a slow drift that took it away.
        earlier, later = max(first - ONSET**2, 0), min(first + ONSET**2, t - 1)
        left = 2 * (level[earlier] - level[later]) / jump > 1 or t - first < ONSET**2
        was_there = (level[first] - middle) * jump > 0
        if was_there and left:
            continue
        stop = t
        while stop < n and stop < t + horizon and (level[stop] - middle) * jump > 0:
            stop += 1
        stays = stop == min(n, t + horizon)
        ends = not (stays or was_there)
        # The readings themselves tell the edges more exactly than their median does.
        start, total, least = t, 0.0, np.inf
        for step in range(t - ONSET, t + ONSET):
            if total < least:
                start, least = step, total
            side = (x[step] - middle) / jump
            total += -0.5 if side < -0.5 else 0.5 if side > 0.5 else side
        for step in range(start, stop if ends else start + ONSET if start + ONSET < n else n):
            if step < stop - ONSET or (x[step] - middle) * jump > 0:
                marks[step] = NEW_LEVEL if stays else 1
                verdict[LEVEL, step], verdict[WIDTH, step] = before, width
                size = abs(jump) / width
                verdict[SIZE, step] = size if size > verdict[SIZE, step] else verdict[SIZE, step]

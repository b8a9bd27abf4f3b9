"""The three loops that take the time.

Each result is computed in the same order wherever its step lies in the array, with no running
sums. So chunks get the scores of the whole, and a huge value leaves no rounding error behind it.
"""

from __future__ import annotations

import numpy as np

from ad_classic.compiling import kernel, summing_helper

#: The rows of a summary: one column for each window, by its first step.
MEAN, VARIANCE, LOWEST, HIGHEST, ROUGHNESS = range(5)
#: Windows are compared by this many features.
FEATURES = 8

_TILE = 256


@kernel
def weigh_past(series: np.ndarray, lags: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Each step's sum of ``weights[k, j] * series[t - lags[j]]``, for rising ``lags``.

    ``k`` is the last lag that the step can reach, so the first steps use shorter filters.
    """
    n, last = len(series), len(lags) - 1
    out = np.zeros(n, np.float32)
    for k in range(last + 1):
        stop = n if k == last else min(n, lags[k + 1])
        for start in range(lags[k], stop, 8 * _TILE):
            target = out[start : min(stop, start + 8 * _TILE)]
            for j in range(k + 1):
                weight, source = weights[k, j], series[start - lags[j] :]
                for t in range(len(target)):
                    target[t] += weight * source[t]
    return out


@kernel
def double_width(summary: np.ndarray, width: int) -> np.ndarray:
    """The summary of all windows of ``2 * width`` steps, from that of windows of ``width``."""
    n = max(0, summary.shape[1] - width)
    out = np.empty((5, n), np.float32)
    half = np.float32(0.5)
    # One short loop for each row, over plain slices, so that each is vectorised.
    left, right, target = summary[MEAN], summary[MEAN][width:], out[MEAN]
    first, second, variance = summary[VARIANCE], summary[VARIANCE][width:], out[VARIANCE]
    for t in range(n):
        target[t] = half * (left[t] + right[t])
    for t in range(n):
        apart = half * (left[t] - right[t])
        variance[t] = half * (first[t] + second[t]) + apart * apart
    left, right, target = summary[LOWEST], summary[LOWEST][width:], out[LOWEST]
    for t in range(n):
        target[t] = left[t] if left[t] < right[t] else right[t]
    left, right, target = summary[HIGHEST], summary[HIGHEST][width:], out[HIGHEST]
    for t in range(n):
        target[t] = left[t] if left[t] > right[t] else right[t]
    left, right, target = summary[ROUGHNESS], summary[ROUGHNESS][width:], out[ROUGHNESS]
    for t in range(n):
        target[t] = half * (left[t] + right[t])
    return out


@summing_helper
def _lower_best(best: np.ndarray, tile: np.ndarray, row: np.ndarray, offset: float) -> None:
    # Spelt out, so that the row stays in registers. A whole tile is always computed, so every
    # step takes the same vectorised path and is rounded alike.
    r0, r1, r2, r3, r4, r5, r6, r7 = row[0], row[1], row[2], row[3], row[4], row[5], row[6], row[7]
    for t in range(_TILE):
        total = offset + r0 * tile[t] + r1 * tile[t + _TILE]
        total += r2 * tile[t + 2 * _TILE] + r3 * tile[t + 3 * _TILE]
        total += r4 * tile[t + 4 * _TILE] + r5 * tile[t + 5 * _TILE]
        total += r6 * tile[t + 6 * _TILE] + r7 * tile[t + 7 * _TILE]
        # Without the 0, the compiler stores only what changed, which is much slower.
        best[t] = min(best[t], total) + np.float32(0)


@kernel
def nearest(
    features: np.ndarray, references: np.ndarray, penalties: np.ndarray, barred: np.ndarray
) -> np.ndarray:
    """For each column of ``features``, the least squared distance plus penalty to a reference.

    Reference ``j`` is not offered to the columns from ``barred[0, j]`` up to ``barred[1, j]``.
    The features are too few for a matrix product to pay: it would write every distance out.
    """
    n, count = features.shape[1], len(references)
    rows, offsets = np.empty((count, FEATURES), np.float32), np.empty(count, np.float32)
    for j in range(count):
        offsets[j] = penalties[j]
        for feature in range(FEATURES):
            rows[j, feature] = -2 * references[j, feature]
            offsets[j] += references[j, feature] * references[j, feature]
    out = np.zeros(n, np.float32)
    tile = np.zeros(FEATURES * _TILE, np.float32)
    best, kept = np.empty(_TILE, np.float32), np.empty(_TILE, np.float32)
    for start in range(0, n, _TILE):
        target = out[start : start + _TILE]
        size = len(target)
        for feature in range(FEATURES):
            source = features[feature][start:]
            for t in range(size):
                tile[feature * _TILE + t] = source[t]
                target[t] += source[t] * source[t]
        for t in range(_TILE):
            best[t] = np.inf
        for j in range(count):
            low, high = max(0, barred[0, j] - start), min(size, barred[1, j] - start)
            for t in range(low, high):
                kept[t] = best[t]
            _lower_best(best, tile, rows[j], offsets[j])
            for t in range(low, high):
                best[t] = kept[t]
        for t in range(size):
            target[t] = max(target[t] + best[t], np.float32(0))
    return out

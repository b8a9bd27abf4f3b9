"""The three loops that take the time.

Each result is computed in the same order wherever its step lies in the array, with no running
sums. So chunks get the scores of the whole, and a huge value leaves no rounding error behind it.

Each takes many channels at once, since a call costs more than a short channel does.
"""

from __future__ import annotations

import numpy as np
from numba import uint64

from ad_classic.compiling import kernel, summing_helper

#: The rows of a summary: one column for each window, by its first step.
MEAN, VARIANCE, LOWEST, HIGHEST, ROUGHNESS = range(5)
#: Windows are compared by this many features.
FEATURES = 8

_TILE = 256


def weigh_past(Z: np.ndarray, lags: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For channel c and step t, the sum of ``weights[c, k, j] * Z[c, t - lags[c, j]]``.

    The lags rise. ``k`` is the last that the step can reach, so early steps use shorter filters.
    """
    out = np.zeros(Z.shape, np.float32)
    _weigh_past(np.ascontiguousarray(Z), lags, weights, out)
    return out


@kernel
def _weigh_past(Z: np.ndarray, lags: np.ndarray, weights: np.ndarray, out: np.ndarray) -> None:
    n, last = Z.shape[1], lags.shape[1] - 1
    for c in range(len(Z)):
        for k in range(last + 1):
            stop = n if k == last else min(n, lags[c, k + 1])
            for start in range(lags[c, k], stop, 8 * _TILE):
                for j in range(k + 1):
                    weight, source = weights[c, k, j], start - lags[c, j]
                    for t in range(min(stop - start, 8 * _TILE)):
                        out[c, uint64(start + t)] += weight * Z[c, uint64(source + t)]


def double_width(summary: np.ndarray, width: int) -> np.ndarray:
    """The summary of all windows of ``2 * width`` steps, from that of windows of ``width``."""
    out = np.empty((5, max(0, summary.shape[1] - width)), np.float32)
    _double_width(summary, width, out)
    return out


@kernel
def _double_width(summary: np.ndarray, width: int, out: np.ndarray) -> None:
    n = out.shape[1]
    half = np.float32(0.5)
    # One short loop for each row, so that each is vectorised.
    for row in range(5):
        left, right, target = summary[row], summary[row][width:], out[row]
        if row == LOWEST:
            for t in range(n):
                target[t] = left[t] if left[t] < right[t] else right[t]
        elif row == HIGHEST:
            for t in range(n):
                target[t] = left[t] if left[t] > right[t] else right[t]
        else:
            for t in range(n):
                target[t] = half * (left[t] + right[t])
    for t in range(n):
        apart = half * (summary[MEAN, t] - summary[MEAN, uint64(t + width)])
        out[VARIANCE, t] += apart * apart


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


def nearest(
    features: np.ndarray,
    references: np.ndarray,
    penalties: np.ndarray,
    counts: np.ndarray,
    barred: np.ndarray,
) -> np.ndarray:
    """For each channel and window, the least squared distance plus penalty to a reference.

    ``features`` is (channels, features, windows), and channel c has ``counts[c]`` references.
    Reference ``j`` is not offered to the windows from ``barred[0, j]`` up to ``barred[1, j]``.
    The features are too few for a matrix product to pay: it would write every distance out.
    """
    out = np.zeros(features.shape[::2], np.float32)
    rows, offsets = -2 * references, penalties.copy()
    tile, best, kept = (np.zeros(size * _TILE, np.float32) for size in (FEATURES, 1, 1))
    counts = np.minimum(counts, references.shape[1])
    _nearest(features, rows, offsets, counts, barred, tile, best, kept, out)
    return out


@kernel
def _nearest(
    features: np.ndarray,
    rows: np.ndarray,
    offsets: np.ndarray,
    counts: np.ndarray,
    barred: np.ndarray,
    tile: np.ndarray,
    best: np.ndarray,
    kept: np.ndarray,
    out: np.ndarray,
) -> None:
    n = out.shape[1]
    for c in range(len(out)):
        for j in range(counts[c]):
            for feature in range(FEATURES):
                offsets[c, j] += np.float32(0.25) * rows[c, j, feature] * rows[c, j, feature]
        for start in range(0, n if counts[c] > 0 else 0, _TILE):
            size = min(_TILE, n - start)
            for feature in range(FEATURES):
                for t in range(size):
                    value = tile[feature * _TILE + t] = features[c, feature, uint64(start + t)]
                    out[c, uint64(start + t)] += value * value
            for t in range(_TILE):
                best[t] = np.inf
            for j in range(counts[c]):
                low, high = max(0, barred[0, j] - start), min(size, barred[1, j] - start)
                for t in range(low, high):
                    kept[t] = best[t]
                _lower_best(best, tile, rows[c, j], offsets[c, j])
                for t in range(low, high):
                    best[t] = kept[t]
            for t in range(size):
                place = uint64(start + t)
                out[c, place] = max(out[c, place] + best[t], np.float32(0))

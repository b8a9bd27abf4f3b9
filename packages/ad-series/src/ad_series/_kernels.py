"""The three loops that take the time.

Each result is computed in the same order wherever its step lies in the array, with no running
sums. So chunks get the scores of the whole, and a huge value leaves no rounding error behind it.

Each takes many channels at once, since a call costs more than a short channel does. They avoid
slices, ``min`` and ``max``, which are slow to compile. Only unsigned indices let a loop vectorise.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numba import njit, uint64

from ad_classic.compiling import kernel

#: The rows of a summary: one column for each window, by its first step.
MEAN, VARIANCE, LOWEST, HIGHEST, ROUGHNESS = range(5)
#: Windows are compared by this many features.
FEATURES = 8

# How many steps are filtered at a time, and how many windows compared: both stay in the cache.
_STRETCH, _TILE = 2048, 512
# Where each row of a tile starts: one for each feature, and the last for the least distances.
_ROW = tuple(np.uint64(row * _TILE) for row in range(FEATURES + 1))


def weigh_past(Z: np.ndarray, lags: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For channel c and step t, the sum of ``weights[c, k, j] * Z[c, t - lags[c, j]]``.

    The lags rise. ``k`` is the last that the step can reach, so early steps use shorter filters.
    """
    out = np.zeros(Z.shape, np.float32)
    _weigh_past(np.ascontiguousarray(Z), lags, weights, out)
    return out


@kernel
def _weigh_past(Z: np.ndarray, lags: np.ndarray, weights: np.ndarray, out: np.ndarray) -> None:
    n, size = Z.shape[1], lags.shape[1]
    for c in range(Z.shape[0]):
        start = k = 0
        while start < n:
            stop = start + _STRETCH if start + _STRETCH < n else n
            if k + 1 < size and lags[c, k + 1] == start:
                k += 1
            if k + 1 < size and lags[c, k + 1] < stop:
                stop = lags[c, k + 1]
            if stop == start + 1:  # each of the first steps has a filter of its own
                total = np.float32(0)
                for j in range(k + 1):
                    total += weights[c, k, j] * Z[c, uint64(start - lags[c, j])]
                out[c, start] = total
            else:
                for j in range(k + 1):
                    weight, lag = weights[c, k, j], lags[c, j]
                    for t in range(start, stop):
                        out[c, uint64(t)] += weight * Z[c, uint64(t - lag)]
            start = stop


def double_width(summary: np.ndarray, width: int) -> np.ndarray:
    """The summary of all windows of ``2 * width`` steps, from that of windows of ``width``."""
    out = np.empty((5, max(0, summary.shape[1] - width)), np.float32)
    _double_width(summary, width, out)
    return out


@kernel
def _double_width(summary: np.ndarray, width: int, out: np.ndarray) -> None:
    half = np.float32(0.5)
    # A row at a time, so that the loop is vectorised.
    for row in range(out.shape[0]):
        for t in range(out.shape[1]):
            later = uint64(t + width)
            left, right = summary[row, t], summary[row, later]
            apart = half * (summary[MEAN, t] - summary[MEAN, later])
            value = half * (left + right)
            value = value + apart * apart if row == VARIANCE else value
            value = (left if left < right else right) if row == LOWEST else value
            out[row, t] = (left if left > right else right) if row == HIGHEST else value


# Products are fused with sums, but nothing is reordered: every step is rounded alike.
@njit(fastmath={"contract"}, no_cpython_wrapper=True, no_cfunc_wrapper=True)
def _lower_best(
    tile: np.ndarray, rows: np.ndarray, c: int, j: int, offset: float, first: int, stop: int
) -> None:
    # Reference j of channel c is spelt out, so that it stays in registers.
    r0, r1, r2, r3 = rows[c, j, 0], rows[c, j, 1], rows[c, j, 2], rows[c, j, 3]
    r4, r5, r6, r7 = rows[c, j, 4], rows[c, j, 5], rows[c, j, 6], rows[c, j, 7]
    is_summary = (r5 == 0) & (r6 == 0) & (r7 == 0)  # which has only five features
    for step in range(first, stop):
        t = uint64(step)
        total = offset + r0 * tile[t] + r1 * tile[t + _ROW[1]]
        total = total + r3 * tile[t + _ROW[3]] + r2 * tile[t + _ROW[2]]
        if is_summary:
            total += r4 * tile[t + _ROW[4]]
        else:
            total = total + r5 * tile[t + _ROW[5]] + r4 * tile[t + _ROW[4]]
            total = total + r7 * tile[t + _ROW[7]] + r6 * tile[t + _ROW[6]]
        best = tile[t + _ROW[8]]
        # Without the 0, the compiler stores only what changed, which is much slower.
        tile[t + _ROW[8]] = (total if total < best else best) + np.float32(0)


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
    # Aligned to a cache line, which NumPy does not do: the search is then up to 30% shorter.
    tile = np.zeros(len(_ROW) * _TILE + 16, np.float32)
    tile = tile[-tile.ctypes.data % 64 // 4 :]
    counts = np.minimum(counts, references.shape[1])
    _nearest(features, references, penalties.copy(), counts, barred, tile, out)
    return out


@kernel
def _nearest(
    features: np.ndarray,
    rows: np.ndarray,
    offsets: np.ndarray,
    counts: np.ndarray,
    barred: np.ndarray,
    tile: np.ndarray,
    out: np.ndarray,
) -> None:
    n, zero = out.shape[1], np.float32(0)
    for c in range(out.shape[0]):
        for feature in range(rows.shape[2]):
            for j in range(counts[c]):
                offsets[c, j] += rows[c, j, feature] * rows[c, j, feature]
        start = 0
        while start < n and counts[c] > 0:
            size = _TILE if start + _TILE < n else n - start
            whole = (size + 7) // 8 * 8  # spare steps cost less than a loop's unvectorised end
            for feature in range(features.shape[1]):
                for t in range(size):
                    value = features[c, feature, uint64(start + t)]
                    tile[feature * _TILE + t] = np.float32(-2) * value
                    out[c, uint64(start + t)] += value * value
            for t in range(size):
                tile[FEATURES * _TILE + t] = np.inf
            for j in range(counts[c]):
                # The windows before the barred ones, if any, and then those after them.
                first: Any = np.int64(0)  # with a plain 0, the helper would be compiled twice
                stop = barred[0, j] - start
                while first < size:
                    if stop <= first:
                        first, stop = barred[1, j] - start, whole
                    first, stop = first if first > 0 else 0, stop if stop < whole else whole
                    _lower_best(tile, rows, c, j, offsets[c, j], first, stop)
                    first = stop
            for t in range(size):
                total = out[c, uint64(start + t)] + tile[FEATURES * _TILE + t]
                out[c, uint64(start + t)] = zero if total < zero else total
            start += _TILE

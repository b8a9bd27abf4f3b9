"""Manhattan distances to the nearest of a few reference rows.

`ad_classic.neighbors` prunes a large table for a few neighbours. Here the references are few and
up to a fifth of them are wanted, so every distance is computed, in single precision. Several rows
are searched side by side without a branch, so it vectorises however narrow the table is.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from ad_adrank._auto.manhattan import (
    LANES,
    SMALLEST,
    find_ends,
    halve,
    measure,
    padded,
    total_below,
)
from ad_classic.compiling import checked, helper, kernel, read_only

# A sum of millions of such values is still finite in single precision.
_LARGEST = 1e30
_CACHE_LINE = 64


def single(rows: np.ndarray) -> np.ndarray:
    """The rows as the search holds them, without a copy if they are so already."""
    if rows.dtype != np.float32:
        rows = np.clip(rows, -_LARGEST, _LARGEST).astype(np.float32)
    return np.require(rows, requirements=["C", "A", "W"])


class References:
    """Rows to compare with. A query skips one exact match, so no row is its own neighbour.

    With ``centre`` and ``scale``, queries are standardised first; the rows already are.

    >>> References(np.array([[0.0], [1.0], [5.0]]), k=2).mean_distance(np.array([[0.0], [2.0]]))
    array([3. , 1.5])
    """

    def __init__(
        self,
        rows: np.ndarray,
        k: int,
        centre: np.ndarray | None = None,
        scale: np.ndarray | None = None,
    ) -> None:
        width = rows.shape[-1]
        checked(rows[:1], (1, width))
        self._rows = single(rows)
        self._padded = padded(self._rows)
        self._k = max(1, min(int(k), len(rows) - 1))
        self._centre = np.zeros(width) if centre is None else checked(centre, (width,))
        self._scale = np.ones(width) if scale is None else checked(scale, (width,))

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle without the padded copy, which is quicker to make than to write out."""
        return References, (self._rows, self._k, self._centre, self._scale)

    def mean_distance(self, X: np.ndarray) -> np.ndarray:
        """Each row's mean distance to its k nearest references."""
        return self._sums(X, np.empty((0, 0))) / self._k

    def mean_gaps(self, X: np.ndarray) -> np.ndarray:
        """Each column's term in `mean_distance`. References tied for the last place share it."""
        gaps = np.zeros(X.shape)
        self._sums(X, gaps)
        return gaps / self._k

    def _sums(self, X: np.ndarray, gaps: np.ndarray) -> np.ndarray:
        height, width = self._padded.shape
        sums, work = np.empty(len(X)), _aligned(height + width + SMALLEST + 1)
        distances, tile, ends = work[:height], work[height:][:width], work[height + width :]
        _search(
            read_only(X),
            checked(self._centre, X.shape[1:]),
            self._scale,
            self._padded,
            len(self._rows),
            self._k,
            tile,
            distances.view(np.int32),
            ends.view(np.int32),
            sums,
            gaps,
        )
        return sums


def _aligned(vectors: int) -> np.ndarray:
    """Zeros, as (vectors, lanes). A vector that lay across two cache lines would cost two loads."""
    spare = np.zeros(vectors * LANES + _CACHE_LINE // 4, np.float32)
    start = -spare.__array_interface__["data"][0] % _CACHE_LINE // 4
    return spare[start : start + vectors * LANES].reshape(vectors, LANES)


@kernel
def _search(
    X: np.ndarray,
    centre: np.ndarray,
    scale: np.ndarray,
    references: np.ndarray,
    n: int,
    k: int,
    tile: np.ndarray,
    distances: np.ndarray,
    ends: np.ndarray,
    sums: np.ndarray,
    gaps: np.ndarray,
) -> None:
    """Fill in `sums`, and `gaps` unless it is empty. As two kernels, it would compile twice."""
    width, state = len(centre), np.zeros((4, LANES), np.int32)
    wanted, cuts, counts, inside = state[0], state[1], state[2], state[3]
    largest = ends[SMALLEST]
    for first in range(0, len(X), LANES):
        size = LANES if first + LANES <= len(X) else len(X) - first
        for q in range(size):
            for j in range(width):
                value = (X[first + q, j] - centre[j]) / scale[j]
                value = value if value < _LARGEST else _LARGEST
                tile[j, q] = value if value > -_LARGEST else -_LARGEST
        measure(references, tile, distances)
        find_ends(distances, ends)
        for q in range(LANES):
            # An exact match adds nothing to a sum, so skipping it is just taking one distance more.
            wanted[q] = k + (ends[0, q] == 0 and k < n)
            cuts[q] = ends[wanted[q] - 1 if k < SMALLEST else SMALLEST - 1, q]
        if k < SMALLEST:
            for q in range(size):
                total = 0.0
                for r in range(wanted[q]):
                    total += _as_float(ends[r, q])
                sums[first + q] = total
        else:
            unsettled = 1
            while unsettled:
                halve(distances, wanted, cuts, largest)
                unsettled = 0
                for q in range(LANES):
                    unsettled |= largest[q] ^ cuts[q]
            total_below(distances, cuts, counts, inside)
            for q in range(size):
                at_cut = (wanted[q] - counts[q]) * _as_float(cuts[q])
                sums[first + q] = _as_float(inside[q]) + at_cut
        for q in range(size if len(gaps) else 0):
            left, tied = wanted[q], 0
            for r in range(n):
                left -= distances[r, q] < cuts[q]
                tied += distances[r, q] == cuts[q]
            for r in range(n):
                if distances[r, q] <= cuts[q]:
                    weight = 1.0 if distances[r, q] < cuts[q] else left / tied
                    for j in range(width):
                        gaps[first + q, j] += weight * abs(tile[j, q] - references[r, j])


@helper
def _as_float(bits: int) -> np.float64:
    return np.float64(np.int32(bits).view(np.float32))

"""Manhattan distances to the nearest of a few reference rows.

`ad_classic.neighbors` prunes a large table for a few neighbours. Here the references are few and
up to a fifth of them are wanted, so every distance is computed, in single precision. The search's
loops run along the references without a branch, so they vectorise however narrow the table is.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from ad_adrank._auto.manhattan import BATCH, measure, tiled
from ad_classic.compiling import checked, kernel, read_only, summing_helper

# A sum of millions of such values is still finite in single precision.
_LARGEST = 1e30
# Up to this many distances are picked one by one; more are found by bisection.
_FEW = 4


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
        self._tiles = tiled(self._rows)
        self._k = max(1, min(int(k), len(rows) - 1))
        self._centre = np.zeros(width) if centre is None else checked(centre, (width,))
        self._scale = np.ones(width) if scale is None else checked(scale, (width,))

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle without the tiles, which are quicker to make than to write out."""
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
        n_tiles, width, lanes = self._tiles.shape
        sums, distances = np.empty(len(X)), np.empty((BATCH, n_tiles * lanes), np.float32)
        _search(
            read_only(X),
            checked(self._centre, X.shape[1:]),
            self._scale,
            self._rows,
            self._tiles,
            self._k,
            np.zeros((BATCH, width), np.float32),
            distances,
            distances.view(np.int32),  # as integers, they order as they do
            sums,
            gaps,
        )
        return sums


@summing_helper
def _nearest(
    distances: np.ndarray, bits: np.ndarray, n: int, k: int
) -> tuple[float, np.int32, int]:
    """The sum of the k smallest of n distances, the bits of a cut round them, and their number.

    An exact match adds nothing to a sum, so skipping it is just taking one distance more.
    """
    low = high = bits[0]
    for r in range(n):
        low = bits[r] if bits[r] < low else low  # numba would compile min and max separately
        high = bits[r] if bits[r] > high else high
    if low == 0 and k < n:
        k += 1

    if k <= _FEW:
        total, taken = 0.0, np.int64(0)
        while True:
            # Unsigned, the distances up to `low` wrap round and are out of the minimum's way.
            start, step, within = np.uint32(low + 1), np.uint32(0xFFFFFFFF), np.int32(0)
            for r in range(n):
                ahead = np.uint32(np.uint32(bits[r]) - start)
                step = ahead if ahead < step else step
                within = np.int32(within + (bits[r] <= low))
            value = np.float64(np.int32(low).view(np.float32))
            if within >= k:
                return total + (k - taken) * value, low, k
            total += (within - taken) * value
            low, taken = np.int32(start + step), np.int64(within)
            if taken == k - 1:
                return total + np.float64(np.int32(low).view(np.float32)), low, k

    # Each step is a count, where a partition would mispredict a branch for every other value.
    count = np.int64(n)  # of those up to `high`
    while low < high and count > k:
        middle, within = np.int32(low + (high - low) // 2), np.int32(0)
        for r in range(n):
            within = np.int32(within + (bits[r] <= middle))
        enough = within >= k
        low = low if enough else np.int32(middle + 1)
        high = middle if enough else high
        count = np.int64(within) if enough else count
    inside, n_inside = np.float32(0), np.int32(0)
    for r in range(n):
        inside += distances[r] if bits[r] < high else np.float32(0)
        n_inside = np.int32(n_inside + (bits[r] < high))
    return inside + (k - n_inside) * np.float64(np.int32(high).view(np.float32)), high, k


@kernel
def _search(
    X: np.ndarray,
    centre: np.ndarray,
    scale: np.ndarray,
    rows: np.ndarray,
    tiles: np.ndarray,
    k: int,
    batch: np.ndarray,
    distances: np.ndarray,
    bits: np.ndarray,
    sums: np.ndarray,
    gaps: np.ndarray,
) -> None:
    """Fill in `sums`, and `gaps` unless it is empty. As two kernels, it would compile twice."""
    n, width = rows.shape
    for first in range(0, len(X), BATCH):
        size = BATCH if first + BATCH <= len(X) else len(X) - first
        for q in range(size):
            for j in range(width):
                value = (X[first + q, j] - centre[j]) / scale[j]
                value = value if value < _LARGEST else _LARGEST
                batch[q, j] = value if value > -_LARGEST else -_LARGEST
        measure(batch, tiles, distances)
        for q in range(size):
            sums[first + q], cut, wanted = _nearest(distances[q], bits[q], n, k)
            if len(gaps):
                tied = 0
                for r in range(n):
                    wanted -= bits[q, r] < cut
                    tied += bits[q, r] == cut
                for r in range(n):
                    if bits[q, r] <= cut:
                        weight = 1.0 if bits[q, r] < cut else wanted / tied
                        for j in range(width):
                            gaps[first + q, j] += weight * abs(batch[q, j] - rows[r, j])

"""Manhattan distances to the nearest of a few reference rows.

`ad_classic.neighbors` prunes a large table for a few neighbours. Here the references are few and
up to a third of them are wanted, so every distance is computed, in single precision.
"""

from __future__ import annotations

import numpy as np

from ad_classic.compiling import helper, kernel, summing_helper
from ad_core.parallel import row_blocks

# A sum of millions of such values is still finite in single precision.
_LARGEST = 1e30
# A block of this many distances stays in the processor's cache while it is partitioned.
_BLOCK_CELLS = 2**17


def _single(values: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(np.clip(values, -_LARGEST, _LARGEST), dtype=np.float32)


class References:
    """Rows to compare with. A query skips one exact match, so no row is its own neighbour.

    >>> References(np.array([[0.0], [1.0], [5.0]]), k=2).mean_distance(np.array([[0.0], [2.0]]))
    array([3. , 1.5])
    """

    def __init__(self, rows: np.ndarray, k: int) -> None:
        self._columns = _single(rows.T)
        self._k = max(1, min(k, len(rows) - 1))

    def mean_distance(self, X: np.ndarray) -> np.ndarray:
        """Each row's mean distance to its k nearest references."""
        self._check_width(X)
        means, scratch = np.empty(len(X)), np.empty(self._columns.shape[1], np.float32)
        _mean_distances(_single(X), self._columns, self._k, scratch, scratch.view(np.int32), means)
        return means

    def mean_gaps(self, X: np.ndarray) -> np.ndarray:
        """Each column's term in `mean_distance`."""
        self._check_width(X)
        gaps = np.empty(X.shape)
        for rows in row_blocks(len(X), max(1, _BLOCK_CELLS // self._columns.shape[1])):
            block = _single(X[rows])
            distances = np.empty((len(block), self._columns.shape[1]), np.float32)
            _all_distances(block, self._columns, distances)
            nearest = np.argpartition(distances, self._k - 1, axis=1)[:, : self._k]
            for position, values in enumerate(block.T):
                differences = np.abs(self._columns[position].take(nearest) - values[:, None])
                gaps[rows, position] = differences.mean(axis=1, dtype=np.float64)
        return gaps

    def _check_width(self, X: np.ndarray) -> None:
        if X.shape[1] != len(self._columns) or not self._columns.size:  # kernels check no bounds
            raise ValueError("This detector's state is damaged: its arrays do not fit together.")


@helper
def _measure(row: np.ndarray, columns: np.ndarray, distances: np.ndarray) -> None:
    """Fill in the row's distance to each reference, with infinity for one exact match."""
    n_columns, n_references = columns.shape
    whole = n_columns - n_columns % 4
    for r in range(n_references):
        distances[r] = 0
    # The inner loops run along the references, so they vectorise however narrow the table is.
    # Four columns at a time cut the traffic to the sums.
    for j in range(0, whole, 4):
        a, b, c, d = row[j], row[j + 1], row[j + 2], row[j + 3]
        for r in range(n_references):
            first = abs(a - columns[j, r]) + abs(b - columns[j + 1, r])
            distances[r] += first + (abs(c - columns[j + 2, r]) + abs(d - columns[j + 3, r]))
    for j in range(whole, n_columns):
        a = row[j]
        for r in range(n_references):
            distances[r] += abs(a - columns[j, r])
    matches = np.int32(0)
    for r in range(n_references):
        matches = np.int32(matches + (distances[r] == 0))
    if matches and n_references > 1:
        for r in range(n_references):
            if distances[r] == 0:
                distances[r] = np.inf
                break


@summing_helper
def _sum_of_smallest(distances: np.ndarray, bits: np.ndarray, k: int) -> float:
    """The sum of the k smallest distances; ``bits`` is the same array, viewed as integers.

    Distances order as their bits do, so the cut is found by bisection. Each step is a count,
    which vectorises, where a partition would mispredict a branch for every other value.
    """
    low = high = bits[0]
    for r in range(len(bits)):
        low, high = min(low, bits[r]), max(high, bits[r])
    count = len(bits)  # of those up to `high`
    while low < high and count > k:
        middle, within = np.int32(low + (high - low) // 2), np.int32(0)
        for r in range(len(bits)):
            within = np.int32(within + (bits[r] <= middle))
        if within >= k:
            high, count = middle, int(within)
        else:
            low = np.int32(middle + 1)
    total = 0.0
    for r in range(len(bits)):
        total += np.float64(distances[r] if bits[r] <= high else np.float32(0))
    if count > k:  # several are tied at the cut
        for r in range(len(bits)):
            if bits[r] == high:
                return total - (count - k) * np.float64(distances[r])
    return total


@kernel
def _mean_distances(
    X: np.ndarray,
    columns: np.ndarray,
    k: int,
    scratch: np.ndarray,
    scratch_bits: np.ndarray,
    means: np.ndarray,
) -> None:
    for i in range(len(X)):
        _measure(X[i], columns, scratch)
        means[i] = _sum_of_smallest(scratch, scratch_bits, k) / k


@kernel
def _all_distances(X: np.ndarray, columns: np.ndarray, distances: np.ndarray) -> None:
    for i in range(len(X)):
        _measure(X[i], columns, distances[i])

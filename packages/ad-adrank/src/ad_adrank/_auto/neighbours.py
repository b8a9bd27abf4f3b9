"""Manhattan distances to the nearest of a few reference rows.

`ad_classic.neighbors` prunes a large table for a few neighbours. Here the references are few and
up to a third of them are wanted, so every distance is computed, in single precision.
"""

from __future__ import annotations

import numpy as np

from ad_classic.compiling import kernel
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
        means = np.empty(len(X))
        for rows in self._blocks(X):
            distances = self._distances(X[rows])
            distances.partition(self._k - 1, axis=1)
            means[rows] = distances[:, : self._k].mean(axis=1, dtype=np.float64)
        return means

    def mean_gaps(self, X: np.ndarray) -> np.ndarray:
        """Each column's term in `mean_distance`."""
        gaps = np.empty(X.shape)
        for rows in self._blocks(X):
            nearest = np.argpartition(self._distances(X[rows]), self._k - 1, axis=1)[:, : self._k]
            for position, values in enumerate(_single(X[rows].T)):
                differences = np.abs(self._columns[position].take(nearest) - values[:, None])
                gaps[rows, position] = differences.mean(axis=1, dtype=np.float64)
        return gaps

    def _blocks(self, X: np.ndarray) -> list[slice]:
        if X.shape[1] != len(self._columns):  # the kernel checks no bounds
            raise ValueError("This detector's state is damaged: its arrays do not fit together.")
        return row_blocks(len(X), max(1, _BLOCK_CELLS // self._columns.shape[1]))

    def _distances(self, X: np.ndarray) -> np.ndarray:
        distances = np.zeros((len(X), self._columns.shape[1]), np.float32)
        _add_distances(_single(X), self._columns, distances)
        return distances


@kernel
def _add_distances(X: np.ndarray, columns: np.ndarray, distances: np.ndarray) -> None:
    n_columns, n_references = columns.shape
    whole = n_columns - n_columns % 4
    for i in range(len(X)):
        # The inner loops run along the references, so they vectorise however narrow the table is.
        # Four columns at a time cut the traffic to the sums.
        for j in range(0, whole, 4):
            a, b, c, d = X[i, j], X[i, j + 1], X[i, j + 2], X[i, j + 3]
            for r in range(n_references):
                first = abs(a - columns[j, r]) + abs(b - columns[j + 1, r])
                distances[i, r] += first + (abs(c - columns[j + 2, r]) + abs(d - columns[j + 3, r]))
        for j in range(whole, n_columns):
            a = X[i, j]
            for r in range(n_references):
                distances[i, r] += abs(a - columns[j, r])
        matches = 0
        for r in range(n_references):
            matches += distances[i, r] == 0
        if matches and n_references > 1:
            for r in range(n_references):
                if distances[i, r] == 0:
                    distances[i, r] = np.inf
                    break

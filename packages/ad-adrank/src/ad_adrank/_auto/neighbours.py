"""Manhattan distances to the nearest of a few reference rows.

`ad_classic.neighbors` prunes a large table for a few neighbours. Here the references are few and
up to a fifth of them are wanted, so every distance is computed, in single precision. Every inner
loop runs along the references without a branch, so it vectorises however narrow the table is.
"""

from __future__ import annotations

import numpy as np

from ad_classic.compiling import helper, kernel, summing_helper

# A sum of millions of such values is still finite in single precision.
_LARGEST = 1e30
# `_measure` takes this many columns at a time, which cuts the traffic to its sums.
_GROUP = 5
# Up to this many distances are picked one by one; more are found by bisection.
_FEW = 4


def _padded(rows: np.ndarray) -> np.ndarray:
    """The rows in single precision, with columns of zeros up to a whole number of groups."""
    n, d = rows.shape
    padded = np.zeros((n, d + -d % _GROUP), np.float32)
    padded[:, :d] = np.clip(rows, -_LARGEST, _LARGEST)
    return padded


class References:
    """Rows to compare with. A query skips one exact match, so no row is its own neighbour.

    The kernels check no bounds: there must be a reference, and queries must be of its width.

    >>> References(np.array([[0.0], [1.0], [5.0]]), k=2).mean_distance(np.array([[0.0], [2.0]]))
    array([3. , 1.5])
    """

    def __init__(self, rows: np.ndarray, k: int) -> None:
        self._columns = _padded(rows).T.copy()
        self._k = max(1, min(int(k), len(rows) - 1))

    def mean_distance(self, X: np.ndarray) -> np.ndarray:
        """Each row's mean distance to its k nearest references."""
        sums = np.empty(len(X))
        _sum_distances(_padded(X), self._columns, self._k, *self._scratch(), sums)
        return sums / self._k

    def mean_gaps(self, X: np.ndarray) -> np.ndarray:
        """Each column's term in `mean_distance`. References tied for the last place share it."""
        sums = np.empty(X.shape)
        _sum_gaps(_padded(X), self._columns, self._k, *self._scratch(), sums)
        return sums / self._k

    def _scratch(self) -> tuple[np.ndarray, np.ndarray]:
        """Room for one row's distances, and the same as integers, which order as they do."""
        distances = np.empty(self._columns.shape[1], np.float32)
        return distances, distances.view(np.int32)


@helper
def _measure(row: np.ndarray, columns: np.ndarray, distances: np.ndarray) -> None:
    """Fill in the row's distance to each reference."""
    for j in range(0, len(row), _GROUP):
        a, b, c, d, e = row[j], row[j + 1], row[j + 2], row[j + 3], row[j + 4]
        for r in range(len(distances)):
            part = abs(a - columns[j, r]) + abs(b - columns[j + 1, r])
            part += abs(c - columns[j + 2, r]) + abs(d - columns[j + 3, r])
            part += abs(e - columns[j + 4, r])
            distances[r] = distances[r] + part if j else part


@summing_helper
def _nearest(distances: np.ndarray, bits: np.ndarray, k: int) -> tuple[float, np.int32, int]:
    """The sum of the k smallest distances, the bits of a cut that encloses them, and their number.

    An exact match adds nothing to a sum, so skipping it is just taking one distance more.
    """
    low = high = bits[0]
    for r in range(len(bits)):
        low, high = min(low, bits[r]), max(high, bits[r])
    if low == 0 and k < len(bits):
        k += 1

    if k <= _FEW:
        total, taken = 0.0, 0
        while True:
            # Unsigned, the distances up to `low` wrap round and are out of the minimum's way.
            start, step, within = np.uint32(low + 1), np.uint32(0xFFFFFFFF), np.int32(0)
            for r in range(len(bits)):
                step = min(step, np.uint32(np.uint32(bits[r]) - start))
                within = np.int32(within + (bits[r] <= low))
            total += (min(int(within), k) - taken) * np.float64(np.int32(low).view(np.float32))
            if within >= k:
                return total, low, k
            low, taken = np.int32(start + step), int(within)
            if taken == k - 1:
                return total + np.float64(np.int32(low).view(np.float32)), low, k

    # Each step is a count, where a partition would mispredict a branch for every other value.
    count = len(bits)  # of those up to `high`
    while low < high and count > k:
        middle, within = np.int32(low + (high - low) // 2), np.int32(0)
        for r in range(len(bits)):
            within = np.int32(within + (bits[r] <= middle))
        enough = within >= k
        low = low if enough else np.int32(middle + 1)
        high = middle if enough else high
        count = int(within) if enough else count
    inside, n_inside = np.float32(0), np.int32(0)
    for r in range(len(bits)):
        inside += distances[r] if bits[r] < high else np.float32(0)
        n_inside = np.int32(n_inside + (bits[r] < high))
    return inside + (k - n_inside) * np.float64(np.int32(high).view(np.float32)), high, k


@summing_helper
def _weighted_gap(value: float, column: np.ndarray, weights: np.ndarray) -> np.float32:
    total = np.float32(0)
    for r in range(len(weights)):
        total += weights[r] * abs(value - column[r])
    return total


@kernel
def _sum_distances(
    X: np.ndarray,
    columns: np.ndarray,
    k: int,
    distances: np.ndarray,
    bits: np.ndarray,
    sums: np.ndarray,
) -> None:
    for i in range(len(X)):
        _measure(X[i], columns, distances)
        sums[i] = _nearest(distances, bits, k)[0]


@kernel
def _sum_gaps(
    X: np.ndarray,
    columns: np.ndarray,
    k: int,
    distances: np.ndarray,
    bits: np.ndarray,
    sums: np.ndarray,
) -> None:
    for i in range(len(X)):
        _measure(X[i], columns, distances)
        _, cut, wanted = _nearest(distances, bits, k)
        inside = tied = np.int32(0)
        for r in range(len(bits)):
            inside = np.int32(inside + (bits[r] < cut))
            tied = np.int32(tied + (bits[r] == cut))
        share = np.float32((wanted - inside) / max(int(tied), 1))
        for r in range(len(bits)):  # each distance gives way to its reference's weight
            distances[r] = share if bits[r] == cut else np.float32(bits[r] < cut)
        for j in range(sums.shape[1]):
            sums[i, j] = _weighted_gap(X[i, j], columns[j], distances)

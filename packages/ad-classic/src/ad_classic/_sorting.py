"""Sort columns and keep track of their rows, several times faster than `argsort`.

NumPy sorts plain numbers in vector registers. So each value becomes one whole number, with its
leading bits on top and its row's number below. Values that differ only in the lost bits are few.
"""

from __future__ import annotations

import numpy as np
from numba import uint64

from ad_classic.compiling import kernel


def sort_columns(columns: np.ndarray, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each of `columns` sorted, and where each of its values came from.

    `centres` holds a typical value of each, so that no bits are spent on a common offset.

    >>> sort_columns(np.array([[3.0, -1.0, 2.0]]), np.zeros(1))
    (array([[-1.,  2.,  3.]]), array([[1, 2, 0]]))
    """
    ordered, keys = np.empty(columns.shape), np.empty(columns.shape, np.int64)
    row_mask = 2 ** (columns.shape[1] - 1).bit_length() - 1
    _make_keys(columns, centres, row_mask, keys)
    keys.sort(axis=1)
    is_sorted = np.ones(len(columns), np.bool_)
    _read_keys(columns, row_mask, keys, ordered, is_sorted)
    for j in np.flatnonzero(~is_sorted):
        keys[j] = columns[j].argsort()
        ordered[j] = columns[j, keys[j]]
    return ordered, keys


@kernel
def _make_keys(columns: np.ndarray, centres: np.ndarray, row_mask: int, keys: np.ndarray) -> None:
    for j in range(len(columns)):
        centre = centres[j]
        for r in range(columns.shape[1]):
            bits = np.float64(columns[j, r] - centre + 0.0).view(np.int64)  # no -0.0
            rising = bits ^ ((bits >> 63) & (2**63 - 1))  # negative floats count downwards
            keys[j, r] = (rising & ~row_mask) | r


@kernel
def _read_keys(
    columns: np.ndarray, row_mask: int, keys: np.ndarray, ordered: np.ndarray, is_sorted: np.ndarray
) -> None:
    """Turn the keys into rows, and mend their order by insertion unless that takes too long."""
    for j in range(len(columns)):
        rows, values = keys[j], ordered[j]
        for i in range(len(rows)):
            rows[i] &= row_mask
            values[i] = columns[j, uint64(rows[i])]
        moves_left = 4 * len(rows)
        for i in range(1, len(rows)):
            while i and values[uint64(i)] < values[uint64(i - 1)]:
                values[i], values[i - 1] = values[i - 1], values[i]
                rows[i], rows[i - 1] = rows[i - 1], rows[i]
                i, moves_left = i - 1, moves_left - 1
            if moves_left < 0:
                is_sorted[j] = False
                break

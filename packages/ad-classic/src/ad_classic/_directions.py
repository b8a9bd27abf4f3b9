"""Rows as directions. Between those, the cosine distance is half the squared Euclidean one."""

from __future__ import annotations

import numpy as np

from ad_classic.compiling import kernel, read_only

# Rounding to this many steps makes the multiples of a row its exact copies.
_STEPS = 2.0**40


def directions(X: np.ndarray) -> np.ndarray:
    """Each row at length 1. A row of zeros points along a further column, square to all others.

    >>> directions(np.array([[3.0, 4.0], [0.0, 0.0]])).round(6).tolist()
    [[0.6, 0.8, 0.0], [0.0, 0.0, 1.0]]
    """
    units = np.zeros((len(X), X.shape[1] + 1))
    _to_length_one(read_only(X), units)
    return units


@kernel
def _to_length_one(X: np.ndarray, units: np.ndarray) -> None:
    """The sums have a fixed order, so a training row meets itself exactly in any later batch."""
    for r in range(len(X)):
        largest = squares = 0.0
        for x in X[r]:
            largest = max(largest, abs(x))
        if largest == 0:
            units[r, -1] = 1
            continue
        for j in range(X.shape[1]):
            units[r, j] = X[r, j] / largest  # so that no square underflows
            squares += units[r, j] ** 2
        factor = _STEPS / np.sqrt(squares)
        for j in range(X.shape[1]):
            units[r, j] = np.rint(units[r, j] * factor) / _STEPS

"""Find the distinct rows of a table, so that work on a repeated row is done once."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numba import uint64

from ad_classic.compiling import kernel, read_only


class DistinctRows(NamedTuple):
    """The distinct rows of a table X, in their order of first appearance."""

    #: Where each first appears in X.
    first: np.ndarray
    #: How often each appears.
    counts: np.ndarray
    #: For each row of X, which of them it is: `X[first][inverse]` is X.
    inverse: np.ndarray


def distinct_rows(X: np.ndarray) -> DistinctRows:
    """Group equal rows by hashing, in time linear in the size of `X`.

    >>> distinct_rows(np.array([[1.0, 2.0], [3.0, 4.0], [1.0, 2.0]])).inverse.tolist()
    [0, 1, 0]
    """
    n_rows = len(X)
    # At most half full, which keeps the runs of taken slots short.
    slots = np.zeros(2 ** (2 * n_rows).bit_length(), np.uint32)
    first, inverse = np.empty(n_rows, np.int64), np.empty(n_rows, np.int64)
    n_distinct = _group(read_only(X), slots, np.empty(n_rows, np.uint64), first, inverse)
    return DistinctRows(first[:n_distinct].copy(), np.bincount(inverse), inverse)


@kernel
def _group(
    X: np.ndarray, slots: np.ndarray, hashes: np.ndarray, first: np.ndarray, inverse: np.ndarray
) -> int:
    n_rows, n_columns = X.shape
    # Hashing apart from probing leaves a short second loop, whose cache misses overlap.
    for r in range(n_rows):
        state = salt = uint64(0)
        for j in range(n_columns):
            bits = np.float64(X[r, j] + 0.0).view(np.uint64)  # adding 0 makes -0.0 into 0.0
            # A sum of terms that do not wait for one another.
            salt += uint64(0x9E3779B97F4A7C15)
            bits = (bits ^ (bits >> uint64(32)) ^ salt) * uint64(0xBF58476D1CE4E5B9)
            state += bits ^ (bits >> uint64(29))
        state *= uint64(0x94D049BB133111EB)
        hashes[r] = state ^ (state >> uint64(32))

    mask = uint64(len(slots) - 1)
    n_distinct = 0
    for r in range(n_rows):
        slot = hashes[r] & mask
        while slots[slot]:
            other = first[slots[slot] - 1]
            if hashes[other] == hashes[r]:
                differences = 0
                for j in range(n_columns):
                    differences += X[r, j] != X[other, j]
                if differences == 0:
                    break
            slot = (slot + uint64(1)) & mask
        if not slots[slot]:
            first[n_distinct] = r
            n_distinct += 1
            slots[slot] = n_distinct
        inverse[r] = slots[slot] - 1
    return n_distinct

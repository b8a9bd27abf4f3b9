"""Hashes that are equal where cells, or whole rows, are. They are never saved."""

from collections.abc import Iterable

import numpy as np

from ad_core.parallel import row_blocks

_BLOCK_CELLS, _FEWEST_BLOCK_ROWS = 1 << 15, 64
_ROUNDS = np.array([[30, 0xBF58476D1CE4E5B9], [27, 0x94D049BB133111EB]], np.uint64)
_LAST_SHIFT, _ODD = np.uint64(31), np.uint64(0x9E3779B97F4A7C15)


def hash_numbers(values: np.ndarray) -> np.ndarray:
    """One for each cell.

    >>> len(set(hash_numbers(np.array([0.0, -0.0, np.nan, -np.nan, 1.0, -1.0]))))
    4
    """
    values = values + 0.0
    if (gaps := np.isnan(values)).any():
        values[gaps] = np.nan
    # SplitMix64's mixing. With one round, rows of small whole numbers would often collide.
    bits = values.view(np.uint64)
    for shift, factor in _ROUNDS:
        bits ^= bits >> shift
        bits *= factor
    bits ^= bits >> _LAST_SHIFT
    return bits


def hash_rows(
    numbers: np.ndarray, others: Iterable[np.ndarray] = (), columns: list[int] | None = None
) -> np.ndarray:
    """Of the (rows, columns) of ``numbers``, or some ``columns``, and the ``others``' hashes."""
    chosen = slice(None) if columns in (None, [*range(numbers.shape[1])]) else columns
    width = numbers[:0, chosen].shape[1]
    factors = hash_numbers(np.pi * np.arange(1, width + 1))[:, None] | np.uint64(1)
    total = np.zeros(len(numbers), np.uint64)
    step = max(_BLOCK_CELLS // max(width, 1), _FEWEST_BLOCK_ROWS)
    for block in row_blocks(len(numbers) if width else 0, step):
        hashes = hash_numbers(numbers.T[chosen, block])
        hashes *= factors
        hashes.sum(axis=0, out=total[block])
    for hashes in others:
        total *= _ODD
        total += hashes
    return total

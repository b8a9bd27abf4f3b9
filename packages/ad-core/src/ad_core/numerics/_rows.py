"""Take a table's rows in blocks, or only some of them."""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from ..parallel import row_blocks

#: Below this many cells, threads cost a few matrix products more than they save.
MIN_PARALLEL_CELLS = 2**19
_BLOCK_CELLS = 2**17


def block_rows(n_rows: int, n_columns: int) -> int:
    """Rows per block, so that temporaries stay in cache and small beside the table itself."""
    return max(min(_BLOCK_CELLS // n_columns, max(-(-n_rows // 8), 1024)), 256)


def spread_sample(values: np.ndarray, size: int) -> np.ndarray:
    """At most ``size`` rows, one from each equal stretch, the same ones on every call.

    The place within a stretch follows the golden ratio, so a periodic pattern is not aliased.
    """
    if len(values) <= size:
        return values
    golden = np.arange(size) * 0.6180339887498949
    edges = np.arange(size + 1) * len(values) // size
    places = (golden - np.floor(golden)) * (edges[1:] - edges[:-1])
    sample: np.ndarray = values[edges[:-1] + places.astype(np.intp)]
    return sample


def typical_row(X: np.ndarray) -> np.ndarray:
    """Each column's median over a small sample: always a value that the column holds."""
    medians = np.empty(X.shape[1])
    for part in row_blocks(X.shape[1], 128):  # a few columns at a time stay in cache
        columns = np.array(spread_sample(X[:, part], 255).T, dtype=np.float64, order="C")
        columns.sort(axis=1)  # np.partition is far slower on a column of few distinct values
        medians[part] = columns[:, columns.shape[1] // 2]
    return medians


def centre(X: np.ndarray, origin: np.ndarray, space: np.ndarray | None = None) -> np.ndarray:
    """``X - origin`` as float64, for ``X`` of any real type and layout.

    The result is a new array, or lies at the front of the flat array ``space``.
    """
    n, d = X.shape
    group = 64
    centred: np.ndarray | None = None
    if space is not None:
        centred = space[: X.size].reshape((n, d), order="F" if X.strides[0] < X.strides[1] else "C")
    if d >= group or n < 4 * group or not X.flags.c_contiguous:
        return np.asarray(np.subtract(X, origin, out=centred, dtype=np.float64))
    # numpy starts its inner loop anew for each row, which dominates when rows are short.
    centred = np.empty((n, d)) if centred is None else centred
    whole = n - n % group
    np.subtract(
        X[:whole].reshape(-1, group * d),
        origin[None].repeat(group, axis=0).ravel(),
        out=centred[:whole].reshape(-1, group * d),
    )
    np.subtract(X[whole:], origin, out=centred[whole:])
    return centred


def largest(values: np.ndarray, count: int) -> np.ndarray:
    """The positions of the ``count`` largest values, largest first; of equals, the earliest.

    >>> largest(np.array([3, 9, 1, 9]), 3)
    array([1, 3, 0])
    """
    # A sample gives a cut a little below the true one, and spares a partition of everything.
    sample = np.sort(spread_sample(values, 1024))
    above = 8 + 2 * count * len(sample) // len(values)
    candidates = np.flatnonzero(values >= sample[max(0, len(sample) - above)])
    if len(candidates) < count:
        candidates = np.arange(len(values))
    cut = len(candidates) - count
    candidates = candidates[values[candidates] >= np.partition(values[candidates], cut)[cut]]
    return candidates[np.argsort(-values[candidates], kind="stable")[:count]]


def landmarks(n_rows: int, count: int, random_state: Any) -> np.ndarray:
    """The sorted numbers of ``count`` distinct random rows, or of all rows if there are no more."""
    if n_rows <= count:
        return np.arange(n_rows)
    # RandomState.choice would shuffle all the rows to draw a few.
    generator = np.random.default_rng(check_random_state(random_state).randint(2**31 - 1))
    return np.sort(generator.choice(n_rows, count, replace=False))

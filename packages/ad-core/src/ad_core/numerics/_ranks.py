"""Each value's place in its column."""

from __future__ import annotations

import numpy as np


def rank_reference(X: np.ndarray, size: int = 1024) -> np.ndarray:
    """Up to ``size`` evenly spaced order statistics of each column, as a (columns, size) array.

    The smallest and largest values are always among them.
    """
    picks = np.linspace(0, len(X) - 1, min(size, len(X))).round().astype(np.intp)
    return np.array([np.sort(column)[picks] for column in X.T], dtype=np.float64)


def rank_normalise(X: np.ndarray, reference: np.ndarray | None = None) -> np.ndarray:
    """Each value's place in its column's ``rank_reference``, from 0 to 1; ties share the middle.

    With no reference, it is the place among the column's own values.

    >>> X = np.array([[1.0], [2.0], [2.0], [900.0]])
    >>> rank_normalise(X, rank_reference(X)).ravel()
    array([0.125, 0.5  , 0.5  , 0.875])
    """
    if reference is None:
        return _own_ranks(X)
    ranks = np.empty(X.shape)
    for position, ordered in enumerate(reference):
        column = X[:, position]
        ranks[:, position] = ordered.searchsorted(column) + ordered.searchsorted(column, "right")
    ranks /= 2 * reference.shape[1]
    return ranks


def _own_ranks(X: np.ndarray) -> np.ndarray:
    """By one sort of all the columns, which is several times faster than searching each."""
    n = len(X)
    columns = np.ascontiguousarray(X.T)
    order = (columns.argsort(axis=1) + n * np.arange(len(columns))[:, None]).ravel()
    ordered = columns.take(order)
    starts_run = np.append(True, ordered[1:] != ordered[:-1])
    starts_run[::n] = True
    starts = np.flatnonzero(starts_run)
    lengths = np.diff(starts, append=X.size)
    ranks = np.empty(X.size)
    ranks[order] = np.repeat((starts % n + lengths / 2) / n, lengths)
    return ranks.reshape(columns.shape).T

"""Statistics of each column that leave out the constant of a mostly constant one."""

from __future__ import annotations

from typing import Sequence

import numpy as np

#: A mostly constant column with fewer other values than this shows nothing of their usual size.
ENOUGH_VALUES = 10


def telling_cells(columns: np.ndarray) -> np.ndarray:
    """Every cell, but for the constant of a mostly constant column. Each row here is a column.

    >>> telling_cells(np.array([[0, 0, 0, 7], [1, 2, 3, 4]])).tolist()
    [[False, False, False, True], [True, True, True, True]]
    """
    cells: np.ndarray = columns != np.median(columns, axis=1, keepdims=True)
    cells[cells.mean(axis=1) > 0.5] = True
    return cells


def quantiles_of(columns: np.ndarray, cells: np.ndarray, shares: Sequence[float]) -> np.ndarray:
    """`np.quantile` over each column's chosen cells, with a row for each share.

    A column with none chosen gets the largest value of the table.

    >>> quantiles_of(np.array([[9.0, 1.0, 2.0]]), np.array([[False, True, True]]), [0.5])
    array([[1.5]])
    """
    ordered = np.sort(np.where(cells, columns, columns.max()), axis=1)
    places = np.outer(shares, np.maximum(cells.sum(axis=1) - 1, 0))
    each = np.arange(len(columns))
    low, high = (ordered[each, side(places).astype(np.intp)] for side in (np.floor, np.ceil))
    return np.asarray(low + (high - low) * (places % 1))

"""Statistics of each column that leave out the constant of a mostly constant one."""

from __future__ import annotations

from typing import Sequence

import numpy as np

#: A mostly constant column with fewer other values than this shows nothing of their usual size.
ENOUGH_VALUES = 10


def medians_of(ordered: np.ndarray) -> np.ndarray:
    """`np.median` of each sorted row, which need not search for it."""
    n = ordered.shape[1]
    medians: np.ndarray = ordered[:, (n - 1) // 2 : n // 2 + 1].mean(axis=1)
    return medians


def rounding_steps(ordered: np.ndarray) -> np.ndarray:
    """The smallest difference within each sorted row; 0 for two values, which show no step.

    >>> rounding_steps(np.array([[0.0, 0, 1, 3], [0, 0, 0, 7]]))
    array([1., 0.])
    """
    differences = np.diff(ordered)
    is_step = differences > 1e-9 * (ordered[:, -1:] - ordered[:, :1])
    steps = differences.min(axis=1, where=is_step, initial=np.inf)
    return np.where(np.count_nonzero(is_step, axis=1) > 1, steps, 0.0)


def has_few_levels(ordered: np.ndarray, medians: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """Which sorted rows take at most four values, or stay about a step from their median.

    Such a column, a rate of discount or a low count, makes steps in any tail.

    >>> has_few_levels(np.array([[0, 0, 0, 1, 9], [1, 2, 5, 8, 9]]), np.array([0, 5]), np.ones(2))
    array([ True, False])
    """
    few: np.ndarray = np.count_nonzero(ordered[:, 1:] != ordered[:, :-1], axis=1) < 4
    sizes = np.abs(ordered - medians[:, None])
    return np.asarray(few | (sizes.sum(axis=1) <= 1.5 * steps * np.count_nonzero(sizes, axis=1)))


def telling_cells(columns: np.ndarray, medians: np.ndarray) -> np.ndarray:
    """Every cell, but for the constant of a mostly constant column. Each row here is a column.

    >>> telling_cells(np.array([[0, 0, 0, 7], [1, 2, 3, 4]]), np.array([0, 2.5])).tolist()
    [[False, False, False, True], [True, True, True, True]]
    """
    cells: np.ndarray = np.not_equal(columns, medians[:, None], order="C")
    cells[cells.mean(axis=1) > 0.5] = True
    return cells


def quantiles_of(columns: np.ndarray, cells: np.ndarray, shares: Sequence[float]) -> np.ndarray:
    """`np.quantile` over each column's chosen cells, with a row for each share.

    A column with none chosen gets the largest value of the table.

    >>> quantiles_of(np.array([[9.0, 1.0, 2.0]]), np.array([[False, True, True]]), [0.5])
    array([[1.5]])
    """
    ordered = columns.copy()
    ordered[~cells] = columns.max()
    ordered.sort()
    places = np.outer(shares, np.maximum(cells.sum(axis=1) - 1, 0))
    each = np.arange(len(columns))
    low, high = (ordered[each, side(places).astype(np.intp)] for side in (np.floor, np.ceil))
    return np.asarray(low + (high - low) * (places % 1))

"""A fast walk of many shallow decision trees, whatever their leaves hold."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numba import uint64

from ad_classic import _sweep
from ad_classic._simd import HAS_WIDE_VECTORS, SWEEP_ROWS
from ad_classic.compiling import helper, kernel, read_only

# A step down a tree waits on three loads. Walking ten trees side by side fills that wait.
_LANES = _sweep.GROUP
# Rows that pass through one group of trees while it sits in the cache.
_BLOCK_ROWS = 256
# Fewer rows than this do not repay listing the splits for a sweep.
_FEWEST_SWEPT = 1000


class CompleteTrees:
    """Binary trees of one depth, stored as complete arrays and walked without branches.

    Memory doubles with each level, so this suits depths up to about 16.

    Node i has the children 2i + 1 and 2i + 2. A row goes right if its value is above the node's
    threshold. To end a branch early, give its nodes a threshold of infinity, and put the value in
    the leftmost leaf below.

    Parameters
    ----------
    columns, thresholds : arrays of shape (trees, 2**depth - 1)
        The column that each node tests, and against what.
    leaves : array of shape (trees, 2**depth)
        The value of each leaf, from left to right.

    Examples
    --------
    >>> stumps = CompleteTrees(columns=[[0], [1]], thresholds=[[0.5], [0.5]],
    ...                        leaves=[[1, 2], [10, 20]])
    >>> stumps.total([[0.0, 1.0], [1.0, 0.0]]).tolist()
    [21.0, 12.0]
    """

    def __init__(self, columns: np.ndarray, thresholds: np.ndarray, leaves: np.ndarray) -> None:
        columns, thresholds, leaves = map(np.asarray, (columns, thresholds, leaves))
        # The kernels check no bounds, and these arrays may come from a model file.
        self.n_trees, width = leaves.shape
        self.depth = width.bit_length() - 1
        if not columns.shape == thresholds.shape == (self.n_trees, 2**self.depth - 1) or (
            width != 2**self.depth
        ):
            raise ValueError(
                "Complete trees have 2**depth leaves and one node fewer, but got columns "
                f"{columns.shape}, thresholds {thresholds.shape} and leaves {leaves.shape}."
            )
        if columns.dtype.kind not in "iu" or columns.min(initial=0) < 0:
            raise ValueError("The columns that trees test must be whole numbers from 0 up.")
        self._min_columns = int(columns.max(initial=0)) + 1

        # All trees share one heap whose roots are the nodes n to 2n - 1, so that the children of
        # any node i are 2i and 2i + 1. Trees of zeros fill up the last group of lanes.
        self._n_roots = n_roots = -(-self.n_trees // _LANES) * _LANES
        self._columns = np.zeros(n_roots * width, np.uint32)
        self._thresholds = np.full(n_roots * width, np.inf)
        self._leaves = np.zeros(n_roots * width)
        self._leaves[: leaves.size] = leaves.ravel()
        for level in range(self.depth):
            size = 2**level
            source = slice(size - 1, 2 * size - 1)
            target = slice(n_roots * size, (n_roots + self.n_trees) * size)
            self._columns[target] = columns[:, source].ravel()
            self._thresholds[target] = thresholds[:, source].ravel()
        self._splits: _sweep.Splits | None = None

    def __getstate__(self) -> dict[str, Any]:
        return dict(vars(self), _splits=None)

    def _suits_sweep(self, n_columns: int) -> bool:
        """Whether a sweep is quicker. Costs are in steps of the walk, and the sums are the same."""
        n_splits = int(np.count_nonzero(self._thresholds < np.inf))
        if not (HAS_WIDE_VECTORS and n_splits and max(n_splits, 2**self.depth) < _sweep.LIMIT):
            return False
        tested = min(n_columns, n_splits)
        ranking = tested * (1 + math.log2(n_splits / tested) / 3)
        return ranking + n_splits * 6 / SWEEP_ROWS < self._n_roots * self.depth

    def total(self, X: np.ndarray) -> np.ndarray:
        """Return, for each row, the sum over the trees of the leaf that it reaches."""
        X = read_only(X)
        if X.ndim != 2 or X.shape[1] < self._min_columns:
            raise ValueError(
                f"The trees need a table of at least {self._min_columns} columns, "
                f"but got shape {X.shape}."
            )
        if len(X) >= _FEWEST_SWEPT and (self._splits or self._suits_sweep(X.shape[1])):
            if self._splits is None:
                self._splits = _sweep.find_splits(self._columns, self._thresholds, self._n_roots)
            return _sweep.sweep(X, self._splits, self._leaves.reshape(self._n_roots, -1))
        totals = np.zeros(len(X))
        _sum_leaves(
            X, self._columns, self._thresholds, self._leaves, self._n_roots, self.depth, totals
        )
        return totals


@helper
def _step(row: np.ndarray, columns: np.ndarray, thresholds: np.ndarray, node: int) -> int:
    # Unsigned indices spare numba's check for negative ones.
    return node + node + uint64(row[columns[node]] > thresholds[node])


@helper
def _walk_lanes(
    row: np.ndarray, columns: np.ndarray, thresholds: np.ndarray, root: int, depth: int
) -> tuple[int, ...]:
    """Walk the ten trees from `root` on. Named variables stay in registers; an array would not."""
    a, b, c = uint64(root), uint64(root + 1), uint64(root + 2)
    d, e, f = uint64(root + 3), uint64(root + 4), uint64(root + 5)
    g, h, i, j = uint64(root + 6), uint64(root + 7), uint64(root + 8), uint64(root + 9)
    for _ in range(depth):
        a, b = _step(row, columns, thresholds, a), _step(row, columns, thresholds, b)
        c, d = _step(row, columns, thresholds, c), _step(row, columns, thresholds, d)
        e, f = _step(row, columns, thresholds, e), _step(row, columns, thresholds, f)
        g, h = _step(row, columns, thresholds, g), _step(row, columns, thresholds, h)
        i, j = _step(row, columns, thresholds, i), _step(row, columns, thresholds, j)
    return a, b, c, d, e, f, g, h, i, j


@kernel
def _sum_leaves(
    X: np.ndarray,
    columns: np.ndarray,
    thresholds: np.ndarray,
    leaves: np.ndarray,
    n_roots: int,
    depth: int,
    totals: np.ndarray,
) -> None:
    first_leaf = uint64(len(leaves))
    for start in range(0, len(X), _BLOCK_ROWS):
        for root in range(n_roots, 2 * n_roots, _LANES):
            for r in range(start, min(start + _BLOCK_ROWS, len(X))):
                total = 0.0
                for node in _walk_lanes(X[r], columns, thresholds, root, depth):
                    total += leaves[node - first_leaf]
                totals[r] += total

"""Equal-width histograms of sparse projections of a table: what HBOS and LODA are made of."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numba import uint64

from ad_classic._blocks import over_blocks
from ad_classic.compiling import checked, helper, kernel

# Rows are taken in blocks that are turned on their side, so that the vector loops run along rows.
_BLOCK_ROWS = 256
# Successive rows count into different copies of a histogram, so that none waits for the last.
_COPIES = 4
_ROUNDING = 4 * float(np.finfo(np.float64).eps)


class _Work(NamedTuple):
    """What a kernel needs to project rows: the projections, then scratch space."""

    origin: np.ndarray
    columns: np.ndarray
    weights: np.ndarray
    block: np.ndarray
    values: np.ndarray


class Projections:
    """Projection p of a row x is the sum of `weights[p] * (x - origin)[columns[p]]`.

    A grid, one row per projection, maps that to a place among bins: `projection * factor + shift`.
    """

    def __init__(self, origin: np.ndarray, columns: np.ndarray, weights: np.ndarray) -> None:
        n_projections, n_terms = np.shape(columns)
        self._arrays = (
            checked(origin, (len(origin),)),
            checked(columns, (n_projections, n_terms), below=len(origin)),
            checked(weights, (n_projections, n_terms)),
        )
        self.size = n_projections
        self.row_cost = len(origin) + n_projections * (1 + n_terms / 4)

    def _work(self, X: np.ndarray) -> _Work:
        # The odd length keeps a block's columns from competing for one set of the cache.
        length = min(len(X), _BLOCK_ROWS + 8)
        return _Work(*self._arrays, np.empty((X.shape[1], length)), np.empty(length))

    def extremes(self, X: np.ndarray, n_jobs: int | None) -> tuple[np.ndarray, np.ndarray]:
        """Each projection's least and greatest value over the rows of X."""

        def scan(rows: slice) -> tuple[np.ndarray, np.ndarray]:
            low, high = np.full(self.size, np.inf), np.full(self.size, -np.inf)
            _extremes(X[rows], self._work(X), low, high)
            return low, high

        lows, highs = zip(*over_blocks(scan, X.shape, self.row_cost, n_jobs))
        return np.min(lows, axis=0), np.max(highs, axis=0)

    def grid(self, low: np.ndarray, high: np.ndarray, n_bins: int) -> np.ndarray:
        """Lay `n_bins` from `low` to `high`. All of a constant projection lies in the first bin."""
        origin, columns, weights = self._arrays
        extent = high - low
        factor = np.divide(n_bins, extent, out=np.zeros(self.size), where=extent > 1e-300)
        # Whole-numbered columns often lie exactly on an edge. They belong to the bin above it, and
        # this nudge keeps rounding, which changes with the units, from deciding otherwise.
        rounding = _ROUNDING * np.abs(weights * origin[columns]).sum(axis=1)
        nudge = np.minimum(1e-9 + rounding * factor, 0.01)
        return np.column_stack([factor, nudge - low * factor])

    def count(
        self, X: np.ndarray, copies: np.ndarray, grid: np.ndarray, n_bins: int, n_jobs: int | None
    ) -> np.ndarray:
        """The rows in each bin of each projection, where row r stands for `copies[r]`."""

        def count_block(rows: slice) -> np.ndarray:
            counts = np.zeros((self.size, _COPIES, n_bins), np.int64)
            bins = np.empty(_BLOCK_ROWS, np.uint32)
            _count(X[rows], self._work(X), bins, grid, copies[rows], counts)
            return counts.sum(axis=1)

        return np.sum(over_blocks(count_block, X.shape, self.row_cost, n_jobs), axis=0)

    def look_up(
        self, X: np.ndarray, grid: np.ndarray, table: np.ndarray, reach: float, apart: bool = False
    ) -> np.ndarray:
        """Sum the `table` entries of each row's bins, or with `apart`, list them.

        The table has one column more than there are bins. That one is for values more than `reach`
        bin widths outside the grid.
        """
        parts = np.zeros((self.size if apart else 1, len(X)))
        bins = np.empty(_BLOCK_ROWS, np.uint32)
        _look_up(X, self._work(X), bins, grid, table, reach, parts)
        return parts.T if apart else parts[0]


@helper
def _turn(X: np.ndarray, start: int, origin: np.ndarray, block: np.ndarray) -> int:
    """Copy the next rows, less the origin, into the columns of `block`. Return their number."""
    size = min(_BLOCK_ROWS, len(X) - start)
    for r in range(size):
        for j in range(len(origin)):
            block[j, r] = X[uint64(start + r), j] - origin[j]
    return size


@helper
def _project(
    block: np.ndarray, size: int, p: int, columns: np.ndarray, weights: np.ndarray, out: np.ndarray
) -> None:
    for r in range(size):
        out[r] = 0.0
    for term in range(columns.shape[1]):
        j, weight = uint64(columns[p, term]), weights[p, term]
        for r in range(size):
            out[r] += weight * block[j, r]


@helper
def _find_bins(
    values: np.ndarray,
    size: int,
    factor: float,
    shift: float,
    n_bins: int,
    reach: float,
    bins: np.ndarray,
) -> None:
    last = n_bins - 1.0
    for r in range(size):
        place = values[r] * factor + shift
        inside = place if place > 0 else 0.0
        inside = inside if inside < last else last
        outside = (place < -reach) | (place > n_bins + reach)
        bins[r] = np.int32(last + 1 if outside else inside)


@kernel
def _extremes(
    X: np.ndarray,
    work: _Work,
    low: np.ndarray,
    high: np.ndarray,
) -> None:
    for start in range(0, len(X), _BLOCK_ROWS):
        size = _turn(X, start, work.origin, work.block)
        for p in range(len(work.columns)):
            _project(work.block, size, p, work.columns, work.weights, work.values)
            least, greatest = low[p], high[p]
            for r in range(size):
                # A new extreme is rare, so this branch costs less than a chain of minima.
                value = work.values[r]
                if not least <= value <= greatest:
                    least, greatest = min(least, value), max(greatest, value)
            low[p], high[p] = least, greatest


@kernel
def _count(
    X: np.ndarray,
    work: _Work,
    bins: np.ndarray,
    grid: np.ndarray,
    copies: np.ndarray,
    counts: np.ndarray,
) -> None:
    for start in range(0, len(X), _BLOCK_ROWS):
        size = _turn(X, start, work.origin, work.block)
        for p in range(len(work.columns)):
            _project(work.block, size, p, work.columns, work.weights, work.values)
            _find_bins(work.values, size, grid[p, 0], grid[p, 1], counts.shape[2], np.inf, bins)
            for r in range(size):
                counts[p, r & (_COPIES - 1), bins[r]] += copies[uint64(start + r)]


@kernel
def _look_up(
    X: np.ndarray,
    work: _Work,
    bins: np.ndarray,
    grid: np.ndarray,
    table: np.ndarray,
    reach: float,
    parts: np.ndarray,
) -> None:
    for start in range(0, len(X), _BLOCK_ROWS):
        size = _turn(X, start, work.origin, work.block)
        for p in range(len(work.columns)):
            _project(work.block, size, p, work.columns, work.weights, work.values)
            _find_bins(work.values, size, grid[p, 0], grid[p, 1], table.shape[1] - 1, reach, bins)
            target = uint64(min(p, len(parts) - 1))
            for r in range(size):
                parts[target, uint64(start + r)] += table[p, bins[r]]

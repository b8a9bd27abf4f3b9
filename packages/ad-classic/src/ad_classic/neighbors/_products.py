"""Neighbour search by blocked matrix products, for rows that no tree can prune.

The products are taken in single precision and only rule rows out, with a margin for their rounding.
Each row that might be a neighbour is measured again in double precision, so the result is exact.
"""

from __future__ import annotations

import copy
from typing import Any

import numpy as np
from numba import uint64

from ad_classic._scaling import WORKING_EXPONENT, clipped
from ad_classic._simd import TILE_POINTS, lowest_bit, not_above
from ad_classic.compiling import helper, kernel, read_only, summing_helper
from ad_classic.neighbors._shortlist import offer
from ad_core.parallel import map_threads

_QUERY_BLOCK = 512
_ROW_BLOCK = 2048
_LEAST_HALVED_WORK = 5e7  # multiplications: about a millisecond
# In this unit the largest value is about 1e13, so sums of squares fit in single precision.
_UNIT = 2.0 ** (WORKING_EXPONENT - 44)
# Covers the products that underflow there.
_UNDERFLOW = 1e-30


class ProductSearch:
    """A search over `rows * scale`, a `working_scale`. Its distances are squared Euclidean."""

    def __init__(self, rows: np.ndarray, scale: float) -> None:
        n_rows, n_columns = rows.shape
        self._rows, self._scale = rows, scale
        self.order = np.arange(n_rows)
        # Single precision needs the bulk of the rows near the origin.
        sample = np.sort(rows[:: 1 + n_rows // 8], axis=0)
        self._centre = sample[len(sample) // 2] * scale
        single, self._norms = self._to_single(rows, self.order)
        self._kept_single: np.ndarray | None = single
        # A bound on the error of a squared distance, as a share of the two squared norms.
        self._margin = 2 * (n_columns + 4) * float(np.finfo(np.float32).eps)
        self._low_norms = ((1 - self._margin) * self._norms).astype(np.float32)
        self._slacks = (2 * self._margin * self._norms).astype(np.float32)
        self._own_products: np.ndarray | None = None

    def __getstate__(self) -> dict[str, Any]:
        # A third of a pickle, and quick to make again at the first search.
        return dict(vars(self), _kept_single=None)

    @property
    def _single(self) -> np.ndarray:
        """The centred rows in single precision."""
        if self._kept_single is None:
            self._kept_single = self._to_single(read_only(self._rows), self.order)[0]
        return self._kept_single

    def for_own_rows(self, n_jobs: int | None) -> ProductSearch:
        """This search, readied for its own rows. Their products are symmetric, so half serve."""
        n_rows, n_columns = self._rows.shape
        if n_rows > min(_ROW_BLOCK, 4 * n_columns) or n_rows**2 * n_columns < _LEAST_HALVED_WORK:
            return self
        products = np.empty((n_rows, n_rows), np.float32)
        top, bottom = slice(n_rows // 2), slice(n_rows // 2, None)

        def fill(corners: list[tuple[slice, slice]]) -> None:
            for rows, columns in corners:  # NumPy halves the work for a corner on the diagonal
                products[rows, columns] = self._single[rows] @ self._single[columns].T

        map_threads(fill, [[(top, top), (bottom, bottom)], [(top, bottom)]], n_jobs)
        products[bottom, top] = products[top, bottom].T
        ready = copy.copy(self)  # which goes through `__getstate__`
        ready._kept_single, ready._own_products = self._single, products
        return ready

    def _to_single(self, X: np.ndarray, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        single, norms = np.empty((len(places), X.shape[1]), np.float32), np.empty(len(places))
        _centre_rows(X, places, self._scale, self._centre, single, norms)
        return single, norms

    def search(
        self,
        X: np.ndarray,
        places: np.ndarray,
        counts: np.ndarray,
        distances: np.ndarray,
        indices: np.ndarray,
    ) -> None:
        """Fill a shortlist for each row of `X[places]`, where the places are consecutive."""
        n_groups = (1 + 2 * distances.shape[1] // TILE_POINTS) * TILE_POINTS
        floors, least = np.zeros(_ROW_BLOCK, np.float32), np.empty(n_groups, np.float32)
        for start in range(0, len(places), _QUERY_BLOCK):
            part = slice(start, start + _QUERY_BLOCK)
            span = slice(places[start], places[part][-1] + 1)
            if X is self._rows:
                single, norms = self._single[span], self._norms[span]
            else:
                single, norms = self._to_single(X, places[part])
            for first in range(0, len(self._rows), _ROW_BLOCK):
                if self._own_products is not None:
                    products = self._own_products[span]
                else:  # a query too far for single precision rules nothing out
                    with np.errstate(over="ignore", invalid="ignore"):
                        products = single @ self._single[first : first + _ROW_BLOCK].T
                _sift(
                    products,
                    first,
                    self._low_norms[first:],
                    self._slacks[first:],
                    read_only(self._rows),  # a pickle may have made it writable
                    counts,
                    self._scale,
                    self._margin,
                    X[span],
                    norms,
                    distances[part],
                    indices[part],
                    floors,
                    least,
                )


@summing_helper
def _squared_norm(row: np.ndarray) -> float:
    total = 0.0
    for j in range(len(row)):
        total += np.float64(row[j]) * np.float64(row[j])
    return total


@kernel
def _centre_rows(
    X: np.ndarray,
    places: np.ndarray,
    scale: float,
    centre: np.ndarray,
    single: np.ndarray,
    norms: np.ndarray,
) -> None:
    for q in range(len(places)):
        r = uint64(places[q])
        for j in range(len(centre)):
            single[q, j] = (X[r, j] * scale - centre[j]) * (1 / _UNIT)
        norms[q] = _squared_norm(single[q])


@helper
def _gap(query_value: float, row_value: float, scale: float) -> float:
    return clipped(query_value * scale) - row_value * scale


@summing_helper
def _squared_distance(query: np.ndarray, row: np.ndarray, scale: float) -> float:
    total = 0.0
    for j in range(len(query)):
        gap = _gap(query[j], row[j], scale)
        total += gap * gap
    return total


@helper
def _kth_ceiling(
    floors: np.ndarray, slacks: np.ndarray, width: int, k: int, least: np.ndarray
) -> float:
    """A value that at least k of `floors + slacks` do not exceed, and seldom many more.

    It is the k-th of the minima of interleaved groups, which takes no branches to find.
    """
    for i in range(len(least)):
        least[i] = np.inf
    for start in range(0, width, len(least)):
        for i in range(min(len(least), width - start)):
            least[i] = min(least[i], floors[uint64(start + i)] + slacks[uint64(start + i)])
    ceiling = np.inf
    for i in range(len(least)):
        if least[i] < ceiling:
            rank = np.int32(0)
            for other in range(len(least)):
                rank = np.int32(rank + (least[other] <= least[i]))
            ceiling = least[i] if rank >= k else ceiling
    return ceiling


@kernel
def _sift(
    products: np.ndarray,
    first: int,
    low_norms: np.ndarray,
    slacks: np.ndarray,
    rows: np.ndarray,
    counts: np.ndarray,
    scale: float,
    margin: float,
    queries: np.ndarray,
    query_norms: np.ndarray,
    distances: np.ndarray,
    indices: np.ndarray,
    floors: np.ndarray,
    least: np.ndarray,
) -> None:
    """Offer each query the rows from `first` on that its products cannot rule out."""
    width = products.shape[1]
    for q in range(len(queries)):
        query, best, best_indices = queries[q], distances[q], indices[q]
        for i in range(width):
            floors[i] = low_norms[i] - (products[q, i] + products[q, i])
        # A squared distance lies between floor + norm - error and floor + slack + norm + error.
        norm = query_norms[q]
        error = margin * norm + _UNDERFLOW
        ceiling = _kth_ceiling(floors, slacks, width, len(best), least) + 2 * error
        limit = min(ceiling, best[-1] / _UNIT**2 - norm + error) if norm < 1e37 else np.inf
        for start in range(0, width, TILE_POINTS):
            near = not_above(floors, start, limit)
            while near:
                r = first + start + lowest_bit(near)
                near &= near - 1
                if r < first + width:
                    distance = _squared_distance(query, rows[r], scale)
                    offer(best, best_indices, distance, r, counts[r])

"""Neighbour search by blocked matrix products, for rows that no tree can prune.

The products are taken in single precision and only rule rows out, with a margin for their rounding.
Each row that might be a neighbour is measured again in double precision, so the result is exact.
"""

from __future__ import annotations

import numpy as np

from ad_classic.compiling import kernel, summing_helper
from ad_classic.neighbors._shortlist import offer
from ad_classic._simd import TILE_POINTS, lowest_bit, not_above

_QUERY_BLOCK = 256
_ROW_BLOCK = 2048
# Covers products that underflow in single precision, in units where the largest value is 1.
_UNDERFLOW = 1e-30


class ProductSearch:
    """A search over `rows * scale`. Its distances are squared Euclidean."""

    def __init__(self, rows: np.ndarray, scale: float) -> None:
        n_rows, n_columns = rows.shape
        self._rows, self._scale = rows, scale
        self.order = np.arange(n_rows)
        # Single precision needs the bulk of the rows near the origin, and values of about 1.
        sample = np.sort(rows[:: 1 + n_rows // 32], axis=0)
        self._centre = sample[len(sample) // 2] * scale
        low, high = rows.min(axis=0) * scale, rows.max(axis=0) * scale
        reach = np.maximum(high - self._centre, self._centre - low).max()
        self._unit = max(float(reach), 1e-100)
        # A bound on the error of a squared distance, as a share of the two squared norms.
        self._margin = 2 * (n_columns + 4) * float(np.finfo(np.float32).eps)

        # With a last column of norms, one product gives |y|^2 - 2 x.y, less the margin.
        n_padded = -(-n_rows // TILE_POINTS) * TILE_POINTS
        self._single = np.zeros((n_padded, n_columns + 1), np.float32)
        self._norms = np.empty(n_rows)
        _to_single(rows, scale, self._centre, 1 / self._unit, self._single, self._norms)
        self._single[:, :-1] *= -2
        self._single[:n_rows, -1] = self._norms * (1 - self._margin)

    def search(
        self, queries: np.ndarray, counts: np.ndarray, distances: np.ndarray, indices: np.ndarray
    ) -> None:
        """Fill each query's shortlist."""
        k = distances.shape[1]
        scratch = np.empty(k), np.empty(k, np.int32), np.empty(_ROW_BLOCK, np.int64)
        for start in range(0, len(queries), _QUERY_BLOCK):
            part = slice(start, start + _QUERY_BLOCK)
            block = queries[part]
            single = np.ones((len(block), self._single.shape[1]), np.float32)
            norms = np.empty(len(block))
            block.flags.writeable = False  # as the rows are, to share their compiled kernel
            _to_single(block, 1.0, self._centre, 1 / self._unit, single, norms)
            for first in range(0, len(self._rows), _ROW_BLOCK):
                # A query too far for single precision rules nothing out, and is still exact.
                with np.errstate(over="ignore", invalid="ignore"):
                    products = single @ self._single[first : first + _ROW_BLOCK].T
                _sift(
                    products,
                    first,
                    self._rows,
                    self._norms,
                    counts,
                    self._scale,
                    self._unit**2,
                    self._margin,
                    block,
                    norms,
                    distances[part],
                    indices[part],
                    *scratch,
                )


@summing_helper
def _squared_norm(row: np.ndarray) -> float:
    total = 0.0
    for j in range(len(row)):
        total += np.float64(row[j]) * np.float64(row[j])
    return total


@kernel
def _to_single(
    rows: np.ndarray,
    scale: float,
    centre: np.ndarray,
    shrink: float,
    single: np.ndarray,
    norms: np.ndarray,
) -> None:
    for r in range(len(rows)):
        for j in range(len(centre)):
            single[r, j] = (rows[r, j] * scale - centre[j]) * shrink
        norms[r] = _squared_norm(single[r, : len(centre)])


@summing_helper
def _squared_distance(query: np.ndarray, row: np.ndarray, scale: float) -> float:
    total = 0.0
    for j in range(len(query)):
        gap = query[j] - row[j] * scale
        total += gap * gap
    return total


@kernel
def _sift(
    products: np.ndarray,
    first: int,
    rows: np.ndarray,
    row_norms: np.ndarray,
    counts: np.ndarray,
    scale: float,
    squared_unit: float,
    margin: float,
    queries: np.ndarray,
    query_norms: np.ndarray,
    distances: np.ndarray,
    indices: np.ndarray,
    ceilings: np.ndarray,
    ceiling_indices: np.ndarray,
    candidates: np.ndarray,
) -> None:
    width = products.shape[1]
    for q in range(len(queries)):
        best, best_indices = distances[q], indices[q]
        # A product plus this is a floor under the squared distance.
        base = query_norms[q] * (1 - margin) - _UNDERFLOW
        # First narrow the field by the ceilings over the distances, which cost nothing to work out.
        for i in range(len(best)):
            ceilings[i] = best[i] / squared_unit
        bound = ceilings[-1]
        n_candidates = 0
        for start in range(0, width, TILE_POINTS):
            near = not_above(products, q * width + start, bound - base)
            while near:
                i = start + lowest_bit(near)
                near &= near - 1
                r = first + i
                if r < len(rows):
                    candidates[n_candidates] = i
                    n_candidates += 1
                    slack = 2 * (margin * (query_norms[q] + row_norms[r]) + _UNDERFLOW)
                    ceiling = products[q, i] + base + slack
                    bound = offer(ceilings, ceiling_indices, ceiling, r, counts[r])
        for c in range(n_candidates):
            i = candidates[c]
            if not products[q, i] + base > bound:
                r = first + i
                distance = _squared_distance(queries[q], rows[r], scale)
                offer(best, best_indices, distance, r, counts[r])

"""Means, scales and covariances, each in one pass and without a copy of the table."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ..parallel import map_threads, row_blocks
from ._rows import (
    MIN_PARALLEL_CELLS,
    block_rows,
    centre,
    spread_sample,
    typical_row,
)

#: Widest table whose covariance is decomposed: 800 MB, and minutes of work.
MAX_COVARIANCE_COLUMNS = 10_000
_CONSTANT_COLUMN_SCALE = 1e-3


def _cross_products(block: np.ndarray) -> np.ndarray:
    """``block.T @ block``. BLAS is slow on very short rows, so those are laid side by side."""
    n, d = block.shape
    abreast = 12 // d
    if d > 6 or n < 4096 or not block.flags.c_contiguous:
        return np.asarray(np.dot(block.T, block))
    whole = n - n % abreast
    wide, rest = block[:whole].reshape(-1, abreast * d), block[whole:]
    products = np.dot(wide.T, wide).reshape(abreast, d, abreast, d)
    return np.asarray(products.trace(axis1=0, axis2=2) + np.dot(rest.T, rest))


def _moments(
    X: np.ndarray, n_jobs: int | None, cross: bool, kept: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The mean, and the sums of products (or only of squares) about it, in one pass."""
    if cross and X.shape[1] > MAX_COVARIANCE_COLUMNS:
        raise ValueError(
            f"X has {X.shape[1]:,} columns; a covariance is limited to "
            f"{MAX_COVARIANCE_COLUMNS:,}. Select or combine columns first."
        )
    # Sums about a typical row lose nothing to a large offset, and are exactly 0 for a constant.
    few = spread_sample(X, 255)
    if kept is not None:
        few = np.concatenate([few[spread_sample(kept, 255)], X[[np.argmax(kept)]]])
    origin = typical_row(few)
    blocks = row_blocks(len(X), block_rows(*X.shape))
    ones = np.ones(blocks[0].stop)

    def accumulate(share: list[slice]) -> tuple[Any, Any]:
        sums = products = 0.0  # arrays after the first block
        space = np.empty(len(ones) * X.shape[1])
        for rows in share:
            block = centre(X[rows], origin, space)
            if kept is not None:
                block[np.flatnonzero(~kept[rows])] = 0
            # For a small result, `@` would keep the interpreter lock, and `dot` does not.
            sums += np.dot(ones[: len(block)], block)
            products += _cross_products(block) if cross else np.einsum("ij,ij->j", block, block)
        return sums, products

    # A fixed number of shares keeps the order of additions the same at any thread count.
    # Each holds a d x d sum, so a wide table gets one share and BLAS's own threads.
    count = 8 if X.size >= MIN_PARALLEL_CELLS and X.shape[1] <= 256 else 1
    parts = map_threads(accumulate, [blocks[first::count] for first in range(count)], n_jobs)
    n = len(X) if kept is None else np.count_nonzero(kept)
    shift = sum(part[0] for part in parts) / n
    products: Any = sum(part[1] for part in parts)
    products -= n * (np.outer(shift, shift) if cross else shift**2)
    return origin + shift, products


def usable_scale(spread: np.ndarray, location: np.ndarray) -> np.ndarray:
    """``spread``, with each constant column given a small positive scale.

    That scale is a thousandth of the narrowest other column's. A change in such a column then
    stands out, and the result still does not depend on the table's units or offset.
    """
    varies = spread > 4 * np.finfo(np.float64).eps * np.abs(location)
    narrowest = spread[varies].min() if varies.any() else 1.0
    # Far from zero, the last bit of a constant must not count as a change either.
    floor = np.maximum(_CONSTANT_COLUMN_SCALE * narrowest, 1e-10 * np.abs(location))
    return np.where(varies, spread, floor)


def mean_and_scale(X: np.ndarray, n_jobs: int | None = 1) -> tuple[np.ndarray, np.ndarray]:
    """Each column's mean and population standard deviation (see ``usable_scale`` for constants).

    >>> mean_and_scale(np.array([[1.0, 5.0], [3.0, 5.0]]))
    (array([2., 5.]), array([1.   , 0.001]))
    """
    mean, squares = _moments(X, n_jobs, cross=False)
    return mean, usable_scale(np.sqrt(np.maximum(squares, 0) / len(X)), mean)


def standardise(X: np.ndarray, mean: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """``(X - mean) / scale`` as a new float64 array."""
    Z = centre(X, mean)
    Z /= scale
    return Z


class Moments(NamedTuple):
    """A table's column means and scales, and the covariance (n - 1) of its standardised form."""

    mean: np.ndarray
    scale: np.ndarray
    covariance: np.ndarray


def standardised_moments(X: np.ndarray, n_jobs: int | None = 1) -> Moments:
    """The first two moments of ``X``, in one pass and without a copy of it."""
    mean, products = _moments(X, n_jobs, cross=True)
    scale = usable_scale(np.sqrt(np.maximum(np.diag(products), 0) / len(X)), mean)
    return Moments(mean, scale, _covariance(products, scale, len(X)))


def moments_in_units(
    X: np.ndarray, scale: np.ndarray, kept: np.ndarray | None = None, n_jobs: int | None = 1
) -> tuple[np.ndarray, np.ndarray]:
    """The mean of the rows in the mask ``kept``, and their covariance in units of ``scale``."""
    mean, products = _moments(X, n_jobs, cross=True, kept=kept)
    n = len(X) if kept is None else int(np.count_nonzero(kept))
    return mean, _covariance(products, scale, n)


def _covariance(products: np.ndarray, scale: np.ndarray, n_rows: int) -> np.ndarray:
    products /= scale * max(n_rows - 1, 1)
    products /= scale[:, None]
    return products

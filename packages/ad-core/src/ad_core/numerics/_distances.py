"""How far rows lie along given directions."""

from __future__ import annotations

import numpy as np

from ..parallel import map_threads, row_blocks
from ._rows import (
    MIN_PARALLEL_CELLS,
    block_rows,
    centre,
)
from ._whitening import (
    ThinMatrix,
)


def projections(X: np.ndarray, origin: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """``(X - origin) @ basis``, transposed: a row per direction, so sums run over rows."""
    if len(X) < 256:
        return np.asarray(basis.T @ centre(X, origin).T)
    # Two arrays would go back to the system after each block, which can double the time.
    space = np.empty(X.size + len(X) * basis.shape[1])
    result = space[X.size :].reshape(basis.shape[1], len(X))
    return np.asarray(np.matmul(basis.T, centre(X, origin, space).T, out=result))


def squared_projections(X: np.ndarray, origin: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """The square of each of the ``projections``."""
    squares = projections(X, origin, basis)
    squares *= squares
    return squares


def squared_distances(
    X: np.ndarray,
    origin: np.ndarray,
    basis: np.ndarray,
    n_jobs: int | None = 1,
    weights: np.ndarray | None = None,
) -> np.ndarray:
    """The squared length of each row of ``(X - origin) @ basis``, computed in blocks.

    With (groups, directions) ``weights``, one pass gives a weighted sum for each group.
    """
    summing = np.ones(basis.shape[1]) if weights is None else weights
    distances = np.empty((*summing.shape[:-1], len(X)))

    def fill(rows: slice) -> None:
        distances[..., rows] = summing @ squared_projections(X[rows], origin, basis)

    # Several groups' results take most of a narrow table's size, so their blocks are smaller.
    blocks = row_blocks(len(X), block_rows(*X.shape) // (1 if weights is None else len(weights)))
    map_threads(fill, blocks, n_jobs if X.size >= MIN_PARALLEL_CELLS else 1)
    return distances


def quadratic_parts(
    X: np.ndarray, origin: np.ndarray, basis: np.ndarray | ThinMatrix
) -> np.ndarray:
    """Each column's term in ``squared_distances``; a row's terms add up to its distance."""
    centred = centre(X, origin)
    if isinstance(basis, ThinMatrix):
        return np.asarray(centred * basis.apply_and_transpose(centred))
    return np.asarray(centred * ((centred @ basis) @ basis.T))

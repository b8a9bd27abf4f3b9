"""A covariance's directions, and the matrices that make their variances equal."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ._moments import (
    MAX_COVARIANCE_COLUMNS,
)

#: Eigenvalues are raised to this share of the largest: well above rounding, far below real data.
EIGENVALUE_FLOOR = 1e-10


def floored_eigh(
    covariance: np.ndarray, n_rows: int | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Eigenvalues, largest first and raised to a floor, and eigenvectors as columns.

    With the floor, a move along a direction that had no variance scores high but finite.

    Pass the covariance's ``n_rows`` if the eigenvalues will be divided by. With no more rows than
    columns, a direction without variance shows only that rows were lacking, and every row would
    be at the same distance. The floor is then the mean eigenvalue of the directions seen.
    """
    eigenvalues, eigenvectors = np.linalg.eigh(covariance)
    return _floored(eigenvalues[::-1], n_rows), np.ascontiguousarray(eigenvectors[:, ::-1])


def _floored(eigenvalues: np.ndarray, n_rows: int | None) -> np.ndarray:
    floor = EIGENVALUE_FLOOR * (eigenvalues[0] if eigenvalues[0] > 0 else 1.0)
    if n_rows is not None and 1 < n_rows <= len(eigenvalues):
        # Rounding's negative ones would put the floor just under the only eigenvalue of two rows.
        floor = max(floor, np.maximum(eigenvalues, 0).sum() / (n_rows - 1))
    return np.asarray(np.maximum(eigenvalues, floor))


def is_thin(n_rows: int, n_columns: int) -> bool:
    """Whether ``RowSpan`` is quicker than a covariance, and no wider than one may be."""
    return 1 < n_rows < 0.75 * n_columns and n_columns <= MAX_COVARIANCE_COLUMNS


class RowSpan:
    """``floored_eigh`` for fewer ``centred`` rows than columns, without forming a covariance.

    ``will_divide`` stands for that function's ``n_rows``.
    """

    def __init__(self, centred: np.ndarray, will_divide: bool = False) -> None:
        n, d = centred.shape
        variances, mixtures = np.linalg.eigh(centred @ centred.T / (n - 1))
        padded = np.append(variances[::-1], np.zeros(d - n))
        self.eigenvalues = _floored(padded, n if will_divide else None)
        above = self.eigenvalues[:n] > self.eigenvalues[-1]
        mixtures = mixtures[:, ::-1][:, above] / np.sqrt((n - 1) * self.eigenvalues[:n][above])
        self._directions = mixtures.T @ centred

    def eigenvectors(self) -> np.ndarray:
        """All of them, as columns. Those at the floor are any that complete the basis."""
        return np.linalg.qr(self._directions.T, mode="complete")[0]

    def squared_projections(self, centred: np.ndarray) -> np.ndarray:
        """A row for each eigenvector. Those at the floor have no order, so they share alike."""
        rank, d = self._directions.shape
        squares = np.empty((d, len(centred)))
        squares[:rank] = (self._directions @ centred.T) ** 2
        rest = np.einsum("ij,ij->i", centred, centred) - squares[:rank].sum(axis=0)
        squares[rank:] = np.maximum(rest, 0) / (d - rank)
        return squares


def whitening(covariance: np.ndarray, n_rows: int) -> np.ndarray:
    """The matrix that turns centred rows into ones whose length is the Mahalanobis distance.

    With no more rows than columns, ``thin_whitening`` gives the same distances far sooner.
    """
    eigenvalues, eigenvectors = floored_eigh(covariance, n_rows)
    matrix: np.ndarray = eigenvectors / np.sqrt(eigenvalues)
    return matrix


class ThinMatrix(NamedTuple):
    """A square matrix that scales each column, then stretches a few orthonormal ``directions``.

    It is ``(I + directions.T * gains @ directions) / scale[:, None]``, held without forming it.
    """

    scale: np.ndarray
    directions: np.ndarray
    gains: np.ndarray

    def apply(self, rows: np.ndarray) -> np.ndarray:
        """``rows @ self.dense()``."""
        scaled: np.ndarray = rows / self.scale
        scaled += (scaled @ self.directions.T * self.gains) @ self.directions
        return scaled

    def apply_and_transpose(self, rows: np.ndarray) -> np.ndarray:
        """``rows @ self.dense() @ self.dense().T``, at the cost of one ``apply``."""
        stretched_twice = self._replace(gains=(1 + self.gains) ** 2 - 1).apply(rows)
        stretched_twice /= self.scale
        return stretched_twice

    def row_lengths(self) -> np.ndarray:
        """The length of each row of ``self.dense()``."""
        squares = 1 + ((1 + self.gains) ** 2 - 1) @ self.directions**2
        return np.asarray(np.sqrt(squares) / self.scale)

    def dense(self) -> np.ndarray:
        matrix: np.ndarray = self.directions.T * self.gains @ self.directions
        matrix[np.diag_indices(len(matrix))] += 1
        matrix /= self.scale[:, None]
        return matrix


def times(rows: np.ndarray, matrix: np.ndarray | ThinMatrix) -> np.ndarray:
    """``rows @ matrix``, whether the matrix is an array or thin."""
    return matrix.apply(rows) if isinstance(matrix, ThinMatrix) else rows @ matrix


def matrix_to_state(matrix: np.ndarray | ThinMatrix) -> np.ndarray | dict[str, np.ndarray]:
    """A matrix as plain values, for a fitted attribute; ``matrix_from_state`` reverses it."""
    return dict(matrix._asdict()) if isinstance(matrix, ThinMatrix) else matrix


def matrix_from_state(state: np.ndarray | dict[str, np.ndarray]) -> np.ndarray | ThinMatrix:
    """The matrix that ``matrix_to_state`` was given. Nothing is copied."""
    return ThinMatrix(**state) if isinstance(state, dict) else state


def thin_whitening(centred: np.ndarray, ridge: float = 0) -> ThinMatrix:
    """``whitening`` of the covariance of 2 to d ``centred`` rows of d columns, in their own span.

    ``ridge`` is added to each variance.
    """
    n_rows = len(centred)
    factor = centred / np.sqrt(n_rows - 1)
    # All other directions are at the floor, so they need not be found: only those above it shrink.
    width, gram = factor.shape[1], factor @ factor.T
    floor = (np.trace(gram) + ridge * width) / (n_rows - 1) or EIGENVALUE_FLOOR
    eigenvalues, mixtures = np.linalg.eigh(gram)
    above = eigenvalues + ridge > floor
    directions = (mixtures[:, above] / np.sqrt(eigenvalues[above])).T @ factor
    gains = np.sqrt(floor / (eigenvalues[above] + ridge)) - 1
    return ThinMatrix(np.full(width, np.sqrt(floor)), directions, gains)

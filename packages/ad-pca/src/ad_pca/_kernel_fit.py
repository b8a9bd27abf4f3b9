"""The two stages of a kernel PCA reconstruction, each exact and through landmarks.

The embedding takes standardised rows to kernel components. A pre-image takes the first k
components back to standardised rows by kernel ridge regression.
"""

from __future__ import annotations

from typing import Callable, NamedTuple

import numpy as np
from scipy.linalg import lapack, solve_triangular

from ad_core import numerics

Kernel = Callable[[np.ndarray, np.ndarray], np.ndarray]

# A landmark joins a pre-image while it adds this much that the earlier ones do not explain,
# measured against the ridge term.
_ANCHOR_TOLERANCE = 1e-2


class Embedding(NamedTuple):
    """The components of z are ``kernel(z, landmarks) @ projection - offset``."""

    projection: np.ndarray
    offset: np.ndarray
    #: Cumulative share of the kernel's variance, for each component.
    shares: np.ndarray
    #: The training rows' components.
    components: np.ndarray


def _leading(matrix: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray, float]:
    """Up to ``count`` leading eigenpairs that are above rounding, and the sum of all of them."""
    eigenvalues, eigenvectors = np.linalg.eigh(matrix)
    eigenvalues, eigenvectors = np.maximum(eigenvalues[::-1], 0), eigenvectors[:, ::-1]
    real = np.count_nonzero(eigenvalues > numerics.EIGENVALUE_FLOOR * max(eigenvalues[0], 1))
    if real == 0:  # identical rows: one component that is zero everywhere
        return np.ones(1), np.zeros((len(matrix), 1)), 1.0
    count = min(count, int(real))
    return eigenvalues[:count], eigenvectors[:, :count], float(eigenvalues.sum())


def exact_embedding(kernel: Kernel, Z: np.ndarray) -> Embedding:
    """Every row is a landmark."""
    K = kernel(Z, Z)
    means = K.mean(axis=0)
    eigenvalues, eigenvectors, total = _leading(
        K - means - means[:, None] + means.mean(), Z.shape[1]
    )
    projection = (eigenvectors - eigenvectors.mean(axis=0)) / np.sqrt(eigenvalues)
    offset = means @ projection
    return Embedding(projection, offset, np.cumsum(eigenvalues) / total, K @ projection - offset)


def landmark_embedding(kernel: Kernel, Z: np.ndarray, landmarks: np.ndarray) -> Embedding:
    """PCA on Nyström features."""
    root = numerics.inverse_root(kernel(landmarks, landmarks))
    values = kernel(Z, landmarks)
    means = values.mean(axis=0)
    features = (values - means) @ root
    eigenvalues, eigenvectors, captured = _leading(features.T @ features, Z.shape[1])
    # The landmarks miss some variance, but the trace of the centred kernel matrix has it all.
    diagonal = np.concatenate([np.diag(kernel(part, part)) for part in _pieces(Z)])
    total = max(captured, diagonal.sum() - len(Z) * np.sum((means @ root) ** 2))
    projection = root @ eigenvectors
    shares = np.cumsum(eigenvalues) / total
    return Embedding(projection, means @ projection, shares, features @ eigenvectors)


def _pieces(Z: np.ndarray) -> list[np.ndarray]:
    return np.array_split(Z, -(-len(Z) // 64))


def exact_pre_image(kernel: Kernel, T: np.ndarray, Z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(anchors, coefficients), so that ``kernel(t, T[anchors]) @ coefficients`` rebuilds a row."""
    G = kernel(T, T)
    G[np.diag_indices_from(G)] += 1
    return np.arange(len(T)), np.linalg.solve(G, Z)


def landmark_pre_image(
    kernel: Kernel, T: np.ndarray, Z: np.ndarray, candidates: np.ndarray, n_rows: int
) -> tuple[np.ndarray, np.ndarray]:
    """The same from a few of the rows ``candidates``, for a table of ``n_rows`` that T samples.

    The components are few and close together, so this kernel matrix has a low rank. A pivoted
    Cholesky factorisation finds the handful of candidates that span it.
    """
    gram = kernel(T[candidates], T[candidates])
    tolerance = max(_ANCHOR_TOLERANCE / n_rows, numerics.EIGENVALUE_FLOOR * gram.diagonal().max())
    factor, pivots, rank, _ = lapack.dpstrf(gram, tol=tolerance)
    if rank == 0:
        return np.zeros(1, dtype=np.intp), np.zeros((1, Z.shape[1]))
    anchors = pivots[:rank] - 1
    root = solve_triangular(factor[:rank, :rank], np.eye(rank), check_finite=False)
    features = kernel(T, T[candidates[anchors]]) @ root
    ridge = len(T) / n_rows * np.eye(rank)
    system = features.T @ features + ridge
    if len(Z) < Z.shape[1]:  # there are then fewer right-hand sides this way
        return anchors, root @ np.linalg.solve(system, features.T) @ Z
    return anchors, root @ np.linalg.solve(system, features.T @ Z)

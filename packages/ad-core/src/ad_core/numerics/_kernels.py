"""The Gaussian kernel, and features that stand in for it."""

from __future__ import annotations

import numpy as np

from ._whitening import (
    EIGENVALUE_FLOOR,
    floored_eigh,
)


def rbf_kernel(A: np.ndarray, B: np.ndarray, gamma: float) -> np.ndarray:
    """``exp(-gamma * squared distance)`` for each row of ``A`` with each row of ``B``."""
    lengths = [np.einsum("ij,ij->i", rows, rows) for rows in (A, B)]
    values: np.ndarray
    if min(len(A), len(B)) < 2 * A.shape[1]:
        values = A @ B.T
        values *= 2 * gamma
        values -= gamma * lengths[0][:, None]
        values -= gamma * lengths[1]
    else:  # two extra columns put the squared norms into the product, saving those passes
        left = np.column_stack([A, lengths[0], np.ones(len(A))])
        values = left @ (gamma * np.column_stack([2 * B, -np.ones(len(B)), -lengths[1]])).T
    # Rounding can leave a large positive exponent for two equal rows far from 0.
    np.minimum(values, 0, out=values)
    return np.exp(values, out=values)


def inverse_root(gram: np.ndarray) -> np.ndarray:
    """The matrix that turns kernel values against landmarks into features (Nyström's method).

    ``gram`` is the landmarks' own kernel matrix; its directions at the floor are left out.
    """
    eigenvalues, eigenvectors = floored_eigh(gram)
    kept = eigenvalues > 2 * EIGENVALUE_FLOOR * eigenvalues[0]
    root: np.ndarray = eigenvectors[:, kept] / np.sqrt(eigenvalues[kept])
    return root

"""Kernel PCA reconstruction error, as Ma Xiao scripted it in 2018.

A re-creation from the method's description, not the author's file.
The script called scikit-learn's KernelPCA, whose pre-image has changed between releases, so the
steps are spelt out here.

Faults kept:
- The kernel matrix is decomposed anew for every number of components: O(d n^3) time, O(n^2) memory.
- Only the table that it is given can be scored.
"""

from __future__ import annotations

import numpy as np
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.preprocessing import KernelCenterer, StandardScaler

from .steps import row_norms


def _kernel(rows: np.ndarray, name: str, gamma: float) -> np.ndarray:
    return pairwise_kernels(rows, metric=name, filter_params=True, gamma=gamma, degree=3, coef0=1)


def _fit(Z: np.ndarray, kernel: str, gamma: float) -> tuple[np.ndarray, np.ndarray]:
    """The eigenvalues of the centred kernel matrix, largest first, and the kernel components."""
    centred = KernelCenterer().fit_transform(_kernel(Z, kernel, gamma))
    eigenvalues, eigenvectors = np.linalg.eigh(centred)
    eigenvalues = np.maximum(eigenvalues[::-1], 0)
    return eigenvalues, eigenvectors[:, ::-1] * np.sqrt(eigenvalues)


def kernel_pca_scores(X: np.ndarray, kernel: str = "rbf") -> np.ndarray:
    Z = StandardScaler().fit_transform(X)
    n, d = Z.shape
    eigenvalues, _ = _fit(Z, kernel, 1 / d)
    explained = np.cumsum(eigenvalues) / eigenvalues.sum()
    scores = np.zeros(n)
    for k in range(1, d + 1):
        _, components = _fit(Z, kernel, 1 / d)
        G = _kernel(components[:, :k], kernel, 1 / d)
        reconstruction = G @ np.linalg.solve(G + np.eye(n), Z)
        scores += explained[k - 1] * row_norms(Z - reconstruction)
    return scores

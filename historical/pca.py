"""PCA reconstruction error (Veeramachaneni et al., 2016), as Ma Xiao scripted it in 2018.

A re-creation from the method's description, not the author's file.

Faults kept:
- The decomposition is repeated for every number of components.
- Only the table that it is given can be scored.
- With one column, every score is zero.
"""

import numpy as np
from sklearn.decomposition import PCA
from sklearn.preprocessing import StandardScaler

from .steps import row_norms


def pca_scores(X: np.ndarray) -> np.ndarray:
    """The scikit-learn form."""
    Z = StandardScaler().fit_transform(X)
    explained = np.cumsum(PCA(svd_solver="full").fit(Z).explained_variance_ratio_)
    scores = np.zeros(len(Z))
    for k, weight in enumerate(explained, start=1):
        pca = PCA(n_components=k, svd_solver="full")
        scores += weight * row_norms(Z - pca.inverse_transform(pca.fit_transform(Z)))
    return scores


def pca_scores_svd(X: np.ndarray) -> np.ndarray:
    """The NumPy form."""
    Z = StandardScaler().fit_transform(X)
    eigenvalues = np.linalg.svd(Z, compute_uv=False) ** 2 / (len(Z) - 1)
    scores = np.zeros(len(Z))
    for k, weight in enumerate(np.cumsum(eigenvalues) / eigenvalues.sum(), start=1):
        left, singular, right = np.linalg.svd(Z, full_matrices=False)
        scores += weight * row_norms(Z - (left[:, :k] * singular[:k]) @ right[:k])
    return scores

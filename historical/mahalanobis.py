"""Mahalanobis distance and its PCA-space form, as Ma Xiao scripted them in 2018.

A re-creation from the method's description, not the author's file.

Faults kept:
- A singular covariance breaks both: one cannot invert it, and the other divides by zero.
- Only the table that it is given can be scored.
"""

import numpy as np
from sklearn.decomposition import PCA
from sklearn.preprocessing import StandardScaler


def mahalanobis_distances(X: np.ndarray) -> np.ndarray:
    mean = X.mean(axis=0)
    precision = np.linalg.inv(np.atleast_2d(np.cov(X, rowvar=False)))
    return np.apply_along_axis(lambda x: np.sqrt((x - mean) @ precision @ (x - mean)), 1, X)


def pca_space_scores(X: np.ndarray) -> np.ndarray:
    """The square of the distance, as a sum over principal components."""
    Z = StandardScaler().fit_transform(X)
    pca = PCA(svd_solver="full").fit(Z)
    return np.apply_along_axis(
        lambda z: np.sum((pca.components_ @ z) ** 2 / pca.explained_variance_), 1, Z
    )

"""The principal component classifier (Shyu et al., 2003), as Ma Xiao scripted it in 2018.

A re-creation from the method's description, not the author's file.

Faults kept, each marked where it happens:
- With no eigenvalue below 0.2, all the components count as minor.
- Rows are not centred again after trimming.
- A zero eigenvalue divides by zero.
"""

from __future__ import annotations

import math

import numpy as np
from sklearn.decomposition import PCA
from sklearn.preprocessing import StandardScaler

from .mahalanobis import mahalanobis_distances


class RobustPCC:
    def __init__(self, X: np.ndarray, gamma: float = 0.005, percentile: float = 98.99) -> None:
        self.scaler = StandardScaler().fit(X)
        Z = self.scaler.transform(X)
        self.trimmed_rows = np.argsort(-mahalanobis_distances(Z))[: math.ceil(gamma * len(Z))]
        kept = np.delete(Z, self.trimmed_rows, axis=0)

        pca = PCA(svd_solver="full").fit(kept)
        self.eigenvalues, self.eigenvectors = pca.explained_variance_, pca.components_
        self.n_major = int(np.argmax(np.cumsum(pca.explained_variance_ratio_) >= 0.5)) + 1
        self.n_minor = int(np.sum(self.eigenvalues < 0.2))
        self.thresholds = [np.percentile(group, percentile) for group in self._deviations(kept)]

    def _deviation(self, Z: np.ndarray, group: slice) -> np.ndarray:
        def of_row(z: np.ndarray) -> float:
            total = 0.0
            for vector, value in zip(self.eigenvectors[group], self.eigenvalues[group]):
                # Faults: z is centred on all the rows, not the kept ones; value may be zero.
                total += np.dot(z, vector) ** 2 / value
            return total

        return np.apply_along_axis(of_row, 1, Z)

    def _deviations(self, Z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        major = slice(None, self.n_major)
        minor = slice(-self.n_minor, None)  # Fault: [-0:] is everything.
        return self._deviation(Z, major), self._deviation(Z, minor)

    def deviations(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The major and the minor deviation of each row."""
        return self._deviations(self.scaler.transform(X))

    def predict(self, X: np.ndarray) -> np.ndarray:
        """1 for a row with either deviation above its threshold, else 0."""
        major, minor = self.deviations(X)
        return ((major > self.thresholds[0]) | (minor > self.thresholds[1])).astype(int)

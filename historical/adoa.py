"""ADOA (Zhang et al., 2018), as Ma Xiao scripted it in 2018.

A re-creation from the method's description, not the author's files.

Faults kept, each marked where it happens:
- The cluster centres are sorted column by column, which scrambles them.
- A given beta is ignored.
- The search for beta can run off the end.
- Fewer than 8 known anomalies, or ones that are all equal, crash the clustering.
- New rows cannot be scored.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn import metrics
from sklearn.cluster import DBSCAN, Birch, KMeans, SpectralClustering
from sklearn.ensemble import IsolationForest
from sklearn.preprocessing import StandardScaler, minmax_scale

# scikit-learn misspelt the name until 0.21.
_calinski_harabasz = getattr(metrics, "calinski_harabasz_score", None) or (
    metrics.calinski_harabaz_score
)


def cluster_centres(anomalies: np.ndarray, method: str = "kmeans", seed: int = 0) -> np.ndarray:
    """The centres of the best clustering into 2 to 7 clusters. DBSCAN finds its own number."""
    models = {
        "kmeans": [KMeans(k, n_init=10, random_state=seed) for k in range(2, 8)],
        "spectral": [SpectralClustering(k, random_state=seed) for k in range(2, 8)],
        "birch": [Birch(n_clusters=k) for k in range(2, 8)],
        "dbscan": [DBSCAN()],
    }[method]
    # Fault: seven clusters cannot be made, or scored, from fewer than eight rows.
    candidates = [model.fit_predict(anomalies) for model in models]
    labels = max(candidates, key=lambda labels: _calinski_harabasz(anomalies, labels))
    return np.array([anomalies[labels == label].mean(axis=0) for label in np.unique(labels)])


class ADOA:
    """Call `predict_proba` for each unlabelled row's probability of being an anomaly."""

    def __init__(
        self,
        anomalies: np.ndarray,
        unlabelled: np.ndarray,
        classifier: Any,
        clustering: str = "kmeans",
        theta: float = 0.85,
        alpha: float | None = None,
        beta: float | None = None,
        seed: int = 0,
    ) -> None:
        self.Z = StandardScaler().fit_transform(np.vstack([anomalies, unlabelled]))
        self.n_known = len(anomalies)
        self.classifier, self.clustering, self.seed = classifier, clustering, seed
        self.theta, self.alpha, self.beta = theta, alpha, beta

    def centres(self) -> np.ndarray:
        centres = cluster_centres(self.Z[: self.n_known], self.clustering, self.seed)
        return np.sort(centres, axis=0)  # Fault: each column is sorted on its own.

    def isolation_scores(self) -> np.ndarray:
        forest = IsolationForest(n_estimators=100, contamination=0.1, random_state=self.seed)
        return -forest.fit(self.Z).score_samples(self.Z)

    def total_scores(self) -> np.ndarray:
        centres = self.centres()

        def similarity(z: np.ndarray) -> float:
            return np.exp(-min([np.sum((z - centre) ** 2) for centre in centres]) / len(z))

        isolated = minmax_scale(self.isolation_scores())
        similar = minmax_scale(np.apply_along_axis(similarity, 1, self.Z))
        return self.theta * isolated + (1 - self.theta) * similar

    def training_set(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Row numbers in `Z` (the known anomalies come first), their labels and their weights."""
        scores = self.total_scores()
        alpha = scores[: self.n_known].mean() if self.alpha is None else self.alpha
        beta, percentile = np.median(scores), 45  # Fault: self.beta is never read.
        while beta >= alpha:
            beta = np.percentile(scores, percentile)  # Fault: this raises once it is below 0.
            percentile -= 5

        known, unlabelled = np.split(np.arange(len(scores)), [self.n_known])
        potential = unlabelled[scores[unlabelled] >= alpha]
        normal = unlabelled[scores[unlabelled] <= beta]
        highest, lowest = scores.max(), scores.min()
        weights = np.r_[
            np.ones(len(known)),
            scores[potential] / highest,
            (highest - scores[normal]) / (highest - lowest),
        ]
        labels = np.r_[np.ones(len(known) + len(potential), int), np.zeros(len(normal), int)]
        return np.r_[known, potential, normal], labels, weights

    def predict_proba(self) -> np.ndarray:
        rows, labels, weights = self.training_set()
        self.classifier.fit(self.Z[rows], labels, sample_weight=weights)
        # Fault: the scaler is gone, so only the rows given at the start can be scored.
        return self.classifier.predict_proba(self.Z[self.n_known :])[:, 1]

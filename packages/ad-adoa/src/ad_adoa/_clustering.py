"""Clustering the known anomalies, with the number of clusters chosen for the user."""

from __future__ import annotations

import warnings
from typing import Any, Iterator

import numpy as np
from scipy.spatial.distance import pdist, squareform
from sklearn.cluster import DBSCAN, Birch, KMeans, SpectralClustering

from ad_core import compat, numerics

from ._selection import nearest_centres

METHODS = ("kmeans", "spectral", "birch", "dbscan")

_MOST_CLUSTERS = 7
# Spectral clustering and DBSCAN need memory for every pair of rows.
_MOST_ROWS = 1000
_KMEANS_STARTS = 3


def cluster(
    Z: np.ndarray, method: str, n_clusters: int | None, random: np.random.RandomState
) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's cluster and the clusters' centres.

    Of the candidates with 2 to 7 clusters, the best by Calinski-Harabasz score wins. Where there is
    none, as with one or two rows, all form one cluster. Rows that were not sampled, and those that
    DBSCAN calls noise, join the nearest centre.
    """
    sampled = numerics.landmarks(len(Z), _MOST_ROWS, random)
    sample = Z[sampled]
    best_score, best = -np.inf, np.zeros(len(sample), np.intp)
    for model in _candidates(sample, method, n_clusters, random.randint(2**31 - 1)):
        with warnings.catch_warnings():
            # They warn of finding fewer clusters than asked for, or ones that are far apart.
            warnings.simplefilter("ignore", UserWarning)
            labels = model.fit_predict(sample)
        found = len(np.unique(labels[labels >= 0]))
        if n_clusters is not None and method != "dbscan":
            best = labels
        elif 2 <= found <= _MOST_CLUSTERS:
            score = _separation(sample, labels)
            if score > best_score * (1 + 1e-6):  # on a tie, the earlier candidate stays
                best_score, best = score, labels

    names = np.unique(best[best >= 0])
    centres = np.array([sample[best == name].mean(axis=0) for name in names])
    labels = nearest_centres(Z, centres)[0]
    labels[sampled[best >= 0]] = names.searchsorted(best[best >= 0])
    return labels, centres


def _separation(Z: np.ndarray, labels: np.ndarray) -> float:
    """The Calinski-Harabasz score. Noise counts as one more cluster, so that it is not free."""
    # scikit-learn gives 1, nearly the worst score, to clusters with no spread at all.
    if all(np.ptp(Z[labels == name], axis=0).max() == 0 for name in np.unique(labels)):
        return np.inf
    return compat.calinski_harabasz_score(Z, labels)


def _candidates(Z: np.ndarray, method: str, n_clusters: int | None, seed: int) -> Iterator[Any]:
    if method == "dbscan":
        # It takes a radius instead of a count. Try some that link more and more of the rows.
        gaps = squareform(pdist(Z))
        gaps[gaps == 0] = np.inf
        nearest = gaps.min(axis=1)
        if np.isfinite(nearest).all():
            radii = np.r_[np.percentile(nearest, [25, 50, 75, 90, 100]), 2 * nearest.max()]
            for radius in np.unique(radii):
                yield DBSCAN(eps=radius * (1 + 1e-6), min_samples=2)
        return
    most = min(len(Z) - 1, len(np.unique(Z, axis=0)))
    counts = range(2, _MOST_CLUSTERS + 1) if n_clusters is None else [min(n_clusters, most)]
    for count in (count for count in counts if 2 <= count <= most):
        if method == "kmeans":
            yield KMeans(count, n_init=_KMEANS_STARTS, random_state=seed)
        elif method == "spectral":
            yield SpectralClustering(count, gamma=1 / Z.shape[1], n_init=3, random_state=seed)
        else:
            yield Birch(n_clusters=count, threshold=0.5)

"""ADRank v1: whole clusters are held out, and stand in for anomalies."""

from __future__ import annotations

import math
from typing import Iterator

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.cluster import MiniBatchKMeans
from sklearn.decomposition import PCA
from sklearn.preprocessing import StandardScaler

from ad_adrank._ranking.draws import Draw, Trial

SELECTIONS = ("composite", "smallest", "random")
N_DRAWS = 40

# These are the method's definition, and are never tuned.
_CLUSTER_COUNTS = (30, 50)
_ROWS_PER_CLUSTER = 20
_COMPONENTS = 16
_NEAREST_CENTROIDS = 3
_ANOMALY_SHARE, _FEWEST_ANOMALIES = 0.05, 20


def cluster_trials(X: np.ndarray, selection: str, n_draws: int, seed: int) -> Iterator[Trial]:
    """One trial for each draw, half of them from each clustering."""
    random = np.random.RandomState(seed)
    components = min(*X.shape, _COMPONENTS)
    Z = PCA(components, svd_solver="full").fit_transform(StandardScaler().fit_transform(X))
    wanted = max(_FEWEST_ANOMALIES, _ANOMALY_SHARE * len(X))
    for k, count in zip(_CLUSTER_COUNTS, (n_draws - n_draws // 2, n_draws // 2)):
        pool = _candidate_clusters(Z, min(k, len(X) // _ROWS_PER_CLUSTER), selection, seed)
        for _ in range(count):
            shuffled = [pool[position] for position in random.permutation(len(pool))]
            enough = np.searchsorted(np.cumsum([len(members) for members in shuffled]), wanted) + 1
            anomalies = np.concatenate(shuffled[:enough])
            others = random.permutation(np.setdiff1d(np.arange(len(X)), anomalies))
            normals, training = np.split(others, [len(others) // 5])
            if len(normals):  # else the clusters drawn are nearly the whole table
                draw = Draw(f"K={k}", np.arange(len(anomalies)))
                yield Trial(X, training, np.concatenate([anomalies, normals]), [draw])


def _candidate_clusters(Z: np.ndarray, k: int, selection: str, seed: int) -> list[np.ndarray]:
    """The members of each cluster that may be drawn."""
    kmeans = MiniBatchKMeans(k, batch_size=1024, n_init=3, random_state=seed)
    labels = kmeans.fit_predict(Z)
    used, labels, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    chosen = np.arange(len(used))
    if selection != "random" and len(used) > 1:
        likeness = -sizes
        if selection == "composite":
            likeness = _composite(Z, labels, sizes, kmeans.cluster_centers_[used])
        chosen = np.argsort(-likeness, kind="stable")[: math.ceil(len(used) / 4)]
    return [np.flatnonzero(labels == label) for label in chosen]


def _composite(
    Z: np.ndarray, labels: np.ndarray, sizes: np.ndarray, centres: np.ndarray
) -> np.ndarray:
    """How small, isolated and sparse each cluster is."""
    isolation = np.sort(cdist(centres, centres), axis=1)[:, 1 : 1 + _NEAREST_CENTROIDS].mean(axis=1)
    sparseness = np.bincount(labels, np.linalg.norm(Z - centres[labels], axis=1)) / sizes
    terms = (1 - sizes / len(Z), isolation, sparseness)
    return np.mean([(term - term.min()) / (np.ptp(term) or 1) for term in terms], axis=0)

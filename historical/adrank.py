"""ADRank v1 (github.com/ApartsinProjects/ADRank): rank PyOD's ten detectors without labels.

A re-creation from the method's description, not the authors' files. Where the description is open:
a cluster's third term rises with its members' mean distance to their centroid, the top quartile is
rounded up, and a draw that runs out of clusters keeps what it has.

Faults kept:
- Real anomalies stay in the training set and among the held-out normals.
- Every detector is fitted again for each of the 40 draws, on all the rows.
"""

from __future__ import annotations

import math
from typing import Any, Callable

import numpy as np
from scipy.stats import rankdata
from sklearn.cluster import MiniBatchKMeans
from sklearn.decomposition import PCA
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import StandardScaler


def pyod_ten(seed: int) -> dict[str, Any]:
    from pyod.models import cblof, copod, ecod, hbos, iforest, knn, loda, lof, ocsvm, pca

    models = {
        "IForest": iforest.IForest(),
        "LOF": lof.LOF(),
        "KNN": knn.KNN(),
        "OCSVM": ocsvm.OCSVM(),
        "ECOD": ecod.ECOD(),
        "COPOD": copod.COPOD(),
        "HBOS": hbos.HBOS(),
        "PCA": pca.PCA(),
        "CBLOF": cblof.CBLOF(),
        "LODA": loda.LODA(),
    }
    for model in models.values():
        if "random_state" in model.get_params():
            model.set_params(random_state=seed)
    return models


def min_max(values: list[float]) -> np.ndarray:
    span = max(values) - min(values)
    return (np.array(values) - min(values)) / (span if span > 0 else 1)


def anomaly_likeness(Z: np.ndarray, clusters: list[np.ndarray], centres: np.ndarray) -> np.ndarray:
    smallness, isolation, sparseness = [], [], []
    for members, centre in zip(clusters, centres):
        smallness.append(1 - len(members) / len(Z))
        isolation.append(np.sort(np.linalg.norm(centres - centre, axis=1))[1:4].mean())
        sparseness.append(np.linalg.norm(Z[members] - centre, axis=1).mean())
    return (min_max(smallness) + min_max(isolation) + min_max(sparseness)) / 3


def pseudo_aurocs(
    X: np.ndarray,
    selection: str = "composite",
    draws_per_k: int = 20,
    seed: int = 0,
    panel: Callable[[int], dict[str, Any]] = pyod_ten,
) -> dict[str, list[float]]:
    """Each detector's AUROC on each draw's pseudo-anomalies; NaN where it crashed."""
    n, d = X.shape
    random = np.random.RandomState(seed)
    Z = PCA(min(d, 16), svd_solver="full").fit_transform(StandardScaler().fit_transform(X))
    results: dict[str, list[float]] = {name: [] for name in panel(seed)}
    for k in (30, 50):
        kmeans = MiniBatchKMeans(min(k, n // 20), batch_size=1024, n_init=3, random_state=seed)
        labels = kmeans.fit_predict(Z)
        used = np.unique(labels)
        clusters = [np.flatnonzero(labels == label) for label in used]
        if selection == "smallest":
            likeness = -np.array([len(members) for members in clusters])
        else:
            likeness = anomaly_likeness(Z, clusters, kmeans.cluster_centers_[used])
        pool = np.argsort(-likeness, kind="stable")[: math.ceil(len(clusters) / 4)]
        if selection == "random":
            pool = np.arange(len(clusters))

        for _ in range(draws_per_k):
            pseudo: list[int] = []
            for cluster in random.permutation(pool):
                if len(pseudo) < max(20, 0.05 * n):
                    pseudo.extend(clusters[cluster])
            others = random.permutation(np.setdiff1d(np.arange(n), pseudo))
            held_out, training = others[: len(others) // 5], others[len(others) // 5 :]
            truth = [1] * len(pseudo) + [0] * len(held_out)
            for name, model in panel(seed).items():
                try:
                    scores = model.fit(X[training]).decision_function(X[[*pseudo, *held_out]])
                    results[name].append(roc_auc_score(truth, scores))
                except ValueError:
                    results[name].append(math.nan)
    return results


def aggregate(results: dict[str, list[float]], how: str = "mean") -> dict[str, float]:
    """One number for each detector that never crashed, by "mean", "borda" or "variance"."""
    names = [name for name in results if not np.isnan(results[name]).any()]
    draws = np.array([results[name] for name in names]).T
    if how == "borda":
        totals = np.mean([rankdata(draw) - 1 for draw in draws], axis=0)
    elif how == "variance":
        totals = np.average(draws, axis=0, weights=[draw.var() for draw in draws])
    else:
        totals = draws.mean(axis=0)
    return dict(zip(names, totals))

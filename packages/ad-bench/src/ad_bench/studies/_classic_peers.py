"""The peers of the classic detectors, each set to the same method and given every core."""

from __future__ import annotations

import importlib
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sklearn.preprocessing import StandardScaler

from ad_core.parallel import thread_count

from .. import Table, detector_from_spec

OURS = "ad"
LARGE_SVM_ROWS = 50_000

# ECOD and COPOD also take n_jobs, but it starts processes for each call and slows them down.
_THREADED = ("iforest", "lof", "knn")


def pyod_peer(name: str, every_core: bool = True) -> Any:
    """PyOD's model for our detector ``name``, at its defaults."""
    module = importlib.import_module(f"pyod.models.{name}")
    model = getattr(module, "IForest" if name == "iforest" else name.upper())
    seeded = {"random_state": 0} if name in ("iforest", "loda", "cblof") else {}
    return model(**seeded, **({"n_jobs": -1} if every_core and name in _THREADED else {}))


def large_svm_table(table: Table) -> np.ndarray:
    """Random rows of the table, standardised so that PyOD solves the problem that we do."""
    X = table.whole()[0]
    rows = np.random.default_rng(0).permutation(len(X))[:LARGE_SVM_ROWS]
    return np.asarray(StandardScaler().fit_transform(X[rows]))


def _ours(name: str, X: np.ndarray) -> object:
    return detector_from_spec(name).fit(X).train_scores_


def _pyod(name: str, X: np.ndarray) -> object:
    return pyod_peer(name).fit(X).decision_scores_


def _sklearn_forest(X: np.ndarray) -> object:
    from joblib import parallel_config
    from sklearn.ensemble import IsolationForest

    forest = IsolationForest(random_state=0).fit(X)  # threads only slow its small trees' growth
    with parallel_config("threading", n_jobs=-1):  # its scoring takes its threads from here
        return forest.score_samples(X)


def _isotree(X: np.ndarray) -> object:
    from isotree import IsolationForest

    forest = IsolationForest(
        ndim=1, ntrees=100, sample_size=min(256, len(X)), missing_action="fail", nthreads=-1
    )
    return forest.fit(X).predict(X)


def _coniferest(X: np.ndarray) -> object:
    from coniferest.isoforest import IsolationForest

    forest = IsolationForest(n_trees=100, n_subsamples=256, n_jobs=thread_count(-1), random_seed=0)
    return forest.fit(X).score_samples(X)


def _sklearn_lof(X: np.ndarray) -> object:
    from sklearn.neighbors import LocalOutlierFactor

    return LocalOutlierFactor(n_neighbors=20, n_jobs=-1).fit(X).negative_outlier_factor_


def _sklearn_knn(X: np.ndarray) -> object:
    from sklearn.neighbors import NearestNeighbors

    return NearestNeighbors(n_neighbors=5, n_jobs=-1).fit(X).kneighbors()[0][:, -1]


def contestants(name: str) -> dict[str, Callable[[np.ndarray], object]]:
    """Functions that fit and return the training scores: ours first, then each peer's."""
    pyod = {"PyOD": partial(_pyod, name)}
    peers: dict[str, dict[str, Any]] = {
        "iforest": {
            "scikit-learn": _sklearn_forest,
            "isotree": _isotree,
            "coniferest": _coniferest,
        },
        "lof": {"scikit-learn": _sklearn_lof, **pyod},
        "knn": {"scikit-learn": _sklearn_knn, **pyod},
    }
    return {OURS: partial(_ours, name), **peers.get(name, pyod)}

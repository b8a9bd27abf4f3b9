"""Each detector's peers, set to the same method where they have it, and given every core."""

from __future__ import annotations

import importlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from sklearn.preprocessing import StandardScaler

from ad_core.parallel import thread_count

from .. import Table

LARGE_SVM_ROWS = 50_000
#: Imported once for all the child processes that run peers.
SLOW_IMPORTS = ("pyod.models.iforest", "pulearn", "isotree", "coniferest.isoforest", __name__)

# ECOD and COPOD also take n_jobs, but it starts processes for each call and slows them down.
_THREADED = ("iforest", "lof", "knn")
# Below this many rows, threads cost PyOD and scikit-learn more than they save.
_THREADED_ROWS = 5000


@dataclass(frozen=True)
class Peer:
    """Another library's model. `build` takes the number of threads that it should use."""

    label: str
    build: Callable[[int], Any]
    #: The method that scores new rows, if there is one.
    scoring: str | None = "decision_function"
    #: The attribute that holds the training scores, if fitting leaves them.
    trained: str | None = None
    #: The bytes that it needs for (rows, columns), if that can be more than a machine has.
    memory: Callable[[int, int], int] | None = None

    def unfitted(self, n_rows: int) -> Any:
        return self.build(thread_count(-1) if n_rows >= _THREADED_ROWS else 1)

    def fit(self, X: np.ndarray, known: np.ndarray | None = None) -> tuple[Any, np.ndarray]:
        """The fitted model and its training scores."""
        model = self.unfitted(len(X))
        model.fit(*([X] if known is None else [X, known.astype(int)]))
        return model, getattr(model, self.trained) if self.trained else self.score(model, X)

    def score(self, model: Any, X: np.ndarray) -> Any:
        method = getattr(model, str(self.scoring))
        if self.scoring != "score_samples" or len(X) < _THREADED_ROWS:
            return method(X)
        from joblib import parallel_config

        # scikit-learn's forest takes the threads for its scoring from here.
        with parallel_config("threading", n_jobs=-1):
            return method(X)


def _model(path: str, *arguments: Any, **params: Any) -> Any:
    module, name = path.rsplit(".", 1)
    return getattr(importlib.import_module(module), name)(*arguments, **params)


def pyod_model(name: str, threads: int = -1) -> Any:
    """PyOD's model from its module ``name``, at its defaults."""
    title = {"iforest": "IForest", "ts_od": "TimeSeriesOD"}.get(name, name.upper())
    seeded = {"random_state": 0} if name in ("iforest", "loda", "cblof") else {}
    threaded = {"n_jobs": threads} if name in _THREADED else {}
    return _model(f"pyod.models.{name}.{title}", **seeded, **threaded)


def large_svm_table(table: Table) -> np.ndarray:
    """Random rows of the table, standardised so that PyOD solves the problem that we do."""
    X = table.whole()[0]
    rows = np.random.default_rng(0).permutation(len(X))[:LARGE_SVM_ROWS]
    return np.asarray(StandardScaler().fit_transform(X[rows]))


def pulearn_bagging(**params: Any) -> Any:
    """It stays on its default of one core: its jobs are processes, which copy the table."""
    tree = _model("sklearn.tree.DecisionTreeClassifier")
    settings = {"n_estimators": 100, "max_samples": 10, "random_state": 0, **params}
    return _model("pulearn.BaggingPuClassifier", tree, **settings)


def _standardised(model: Any) -> Any:
    return _model("sklearn.pipeline.make_pipeline", StandardScaler(), model)


def _logistic(**params: Any) -> Any:
    return _model("sklearn.linear_model.LogisticRegression", **params)


def _elkan_noto(threads: int) -> Any:
    # At its default share of 0.1, it often holds out none of the known rows, and fails.
    settings = {"hold_out_ratio": 0.2, "random_state": 0}
    return _model("pulearn.ElkanotoPuClassifier", _standardised(_logistic()), **settings)


class _Script:
    """A method of `historical/`, with logistic regression. It scores its own input only."""

    def __init__(self, name: str, threads: int) -> None:
        self.name = name

    def fit(self, X: np.ndarray, y: np.ndarray) -> None:
        known = y == 1
        if self.name != "spy":
            path = f"historical.{self.name}.{self.name.upper()}"
            self.scores_ = _model(path, X[known], X[~known], _logistic()).predict_proba()
            return
        from historical.pu_spy import draw_spies, spy_probabilities

        Z, spies = StandardScaler().fit_transform(X), draw_spies(int(known.sum()))
        self.scores_ = spy_probabilities(Z[known], Z[~known], spies, _logistic(), _logistic())


def _kernel_matrices(rows: int, columns: int) -> int:
    return 4 * 8 * rows**2


def _pyod(name: str, **options: Any) -> Peer:
    return Peer("PyOD", partial(pyod_model, name), trained="decision_scores_", **options)


def _script(name: str, **options: Any) -> Peer:
    return Peer("historical", partial(_Script, name), None, "scores_", **options)


def _forests() -> list[Peer]:
    def isotree(threads: int) -> Any:
        settings = {"ndim": 1, "ntrees": 100, "sample_size": 256, "missing_action": "fail"}
        return _model("isotree.IsolationForest", nthreads=threads, **settings)

    def coniferest(threads: int) -> Any:
        settings = {"n_trees": 100, "n_subsamples": 256, "random_seed": 0}
        return _model("coniferest.isoforest.IsolationForest", n_jobs=threads, **settings)

    def scikit_learn(threads: int) -> Any:  # threads only slow the growth of its small trees
        return _model("sklearn.ensemble.IsolationForest", random_state=0)

    return [
        Peer("isotree", isotree, "predict"),
        Peer("coniferest", coniferest, "score_samples"),
        Peer("scikit-learn", scikit_learn, "score_samples"),
    ]


def _lof(threads: int) -> Any:
    return _model("sklearn.neighbors.LocalOutlierFactor", 20, novelty=True, n_jobs=threads)


def _nearest(threads: int) -> Any:  # a training row's own nearest is itself
    return _model("sklearn.neighbors.NearestNeighbors", n_neighbors=6, n_jobs=threads)


def _covariance(threads: int) -> Any:
    return _model("sklearn.covariance.EmpiricalCovariance")


def _weighted_logistic(threads: int) -> Any:
    return _standardised(_logistic(class_weight="balanced"))


def _biased_svm(threads: int) -> Any:
    return _standardised(_model("sklearn.svm.SVC", class_weight="balanced"))


_BAGGING = Peer("pulearn", lambda threads: pulearn_bagging(oob_score=False), "predict_proba")
# Isolation Forest on windows of 50 steps.
_WINDOWS = _pyod("ts_od", memory=lambda rows, columns: 12 * 50 * rows * columns)

#: PyOD's LOF and KNN only wrap scikit-learn's. Its IForest is its best detector without labels.
PEERS: dict[str, list[Peer]] = {
    "auto": [_pyod("iforest")],
    "iforest": _forests(),
    "lof": [Peer("scikit-learn", _lof, trained="negative_outlier_factor_")],
    "knn": [Peer("scikit-learn", _nearest, "kneighbors")],
    **{name: [_pyod(name)] for name in ("ecod", "copod", "hbos", "loda", "cblof", "ocsvm", "pca")},
    "kernel-pca": [_pyod("kpca", memory=_kernel_matrices)],
    "mahalanobis": [Peer("scikit-learn", _covariance, "mahalanobis")],
    "robust-pcc": [_pyod("pca")],
    "auto-labelled": [_BAGGING],
    "pu-bagging": [_BAGGING],
    "pu-elkan-noto": [Peer("pulearn", _elkan_noto, "predict_proba")],
    "pu-weighted-logistic": [Peer("scikit-learn", _weighted_logistic)],
    "pu-biased-svm": [Peer("scikit-learn", _biased_svm)],
    "pu-spy": [_script("spy")],
    "adoa": [_script("adoa")],
    "kadoa": [_script("kadoa", memory=_kernel_matrices)],
    **{name: [_WINDOWS] for name in ("auto-series", "forecast", "window")},
}

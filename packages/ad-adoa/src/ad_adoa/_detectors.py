"""ADOA (Zhang et al., 2018), and KADOA, which differs only in its unsupervised scorer."""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn.utils import check_random_state

import ad_core
from ad_core import numerics, params
from ad_core.classifiers import (
    ClassifierDetector,
    check_classifier,
    fit_classifier,
    margins,
    seeded_clone,
    thin,
)

from . import _clustering
from ._selection import nearest_centres, select, total_scores


class ADOA(ClassifierDetector):
    """Labels rows by how isolated and how near to known anomalies they are, then learns from that.

    It works when anomalies are outliers, which the known ones then help to rank. It fails when they
    are not: the unsupervised score has most of the say. `auto-labelled` is then far better.

    Unlabelled rows with a high total score become potential anomalies, and those with a low one
    reliable normals. The score is the margin of a weighted classifier fitted on them. A new row
    that the scorer finds more anomalous than every training row scores above them all.

    A known anomaly weighs 1, a potential one its total score over the highest, and a reliable
    normal (highest - total score) / (highest - lowest). There may be only a few potential
    anomalies, so a classifier that needs many rows in a leaf, such as
    `HistGradientBoostingClassifier`, may learn little or nothing.

    Parameters
    ----------
    classifier : "svm" (rbf), "logistic", or a scikit-learn classifier that takes sample weights.
    scorer : an unsupervised detector, or the name of one; None is "iforest".
    clustering : "kmeans", "spectral", "birch" or "dbscan", for the known anomalies.
    n_clusters : None picks from 2 to 7. It is lowered to what the rows allow. DBSCAN takes none.
    class_per_cluster : fit a class for each cluster, as the paper does, instead of one for all.
    theta : the scorer's share in the total score. Similarity to a cluster has the rest.
    alpha, beta : the cuts on the total score, from 0 to 1; None sets them from the data.
    max_samples : the classifier sees at most this many each of the known, potential and normal
        rows, which then stand for the rest. None is all.
    contamination, n_jobs, random_state : as for every detector.

    Attributes
    ----------
    cluster_labels_ : the cluster of each known anomaly, in the order of their rows.
    cluster_centres_ : in standardised units; `mean_ + scale_ * cluster_centres_` gives the table's.
    scorer_ : the fitted unsupervised detector, which takes standardised rows.
    total_scores_, weights_ : one for each training row. Unused rows weigh 0.
    potential_anomalies_, reliable_normals_ : row numbers in the training table.
    alpha_, beta_ : the cuts that were used.

    Examples
    --------
    >>> X = np.random.RandomState(0).normal(size=(500, 2))
    >>> X[:20] += 6
    >>> detector = ADOA(random_state=0).fit(X, np.arange(500) < 10)
    >>> bool(detector.potential_anomalies_.max() < 20)
    True
    >>> detector.is_anomaly([[0, 0], [6, 6]]).tolist()
    [False, True]
    """

    _default_scorer = "iforest"

    def __init__(
        self,
        classifier: Any = "svm",
        scorer: Any = None,
        clustering: str = "kmeans",
        n_clusters: int | None = None,
        class_per_cluster: bool = False,
        theta: float = 0.85,
        alpha: float | None = None,
        beta: float | None = None,
        max_samples: int | None = 2000,
        contamination: float | str = "auto",
        n_jobs: int | None = -1,
        random_state: Any = None,
    ) -> None:
        self.classifier = classifier
        self.scorer = scorer
        self.clustering = clustering
        self.n_clusters = n_clusters
        self.class_per_cluster = class_per_cluster
        self.theta = theta
        self.alpha = alpha
        self.beta = beta
        self.max_samples = max_samples
        self.contamination = contamination
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _check_parameters(self) -> None:
        check_classifier(self.classifier)
        self._unfitted_scorer()
        params.check_choice("clustering", self.clustering, _clustering.METHODS)
        params.check_flag("class_per_cluster", self.class_per_cluster)
        params.check_number("theta", self.theta, at_least=0, at_most=1)
        for name in ("alpha", "beta"):
            if getattr(self, name) is not None:
                params.check_number(name, getattr(self, name), at_least=0, at_most=1)
        for name in ("n_clusters", "max_samples"):
            if getattr(self, name) is not None:
                params.check_integer(name, getattr(self, name))
        if self.clustering == "dbscan" and self.n_clusters is not None:
            raise ValueError("n_clusters must be None for DBSCAN, which finds its own number")

    def _unfitted_scorer(self) -> Any:
        scorer = self._default_scorer if self.scorer is None else self.scorer
        if isinstance(scorer, str):
            try:
                scorer = ad_core.create(scorer)
            except ad_core.RegistryError as error:
                raise ValueError(f"scorer must be an unsupervised detector: {error}") from error
        if not isinstance(scorer, ad_core.UnsupervisedDetector):
            raise ValueError(
                f"scorer must be an unsupervised detector or the name of one, not {scorer!r}"
            )
        return scorer

    def _fit(self, X: np.ndarray, known: np.ndarray) -> np.ndarray:
        random = check_random_state(self.random_state)
        self.mean_, self.scale_ = numerics.mean_and_scale(X, self.n_jobs)
        Z = self._standardise(X)
        self.cluster_labels_, self.cluster_centres_ = _clustering.cluster(
            Z[known], self.clustering, self.n_clusters, random
        )
        scorer = seeded_clone(self._unfitted_scorer(), random)
        if scorer.get_params().get("n_jobs") == -1:
            scorer.set_params(n_jobs=self.n_jobs)
        scorer.max_refits = 0  # only its scores are used
        self.scorer_ = scorer.fit(Z)
        self.total_scores_ = total_scores(
            Z, scorer.train_scores_, self.cluster_centres_, self.theta
        )
        chosen = select(self.total_scores_, known, self.alpha, self.beta)
        self.potential_anomalies_, self.reliable_normals_, self.weights_ = chosen[:3]
        self.alpha_, self.beta_ = float(chosen.alpha), float(chosen.beta)

        classes = np.zeros(len(X), np.intp)
        classes[known] = classes[self.potential_anomalies_] = 1
        if self.class_per_cluster:
            classes[known] += self.cluster_labels_
            nearest, _ = nearest_centres(Z[self.potential_anomalies_], self.cluster_centres_)
            classes[self.potential_anomalies_] += nearest
        groups = np.flatnonzero(known), self.potential_anomalies_, self.reliable_normals_
        rows, stands_for = thin(groups, self.max_samples, random)
        weights = self.weights_[rows] * stands_for
        self.classifier_ = fit_classifier(self.classifier, Z[rows], classes[rows], weights, random)
        self.most_isolated_ = float(scorer.train_scores_.max())
        self.isolation_span_ = float(np.ptp(scorer.train_scores_)) or 1.0
        scores = self._margins_of(X)
        self.highest_margin_ = max(float(scores.max()), 0.0)
        return scores

    def _score(self, X: np.ndarray) -> np.ndarray:
        # A classifier's verdict far from all that it was shown is arbitrary, so the scorer decides.
        Z = self._standardise(X)
        scores = margins(self.classifier_, Z)
        beyond = (self.scorer_.anomaly_score(Z) - self.most_isolated_) / self.isolation_span_
        far = beyond > 1e-6
        scores[far] = np.maximum(scores[far], self.highest_margin_ + np.log1p(beyond[far]))
        return scores


class KADOA(ADOA):
    """ADOA with kernel PCA's reconstruction error in the place of Isolation Forest.

    It is Ma Xiao's own experimental variation, and is not peer reviewed. It works and fails where
    ADOA does, and also misses anomalies that form a cluster, which kernel PCA rebuilds well.

    It takes ADOA's parameters; a `scorer` of None is "kernel-pca". For another kernel, pass
    `scorer=ad_pca.KernelPCAReconstruction(kernel="linear")`.

    Examples
    --------
    >>> X = np.random.RandomState(0).normal(size=(300, 2))
    >>> X[:20] += 6
    >>> KADOA(random_state=0).fit(X, np.arange(300) < 10).is_anomaly([[0, 0], [6, 6]]).tolist()
    [False, True]
    """

    _default_scorer = "kernel-pca"
    waived_checks = {  # noqa: RUF012
        "twin_columns": "Kernel PCA can rebuild such a row as well as it does a known anomaly.",
    }

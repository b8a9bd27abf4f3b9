"""Elkan and Noto's (2008) correction of a classifier of known against unlabelled rows."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy.special import expit, logit
from sklearn.utils import check_random_state

from ad_core import numerics, params
from ad_core.classifiers import (
    ClassifierDetector,
    check_classifier,
    fit_classifier,
    margins,
    thin,
    waivers,
)


class ElkanNoto(ClassifierDetector):
    """Learns the chance g(x) that a row is known, and divides by the chance c that an anomaly is.

    It works when the known anomalies are a random pick of all, there are dozens, and the classifier
    is well calibrated. Otherwise c comes out too low, so probabilities and the share too high. It
    sees nothing that the known ones do not show.

    The score is the log-odds of g. `predict_proba` gives g / c, capped at 1.

    Parameters
    ----------
    classifier : "logistic", or a scikit-learn classifier with sample weights and probabilities.
    n_folds : c is the mean of g over the known anomalies, each held out in one of this many folds.
        A lone one cannot be held out.
    max_samples : the most rows of each class to fit on, which then stand for the rest; None is all.
    contamination, n_jobs, random_state : as for every detector.

    Attributes
    ----------
    label_frequency_ : c.
    anomaly_share_ : the share of anomalies among the unlabelled rows that follows from c.

    Examples
    --------
    >>> X = np.random.RandomState(0).normal(size=(2000, 2))
    >>> X[:200] += 8  # half of the anomalies are known, so 100 of the other 1,900 rows are too
    >>> detector = ElkanNoto(random_state=0).fit(X, np.arange(2000) < 100)
    >>> round(detector.label_frequency_, 1), round(detector.anomaly_share_, 2)
    (0.5, 0.05)
    """

    waived_checks = waivers("extreme_value", "constant_column", "twin_columns")

    def __init__(
        self,
        classifier: Any = "logistic",
        n_folds: int = 5,
        max_samples: int | None = 10_000,
        contamination: float | str = "auto",
        n_jobs: int | None = -1,
        random_state: Any = None,
    ) -> None:
        self.classifier = classifier
        self.n_folds = n_folds
        self.max_samples = max_samples
        self.contamination = contamination
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _check_parameters(self) -> None:
        check_classifier(self.classifier, ["logistic"], probable=True)
        params.check_integer("n_folds", self.n_folds, minimum=2)
        if self.max_samples is not None:
            params.check_integer("max_samples", self.max_samples)

    def _fit(self, X: np.ndarray, known: np.ndarray) -> None:
        random = check_random_state(self.random_state)
        self.mean_, self.scale_ = numerics.mean_and_scale(X, self.n_jobs)
        groups = np.flatnonzero(known), np.flatnonzero(~known)
        rows, weights = thin(groups, self.max_samples, random)
        Z, labels = self._standardise(X[rows]), known[rows]
        self.classifier_ = fit_classifier(self.classifier, Z, labels, weights, random)

        # The margins of the known rows, which come first.
        n_known = np.count_nonzero(labels)
        held_out = margins(self.classifier_, Z[:n_known])
        folds = random.permutation(n_known) % self.n_folds
        for fold in np.unique(folds) if n_known > 1 else ():
            hidden = np.flatnonzero(folds == fold)
            kept = np.delete(np.arange(len(Z)), hidden)
            # The other known rows stand in for the hidden ones, or g would shrink.
            makeup = np.where(labels[kept], n_known / (n_known - len(hidden)), 1)
            task = Z[kept], labels[kept], weights[kept] * makeup
            model = fit_classifier(self.classifier, *task, random, like=self.classifier_)
            held_out[hidden] = margins(model, Z[hidden])
        # Below the share of known rows, c would imply more anomalies than there are rows.
        self.label_frequency_ = c = float(max(expit(held_out).mean(), known.mean()))
        self.anomaly_share_ = min(len(groups[0]) * (1 - c) / c / len(groups[1]), 1.0)

    def _probability(self, scores: np.ndarray) -> np.ndarray:
        chances: np.ndarray = np.minimum(expit(scores) / self.label_frequency_, 1)
        return chances

    def _even_odds(self) -> float:
        return float(logit(self.label_frequency_ / 2))

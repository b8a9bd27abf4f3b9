"""Methods that take every unlabelled row as normal, and make missing a known anomaly cost more."""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from ad_core import numerics, params
from ad_core.classifiers import ClassifierDetector, fit_classifier, thin, waivers


def check_costs(positive_cost: Any, negative_cost: Any) -> None:
    params.check_number("positive_cost", positive_cost, above=0)
    if negative_cost is not None:
        params.check_number("negative_cost", negative_cost, above=0)


def costs(
    positive: np.ndarray, stands_for: np.ndarray, positive_cost: float, negative_cost: float | None
) -> np.ndarray:
    """Each row's cost. Without a `negative_cost`, the two classes cost the same in total."""
    if negative_cost is None:
        negative_cost = positive_cost * stands_for[positive].sum() / stands_for[~positive].sum()
    weights: np.ndarray = stands_for * np.where(positive, positive_cost, negative_cost)
    return weights


class WeightedLogistic(ClassifierDetector):
    """Weighted logistic regression (Lee and Liu, 2003): a plane between known and other rows.

    It works when the anomalies lie to one side of the rest. It fails when they lie on several
    sides or in the middle, and it sees nothing that the known ones do not show.

    Known rows weigh |U| / n and unlabelled ones |P| / n. The score is the log-odds.

    Parameters
    ----------
    C : the inverse of the L2 penalty's strength.
    contamination, n_jobs : as for every detector.

    Examples
    --------
    >>> X = np.random.RandomState(0).normal(size=(500, 2))
    >>> X[:20] += 5
    >>> WeightedLogistic().fit(X, np.arange(500) < 5).is_anomaly([[0, 0], [5, 5]]).tolist()
    [False, True]
    """

    waived_checks = waivers("extreme_value", "constant_column", "twin_columns")

    def __init__(
        self, C: float = 1.0, contamination: float | str = "auto", n_jobs: int | None = -1
    ) -> None:
        self.C = C
        self.contamination = contamination
        self.n_jobs = n_jobs

    def _check_parameters(self) -> None:
        params.check_number("C", self.C, above=0)

    def _fit(self, X: np.ndarray, known: np.ndarray) -> None:
        self.mean_, self.scale_ = numerics.mean_and_scale(X, self.n_jobs)
        share = known.mean()
        weights = self.C * np.where(known, 1 - share, share)
        self.classifier_ = fit_classifier("logistic", self._standardise(X), known, weights)


class BiasedSVM(ClassifierDetector):
    """The biased SVM (Liu et al., 2003): an rbf SVM for which a missed anomaly costs more.

    It works when the anomalies form clusters of any shape, with a known one in each. It fails when
    most columns are noise, and it sees nothing far from the known anomalies.

    The score is the SVM's margin. `lee_liu_scorer` can choose the costs without normal examples.

    Parameters
    ----------
    positive_cost : the cost C+ of missing a known anomaly.
    negative_cost : the cost C- of flagging an unlabelled row; None gives both classes one total.
    gamma : the kernel's coefficient on standardised columns; None is 1 / columns.
    max_samples : the most rows of each class to fit on, which then stand for the rest. None fits
        on all of them, in time that grows with their square or faster.
    contamination, n_jobs, random_state : as for every detector.

    Examples
    --------
    >>> X = np.random.RandomState(0).normal(size=(500, 2))
    >>> X[:20] += 5
    >>> BiasedSVM().fit(X, np.arange(500) < 5).is_anomaly([[0, 0], [5, 5]]).tolist()
    [False, True]
    """

    classifier = "svm"
    waived_checks = waivers("extreme_value", "constant_column", "twin_columns")

    def __init__(
        self,
        positive_cost: float = 10.0,
        negative_cost: float | None = None,
        gamma: float | None = None,
        max_samples: int | None = 2000,
        contamination: float | str = "auto",
        n_jobs: int | None = -1,
        random_state: Any = None,
    ) -> None:
        self.positive_cost = positive_cost
        self.negative_cost = negative_cost
        self.gamma = gamma
        self.max_samples = max_samples
        self.contamination = contamination
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _check_parameters(self) -> None:
        check_costs(self.positive_cost, self.negative_cost)
        if self.gamma is not None:
            params.check_number("gamma", self.gamma, above=0)
        if self.max_samples is not None:
            params.check_integer("max_samples", self.max_samples)

    def _fit(self, X: np.ndarray, known: np.ndarray) -> None:
        self.mean_, self.scale_ = numerics.mean_and_scale(X, self.n_jobs)
        groups = np.flatnonzero(known), np.flatnonzero(~known)
        rows, stands_for = thin(groups, self.max_samples, check_random_state(self.random_state))
        weights = costs(known[rows], stands_for, self.positive_cost, self.negative_cost)
        Z = self._standardise(X[rows])
        self.classifier_ = fit_classifier("svm", Z, known[rows], weights, gamma=self.gamma)

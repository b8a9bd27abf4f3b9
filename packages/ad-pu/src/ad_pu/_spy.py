"""The spy technique (Liu et al., 2002)."""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from ad_core import numerics, params
from ad_core.classifiers import ClassifierDetector, check_classifier, fit_classifier, thin, waivers

from ._cost_sensitive import check_costs, costs

# However low the spies score, this share of the unlabelled rows is taken as normal.
_FEWEST_NEGATIVES = 0.1


class Spy(ClassifierDetector):
    """Hides some known anomalies among the other rows, to learn which of those are surely normal.

    It works when many anomalies are unlabelled and dozens are known. With a handful, the choice
    rests on one or two spies and varies with the seed. It sees nothing that the known do not show.

    Unlabelled rows that a first classifier scores no higher than the spies are reliable negatives.
    A second one tells the known anomalies from those, and its margin is the score.

    At least a tenth of the unlabelled rows are taken as reliable negatives.

    Parameters
    ----------
    classifier : "logistic", "svm", or a scikit-learn classifier that takes sample weights.
    spy_share : the share of known anomalies to hide; at least one is. A lone one plays both parts.
    noise : the share of spies that may score below the cut; 0 cuts at the lowest spy.
    positive_cost, negative_cost : the second classifier's C+ and C-. None gives both classes one
        total.
    max_samples : the most rows of each class to fit on, which then stand for the rest; None is all.
    contamination, n_jobs, random_state : as for every detector.

    Attributes
    ----------
    spies_, reliable_negatives_ : row numbers in the training table.

    Examples
    --------
    >>> X = np.random.RandomState(0).normal(size=(500, 2))
    >>> X[:40] += 5
    >>> detector = Spy(random_state=0).fit(X, np.arange(500) < 20)
    >>> len(detector.spies_), detector.is_anomaly([[0, 0], [5, 5]]).tolist()
    (3, [False, True])
    """

    waived_checks = waivers("extreme_value", "constant_column", "twin_columns")

    def __init__(
        self,
        classifier: Any = "logistic",
        spy_share: float = 0.15,
        noise: float = 0.15,
        positive_cost: float = 10.0,
        negative_cost: float | None = None,
        max_samples: int | None = 10_000,
        contamination: float | str = "auto",
        n_jobs: int | None = -1,
        random_state: Any = None,
    ) -> None:
        self.classifier = classifier
        self.spy_share = spy_share
        self.noise = noise
        self.positive_cost = positive_cost
        self.negative_cost = negative_cost
        self.max_samples = max_samples
        self.contamination = contamination
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _check_parameters(self) -> None:
        check_classifier(self.classifier)
        params.check_number("spy_share", self.spy_share, above=0, below=1)
        params.check_number("noise", self.noise, at_least=0, below=1)
        check_costs(self.positive_cost, self.negative_cost)
        if self.max_samples is not None:
            params.check_integer("max_samples", self.max_samples)

    def _fit(self, X: np.ndarray, known: np.ndarray) -> None:
        random = check_random_state(self.random_state)
        self.mean_, self.scale_ = numerics.mean_and_scale(X, self.n_jobs)
        positives, unlabelled = np.flatnonzero(known), np.flatnonzero(~known)
        n_spies = max(1, int(self.spy_share * len(positives)))
        self.spies_ = positives[numerics.landmarks(len(positives), n_spies, random)]
        remaining = np.setdiff1d(positives, self.spies_) if len(positives) > 1 else positives

        rows, stands_for = thin([remaining, self.spies_, unlabelled], self.max_samples, random)
        labels = np.arange(len(rows)) < min(len(remaining), self.max_samples or len(remaining))
        Z = self._standardise(X[rows])
        self.classifier_ = fit_classifier(self.classifier, Z, labels, stands_for, random)
        first = self._margins_of(X)
        lowest_spy = np.sort(first[self.spies_])[int(self.noise * n_spies)]
        floor = int(_FEWEST_NEGATIVES * len(unlabelled))
        cut = max(lowest_spy, np.partition(first[unlabelled], floor)[floor])
        # Equal rows can differ by rounding, and must stay together.
        self.reliable_negatives_ = unlabelled[first[unlabelled] <= cut + 1e-9 * abs(cut)]

        rows, stands_for = thin([positives, self.reliable_negatives_], self.max_samples, random)
        weights = costs(known[rows], stands_for, self.positive_cost, self.negative_cost)
        Z = self._standardise(X[rows])
        self.classifier_ = fit_classifier(self.classifier, Z, known[rows], weights, random)

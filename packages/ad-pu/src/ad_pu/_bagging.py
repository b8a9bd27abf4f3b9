"""PU bagging (Mordelet and Vert, 2014)."""

from __future__ import annotations

from typing import Any, Sequence

import numpy as np
from scipy.special import expit, logit
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils import check_random_state

from ad_classic.trees import CompleteTrees
from ad_core import numerics, params, report_progress
from ad_core.classifiers import (
    NAMES,
    ClassifierDetector,
    check_classifier,
    fit_classifier,
    gives_probabilities,
    margins,
    waivers,
)

_MOST_KNOWN = 1000
_MAX_DEPTH = 10


class PUBagging(ClassifierDetector):
    """Averages classifiers that each see the known anomalies and a few random unlabelled rows.

    It works on most tables, even with many anomalies among the unlabelled rows, since a small
    sample holds few. Its scores are coarse at the top, and it sees nothing that the known anomalies
    do not show.

    The score is the log-odds of the mean probability, or for an SVM the mean margin. It averages
    all the classifiers, not those out of bag, so that a row's score depends on its values alone.

    Parameters
    ----------
    classifier : "tree" (CART, to depth 10), "logistic", "svm", or any scikit-learn classifier.
    n_estimators : the number of classifiers.
    max_samples : the unlabelled rows that each one draws, with replacement. None is as many as the
        known anomalies that it sees (all, up to 1,000), but at least 10.
    contamination, n_jobs, random_state : as for every detector.

    Examples
    --------
    >>> X = np.random.RandomState(0).normal(size=(500, 2))
    >>> X[:20] += 5
    >>> detector = PUBagging(random_state=0).fit(X, np.arange(500) < 5)
    >>> detector.is_anomaly([[0, 0], [5, 5]]).tolist()
    [False, True]
    """

    waived_checks = waivers("extreme_value", "constant_column", "twin_columns")

    def __init__(
        self,
        classifier: Any = "tree",
        n_estimators: int = 100,
        max_samples: int | None = None,
        contamination: float | str = "auto",
        n_jobs: int | None = -1,
        random_state: Any = None,
    ) -> None:
        self.classifier = classifier
        self.n_estimators = n_estimators
        self.max_samples = max_samples
        self.contamination = contamination
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _check_parameters(self) -> None:
        check_classifier(self.classifier, ["tree", *NAMES], weighted=False)
        params.check_integer("n_estimators", self.n_estimators)
        if self.max_samples is not None:
            params.check_integer("max_samples", self.max_samples)

    def _fit(self, X: np.ndarray, known: np.ndarray) -> None:
        random = check_random_state(self.random_state)
        self.mean_, self.scale_ = numerics.mean_and_scale(X, self.n_jobs)
        positives, unlabelled = np.flatnonzero(known), np.flatnonzero(~known)
        size = self.max_samples or min(max(len(positives), 10), _MOST_KNOWN)
        are_trees = isinstance(self.classifier, str) and self.classifier == "tree"
        models = []
        for done in range(1, self.n_estimators + 1):
            some = positives[numerics.landmarks(len(positives), _MOST_KNOWN, random)]
            rows = np.r_[some, unlabelled[random.randint(len(unlabelled), size=size)]]
            Z = self._standardise(X[rows])
            if are_trees:
                tree = DecisionTreeClassifier(max_depth=_MAX_DEPTH, random_state=random)
                models.append(tree.fit(Z, known[rows]))
            else:
                models.append(fit_classifier(self.classifier, Z, known[rows], None, random))
            report_progress("fitting classifiers", done, self.n_estimators)
        self.classifier_ = _as_complete_trees(models) if are_trees else models

    def _prepare(self) -> None:
        are_trees = isinstance(self.classifier_, dict)
        self._trees = CompleteTrees(**self.classifier_) if are_trees else None

    def _score(self, X: np.ndarray) -> np.ndarray:
        Z = self._standardise(X)
        if self._trees is not None:
            votes, count = self._trees.total(Z), self._trees.n_trees
        else:
            each = np.array([margins(model, Z) for model in self.classifier_])
            if not gives_probabilities(self.classifier_[0]):
                return np.asarray(each.mean(axis=0))
            votes, count = expit(each).sum(axis=0), len(each)
        # Half a vote for each side keeps a unanimous verdict finite.
        return np.asarray(logit((votes + 0.5) / (count + 1)))


def _as_complete_trees(models: Sequence[Any]) -> dict[str, np.ndarray]:
    """scikit-learn's trees as plain arrays, which are also several times faster to walk."""
    depth = max(1, *(model.tree_.max_depth for model in models))
    columns = np.zeros((len(models), 2**depth - 1), np.int32)
    thresholds = np.zeros(columns.shape)
    leaves = np.zeros((len(models), 2**depth))
    for number, tree in enumerate(model.tree_ for model in models):
        nodes = np.zeros(1, np.intp)
        for _ in range(depth):
            level, ended = slice(len(nodes) - 1, 2 * len(nodes) - 1), tree.children_left[nodes] < 0
            columns[number, level] = np.where(ended, 0, tree.feature[nodes])
            thresholds[number, level] = np.where(ended, np.inf, tree.threshold[nodes])
            children = np.column_stack([tree.children_left[nodes], tree.children_right[nodes]])
            nodes = np.where(ended[:, None], nodes[:, None], children).ravel()
        counts = tree.value[nodes, 0]
        leaves[number] = counts[:, 1] / counts.sum(axis=1)
    return {"columns": columns, "thresholds": thresholds, "leaves": leaves}

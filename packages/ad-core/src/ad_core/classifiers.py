"""For labelled detectors that end in a weighted classifier.

Class 0 is the normal class, and every other class is a kind of anomaly. The classifiers named
"logistic" and "svm" are kept as plain arrays. Any other is the user's own estimator, and is kept
as it is.
"""

from __future__ import annotations

from typing import Any, Callable, Sequence

import numpy as np
from scipy.sparse import csr_matrix
from scipy.special import expit, logsumexp, ndtri
from sklearn.base import clone
from sklearn.utils import check_random_state
from sklearn.utils.validation import has_fit_parameter

from . import numerics, thresholds
from ._kinds import LabelledDetector
from ._logistic import fit_logistic
from .parallel import map_threads, row_blocks

NAMES = ("logistic", "svm")

# Keeps the log-odds of a classifier that is certain finite.
_LEAST_PROBABILITY = 1e-15
#: How often a test may see a pattern in known rows that were marked at random.
SIGNIFICANCE = 0.02
#: The share of rows that is flagged when the known anomalies show no pattern.
SHORTLIST = 0.005
_RANDOM_PICKS = 600


def waivers(*checks: str) -> dict[str, str]:
    """The ``waived_checks`` of a detector that sees only what its classifier was shown."""
    reasons = {
        "extreme_value": "A classifier flags only the side on which it has seen anomalies.",
        "constant_column": "A column that never varied gives a classifier nothing to learn.",
        "twin_columns": "No training row shows a classifier what it means for them to disagree.",
    }
    return {check: reasons[check] for check in checks}


def check_classifier(
    classifier: Any, names: Sequence[str] = NAMES, weighted: bool = True, probable: bool = False
) -> None:
    """Require one of ``names``, or an estimator that scores rows in the way that is needed."""
    if isinstance(classifier, str) and classifier in names:
        return
    if isinstance(classifier, type) or not hasattr(classifier, "get_params"):
        raise ValueError(
            f"classifier must be {', '.join(map(repr, names))} or an instance of a scikit-learn "
            f"classifier, not {classifier!r}"
        )
    name = type(classifier).__name__
    methods = ["predict_proba"] if probable else ["predict_proba", "decision_function"]
    if not any(hasattr(classifier, method) for method in methods):
        raise ValueError(f"classifier must have {' or '.join(methods)}, which this {name} lacks")
    if weighted and not has_fit_parameter(classifier, "sample_weight"):
        raise ValueError(f"classifier must take sample_weight in fit, which {name} does not")


def stand_apart(X: np.ndarray, known: np.ndarray, n_jobs: int | None = 1) -> bool:
    """Whether the known rows differ from a random pick, in the level or spread of some columns.

    It is a permutation test with a fixed seed.

    >>> X = np.arange(1000.0)[:, None]
    >>> stand_apart(X, X[:, 0] > 990), stand_apart(X, X[:, 0] % 100 == 50)
    (True, False)
    """
    marked = numerics.spread_sample(np.flatnonzero(known), 64)
    rows = np.r_[marked, numerics.spread_sample(np.flatnonzero(~known), 1024)]
    picks = np.random.RandomState(0).randint(len(rows), size=(len(marked), _RANDOM_PICKS)).T
    picks[0] = np.arange(len(marked))
    starts = np.arange(0, picks.size + 1, len(marked))
    summing = csr_matrix(
        (np.ones(picks.size, np.float32), picks.ravel(), starts), (len(picks), len(rows))
    )
    # Ranks come in halves, so a table of quantiles serves.
    halves = 2 * len(rows)
    quantiles = ndtri(np.arange(halves) / halves).astype(np.float32)

    def oddness_of(columns: slice) -> np.ndarray:
        ranks = numerics.rank_normalise(X[rows, columns])
        levels = quantiles.take((ranks * halves + 0.5).astype(np.intp))
        traits = np.hstack([levels, np.abs(levels)])
        traits -= traits.mean(axis=0, dtype=np.float64).astype(np.float32)
        squares = np.square(summing @ traits)
        # The fourth power hears one telling column among many, and also many faint ones.
        return np.asarray(np.einsum("ij,ij->i", squares, squares))

    oddness = np.sum(map_threads(oddness_of, row_blocks(X.shape[1], 64), n_jobs), axis=0)
    return bool(np.mean(oddness >= oddness[0] * (1 - 1e-5)) <= SIGNIFICANCE)


def thin(
    groups: Sequence[np.ndarray], most: int | None, random: np.random.RandomState
) -> tuple[np.ndarray, np.ndarray]:
    """Keep up to ``most`` row numbers of each group. Return them, and how many each stands for.

    >>> thin([np.arange(2), np.arange(2, 11)], 3, np.random.RandomState(0))[1].tolist()
    [1.0, 1.0, 3.0, 3.0, 3.0]
    """
    kept = [rows[numerics.landmarks(len(rows), most or len(rows), random)] for rows in groups]
    factors = [np.full(len(few), len(rows) / max(len(few), 1)) for few, rows in zip(kept, groups)]
    return np.concatenate(kept), np.concatenate(factors)


def seeded_clone(estimator: Any, random: np.random.RandomState) -> Any:
    """An unfitted copy, with a seed wherever it had none, so that one seed repeats a whole fit."""
    copy = clone(estimator)
    for name, value in sorted(copy.get_params().items()):
        if name.endswith("random_state") and value is None:
            copy.set_params(**{name: int(random.randint(2**31 - 1))})
    return copy


def fit_classifier(
    classifier: Any,
    Z: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray | None,
    random: np.random.RandomState | None = None,
    gamma: float | None = None,
    like: Any = None,
) -> Any:
    """Fit a model for ``margins``. A named classifier takes the weights as the costs of errors.

    ``gamma`` is the coefficient of the "svm"'s rbf kernel; None is 1 / columns. ``like`` is
    this classifier's model of much the same rows, from which "logistic" starts its search.
    """
    labels = labels.astype(np.intp)
    if weights is not None:
        # A solver stops anywhere within its tolerance, so a weight's last bits, which can vary with
        # the thread count, would move the scores by far more than rounding. Keep 20 bits.
        fractions, exponents = np.frexp(weights)
        weights = np.ldexp(np.round(fractions * 2**20), exponents - 20)
    if not isinstance(classifier, str):
        model = seeded_clone(classifier, check_random_state(random))
        if "decision_function_shape" in model.get_params():  # `margins` needs a column per class
            model.set_params(decision_function_shape="ovr")
        model.fit(Z, labels, **({} if weights is None else {"sample_weight": weights}))
        return model

    gamma = gamma or 1 / Z.shape[1]
    kinds = np.unique(labels[labels > 0])
    coefficients = np.zeros((Z.shape[1] if classifier == "logistic" else len(Z), len(kinds)))
    intercepts = np.zeros(len(kinds))
    for column, kind in enumerate(kinds):  # each kind of anomaly against the normal class
        rows = np.flatnonzero((labels == 0) | (labels == kind))
        costs = np.ones(len(Z)) if weights is None else weights
        if classifier == "logistic":
            pair = Z if len(rows) == len(Z) else Z[rows]
            start = like and np.append(like["coefficients"][:, column], like["intercepts"][column])
            solution = fit_logistic(pair, labels[rows] > 0, costs[rows], start)
            coefficients[:, column], intercepts[column] = solution[:-1], solution[-1]
        else:
            from sklearn.svm import SVC  # slow to import, and the default detector needs none

            # libsvm drops rows of weight 0 and then misnumbers its support vectors.
            rows = rows[costs[rows] > 0]
            model = SVC(C=1.0, kernel="rbf", gamma=gamma, tol=1e-5)
            model.fit(Z[rows], labels[rows] > 0, costs[rows])
            coefficients[rows[model.support_], column] = model.dual_coef_[0]
            intercepts[column] = model.intercept_[0]
    if classifier == "logistic":
        return {"coefficients": coefficients, "intercepts": intercepts}
    support = coefficients.any(axis=1)
    return {
        "coefficients": coefficients[support],
        "intercepts": intercepts,
        "support_vectors": Z[support],
        "gamma": gamma,
    }


def gives_probabilities(model: Any) -> bool:
    """Whether the ``margins`` of a fitted model are log-odds."""
    return "gamma" not in model if isinstance(model, dict) else hasattr(model, "predict_proba")


def margins(model: Any, Z: np.ndarray) -> np.ndarray:
    """How far each row lies on the anomalous side: log-odds, if the model has probabilities."""
    result: np.ndarray
    if isinstance(model, dict):
        if gives_probabilities(model):
            each = Z @ model["coefficients"] + model["intercepts"]
            result = each[:, 0] if each.shape[1] == 1 else logsumexp(each, axis=1)
        else:
            kernel = numerics.rbf_kernel(Z, model["support_vectors"], model["gamma"])
            result = (kernel @ model["coefficients"] + model["intercepts"]).max(axis=1)
    elif gives_probabilities(model):
        chances = np.asarray(model.predict_proba(Z), dtype=np.float64)
        normal, anomalous = chances[:, 0], chances[:, 1:].sum(axis=1)
        result = np.log(anomalous.clip(_LEAST_PROBABILITY) / normal.clip(_LEAST_PROBABILITY))
    else:
        each = model.decision_function(Z)
        result = each if each.ndim == 1 else each[:, 1:].max(axis=1) - each[:, 0]
    return result


class ClassifierDetector(LabelledDetector):
    """A labelled detector whose score is a classifier's margin on standardised columns.

    Its ``_fit`` sets ``mean_``, ``scale_`` and ``classifier_``. With ``contamination="auto"``, the
    rows that the classifier calls anomalous are flagged. It would draw a border around any rows at
    all, so unless the known ones ``stand_apart`` (``has_pattern_``), only the top 0.5% can be.
    """

    mean_: np.ndarray
    scale_: np.ndarray
    classifier_: Any

    @property
    def min_parallel_cells(self) -> float:  # type: ignore[override]
        """A plane is so quick to score against that threads pay only on a large table."""
        model = getattr(self, "classifier_", None)
        is_plane = isinstance(model, dict) and set(model) == {"coefficients", "intercepts"}
        return numerics.MIN_PARALLEL_CELLS if is_plane else 0

    def _fit_and_score(self, X: np.ndarray, y: Any) -> np.ndarray:
        scores = super()._fit_and_score(X, y)
        self.has_pattern_ = stand_apart(X, np.ravel(y) == 1, getattr(self, "n_jobs", -1))
        return scores

    def _standardise(self, X: np.ndarray) -> np.ndarray:
        return numerics.standardise(X, self.mean_, self.scale_)

    def _score(self, X: np.ndarray) -> np.ndarray:
        return margins(self.classifier_, self._standardise(X))

    def _margins_of(self, X: np.ndarray) -> np.ndarray:
        """The classifier's margins for a whole table, for use within ``_fit``."""

        def compute(block: np.ndarray) -> np.ndarray:
            return margins(self.classifier_, self._standardise(block))

        return self._in_blocks(compute, X, np.empty(len(X)), "scoring")

    def _probability(self, scores: np.ndarray) -> np.ndarray:
        """The probability of being an anomaly that goes with each score."""
        chances: np.ndarray = expit(scores)
        return chances

    def _even_odds(self) -> float:
        """The score at which the classifier is undecided."""
        return 0.0

    def _auto_threshold(self, scores: np.ndarray) -> float:
        border = self._even_odds() + 1e-9  # rounding must not flag a table of undecided rows
        if self.has_pattern_:
            return border
        return max(border, thresholds.share_threshold(scores, SHORTLIST))

    @property
    def predict_proba(self) -> Callable[[Any], np.ndarray]:
        """The probabilities (normal, anomalous) of each row, if the classifier gives any."""
        classifier = getattr(self, "classifier", "logistic")
        named = isinstance(classifier, str)
        if classifier == "svm" if named else not hasattr(classifier, "predict_proba"):
            raise AttributeError("This detector's classifier gives no probabilities.")

        def predict_proba(X: Any) -> np.ndarray:
            chances = self._probability(self.anomaly_score(X))
            return np.column_stack([1 - chances, chances])

        return predict_proba

"""Check, fit and apply a classifier: one of the named ones, or the user's own estimator."""

from __future__ import annotations

from typing import Any, Sequence

import numpy as np
from scipy.special import logsumexp
from sklearn.base import clone
from sklearn.utils import check_random_state
from sklearn.utils.validation import has_fit_parameter

from .. import numerics
from ._logistic import fit_logistic

NAMES = ("logistic", "svm")

# Keeps the log-odds of a classifier that is certain finite.
_LEAST_PROBABILITY = 1e-15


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

"""Judging a detector, and counting anomalies, when no row is known to be normal."""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn.metrics import roc_auc_score


def _known(y: Any) -> np.ndarray:
    labels = np.ravel(y)
    if set(labels.tolist()) != {0, 1}:
        raise ValueError(
            "y must hold both 1 (a known anomaly) and 0 (unlabelled), and nothing else. In a "
            "search, pass cv=StratifiedKFold(n), with no more folds than known anomalies."
        )
    return np.asarray(labels == 1)


def lee_liu_scorer(detector: Any, X: Any, y: Any) -> float:
    """Lee and Liu's (2003) stand-in for F1: recall squared over the share of rows flagged.

    Pass it as `scoring` to `GridSearchCV`. It equals precision times recall over the unknown share
    of anomalies, if the known ones are a random pick. With a handful of them it is noisy, and
    `ranking_scorer` is steadier.
    """
    known, flagged = _known(y), detector.predict(X) == -1
    return float(flagged[known].mean() ** 2 / flagged.mean()) if flagged.any() else 0.0


def ranking_scorer(detector: Any, X: Any, y: Any) -> float:
    """The AUROC of known anomalies against unlabelled rows, which ignores the threshold.

    Pass it as `scoring` to `GridSearchCV`. It rises in a straight line with the true AUROC, if the
    known anomalies are a random pick. scikit-learn's own "roc_auc" has the wrong sign here.
    """
    return float(roc_auc_score(_known(y), -detector.decision_function(X)))


def estimate_anomaly_share(X: Any, y: Any, random_state: Any = None) -> float:
    """Estimate the share of anomalies among the unlabelled rows, from the known ones in `y`.

    It works when the known anomalies are a random pick of all, and some region holds little else.
    Where anomalies and normal rows overlap, it comes out too high. With ten known, expect a factor
    of two.

    >>> X = np.random.RandomState(0).normal(size=(2000, 3))
    >>> X[:250] += 5
    >>> round(estimate_anomaly_share(X, np.arange(2000) < 50, random_state=0), 1)
    0.1
    """
    from ._auto.detector import AutoLabelled  # the scorers should not have to load numba

    share = AutoLabelled(random_state=random_state).fit(X, y).anomaly_share_
    if share is None:
        raise ValueError(
            "The known anomalies are too few, or too much like the other rows, to estimate a share "
            "from: mark more of them."
        )
    return share

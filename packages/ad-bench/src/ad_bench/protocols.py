"""How detection quality is measured on a table."""

from __future__ import annotations

import ast
from typing import Any

import numpy as np
from sklearn.metrics import average_precision_score, roc_auc_score

import ad_core

PROTOCOLS_OF_KIND = {"unsupervised": ("mixed", "clean"), "labelled": ("known",)}


def detector_from_spec(spec: str) -> ad_core.Detector:
    """A seeded detector from ``name`` or ``name:key=value,key=value``.

    >>> detector_from_spec("mahalanobis:robust=True").robust
    True
    """
    name, _, settings = spec.partition(":")
    params: dict[str, Any] = {}
    for setting in filter(None, settings.split(",")):
        key, _, text = setting.partition("=")
        try:
            params[key] = ast.literal_eval(text)
        except (ValueError, SyntaxError):
            params[key] = text
    detector = ad_core.create(name, **params)
    if "random_state" in detector.get_params() and "random_state" not in params:
        detector.set_params(random_state=0)
    return detector


def auroc_and_ap(y: np.ndarray, scores: np.ndarray) -> dict[str, float]:
    return {
        "auroc": float(roc_auc_score(y, scores)),
        "ap": float(average_precision_score(y, scores)),
    }


def clean_training_rows(y: np.ndarray) -> np.ndarray:
    """The rows that the ``clean`` protocol fits on: the first 80% of the normal ones."""
    normal = np.flatnonzero(y == 0)
    return normal[: int(0.8 * len(normal))]


def grade(
    detector: ad_core.Detector, protocol: str, X: np.ndarray, y: np.ndarray, known: np.ndarray
) -> dict[str, float]:
    """AUROC, average precision, the shares flagged and their F1, for one table's sample."""
    graded = np.ones(len(X), dtype=bool)
    if protocol == "mixed":
        scores = detector.fit(X).train_scores_
    elif protocol == "clean":
        graded[clean_training_rows(y)] = False
        scores = detector.fit(X[~graded]).anomaly_score(X[graded])
    elif protocol == "known":
        graded[known] = False
        scores = detector.fit(X, (~graded).astype(int)).train_scores_[graded]
    else:
        raise ValueError(f"the protocol must be mixed, clean or known, not {protocol!r}")
    truth, flags = y[graded], scores > detector.threshold_
    f1 = 2 * np.sum(truth[flags]) / (truth.sum() + flags.sum())
    return {
        **auroc_and_ap(truth, scores),
        "flagged": float(flags.mean()),
        "false alarms": float(flags[truth == 0].mean()),
        "recall": float(flags[truth == 1].mean()),
        "f1": float(f1),
    }

"""Weighted logistic regression (Lee and Liu, 2003), as Ma Xiao scripted it in 2018.

A re-creation from the method's description, not the author's file.

Fault kept: the script died on a misspelt name. `run_script` does too (the misspelling itself is
ours), and `weighted_logistic_probabilities` is what it was meant to compute.
"""

from __future__ import annotations

import numpy as np
from sklearn.linear_model import LogisticRegression


def weighted_logistic_probabilities(positives: np.ndarray, unlabelled: np.ndarray) -> np.ndarray:
    """Each unlabelled row's probability of being positive."""
    X = np.vstack([positives, unlabelled])
    y = np.arange(len(X)) < len(positives)
    weights = np.where(y, len(unlabelled) / len(X), len(positives) / len(X))
    model = LogisticRegression(solver="lbfgs").fit(X, y, sample_weight=weights)
    return model.predict_proba(unlabelled)[:, 1]


def run_script(positives: np.ndarray, unlabelled: np.ndarray) -> np.ndarray:
    # Fault: a NameError, whatever the input.
    return weighted_logistic_probabilities(positives, unlabeled)  # type: ignore[name-defined]  # noqa: F821

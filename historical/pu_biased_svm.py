"""The biased SVM (Liu et al., 2003), as Ma Xiao scripted it in 2018.

A re-creation from the method's description, not the author's file.

Fault kept: the SVM is fitted on every row, in time that grows with their square or faster.
"""

from __future__ import annotations

import numpy as np
from sklearn.svm import SVC


def biased_svm_margins(
    positives: np.ndarray, unlabelled: np.ndarray, positive_cost: float, negative_cost: float
) -> np.ndarray:
    """Each unlabelled row's margin; above 0 is positive."""
    X = np.vstack([positives, unlabelled])
    y = np.r_[np.ones(len(positives), int), np.zeros(len(unlabelled), int)]
    svm = SVC(kernel="rbf", gamma="auto", class_weight={1: positive_cost, 0: negative_cost})
    return svm.fit(X, y).decision_function(unlabelled)

"""An explanation for any detector, from its scores alone."""

from __future__ import annotations

from typing import Callable

import numpy as np


def explain_by_substitution(
    score: Callable[[np.ndarray], np.ndarray], X: np.ndarray, typical: np.ndarray, lowest: float
) -> np.ndarray:
    """Share each row's score above ``lowest`` among its columns.

    A column's weight is how far the score falls when its value is made typical, plus how far an
    all-typical row's score rises when given that value. The first sees a broken relation between
    columns; the second sees an extreme value that another one would mask. Together they are the
    first and last terms of the column's Shapley value.
    """
    scores = score(X)
    changed = X.copy()
    plain = np.tile(typical, (len(X), 1))
    plain_scores = score(plain)
    weights = np.empty(X.shape)
    for column, value in enumerate(typical):
        changed[:, column], plain[:, column] = value, X[:, column]
        fall, rise = scores - score(changed), score(plain) - plain_scores
        weights[:, column] = np.maximum(fall, 0) + np.maximum(rise, 0)
        changed[:, column], plain[:, column] = X[:, column], value
    weights[~weights.any(axis=1)] = 1.0  # no single column matters, so all share alike
    parts: np.ndarray = weights * (np.maximum(scores - lowest, 0) / weights.sum(axis=1))[:, None]
    return parts

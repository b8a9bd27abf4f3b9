"""Make a threshold hold for later rows, when the fit saw few.

A model bends towards its own rows, so they score lower than later ones will: after 50 rows of 200
columns, every new row outscores every training row. Refits that hide some rows show by how much.
"""

from __future__ import annotations

import copy
from typing import Any

import numpy as np

from ._progress import progress_to
from ._tails import quantile

_FOLDS = 8
_ENOUGH_HIDDEN = 120
_FEWEST_ROWS = 4


def refitted_scores(detector: Any, X: np.ndarray, hidden: np.ndarray) -> np.ndarray:
    """The scores of the ``hidden`` rows by a copy of the detector fitted without them."""
    blank = copy.copy(detector)
    blank._forget_fit()
    blank.max_refits = 0
    refit = copy.deepcopy(blank).fit(np.delete(X, hidden, axis=0))
    if detector.keeps_foreign_scores:  # some score a row against its whole batch
        return np.asarray(refit.anomaly_score(X)[hidden])
    return np.asarray(refit.anomaly_score(X[hidden]))


def held_out_scores(detector: Any, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Some rows' numbers, and what each would score had the fit not seen it."""
    n, d = X.shape
    size = min(-(-n // _FOLDS), _ENOUGH_HIDDEN)
    if n > d + 1:  # a refit with fewer rows than columns would be another kind of model
        size = min(size, max(1, (n - d) // 4))
    step = -(-n // size)
    count = min(detector.max_refits, step, -(-_ENOUGH_HIDDEN // size))
    rows, scores = [np.empty(0, np.intp)], [np.empty(0)]
    for first in range(count):
        hidden = np.arange(first * step // count, n, step)
        try:
            with progress_to(None):
                found = detector._hidden_scores(X, hidden)
        except ValueError:  # its parameters, such as a number of clusters, may need every row
            continue
        if np.isfinite(found).all():
            rows.append(hidden)
            scores.append(found)
    return np.concatenate(rows), np.concatenate(scores)


def for_later_rows(detector: Any, X: np.ndarray, scores: np.ndarray, threshold: float) -> float:
    """The threshold that suits the training ``scores``, raised as far as later rows need."""
    if len(X) < _FEWEST_ROWS:
        return threshold
    rows, held_out = held_out_scores(detector, X)
    if len(rows) < _FEWEST_ROWS:
        return threshold
    later = float(detector._held_out_threshold(held_out))
    if later <= threshold:
        return threshold
    # A training row also bends the model, which caps its score. One that stands out stays flagged,
    # unless it looked ordinary when hidden, or over a twentieth of later rows would score as high.
    is_ordinary = held_out <= later
    lowest = max(threshold, quantile(np.sort(held_out[is_ordinary]), 0.95))
    others = np.delete(scores, rows[is_ordinary])
    return min(later, 0.01 * lowest + 0.99 * float(others[others > lowest].min(initial=np.inf)))

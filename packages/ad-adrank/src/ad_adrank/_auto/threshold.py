"""Where `auto` cuts its scores into flags: at what the table's own tail does not explain."""

from __future__ import annotations

from typing import Callable, NamedTuple

import numpy as np

from ad_adrank._auto.columns import ENOUGH_VALUES
from ad_core import thresholds

# No lower score is flagged, however alike the other rows are.
_LEAST = 1.5
# A mostly zero column accounts for a row if it makes up all but this share of its distance.
_LEFT_OVER = 0.25
_RARE_SHARE = 0.01
# Fewer flags than this are not worth the test of whether chance explains them.
_FEW_FLAGS = 0.0025


class Tail(NamedTuple):
    """A sample's scores and Mahalanobis distances.

    The ``discounted`` distances count the usual values of mostly zero columns as ordinary. The
    ``standings`` do so only for columns of few levels, and are on the scale of a view.
    ``by_chance()`` gives the score that a row's flags and counts reach by chance.
    """

    scores: np.ndarray
    distances: np.ndarray
    discounted: np.ndarray
    standings: np.ndarray
    by_chance: Callable[[], float]


def mixed_threshold(scores: np.ndarray, tail: Tail, reach: float) -> float:
    """Nearby rows share their neighbours, so even in noise the scores' own tail has lumps.

    That of the Mahalanobis distance has none, and is tested in its place.
    """
    rows, least = _due_to_mostly_zero_columns(tail), _LEAST
    if rows.any():  # they are ordinary: they widen the fence, but have a tail of their own
        least = max(least, _fence(tail.scores, reach), _fence(tail.scores[rows], 3.0))
        scores = tail.scores[~rows]
    sample = tail.scores[~rows], tail.standings[~rows]
    threshold = thresholds.tail_threshold(scores, reach, least, sample)
    if np.mean(tail.scores > threshold) <= _FEW_FLAGS:
        return threshold
    return max(threshold, float(thresholds.above_ties(tail.by_chance())))


def clean_threshold(scores: np.ndarray, reach: float) -> float:
    """Every row is known to be normal, so the whole tail is explained, whatever its shape."""
    end = min(thresholds.tail_end(scores), thresholds.above_ties(float(scores.max())))
    return float(max(end, thresholds.auto_threshold(scores, reach), _LEAST))


def _fence(scores: np.ndarray, reach: float) -> float:
    middle, high = np.percentile(scores, [50, 90])
    return float(thresholds.above_ties(middle + reach * (high - middle)))


def _due_to_mostly_zero_columns(tail: Tail) -> np.ndarray:
    """The rows that only a flag or a mostly zero amount sets apart, if there are enough to tell."""
    rows: np.ndarray = tail.discounted < _LEFT_OVER * tail.distances
    are_enough = max(ENOUGH_VALUES, _RARE_SHARE * len(rows)) <= rows.sum() < len(rows) / 2
    if are_enough and np.median(tail.discounted[rows]) < np.quantile(tail.discounted, 0.9):
        return rows
    return np.zeros(len(rows), dtype=bool)

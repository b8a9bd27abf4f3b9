"""How high a row scores that holds as many flags and counts as chance gives some row."""

from __future__ import annotations

import numpy as np

# A level that fewer rows hold may be a fault, and is no part of chance.
_FEWEST_ROWS = 4
# In a table of counts alone, longer counts than a flag or a rating make steps in the scores too.
_MOST_LEVELS = 32
_SHUFFLES = 4
# The real and the shuffled rows agree if their counts are within this factor, plus their noise.
_AGREEMENT = 1.2
# A row may also have something else wrong. So the score is the median of the rarest few rows', or
# that of any row up to this many times as high.
_RAREST_SHARE, _FEWEST_RAREST, _REACH = 0.005, 10, 1.25


def score_of_chance(
    scores: np.ndarray,
    rows: np.ndarray,
    ordered: np.ndarray,
    steps: np.ndarray,
    is_stepped: np.ndarray,
) -> float:
    """0, unless rare levels come together as often when the columns are shuffled.

    ``rows`` are in a random order, and ``ordered`` has each column's sorted values.
    ``is_stepped`` marks the columns that have few levels.
    """
    n, changes = len(rows), ordered[:, 1:] != ordered[:, :-1]
    if np.count_nonzero(changes, axis=1).max() < _MOST_LEVELS:
        is_stepped = np.ones(len(ordered), dtype=bool)
    surprises, shuffled, are_usual = np.zeros(n), np.zeros((_SHUFFLES, n)), np.ones(n, dtype=bool)
    random = np.random.RandomState(0)
    for column in np.flatnonzero(is_stepped):
        starts = np.flatnonzero(np.append(True, changes[column]))
        levels, counts = ordered[column, starts], np.diff(np.append(starts, n))
        is_usual = _usual_levels(levels, counts, steps[column])
        places = np.searchsorted(levels, rows[:, column])
        own = (np.log(counts.max() / counts) * is_usual)[places]
        surprises += own
        are_usual &= is_usual[places]
        twice = np.concatenate([own, own])
        for each, shift in zip(shuffled, random.randint(n, size=_SHUFFLES)):
            each += twice[shift : shift + n]
    surprises.round(9, out=surprises)
    marks = np.unique(surprises) - 1e-6
    real = n - np.searchsorted(np.sort(surprises), marks)
    chance = n - np.searchsorted(np.sort(shuffled.ravel()), marks) / _SHUFFLES
    fewer, more = np.minimum(real, chance), np.maximum(real, chance)
    explained = np.flatnonzero(are_usual & (surprises > 0))
    if len(explained) < _FEWEST_RAREST or (more > _AGREEMENT * fewer + 2 * fewer**0.5 + 2).any():
        return 0.0
    own = scores[explained[np.argsort(-surprises[explained], kind="stable")]]
    middle = np.median(own[: max(_FEWEST_RAREST, int(_RAREST_SHARE * n))])
    return float(own.max(where=own <= _REACH * middle, initial=middle))


def _usual_levels(levels: np.ndarray, counts: np.ndarray, step: float) -> np.ndarray:
    """Those that recur, and that no skipped step parts from the commonest.

    >>> _usual_levels(np.array([0, 1, 2, 3, 50]), np.array([900, 90, 9, 1, 9]), 1).tolist()
    [True, True, True, False, False]
    """
    commonest = counts.argmax()
    reach = 1.01 * step * np.abs(np.arange(len(levels)) - commonest) if step else np.inf
    return np.asarray((counts >= _FEWEST_ROWS) & (np.abs(levels - levels[commonest]) <= reach))

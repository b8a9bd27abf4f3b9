"""Counters, such as requests served: they only rise, except when they restart from zero."""

from __future__ import annotations

import numpy as np

# Noise rises twenty times running once in 10^18 tries, and a random walk once in a million.
_FEWEST_RISES = 20
# A fall is a restart if it loses at least this share of the total.
_RESTART = 0.5


def counter_increases(totals: np.ndarray, previous: np.ndarray) -> np.ndarray:
    """What was added to each counter since its ``previous`` reading.

    After a restart that is the new total. A smaller fall is no restart, and stays negative.

    >>> counter_increases(np.array([130.0, 8, 95]), np.array([100.0, 100, 100])).tolist()
    [30.0, 8.0, -5.0]
    """
    return np.where(_restarts(totals, previous), totals, totals - previous)


def is_counter(values: np.ndarray) -> bool:
    """Whether successive readings are those of a counter. NaN is passed over.

    It must rise often, never be negative, and all but never fall except to restart.

    >>> is_counter(np.arange(200.0) % 70), is_counter(np.sin(np.arange(200.0) / 30) + 1)
    (True, False)
    """
    values = values[~np.isnan(values)]
    totals, previous = values[1:], values[:-1]
    rises = np.count_nonzero(totals > previous)
    if rises < _FEWEST_RISES or values.min() < 0:
        return False
    restarts = np.count_nonzero(_restarts(totals, previous))
    other_falls = np.count_nonzero(totals < previous) - restarts
    return bool(restarts * _FEWEST_RISES <= rises and other_falls * _FEWEST_RISES**2 <= rises)


def _restarts(totals: np.ndarray, previous: np.ndarray) -> np.ndarray:
    restarts: np.ndarray = (totals >= 0) & (totals < (1 - _RESTART) * previous)
    return restarts

"""Counters, such as requests served: they only rise, except when they restart from zero."""

from __future__ import annotations

from typing import Any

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
    return np.where(restarted(totals, previous), totals, totals - previous)


def is_counter(values: np.ndarray) -> bool:
    """Whether successive readings are those of a counter. NaN is passed over.

    It must rise often, never be negative, and all but never fall except to restart.

    >>> is_counter(np.arange(200.0) % 70), is_counter(np.sin(np.arange(200.0) / 30) + 1)
    (True, False)
    """
    values = values[~np.isnan(values)]
    totals, previous = values[1:], values[:-1]
    rises = np.count_nonzero(totals > previous)
    if not rises or values.min() < 0:
        return False
    restarts = np.count_nonzero(restarted(totals, previous))
    other_falls = np.count_nonzero(totals < previous) - restarts
    return bool(moves_like_a_counter(int(rises), int(restarts), int(other_falls)))


def moves_like_a_counter(rises: float, restarts: float, other_falls: float) -> bool:
    """The rule of ``is_counter``, for a series of which only these counts are kept."""
    return rises >= max(restarts, 1) * _FEWEST_RISES and other_falls * _FEWEST_RISES**2 <= rises


def restarted(totals: Any, previous: Any) -> Any:
    """Whether a counter has begun again from zero. It takes numbers or arrays."""
    return (totals >= 0) & (totals < (1 - _RESTART) * previous)

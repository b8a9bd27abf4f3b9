"""Grade alerts against labelled incidents. ``alerts`` are the steps at which one opens."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np

# An alert may come this many steps before or after an incident; closer incidents are one.
_EARLY, _LATE = 1, 5
# What a false alert costs in NAB's standard profile, against 1 for a miss.
_FALSE_COST = 0.11


def _stretches(y: np.ndarray, bridged: int = 0) -> list[tuple[int, int]]:
    steps = np.flatnonzero(y)
    parts = np.split(steps, np.flatnonzero(np.diff(steps) > bridged + 1) + 1)
    return [(int(part[0]), int(part[-1]) + 1) for part in parts if len(part)]


def count_incidents(y: np.ndarray, alerts: np.ndarray, warm: int) -> list[int]:
    """Incidents found, incidents, and false alerts, after the first ``warm`` steps."""
    alerts = alerts[alerts >= warm]
    is_false, found = np.ones(len(alerts), bool), []
    for start, stop in _stretches(y, _LATE):
        is_near = (start - _EARLY <= alerts) & (alerts < stop + _LATE)
        is_false &= ~is_near
        found += [bool(is_near.any())] * (start >= warm)
    return [sum(found), len(found), int(is_false.sum())]


def incident_f1(counts: Iterable[Sequence[int]]) -> float:
    found, incidents, false = np.sum(list(counts), axis=0)
    return float(2 * found / max(found + incidents + false, 1))


def _worth(position: float) -> float:
    """NAB's sigmoid. A window runs from -1 to 0."""
    return -1.0 if position > 3 else float(-np.tanh(2.5 * position))


def nab_points(y: np.ndarray, alerts: np.ndarray, warm: int) -> list[float]:
    """One file's raw score under NAB's standard profile, and its number of windows."""
    windows = _stretches(y)
    best = dict.fromkeys(windows, -1.0)
    cost = 0.0
    for step in alerts[alerts >= warm]:
        window = max((each for each in windows if each[0] <= step), default=None)
        if window is None:
            cost += _FALSE_COST
            continue
        start, stop = window
        if step < stop:
            best[window] = max(best[window], _worth((step - stop) / (stop - start)) / _worth(-1))
        else:
            cost -= _FALSE_COST * _worth((step - stop + 1) / max(stop - start - 1, 1))
    return [sum(best.values()) - cost, len(windows)]


def nab_score(points: Iterable[Sequence[float]]) -> float:
    """0 is that of raising no alert, and 100 is perfect."""
    raw, windows = np.sum(list(points), axis=0)
    return float(100 * (raw + windows) / (2 * windows))

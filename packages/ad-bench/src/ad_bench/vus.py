"""VUS-PR (Paparrizos et al., 2022), as the TSB-AD benchmark computes it.

The benchmark's code walks the whole series for each pair of a threshold and a buffer length. This
sorts the steps into thresholds once and then visits only those near an anomaly. The tests hold
values from the benchmark's own code.
"""

from __future__ import annotations

import numpy as np

_THRESHOLDS = 250


def vus_pr(y: np.ndarray, scores: np.ndarray, window: int) -> float:
    """Range-based average precision, averaged over buffers of 0 to ``window`` steps."""
    n = len(y)
    rising = np.sort(scores)[::-1][np.linspace(0, n - 1, _THRESHOLDS).astype(int)][::-1]
    # For each step, the first of the falling thresholds that flags it.
    levels = _THRESHOLDS - np.searchsorted(rising, scores, side="right")

    def flagged(steps: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        return np.cumsum(np.bincount(steps, weights, minlength=_THRESHOLDS))

    starts, stops = np.flatnonzero(np.diff(y > 0, prepend=False, append=False)).reshape(-1, 2).T
    all_flagged, hits = flagged(levels), flagged(levels[y > 0])
    areas = []
    for buffer in range(window + 1):
        reach = buffer // 2
        away = np.arange(1, reach + 1)
        beside = np.r_[starts[:, None] - away, stops[:, None] - 1 + away].ravel()
        credit = np.tile(np.sqrt(1 - away / max(buffer, 1)), 2 * len(starts))
        counts = (beside >= 0) & (beside < n) & (y[beside.clip(0, n - 1)] == 0)
        steps, which = np.unique(beside[counts], return_inverse=True)
        near_hits = flagged(levels[steps], np.minimum(np.bincount(which, credit[counts]), 1))

        # Anomalies whose buffers overlap are one, and it is found if any of it is flagged.
        apart = stops[:-1] + reach <= starts[1:] - reach
        firsts, lasts = starts[np.r_[True, apart]] - reach, stops[np.r_[apart, True]] + reach
        found = [levels[max(a, 0) : b].min() for a, b in zip(firsts, lasts, strict=True)]
        recall = np.minimum((hits + near_hits) / (hits[-1] + near_hits / 2), 1)
        recall *= flagged(np.array(found)) / len(found)
        areas.append(np.diff(recall, prepend=0) @ ((hits + near_hits) / all_flagged))
    return float(np.mean(areas))

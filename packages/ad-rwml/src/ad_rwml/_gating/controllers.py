"""Auto lambda and auto tau. They run on the host, between epochs."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy.ndimage import gaussian_filter1d

#: The weight of a new value in every running mean of AutoCEGAR.
NEW_SHARE = 0.1

_WANTED_RATIO = 3.0
_LAMBDA_DECAY = 0.95
_LARGEST_LAMBDA = 1.5

_BINS = 50
_SMOOTHING_BINS = 3
_LOWEST_VALLEY = 0.1
_VALLEY_DEPTH = 0.8
_QUANTILE_RANGE = 0.1, 0.99


def running_mean(old: Any, new: Any) -> Any:
    """An exponential moving average that starts at its first value."""
    return new if old is None else old + NEW_SHARE * (new - old)


class LambdaController:
    """Aims for the most gated windows to get three times the mean gradient."""

    def __init__(self) -> None:
        self._high = self._mean = None

    def next_lambda(self, lam: float, gates: np.ndarray) -> float:
        high = self._high = running_mean(self._high, np.percentile(gates, 99))
        mean = self._mean = running_mean(self._mean, gates.mean())
        room = float(high - _WANTED_RATIO * mean)
        target = (_WANTED_RATIO - 1) / room if room > 0 else _LAMBDA_DECAY * lam
        return float(running_mean(lam, min(target, _LARGEST_LAMBDA)))


class TauController:
    """Moves tau towards the split between the unconfident steps and the confident ones."""

    def __init__(self) -> None:
        self.quantile = 0.5

    def next_tau(self, tau: float, errors: np.ndarray, confidences: np.ndarray) -> float:
        valley = find_valley(confidences)
        if valley is None:
            return tau
        target = np.mean(confidences < valley)
        self.quantile = float(np.clip(running_mean(self.quantile, target), *_QUANTILE_RANGE))
        return float(np.quantile(errors, self.quantile))


def find_valley(confidences: np.ndarray) -> float | None:
    """Return the first clear dip between two modes of the confidences, if there is one.

    A dip needs a fall before it and a rise after it, so empty bins beside a lone mode are none.

    >>> find_valley(np.array([0.11, 0.91])), find_valley(np.array([0.91]))
    (0.51, None)
    """
    counts, _ = np.histogram(confidences, bins=_BINS, range=(0, 1))
    smooth = gaussian_filter1d(counts.astype(float), _SMOOTHING_BINS)
    slopes = np.diff(smooth)
    changes = np.flatnonzero(slopes)
    for fall, rise in zip(changes, changes[1:]):
        if slopes[fall] < 0 < slopes[rise]:
            middle = float(fall + rise + 2) / 2 / _BINS  # of the flat bins fall + 1 ... rise
            if middle > _LOWEST_VALLEY and smooth[rise] < _VALLEY_DEPTH * smooth.max():
                return middle
    return None

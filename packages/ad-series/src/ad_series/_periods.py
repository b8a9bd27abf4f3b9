"""Find a channel's cycles."""

from __future__ import annotations

import numpy as np
from scipy.fft import next_fast_len

from ad_classic.compiling import kernel

from ._limits import FEW, OFTEN

#: A week of five-minute steps fits.
LONGEST_PERIOD = 2048
#: How many steps the search looks at.
STRETCH = OFTEN * LONGEST_PERIOD

_LEAST_CORRELATION = 0.25


def find_periods(Z: np.ndarray) -> np.ndarray:
    """For each row, the shortest strong cycle and the strongest one; 0 for none.

    They may be a day and a week. The longer cycle must repeat often to win, since a correlation
    is discounted by its lag.

    >>> day = np.sin(np.arange(8000) * 2 * np.pi / 24)
    >>> week = day * np.where(np.arange(8000) // 24 % 7 < 5, 1, 0.5)
    >>> find_periods(np.array([day, week])).tolist()
    [[24, 24], [24, 168]]
    """
    count, n = Z.shape
    periods, longest = np.zeros((count, 2), np.int64), min(n // FEW, LONGEST_PERIOD)
    if longest < 4:
        return periods
    time = np.arange(n) - (n - 1) / 2
    level = Z - Z.sum(axis=1, keepdims=True) / n
    varied = np.einsum("ij,ij->i", level, level)
    level -= time * (Z[:, None] @ time) / (time @ time)
    size = next_fast_len(n + longest + 2, real=True)
    products = np.fft.irfft(np.abs(np.fft.rfft(level, size)) ** 2, size)
    _pick(products, varied, max(_LEAST_CORRELATION, 4 / n**0.5), np.zeros(longest + 1), periods)
    return periods


@kernel
def _pick(
    products: np.ndarray, varied: np.ndarray, least: float, heights: np.ndarray, out: np.ndarray
) -> None:
    """Read the periods off each row's autocovariance, unless a line explains how it ``varied``."""
    for row in range(len(out)):
        own, trough, strongest = products[row], products[row, 0], 0
        if own[0] <= 1e-10 * varied[row]:
            continue
        for lag in range(1, len(heights)):
            trough = own[lag] if own[lag] < trough else trough
            # A cycle's peak rises from a trough; a slow drift only decays.
            rise = own[lag] - (trough if trough > 0 else 0.0)
            is_peak = own[lag - 1] < own[lag] >= own[lag + 1] and rise > least * own[0]
            heights[lag] = own[lag] if is_peak else 0.0
            strongest = lag if heights[lag] > heights[strongest] else strongest
        first = 0
        while heights[first] < 0.6 * heights[strongest]:
            first += 1
        # Noise puts small peaks on the flank of a long cycle's.
        shortest = first
        for lag in range(first, len(heights)):
            shortest = lag if lag <= 1.4 * first and heights[lag] > heights[shortest] else shortest
        out[row, 0], out[row, 1] = shortest, strongest

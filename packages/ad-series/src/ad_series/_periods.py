"""Find a channel's cycles."""

from __future__ import annotations

import numpy as np
from scipy import fft

#: A week of five-minute steps fits.
LONGEST_PERIOD = 2048
#: How many steps the search looks at.
STRETCH = 8 * LONGEST_PERIOD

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
    periods, longest = np.zeros((count, 2), np.int64), min(n // 3, LONGEST_PERIOD)
    if longest < 4:
        return periods
    time = np.arange(n) - (n - 1) / 2
    level = Z - Z.mean(axis=1, keepdims=True) - time * (Z[:, None] @ time) / (time @ time)
    size = fft.next_fast_len(n + longest + 2, real=True)
    products = fft.irfft(np.abs(fft.rfft(level, size)) ** 2, size)[:, : longest + 2]
    varies = products[:, 0] > 1e-10 * n * Z.var(axis=1)
    correlation = products[varies] / products[varies, :1]
    # A cycle's peak rises from a trough; a slow drift only decays.
    rise = np.minimum(correlation, correlation - np.minimum.accumulate(correlation, axis=1))
    inner = correlation[:, 1:-1]
    is_peak = (inner > correlation[:, :-2]) & (inner >= correlation[:, 2:])
    is_peak &= rise[:, 1:-1] > max(_LEAST_CORRELATION, 4 / np.sqrt(n))
    heights, lags = inner * is_peak, np.arange(1, longest + 1)
    first = lags[np.argmax(heights >= 0.6 * heights.max(axis=1, keepdims=True), axis=1)]
    # Noise puts small peaks on the flank of a long cycle's.
    near = heights * (lags <= 1.4 * first[:, None])
    periods[varies] = (lags[np.argmax([near, heights], axis=2)] * is_peak.any(axis=1)).T
    return periods

"""Find a channel's cycles."""

from __future__ import annotations

import numpy as np
from scipy import fft

#: A week of five-minute steps fits.
LONGEST_PERIOD = 2048
#: How many steps the search looks at.
STRETCH = 8 * LONGEST_PERIOD

_LEAST_CORRELATION = 0.25


def find_periods(series: np.ndarray) -> tuple[int, int]:
    """The shortest strong cycle and the strongest one, such as a day and a week; 0 for none.

    The longer cycle must repeat often to win, since a correlation is discounted by its lag.

    >>> day = np.sin(np.arange(8000) * 2 * np.pi / 24)
    >>> find_periods(day * np.where(np.arange(8000) // 24 % 7 < 5, 1, 0.5))
    (24, 168)
    """
    n = len(series)
    longest = min(n // 3, LONGEST_PERIOD)
    if longest < 4:
        return 0, 0
    time = np.arange(n) - (n - 1) / 2
    level = series - series.mean() - time * (time @ series) / (time @ time)
    size = fft.next_fast_len(n + longest + 2, real=True)
    products = fft.irfft(np.abs(fft.rfft(level, size)) ** 2, size)[: longest + 2]
    if products[0] <= 1e-10 * n * series.var():
        return 0, 0
    correlation = products / products[0]
    # A cycle's peak rises from a trough; a slow drift only decays.
    rise = np.minimum(correlation, correlation - np.minimum.accumulate(correlation))
    inner = correlation[1:-1]
    is_peak = (inner > correlation[:-2]) & (inner >= correlation[2:])
    peaks = 1 + np.flatnonzero(is_peak & (rise[1:-1] > max(_LEAST_CORRELATION, 4 / np.sqrt(n))))
    if not len(peaks):
        return 0, 0
    heights = correlation[peaks]
    first = peaks[np.argmax(heights >= 0.6 * heights.max())]
    # Noise puts small peaks on the flank of a long cycle's.
    near = peaks <= 1.4 * first
    return int(peaks[np.argmax(heights[near])]), int(peaks[np.argmax(heights)])

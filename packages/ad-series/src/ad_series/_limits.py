"""The few numbers that every part shares, and one rule for what is too large."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ad_classic.compiling import kernel

#: Gaussian noise passes this many standard deviations once in 26 million steps.
SIGMAS = 5.5
#: A pattern counts once it has come round this many times.
FEW = 3
#: It takes this many samples to measure a thing, and a fault that comes more often is a habit.
OFTEN = 8
#: In a long series, so is one that comes once in this many steps.
SELDOM = 1000
#: Anomalies, all told, take up less than this share of the steps, unless they are few.
RARE = 0.05
#: A limit lies this far above the size that recurs. For Gaussian noise that is about ``SIGMAS``.
MARGIN = 3**0.5
#: A richer model must leave no more than this share of a simpler one's error.
WORTH = 0.8
#: This share of a size or of a variance is as good as nothing.
FAINT = 0.02
#: The time scales, in steps.
SPANS = (1, 4, 16, 64, 256)


def caution(samples: float) -> float:
    """How much wider a limit must be if so few ``samples`` set it, much as in Student's t."""
    return math.exp(OFTEN / samples)


def habit(n_steps: int, mixed: bool) -> int:
    """How often a thing must happen to be ordinary. In a clean series, it need only recur."""
    return max(OFTEN + 1 if mixed else 2, n_steps // SELDOM)


def usual_range(values: np.ndarray) -> Any:
    """Each row's lowest, middle and highest value, without the rare ones at either end."""
    n = values.shape[-1]
    rare = min(int(RARE * n) + 1, (n - 1) // 2)
    return np.sort(values).T[[rare, n // 2, -1 - rare]]


def spread_of(sizes: np.ndarray) -> np.ndarray:
    """The standard deviation that each row's sizes imply. A quarter of them may be anomalies.

    >>> spread_of(np.abs(np.random.RandomState(0).normal(0, 3, 10_000))).round().item()
    3.0
    """
    n = sizes.shape[-1]
    # One spike makes several errors, so a few need their median.
    place, size = ((3 * n - 1) // 4, 1.15) if n >= 2 * OFTEN else ((n - 1) // 2, 0.67)
    spread: np.ndarray = np.sort(sizes)[..., place] / size
    return spread


def recurring_limit(
    sizes: np.ndarray, least: float, mixed: bool, lasting: float = 1
) -> tuple[float, float]:
    """The size that recurs, and the limit for a flag. Neither is below ``least``.

    A stretch of high sizes counts once. ``lasting`` is how many steps each would get flagged.
    """
    peaks, lengths = np.empty(len(sizes)), np.empty(len(sizes))
    count = _episodes(sizes, least / MARGIN, peaks, lengths)
    limit = climb(peaks[:count], lengths[:count] * lasting, len(sizes), least, mixed)
    # The heavier the tail, the farther it reaches beyond what recurs.
    return max(limit / MARGIN, least), limit * min(limit / least, 2)


def climb(peaks: np.ndarray, lengths: np.ndarray, n_steps: int, limit: float, mixed: bool) -> float:
    """Raise ``limit`` above the ``peaks`` that recur. Each took up its length of ``n_steps``.

    A heavy tail is climbed. In a mixed series the climb stops at a gap, so that anomalies of one
    size do not excuse each other, unless what lies beyond is not rare. The more its sizes vary,
    the sooner that is.

    >>> tail, apart = np.geomspace(3, 30, 90), np.full(20, 999.0)
    >>> limit = climb(np.r_[tail, apart], np.ones(110), 1000, 5.5, mixed=True)
    >>> bool(limit == MARGIN * tail[-9])  # the largest size that is reached over eight times
    True
    """
    few = habit(n_steps, mixed)
    if len(peaks) < few:
        return limit if mixed else float(peaks.max(initial=limit / MARGIN) * MARGIN)
    order = peaks.argsort()
    peaks, lengths = peaks[order], lengths[order]
    while True:
        inside = int(peaks.searchsorted(limit, "right")) if mixed else len(peaks)
        raised = MARGIN * peaks[inside - few] if inside >= few else 0
        if raised <= limit and len(peaks) - inside >= few:
            variety = 1 + math.log(peaks[-few] / peaks[inside])
            raised = MARGIN * peaks[-few] * (variety * lengths[inside:].sum() > RARE * n_steps)
        if raised <= limit:
            return float(limit)
        limit = raised


@kernel
def _episodes(sizes: np.ndarray, least: float, peaks: np.ndarray, lengths: np.ndarray) -> int:
    """Each stretch that stays above half of ``least`` and passes it: its peak, and its length."""
    count, peak, length = 0, 0.0, 0
    for t in range(len(sizes) + 1):
        size = sizes[t] if t < len(sizes) else 0.0
        if size > least / 2:
            peak = size if size > peak else peak
            length += size > least
            continue
        if length:
            peaks[count], lengths[count] = peak, length
            count += 1
        peak, length = 0.0, 0
    return count

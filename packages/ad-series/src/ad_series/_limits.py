"""One rule for what is too large: what stands well apart from everything that recurs."""

from __future__ import annotations

import numpy as np

from ad_classic.compiling import kernel

#: Gaussian noise passes this many standard deviations once in 26 million steps.
SIGMAS = 5.5
#: What happens this often in a series that may hold anomalies is a habit.
OFTEN = 8
# A limit lies this far above the size that recurs. For Gaussian noise that is about SIGMAS.
_MARGIN = 3**0.5
# Anomalies, all told, take up less than this share of the steps, unless they are few.
_RARE = 0.05
# Those whose sizes differ this many times over are a tail of their own, and get less room.
_VARIED, _RARE_IF_VARIED = 5, 0.02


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


def recurring_limit(sizes: np.ndarray, least: float, mixed: bool, lasting: float = 1) -> float:
    """The limit for a series of sizes, at ``least``. A stretch of high ones counts once.

    ``lasting`` is how many steps each high one would get flagged.
    """
    peaks, lengths = np.empty((2, len(sizes)))
    count = _episodes(sizes, least / _MARGIN, peaks, lengths)
    limit = climb(
        peaks[:count], lengths[:count] * lasting / len(sizes), least, mixed, len(sizes) // 1000
    )
    # The heavier the tail, the farther it reaches beyond what recurs.
    return limit * min(limit / least, 2)


def climb(peaks: np.ndarray, shares: np.ndarray, limit: float, mixed: bool, few: int = 0) -> float:
    """Raise ``limit`` above the ``peaks`` that recur. Each took up its share of the steps.

    A heavy tail is climbed. In a mixed series the climb stops at a gap, so that anomalies of one
    size do not excuse each other, unless what lies beyond is both frequent and much of the time.

    >>> tail, apart = np.geomspace(3, 30, 90), np.full(20, 999.0)
    >>> round(climb(np.r_[tail, apart], np.full(110, 0.001), 5.5, mixed=True))
    43
    """
    few = max(few, OFTEN if mixed else 2)
    if len(peaks) < few:
        return limit if mixed else float(peaks.max(initial=limit / _MARGIN) * _MARGIN)
    order = np.argsort(peaks)
    peaks, beyond = peaks[order], np.cumsum(shares[order][::-1])[::-1]
    while True:
        inside = int(peaks.searchsorted(limit, "right")) if mixed else len(peaks)
        raised = _MARGIN * peaks[inside - few] if inside >= few else 0
        if raised <= limit and len(peaks) - inside >= few:
            is_varied = peaks[-few] > _VARIED * peaks[inside]
            if beyond[inside] > (_RARE_IF_VARIED if is_varied else _RARE):
                raised = _MARGIN * peaks[-few]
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

"""What a table's own tail explains: where it ends, whether it is smooth, what lies past a gap."""

from __future__ import annotations

import math

import numpy as np
from scipy.special import chdtrc

#: More rows than this share, all alike, are a segment of the table and not anomalies.
SEGMENT_SHARE = 0.05
# Up to this share of the rows can lie beyond a gap, which doubles the distance from the median.
_MOST_BEYOND_GAP, _GAP = 0.2, 2.0
# The tail is this share of the rows. Its few highest say too little to count against it.
_TAIL_SHARE, _TOP_ROWS = 0.1, 4
_STRETCH_RATIO = 1.6
# No tail is exactly of one family, so more rows than this do not make the test any stricter.
_ENOUGH_ROWS = 4096
# A tail is smooth at the first p-value and broken at the second. The steps between them keep a
# table that is near the border from swinging between no flags and many.
_SMOOTH_P, _BROKEN_P = 1e-2, 1e-4


def quantile(ordered: np.ndarray, share: float) -> float:
    """``np.quantile`` of sorted values, without its search."""
    place = share * (len(ordered) - 1)
    low, high = float(ordered[math.floor(place)]), float(ordered[math.ceil(place)])
    return low + (high - low) * (place % 1)


def below_gap(ordered: np.ndarray, least: float = -math.inf) -> np.ndarray:
    """The sorted values up to the first gap near their top. No gap begins below ``least``.

    >>> below_gap(np.array([1.0, 2, 3, 4, 5, 6, 7, 8, 90, 95]))
    array([1., 2., 3., 4., 5., 6., 7., 8.])
    """
    n, middle = len(ordered), quantile(ordered, 0.5)
    first = max(n - 1 - max(1, int(_MOST_BEYOND_GAP * n)), n // 2)
    excess = np.maximum(ordered[first:], least) - middle
    is_gap = excess[1:] > _GAP * excess[:-1]
    # Many rows must also stand clear of their own spread. A mostly zero column's other values do
    # not, though next to all those ties any step is a gap.
    many = max(0, len(is_gap) - max(1, int(SEGMENT_SHARE * n)))
    is_gap[:many] &= (excess[:many] > 1e-9 * excess[-1]) & (excess[1 : many + 1] > excess[many] / 4)
    return ordered[: first + 1 + int(is_gap.argmax())] if is_gap.any() else ordered


def tail_end(ordered: np.ndarray, n_rows: int) -> float:
    """Where an exponential tail would leave a tenth of a row, or one in 100,000 if that is more.

    ``ordered`` is a sorted sample of the ``n_rows`` values.

    >>> round(tail_end(-np.log10(np.linspace(1, 1e-6, 10**6)), 10**6), 2)
    5.0
    """
    top = min(max(10 / n_rows, 0.01), 0.05)  # with ten rows above it, a few do not move it
    lower, upper = quantile(ordered, 1 - 10 * top), quantile(ordered, 1 - top)
    return upper + (upper - lower) * min(max(math.log10(10 * top * n_rows), 1), 3)


def smoothness(ordered: np.ndarray) -> float:
    """1 if the top of these sorted values is one tail of any length, and 0 if it plainly is not.

    In a generalised Pareto tail, the k-th spacing from the top, times k, is exponential with a
    mean that is a power of k (Beirlant et al., 1999). This fits that power to stretches of
    spacings, and tests the deviance. A lump, a step or a second tail fails the test.

    >>> tail = np.random.RandomState(0).lognormal(size=2000)
    >>> smoothness(np.sort(tail)), smoothness(np.sort(np.r_[tail, np.linspace(9, 9.2, 40)]))
    (1.0, 0.0)
    """
    count = int(_TAIL_SHARE * len(ordered))
    if count < 4 * _TOP_ROWS:  # too few to show anything else
        return 1.0
    top = ordered[: -count - 2 : -1]
    sums = np.cumsum(np.arange(1, count + 1) * (top[:-1] - top[1:]))
    if sums[-1] <= 0:
        return 1.0
    n_stretches = int(math.log(count / _TOP_ROWS, _STRETCH_RATIO)) + 1
    powers = np.arange(n_stretches + 1) / n_stretches
    edges = np.rint(_TOP_ROWS * (count / _TOP_ROWS) ** powers).astype(np.intp)
    sizes = edges[1:] - edges[:-1]
    # In units of the overall mean. The constant keeps a stretch of ties finite in logarithms.
    means = np.diff(sums[edges - 1]) / sizes / (sums[-1] / count) + 0.02
    places = np.log(edges[1:] * edges[:-1])
    places -= sizes @ places / sizes.sum()

    def line(values: np.ndarray) -> np.ndarray:
        slope = sizes @ (places * values) / (sizes @ places**2)
        return np.asarray(sizes @ values / sizes.sum() + slope * places)

    ratios = means / np.exp(line(np.log(means)))
    # One damped step from the least squares fit towards the most likely one.
    ratios /= np.exp(line(np.minimum(ratios - 1, np.log(np.maximum(ratios, 1)))))
    deviance = max(2 * sizes @ (ratios - 1 - np.log(ratios)), 0)
    p = chdtrc(n_stretches - 2, deviance * min(1, _ENOUGH_ROWS / len(ordered)))
    return min(math.log(max(p / _BROKEN_P, 1)) / math.log(_SMOOTH_P / _BROKEN_P), 1.0)

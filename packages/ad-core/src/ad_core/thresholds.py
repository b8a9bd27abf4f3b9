"""Where to cut scores into flags. A row is flagged when its score exceeds the threshold."""

from __future__ import annotations

import math
from typing import Any, Iterable

import numpy as np

from . import _tails
from .numerics import spread_sample

# Equal rows can differ by rounding, depending on their place in a matrix product. Scores this
# close, relative to their size, count as tied, and no threshold falls between them.
_TIE = 1e-9
# The search for the bulk starts from this share of the scores, so the rest can all be anomalies.
_SMALLEST_BULK = 0.8
_SAMPLE_SIZE = 20_000
# A segment of 5% to 10% of the rows does not move the 90th percentile, so the 95th counts too, at
# about the ratio of the two in a Gaussian or exponential tail.
_TO_90TH = 0.75


def above_ties(scores: Any) -> Any:
    """For each score, the highest that still ties with it."""
    return scores + _TIE * abs(scores)


def share_threshold(scores: np.ndarray, share: float) -> float:
    """The threshold that flags the top ``ceil(share * n)`` scores.

    A tie across the cut is left unflagged, as in scikit-learn, unless that would flag nothing.
    Only when every score is the same is nothing flagged.

    >>> share_threshold(np.array([0.0] * 85 + [1.0] * 15), 0.1)
    0.5
    """
    wanted = rows_in_share(share, len(scores))
    cut = float(np.partition(scores, -wanted)[-wanted])
    return threshold_at(cut, wanted, [scores])


def rows_in_share(share: float, rows: int) -> int:
    """How many of ``rows`` a share flags, if there are no ties."""
    return max(1, math.ceil(round(share * rows, 9)))


def threshold_at(cut: float, wanted: int, batches: Iterable[np.ndarray]) -> float:
    """``share_threshold`` for scores that come in batches, given the ``wanted``-th highest."""
    margin, next_up, next_down, with_ties = _TIE * abs(cut), math.inf, -math.inf, 0
    for scores in batches:
        above, below = scores > cut + margin, scores < cut - margin
        next_up = float(scores.min(where=above, initial=next_up))
        next_down = float(scores.max(where=below, initial=next_down))
        with_ties += len(scores) - int(np.count_nonzero(below))
    if next_down > -math.inf and (next_up == math.inf or with_ties == wanted):
        return (cut + next_down) / 2
    return (cut + next_up) / 2 if next_up < math.inf else cut + margin


def tail_threshold(
    scores: np.ndarray,
    reach: float = 3.0,
    least: float = -math.inf,
    sample: tuple[np.ndarray, np.ndarray] | None = None,
) -> float:
    """The threshold that flags what the scores' own tail does not explain.

    Rows beyond a gap are set aside first. If the others have one smooth tail, however long, the
    threshold lies where that ends. If they do not, it lies at a fence: ``reach`` times as far
    above their median as their 90th percentile, and not below ``least``.

    A score may have lumps of its own making. Then pass a ``sample``: some rows' scores, and a
    smoother measure of the same rows, whose tail is tested instead.

    A gap is where the distance above the median at least doubles, with up to a fifth of the rows
    beyond it. The top tenth of the other scores is tested against a generalised Pareto tail. Near
    that test's border, the threshold lies between the tail's end and the fence.

    >>> scores = np.random.RandomState(0).exponential(size=2000)
    >>> int((scores > tail_threshold(scores)).sum())
    0
    >>> scores[:40] = np.linspace(7.5, 7.6, 40)
    >>> int((scores[:40] > tail_threshold(scores)).sum())
    40
    """
    ordered = np.sort(spread_sample(scores, _SAMPLE_SIZE))
    bulk = _tails.below_gap(ordered, least)
    middle, high, higher = (_tails.quantile(bulk, share) for share in (0.5, 0.9, 0.95))
    fence = max(middle + reach * max(high - middle, _TO_90TH * (higher - middle)), least)
    end = _tails.tail_end(bulk, len(scores))
    if len(bulk) < len(ordered):
        end = min(end, float(bulk[-1] + ordered[len(bulk)]) / 2)
    if end > fence:
        tested = bulk
        if sample:
            tested = np.sort(sample[1])[: np.count_nonzero(sample[0] <= above_ties(bulk[-1]))]
        fence += (end - fence) * _tails.smoothness(tested)
    return float(above_ties(fence))


def tail_end(scores: np.ndarray) -> float:
    """The threshold for scores that are all known to be normal: where their tail ends."""
    ordered = np.sort(spread_sample(scores, _SAMPLE_SIZE))
    return float(above_ties(_tails.tail_end(ordered, len(scores))))


def auto_threshold(scores: np.ndarray, reach: float = 3.0) -> float:
    """A fence round the bulk, for scores too few or too dependent to have their tail tested.

    The fence lies ``reach`` times as far above the bulk's median as the bulk's 90th percentile
    does. Measuring only the upper side suits skewed scores: the default leaves 0.01% of Gaussian
    scores outside, and 0.4% of exponential ones. The bulk starts as the lowest 80% and takes in
    whatever its fence encloses, so a large group of anomalies cannot hide by moving the fence.

    >>> scores = np.r_[np.linspace(0, 1, 90), np.full(10, 5.0)]
    >>> int((scores > auto_threshold(scores)).sum())
    10
    """
    ordered = np.sort(spread_sample(scores, _SAMPLE_SIZE))
    fence = float(ordered[math.ceil(_SMALLEST_BULK * len(ordered)) - 1])
    size = 0
    while True:
        fence = above_ties(fence)
        enclosed = int(np.searchsorted(ordered, fence, side="right"))
        if enclosed == size:
            return fence
        size = enclosed
        middle, high = float(ordered[(size - 1) // 2]), float(ordered[math.ceil(0.9 * size) - 1])
        fence = max(fence, middle + reach * (high - middle))

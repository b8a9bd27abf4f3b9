"""Where `auto` cuts its scores into flags.

Real tables have long tails, with no gap between the anomalies and the rest, so a fence round the
bulk alone flags too few. A fixed level alone flags a tenth of pure noise. So a row must pass the
level, and no more rows pass than a quota allows, unless they clear a fence.
"""

from __future__ import annotations

import numpy as np

from ad_core import thresholds

_LEVEL = 1.35
_FENCE_REACH = 3.0
# Whole clusters of ordinary rows can lie outside a Gaussian cloud.
_LARGEST_QUOTA = 0.12
# For each row that noise cannot explain, this many may be flagged.
_FLAGS_PER_UNEXPLAINED = 3


def threshold(scores: np.ndarray, non_gaussian: float, unexplained: float, mixed: bool) -> float:
    """The score above which a row is flagged, given two shares of the rows that set quotas.

    The second binds only in a table that is close to noise. There only the far fence lets more by.
    """
    cut = _quota(scores, min(non_gaussian, _LARGEST_QUOTA))
    if mixed:  # anomalies between clusters are not far by Mahalanobis distance
        # ad-core's fence would stop at the step between trusted and other rows in discrete data.
        median, high = np.percentile(scores, [50, 90])
        cut = min(cut, float(median + _FENCE_REACH * (high - median)))
    noise_cut = _quota(scores, min(_FLAGS_PER_UNEXPLAINED * unexplained, 0.5))
    return max(cut, min(noise_cut, _far_fence(scores)), _LEVEL)


def _quota(scores: np.ndarray, share: float) -> float:
    if share:
        return thresholds.share_threshold(scores, share)
    return float(scores.max()) + 1e-6  # the top row stays unflagged, whatever the rounding


def _far_fence(scores: np.ndarray) -> float:
    """Where an exponential tail would leave a tenth of a row, or one in 100,000 if that is more.

    >>> round(_far_fence(-np.log10(np.linspace(1e-6, 1, 10**6))), 2)
    5.0
    """
    n = len(scores)
    top = np.clip(10 / n, 0.01, 0.05)  # with ten rows above it, a few anomalies do not move it
    lower, upper = np.quantile(scores, [1 - 10 * top, 1 - top])
    return float(upper + (upper - lower) * np.clip(np.log10(10 * top * n), 1, 3))

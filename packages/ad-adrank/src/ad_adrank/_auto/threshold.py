"""Where `auto` cuts its scores into flags.

Real tables have long tails, with no gap between the anomalies and the rest, so a fence round the
bulk alone flags too few. A fixed level alone flags a tenth of pure noise. So a row must pass the
level, and no more rows pass than a Gaussian cloud leaves unexplained, unless they clear the fence.
"""

from __future__ import annotations

import numpy as np
from scipy.special import fdtri

from ad_core import thresholds

_LEVEL = 1.5
_GAUSSIAN_TAIL = 1e-3
_FENCE_REACH = 3.0
# The robust covariance rests on this share of the rows.
_SUPPORT = 0.75


def unexplained_share(mahalanobis: np.ndarray, n_columns: int) -> float:
    """The share of rows beyond Hotelling's limit for a new row of a Gaussian cloud."""
    n, d = _SUPPORT * len(mahalanobis), n_columns
    if n <= d + 1:
        return 0.0
    limit = d * (n * n - 1) / (n * (n - d)) * fdtri(d, n - d, 1 - _GAUSSIAN_TAIL)
    return float(np.mean(mahalanobis > np.sqrt(limit)))


def threshold(scores: np.ndarray, unexplained: float, training: str) -> float:
    """The score above which a row is flagged."""
    if unexplained:
        cut = thresholds.share_threshold(scores, unexplained)
    else:
        cut = float(scores.max()) + 1e-6  # the top row stays unflagged, whatever the rounding
    if training == "mixed":  # anomalies between clusters are not far by Mahalanobis distance
        # ad-core's fence would stop at the step between trusted and other rows in discrete data.
        median, high = np.percentile(scores, [50, 90])
        cut = min(cut, float(median + _FENCE_REACH * (high - median)))
    return max(cut, _LEVEL)

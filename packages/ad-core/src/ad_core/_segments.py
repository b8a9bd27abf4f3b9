"""Tell a segment of the table from many separate anomalies."""

from __future__ import annotations

import numpy as np

from . import numerics, thresholds
from ._tails import SEGMENT_SHARE

_SAMPLE_ROWS = 256
# A few odd rows are no segment, though in a small table they are a large share.
_FEWEST_ROWS = 10


def above_segments(X: np.ndarray, scores: np.ndarray, threshold: float) -> float:
    """The threshold, raised above any cluster of flagged rows that holds over 5% of the table.

    A flagged row is in such a cluster if it has that many flagged rows nearer than the bulk is.
    """
    is_flagged = scores > threshold
    count, most = np.count_nonzero(is_flagged), max(SEGMENT_SHARE * len(X), _FEWEST_ROWS)
    if not most < count < len(X):
        return threshold
    from scipy.spatial.distance import cdist  # seldom needed, and slow to import

    flagged, bulk = (
        numerics.spread_sample(np.flatnonzero(rows), _SAMPLE_ROWS)
        for rows in (is_flagged, ~is_flagged)
    )
    mean, scale = numerics.mean_and_scale(X[bulk])
    far, near = (numerics.standardise(X[rows], mean, scale) for rows in (flagged, bulk))
    to_bulk = np.median(cdist(far, near), axis=1, keepdims=True)
    company = (cdist(far, far) < to_bulk).mean(axis=1) * count
    # Most of a cluster's rows have the company; a chance row between two small ones does not do.
    members = flagged[company > most]
    if len(members) / len(flagged) * count <= most / 2:
        return threshold
    return max(threshold, thresholds.auto_threshold(scores[members]))

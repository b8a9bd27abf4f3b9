"""Make a share of flags hold on a later file.

A training row counts among its own neighbours and category values, so it scores lower than a later
row like it. Refits that hide some rows show by how much.
"""

import math
from collections.abc import Callable

import numpy as np

from ad_core.thresholds import share_threshold

_FOLDS = 8
# Refits go on until the share is about this many hidden rows.
_ENOUGH_FLAGS = 50


def threshold_for_later_rows(
    score_hidden: Callable[[np.ndarray], np.ndarray], rows: np.ndarray, share: float, own: float
) -> float:
    """``score_hidden(positions)`` scores those rows with a fit that was made without them.

    The training file's ``own`` threshold stands unless it flags more of them than chance allows.
    """
    folds = min(_FOLDS, math.ceil(_ENOUGH_FLAGS * _FOLDS / (share * len(rows))), len(rows))
    try:
        scores = np.concatenate([score_hidden(rows[first::_FOLDS]) for first in range(folds)])
    except ValueError:  # the detector needs every row
        return own
    expected = share * len(scores)
    if np.count_nonzero(scores > own) <= expected + max(1.5 * math.sqrt(expected), 1):
        return own
    return share_threshold(scores, share)

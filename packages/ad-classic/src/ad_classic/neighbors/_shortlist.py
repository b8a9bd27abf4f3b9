"""The nearest rows found so far for one query, kept in order."""

from __future__ import annotations

import numpy as np
from numba import uint64

from ad_classic.compiling import helper


@helper
def offer(
    distances: np.ndarray, indices: np.ndarray, distance: float, index: int, copies: int
) -> float:
    """Put up to `copies` of a row in their place, and return the distance now to be beaten.

    An equal distance does not displace an earlier one.
    """
    one = uint64(1)
    last = uint64(len(distances) - 1)
    while copies > 0 and distance < distances[last]:
        place = last
        while place and distances[place - one] > distance:
            distances[place] = distances[place - one]
            indices[place] = indices[place - one]
            place -= one
        distances[place] = distance
        indices[place] = index
        copies -= 1
    return distances[last]

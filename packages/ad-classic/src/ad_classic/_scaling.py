"""Keep squared distances clear of overflow and underflow."""

from __future__ import annotations

import math


def working_scale(largest: float) -> float:
    """A power of two that brings `largest` to about 1e60. Multiplying by it rounds nothing."""
    return math.ldexp(1.0, min(200 - math.frexp(largest)[1], 1000))


#: Scaled values are clipped to this, so that a row of any size gets a finite distance.
FARTHEST = 1e150

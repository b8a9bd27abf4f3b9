"""Keep squared distances clear of overflow and underflow."""

from __future__ import annotations

import math

from ad_classic.compiling import helper

WORKING_EXPONENT = 200


def working_scale(largest: float) -> float:
    """A power of two that brings `largest` to about 1e60. Multiplying by it rounds nothing."""
    return math.ldexp(1.0, min(WORKING_EXPONENT - math.frexp(largest)[1], 1000))


@helper
def clipped(scaled: float) -> float:
    """Limit a scaled value, so that a row of any size gets a finite distance."""
    scaled = scaled if scaled < 1e150 else 1e150
    return scaled if scaled > -1e150 else -1e150

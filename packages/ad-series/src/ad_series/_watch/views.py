"""The views of a reading: numbers that are each unusual for another kind of fault."""

from __future__ import annotations

from typing import Any

import numpy as np

from ad_classic.compiling import helper

from .forecast import least_error
from .state import VIEWS

(
    ERROR,  # against the expected value
    SURPRISE,  # the error against the nearest of the forecasts
    BURST,  # the error, in units of the latest readings' noise
    SCALED,  # the surprise, in units of the typical error of about 100 readings
    ROUGH,  # the mean of about 32 steps from one reading to the next
    VALUE,  # the reading itself
    LEVEL,  # the mean of about 32 readings
    DRIFT,  # that mean, against the mean of about 128
    SEASON,  # how far the reading lies outside the range of this time on earlier days
) = range(VIEWS)
#: The newest reading's share in each view.
RATE = np.array([1, 1, 0.5, 1, 0.06, 1, 0.06, 0.06, 1])
_SLOW_RATE, _NOISE_RATE, _TYPICAL_RATE, _STEP_RATE = 0.016, 0.03, 0.01, 0.002
# The typical error takes in at most this many times itself, so an incident leaves it as it was.
_MOST_TYPICAL = 4.0


@helper
def look(s: Any, x: float, error: float, is_stuck: bool) -> None:
    """Bring the views up to date with the reading ``x``, which is ``error`` above expectation."""
    # Means take an error at no more than the record, or a wild one would linger in them.
    up, down = s.record[ERROR, 0], s.record[ERROR, 1]
    if up + down == 0:
        up = down = np.inf
    tamed = min(max(error, -down), up)
    step, young = min(abs(x - s.previous), up + down), 1 / (s.readings + 1)
    views, noise = s.views, s.local_noise + 0.3 * s.usual_step + grain(s)
    views[ERROR], views[SURPRISE], views[VALUE] = error, least_error(s, x), x
    views[SCALED] = views[SURPRISE] / scale(s)
    if not is_stuck:
        typical = min(abs(tamed), _MOST_TYPICAL * s.typical_error + grain(s))
        s.typical_error += (typical - s.typical_error) * max(_TYPICAL_RATE, young)
        s.usual_step += (step - s.usual_step) * max(_STEP_RATE, young)
        s.local_noise += (abs(tamed) - s.local_noise) * max(_NOISE_RATE, young)
        if s.has_season:
            off = abs(x - error + tamed - s.season[1])
            s.off_season += (off - s.off_season) * max(_STEP_RATE, young)
    views[ROUGH] += (step - views[ROUGH]) * max(RATE[ROUGH], young)
    views[BURST] += (tamed / noise - views[BURST]) * RATE[BURST]
    views[LEVEL] += (x - error + tamed - views[LEVEL]) * max(RATE[LEVEL], young)
    s.slow_level += (x - error + tamed - s.slow_level) * max(_SLOW_RATE, young)
    views[DRIFT] = views[LEVEL] - s.slow_level
    views[SEASON] = x - min(max(x, s.season_low), s.season_high) if s.has_season else 0.0


@helper
def scale(s: Any) -> float:
    """The unit of the view ``SCALED``."""
    return float(s.typical_error + 0.1 * s.usual_step + grain(s))


@helper
def grain(s: Any) -> float:
    """A difference that means nothing: the step of one in a count, or what rounding leaves."""
    coarse: float = min(s.resolution, 1.0) * min(s.changes / 6, 1.0)
    rounding: float = 1e-6 * abs(s.centre[VALUE]) + 1e-12 * abs(s.origin) + 1e-30
    return coarse + rounding


@helper
def grain_of(s: Any, view: int) -> float:
    return 1e-3 if view in (BURST, SCALED) else grain(s) * float(RATE[view])

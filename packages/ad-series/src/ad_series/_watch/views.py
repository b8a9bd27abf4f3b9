"""The views of a reading: numbers that are each unusual for another kind of fault."""

from __future__ import annotations

from typing import Any

import numpy as np

from ad_classic.compiling import helper

from .forecast import least_error, middle
from .state import VIEWS

(
    ERROR,  # against the expected value
    SURPRISE,  # the error against the nearest of the forecasts
    PAIR,  # the surprise that this reading shares with the one before
    BURST,  # the error, in units of the latest readings' noise
    SCALED,  # the surprise, in units of the typical error
    ROUGH,  # the mean of about 32 steps from one reading to the next
    VALUE,  # the reading itself
    LEVEL,  # the mean of about 32 readings
    DRIFT,  # that mean, against the mean of about 200
    SEASON,  # how far the reading lies outside the range of this time on earlier days
    OFF,  # the mean of about 32 readings, against both the usual day and the usual week
) = range(VIEWS)
# The newest reading's share in a quick mean, a slow one and a very slow one.
_QUICK, _SLOW, _SLOWEST = 0.06, 0.01, 0.002
#: Its share in each view.
RATE = np.array([1, 1, 1, 0.5, 1, _QUICK, 1, _QUICK, _QUICK, 1, _QUICK])


@helper
def look(s: Any, x: float, error: float) -> None:
    """Bring the views up to date with the reading ``x``, which is ``error`` above expectation."""
    # Means take an error at no more than the record, or a wild one would linger in them.
    up, down = s.record[ERROR, 0], s.record[ERROR, 1]
    if up + down == 0:
        up = down = np.inf
    tamed = min(max(error, -down), up)
    # A step that was expected is none.
    step = min(abs(x - s.previous), abs(error - s.views[ERROR]), up + down)
    young = 1 / (s.readings + 1)
    quick, slow, slowest = max(_QUICK, young), max(_SLOW, young), max(_SLOWEST, young)
    views, surprise, tamed_x, least = s.views, least_error(s, x, error), x - error + tamed, grain(s)
    views[PAIR] = middle(surprise, views[SURPRISE], 0.0)
    views[ERROR], views[SURPRISE], views[VALUE] = error, surprise, x
    views[BURST] += (tamed / (s.local_noise + least) - views[BURST]) * RATE[BURST]
    views[SCALED] = surprise / (s.typical_error + least)
    if not s.is_stuck:
        s.local_noise += (abs(tamed) - s.local_noise) * max(3 * _SLOW, young)
        s.typical_error += (abs(tamed) - s.typical_error) * slow
        s.usual_step += (step - s.usual_step) * slowest
        if s.has_season:
            s.off_season += (abs(tamed_x - s.season[1]) - s.off_season) * slowest
    views[ROUGH] += (step - views[ROUGH]) * quick
    views[LEVEL] += (tamed_x - views[LEVEL]) * quick
    s.slow_level += (tamed_x - s.slow_level) * slow
    views[DRIFT] = views[LEVEL] - s.slow_level
    off = middle(tamed_x - s.season[1], tamed_x - s.season[2], 0.0)
    views[OFF] += (off * s.has_season - views[OFF]) * quick
    views[SEASON] = (x - min(max(x, s.season_low), s.season_high)) * s.has_season


@helper
def grain(s: Any) -> float:
    """A difference that means nothing: the step of one in a count, or what rounding leaves."""
    coarse: float = min(s.resolution, 1.0) * min(s.changes * (1 / 6), 1.0)
    rounding: float = 1e-6 * abs(s.centre[VALUE]) + 1e-12 * abs(s.origin) + 1e-30
    return coarse + rounding


@helper
def grain_of(s: Any, view: int) -> float:
    return 1e-3 if view in (BURST, SCALED) else grain(s) * float(RATE[view])

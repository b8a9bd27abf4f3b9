"""When an alert opens and closes, of which kind it is, and the lines that say so."""

from __future__ import annotations

from typing import Any

import numpy as np

from ad_classic.compiling import helper

from .._wording import EVENT_KINDS
from .forecast import expectation, expectation_before, level, move_level
from .limits import BLOCK, band
from .state import BLOCKS, RECOVERED, SETTLED
from .views import DRIFT, LEVEL, ROUGH, SEASON, SURPRISE, VALUE

SPIKE, DIP, SHIFT, STUCK, PATTERN, NO_DATA = (
    EVENT_KINDS.index(kind) for kind in ("spike", "dip", "shift", "stuck", "pattern", "no data")
)

#: What lasts for this many readings is the new normal.
SETTLING = 48
# An alert closes after this many readings in a row with under this score. A series that has not
# come back may still be on its way, so that takes the second number.
_CALM_READINGS, _SETTLED_READINGS, _CALM_SCORE = 8, 24, 0.5
# Until it has settled, it also stays open while readings are this many bands from the old level.
_AWAY = 3.0
# It stays open while the readings move this many times as much as they did, and more than usual.
_RESTLESS = 2.0
# For this many readings after a shift, a return to the old level is no news.
_SHIFT_MEMORY = BLOCKS * BLOCK


@helper
def write(s: Any, line: Any, ending: int, time: float, expected: float, score: float) -> None:
    line.ending, line.kind, line.is_counter = ending, s.kind, s.is_counter
    line.time, line.start, line.score, line.readings = time, s.start, score, s.run + 1
    line.value, line.level, line.expected = s.value, s.value, expected
    line.low, line.high = expected - band(s, 1), expected + band(s, 0)
    if not s.goes_negative:
        line.expected = 0.0 if expected < 0 else expected
        line.low, line.high = 0.0 if line.low < 0 else line.low, line.expected + band(s, 0)
    line.movement = s.views[ROUGH] / s.centre[ROUGH]


@helper
def notice_return(s: Any, x: float) -> None:
    """If a series that had shifted is back at its old level, expect that level again at once."""
    if s.shift_memory <= 0 or s.is_open:
        return
    s.shift_memory -= 1
    error, error_before = x - expectation(s), x - expectation_before(s)
    if abs(error) > band(s, 0 if error > 0 else 1) and abs(error_before) < abs(error) / 2:
        move_level(s, error - error_before)
        s.shift_memory = 0
        s.views[LEVEL] = s.slow_level = x


@helper
def maybe_open(
    s: Any, time: float, score: float, stuck_share: float, shares: np.ndarray, line: Any
) -> bool:
    """``shares`` are each view's share of the evidence, and ``stuck_share`` is that of a run."""
    if score > _CALM_SCORE and not s.is_rising:
        s.rise_start = time
    s.is_rising = score > _CALM_SCORE
    if not score > 1:
        return False
    s.is_open, s.age, s.calm, s.peak_score, s.start = 1, 0, 0, score, s.rise_start
    s.is_rising = s.shift_memory = s.steady = 0
    for which in range(3):
        s.level_before[which] = level(s, which)
    s.band_before[0], s.band_before[1] = band(s, 0), band(s, 1)
    s.movement_before = s.centre[ROUGH]

    expected, present = s.expected, s.value
    error = s.value - expected
    if stuck_share > 0.5:
        s.kind, s.start, expected = STUCK, s.run_start, np.nan
        if s.has_season:
            expected = s.origin + s.season[2]
    elif abs(error) > band(s, 0 if error > 0 else 1):
        s.kind = SPIKE if error > 0 else DIP
    elif shares[LEVEL] + shares[DRIFT] + shares[SEASON] + shares[VALUE] > 0.5:
        # It came on slowly, so the forecasts have followed it. The views recall where it was.
        s.kind, present = SHIFT, s.origin + level(s, 0)
        if shares[SEASON] > 0:
            expected, present = s.origin + s.season[2], s.expected
        else:
            expected = s.origin + (s.slow_level if shares[DRIFT] > 0 else s.centre[LEVEL])
        for which in range(3):
            s.level_before[which] += expected - s.expected
    else:
        s.kind = PATTERN
    write(s, line, 0, time, expected, score)
    line.level = present
    return True


@helper
def maybe_close(
    s: Any, time: float, score: float, stuck_share: float, shares: np.ndarray, line: Any
) -> bool:
    s.age += 1
    before = s.origin + expectation_before(s)
    error, moved = s.value - before, s.expected - before
    # A single reading may stray; the level is a median, and less is far for it.
    bands = abs(moved) / s.band_before[0 if moved > 0 else 1]
    is_away = abs(error) > _AWAY * s.band_before[0 if error > 0 else 1] or bands > 1
    movement = s.views[ROUGH] / s.movement_before
    is_restless = movement > _RESTLESS and s.views[ROUGH] > s.centre[ROUGH] + s.limit[ROUGH, 0]
    is_calm = score <= _CALM_SCORE and not is_restless and not (is_away and s.age < SETTLING)
    s.calm = s.calm + 1 if is_calm else 0
    if stuck_share > 0.5 and score > 1:
        s.kind = STUCK
    has_lasted = s.kind != STUCK and s.age >= SETTLING
    has_moved = has_lasted and bands > 0.5
    # A new level takes long to look usual. A fresh fault meanwhile gets an alert of its own.
    surprise = score * shares[SURPRISE]
    is_fresh = surprise > 1 and s.steady >= _SETTLED_READINGS and abs(error) > abs(moved) / 2
    s.steady = s.steady + 1 if surprise <= _CALM_SCORE else 0
    if not (is_fresh and has_moved):
        s.peak_score = max(s.peak_score, score)
        if s.calm < (_SETTLED_READINGS if has_moved else _CALM_READINGS):
            return False
    s.is_open = 0
    if has_moved:
        s.kind, s.shift_memory = SHIFT, _SHIFT_MEMORY
    elif has_lasted and movement > _RESTLESS and s.held[ROUGH, 0] >= s.limit[ROUGH, 0]:
        s.kind = PATTERN
    else:
        write(s, line, RECOVERED, time, s.expected, s.peak_score)
        return True
    write(s, line, SETTLED, time, s.expected, s.peak_score)
    line.level, line.movement = before, movement
    return True

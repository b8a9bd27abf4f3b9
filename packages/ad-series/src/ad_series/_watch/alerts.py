"""When an alert opens and closes, of which kind it is, and the lines that say so."""

from __future__ import annotations

from typing import Any

import numpy as np

from ad_classic.compiling import helper

from .._rules import BRIEF, PATTERN, SHIFT, STUCK, kind_of
from .forecast import expectation, expectation_before, move_level
from .limits import BLOCK, band
from .state import BLOCKS, RECOVERED, SETTLED
from .views import DRIFT, LEVEL, OFF, ROUGH, SEASON, SURPRISE, VALUE

#: What lasts for this many readings is the new normal.
SETTLING = 48
# An alert closes after this many readings in a row with under this score. A series that has not
# come back may still be on its way, so that takes the second number.
_CALM_READINGS, _SETTLED_READINGS, _CALM_SCORE = 8, 24, 0.5
# It stays open while the readings move this many times as much as they did, and more than usual.
_RESTLESS = 2.0
# For this many readings after a shift, a return to the old level is no news.
_SHIFT_MEMORY = BLOCKS * BLOCK

_kind_of = helper(kind_of)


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
    if abs(error) > band(s, 0 if error > 0 else 1) and abs(error_before) < abs(error) / 3:
        for which in range(3):
            s.level_before[which] = s.level[which]
        move_level(s, error - error_before)
        s.shift_memory = min(s.shift_memory, BRIEF)  # if it was only a spike, this is undone
        s.views[LEVEL] = s.slow_level = x


@helper
def maybe_open(s: Any, time: float, score: float, stuck_share: float, line: Any) -> bool:
    """``stuck_share`` is a run's share of the evidence."""
    if score > _CALM_SCORE and not s.is_rising:
        s.rise_start = time
    s.is_rising = score > _CALM_SCORE
    if not score > 1:
        return False
    s.is_open, s.age, s.calm, s.peak_score, s.start = 1, 0, 0, score, s.rise_start
    s.is_rising = s.shift_memory = s.steady = 0
    for which in range(3):
        s.level_before[which] = s.level[which]
    s.band_before[0], s.band_before[1] = band(s, 0), band(s, 1)
    s.movement_before = s.centre[ROUGH]

    # If a shift came on slowly, the forecasts have followed it. The views recall where it was.
    expected, shares = s.expected, s.shares
    before = s.origin + (s.slow_level if shares[DRIFT] > 0 else s.centre[LEVEL])
    present = s.origin + s.level[0]
    if shares[SEASON] + shares[OFF] > 0:
        before, present = s.origin + s.season[2], expected
    is_slow = shares[VALUE] + shares[LEVEL] + shares[DRIFT] + shares[SEASON] + shares[OFF] > 0.5
    moved = (present - before) / s.limit[DRIFT, int(present < before)] if is_slow else 0.0
    s.kind = _kind_of(stuck_share, _in_bands(s, s.value - expected), moved, 1)
    if s.kind == STUCK:
        s.start, expected = s.run_start, s.origin + s.season[2] if s.has_season else np.nan
    elif s.kind == SHIFT:
        for which in range(3):
            s.level_before[which] += before - expected
        expected = before
    write(s, line, 0, time, expected, score)
    line.level = present
    return True


@helper
def _in_bands(s: Any, error: float) -> float:
    """1 or -1 on the edge of the band that the series had before the alert."""
    return float(error / s.band_before[int(error < 0)])


@helper
def maybe_close(s: Any, time: float, score: float, stuck_share: float, line: Any) -> bool:
    s.age += 1
    before = s.origin + expectation_before(s)
    error, moved = s.value - before, s.expected - before
    bands = _in_bands(s, moved)
    movement = s.views[ROUGH] / s.movement_before
    is_restless = movement > _RESTLESS and s.views[ROUGH] > s.centre[ROUGH] + s.limit[ROUGH, 0]
    is_calm = score <= _CALM_SCORE and not is_restless and not (abs(bands) > 1 and s.age < SETTLING)
    s.calm = s.calm + 1 if is_calm else 0
    kind = _kind_of(stuck_share if score > 1 else 0.0, 0.0, bands, s.age)
    if kind == STUCK or (kind == SHIFT and abs(bands) > 1 and s.kind != STUCK):
        s.kind = kind
    has_lasted = s.kind != STUCK and s.age >= SETTLING
    has_moved = has_lasted and kind == SHIFT
    # A new level takes long to look usual. A fresh fault meanwhile gets an alert of its own.
    surprise = score * s.shares[SURPRISE]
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

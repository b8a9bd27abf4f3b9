"""Three forecasts of a reading: from the present level, from earlier days and from earlier weeks.

Each is a seasonal part, which is zero for the first, plus the median by which the latest readings
have exceeded that part. So all three follow a trend, and none follows a brief incident.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from ad_classic.compiling import helper

from .._calendar import DAY
from .state import CELL_SECONDS, CELLS, WINDOW

_CELLS_A_DAY = DAY // CELL_SECONDS
_MIDDLE = WINDOW // 2
# A forecast is credible if its mean error is at most this many times the best one's.
_CREDIBLE = 1.5
# A seasonal part is doubted if it jumps by this many typical errors. Earlier days bear it out if
# they moved by this share of the jump, within this many cells.
_DOUBTED, _BORNE_OUT, _NEAR_CELLS = 3.0, 0.6, 6


@helper
def middle(a: float, b: float, c: float) -> float:
    return max(min(a, b), min(max(a, b), c))


@helper
def insert_sorted(ordered: np.ndarray, count: int, value: float) -> None:
    """Add ``value`` to the first ``count`` entries, which rise."""
    for at in range(count):  # no early exit: its branch would cost more than it saves
        ordered[at], value = min(ordered[at], value), max(ordered[at], value)
    ordered[count] = value


@helper
def level(s: Any, which: int) -> float:
    found: float = s.recent_sorted[which, _MIDDLE]
    return found


@helper
def expectation(s: Any) -> float:
    """The middle one of the three forecasts."""
    return middle(level(s, 0), level(s, 1) + s.season[1], level(s, 2) + s.season[2])


@helper
def expectation_before(s: Any) -> float:
    """What would be expected now, had the level stayed as it was before the latest alert."""
    before = s.level_before
    return middle(before[0], before[1] + s.season[1], before[2] + s.season[2])


@helper
def least_error(s: Any, x: float) -> float:
    """By how much ``x`` exceeds the nearest credible forecast: what none of them can explain."""
    least, most = np.inf, _CREDIBLE * min(s.mean_error[0], s.mean_error[1], s.mean_error[2])
    for which in range(3):
        error = x - level(s, which) - s.season[which]
        if abs(error) < abs(least) and s.mean_error[which] <= most:
            least = error
    return least


@helper
def move_level(s: Any, by: float) -> None:
    for which in range(3):
        _move(s, which, by)
    s.previous += by


@helper
def _move(s: Any, which: int, by: float) -> None:
    for at in range(WINDOW):
        s.recent[which, at] += by
        s.recent_sorted[which, at] += by


@helper
def follow(s: Any, x: float) -> None:
    """Learn from a reading, after it has been judged."""
    at, rate = s.readings % WINDOW, max(0.01, 4 / s.readings)
    for which in range(3):
        old, new = s.recent[which, at], x - s.season[which]
        s.mean_error[which] += (abs(new - level(s, which)) - s.mean_error[which]) * rate
        s.recent[which, at] = new
        # ``old`` leaves the sorted window and ``new`` enters, without a branch to mispredict.
        ordered, below = s.recent_sorted, -np.inf
        for j in range(WINDOW - 1):
            own, following = ordered[which, j], ordered[which, j + 1]
            kept = own if own < old else following
            ordered[which, j], below = max(below, min(kept, new)), kept
        ordered[which, WINDOW - 1] = max(below, new)
    s.cell_readings += 1
    here = s.cell % CELLS
    s.cells[here] = (
        x if s.cell_readings == 1 else s.cells[here] + (x - s.cells[here]) / s.cell_readings
    )
    s.previous = x


@helper
def turn_to(s: Any, local: float, x: float, follows_on: bool, scratch: np.ndarray) -> None:
    """Move on to the time of a new reading, and look up that time on earlier days."""
    cell = int(local // CELL_SECONDS)
    if cell == s.cell and s.cell_readings:
        return
    ahead = cell - s.cell
    # Clocks go back by an hour. Any further, and the cells hold times that have not come yet.
    if not s.cell_readings or not -_CELLS_A_DAY < ahead < CELLS:
        s.first_cell = cell
    else:
        # The cells between two readings are filled, so that readings need not keep to a grid.
        slope = (x - s.previous) / ahead if follows_on else np.nan
        for passed in range(1, ahead):
            s.cells[(s.cell + passed) % CELLS] = s.previous + slope * passed
    s.cell, s.cell_readings = cell, 0
    had_season, day, week = s.has_season, s.season[1], s.season[2]
    _look_back(s, scratch)
    if had_season and s.has_season and 0 < ahead <= _CELLS_A_DAY:
        _drop_echo(s, 1, s.season[1] - day, ahead, scratch)
        _drop_echo(s, 2, s.season[2] - week, ahead, scratch)


@helper
def _days_ago(s: Any, days: int, cells_later: int = 0) -> float:
    cell = s.cell - days * _CELLS_A_DAY + cells_later
    return np.float64(s.cells[cell % CELLS]) if cell >= s.first_cell else np.nan


@helper
def _look_back(s: Any, days: np.ndarray) -> None:
    count = 0
    for ago in range(1, 8):
        value = _days_ago(s, ago)
        if not np.isnan(value):
            insert_sorted(days, count, value)
            count += 1
    if not count:
        s.has_season = 0
        return
    day = (days[count // 2] + days[(count - 1) // 2]) / 2
    one, two = _days_ago(s, 7), _days_ago(s, 14)
    one, two = two if np.isnan(one) else one, one if np.isnan(two) else two
    # Both weeks must differ from the usual day, or last week's incident would be expected again.
    week = day if np.isnan(one) else middle(one, two, day)
    spare = 1 if count > 3 else 0
    s.season_low, s.season_high = min(days[spare], week), max(days[count - 1 - spare], week)
    if not s.has_season:  # the seasonal forecasts start from the present level
        for at in range(WINDOW):
            for which, part in ((1, day), (2, week)):
                s.recent[which, at] = s.recent[0, at] - part
                s.recent_sorted[which, at] = s.recent_sorted[0, at] - part
        s.level_before[1], s.level_before[2] = s.level_before[0] - day, s.level_before[0] - week
    s.has_season, s.season[1], s.season[2] = 1, day, week


@helper
def _drop_echo(s: Any, which: int, jump: float, ahead: int, moves: np.ndarray) -> None:
    """Undo a ``jump`` of a seasonal part, if only one earlier day has made it.

    Days after a shift, the median of the earlier days passes from the old level to the new one.
    The series itself will not do so again.
    """
    least = _DOUBTED * s.typical_error
    if abs(jump) <= least or np.isnan(_days_ago(s, 2 if which == 1 else 14)):
        return
    count = 0
    for ago in range(1, 8):
        move = _days_ago(s, ago) - _days_ago(s, ago, -ahead)
        if not np.isnan(move):
            insert_sorted(moves, count, move)
            count += 1
    if count > 2:
        jump -= moves[count // 2]
    witnesses = 0
    for ago in (1, 2, 3, 4, 5, 6, 7, 14):
        low = high = _days_ago(s, ago)
        for near in (-ahead - _NEAR_CELLS, -ahead, _NEAR_CELLS):
            value = _days_ago(s, ago, near)
            low, high = value if value < low else low, value if value > high else high
        witnesses += high - low > _BORNE_OUT * abs(jump)
    if witnesses < 2 and abs(jump) > least:
        _move(s, which, -jump)
        s.level_before[which] -= jump

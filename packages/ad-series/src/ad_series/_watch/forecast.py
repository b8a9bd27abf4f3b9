"""Three forecasts of a reading: from the present level, from earlier days and from earlier weeks.

Each is a seasonal part, which is zero for the first, plus the level by which the latest readings
have exceeded that part. So all three follow a trend, and none follows a brief incident. The parts
are those of a file's baseline, from ``_medians``. A series' own cycle may stand in for the day.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from ad_classic.compiling import helper

from .._medians import CYCLES, cycle_votes, median_at, median_of
from .state import CELLS, WINDOW

# The level is a median of medians this many readings apart: it ignores what lasts up to 6.
_SPACING = 3
# A forecast is credible if its mean error is at most this many times the best one's.
_CREDIBLE = 1.5
# A seasonal part is doubted if it jumps by this many typical errors. Earlier days bear it out if
# they moved by this share of the jump, within this many cells.
_DOUBTED, _BORNE_OUT, _NEAR_CELLS = 3.0, 0.6, 6


@helper
def middle(a: float, b: float, c: float) -> float:
    return max(min(a, b), min(max(a, b), c))


@helper
def expectation(s: Any) -> float:
    """The middle one of the three forecasts."""
    return middle(s.level[0], s.level[1] + s.season[1], s.level[2] + s.season[2])


@helper
def expectation_before(s: Any) -> float:
    """What would be expected now, had the level stayed as it was before the latest alert."""
    before = s.level_before
    return middle(before[0], before[1] + s.season[1], before[2] + s.season[2])


@helper
def least_error(s: Any, x: float, error: float) -> float:
    """The part of the ``error`` of ``x`` that no credible forecast can explain."""
    least, most = error, _CREDIBLE * min(s.mean_error[0], s.mean_error[1], s.mean_error[2])
    for which in range(3):
        own = x - s.level[which] - s.season[which]
        if abs(own) < abs(least) and s.mean_error[which] <= most:
            least = own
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
        s.smooth[which, at] += by
    s.level[which] += by


@helper
def add_to_level(s: Any, which: int, rest: float) -> None:
    """The level becomes the latest that ``levels_of`` could give without a mirror."""
    t = s.readings
    s.recent[which, t % WINDOW] = rest
    s.smooth[which, t % WINDOW] = median_at(s.recent[which], t - 2, 1, WINDOW)
    s.level[which] = median_at(s.smooth[which], t - 2 * _SPACING, _SPACING, WINDOW)


@helper
def start_from_level(s: Any, which: int, season: float) -> None:
    """Make a seasonal forecast equal to the present level."""
    s.level[which] = s.level[0] - season
    for at in range(WINDOW):
        s.recent[which, at] = s.recent[0, at] - season
        s.smooth[which, at] = s.smooth[0, at] - season


@helper
def follow(s: Any, x: float) -> None:
    """Learn from a reading, after it has been judged."""
    rate = max(0.01, 4 / s.readings)
    for which in range(3):
        rest = x - s.season[which]
        s.mean_error[which] += (abs(rest - s.level[which]) - s.mean_error[which]) * rate
        add_to_level(s, which, rest)
    s.cell_readings += 1
    here = s.cell % CELLS
    s.cells[here] = (
        x if s.cell_readings == 1 else s.cells[here] + (x - s.cells[here]) / s.cell_readings
    )
    s.previous = x


@helper
def turn_to(s: Any, local: float, x: float, follows_on: bool) -> None:
    """Move on to the time of a new reading, and look up that time on earlier days."""
    cell = int(np.floor(local / s.cell_seconds))
    if cell == s.cell and s.cell_readings:
        return
    ahead = cell - s.cell
    # Clocks go back by an hour. Any further, and the cells hold times that have not come yet.
    if not s.cell_readings or not -s.cycle_cells < ahead < CELLS:
        s.first_cell = cell
    else:
        # The cells between two readings are filled, so that readings need not keep to a grid.
        slope = (x - s.previous) / ahead if follows_on else np.nan
        for passed in range(1, ahead):
            s.cells[(s.cell + passed) % CELLS] = s.previous + slope * passed
    s.cell, s.cell_readings = cell, 0
    had_season, day, week = s.has_season, s.season[1], s.season[2]
    _look_back(s)
    if had_season and s.has_season and 0 < ahead <= s.cycle_cells:
        _drop_echo(s, 1, s.season[1] - day, ahead)
        _drop_echo(s, 2, s.season[2] - week, ahead)


@helper
def _days_ago(s: Any, days: int, cells_later: int = 0) -> float:
    cell = s.cell - days * s.cycle_cells + cells_later
    return np.float64(s.cells[cell % CELLS]) if cell >= s.first_cell else np.nan


@helper
def _look_back(s: Any) -> None:
    days, middle_day = s.votes, s.cell - (CYCLES + 1) * s.cycle_cells
    count = cycle_votes(s.cells, middle_day, s.cycle_cells, s.first_cell, s.cell, CELLS, days)
    if not count:
        s.has_season = 0
        return
    day = median_of(days, count, s.previous)
    one, two = _days_ago(s, 7), _days_ago(s, 14)
    one, two = two if np.isnan(one) else one, one if np.isnan(two) else two
    # Both weeks must differ from the usual day, or last week's incident would be expected again.
    week = day if np.isnan(one) else middle(one, two, day)
    spare = 1 if count > 3 else 0
    s.season_low, s.season_high = min(days[spare], week), max(days[count - 1 - spare], week)
    if not s.has_season:
        s.shift_memory = 0  # an earlier shift was probably the cycle itself
        start_from_level(s, 1, day)
        start_from_level(s, 2, week)
        s.level_before[1], s.level_before[2] = s.level_before[0] - day, s.level_before[0] - week
    s.has_season, s.season[1], s.season[2] = 1, day, week


@helper
def _drop_echo(s: Any, which: int, jump: float, ahead: int) -> None:
    """Undo a ``jump`` of a seasonal part, if only one earlier day has made it.

    Days after a shift, the median of the earlier days passes from the old level to the new one.
    The series itself will not do so again.
    """
    if abs(jump) <= _DOUBTED * s.typical_error or np.isnan(_days_ago(s, 2 if which == 1 else 14)):
        return
    witnesses = 0
    for ago in (1, 2, 3, 4, 5, 6, 7, 14):
        low = high = _days_ago(s, ago)
        for near in (-ahead - _NEAR_CELLS, -ahead, _NEAR_CELLS):
            value = _days_ago(s, ago, near)
            low, high = value if value < low else low, value if value > high else high
        witnesses += high - low > _BORNE_OUT * abs(jump)
    if witnesses < 2:
        _move(s, which, -jump)
        s.level_before[which] -= jump

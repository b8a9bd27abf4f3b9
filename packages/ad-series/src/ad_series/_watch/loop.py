"""The two kernels: one takes readings in, and one looks for series that have fallen silent."""

from __future__ import annotations

from typing import Any

import numpy as np

from ad_classic.compiling import helper, kernel

from .._counters import moves_like_a_counter, restarted
from .alerts import maybe_close, maybe_open, notice_return, write
from .cycles import follow_the_day, wants_search
from .evidence import ALERT_EVIDENCE, weigh, weigh_run
from .forecast import add_to_level, expectation, follow, move_level, start_from_level, turn_to
from .limits import learn
from .routine import is_excused
from .silence import (
    LONGEST_SILENCE,
    fall_silent,
    forget,
    is_gone,
    note_arrival,
    note_date,
    speak_again,
)
from .state import LEARNED, RECOVERED, SERIES, VIEWS, WINDOW
from .views import ROUGH, look

#: One reading can close an alert, open and close a silence, and open another alert.
MOST_LINES_A_READING = 4
# Values are kept as float32. Past this they are sentinels, and all alike.
_LARGEST = 1e30
# Where in a record's bytes the learned fields begin and end.
_LEARNED_BYTES = SERIES.fields[LEARNED[0][0]][1], SERIES.fields["cells"][1]  # type: ignore[index]

_moves_like_a_counter, _restarted = helper(moves_like_a_counter), helper(restarted)


@kernel
def take_readings(
    records: np.ndarray,
    record_bytes: np.ndarray,
    series: np.ndarray,
    times: np.ndarray,
    offsets: np.ndarray,
    values: np.ndarray,
    month_days: np.ndarray,
    sensitivity: float,
    lived: np.ndarray,
    clock: np.ndarray,
    lines: np.ndarray,
) -> tuple[int, int, int, bool]:
    """It stops when ``lines`` is full, or after a reading whose series is to search for a cycle.

    It returns how many readings it took, how many lines it wrote, how many readings gave another
    value for their series' latest time, and whether a search is due. ``lived`` and ``clock`` each
    hold one number.
    """
    count = conflicts = 0
    for row in range(len(series)):
        if count + MOST_LINES_A_READING > len(lines):
            return row, count, conflicts, False
        s, first, searches = records[series[row]], count, False
        time, local = times[row], times[row] + offsets[row]
        if not (np.isfinite(local) and np.isfinite(values[row])):
            continue
        value, s.wanted_until = min(max(values[row], -_LARGEST), _LARGEST), np.nan
        if s.is_forgotten and time <= s.time:
            continue
        if s.arrivals and time <= s.time:
            conflicts += time == s.time and value != s.total
            # Readings dated far ahead must not make all that follow it late.
            if not s.time_before < time < (s.time_before + s.time) / 2:
                continue
            s.time, s.resumed, s.deadline = s.time_before, s.time_before, np.inf
        gap, follows_on = time - s.time, time <= s.deadline
        if s.arrivals and not follows_on and not s.is_silent:
            count = fall_silent(s, lines, count)
        if is_gone(s, time, lived[0]):
            count = forget(s, record_bytes[series[row]], lines, count)
        if s.is_silent:
            speak_again(s, time, value, lines[count])
            count += 1

        if _changes_nature(s, value):
            if s.is_open:
                write(s, lines[count], RECOVERED, time, s.expected, s.peak_score)
                count += 1
            s.is_open, s.is_counter = 0, not s.is_counter
            for byte in range(_LEARNED_BYTES[0], _LEARNED_BYTES[1]):
                record_bytes[series[row], byte] = 0
        judged = value
        if s.is_counter:
            judged = value if _restarted(value, s.total) else value - s.total
            # As an increase in one usual gap, unless that would only add the rounding of times.
            if abs(gap - s.usual_gap) > 0.01 * s.usual_gap:
                judged *= s.usual_gap / gap
        s.total = value
        s.goes_negative |= judged < 0
        note_arrival(s, time, lived[0])
        clock[0] = note_date(s, clock[0])
        s.is_forgotten, lived[0] = 0, max(lived[0], s.lived)

        if s.readings < WINDOW:
            _begin(s, judged)
        else:
            score, stuck, evidence = _judge(
                s, judged, local, follows_on, month_days[row], sensitivity
            )
            if s.is_open:
                count += maybe_close(s, time, score, stuck, lines[count])
            if not s.is_open:
                count += maybe_open(s, time, score, stuck, lines[count])
            if not s.is_stuck:  # a freeze says nothing about the usual noise
                learn(s, evidence > ALERT_EVIDENCE)
            follow(s, judged - s.origin)
            searches = wants_search(s, judged - s.origin)
        s.readings += 1
        for line in range(first, count):
            lines[line].series = series[row]
        if searches:
            return row + 1, count, conflicts, True
    return len(series), count, conflicts, False


@helper
def _judge(
    s: Any, value: float, local: float, follows_on: bool, month_day: int, sensitivity: float
) -> tuple[float, float, float]:
    """The score, a run's share of it, and the evidence as it is at the default sensitivity."""
    x = value - s.origin
    turn_to(s, local, x, follows_on)
    notice_return(s, x)
    expected, stuck = expectation(s), weigh_run(s, value, s.time)
    s.value, s.expected, s.is_stuck = value, s.origin + expected, stuck > 0
    look(s, x, x - expected)
    total, doubt = weigh(s)
    evidence = total / (1 + doubt) + stuck
    # An alert that stays open for days must not become its own excuse.
    if (is_excused(s, evidence, local, month_day) and not s.is_open) or not evidence > 0:
        return 0.0, 0.0, evidence
    trust = 1 / (1 + doubt / sensitivity)  # a higher one also lets more of a heavy tail through
    total = trust * total + stuck
    for view in range(VIEWS):
        s.shares[view] *= trust / total
    return total * sensitivity / ALERT_EVIDENCE, stuck / total, evidence


@helper
def _changes_nature(s: Any, value: float) -> bool:
    """Whether this reading shows a series to be a counter after all, or to be none."""
    if s.arrivals:
        if value < 0 or (value < s.total and not _restarted(value, s.total)):
            s.other_falls += 1
        else:
            s.rises += value > s.total
            s.restarts += value < s.total
    return bool(_moves_like_a_counter(s.rises, s.restarts, s.other_falls) != (s.is_counter > 0))


@helper
def _begin(s: Any, value: float) -> None:
    """The first readings only fill the window. Their median becomes the origin."""
    add_to_level(s, 0, value)
    add_to_level(s, 1, abs(value - s.value))
    s.lot = 2 * s.lot + (value > s.value)  # as good as a random number, and the same in every run
    s.value = s.previous = value
    if s.readings == WINDOW - 1:
        s.origin, s.usual_step = s.level[0], s.level[1]
        s.local_noise = s.typical_error = s.views[ROUGH] = s.usual_step
        move_level(s, -s.origin)
        start_from_level(s, 1, 0.0)
        start_from_level(s, 2, 0.0)
        follow_the_day(s)


@kernel
def find_silent(
    records: np.ndarray,
    record_bytes: np.ndarray,
    clock_before: float,
    clock: float,
    lived: float,
    lines: np.ndarray,
) -> int:
    """Open an alert for each series that the ``clock`` has left behind, and count the ``lines``.

    A series that was last heard after ``clock_before`` has until its deadline. One whose readings
    lag behind the others' gets that much longer. A forgotten one is wanted for as long as its
    old readings keep coming again, as they do from a file that grows.
    """
    count = 0
    for series in range(len(records)):
        s, first = records[series], count
        if np.isnan(s.heard) or s.heard > clock:
            s.heard = max(s.time, min(clock_before, clock))
        if s.arrivals and not s.is_silent and clock - s.heard > s.deadline - s.time:
            count = fall_silent(s, lines, count)
        if is_gone(s, clock, lived):
            count = forget(s, record_bytes[series], lines, count)
        if np.isnan(s.wanted_until):
            s.wanted_until = lived + LONGEST_SILENCE
        for line in range(first, count):
            lines[line].series = series
    return count

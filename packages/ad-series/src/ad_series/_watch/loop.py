"""The two kernels: one takes readings in, and one looks for series that have fallen silent."""

from __future__ import annotations

from typing import Any

import numpy as np

from ad_classic.compiling import helper, kernel

from .._counters import moves_like_a_counter, restarted
from .alerts import maybe_close, maybe_open, notice_return, write
from .evidence import ALERT_EVIDENCE, weigh, weigh_run
from .forecast import expectation, follow, insert_sorted, move_level, turn_to
from .limits import learn
from .routine import unexcused
from .silence import fall_silent, note_arrival, speak_again
from .state import BLOCKS, LEARNED, RECOVERED, SERIES, VIEWS, WINDOW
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
    readings: np.ndarray,
    month_days: np.ndarray,
    sensitivity: float,
    lines: np.ndarray,
) -> tuple[int, int, int]:
    """``readings`` has the columns time, local time and value. It stops when ``lines`` is full.

    It returns how many readings it took, how many lines it wrote, and how many readings gave
    another value for their series' latest time.
    """
    scratch, shares = np.empty(BLOCKS), np.empty(VIEWS)
    count = conflicts = 0
    for row in range(len(series)):
        if count + MOST_LINES_A_READING > len(lines):
            return row, count, conflicts
        s, first = records[series[row]], count
        time, local = readings[row, 0], readings[row, 1]
        value = min(max(readings[row, 2], -_LARGEST), _LARGEST)
        if s.arrivals and time <= s.time:
            conflicts += time == s.time and value != s.total
            # Readings dated far ahead must not make all that follow it late.
            if not s.time_before < time < (s.time_before + s.time) / 2:
                continue
            s.time, s.resumed, s.deadline = s.time_before, s.time_before, np.inf
        gap, follows_on = time - s.time, time <= s.deadline
        if s.arrivals and not follows_on and not s.is_silent:
            count = fall_silent(s, lines, count)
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
        note_arrival(s, time)

        if s.readings < WINDOW:
            _begin(s, judged, scratch)
        else:
            x = judged - s.origin
            turn_to(s, local, x, follows_on, scratch)
            notice_return(s, x)
            expected = expectation(s)
            stuck = weigh_run(s, judged, time)
            look(s, x, x - expected, stuck > 0)
            evidence = weigh(s, shares) + stuck
            s.value, s.expected = judged, s.origin + expected
            score = unexcused(s, evidence, local, month_days[row], scratch)
            # An alert that stays open for days must not become its own excuse.
            score = (evidence if s.is_open else score) * sensitivity / ALERT_EVIDENCE
            if evidence > 0:
                stuck /= evidence
                for view in range(VIEWS):
                    shares[view] /= evidence
            if s.is_open:
                count += maybe_close(s, time, score, stuck, shares, lines[count])
            if not s.is_open:
                count += maybe_open(s, time, score, stuck, shares, lines[count])
            if stuck == 0:  # a freeze says nothing about the usual noise
                learn(s, evidence > ALERT_EVIDENCE, scratch)
            follow(s, x)
        s.readings += 1
        for line in range(first, count):
            lines[line].series = series[row]
    return len(series), count, conflicts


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
def _begin(s: Any, value: float, ordered: np.ndarray) -> None:
    """The first readings only fill the window. Their median becomes the origin."""
    s.value = s.previous = value
    for which in range(3):
        s.recent[which, s.readings % WINDOW] = value
    if s.readings == WINDOW - 1:
        for at in range(WINDOW):
            insert_sorted(ordered, at, s.recent[0, at])
        for which in range(3):
            for at in range(WINDOW):
                s.recent_sorted[which, at] = ordered[at]
        s.origin = ordered[WINDOW // 2]
        s.usual_step = (ordered[WINDOW - 3] - ordered[2]) / 2
        s.local_noise = s.typical_error = s.views[ROUGH] = s.usual_step
        move_level(s, -s.origin)


@kernel
def find_silent(records: np.ndarray, clock_before: float, clock: float, lines: np.ndarray) -> int:
    """Open an alert for each series that the ``clock`` has left behind, and count the ``lines``.

    A series that was last heard after ``clock_before`` has until its deadline. One whose readings
    lag behind the others' gets that much longer.
    """
    count = 0
    for series in range(len(records)):
        s, first = records[series], count
        if np.isnan(s.heard) or s.heard > clock:
            s.heard = max(s.time, min(clock_before, clock))
        if s.arrivals and not s.is_silent and clock - s.heard > s.deadline - s.time:
            count = fall_silent(s, lines, count)
        for line in range(first, count):
            lines[line].series = series
    return count

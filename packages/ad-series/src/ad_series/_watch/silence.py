"""How long a series may say nothing, the alert when it says nothing for longer, and its end.

A wrong date must not wipe out what was learned. So a series is forgotten only when the others have
also ``lived`` through its silence, one ordinary gap after another.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from ad_classic.compiling import helper

from .._calendar import DAY
from .._rules import NO_DATA
from .alerts import write
from .state import FELL_SILENT, FORGOTTEN, RECOVERED

# The gaps between readings are forgotten over about this many of them.
_MEMORY = 5000
_FEWEST_GAPS = 4
# A leap in time may be a wrong clock, until readings have gone on for this share of its length.
_CONFIRMING = 0.01
#: A series that leaps this far ahead is not believed at once: it would leave all others silent.
DOUBTFUL_LEAP = 30 * DAY
#: A series is forgotten after this long a silence, or this many of its gaps if that is longer.
LONGEST_SILENCE, _MOST_GAPS = 30 * DAY, 100


@helper
def note_arrival(s: Any, time: float, lived: float) -> None:
    """Learn from the gap before a reading, and set the ``deadline`` for the next."""
    gaps, gap = s.arrivals, time - s.time
    s.lived = s.lived + gap if gaps and time <= s.deadline < np.inf else lived
    if gaps and time > s.deadline:
        s.time_before, s.resumed = s.time, time
    elif not gaps or time - s.resumed > _CONFIRMING * (s.resumed - s.time_before):
        s.time_before = s.resumed = time
    s.arrivals, s.time, s.deadline, s.heard = gaps + 1, time, np.inf, np.nan
    if not gaps:
        return
    usual = s.usual_gap if gaps > 1 else gap
    s.usual_gap = usual + (min(gap, 4 * usual) - usual) * max(1 / gaps, 0.01)
    for rank in range(3):
        kept = s.longest_gaps[rank] * (1 - 1 / _MEMORY)
        s.longest_gaps[rank], gap = max(kept, gap), min(kept, gap)
    if gaps >= _FEWEST_GAPS:
        # By the third longest gap, so that nights and weekends are learned, and an outage is not.
        # That is four steps for regular readings; random ones exceed it once in 30,000.
        patience = 2 * (s.longest_gaps[2] + s.usual_gap) * (1 + _FEWEST_GAPS / gaps)
        s.deadline = time + np.ceil(patience / s.usual_gap - 0.5) * s.usual_gap


@helper
def note_date(s: Any, clock: float) -> float:
    """Move on the ``clock`` of all series. A new one that begins far ahead of it has leapt."""
    if s.arrivals == 1 and DOUBTFUL_LEAP < s.time - clock < np.inf:
        s.time_before = clock
    believed: float = s.time_before if s.time - s.time_before > DOUBTFUL_LEAP else s.time
    return max(clock, believed)


@helper
def fall_silent(s: Any, lines: np.ndarray, count: int) -> int:
    """Open the alert, after closing any other. It returns the new number of ``lines``."""
    if s.is_open:
        write(s, lines[count], FELL_SILENT, s.deadline, s.expected, s.peak_score)
        count += 1
    s.is_open, s.is_silent, s.kind, s.start = 0, 1, NO_DATA, s.time + s.usual_gap
    line = lines[count]
    write(s, line, 0, s.deadline, np.nan, 1.0)
    line.value, line.readings = np.nan, np.rint((s.deadline - s.time) / s.usual_gap)
    return count + 1


@helper
def speak_again(s: Any, time: float, value: float, line: Any) -> None:
    s.is_silent = 0
    write(s, line, RECOVERED, time, np.nan, max((time - s.time) / (s.deadline - s.time), 1.0))
    line.value, line.readings = value, max(np.rint((time - s.time) / s.usual_gap) - 1, 0)


@helper
def _memory_of(s: Any) -> float:
    """How long a silence is the end. A single reading may be the first of yearly ones."""
    return max(LONGEST_SILENCE, _MOST_GAPS * s.usual_gap if s.usual_gap else 400.0 * DAY)


@helper
def is_gone(s: Any, time: float, lived: float) -> bool:
    return bool(s.arrivals and min(time - s.time, lived - s.lived) > _memory_of(s))


@helper
def forget(s: Any, own_bytes: np.ndarray, lines: np.ndarray, count: int) -> int:
    """Close its alert. Its time stays, so that its old readings are still passed over."""
    if s.is_silent or s.is_open:
        write(s, lines[count], FORGOTTEN, s.time + _memory_of(s), np.nan, 1.0)
        lines[count].value = np.nan
        count += 1
    time, wanted_until = s.time, s.wanted_until
    for byte in range(len(own_bytes)):
        own_bytes[byte] = 0
    s.is_forgotten, s.time, s.wanted_until = 1, time, wanted_until
    return count

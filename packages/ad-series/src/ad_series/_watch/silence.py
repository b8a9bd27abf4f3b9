"""How long a series may say nothing, and the alert when it says nothing for longer."""

from __future__ import annotations

from typing import Any

import numpy as np

from ad_classic.compiling import helper

from .alerts import NO_DATA, write
from .state import FELL_SILENT, RECOVERED

# The gaps between readings are forgotten over about this many of them.
_MEMORY = 5000
_FEWEST_GAPS = 4
# A leap in time may be a wrong clock, until readings have gone on for this share of its length.
_CONFIRMING = 0.01


@helper
def note_arrival(s: Any, time: float) -> None:
    """Learn from the gap before a reading, and set the ``deadline`` for the next."""
    gaps, gap = s.arrivals, time - s.time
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

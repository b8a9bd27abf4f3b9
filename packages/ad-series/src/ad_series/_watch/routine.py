"""Excuse what happens at this time on most days, every week or every month, such as a nightly job.

The forecasts expect such a thing only if it is punctual to the reading. Here half an hour either
way will do.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from ad_classic.compiling import helper

from .._calendar import DAY, calendar_positions
from .._medians import sort_seven
from .state import DAYS, SLOT_SECONDS, SLOTS_A_DAY

_SLOTS = DAYS * SLOTS_A_DAY
# Evidence is kept in a byte, in these steps.
_STEP = 1 / 8
# Less evidence than the first on earlier days is chance. More excuses the second times as much.
_LEAST, _FACTOR = 0.5, 2.0


def month_days(local: np.ndarray) -> np.ndarray:
    """For each time: the days since its month began in one byte, and until it ends in the next."""
    days = np.floor(local / DAY)
    firsts = np.flatnonzero(np.r_[True, days[1:] != days[:-1]])  # the calendar is slow to consult
    since, until = calendar_positions(np.nan_to_num(days[firsts], posinf=0, neginf=0) * DAY)[2:]
    return np.repeat(since + 256 * until, np.diff(firsts, append=len(days)))


@helper
def is_excused(s: Any, evidence: float, local: float, month_day: int) -> bool:
    """Whether this much evidence is routine. ``month_day`` is from ``month_days``."""
    slot = int(np.floor(local / SLOT_SECONDS))
    if s.blocks < 2 or not -SLOTS_A_DAY < slot - s.slot < _SLOTS:
        s.first_slot, s.slot = slot, slot - 1
    while s.slot < slot:
        s.slot += 1
        s.slots[s.slot % _SLOTS] = 0
        s.month_days[s.slot // SLOTS_A_DAY % DAYS] = month_day if s.slot == slot else -1
    if evidence == 0:
        return False
    s.slots[slot % _SLOTS] = max(s.slots[slot % _SLOTS], int(min(evidence / _STEP + 1, 255)))
    routine = _routine(s, slot)
    return routine > _LEAST and evidence < _FACTOR * routine


@helper
def _days_ago(s: Any, slot: int, days: int) -> float:
    at = slot - days * SLOTS_A_DAY
    most = 0.0
    for near in range(at - 1, at + 2):
        most = max(most, s.slots[near % _SLOTS] * _STEP)
    return most


@helper
def _routine(s: Any, slot: int) -> float:
    known = min((slot - s.first_slot - 1) // SLOTS_A_DAY, DAYS - 2)
    if known < 3:
        return 0.0

    def on(ago: int) -> float:
        return _days_ago(s, slot, ago) if ago <= known else np.inf

    days = s.votes
    count = sort_seven(on(1), on(2), on(3), on(4), on(5), on(6), on(7), days)
    # It has to have come on five days in seven, or on all of three. One day may have been a fault.
    routine: float = days[count - 2] if days[(count - 3) // 2] > _LEAST else 0.0
    if known >= 21:  # faults often keep to a weekday, as releases do, so two are not enough
        weeks = min(_days_ago(s, slot, 7), _days_ago(s, slot, 14), _days_ago(s, slot, 21))
        routine = max(routine, weeks)
    today = slot // SLOTS_A_DAY
    for end in (0xFF, 0xFF00):
        months, least = 0, np.inf
        for ago in range(28, known + 1):
            if s.month_days[(today - ago) % DAYS] & end == s.month_days[today % DAYS] & end:
                months, least = months + 1, min(least, _days_ago(s, slot, ago))
        if months >= 2:
            routine = max(routine, least)
    return routine

"""Excuse what happens at this time on most days, every week or every month, such as a nightly job.

The forecasts expect such a thing only if it is punctual to the reading. Here half an hour either
way will do.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from ad_classic.compiling import helper

from .forecast import insert_sorted
from .state import DAYS, SLOT_SECONDS, SLOTS_A_DAY

_SLOTS = DAYS * SLOTS_A_DAY
# Evidence is kept in a byte, in these steps.
_STEP = 1 / 8
# Less evidence than the first on earlier days is chance. More excuses the second times as much,
# plus the third.
_LEAST, _FACTOR, _SPARE = 1.0, 1.4, 1.0


@helper
def unexcused(
    s: Any, evidence: float, local: float, month_day: np.ndarray, scratch: np.ndarray
) -> float:
    """``evidence``, or 0 if it is routine. ``month_day`` counts from the month's start and end."""
    slot = int(local // SLOT_SECONDS)
    if s.blocks < 2 or not -SLOTS_A_DAY < slot - s.slot < _SLOTS:
        s.first_slot, s.slot = slot, slot - 1
    while s.slot < slot:
        s.slot += 1
        s.slots[s.slot % _SLOTS] = 0
        for end in range(2):
            s.month_days[s.slot // SLOTS_A_DAY % DAYS, end] = 255
    for end in range(2):
        s.month_days[slot // SLOTS_A_DAY % DAYS, end] = month_day[end]
    if evidence == 0:
        return 0.0
    s.slots[slot % _SLOTS] = max(s.slots[slot % _SLOTS], int(min(evidence / _STEP + 1, 255)))
    routine = _routine(s, slot, scratch)
    return 0.0 if routine > _LEAST and evidence < _FACTOR * routine + _SPARE else evidence


@helper
def _days_ago(s: Any, slot: int, days: int) -> float:
    at = slot - days * SLOTS_A_DAY
    most = 0.0
    for near in range(at - 1, at + 2):
        most = max(most, s.slots[near % _SLOTS] * _STEP)
    return most


@helper
def _routine(s: Any, slot: int, days: np.ndarray) -> float:
    known = min((slot - s.first_slot - 1) // SLOTS_A_DAY, DAYS - 2)
    if known < 3:
        return 0.0
    count = min(known, 7)
    for ago in range(count):
        insert_sorted(days, ago, _days_ago(s, slot, ago + 1))
    # It has to have come on five days in seven, or on all of three. One day may have been a fault.
    routine: float = days[count - 2] if days[(count - 3) // 2] > _LEAST else 0.0
    if known >= 21:  # faults often keep to a weekday, as releases do, so two are not enough
        weeks = min(_days_ago(s, slot, 7), _days_ago(s, slot, 14), _days_ago(s, slot, 21))
        routine = max(routine, weeks)
    today = slot // SLOTS_A_DAY
    for end in range(2):
        months, least = 0, np.inf
        for ago in range(28, known + 1):
            if s.month_days[(today - ago) % DAYS, end] == s.month_days[today % DAYS, end]:
                months, least = months + 1, min(least, _days_ago(s, slot, ago))
        if months >= 2:
            routine = max(routine, least)
    return routine

"""How much speaks for an alert.

A view gives evidence in two ways. For its size, it counts by how far it exceeds its limit, without
regard to whether that has happened before; so an incident does not hide the next. For its novelty,
it counts a little as it passes its record; so several views together find what is new but small.
The surprise also counts for its rarity, judged by the ordinary blocks alone; so incidents stay
incidents even when they are frequent.

Heavy-tailed noise sets far records all by itself, but one reading at a time. So the more a series
is given to that, the less a single reading counts. Two in a row count in full.

The weights were chosen on the data of ad-bench's ``live`` study.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from ad_classic.compiling import helper

from .._rules import most_repeats
from .limits import BLOCK, NEAR, is_judged
from .state import BLOCKS, VIEWS
from .views import PAIR, ROUGH, SEASON, SURPRISE, VALUE, grain_of

#: The evidence that opens an alert at the default sensitivity.
ALERT_EVIDENCE = 1.8
# Each view's weight for its size, and for its novelty.
_WEIGHT = np.array([0, 2.5, 0, 1, 1.2, 1, 0, 2, 0, 0.5, 0])
_NOVELTY = np.array([0, 2.5, 0, 1, 0, 0, 2, 2, 2, 1, 2])
# Size counts from this multiple of the limit, and novelty up to this multiple of the record.
_BEYOND = 1.25
# The weight of each length of the tail, and of the spikiness that speaks against a single reading.
_RARITY, _SPIKINESS = 0.7, 8.0
# A reading is single unless the one before it had this share of its surprise, and passed the limit.
_SHARED = 0.25
# In noise, a quick mean strays by up to this many mean steps.
_STRAYING = 0.6
# Levels count in full for a series that strays by under this share of what a random walk would.
_WANDERING = 0.25
# Repeats mean nothing until a series has changed this often.
_FEWEST_CHANGES = 50

_most_repeats = helper(most_repeats)


@helper
def weigh(s: Any) -> tuple[float, float]:
    """Fill in each view's evidence. It returns their sum, and how much that is to be doubted."""
    views, evidence, stirs = s.views, s.shares, False
    for view in range(SURPRISE, VIEWS):
        evidence[view] = 0.0
        stirs |= (views[view] > s.quiet[0, view]) | (-views[view] > s.quiet[1, view])
    side = int(views[SURPRISE] < 0)
    if abs(views[SURPRISE]) > s.rare[side] and is_judged(s, SURPRISE):
        lengths = np.log(abs(views[SURPRISE]) / s.rare[side]) / s.tail_length[side]
        evidence[SURPRISE] = _RARITY * lengths
    elif not stirs:
        return 0.0, 0.0
    total = 0.0
    for view in range(SURPRISE, VIEWS):
        evidence[view] += _evidence_of(s, view)
        total += evidence[view]
    is_single = abs(views[PAIR]) <= max(s.limit[PAIR, side], _SHARED * abs(views[SURPRISE]))
    return total, _SPIKINESS * s.spikiness * is_single


@helper
def _evidence_of(s: Any, view: int) -> float:
    away = s.views[view] - s.centre[view]
    side = int(away < 0)
    if abs(away) <= NEAR * s.limit[view, side] or not is_judged(s, view):
        return 0.0
    least = grain_of(s, view)
    # A mean strays with the noise, which may have grown faster than the limits.
    noise = _STRAYING * s.views[ROUGH] if view > VALUE and view != SEASON else 0.0
    size = abs(away) / (max(s.limit[view, side], noise) + least)
    novelty = abs(away) / (max(s.record[view, side], s.held[view, side], noise) + least)
    evidence = _WEIGHT[view] * np.log(max(size / _BEYOND, 1.0))
    evidence += _NOVELTY[view] * np.log(min(max(novelty, NEAR), _BEYOND) / NEAR)
    return float(evidence * _anchorage(s) if view >= VALUE else evidence)


@helper
def _anchorage(s: Any) -> float:
    """1 if the series returns to its levels, and less if it wanders."""
    # The usual day is like one of two and a half days ago.
    as_a_walk = s.usual_step * np.sqrt(2.5 * s.cycle_cells * s.cell_seconds / s.usual_gap)
    return float(min(_WANDERING * as_a_walk / s.off_season, 1.0)) if s.off_season > 0 else 1.0


@helper
def weigh_run(s: Any, value: float, time: float) -> float:
    """The evidence that the series is stuck. Many series rest at zero, so that is counted apart."""
    if value != s.value:
        rest = int(s.value == 0)
        longest = s.longest_run[rest] * (1 - 1 / (BLOCKS * BLOCK))
        # A freeze teaches little, but a nightly one is soon learned.
        most = np.inf if s.changes < _FEWEST_CHANGES else 2 * longest + 2
        s.longest_run[rest] = max(longest, min(s.run, most))
        step = abs(value - s.value)
        s.resolution = min(s.resolution, step) if s.changes else step
        s.changes, s.run, s.run_start = s.changes + 1, 0, time
        return 0.0
    s.run += 1
    share: float = s.run / _most_repeats(s.longest_run[int(value == 0)])
    if s.changes < _FEWEST_CHANGES or share < 0.5:
        return 0.0
    return ALERT_EVIDENCE * min(share, 2.0) ** 2

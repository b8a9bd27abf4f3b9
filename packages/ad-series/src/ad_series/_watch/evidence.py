"""How much speaks for an alert.

A view gives evidence in two ways. For its size, it counts by how far it exceeds its limit, without
regard to whether that has happened before; so an incident does not hide the next. For its novelty,
it counts a little as it passes its record; so several views together find what is new but small.
The surprise also counts for its rarity, judged by the ordinary blocks alone; so incidents stay
incidents even when they are frequent.

The weights were chosen on the data of ad-bench's ``live`` study.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from ad_classic.compiling import helper

from .._calendar import DAY
from .limits import BLOCK, is_judged
from .state import BLOCKS, VIEWS
from .views import ERROR, SEASON, SURPRISE, VALUE, grain, grain_of

#: The evidence that opens an alert at the default sensitivity.
ALERT_EVIDENCE = 1.8
# Each view's weight for its size, and for its novelty.
_WEIGHT = np.array([0, 2.5, 0.9, 1.2, 1.0, 0, 1.4, 0, 1.0])
_NOVELTY = 1.6 * np.array([0, 1, 1, 0, 0, 1, 1, 1, 1])
# Size counts from and up to these multiples of the limit.
_LARGE, _HUGE = 1.33, 20.0
# Novelty counts from and up to these multiples of the record.
_NEAR, _NEW = 0.89, 1.23
# Rarity counts from and up to these lengths of the tail, with this weight. No tail is taken for
# shorter than the last, which is that of normal noise.
_RARE, _RAREST, _RARITY, _SHORTEST_TAIL = 2.4, 5.4, 0.65, 0.15
# Until there are earlier days, the surprise stands in for them, and counts this much more.
_STAND_IN = 1.6
# Levels count in full for a series that strays by under this share of what a random walk would.
_WANDERING = 0.25
# Repeats mean nothing until a series has changed this often. A run is then stuck at so many
# readings, plus so many times its longest run.
_FEWEST_CHANGES, _STUCK_READINGS, _STUCK_FACTOR = 50, 8, 3


@helper
def weigh(s: Any, evidence: np.ndarray) -> float:
    """Fill in each view's evidence, and return their sum."""
    total = 0.0
    for view in range(VIEWS):
        evidence[view] = 0.0
        away = s.views[view] - s.centre[view]
        side = 0 if away > 0 else 1
        if view == ERROR or abs(away) <= _NEAR * s.limit[view, side] or not is_judged(s, view):
            continue
        least = grain_of(s, view)
        size = abs(away) / (s.limit[view, side] + least)
        novelty = abs(away) / (max(s.record[view, side], s.held[view, side]) + least)
        evidence[view] = _WEIGHT[view] * np.log(min(max(size, _LARGE), _HUGE) / _LARGE)
        evidence[view] += _NOVELTY[view] * np.log(min(max(novelty, _NEAR), _NEW) / _NEAR)
        if view >= VALUE:
            evidence[view] *= _anchorage(s)
    evidence[SURPRISE] += _rarity(s)
    if not is_judged(s, SEASON):
        evidence[SURPRISE] *= _STAND_IN
    for view in range(VIEWS):
        total += evidence[view]
    return total


@helper
def _rarity(s: Any) -> float:
    """Under a power law, each length of the tail makes a surprise rarer by the same factor."""
    size, side = abs(s.views[SURPRISE]), 0 if s.views[SURPRISE] > 0 else 1
    common, rare = s.tail[side, 0] + grain(s), s.tail[side, 1] + grain(s)
    if size <= rare or not is_judged(s, SURPRISE):
        return 0.0
    beyond = np.log(size / max(rare, s.held[SURPRISE, side]))
    lengths = beyond / (_SHORTEST_TAIL + np.log(rare / common))
    return float(_RARITY * (min(max(lengths, _RARE), _RAREST) - _RARE))


@helper
def _anchorage(s: Any) -> float:
    """1 if the series returns to its levels, and less if it wanders."""
    # The usual day is like one of two and a half days ago.
    as_a_walk = s.usual_step * np.sqrt(2.5 * DAY / s.usual_gap)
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
    share: float = s.run / (_STUCK_READINGS + _STUCK_FACTOR * s.longest_run[int(value == 0)])
    if s.changes < _FEWEST_CHANGES or share < 0.5:
        return 0.0
    return ALERT_EVIDENCE * min(share, 2.0) ** 2

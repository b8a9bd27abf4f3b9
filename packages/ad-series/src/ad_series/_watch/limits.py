"""How far each view goes when nothing is wrong.

The past is cut into blocks, and a view keeps its highest and lowest value in each. They give its
record and its usual extreme, on either side, so nothing is assumed about the shape of the noise.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from ad_classic.compiling import helper

from .state import BLOCKS, VIEWS
from .views import (
    ERROR,
    LEVEL,
    PAIR,
    RATE,
    ROUGH,
    SCALED,
    SEASON,
    SURPRISE,
    VALUE,
    grain,
    grain_of,
)

#: Blocks grow to this length, from one that lets a new series be judged after 24 more readings.
BLOCK, _FIRST_BLOCK = 48, 12
# An extreme is usual if this share of blocks reach it, besides those that had an incident, of
# which no more than the second share are set aside.
_USUAL_BLOCKS, _INCIDENT_BLOCKS = 0.02, 0.1
# A young series cannot tell an incident, so this many more blocks are set aside, up to this share.
_UNNOTICED, _UNNOTICED_BLOCKS = 2.0, 0.15
# A tail is measured by what these shares of the blocks reach. That of normal noise has this length.
_COMMON, _RARE, _SHORTEST_TAIL = 0.5, 0.2, 0.15
# A surprise is rare from this many lengths beyond the second.
_RARE_LENGTHS = 1.8
# In normal noise, single readings go this many times as far as pairs do. Spikiness is the share by
# which they go further, up to the second. It is doubled when the third number of blocks shows it.
_LONE, _MOST_LONE, _LONE_YOUTH = 1.9, 0.5, 14.0
# A record grows by at most this factor in a block.
_MOST_GROWTH = 3.0
#: A view is worth a look from this share of its limit.
NEAR = 0.9
# A limit lies this far from the usual extreme towards the record, on a log scale.
_RECORD_SHARE = 0.25
# What a view has reached in two blocks running is normal while it lasts, with this margin. For an
# error, two peaks may as well be two incidents; so it is held to this many times its mean size.
_HELD, _HELD_SIZES = 1.4, 4.0
# Each side is widened by this share of the other, for series that have kept to one side.
_OTHER_SIDE = 0.15
# Few readings show too little of the range. Limits are doubled after the first number of
# them, and after the second times the readings that a view averages over.
_FIRST_READINGS, _YOUTH = 36.0, 8.0


@helper
def is_judged(s: Any, view: int) -> bool:
    return bool(s.view_blocks[view] >= 2 and (view < SEASON or s.has_season))


@helper
def band(s: Any, side: int) -> float:
    """How far above (0) or below (1) the expected value a reading is usual; NaN at first."""
    width = min(s.limit[ERROR, side], s.limit[SCALED, side] * (s.typical_error + grain(s)))
    return float(width + grain(s)) if is_judged(s, ERROR) else np.nan


@helper
def learn(s: Any, is_incident: bool) -> None:
    """Add the reading to its block. What is an incident here does not depend on the sensitivity."""
    if not s.block_readings:
        for view in range(VIEWS):
            s.block_peak[0, view] = s.block_peak[1, view] = -np.inf
            s.block_sum[view] = s.block_size[view] = 0
    for view in range(VIEWS):
        value = s.views[view]
        s.block_peak[0, view] = max(s.block_peak[0, view], value)
        s.block_peak[1, view] = max(s.block_peak[1, view], -value)
        s.block_sum[view] += value
        s.block_size[view] += abs(value)
    s.block_readings += 1
    s.block_alerted |= is_incident
    if s.block_readings < min(max(s.readings // 3, _FIRST_BLOCK), BLOCK):
        return
    s.alerted[s.blocks % BLOCKS] = s.block_alerted
    s.blocks += 1
    incidents = 0
    for block in range(min(s.blocks, BLOCKS)):
        incidents += int(s.alerted[block] > 0)
    _drop_first_errors(s)
    for view in range(VIEWS):
        if view < SEASON or s.has_season:
            _keep_block(s, view)
            _set_limits(s, view, incidents)
    _measure_tails(s)
    s.block_readings = s.block_alerted = 0


@helper
def _drop_first_errors(s: Any) -> None:
    """Errors from before there was an earlier day go, once later ones can stand in for them."""
    early = s.blocks - s.view_blocks[SEASON] + 1
    if s.has_season and s.blocks == 2 * early + 3 <= BLOCKS:
        for view in range(ROUGH):
            for block in range(early):
                for side in range(2):
                    later = s.peaks[view, side, (block + early) % BLOCKS]
                    _put(s, view, side, block % BLOCKS, later)


@helper
def _keep_block(s: Any, view: int) -> None:
    blocks, centre = s.view_blocks[view], s.centre[view]
    highest, lowest = np.inf, -np.inf
    if blocks >= 2 and s.record[view, 0] > 0:
        highest = centre + _MOST_GROWTH * (s.record[view, 0] + grain_of(s, view))
        lowest = centre - _MOST_GROWTH * (s.record[view, 1] + grain_of(s, view))
    if not blocks:
        for block in range(BLOCKS):
            for side in range(2):
                s.peaks[view, side, block] = s.ranked[view, side, block] = -np.inf
    _put(s, view, 0, blocks % BLOCKS, min(max(s.block_peak[0, view], lowest), highest))
    _put(s, view, 1, blocks % BLOCKS, -min(max(-s.block_peak[1, view], lowest), highest))
    s.view_blocks[view] = blocks + 1
    if view in (ROUGH, VALUE, LEVEL):  # the others lie around zero
        mean = min(max(s.block_sum[view] / s.block_readings, lowest), highest)
        s.centre[view] += (mean - centre) / min(blocks + 1, BLOCKS)


@helper
def _set_limits(s: Any, view: int, incidents: int) -> None:
    count = min(max(s.view_blocks[view], 1), BLOCKS)
    rank = (count - 1) * _USUAL_BLOCKS + min(incidents, (count - 1) * _INCIDENT_BLOCKS)
    rank += min(_UNNOTICED, (count - 1) * _UNNOTICED_BLOCKS)
    size = s.block_size[view] / s.block_readings
    for side in range(2):
        record, usual = _extreme(s, view, side, 0.0), _extreme(s, view, side, rank)
        centre = s.centre[view] if side == 0 else -s.centre[view]
        held = _HELD * (min(s.block_peak[side, view], s.last_peak[view, side]) - centre)
        if view < ROUGH:
            held = min(held, _HELD_SIZES * min(size, s.last_size[view]))
        limit = max(usual * (record / usual) ** _RECORD_SHARE if usual else 0.0, held)
        s.limit[view, side], s.record[view, side], s.held[view, side] = limit, record, held
        s.quiet[side, view] = centre + NEAR * limit
        s.last_peak[view, side] = s.block_peak[side, view]
    s.last_size[view] = size


@helper
def _measure_tails(s: Any) -> None:
    """How heavy the tails of the surprises are, and how far they consist of single readings."""
    last, least = min(max(s.view_blocks[SURPRISE], 1), BLOCKS) - 1, grain(s)
    lone = pairs = 0.0
    for side in range(2):
        common = _extreme(s, SURPRISE, side, last * _COMMON) + least
        rare = _extreme(s, SURPRISE, side, last * _RARE) + least
        s.tail_length[side] = _SHORTEST_TAIL + np.log(rare / common)
        beyond = np.exp(_RARE_LENGTHS * s.tail_length[side])
        s.rare[side] = beyond * max(rare, s.held[SURPRISE, side])
        # In squares, so that the longer side decides for skewed noise.
        lone += rare**2
        pairs += (_extreme(s, PAIR, side, last * _RARE) + least) ** 2
    further = min(max(np.sqrt(lone / pairs) / _LONE - 1, 0.0), _MOST_LONE)
    s.spikiness = further * (1 + _LONE_YOUTH / (last + 1))


@helper
def _extreme(s: Any, view: int, side: int, rank: float) -> float:
    """How far from the centre a block may go, by the one of that ``rank`` from 0."""
    whole, total = int(rank), 0.0
    for own in range(2):
        peak = np.float64(s.ranked[view, own, whole])
        if rank > whole:
            peak += (rank - whole) * (s.ranked[view, own, whole + 1] - peak)
        away = max(peak - s.centre[view] if own == 0 else peak + s.centre[view], 0.0)
        total += away if own == side else _OTHER_SIDE * away
    seen = min(s.readings, s.view_blocks[view] * BLOCK)
    return float(total * (1 + (_FIRST_READINGS / seen) ** 2 + _YOUTH / (RATE[view] * seen)))


@helper
def _put(s: Any, view: int, side: int, block: int, peak: float) -> None:
    """Replace a block's peak. ``ranked`` holds them all too, from the highest down."""
    old, new, ranked = s.peaks[view, side, block], np.float32(peak), s.ranked[view, side]
    s.peaks[view, side, block] = new
    # Without branches, these two loops are vectorised.
    for at in range(BLOCKS - 1):
        own, below = ranked[at], ranked[at + 1]
        ranked[at] = own if own > old else below
    ranked[BLOCKS - 1] = -np.inf
    for back in range(BLOCKS - 1):
        own, above = ranked[BLOCKS - 1 - back], ranked[BLOCKS - 2 - back]
        ranked[BLOCKS - 1 - back] = own if own > new else above if above < new else new
    ranked[0] = max(ranked[0], new)

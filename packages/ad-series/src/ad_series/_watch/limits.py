"""How far each view goes when nothing is wrong.

The past is cut into blocks, and a view keeps its highest and lowest value in each. They give its
record and its usual extreme, on either side, so nothing is assumed about the shape of the noise.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from ad_classic.compiling import helper

from .forecast import insert_sorted
from .state import BLOCKS, VIEWS
from .views import (
    BURST,
    ERROR,
    LEVEL,
    RATE,
    ROUGH,
    SCALED,
    SEASON,
    SURPRISE,
    VALUE,
    grain,
    grain_of,
    scale,
)

#: Blocks grow to this length, from one that lets a new series be judged after 24 more readings.
BLOCK, _FIRST_BLOCK = 48, 12
# An extreme is usual if this share of blocks reach it, besides those that had an incident, of
# which no more than the second share are set aside.
_USUAL_BLOCKS, _INCIDENT_BLOCKS = 0.02, 0.1
# A young series cannot tell an incident, so this many more blocks are set aside, up to this share.
_UNNOTICED, _UNNOTICED_BLOCKS = 1.3, 0.15
# The tail of the surprises is measured by what these shares of the blocks reach.
_TAIL_BLOCKS = (0.5, 0.2)
# A record grows by at most this factor in a block, and counts as at most so many usual extremes.
_MOST_GROWTH, _WIDEST_RECORD = 3.0, 60.0
# A limit lies this far from the usual extreme towards the record, on a log scale.
_RECORD_SHARE = 0.3
# What a view has reached in two blocks running is normal while it lasts, with this margin. For an
# error, two peaks may as well be two incidents; so it is held to this many times its mean size.
_HELD, _HELD_SIZES = 1.4, 4.0
# Each side is widened by this share of the other, for series that have kept to one side.
_OTHER_SIDE = 0.1
# Few readings show too little of the range. Limits are doubled after this many, and also after
# so many times the readings that a view averages over.
_YOUTH, _YOUTH_OF_MEANS = 56.0, 10.0


@helper
def is_judged(s: Any, view: int) -> bool:
    return bool(s.view_blocks[view] >= 2 and (view != SEASON or s.has_season))


@helper
def band(s: Any, side: int) -> float:
    """How far above (0) or below (1) the expected value a reading is usual; NaN at first."""
    width = min(s.limit[ERROR, side], s.limit[SCALED, side] * scale(s))
    return float(width + grain(s)) if is_judged(s, ERROR) else np.nan


@helper
def learn(s: Any, is_incident: bool, scratch: np.ndarray) -> None:
    """Add the reading to its block. What is an incident here does not depend on the sensitivity."""
    for view in range(VIEWS):
        value, is_first = s.views[view], s.block_readings == 0
        s.block_peak[view, 0] = value if is_first else max(s.block_peak[view, 0], value)
        s.block_peak[view, 1] = -value if is_first else max(s.block_peak[view, 1], -value)
        s.block_sum[view] = value if is_first else s.block_sum[view] + value
        s.block_size[view] = abs(value) if is_first else s.block_size[view] + abs(value)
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
        if view != SEASON or s.has_season:
            _keep_block(s, view)
            _set_limits(s, view, incidents, scratch)
    s.block_readings = s.block_alerted = 0


@helper
def _drop_first_errors(s: Any) -> None:
    """Errors from before there was an earlier day go, once later ones can stand in for them."""
    early = s.blocks - s.view_blocks[SEASON] + 1
    if s.has_season and s.blocks == 2 * early + 3 <= BLOCKS:
        for view in (ERROR, SURPRISE, BURST, SCALED):
            for block in range(early):
                for side in range(2):
                    later = s.peaks[view, side, (block + early) % BLOCKS]
                    s.peaks[view, side, block % BLOCKS] = later


@helper
def _keep_block(s: Any, view: int) -> None:
    blocks, centre = s.view_blocks[view], s.centre[view]
    highest, lowest = np.inf, -np.inf
    if blocks >= 2 and s.record[view, 0] > 0:
        highest = centre + _MOST_GROWTH * (s.record[view, 0] + grain_of(s, view))
        lowest = centre - _MOST_GROWTH * (s.record[view, 1] + grain_of(s, view))
    s.peaks[view, 0, blocks % BLOCKS] = min(max(s.block_peak[view, 0], lowest), highest)
    s.peaks[view, 1, blocks % BLOCKS] = -min(max(-s.block_peak[view, 1], lowest), highest)
    s.view_blocks[view] = blocks + 1
    if view in (ROUGH, VALUE, LEVEL):  # the others lie around zero
        mean = min(max(s.block_sum[view] / s.block_readings, lowest), highest)
        s.centre[view] += (mean - centre) / min(blocks + 1, BLOCKS)


@helper
def _set_limits(s: Any, view: int, incidents: int, scratch: np.ndarray) -> None:
    count = min(max(s.view_blocks[view], 1), BLOCKS)
    rank = (count - 1) * _USUAL_BLOCKS + min(incidents, (count - 1) * _INCIDENT_BLOCKS)
    rank += min(_UNNOTICED, (count - 1) * _UNNOTICED_BLOCKS)
    record_up, usual_up = _extremes(s, view, 0, count, rank, scratch)
    record_down, usual_down = _extremes(s, view, 1, count, rank, scratch)
    seen = min(s.readings, s.view_blocks[view] * BLOCK)
    margin = 1 + (_YOUTH / seen) ** 2 + _YOUTH_OF_MEANS / RATE[view] / seen
    size = s.block_size[view] / s.block_readings
    for side in range(2):
        up, down = (1.0, _OTHER_SIDE) if side == 0 else (_OTHER_SIDE, 1.0)
        record = margin * (up * record_up + down * record_down)
        usual = margin * (up * usual_up + down * usual_down)
        held = min(s.block_peak[view, side], s.last_peak[view, side])
        held = _HELD * (held - (s.centre[view] if side == 0 else -s.centre[view]))
        if view < ROUGH:
            held = min(held, _HELD_SIZES * min(size, s.last_size[view]))
        s.limit[view, side] = max(record**_RECORD_SHARE * usual ** (1 - _RECORD_SHARE), held)
        s.record[view, side], s.held[view, side] = record, held
        s.last_peak[view, side] = s.block_peak[view, side]
    s.last_size[view] = size
    if view == SURPRISE:
        for at, share in enumerate(_TAIL_BLOCKS):
            up = _extremes(s, view, 0, count, (count - 1) * share, scratch)[1]
            down = _extremes(s, view, 1, count, (count - 1) * share, scratch)[1]
            s.tail[0, at] = margin * (up + _OTHER_SIDE * down)
            s.tail[1, at] = margin * (down + _OTHER_SIDE * up)


@helper
def _extremes(
    s: Any, view: int, side: int, count: int, rank: float, lowest: np.ndarray
) -> tuple[float, float]:
    """How far from the centre the most extreme block went, and the one of that ``rank`` from 0."""
    whole, centre = int(rank), s.centre[view] if side == 0 else -s.centre[view]
    kept = min(whole + 2, count)
    for block in range(count):  # negated, so that the most extreme comes first
        value = -np.float64(s.peaks[view, side, block])
        if block < kept or value < lowest[kept - 1]:
            insert_sorted(lowest, min(block, kept - 1), value)
    record = max(-lowest[0] - centre, 0.0)
    usual = -(lowest[whole] + (rank - whole) * (lowest[kept - 1] - lowest[whole])) - centre
    return record, max(usual, record / _WIDEST_RECORD)

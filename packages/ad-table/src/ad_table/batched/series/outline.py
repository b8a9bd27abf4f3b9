"""Thin a long series to what a drawing can show: the lowest and highest value of each slice."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ad_table.batched.series.ordering import Window
from ad_table.batched.series.shares import Share, ShareScores
from ad_table.outcomes import Event

# As many as the report draws; see ad_cli.report.timelines.
_SLICES = 1_000
_SERIES, _CLOSE_EVENTS, _EVENTS = 4, 3, 100
_FEWEST_ROWS_AROUND = 150


def slice_edges(spans: Mapping[str | None, range], events: Sequence[Event]) -> np.ndarray:
    """The first places of slices: fine ones in the series of the top events, finer around those."""
    groups = list(dict.fromkeys([*(event.group for event in events), *spans]))[:_SERIES]
    stretches = [(spans[group].start, spans[group].stop) for group in groups]
    for event in events[:_CLOSE_EVENTS]:
        margin = max(2 * (event.last - event.first), _FEWEST_ROWS_AROUND)
        stretches.append((max(event.first - margin, 0), event.last + margin + 1))
    edges = [np.linspace(start, stop, _SLICES + 1).astype(int) for start, stop in stretches]
    ends = np.array([(e.first, e.last, e.peak) for e in events[:_EVENTS]], dtype=int).ravel()
    return np.unique(np.concatenate([*edges, ends, ends + 1]))


def outline_share(share: Share, edges: np.ndarray, known: ShareScores, *window: Any) -> np.ndarray:
    """Rows of place, time, score and channels: each slice's lows, then its highs."""
    rows, outlines = Window.of(*window), []
    for stretch in share.stretches:
        places = stretch.places
        own = edges[(edges >= places.start) & (edges < places.stop)] - places.start
        if places.start not in known.scores or not len(own):
            continue
        read = rows.readings(stretch.group, places)
        values = np.column_stack([known.scores[places.start], read.values])
        firsts = np.union1d(own, [0])
        lasts = np.r_[firsts[1:], len(places)] - 1
        for at, extreme in ((firsts, np.fmin), (lasts, np.fmax)):
            outlines.append(
                np.column_stack(
                    [places.start + at, read.times[at], extreme.reduceat(values, firsts)]
                )
            )
    return np.vstack([np.empty((0, 3 + rows.channels)), *outlines])

"""A series in time order, whole or thinned for drawing."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from ad_table._series.events import Event
from ad_table._series.ordering import Window
from ad_table._series.tasks import Fits, Task, TaskScores


@dataclass(frozen=True)
class Timeline:
    """The judged rows of a series, group by group and in time order.

    A row's place is its number in that order, and ``spans`` has each group's places. ``times``,
    ``scores`` and ``channels`` are of the rows at ``places``: all of them, or for an input that
    was read in batches, an outline that keeps every peak. ``events`` has the highest first.
    ``bands`` has each channel's lowest and highest ordinary value at those rows.
    """

    spans: dict[str | None, range]
    places: np.ndarray
    times: pl.Series
    scores: np.ndarray
    channels: dict[str, np.ndarray]
    train_rows: int | None
    events: list[Event]
    bands: dict[str, tuple[np.ndarray, np.ndarray]]


def outline(
    task: Task, edges: np.ndarray | None, fits: Fits, known: TaskScores, *window: Any
) -> list[np.ndarray]:
    """Rows of place, time, score, channels and bands: all, or each slice's lows, then its highs."""
    rows, outlines = Window(*window), []
    for stretch in task.stretches:
        places = stretch.places
        own = None if edges is None else edges[(edges >= places.start) & (edges < places.stop)]
        if places.start not in known.scores or (own is not None and not len(own)):
            continue
        fit = (fits | known.new_fits)[stretch.group]
        read = rows.readings(stretch.group, stretch.read)
        series, read = fit.lay_out(read, stretch.own), read[stretch.own]
        band, steps = fit.band(series), series.steps.places[series.own]
        # A counter's band is that of its increase, on top of the total before.
        before = series.steps.series[steps] - band.values[steps]
        bounds = band.low[steps] + before, band.high[steps] + before
        scores = known.scores[places.start]
        lines = np.column_stack([places, read.times, scores, read.values, *bounds])
        if own is None:
            outlines.append(lines)
        else:
            firsts = np.union1d(own - places.start, [0])
            ends = [extreme.reduceat(lines, firsts) for extreme in (np.fmin, np.fmax)]
            both = np.stack(ends, axis=1).reshape(-1, lines.shape[1])
            outlines.append(both[np.diff(both[:, 0], prepend=-1) > 0])  # a lone row comes twice
    return outlines

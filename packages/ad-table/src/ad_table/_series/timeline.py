"""A series in time order, whole or thinned for drawing."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from ad_table._series.events import Event
from ad_table._series.ordering import Window
from ad_table._series.tasks import Task, TaskScores


@dataclass(frozen=True)
class Timeline:
    """The judged rows of a series, group by group and in time order.

    A row's place is its number in that order, and ``spans`` has each group's places. ``times``,
    ``scores`` and ``channels`` are of the rows at ``places``: all of them, or for an input that
    was read in batches, an outline that keeps every peak. ``events`` has the highest first.
    """

    spans: dict[str | None, range]
    places: np.ndarray
    times: pl.Series
    scores: np.ndarray
    channels: dict[str, np.ndarray]
    train_rows: int | None
    events: list[Event]


def outline(
    task: Task, edges: np.ndarray | None, known: TaskScores, *window: Any
) -> list[np.ndarray]:
    """Rows of place, time, score and channels: all, or each slice's lows and then its highs."""
    rows, outlines = Window(*window), []
    for stretch in task.stretches:
        places = stretch.places
        if places.start not in known.scores:
            continue
        read = rows.readings(stretch.group, places)
        lines = np.column_stack([places, read.times, known.scores[places.start], read.values])
        if edges is None:
            outlines.append(lines)
        elif len(own := edges[(edges >= places.start) & (edges < places.stop)] - places.start):
            firsts = np.union1d(own, [0])
            ends = [extreme.reduceat(lines, firsts) for extreme in (np.fmin, np.fmax)]
            both = np.stack(ends, axis=1).reshape(-1, lines.shape[1])
            outlines.append(both[np.diff(both[:, 0], prepend=-1) > 0])  # a lone row comes twice
    return outlines

"""Runs of flagged steps, which may go on from one stretch of a series into the next."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from ad_table._checks.findings import MOST_IN_A_REASON, WORTH_NAMING

# Flags this many steps apart, or nearer, belong to one event.
SAME_EVENT = 4


@dataclass(frozen=True)
class Event:
    """A run of flagged steps in one series.

    ``first``, ``last`` and ``peak`` are places, as in ``Timeline``; ``start``, ``end`` and
    ``peak_time`` are their times as given. ``rows`` counts the flagged rows, and ``reason`` is
    the peak's.
    """

    group: str | None
    first: int
    last: int
    peak: int
    start: str
    end: str
    peak_time: str
    score: float
    rows: int
    channels: tuple[str, ...]
    reason: str


@dataclass(frozen=True)
class StretchEvents:
    """Each event with its channels' summed parts, which name the channels once it is whole.

    The steps are those from the stretch's start to its first flag, and from its last to the next.
    """

    events: list[tuple[Event, np.ndarray]]
    steps_before: float = np.inf
    steps_after: float = np.inf


def join_events(stretches: Iterable[StretchEvents], channels: list[str]) -> list[Event]:
    """All the events, the highest peak first."""
    events: list[tuple[Event, np.ndarray]] = []
    since = np.inf
    for stretch in stretches:
        own = list(stretch.events)
        if own and since + stretch.steps_before <= SAME_EVENT:
            (early, parts), (late, more) = events.pop(), own[0]
            bounds = {
                "first": early.first,
                "start": early.start,
                "last": late.last,
                "end": late.end,
            }
            higher = late if late.score > early.score else early
            own[0] = replace(higher, **bounds, rows=early.rows + late.rows), parts + more  # type: ignore[arg-type]
        events += own
        since = stretch.steps_after
    named = [replace(e, channels=tuple(channels[at] for at in leading(p))) for e, p in events]
    return sorted(named, key=lambda event: -event.score)


def leading(parts: np.ndarray) -> list[int]:
    """The channels that are worth naming, the strongest first."""
    first, *others = np.argsort(-parts, kind="stable")[:MOST_IN_A_REASON].tolist()
    least = max(WORTH_NAMING * parts[first], 0)
    return [first, *(channel for channel in others if parts[channel] > least)]

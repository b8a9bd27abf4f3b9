"""Runs of flagged steps, which may go on from one stretch of a series into the next."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from ad_series import SAME_EVENT
from ad_table._checks.findings import MOST_IN_A_REASON, WORTH_NAMING
from ad_table._io.side_tables import EVENTS

_NUMBERS = ("value", "expected", "low", "high", "before", "after", "score")


@dataclass(frozen=True)
class Event:
    """A run of flagged steps in one series, or a time in which it had no data.

    ``no data`` takes a wait of over three times what recurs. Its ``start`` and ``end`` are the
    first and last reading that was due. With ``by``, scores are rescaled so that every group's
    threshold is 1.

    Attributes
    ----------
    first, last, peak : places, as in ``Timeline``. For ``no data``, that of the nearest row, or -1
        if the series has none.
    start, end, peak_time : their times, as given.
    rows : how many rows are flagged.
    channels : the columns at fault, the strongest first.
    kind : ``spike``, ``dip``, ``shift``, ``stuck``, ``pattern`` or ``no data``.
    reason, column, value, expected, low, high : at the peak. A counter's numbers are its increases.
    before, after : the levels before a shift and during it.
    stays : the shift's new level goes on after ``end``.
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
    kind: str
    column: str
    value: float | None = None
    expected: float | None = None
    low: float | None = None
    high: float | None = None
    before: float | None = None
    after: float | None = None
    stays: bool = False


@dataclass(frozen=True)
class StretchEvents:
    """Each event with its channels' summed parts, which name the channels once it is whole.

    The steps are those from the stretch's start to its first flag, and from its last to the next.
    """

    events: list[tuple[Event, np.ndarray]]
    steps_before: float = np.inf
    steps_after: float = np.inf


def join_events(stretches: Iterable[StretchEvents], channels: list[str]) -> list[Event]:
    """All the events, in the order of their places."""
    events: list[tuple[Event, np.ndarray]] = []
    since = np.inf
    for stretch in stretches:
        own = list(stretch.events)
        if own and since + stretch.steps_before <= SAME_EVENT:
            (early, parts), (late, more) = events.pop(), own[0]
            higher = late if late.score > early.score else early
            whole = replace(
                higher, first=early.first, start=early.start, rows=early.rows + late.rows
            )
            own[0] = replace(whole, last=late.last, end=late.end), parts + more
        events += own
        since = stretch.steps_after
    named = (replace(e, channels=tuple(channels[at] for at in leading(p))) for e, p in events)
    return _with_recoveries(named)


def _with_recoveries(events: Iterable[Event]) -> list[Event]:
    """A very long shift is flagged only where it begins and ends. That is still one event."""
    joined: list[Event] = []
    shifts: dict[tuple[str | None, str], int] = {}
    for event in events:
        at = shifts.pop((event.group, event.column), None) if event.stays else None
        if at is not None and _undoes(event, shift := joined[at]):
            rows = shift.rows + event.rows
            joined[at] = replace(shift, last=event.first, end=event.start, rows=rows, stays=False)
            continue
        if event.stays:
            shifts[event.group, event.column] = len(joined)
        joined.append(event)
    return joined


def _undoes(later: Event, shift: Event) -> bool:
    before, after, back_from, back_to = np.array(
        [shift.before, shift.after, later.before, later.after]
    )
    return bool(abs((back_to - back_from) + (after - before)) < abs(after - before) / 2)


def leading(parts: np.ndarray) -> list[int]:
    """The channels that are worth naming, the strongest first."""
    first, *others = np.argsort(-parts, kind="stable")[:MOST_IN_A_REASON].tolist()
    least = max(WORTH_NAMING * parts[first], 0)
    return [first, *(channel for channel in others if parts[channel] > least)]


def events_frame(events: list[Event]) -> pl.DataFrame:
    """The lines of an events file."""
    types = dict.fromkeys(_NUMBERS, pl.Float64) | {"rows": pl.Int64}
    return pl.DataFrame(
        pl.Series(name, [getattr(event, name) for event in events], types.get(name, pl.String))
        for name in EVENTS.columns
    )

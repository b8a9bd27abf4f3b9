"""A series' channels over time, with its events marked."""

import datetime
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ad_cli.report.listings import Cell, Column, Listing, Row, count_cell, given_cell
from ad_cli.report.plots import Axis, Label, Mark, Plot, box, dots, line, ribbon, short_number
from ad_cli.summary import format_score
from ad_table import Event, Result, Timeline, counted

_MOST_EVENTS = 100
_MOST_SERIES = 4
_CHANNELS_OF_ONE, _CHANNELS_OF_SEVERAL = 8, 3
_CLOSE_UPS = 3
_SLICES = 1_000


@dataclass(frozen=True)
class Panel:
    group: str | None
    caption: str
    plots: list[Plot]


def outline(result: Result) -> Timeline | None:
    """Where it has to be thinned: fine slices in the series that are drawn, finer around events."""
    events = _with_rows(result.events[:_MOST_EVENTS])

    def edges(spans: dict[str | None, range]) -> np.ndarray:
        drawn = [spans[group] for group in _groups(result.events, spans)[:_MOST_SERIES]]
        drawn += [
            _around(event, spans[event.group]) for event in _with_rows(result.events[:_CLOSE_UPS])
        ]
        slices = [np.linspace(span.start, span.stop, _SLICES + 1).astype(int) for span in drawn]
        ends = np.array([(e.first, e.last, e.peak) for e in events], dtype=int).ravel()
        return np.concatenate([*slices, ends, ends + 1])

    return result.outline(edges)


def _with_rows(events: list[Event]) -> list[Event]:
    """A series that is silent throughout has an event, but nothing to draw."""
    return [event for event in events if event.first >= 0]


def _groups(events: list[Event], spans: dict[str | None, range]) -> list[str | None]:
    return list(dict.fromkeys([*(event.group for event in _with_rows(events)), *spans]))


def _around(event: Event, whole: range) -> range:
    margin = max(2 * (event.last - event.first), min(len(whole) // 20, 150), 20)
    return range(max(event.first - margin, whole.start), min(event.last + margin + 1, whole.stop))


def panels(result: Result, series: Timeline, importance: list[str]) -> list[Panel]:
    """One for each series, or for the few that hold the strongest events."""
    spans = series.spans
    groups = _groups(series.events, spans)
    names = [
        name for name in dict.fromkeys([*importance, *series.channels]) if name in series.channels
    ]
    names = names[: _CHANNELS_OF_ONE if len(spans) == 1 else _CHANNELS_OF_SEVERAL]
    caption = (
        "Rows in time order, evenly spaced. The pale band is the usual range. Orange marks an event"
    )
    caption += ", and grey the training rows." if series.train_rows else "."
    if len(names) < len(series.channels):
        caption += (
            f" Shown are the {len(names)} of {len(series.channels):,} channels that matter most."
        )
    if len(spans) > _MOST_SERIES:
        caption += f" Of {len(spans):,} series, the {_MOST_SERIES} with the top events are drawn."

    drawn: list[Panel] = []
    for group in groups[:_MOST_SERIES]:
        span = spans[group]
        backdrop = _event_marks(series, span)
        if series.train_rows:
            backdrop.insert(0, Mark(box(0, min(series.train_rows / len(span), 1)), "training"))
        plots = [_channel(name, series, span, backdrop) for name in names]
        own = series.scores[_within(series, span)]
        axis = Axis.for_scores(own, result.threshold)
        cut = Mark(line([0, 1], [float(axis.place(result.threshold))] * 2), "threshold")
        marks = [*backdrop, _trace(own, axis, series, span), cut]
        labels = _time_labels(series, span, 5)
        plots.append(Plot("Anomaly score and threshold", marks, labels, axis.labels(3)))
        drawn.append(Panel(group, "" if drawn else caption, plots))
    return drawn


def close_ups(series: Timeline) -> list[Plot]:
    """In a long series an event is a hairline, so the strongest are drawn again, enlarged."""
    spans, plots = series.spans, []
    for number, event in enumerate(series.events[:_CLOSE_UPS], start=1):
        if event.first < 0:
            continue
        span = _around(event, spans[event.group])
        plot = _channel(event.column, series, span, _event_marks(series, span))
        title = f"Event {number}: {event.kind} in {event.column}" + (
            "" if event.group is None else f", {event.group}"
        )
        plots.append(replace(plot, title=title, x_labels=_time_labels(series, span, 2)))
    return plots


def event_listing(series: Timeline) -> Listing | None:
    if not series.events:
        return None
    has_groups, rows = None not in series.spans, []
    keys = series.times.to_physical()

    def key(place: int) -> float:
        return float(keys[min(int(np.searchsorted(series.places, place)), len(keys) - 1)])

    for number, event in enumerate(series.events[:_MOST_EVENTS], start=1):
        cells = [count_cell(number), Cell(format_score(event.score), event.score)]
        cells += [
            Cell(event.kind),
            Cell(event.reason),
            *([given_cell(event.group)] if has_groups else []),
        ]
        cells.append(given_cell(event.start, key(event.first)))
        cells.append(given_cell(event.end, key(event.last)))
        cells += [given_cell(event.peak_time, key(event.peak)), count_cell(event.rows)]
        rows.append(Row(cells, f"event-{number}", flagged=True))
    columns = [Column("Event", "number"), Column("Score", "number score")]
    columns += [
        Column("Kind"),
        Column("At its peak", "reason"),
        *([Column("Series")] if has_groups else []),
    ]
    columns += [Column("From"), Column("To"), Column("Peak"), Column("Rows", "number")]
    caption = "An event is a run of flagged rows, or a time without data. "
    caption += counted(len(series.events), "event")
    more = (
        f"; the top {_MOST_EVENTS} are listed and marked" if len(rows) < len(series.events) else ""
    )
    return Listing(f"{caption}{more}.", columns, rows)


def _within(series: Timeline, span: range) -> slice:
    """Where the timeline has the rows at these places."""
    return slice(*np.searchsorted(series.places, [span.start, span.stop]))


def _time_at(series: Timeline, place: int) -> Any:
    return series.times[min(int(np.searchsorted(series.places, place)), len(series.times) - 1)]


def _event_marks(series: Timeline, span: range) -> list[Mark]:
    marks = []
    for number, event in enumerate(series.events[:_MOST_EVENTS], start=1):
        if event.first < span.stop and event.last >= span.start:
            left = max(event.first - span.start, 0) / len(span)
            right = min(event.last + 1 - span.start, len(span)) / len(span)
            tip = f"Event {number}, {event.kind}, score {format_score(event.score)}"
            marks.append(Mark(box(left, right), "event", tip, f"event-{number}"))
            # A short event's band is hidden behind its own spike.
            marks.append(Mark(dots([(left + right) / 2], [1.04]), "dot flagged large", tip))
    return marks


def _channel(name: str, series: Timeline, span: range, backdrop: list[Mark]) -> Plot:
    values = series.channels[name][_within(series, span)]
    if np.isnan(values).all():
        return Plot(name, backdrop)
    axis = Axis.linear(values[~np.isnan(values)])
    marks = [*backdrop, _band(name, axis, series, span), _trace(values, axis, series, span)]
    return Plot(name, marks, y_labels=axis.labels(4))


def _band(name: str, axis: Axis, series: Timeline, span: range) -> Mark:
    """A long series' band is drawn by the widest that it gets in each slice."""
    own = _within(series, span)
    across = (series.places[own] - span.start + 0.5) / len(span)
    starts = np.unique((across * _SLICES / 2).astype(int), return_index=True)[1]
    low, high = series.bands[name]
    ends = np.fmin.reduceat(low[own], starts), np.fmax.reduceat(high[own], starts)
    return Mark(ribbon(across[starts], *map(axis.place, ends)), "band")


def _trace(values: np.ndarray, axis: Axis, series: Timeline, span: range) -> Mark:
    """A long series is drawn by each slice's lowest and highest value, so no spike is lost."""
    across = (series.places[_within(series, span)] - span.start + 0.5) / len(span)
    if len(values) > 2 * _SLICES:
        slices, starts = np.unique((across * _SLICES).astype(int), return_index=True)
        ends = [np.fmin.reduceat(values, starts), np.fmax.reduceat(values, starts)]
        across, values = np.repeat((slices + 0.5) / _SLICES, 2), np.column_stack(ends).ravel()
    return Mark(line(across, axis.place(values)), "signal")


def _time_labels(series: Timeline, span: range, count: int) -> list[Label]:
    places = [(number + 0.5) / count for number in range(count)]
    moments = [_time_at(series, span[int(place * len(span))]) for place in places]
    if not isinstance(moments[0], datetime.date):
        texts = [f"{m:,}" if isinstance(m, int) else short_number(m) for m in moments]
    elif not isinstance(moments[0], datetime.datetime):
        texts = [str(moment) for moment in moments]
    else:
        apart = (moments[-1] - moments[0]).total_seconds() / (count - 1)
        length = 10 if apart > 4 * 86_400 else 16 if apart > 300 else 19
        texts = [str(moment)[:length] for moment in moments]
    return [Label(place, text) for place, text in zip(places, texts, strict=True)]

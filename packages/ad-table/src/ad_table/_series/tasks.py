"""Divide the ordered rows into tasks of bounded size, and score or explain one task."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

import ad_core
from ad_table._schema.number_feature import NumberFeature
from ad_table._series.events import SAME_EVENT, Event, StretchEvents, leading
from ad_table._series.fitted import FittedSeries, Fitter, LaidOut, Readings, stretch_rows, stretches
from ad_table._series.notes import SeriesNotes
from ad_table._series.ordering import Window
from ad_table._series.reasons import describe

Fits = dict[str | None, FittedSeries]
# A fit takes time and memory however short its series is.
_MOST_SERIES = 50


@dataclass(frozen=True)
class Stretch:
    """The places to ``read``, and which of those rows are its ``own``."""

    group: str | None
    read: range
    own: slice

    @property
    def places(self) -> range:
        return self.read[self.own]


@dataclass(frozen=True)
class Task:
    """Stretches that follow one another: several short series, or a part of a long one."""

    stretches: list[Stretch]

    @property
    def read(self) -> range:
        return range(self.stretches[0].read.start, self.stretches[-1].read.stop)

    def fits_among(self, fits: Fits) -> Fits:
        return {s.group: fits[s.group] for s in self.stretches if s.group in fits}


def divide(
    spans: Mapping[str | None, range], fits: Fits, channels: int, most: int
) -> Iterator[Task]:
    """Only a series that has a fit already can be cut."""
    waiting: list[Stretch] = []
    for group, span in spans.items():
        for read, own in stretches(len(span), channels, fits.get(group)):
            stretch = Stretch(group, span[read], own)
            if waiting and (
                stretch.read.stop - waiting[0].read.start > min(most, stretch_rows(channels))
                or len(waiting) == _MOST_SERIES
            ):
                yield Task(waiting)
                waiting = []
            waiting.append(stretch)
    yield Task(waiting)


@dataclass
class TaskScores:
    """``rows`` and ``scores`` have an array for each judged stretch, by its first place."""

    rows: dict[int, np.ndarray] = field(default_factory=dict)
    scores: dict[int, np.ndarray] = field(default_factory=dict)
    new_fits: Fits = field(default_factory=dict)
    notes: SeriesNotes = field(default_factory=SeriesNotes)


def score(task: Task, fitter: Fitter, fits: Fits, *window: Any) -> TaskScores:
    rows, found = Window(*window), TaskScores()
    for stretch in task.stretches:
        read, fit = rows.readings(stretch.group, stretch.read), fits.get(stretch.group)
        try:
            if fit is None:
                found.new_fits[stretch.group], series, scores = fitter.fit_and_score(read)
            else:
                if not stretch.own.start:
                    fit.check_spacing(read)
                series = fit.lay_out(read, stretch.own)
                scores = fit.score(series)
        except ad_core.SeriesTooShortError as error:  # one among many is passed over
            found.notes.short[stretch.group] = " ".join(str(error).split())
            continue
        found.notes.mended.update(series.mended)
        first = stretch.places.start
        found.rows[first], found.scores[first] = read.rows[stretch.own], scores
    return found


@dataclass
class TaskFindings:
    """``lines`` are for ``findings_frame``, and ``parts`` are by the rows' positions."""

    lines: list[tuple[Any, ...]] = field(default_factory=list)
    parts: dict[int, np.ndarray] = field(default_factory=dict)
    events: list[StretchEvents] = field(default_factory=list)


def explain(
    task: Task,
    channels: list[NumberFeature],
    threshold: float,
    positions: np.ndarray,
    fits: Fits,
    known: TaskScores,
    *window: Any,
) -> TaskFindings:
    """Findings for the flagged rows and those at ``positions``, which also get their parts."""
    rows, found = Window(*window), TaskFindings()
    for stretch in task.stretches:
        first = stretch.places.start
        if first not in known.scores:
            continue
        scores, own = known.scores[first], known.rows[first]
        wanted, flagged = np.isin(own, positions), scores > threshold
        if not (wanted | flagged).any():
            found.events.append(StretchEvents([]))
            continue
        fit = (fits | known.new_fits)[stretch.group]
        series = fit.lay_out(rows.readings(stretch.group, stretch.read), stretch.own)
        parts, reasons = fit.parts(series), {}
        for at in np.flatnonzero(wanted | flagged).tolist():
            lines = _findings(series, at, parts[at], fit.clock.cycles(), channels)
            found.lines += [(int(own[at]), *line) for line in lines]
            reasons[at] = "; ".join(line[-1] for line in lines)
        found.parts |= zip(own[wanted].tolist(), parts[wanted], strict=True)

        steps, flags, events = series.steps.places[series.own.start :], np.flatnonzero(flagged), []
        for run in np.split(flags, np.flatnonzero(np.diff(steps[flags]) > SAME_EVENT) + 1):
            if len(run):
                peak = int(run[np.argmax(scores[run])])
                a, b, c = first + int(run[0]), first + int(run[-1]), first + peak
                times = rows.time_as_given(a), rows.time_as_given(b), rows.time_as_given(c)
                size = float(scores[peak]), len(run)
                event = Event(stretch.group, a, b, c, *times, *size, (), reasons[peak])
                events.append((event, np.maximum(parts[run], 0).sum(axis=0)))
        after = steps[len(own)] if len(steps) > len(own) else np.inf
        margins = (steps[flags[0]] - steps[0], after - steps[flags[-1]]) if events else ()
        found.events.append(StretchEvents(events, *margins))
    return found


def _findings(
    series: LaidOut,
    at: int,
    parts: np.ndarray,
    cycles: dict[str, int],
    channels: list[NumberFeature],
) -> list[tuple[Any, ...]]:
    steps, row, lines = series.steps, series.own.start + at, []
    for j in leading(parts):
        if not np.isnan(value := float(steps.readings[row, j])):
            message = describe(
                value, int(steps.places[row]), steps.known[:, j], cycles, channels[j]
            )
            lines.append((channels[j].name, float(parts[j]), "extreme", None, message))
    return lines or [(None, 0.0, "combination", None, "it lies in an unusual stretch")]


def read_places(group: str | None, places: range, *window: Any) -> Readings:
    return Window(*window).readings(group, places)

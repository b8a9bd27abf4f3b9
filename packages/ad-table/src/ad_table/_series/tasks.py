"""Divide the ordered rows into tasks of bounded size, and score or explain one task."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np

import ad_core
from ad_core.parallel import single_threaded_blas
from ad_table._series.absences import Presence, Sighting, spells_in, zone_of
from ad_table._series.events import StretchEvents
from ad_table._series.fitted import FittedSeries, Fitter, Readings, stretch_rows, stretches
from ad_table._series.notes import SeriesNotes
from ad_table._series.ordering import Window
from ad_table._series.reasons import Reasons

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
    presences: list[Presence] = field(default_factory=list)


@single_threaded_blas()  # once for all its series
def score(task: Task, fitter: Fitter, fits: Fits, *window: Any) -> TaskScores:
    rows, found = Window(*window), TaskScores()
    for stretch in task.stretches:
        read, fit = rows.readings(stretch.group, stretch.read), fits.get(stretch.group)
        try:
            if fit is None:
                fit, series, scores = fitter.fit_and_score(read)
                found.new_fits[stretch.group] = fit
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
        found.presences.append(_presence(fit, read[stretch.own], first, rows))
    return found


def _presence(fit: FittedSeries, read: Readings, first: int, rows: Window) -> Presence:
    @cache
    def seen(row: int) -> Sighting:
        zone = zone_of(rows.time_as_given(first + row)) if fit.clock.are_dates else ""
        return Sighting(float(read.times[row]), first + row, zone, float(read.offsets[row]))

    limits = fit.wait_limits()
    spells = spells_in(read.times, read.values, fit.clock, limits)
    return Presence(
        read.group, fit.clock, limits, [[(seen(a), seen(b)) for a, b in own] for own in spells]
    )


@dataclass
class TaskFindings:
    """``lines`` are for ``findings_frame``, and ``parts`` are by the rows' positions."""

    lines: list[tuple[Any, ...]] = field(default_factory=list)
    parts: dict[int, np.ndarray] = field(default_factory=dict)
    events: list[StretchEvents] = field(default_factory=list)


def explain(
    task: Task,
    names: list[str],
    threshold: float,
    positions: np.ndarray,
    fits: Fits,
    known: TaskScores,
    *window: Any,
) -> TaskFindings:
    """Findings for the flagged rows and those at ``positions``, which also get their parts."""
    rows, found, positions = Window(*window), TaskFindings(), np.unique(positions)
    for stretch in task.stretches:
        first = stretch.places.start
        if first not in known.scores:
            continue
        scores, own = known.scores[first], known.rows[first]
        wanted = positions.searchsorted(own, "right") > positions.searchsorted(own)
        flagged = scores > threshold
        if not (wanted | flagged).any():
            found.events.append(StretchEvents([]))
            continue
        fit = (fits | known.new_fits)[stretch.group]
        series = fit.lay_out(rows.readings(stretch.group, stretch.read), stretch.own)
        reasons = Reasons(fit, series, scores, threshold, names, wanted | flagged)
        for at in np.flatnonzero(wanted | flagged).tolist():
            found.lines += [(int(own[at]), *line) for line in reasons.lines(at)]
        found.parts |= zip(own[wanted].tolist(), reasons.parts[wanted], strict=True)
        found.events.append(reasons.events(stretch.group, first, rows.time_as_given))
    return found


def read_places(group: str | None, places: range, *window: Any) -> Readings:
    return Window(*window).readings(group, places)

"""Divide the ordered rows into tasks, and do one task."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

import ad_core
from ad_table.batched.series.ordering import Window
from ad_table.columns.features import NumberFeature
from ad_table.series.account import Account
from ad_table.series.findings import StretchEvents
from ad_table.series.fitted import (
    FittedSeries,
    Fitter,
    Readings,
    TooShortError,
    refusals,
    stretch_rows,
    stretches,
)
from ad_table.series.model import judge_series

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

    @property
    def is_whole(self) -> bool:
        return len(self.places) == len(self.read)


@dataclass(frozen=True)
class Share:
    """One task's stretches, which follow one another."""

    stretches: list[Stretch]

    @property
    def read(self) -> range:
        return range(self.stretches[0].read.start, self.stretches[-1].read.stop)

    def fits_among(self, fits: Mapping[str | None, FittedSeries]) -> Fits:
        return {s.group: fits[s.group] for s in self.stretches if s.group in fits}


def divide(
    spans: Mapping[str | None, range],
    detectors: Mapping[str | None, ad_core.Detector],
    channels: int,
    batch_rows: int,
) -> Iterator[Share]:
    """Only a series that has a detector already can be cut."""
    waiting: list[Stretch] = []
    for group, span in spans.items():
        whole = slice(0, len(span))
        cuts = (
            stretches(len(span), channels, detectors[group])
            if group in detectors
            else [(whole, whole)]
        )
        for read, own in cuts:
            stretch = Stretch(group, span[read], own)
            most = min(batch_rows, stretch_rows(channels))
            if waiting and (
                stretch.read.stop - waiting[0].read.start > most or len(waiting) == _MOST_SERIES
            ):
                yield Share(waiting)
                waiting = []
            waiting.append(stretch)
    yield Share(waiting)


@dataclass
class ShareScores:
    """``rows`` and ``scores`` have an array for each judged stretch, by its first place."""

    rows: dict[int, np.ndarray] = field(default_factory=dict)
    scores: dict[int, np.ndarray] = field(default_factory=dict)
    new_fits: Fits = field(default_factory=dict)
    account: Account = field(default_factory=Account)


def score_share(share: Share, fitter: Fitter, fits: Fits, *window: Any) -> ShareScores:
    rows, found = Window.of(*window), ShareScores()
    for stretch in share.stretches:
        read, fit = rows.readings(stretch.group, stretch.read), fits.get(stretch.group)
        if fit and not stretch.is_whole:
            with refusals():
                if not stretch.own.start:
                    fit.check_spacing(read)
                parts = [fit.lay_out(read, stretch.own)]
                scores = fit.score(parts[0])
        else:
            try:
                used, parts, scores = judge_series(fitter, fit, read)
            except TooShortError as error:
                found.account.short[stretch.group] = str(error)
                continue
            if fit is None:
                found.new_fits[stretch.group] = used
        found.account.tally.update(parts[0].tally)
        first = stretch.places.start
        found.rows[first], found.scores[first] = parts[0].rows, scores
    return found


@dataclass
class ShareReasons:
    """``reasons`` and ``parts`` are by input row; ``times`` and ``peak_reasons`` by place."""

    reasons: dict[int, str] = field(default_factory=dict)
    parts: dict[int, np.ndarray] = field(default_factory=dict)
    events: list[StretchEvents] = field(default_factory=list)
    times: dict[int, object] = field(default_factory=dict)
    peak_reasons: dict[int, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Question:
    """Explain the rows that score above ``threshold``, and the ``wanted`` ones with their parts."""

    channels: list[NumberFeature]
    threshold: float
    wanted: np.ndarray


def explain_share(
    share: Share, question: Question, fits: Fits, known: ShareScores, *window: Any
) -> ShareReasons:
    rows, found = Window.of(*window), ShareReasons()
    for stretch in share.stretches:
        first = stretch.places.start
        if first not in known.scores:
            continue
        scores, positions = known.scores[first], known.rows[first]
        wanted, flagged = np.isin(positions, question.wanted), scores > question.threshold
        if not (wanted | flagged).any():
            found.events.append(StretchEvents([], np.inf, np.inf))
            continue
        fit = (fits | known.new_fits)[stretch.group]
        series = fit.lay_out(rows.readings(stretch.group, stretch.read), stretch.own)
        for at in np.flatnonzero(wanted | flagged).tolist():
            found.reasons[int(positions[at])] = series.reason(at, question.channels)
        found.parts |= zip(positions[wanted].tolist(), series.parts[wanted], strict=True)
        found.events.append(
            series.events(scores, question.threshold, first + np.arange(len(scores)))
        )
        for event in found.events[-1].events:
            found.times |= {
                at: rows.time_as_given(at) for at in (event.start, event.end, event.peak)
            }
            found.peak_reasons[event.peak] = found.reasons[int(positions[event.peak - first])]
    return found


def read_places(group: str | None, places: range, *window: Any) -> Readings:
    return Window.of(*window).readings(group, places)

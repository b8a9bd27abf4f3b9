"""What scoring found: a score for each row, reasons, and runs of flagged rows as events."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

import ad_core
from ad_table.series.reasons import Channel, describe
from ad_table.series.steps import Steps

# Flags this many steps apart, or nearer, belong to one event.
_SAME_EVENT = 4
_MOST_CHANNELS = 3
# A channel is named only if its part is at least this share of the largest part.
_WORTH_NAMING = 0.25


@dataclass(frozen=True)
class Event:
    """A run of flagged rows in one series.

    ``start``, ``end`` and ``peak`` are positions in the input, from 0. ``rows`` counts the flagged
    rows. ``channels`` are the columns of ``values`` that drive it, the strongest first.
    """

    group: str | None
    start: int
    end: int
    peak: int
    score: float
    rows: int
    channels: tuple[int, ...]


@dataclass(frozen=True)
class ScoredSeries:
    """One series. ``rows`` are input positions in time order; ``lead`` saved rows precede them."""

    group: str | None
    rows: np.ndarray
    steps: Steps
    lead: int
    detector: ad_core.Detector
    cycles: dict[str, int]

    @cached_property
    def parts(self) -> np.ndarray:
        """Each channel's part in each row's score. A filled gap is our guess, so it has none."""
        with ad_core.progress_to(None):
            parts = self.steps.per_row(self.detector.explain)
        parts[np.isnan(self.steps.readings)] = -np.inf
        return parts[self.lead :]

    def reason(self, place: int, channels: Sequence[Channel]) -> str:
        """Why the row at ``place`` in ``rows`` scores as it does."""
        row = self.lead + place
        step, readings = int(self.steps.places[row]), self.steps.readings[row]
        clauses = [
            describe(float(readings[at]), step, self.steps.known[:, at], self.cycles, channels[at])
            for at in _leading(self.parts[place])
            if not np.isnan(readings[at])
        ]
        return "; ".join(clauses) or "it lies in an unusual stretch"


@dataclass(frozen=True)
class Findings:
    """``scores`` has one value per input row, and NaN for the rows in ``skipped``.

    ``skipped`` maps a reason to positions. A row is flagged if it scores above ``threshold``.
    """

    scores: np.ndarray
    threshold: float
    skipped: dict[str, np.ndarray]
    notes: list[str]
    series: list[ScoredSeries] = field(repr=False)

    @cached_property
    def events(self) -> list[Event]:
        """All the events, the highest peak first."""
        events = [event for series in self.series for event in self._events_of(series)]
        return sorted(events, key=lambda event: -event.score)

    def reasons(self, rows: np.ndarray, channels: Sequence[Channel]) -> list[str]:
        """One reason for each of the judged ``rows``."""
        wanted = np.zeros(len(self.scores), dtype=bool)
        wanted[rows] = True
        texts = {}
        for series in self.series:
            for place in np.flatnonzero(wanted[series.rows]).tolist():
                texts[int(series.rows[place])] = series.reason(place, channels)
        return [texts[row] for row in rows.tolist()]

    def _events_of(self, series: ScoredSeries) -> list[Event]:
        scores = self.scores[series.rows]
        flagged = np.flatnonzero(scores > self.threshold)
        if not len(flagged):
            return []
        apart = np.diff(series.steps.places[series.lead :][flagged]) > _SAME_EVENT
        events = []
        for run in np.split(flagged, np.flatnonzero(apart) + 1):
            peak = run[np.argmax(scores[run])]
            start, end, top = series.rows[[run[0], run[-1], peak]].tolist()
            channels = _leading(np.maximum(series.parts[run], 0).sum(axis=0))
            events.append(
                Event(series.group, start, end, top, float(scores[peak]), len(run), channels)
            )
        return events


def _leading(parts: np.ndarray) -> tuple[int, ...]:
    first, *others = np.argsort(-parts, kind="stable")[:_MOST_CHANNELS].tolist()
    least = max(_WORTH_NAMING * parts[first], 0)
    return (first, *(channel for channel in others if parts[channel] > least))

"""What scoring found: a score for each row, reasons, and runs of flagged rows as events."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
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
    rows, and ``parts`` sums each channel's part in their scores.
    """

    group: str | None
    start: int
    end: int
    peak: int
    score: float
    rows: int
    parts: np.ndarray = field(compare=False)

    @property
    def channels(self) -> tuple[int, ...]:
        """The columns of ``values`` that drive it, the strongest first."""
        return _leading(self.parts)

    def moved(self, places: np.ndarray) -> "Event":
        start, end, peak = places[[self.start, self.end, self.peak]].tolist()
        return replace(self, start=start, end=end, peak=peak)

    def followed_by(self, later: "Event") -> "Event":
        return replace(
            later if later.score > self.score else self,
            start=self.start,
            end=later.end,
            rows=self.rows + later.rows,
            parts=self.parts + later.parts,
        )


@dataclass(frozen=True)
class StretchEvents:
    """With the steps from the stretch's start to its first flag, and from its last to the next."""

    events: list[Event]
    steps_before: float
    steps_after: float


def join_events(stretches: Iterable[StretchEvents]) -> list[Event]:
    """All the events, the highest peak first. One may run on from a stretch into the next."""
    events: list[Event] = []
    since = np.inf
    for stretch in stretches:
        own = list(stretch.events)
        if own and since + stretch.steps_before <= _SAME_EVENT:
            events[-1] = events[-1].followed_by(own.pop(0))
        events += own
        since = stretch.steps_after
    return sorted(events, key=lambda event: -event.score)


@dataclass(frozen=True)
class ScoredSeries:
    """A series, or a stretch of one. ``rows`` are input positions in time order.

    ``steps`` has ``lead`` more rows before them, and may have more after. ``tally`` counts what
    had to be mended.
    """

    group: str | None
    rows: np.ndarray
    steps: Steps
    lead: int
    detector: ad_core.Detector
    cycles: dict[str, int]
    tally: Counter[str]

    @property
    def own(self) -> slice:
        return slice(self.lead, self.lead + len(self.rows))

    @cached_property
    def parts(self) -> np.ndarray:
        """Each channel's part in each row's score. A filled gap is our guess, so it has none."""
        with ad_core.progress_to(None):
            parts = self.steps.per_row(self.detector.explain)
        parts[np.isnan(self.steps.readings)] = -np.inf
        return parts[self.own]

    def events(self, scores: np.ndarray, threshold: float, places: np.ndarray) -> StretchEvents:
        """``scores`` are those of its own rows, and the events name those rows by ``places``."""
        flagged = np.flatnonzero(scores > threshold)
        if not len(flagged):
            return StretchEvents([], np.inf, np.inf)
        steps, events = self.steps.places[self.lead :], []
        for run in np.split(flagged, np.flatnonzero(np.diff(steps[flagged]) > _SAME_EVENT) + 1):
            peak = run[np.argmax(scores[run])]
            start, end, top = places[[run[0], run[-1], peak]].tolist()
            parts = np.maximum(self.parts[run], 0).sum(axis=0)
            events.append(Event(self.group, start, end, top, float(scores[peak]), len(run), parts))
        next_step = steps[len(self.rows)] if len(steps) > len(self.rows) else np.inf
        return StretchEvents(events, steps[flagged[0]] - steps[0], next_step - steps[flagged[-1]])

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
        return join_events(
            s.events(self.scores[s.rows], self.threshold, s.rows) for s in self.series
        )

    def reasons(self, rows: np.ndarray, channels: Sequence[Channel]) -> list[str]:
        """One reason for each of the judged ``rows``."""
        wanted = np.zeros(len(self.scores), dtype=bool)
        wanted[rows] = True
        texts = {}
        for series in self.series:
            for place in np.flatnonzero(wanted[series.rows]).tolist():
                texts[int(series.rows[place])] = series.reason(place, channels)
        return [texts[row] for row in rows.tolist()]


def _leading(parts: np.ndarray) -> tuple[int, ...]:
    first, *others = np.argsort(-parts, kind="stable")[:_MOST_CHANNELS].tolist()
    least = max(_WORTH_NAMING * parts[first], 0)
    return (first, *(channel for channel in others if parts[channel] > least))

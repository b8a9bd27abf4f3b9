"""Runs of flagged steps as events: what kind of fault each is, and the words for it."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ._excursions import ONSET
from ._limits import SIGMAS, SPANS
from ._rules import BRIEF, SHIFT, STUCK, kind_of
from ._wording import EVENT_KINDS, event_message, movement_detail, ordinary_message

if TYPE_CHECKING:  # a run on a table imports this file, and needs none of SciPy's filters
    from ._expectation import Band

#: Flags this many steps apart, or nearer, belong to one event.
SAME_EVENT = BRIEF - 1


class Diagnosis(NamedTuple):
    """What is wrong with one channel at some steps. ``kind`` is one of ``EVENT_KINDS``."""

    kind: str
    #: The levels before a shift and during it.
    before: float | None = None
    after: float | None = None
    #: The new level outlasts these steps.
    stays: bool = False
    #: How many readings were stuck, and what is odd about a pattern.
    readings: int | None = None
    detail: str | None = None
    #: The step ranks high for its surroundings, but is neither flagged nor outside its band.
    is_ordinary: bool = False

    def message(self, band: Band, step: int, channel: int, column: str, value: float) -> str:
        """The reason for one of those steps, which read ``value``."""
        expected, low, high = (float(own[step, channel]) for own in band[1:4])
        if self.is_ordinary:
            return ordinary_message(column, value, expected, low, high, band.is_counter[channel])
        if self.before is not None and low <= value <= high:
            expected = low = high = np.nan  # the band may have taken up the new level
        kind, detail = self.kind, self.detail
        if kind in ("spike", "dip") and low <= value <= high:
            kind, detail = "pattern", f"holds a {kind}"
        return event_message(
            kind,
            column,
            value,
            expected,
            low,
            high,
            level=self.after,
            level_before=self.before,
            readings=self.readings,
            detail=detail,
            is_counter=bool(band.is_counter[channel]),
        )


class Event(NamedTuple):
    """A run of flagged steps, from ``first`` to ``last``. The numbers are those at its ``peak``."""

    first: int
    last: int
    peak: int
    channel: int
    kind: str
    score: float
    value: float
    expected: float
    low: float
    high: float
    message: str


def find_events(
    band: Band, scores: np.ndarray, threshold: float, parts: np.ndarray, names: list[str]
) -> list[Event]:
    """The events in time order. ``parts`` are from ``explain``, and ``names`` name the channels."""
    flagged, events = np.flatnonzero(scores > threshold), []
    for steps in np.split(flagged, np.flatnonzero(np.diff(flagged) > SAME_EVENT) + 1):
        if len(steps):
            channel = int(parts[steps].sum(axis=0).argmax())
            peak = int(steps[scores[steps].argmax()])
            value, expected, low, high = (float(own[peak, channel]) for own in band[:4])
            found = diagnose(band, channel, steps)
            message = found.message(band, peak, channel, names[channel], value)
            where = int(steps[0]), int(steps[-1]), peak, channel
            numbers = float(scores[peak]), value, expected, low, high
            events.append(Event(*where, found.kind, *numbers, message))
    return events


def diagnose(
    band: Band, channel: int, steps: np.ndarray, values: np.ndarray | None = None
) -> Diagnosis:
    """What is wrong with a channel at the rising ``steps`` of one event.

    ``values`` are its readings there, if they are not the band's.
    """
    series, expected = band.values[:, channel], band.expected[steps, channel]
    values = series[steps] if values is None else values
    widths = np.maximum(band.high[steps, channel] - expected, np.finfo(np.float32).tiny)
    errors, is_stuck = (values - expected) / widths, band.is_stuck[steps, channel]
    peak, is_outside = float(errors[np.abs(errors).argmax()]), np.abs(errors) > 1
    # One that first jumped out of its band, as to 0 in an outage, has shifted.
    stuck = is_stuck.mean() * (band.is_counter[channel] or not is_outside[0])
    # The band takes up a shift that stays, while the views go on flagging it.
    onset = int(np.append(errors * np.sign(peak) > 1, False).argmin())
    is_one_way = not (errors * np.sign(peak) < -1).any()
    own = slice(0, onset if onset >= ONSET and is_one_way else None)
    # Some detectors also flag the steps around a spike.
    length = min(_longest_run(steps), int(is_outside.sum()) if abs(peak) > 2 else len(steps))
    kind = kind_of(stuck, peak, _middle(errors[own]) * (length > BRIEF), length)
    if kind == STUCK:
        return Diagnosis("stuck", readings=int(is_stuck.sum()))
    stays = bool(band.is_new_level[steps, channel].any())
    if kind == SHIFT:
        return Diagnosis("shift", _middle(expected[own]), _middle(values[own]), stays)
    if EVENT_KINDS[kind] != "pattern":
        return Diagnosis(EVENT_KINDS[kind])
    first, stop, around = int(steps[0]), int(steps[-1]) + 1, SPANS[-1]
    moves = np.abs(np.diff(series[max(first - around, 0) : stop + around]))
    if length <= BRIEF and 0 < first < len(series) - ONSET:
        # The band follows a level that wanders, so a jump may lie inside it.
        before, after = series[max(first - ONSET, 0) : first], series[first : first + ONSET]
        gap = max(after.min() - before.max(), before.min() - after.max())
        if gap > SIGMAS * _middle(moves):
            return Diagnosis("shift", _middle(before), _middle(after), stays)
    return Diagnosis("pattern", detail=_oddity(moves, min(first, around), stop - first, band))


def _longest_run(steps: np.ndarray) -> int:
    """How many of the rising ``steps`` follow each other without a break, at the most."""
    breaks = np.flatnonzero(steps[1:] - steps[:-1] > 1)
    return int(np.diff(breaks, prepend=-1, append=len(steps) - 1).max())


def _oddity(moves: np.ndarray, first: int, length: int, band: Band) -> str:
    """``moves`` are a channel's changes from step to step, in and around the stretch."""
    inside = slice(max(first - 1, 0), first + length - 1 if length > 1 else first + 1)
    own, others = moves[inside], np.delete(moves, inside)
    ratio = own.mean() / others.mean() if len(own) and others.any() else 1.0
    movement = movement_detail(ratio, "the readings around it")
    if movement and (ratio > 1 or length > BRIEF):
        return movement
    if length <= BRIEF and len(band.is_counter) > 1:
        return "does not fit the other columns or the readings around it"
    return "has an unusual shape"


def _middle(values: np.ndarray) -> float:
    """The lower median, which is a tenth of NumPy's work on a few values."""
    return float(np.sort(values)[(len(values) - 1) // 2])

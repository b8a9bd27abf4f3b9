"""The scores of a table or of a series, behind one set of questions that a result can ask."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol

import numpy as np
import polars as pl

import ad_core
from ad_table.intake import Intake
from ad_table.model import TableFit
from ad_table.reasons.blame import parts_by_column
from ad_table.reasons.rows import explain_rows
from ad_table.series import Event as Run
from ad_table.series import Findings, SeriesModel, SeriesRows
from ad_table.verdicts import with_remarks


class Outcome(Protocol):
    """``rows`` are positions in the intake's table, of judged rows."""

    @property
    def intake(self) -> Intake: ...

    def reasons(self, rows: np.ndarray) -> list[str]: ...

    def parts(self, rows: np.ndarray) -> dict[str, np.ndarray]: ...

    def matrix(self, rows: np.ndarray) -> np.ndarray: ...


def reasons_by_row(outcome: Outcome, explained: np.ndarray, wanted: np.ndarray) -> dict[int, str]:
    """Why the ``explained`` rows score as they do, and what is amiss with the ``wanted``."""
    intake, rows = outcome.intake, np.flatnonzero(explained)
    texts = dict(zip(rows.tolist(), outcome.reasons(rows), strict=True))
    for reason, skipped in intake.skipped.items():
        texts |= dict.fromkeys(skipped[wanted[skipped]].tolist(), reason)
    return with_remarks(texts, intake.table.frame, intake.survey.strays, wanted)


@dataclass(frozen=True)
class TableOutcome:
    """``scores`` are those of the judged rows. ``training`` marks the rows of a fresh fit."""

    intake: Intake
    fit: TableFit
    scores: np.ndarray
    training: np.ndarray | None = None

    @property
    def threshold(self) -> float:
        return self.fit.threshold

    def reasons(self, rows: np.ndarray) -> list[str]:
        return explain_rows(self.fit, self.intake.cells, rows)

    def parts(self, rows: np.ndarray) -> dict[str, np.ndarray]:
        return parts_by_column(self.fit, self.intake.cells.take(rows))

    def matrix(self, rows: np.ndarray) -> np.ndarray:
        return self.fit.encoder.encode(self.intake.cells.take(rows))

    def lasting_fit(self) -> TableFit:
        """The fit, ready for a later file, which may have gaps although this one has none."""
        if self.training is None:
            return self.fit
        encoder = self.fit.encoder.ready_for_gaps(self.intake.cells.take(self.training))
        return replace(self.fit, encoder=encoder)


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

    @classmethod
    def of(
        cls, run: Run, given_times: Callable[[int], object], names: list[str], reason: str
    ) -> "Event":
        """``given_times`` has the times as given, by place."""
        places = run.start, run.end, run.peak
        start, end, peak_time = (str(given_times(place)).strip() for place in places)
        channels = tuple(names[channel] for channel in run.channels)
        return cls(run.group, *places, start, end, peak_time, run.score, run.rows, channels, reason)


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


def spans_of(sizes: Mapping[str | None, int]) -> dict[str | None, range]:
    ends = np.cumsum(list(sizes.values())).tolist()
    return {g: range(end - size, end) for (g, size), end in zip(sizes.items(), ends, strict=True)}


def channel_values(intake: Intake, rows: np.ndarray, detector: ad_core.Detector) -> np.ndarray:
    values = intake.cells.numbers[rows]
    return np.where(np.isnan(values), detector.typical_row_, values)


def series_rows(intake: Intake) -> SeriesRows:
    cells, groups = intake.cells, None
    if cells.schema.group:
        names = pl.Series([*cells.schema.group.spellings, ""], dtype=pl.String)
        groups = names.gather(cells.groups)  # a gap's code is -1, so it takes the last name
    return SeriesRows(
        cells.numbers, intake.times.values if intake.times else None, groups, intake.judged
    )


@dataclass(frozen=True)
class SeriesOutcome:
    intake: Intake
    fit: SeriesModel
    findings: Findings
    train_rows: int | None

    @classmethod
    def of(
        cls, intake: Intake, fit: SeriesModel, findings: Findings, train_rows: int | None = None
    ) -> "SeriesOutcome":
        intake = replace(
            intake,
            judged=~np.isnan(findings.scores),
            skipped=intake.skipped | findings.skipped,
            notes=intake.notes + findings.notes,
        )
        return cls(intake, fit, findings, train_rows)

    @property
    def scores(self) -> np.ndarray:
        scores: np.ndarray = self.findings.scores[self.intake.judged]
        return scores

    @property
    def threshold(self) -> float:
        return self.findings.threshold

    def reasons(self, rows: np.ndarray) -> list[str]:
        return self.findings.reasons(rows, self.intake.cells.schema.numbers)

    def parts(self, rows: np.ndarray) -> dict[str, np.ndarray]:
        parts = np.zeros((len(rows), len(self._names)))
        places, start = self._places[rows], 0
        for series in self.findings.series:
            own = (places >= start) & (places < start + len(series.rows))
            if own.any():
                parts[own] = np.maximum(series.parts[places[own] - start], 0)
            start += len(series.rows)
        return dict(zip(self._names, parts.T, strict=True))

    def matrix(self, rows: np.ndarray) -> np.ndarray:
        return channel_values(self.intake, rows, self.fit.detector)

    def lasting_fit(self) -> SeriesModel:
        return self.fit

    @cached_property
    def timeline(self) -> Timeline:
        intake, order = self.intake, self._order
        sizes: Counter[str | None] = Counter()
        for series in self.findings.series:
            sizes[series.group] += len(series.rows)
        return Timeline(
            spans=spans_of(sizes),
            places=np.arange(len(order)),
            times=intake.times.values.gather(order) if intake.times else pl.Series(order + 1),
            scores=self.findings.scores[order],
            channels=dict(zip(self._names, intake.cells.numbers[order].T, strict=True)),
            train_rows=self.train_rows,
            events=self._events(),
        )

    def _events(self) -> list[Event]:
        found, time, order = self.findings.events, self.intake.time, self._order
        given = self.intake.table.frame[time.name] if time else range(1, len(self._places) + 1)
        reasons = self.reasons(np.array([run.peak for run in found], dtype=np.intp))
        return [
            Event.of(run.moved(self._places), lambda at: given[int(order[at])], self._names, reason)
            for run, reason in zip(found, reasons, strict=True)
        ]

    @cached_property
    def _names(self) -> list[str]:
        return [feature.name for feature in self.intake.cells.schema.numbers]

    @cached_property
    def _order(self) -> np.ndarray:
        return np.concatenate([series.rows for series in self.findings.series]).astype(np.intp)

    @cached_property
    def _places(self) -> np.ndarray:
        """Each input row's position in the order, or -1."""
        places = np.full(len(self.intake.judged), -1)
        places[self._order] = np.arange(len(self._order))
        return places

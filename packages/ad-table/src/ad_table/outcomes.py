"""The scores of a table or of a series, behind one set of questions that a result can ask."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from ad_table.intake import Intake
from ad_table.model import TableFit
from ad_table.reasons.blame import parts_by_column
from ad_table.reasons.rows import explain_rows
from ad_table.series import Findings, SeriesModel, SeriesRows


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

    ``first``, ``last`` and ``peak`` are positions in ``Timeline.order``; ``start``, ``end`` and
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
class Timeline:
    """The judged rows of a series. ``order`` has their positions, group by group, in time order.

    ``times``, ``groups`` and ``channels`` are in that order. ``events`` has the highest first.
    """

    time_column: str
    order: np.ndarray
    times: pl.Series
    groups: pl.Series | None
    channels: dict[str, np.ndarray]
    train_rows: int | None
    events: list[Event]


def series_rows(intake: Intake) -> SeriesRows:
    cells, groups = intake.cells, None
    if cells.schema.group:
        names = pl.Series([*cells.schema.group.spellings, ""], dtype=pl.String)
        groups = names.gather(cells.groups)  # a gap's code is -1, so it takes the last name
    return SeriesRows(cells.numbers, intake.times, groups, intake.judged)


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
        values = self.intake.cells.numbers[rows]
        return np.where(np.isnan(values), self.fit.detector.typical_row_, values)

    def lasting_fit(self) -> SeriesModel:
        return self.fit

    @cached_property
    def timeline(self) -> Timeline:
        intake, order = self.intake, self._order
        groups = series_rows(intake).groups
        return Timeline(
            time_column=intake.time.name if intake.time else "row",
            order=order,
            times=pl.Series(order + 1) if intake.times is None else intake.times.gather(order),
            groups=None if groups is None else groups.gather(order),
            channels=dict(zip(self._names, intake.cells.numbers[order].T, strict=True)),
            train_rows=self.train_rows,
            events=self._events(),
        )

    def _events(self) -> list[Event]:
        found, time = self.findings.events, self.intake.time
        given = self.intake.table.frame[time.name] if time else range(1, len(self._places) + 1)
        reasons = self.reasons(np.array([event.peak for event in found], dtype=np.intp))
        events = []
        for event, reason in zip(found, reasons, strict=True):
            rows = [event.start, event.end, event.peak]
            first, last, peak = self._places[rows].tolist()
            start, end, peak_time = (str(given[row]).strip() for row in rows)
            channels = tuple(self._names[channel] for channel in event.channels)
            events.append(
                Event(
                    event.group,
                    first,
                    last,
                    peak,
                    start,
                    end,
                    peak_time,
                    event.score,
                    event.rows,
                    channels,
                    reason,
                )
            )
        return events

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

"""Say what is wrong with the rows of a stretch, and gather the flagged ones into events."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ad_series import SAME_EVENT, Diagnosis, diagnose
from ad_table._series.events import Event, StretchEvents, leading
from ad_table._series.fitted import FittedSeries, LaidOut


class Finding(NamedTuple):
    channel: int
    diagnosis: Diagnosis
    message: str


class Reasons:
    """Rows are counted from the first of the stretch's own. ``parts`` is (rows, channels)."""

    def __init__(
        self,
        fit: FittedSeries,
        series: LaidOut,
        scores: np.ndarray,
        threshold: float,
        names: list[str],
        wanted: np.ndarray,
    ) -> None:
        """``wanted`` marks the rows that will be asked about, the flagged ones among them."""
        self.parts, self._band = fit.parts(series, wanted), fit.band(series)
        self._scores, self._names, self._threshold = scores, names, threshold
        self._later_steps = series.steps.places[series.own.start :]
        self._steps = self._later_steps[: len(scores)]
        steps = series.steps
        # Of two readings at one time, the band holds only the likelier.
        before = (
            (steps.series - self._band.values)[steps.places] if self._band.is_counter.any() else 0
        )
        self._all_steps, self._all_values = steps.places, steps.readings - before
        self._values = self._all_values[series.own]
        flags = np.zeros(len(steps.places), bool)
        flags[series.own] = own = scores > threshold
        if (own[:SAME_EVENT].any() and series.own.start) or (
            own[-SAME_EVENT:].any() and series.own.stop < len(flags)
        ):
            # An event that is cut here is still diagnosed as a whole.
            flags = fit.score(replace(series, own=slice(None))) > threshold
            flags[series.own] = own
        flagged = np.flatnonzero(flags)
        runs = np.split(flagged, np.flatnonzero(np.diff(steps.places[flagged]) > SAME_EVENT) + 1)
        inside = (run[(run >= series.own.start) & (run < series.own.stop)] for run in runs)
        kept = [
            (whole, run - series.own.start)
            for whole, run in zip(runs, inside, strict=True)
            if len(run)
        ]
        self._whole_runs, self._runs = [whole for whole, _ in kept], [run for _, run in kept]
        self._run_of = {
            row: number for number, run in enumerate(self._runs) for row in run.tolist()
        }
        self._diagnoses: dict[tuple[int, int], Diagnosis] = {}

    def lines(self, row: int) -> list[tuple[Any, ...]]:
        """A row's findings, as for ``findings_frame`` but without its position."""
        found, step = self._findings(row), self._steps[row]
        # As in a table, a finding that scores above 1 earns a flag.
        top = 1 + self._scores[row] - self._threshold
        shares = np.maximum(self.parts[row], 0) + 1e-300
        return [
            (
                self._names[channel],
                float(top * shares[channel] / shares[found[0].channel]),
                diagnosis.kind,
                f"{self._band.expected[step, channel]:.6g}",
                message,
            )
            for channel, diagnosis, message in found
        ]

    def events(self, group: str | None, first: int, time_at: Callable[[int], str]) -> StretchEvents:
        """``first`` is the place of the stretch's first row."""
        events = []
        for run in self._runs:
            peak = int(run[np.argmax(self._scores[run])])
            a, b, c = first + int(run[0]), first + int(run[-1]), first + peak
            found = self._findings(peak)
            channel, diagnosis, _ = found[0]
            expected, low, high = (float(v[self._steps[peak], channel]) for v in self._band[1:4])
            event = Event(
                group=group,
                first=a,
                last=b,
                peak=c,
                start=time_at(a),
                end=time_at(b),
                peak_time=time_at(c),
                score=float(self._scores[peak]),
                rows=len(run),
                channels=(),
                reason="; ".join(finding.message for finding in found),
                kind=diagnosis.kind,
                column=self._names[channel],
                value=float(self._values[peak, channel]),
                expected=expected,
                low=low,
                high=high,
                before=diagnosis.before,
                after=diagnosis.after,
                stays=diagnosis.stays,
            )
            events.append((event, np.maximum(self.parts[run], 0).sum(axis=0)))
        if not events:
            return StretchEvents([])
        steps, count = self._later_steps, len(self._scores)
        after = steps[count] if len(steps) > count else np.inf
        return StretchEvents(
            events, steps[self._runs[0][0]] - steps[0], after - steps[self._runs[-1][-1]]
        )

    def _findings(self, row: int) -> list[Finding]:
        step, found = int(self._steps[row]), []
        for channel in leading(self.parts[row]):
            diagnosis, value = self._diagnosis(row, channel), float(self._values[row, channel])
            message = diagnosis.message(self._band, step, channel, self._names[channel], value)
            found.append(Finding(channel, diagnosis, message))
        return found

    def _diagnosis(self, row: int, channel: int) -> Diagnosis:
        if (number := self._run_of.get(row)) is None:
            step, value = self._steps[row], self._values[row, channel]
            if not self._band.low[step, channel] <= value <= self._band.high[step, channel]:
                return Diagnosis("spike" if value > self._band.expected[step, channel] else "dip")
            return Diagnosis("pattern", is_ordinary=True)
        if (number, channel) not in self._diagnoses:
            rows = self._whole_runs[number]
            rows = rows[~np.isnan(self._all_values[rows, channel])]
            found = diagnose(
                self._band, channel, self._all_steps[rows], self._all_values[rows, channel]
            )
            self._diagnoses[number, channel] = found
        return self._diagnoses[number, channel]

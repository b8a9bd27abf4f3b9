"""Fit, score and explain the series of an input, task by task."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

import ad_core
from ad_core.parallel import on_this_thread, thread_count
from ad_table._checks.findings import findings_frame
from ad_table._engine.scorer import ScoredPartition, Scorer
from ad_table._io.spill import Spill
from ad_table._schema.inference import Sample
from ad_table._schema.partition import Partition
from ad_table._series import tasks
from ad_table._series.absences import Presence, absences
from ad_table._series.events import Event, join_events
from ad_table._series.fitted import (
    FittedSeries,
    Fitter,
    SeriesModel,
    default_threshold,
    stretch_rows,
)
from ad_table._series.notes import SeriesNotes, check_longest
from ad_table._series.ordering import Ordered
from ad_table._series.timeline import Timeline, outline
from ad_table._wording import listed

# A long series is fitted on this many unbroken blocks, spread evenly from its start to its end.
_BLOCKS = 8
# These rows are explained along with the flagged ones, so that listing them takes no second pass.
_TOP_ROWS = 600


class SeriesScorer(Scorer):
    def __init__(
        self, sample: Sample, fitter: Fitter, share: float | None, saved: SeriesModel | None = None
    ) -> None:
        super().__init__(sample)
        self._fitter, self._channels = fitter, sample.cells.schema.numbers
        self._names = [channel.name for channel in self._channels]
        self._time_type = pl.Int64 if sample.rows.times is None else sample.rows.times.dtype
        self._ordered = Ordered.of(self.partitions, sample.rows)
        spans, is_grouped = self._ordered.spans, sample.cells.schema.group is not None
        check_longest(max(map(len, spans.values()), default=0), fitter.train_rows, is_grouped)
        self._fits = {g: fit for g, fit in saved.fits.items() if g in spans} if saved else {}
        if self.dataset.whole is None:
            self._fit_the_long()
        most = self.dataset.batch_rows
        self._tasks = list(tasks.divide(spans, self._fits, len(self._channels), most))
        self._handles: dict[tuple[str | None, ...], Any] = {}
        self._scores, by_partition = (
            Spill(self.dataset.runner.scratch),
            Spill(self.dataset.runner.scratch),
        )
        notes, presences = self._score(by_partition)
        notes.check_some_are_judged(len(spans))
        self.spans = {group: span for group, span in spans.items() if group not in notes.short}
        each = (by_partition.pop(number) for number in range(len(self.dataset.batches)))
        # The scores of groups are scaled so that each flags above 1.
        own = saved.threshold if saved else 1.0 if is_grouped else self.detector.threshold_
        periods: list[tuple[float, float]] = []

        def ranked() -> Iterator[ScoredPartition]:
            for scored, period in self.partitions.map(_with_scores, "ranking", each=each):
                periods.append(period)
                yield scored

        self._rank(ranked(), share, own)
        self._share = share
        if saved and saved.share is not None:
            self.threshold = max(own, min(self._store.share_threshold(saved.share), saved.ceiling))
        unseen = [str(g) for g in self.spans if saved and g not in saved.fits]
        self.notes += notes.texts(unseen, is_grouped)
        self._absences = self._find_absences(presences, np.array(periods), saved)
        self._parts: dict[int, np.ndarray] = {}
        self._events: list[Event] = []

    def _find_absences(
        self, presences: list[Presence], periods: np.ndarray, saved: SeriesModel | None
    ) -> list[Event]:
        known = saved.fits if saved and self._fitter.are_dates else {}
        silent = [group for group in known if group not in self._ordered.spans]
        if 2 * len(silent) > len(known):  # this input is about some of the series only
            self.notes.append(
                f"in the model, but without a row here: {listed(list(map(str, silent)))}"
            )
            silent, known = [], {}
        for group in silent:
            limits = known[group].wait_limits()
            presences.append(Presence(group, known[group].clock, limits, [[] for _ in limits]))
        period = float(periods[:, 0].min()), float(periods[:, 1].max())
        return absences(presences, period, known, self._names, self.threshold)

    def _fit_the_long(self) -> None:
        """A series that is too long for one task is fitted here, unless it cannot be cut."""
        most, trained, is_sampled = stretch_rows(len(self._channels)), 0, False
        for group, span in self._ordered.spans.items():
            blocks = [training := span[: self._fitter.train_rows]]
            if group not in self._fits and len(span) > most and self._fitter.can_cut:
                if len(training) > most:
                    starts = np.linspace(0, len(training) - most // _BLOCKS, _BLOCKS).astype(int)
                    blocks = [training[start : start + most // _BLOCKS] for start in starts]
                    is_sampled = True
                wanted = [*blocks, span[-(most // _BLOCKS) :]]
                jobs = [(group, places, *self._ordered.covering(places)) for places in wanted]
                *read, end = self.dataset.runner.map(tasks.read_places, jobs, "sampling", len(jobs))
                self._fits[group], _ = self._fitter.fit(read, read[0].times, end)
            trained += sum(map(len, blocks))
        self.sampled = trained if is_sampled else None

    def _each_task(
        self, function: Callable[..., Any], stage: str, arguments: Callable[[int], Sequence[Any]]
    ) -> Iterator[Any]:
        jobs = (
            (task, *arguments(number), *self._ordered.covering(task.read))
            for number, task in enumerate(self._tasks)
        )
        if self.dataset.runner.fills_cores and len(self._tasks) >= thread_count(-1):
            function = on_this_thread()(function)  # more threads would only hold more memory
        return self.dataset.runner.map(function, jobs, stage, len(self._tasks))

    def _fits_for(self, number: int) -> Any:
        """A handle, so that the fit of a long series is sent once for all its stretches."""
        fits = self._tasks[number].fits_among(self._fits)
        if tuple(fits) not in self._handles:
            self._handles[tuple(fits)] = self.partitions.share(fits)
        return self._handles[tuple(fits)]

    def _score(self, by_partition: Spill) -> tuple[SeriesNotes, list[Presence]]:
        notes, presences, starts = SeriesNotes(), [], self.dataset.starts
        each = self._each_task(tasks.score, "scoring", lambda n: (self._fitter, self._fits_for(n)))
        for number, found in enumerate(each):
            self._scores.add(number, found)
            notes.add(found.notes)
            presences += found.presences
            if found.rows:
                rows, scores = (np.concatenate([*a.values()]) for a in (found.rows, found.scores))
                order = np.argsort(rows, kind="stable")
                for at, own in enumerate(np.split(order, np.searchsorted(rows[order], starts[1:]))):
                    if len(own):
                        by_partition.add(at, (rows[own] - starts[at], scores[own]))
        return notes, presences

    def _explain(self, positions: np.ndarray) -> None:
        """Each pass also finds the events, and the findings of all the flagged and top rows."""
        top = [
            b.start + np.flatnonzero(b.judged & (b.ranks <= _TOP_ROWS)) for b in self.standings()
        ]
        wanted = np.concatenate([np.fromiter(self._parts, np.int64), positions, *top])
        shared = self._names, self.threshold, self.partitions.share(wanted)
        self._findings, stretches = Spill(self.dataset.runner.scratch), []
        for found in self._each_task(
            tasks.explain, "explaining", lambda n: (*shared, self._fits_for(n), self._scores.one(n))
        ):
            self._keep(findings_frame(found.lines))
            self._parts |= found.parts
            stretches += found.events
        events = join_events(stretches, self._names) + self._absences
        self._events = sorted(events, key=lambda event: -event.score)

    def findings(self, positions: np.ndarray) -> Iterator[pl.DataFrame]:
        self.events()  # after it, few rows are left to ask for
        return super().findings(positions)

    def events(self) -> list[Event]:
        if not self._parts:
            self._explain(np.arange(0))
        return self._events

    def parts(self, rows: Partition) -> dict[str, np.ndarray]:
        if not self._parts.keys() >= set(rows.positions.tolist()):
            self._explain(rows.positions)
        parts = np.array([self._parts[row] for row in rows.positions.tolist()])
        return {f.name: np.maximum(parts[:, at], 0) for at, f in enumerate(self._channels)}

    def matrix(self, rows: Partition) -> np.ndarray:
        values = rows.cells.numbers
        return np.where(np.isnan(values), self.detector.typical_row_, values)

    def _every_fit(self) -> Iterator[tuple[str | None, FittedSeries]]:
        for number, task in enumerate(self._tasks):
            yield from task.fits_among(self._fits | self._scores.one(number).new_fits).items()

    def model(self) -> SeriesModel:
        fits = dict(self._every_fit())
        ceiling = default_threshold(self.detector) if None in fits else 1.0
        return SeriesModel(fits, self.threshold, self._fitter.are_dates, self._share, ceiling)

    @cached_property
    def detector(self) -> ad_core.Detector:
        return next(self._every_fit())[1].detector

    def timeline(self, edges: np.ndarray) -> Timeline:
        """``edges`` are the first places of slices. An input in memory keeps all its rows."""
        kept = np.unique(edges) if self.dataset.whole is None else None
        each = self._each_task(
            outline, "drawing", lambda n: (kept, self._fits_for(n), self._scores.one(n))
        )
        nothing = np.empty((0, 3 + 3 * len(self._channels)))
        places, times, scores, *values = np.vstack([nothing, *(a for own in each for a in own)]).T
        moments = pl.Series(times + (self.partitions.time is None))
        if not self._time_type.is_float():
            moments = moments.cast(pl.Int64).cast(self._time_type)
        count = len(self._names)
        channels = dict(zip(self._names, values[:count], strict=True))
        bands = {
            name: (values[count + at], values[2 * count + at]) for at, name in enumerate(channels)
        }
        rest = scores, channels, self._fitter.train_rows, self.events(), bands
        return Timeline(self.spans, places.astype(np.int64), moments, *rest)


def _with_scores(
    rows: Partition, pieces: list[tuple[np.ndarray, np.ndarray]]
) -> tuple[ScoredPartition, tuple[float, float]]:
    """And the first and last time of the rows, even of those that have no value."""
    scores = np.full(len(rows), -np.inf)
    for at, own in pieces:
        scores[at] = own
    times = (
        rows.positions if rows.times is None else rows.times.to_physical().drop_nulls().to_numpy()
    )
    period = (float(times.min()), float(times.max())) if len(times) else (np.inf, -np.inf)
    return ScoredPartition.of(rows, scores), period

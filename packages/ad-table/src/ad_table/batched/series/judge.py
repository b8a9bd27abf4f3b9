"""Fit, score and explain the series of a dataset."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

import ad_core
from ad_table.batched.dataset import Dataset
from ad_table.batched.rereading import Rereader
from ad_table.batched.scoring import Explainer, Judge, Scored
from ad_table.batched.series import shares
from ad_table.batched.series.ordering import Ordered
from ad_table.batched.series.outline import outline_share, slice_edges
from ad_table.batched.shelf import Shelf
from ad_table.intake import Intake
from ad_table.outcomes import Event, Outcome, Timeline, channel_values
from ad_table.series import SeriesModel
from ad_table.series.account import Account, check_longest, own_threshold
from ad_table.series.findings import join_events
from ad_table.series.fitted import FittedSeries, Fitter, Readings, refusals, stretch_rows
from ad_table.table import Table

# A long series is fitted on this many unbroken blocks, spread evenly from its start to its end.
_BLOCKS = 8
# These rows are explained along with the flagged ones, so that listing them takes no second pass.
_TOP_ROWS = 600


@dataclass(frozen=True)
class _Recalled:
    """An outcome whose reasons and parts were worked out on whole stretches, by input row."""

    intake: Intake
    texts: Callable[[list[int]], list[str]]
    judge: "SeriesJudge | None" = None

    def reasons(self, rows: np.ndarray) -> list[str]:
        return self.texts(self.intake.table.input_rows[rows].tolist())

    def parts(self, rows: np.ndarray) -> dict[str, np.ndarray]:
        assert self.judge is not None
        return self.judge.parts(self.intake.table.input_rows[rows].tolist())

    def matrix(self, rows: np.ndarray) -> np.ndarray:
        assert self.judge is not None
        return channel_values(self.intake, rows, self.judge.detector)


@dataclass(frozen=True)
class _SeriesExplainer(Explainer):
    reader: Rereader

    def outcome(self, table: Table, told: dict[int, str]) -> Outcome:
        return _Recalled(self.reader.read(table), lambda rows: [told[row] for row in rows])


class SeriesJudge(Judge):
    """``sampled`` counts the training rows if any series was fitted on only some of its own."""

    def __init__(
        self,
        dataset: Dataset,
        reader: Rereader,
        sample: Intake,
        fitter: Fitter,
        saved: SeriesModel | None,
        share: float | None,
    ) -> None:
        super().__init__(dataset)
        self._reader, self._fitter, self._time = reader, fitter, sample.time
        self._names = [feature.name for feature in reader.schema.numbers]
        self.explainer = dataset.runner.share(_SeriesExplainer(reader))
        shared = dataset.runner.share(reader)
        self._ordered = Ordered.of(dataset, reader, shared, sample)
        spans, is_grouped = self._ordered.spans, reader.schema.group is not None
        check_longest(max(map(len, spans.values()), default=0), fitter.train_rows, is_grouped)

        self._fits = {g: fit for g, fit in saved.fits.items() if g in spans} if saved else {}
        self.sampled = self._fit_the_long()
        detectors = {group: fit.detector for group, fit in self._fits.items()}
        self._shares = list(shares.divide(spans, detectors, len(self._names), dataset.batch_rows))
        self._handles: dict[tuple[str | None, ...], Any] = {}
        self._scores, by_batch = Shelf(dataset.scratch), Shelf(dataset.scratch)
        account = self._score(by_batch)
        account.check_some_are_judged(len(spans))
        self._short = account.short
        if saved:
            account.unseen = [
                str(g) for g in spans if g not in saved.fits and g not in account.short
            ]
        each = (by_batch.pop(number) for number in range(len(dataset.batches)))
        self._enter(dataset.map(_enter_batch, "ranking", shared, each=each))
        self.notes += account.notes()

        if share is not None:
            self.threshold = self.ledger.share_threshold(share)
        else:
            self.threshold = saved.threshold if saved else own_threshold(self.detector, is_grouped)
        self._parts: dict[int, np.ndarray] = {}
        self._top_reasons: dict[int, str] = {}
        self._explain(self._rows_up_to(_TOP_ROWS))

    def _fit_the_long(self) -> int | None:
        """A series that is too long for one task is fitted here, unless it cannot be cut."""
        most, trained, is_sampled = stretch_rows(len(self._names)), 0, False
        for group, span in self._ordered.spans.items():
            training = span[: self._fitter.train_rows]
            if group not in self._fits and len(span) > most and self._can_be_cut:
                blocks = [training]
                if len(training) > most:
                    starts = np.linspace(0, len(training) - most // _BLOCKS, _BLOCKS).astype(int)
                    blocks = [training[start : start + most // _BLOCKS] for start in starts]
                    is_sampled = True
                *read, ending = self._read(group, [*blocks, span[-(most // _BLOCKS) :]])
                with refusals():
                    self._fits[group], _ = self._fitter.fit(read, read[0].times, ending)
                trained += sum(map(len, blocks))
            else:
                trained += len(training)
        return trained if is_sampled else None

    @cached_property
    def _can_be_cut(self) -> bool:
        """Some detectors can tell how far they look only once they are fitted."""
        try:
            template: Any = self._fitter.template
            return template.context is not None
        except (AttributeError, ValueError):  # scikit-learn's NotFittedError is both
            return True

    def _read(self, group: str | None, spans: Sequence[range]) -> list[Readings]:
        tasks = [(group, places, *self._ordered.covering(places)) for places in spans]
        return list(self.dataset.runner.map(shares.read_places, tasks, "sampling", len(tasks)))

    def _each_share(
        self, function: Callable[..., Any], stage: str, arguments: Callable[[int], Sequence[Any]]
    ) -> Iterator[Any]:
        tasks = (
            (share, *arguments(number), *self._ordered.covering(share.read))
            for number, share in enumerate(self._shares)
        )
        return self.dataset.runner.map(function, tasks, stage, len(self._shares))

    def _fits_for(self, number: int) -> Any:
        """A handle, so that the fit of a long series is sent once for all its stretches."""
        fits = self._shares[number].fits_among(self._fits)
        if tuple(fits) not in self._handles:
            self._handles[tuple(fits)] = self.dataset.runner.share(fits)
        return self._handles[tuple(fits)]

    def _score(self, by_batch: Shelf) -> Account:
        account = Account()
        each = self._each_share(
            shares.score_share, "scoring", lambda n: (self._fitter, self._fits_for(n))
        )
        for number, found in enumerate(each):
            self._scores.add(number, found)
            account.add(found.account)
            if found.rows:
                rows, scores = (
                    np.concatenate(list(a.values())) for a in (found.rows, found.scores)
                )
                self._sort_into(by_batch, rows, scores)
        return account

    def _sort_into(self, by_batch: Shelf, positions: np.ndarray, values: np.ndarray) -> None:
        order, start = np.argsort(positions), 0
        for number, rows in enumerate(self.dataset.by_batch(positions[order])):
            if len(rows):
                by_batch.add(number, (rows, values[order[start : start + len(rows)]]))
            start += len(rows)

    def _rows_up_to(self, rank: int) -> list[int]:
        batches = (standing for standing, _ in self.ledger.batches(self.threshold))
        rows = [b.start + np.flatnonzero(b.judged & (b.ranks <= rank)) for b in batches]
        positions: list[int] = np.concatenate(rows).tolist()
        return positions

    def _explain(self, positions: list[int]) -> None:
        """Find the events and the reasons, of the flagged rows and of these."""
        if self._parts and self._parts.keys() >= set(positions):
            return
        wanted = np.array([*self._parts, *positions], dtype=np.int64)
        question = self.dataset.runner.share(
            shares.Question(self._reader.schema.numbers, self.threshold, wanted)
        )
        self._reasons, stretches = Shelf(self.dataset.scratch), []
        times: dict[int, object] = {}
        peak_reasons: dict[int, str] = {}
        for found in self._each_share(
            shares.explain_share,
            "explaining",
            lambda n: (question, self._fits_for(n), self._scores.one(n)),
        ):
            rows, texts = list(found.reasons), list(found.reasons.values())
            self._sort_into(self._reasons, np.array(rows, dtype=np.int64), np.array(texts, object))
            self._parts |= found.parts
            self._top_reasons |= {row: found.reasons[row] for row in found.parts}
            stretches += found.events
            times |= found.times
            peak_reasons |= found.peak_reasons
        self._events = [
            Event.of(run, times.__getitem__, self._names, peak_reasons[run.peak])
            for run in join_events(stretches)
        ]

    def reasons(self, positions: list[int]) -> list[str]:
        self._explain(positions)
        return [self._top_reasons[row] for row in positions]

    def parts(self, positions: list[int]) -> dict[str, np.ndarray]:
        self._explain(positions)
        parts = np.reshape([self._parts[row] for row in positions], (-1, len(self._names)))
        return dict(zip(self._names, np.maximum(parts, 0).T, strict=True))

    def outcome_of(self, table: Table) -> Outcome:
        return _Recalled(self._reader.read(table), self.reasons, self)

    def tell(self, last_rank: int) -> Iterator[dict[int, str]]:
        self._explain(self._rows_up_to(last_rank))
        for number, start in enumerate(self.dataset.starts):
            yield {
                row: text
                for rows, texts in self._reasons.all(number)
                for row, text in zip((start + rows).tolist(), texts, strict=True)
            }

    def _every_fit(self) -> Iterator[tuple[str | None, FittedSeries]]:
        for number, share in enumerate(self._shares):
            fits = share.fits_among(self._fits) | self._scores.one(number).new_fits
            yield from ((s.group, fits[s.group]) for s in share.stretches if s.group in fits)

    def first_fit(self) -> SeriesModel:
        """The other series' fits wait on disk until the model is saved."""
        return SeriesModel(dict([next(self._every_fit())]), self.threshold, self._fitter.are_dates)

    def lasting_fit(self) -> SeriesModel:
        return replace(self.first_fit(), fits=dict(self._every_fit()))

    @cached_property
    def detector(self) -> ad_core.Detector:
        return next(self._every_fit())[1].detector

    @property
    def events(self) -> list[Event]:
        return self._events

    @cached_property
    def timeline(self) -> Timeline:
        spans = {g: span for g, span in self._ordered.spans.items() if g not in self._short}
        edges = slice_edges(spans, self._events)
        each = self._each_share(outline_share, "drawing", lambda n: (edges, self._scores.one(n)))
        outline = np.vstack(list(each))
        # A slice of one row comes twice.
        places, times, scores, *channels = outline[np.unique(outline[:, 0], return_index=True)[1]].T
        moments = pl.Series(times) if self._time else pl.Series(times + 1).cast(pl.Int64)
        if self._fitter.are_dates:
            moments = moments.cast(pl.Int64).cast(pl.Datetime("us"))
        return Timeline(
            spans=spans,
            places=places.astype(np.int64),
            times=moments,
            scores=scores,
            channels=dict(zip(self._names, channels, strict=True)),
            train_rows=self._fitter.train_rows,
            events=self._events,
        )


def _enter_batch(
    table: Table, reader: Rereader, pieces: list[tuple[np.ndarray, np.ndarray]]
) -> Scored:
    scores = np.full(table.frame.height, -np.inf)
    for rows, own in pieces:
        scores[rows] = own
    return Scored.of(reader.read(table), scores)

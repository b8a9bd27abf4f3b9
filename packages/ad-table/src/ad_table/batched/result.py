"""The result of a job on batches. Its rows stay in the input, and its scores in the ledger."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

import ad_core
from ad_table.batched import writing
from ad_table.batched.dataset import on_batch
from ad_table.batched.scoring import Explainer, Judge
from ad_table.detectors import refusals_of
from ad_table.files.frames import extend_pandas, is_dask
from ad_table.files.places import Output
from ad_table.files.writing import Writer
from ad_table.intake import Intake
from ad_table.model import Model
from ad_table.outcomes import Event, Outcome, Timeline
from ad_table.result import Result, count_by_group
from ad_table.table import Table
from ad_table.verdicts import VERDICT_COLUMNS, Standing, build_verdicts, with_verdicts


class BatchedResult(Result):
    def __init__(self, model: Model, sample: Intake, judge: Judge, sampled: int | None) -> None:
        self._judge, self._dataset = judge, judge.dataset
        theirs = None if is_dask(self._dataset.frame) else self._dataset.frame
        like = replace(self._dataset.like, pandas_frame=theirs)
        super().__init__(model, replace(sample, table=like), judge.threshold, self._dataset.listing)
        self.sampled = sampled
        self.columns = judge.oddities.counted_in(self.columns)
        self.notes = list(dict.fromkeys([*self.notes, *judge.notes]))
        self._fetched: Outcome | None = None

    def batches(self) -> Iterator[Standing]:
        return (standing for standing, _ in self._judge.ledger.batches(self.threshold))

    @property
    def detector(self) -> ad_core.Detector:
        return self._judge.detector

    @cached_property
    def verdicts(self) -> pl.DataFrame:
        return pl.concat(self._finish(_verdicts))

    @property
    def frame(self) -> Any:
        return self._dask_frame() if is_dask(self._dataset.frame) else super().frame

    @property
    def series(self) -> Timeline | None:
        return self._judge.timeline

    @property
    def events(self) -> list[Event]:
        return self._judge.events

    def flags_by_group(self) -> pl.DataFrame:
        flags = (batch.flags for batch in self.batches())
        parts = self._dataset.map(_count_by_group, "counting groups", self.by, each=flags)
        keys, total = pl.exclude("rows", "flagged"), next(parts)
        for part in parts:
            total = pl.concat([total, part]).group_by(keys, maintain_order=True).sum()
        return total

    def _outcome_at(self, rows: np.ndarray) -> tuple[Outcome, np.ndarray]:
        """The rows that were fetched last are kept, since questions come about the same ones."""
        rows = np.arange(0) if not len(rows) else np.asarray(rows)
        if len(rows) and not -self._dataset.rows <= rows.min() <= rows.max() < self._dataset.rows:
            raise IndexError(f"{self.source} has {self._dataset.rows:,} rows")
        rows = rows % self._dataset.rows
        if not self._fetched or not np.isin(rows, self._fetched.intake.table.input_rows).all():
            wanted = np.unique(rows) if len(rows) else np.arange(1)
            self._fetched = self._judge.outcome_of(self._dataset.take(wanted))
        return self._fetched, np.searchsorted(self._fetched.intake.table.input_rows, rows)

    def _all_rows(self) -> Table:
        tables = self._finish(writing.finished_rows)
        return replace(tables[0], frame=pl.concat(table.frame for table in tables))

    def _write(self, output: Output, writer: Writer) -> None:
        writing.write(self._judge, self._last_explained_rank(output), output, writer)

    def _lasting_model(self) -> Model:
        return replace(self._model, fit=self._judge.lasting_fit())

    def _slips(self) -> Iterator[writing.Slip]:
        return writing.slips(self._judge, self._last_explained_rank(None), None)

    def _finish(self, function: Any) -> list[Any]:
        with refusals_of(self.detector_name):
            explainer = self._judge.explainer
            return list(self._dataset.map(function, "explaining", explainer, each=self._slips()))

    def _dask_frame(self) -> Any:
        import dask.dataframe

        dataset, theirs = self._dataset, self._dataset.frame
        parts = []
        for slip in self._slips():
            task = dataset.task(writing.finished_partition, slip.number, self._judge.explainer)
            parts.append(dataset.runner.later(on_batch, task, slip))
        no_rows = np.empty(0, dtype=bool)
        nothing = Standing(0, np.empty(0), np.empty(0, int), no_rows, no_rows, no_rows, None)
        empty = with_verdicts(dataset.like, build_verdicts(nothing, {}))
        meta = extend_pandas(theirs._meta, empty, len(VERDICT_COLUMNS))
        divisions = None
        if theirs.known_divisions:
            divisions = tuple(theirs.divisions[n] for n in (*dataset.partition_numbers, -1))
        return dask.dataframe.from_delayed(parts, meta, divisions, verify_meta=False)


def _verdicts(table: Table, explainer: Explainer, slip: writing.Slip) -> pl.DataFrame:
    return writing.finished_rows(table, explainer, slip).frame.select(VERDICT_COLUMNS)


def _count_by_group(table: Table, by: list[str], flags: np.ndarray) -> pl.DataFrame:
    return count_by_group(table.frame, by, flags)

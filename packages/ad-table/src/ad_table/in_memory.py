"""The result of a job whose input fits in memory."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np
import polars as pl

import ad_core
from ad_table.files.atomic import replacing_folder
from ad_table.files.listing import Listing
from ad_table.files.places import Output, naming_failures, writing_to
from ad_table.files.writing import Writer
from ad_table.model import Model
from ad_table.outcomes import Event, Outcome, SeriesOutcome, TableOutcome, Timeline, reasons_by_row
from ad_table.result import Result, count_by_group
from ad_table.table import Table
from ad_table.verdicts import Standing, build_verdicts, from_the_top, with_verdicts


class InMemoryResult(Result):
    def __init__(
        self, model: Model, outcome: TableOutcome | SeriesOutcome, source: Listing
    ) -> None:
        intake = outcome.intake
        super().__init__(model, intake, outcome.threshold, source)
        scores = np.full(len(intake.judged), -np.inf)
        scores[intake.judged] = outcome.scores
        flags, ranks = scores > self.threshold, np.empty(len(scores), dtype=np.int64)
        ranks[from_the_top(scores)] = np.arange(1, len(scores) + 1)
        scores[~intake.judged] = outcome.scores.min()
        self._outcome = outcome
        self._standing = Standing(
            0, scores, ranks, flags, intake.judged, intake.known, intake.truth
        )

    def batches(self) -> Iterator[Standing]:
        yield self._standing

    @property
    def detector(self) -> ad_core.Detector:
        return self._outcome.fit.detector

    @cached_property
    def verdicts(self) -> pl.DataFrame:
        return self._verdicts_for(None)

    @property
    def series(self) -> Timeline | None:
        return self._outcome.timeline if isinstance(self._outcome, SeriesOutcome) else None

    @property
    def events(self) -> list[Event]:
        return self.series.events if self.series else []

    def flags_by_group(self) -> pl.DataFrame:
        return count_by_group(self._like.frame, self.by, self._standing.flags)

    def _verdicts_for(self, output: Output | None) -> pl.DataFrame:
        chosen = self._standing.chosen_for(output)
        explained = chosen & self._standing.explained(self._last_explained_rank(output))
        return build_verdicts(self._standing, reasons_by_row(self._outcome, explained, chosen))

    def _outcome_at(self, rows: np.ndarray) -> tuple[Outcome, np.ndarray]:
        return self._outcome, rows

    def _all_rows(self) -> Table:
        return with_verdicts(self._like, self.verdicts)

    def _write(self, output: Output, writer: Writer) -> None:
        verdicts = self._verdicts_for(output) if output.top else self.verdicts
        rows = with_verdicts(self._like, verdicts, self._standing.chosen_for(output))
        if not output.is_folder:
            with writing_to(output.path) as file:
                return writer.write([rows], file)
        with naming_failures(output.path), replacing_folder(output.path) as draft:
            name = output.part_name(0)
            with writing_to(draft / name, output.path / name) as file:
                writer.write([rows], file)

    def _lasting_model(self) -> Model:
        return replace(self._model, fit=self._outcome.lasting_fit())

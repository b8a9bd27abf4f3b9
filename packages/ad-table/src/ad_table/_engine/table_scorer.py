"""Score and explain the rows of a table, each by itself."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

import ad_core
from ad_table._checks.detector.check import MOST_COLUMNS_TO_REPAIR, DetectorCheck
from ad_table._checks.duplicates import Duplicates, FoundDuplicates
from ad_table._checks.formats import BoundFormats
from ad_table._checks.repeats import Pieces
from ad_table._checks.review import Review
from ad_table._checks.table_model import TableModel
from ad_table._drift.changes import Change, DriftCounter, drift_lines
from ad_table._drift.profile import Profile, Tally
from ad_table._engine.scorer import ScoredPartition, Scorer
from ad_table._features.gaps import rows_to_learn_from
from ad_table._schema.inference import Sample
from ad_table._schema.number_feature import sample_rows
from ad_table._schema.partition import Partition
from ad_table._wording import counted


class TableScorer(Scorer):
    #: From the threshold of this input to that of the saved model. It is put off, being slow.
    later_threshold: Callable[[float], float] = staticmethod(float)

    def __init__(
        self,
        sample: Sample,
        model: TableModel,
        share: float | None = None,
        order: np.ndarray | None = None,
        review: Review | None = None,
        profile: Profile | None = None,
    ) -> None:
        """``order`` has the rows of the sample that a new model was fitted on, as it saw them."""
        super().__init__(sample)
        self._model, self._training, trained = model, None, None
        if self.dataset.whole is not None and order is not None:
            self._training, trained = (sample.cells, order), np.full(len(sample.rows), -1)
            trained[order] = np.arange(len(order))
        # Batches are searched for duplicates as they are scored, which saves reading them all once
        # more. A review cannot wait for that, since it learns from the findings.
        can_wait = self.dataset.whole is None and not review
        waiting = next((c for c in model.checks if can_wait and isinstance(c, Duplicates)), None)
        search = waiting.search(self.dataset) if waiting else None
        first = model.with_check(Duplicates, Duplicates([])) if waiting else model
        self._bound = first.bind(self.partitions)
        self._shared = self.partitions.share(self._bound)
        review = review.learned(self._explainer, self.partitions) if review else Review()
        self.cleared, self._review = review.cleared, self.partitions.share(review)
        # A review goes by the findings, so it must see the same ones as the user.
        scoring = self._explainer if review and self._training else self._shared
        # While a batch is in hand, its flagged rows are explained without reading it again.
        cut = model.threshold if share is None and self.dataset.whole is None else np.inf
        # Likewise it is counted for drift. A table in memory can wait until that is asked for.
        self._profile, self._tally, alone = profile, None, 0
        counter = self.partitions.share(self._counter if self.dataset.whole is None else None)

        hasher = self.partitions.share(search.hasher if search else None)

        def scored() -> Iterator[ScoredPartition]:
            nonlocal alone
            for each in self.partitions.map(
                _score, "scoring", scoring, self._review, trained, cut, counter, hasher
            ):
                alone += each.alone
                if each.tally:
                    self._tally = self._tally + each.tally if self._tally else each.tally
                if search:
                    search.add(each.hashes)
                self._keep(each.findings)
                yield each.scored
            if waiting and search:
                self._add_duplicates(waiting.found(search, self.dataset), cut)

        self._rank(scored(), share, model.threshold)
        if alone:
            self.notes.append(
                f"judged {counted(alone, 'row')} against the whole table: "
                "their group is too small, new or not given"
            )

    def _add_duplicates(self, found: FoundDuplicates, cut: float) -> None:
        """Only the repeated rows are scored again."""
        self._bound = _with_found(self._bound, found)
        self._shared = self.dataset.runner.derive(_with_found, self._shared, found)
        each = self.partitions.map_rows(_score_again, "scoring", found.positions, self._shared, cut)
        for positions, scores, findings in each:
            self._change(positions, scores)
            self._keep(findings)

    @property
    def detector(self) -> ad_core.Detector:
        return self._model.detector.detector

    @cached_property
    def drift(self) -> pl.DataFrame | None:
        if not (self._profile and self._counter):
            return None
        tally = self._tally or next(self.partitions.map(self._counter.tally, "counting values"))
        formats = (check for check in self._bound.checks if isinstance(check, BoundFormats))
        others = [Change(*change) for check in formats for change in check.changes]
        lines = drift_lines(self._profile, tally, self.schema, self.columns, others)
        accepted = [self.cleared.accepts(*each) for each in lines["kind", "column"].rows()]
        return lines.filter(~pl.Series(accepted, dtype=pl.Boolean))

    @property
    def _counter(self) -> DriftCounter | None:
        return DriftCounter(self._profile.bins, self.dataset.rows) if self._profile else None

    def model(self) -> TableModel:
        threshold = self.later_threshold(self.threshold)
        return replace(self._model, detector=self._ready_for_gaps, threshold=threshold)

    @cached_property
    def _ready_for_gaps(self) -> DetectorCheck:
        """A later file may have gaps although this one has none, and so do repaired rows."""
        if self._training is None:
            return self._model.detector
        cells, order = self._training
        some = sample_rows(len(order), rows_to_learn_from(len(cells.schema.numbers)))
        return self._model.detector.ready_for_gaps(cells.take(order[some]))

    @cached_property
    def _explainer(self) -> TableModel:
        repairs = len(self.schema.numbers) <= MOST_COLUMNS_TO_REPAIR
        return replace(self._bound, detector=self._ready_for_gaps) if repairs else self._bound

    def suspects(self) -> np.ndarray:
        return np.concatenate(list(self.partitions.map(_suspects, "explaining", self._shared)))

    def parts(self, rows: Partition) -> dict[str, np.ndarray]:
        return self._explainer.parts(rows)

    def matrix(self, rows: Partition) -> np.ndarray:
        return self._model.detector.encoder.encode(rows.cells)

    def _explain(self, positions: np.ndarray) -> None:
        model = self._explainer if self._training else self._shared
        each = self.partitions.map_rows(_findings, "explaining", positions, model, self._review)
        for findings in each:
            self._keep(findings)


class _Outcome(NamedTuple):
    """Of one partition. ``alone`` counts the rows that had no group to be judged against."""

    scored: ScoredPartition
    findings: pl.DataFrame | None
    alone: int
    tally: Tally | None
    hashes: Pieces


def _score(
    rows: Partition,
    model: TableModel,
    review: Review,
    trained: np.ndarray | None,
    cut: float,
    counter: DriftCounter | None,
    hasher: Callable[[Partition], Pieces] | None,
) -> _Outcome:
    """Only the rows above ``cut`` get their findings."""
    scores, judged = np.full(len(rows), -np.inf), rows.judged
    if judged.any():
        some = rows.take(judged)
        own = model.score(some, None if trained is None else trained[judged])
        scores[judged] = review.overruled(own, some, model)
    context = model.detector.encoder.context
    alone = np.count_nonzero(context.known(rows.cells.groups[judged]) < 0) if context else 0
    return _Outcome(
        ScoredPartition.of(rows, scores),
        _findings_of(scores > cut, rows, model, review),
        int(alone),
        counter.tally(rows) if counter else None,
        hasher(rows) if hasher else {},
    )


def _with_found(model: TableModel, found: FoundDuplicates) -> TableModel:
    return model.with_check(FoundDuplicates, found)


def _score_again(
    rows: Partition, model: TableModel, cut: float
) -> tuple[np.ndarray, np.ndarray, pl.DataFrame | None]:
    scores = model.score(rows)
    return rows.positions, scores, _findings_of(scores > cut, rows, model, Review())


def _findings_of(
    chosen: np.ndarray, rows: Partition, model: TableModel, review: Review
) -> pl.DataFrame | None:
    return review.findings(rows.take(chosen), model) if chosen.any() else None


def _suspects(rows: Partition, model: TableModel) -> np.ndarray:
    return model.suspects(rows.take(~rows.known))


def _findings(rows: Partition, model: TableModel, review: Review) -> pl.DataFrame:
    return review.findings(rows, model)

"""Score and explain the rows of a table, each by itself."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np
import polars as pl

import ad_core
from ad_table._checks.detector.check import MOST_COLUMNS_TO_REPAIR, DetectorCheck
from ad_table._checks.review import Review
from ad_table._checks.table_model import TableModel
from ad_table._drift.changes import DriftCounter, drift_lines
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
        self._bound = model.bind(self.partitions)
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

        def scored() -> Iterator[ScoredPartition]:
            nonlocal alone
            for each, findings, count, own in self.partitions.map(
                _score, "scoring", scoring, self._review, trained, cut, counter
            ):
                alone += count
                self._tally = self._tally + own if self._tally else own
                if findings is not None:
                    self._keep(findings)
                yield each

        self._rank(scored(), share, model.threshold)
        if alone:
            self.notes.append(
                f"judged {counted(alone, 'row')} against the whole table: "
                "their group is too small, new or not given"
            )

    @property
    def detector(self) -> ad_core.Detector:
        return self._model.detector.detector

    @cached_property
    def drift(self) -> pl.DataFrame | None:
        if not (self._profile and self._counter):
            return None
        tally = self._tally or next(self.partitions.map(self._counter.tally, "counting values"))
        lines = drift_lines(self._profile, tally, self.schema, self.columns)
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


def _score(
    rows: Partition,
    model: TableModel,
    review: Review,
    trained: np.ndarray | None,
    cut: float,
    counter: DriftCounter | None,
) -> tuple[ScoredPartition, pl.DataFrame | None, int, Tally | None]:
    """Also the findings above ``cut``, and how many rows had no group to be judged against."""
    scores, judged = np.full(len(rows), -np.inf), rows.judged
    if judged.any():
        some = rows.take(judged)
        own = model.score(some, None if trained is None else trained[judged])
        scores[judged] = review.overruled(own, some, model)
    findings = _findings(rows.take(scores > cut), model, review) if (scores > cut).any() else None
    context = model.detector.encoder.context
    alone = np.count_nonzero(context.known(rows.cells.groups[judged]) < 0) if context else 0
    return (
        ScoredPartition.of(rows, scores),
        findings,
        int(alone),
        counter.tally(rows) if counter else None,
    )


def _suspects(rows: Partition, model: TableModel) -> np.ndarray:
    return model.suspects(rows.take(~rows.known))


def _findings(rows: Partition, model: TableModel, review: Review) -> pl.DataFrame:
    return review.findings(rows, model)

"""Score every batch into a ledger, and tell the reasons for its rows when they are wanted."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

import ad_core
from ad_table.batched.dataset import Dataset
from ad_table.batched.ledger import Entry, Ledger, sorted_for_ledger
from ad_table.batched.rereading import Rereader
from ad_table.fitting import check_some_row_is_judged
from ad_table.intake import Intake
from ad_table.model import TableFit
from ad_table.oddities import Oddities, alone_notes, count_alone
from ad_table.outcomes import Event, Outcome, TableOutcome, Timeline
from ad_table.series import SeriesModel
from ad_table.table import Table


@dataclass(frozen=True)
class Scored:
    """``alone`` counts the rows that had no group to be judged against."""

    order: np.ndarray
    keys: np.ndarray
    entry: Entry
    oddities: Oddities
    alone: int = 0

    @classmethod
    def of(cls, intake: Intake, scores: np.ndarray, alone: int = 0) -> "Scored":
        """An unjudged row's score is -inf."""
        remarked = np.isneginf(scores)
        for strays in intake.survey.strays.values():
            remarked[strays.rows] = True
        entry = Entry(intake.known, intake.truth, np.flatnonzero(remarked))
        oddities = Oddities.of(intake.table, intake.survey, intake.skipped)
        return cls(*sorted_for_ledger(scores), entry, oddities, alone)


class Explainer(ABC):
    """What a worker needs to give the reasons for some rows of a batch."""

    reader: Rereader

    @abstractmethod
    def outcome(self, table: Table, told: Any) -> Outcome:
        """``told`` is from ``Judge.tell``."""


class Judge(ABC):
    """The scores of a whole input. ``explainer`` is a handle for an ``Explainer``."""

    ledger: Ledger
    threshold: float
    explainer: Any

    def __init__(self, dataset: Dataset) -> None:
        self.dataset, self.oddities = dataset, Oddities()
        self.notes: list[str] = []
        self.ledger = Ledger(dataset.scratch, dataset.rows)

    def _enter(self, batches: Iterable[Scored]) -> None:
        alone = 0
        for scored in batches:
            self.ledger.add(scored.order, scored.keys, scored.entry)
            self.oddities.add(scored.oddities)
            alone += scored.alone
        check_some_row_is_judged(self.ledger.judged)
        self.ledger.rank()
        self.notes += [*self.oddities.notes(), *alone_notes(alone)]

    @property
    @abstractmethod
    def detector(self) -> ad_core.Detector: ...

    @abstractmethod
    def lasting_fit(self) -> TableFit | SeriesModel: ...

    @abstractmethod
    def outcome_of(self, table: Table) -> Outcome:
        """For a few rows that have been fetched."""

    def tell(self, last_rank: int) -> Iterator[Any]:
        """For each batch, what its explainer cannot work out from the batch alone."""
        return iter([None] * len(self.dataset.batches))

    @property
    def events(self) -> list[Event]:
        return []

    @property
    def timeline(self) -> Timeline | None:
        return None


@dataclass(frozen=True)
class _TableExplainer(Explainer):
    reader: Rereader
    fit: TableFit

    def outcome(self, table: Table, told: Any = None) -> Outcome:
        return TableOutcome(self.reader.read(table), self.fit, np.empty(0))


class TableJudge(Judge):
    """With a ``share``, the threshold is set anew, on all the rows."""

    def __init__(
        self, dataset: Dataset, reader: Rereader, fit: TableFit, share: float | None
    ) -> None:
        super().__init__(dataset)
        self._own = _TableExplainer(reader, fit)
        self.explainer = dataset.runner.share(self._own)
        self._enter(dataset.map(_score_batch, "scoring", self.explainer))
        self.threshold = fit.threshold if share is None else self.ledger.share_threshold(share)

    @property
    def detector(self) -> ad_core.Detector:
        return self._own.fit.detector

    def lasting_fit(self) -> TableFit:
        return replace(self._own.fit, threshold=self.threshold)

    def outcome_of(self, table: Table) -> Outcome:
        return self._own.outcome(table)


def _score_batch(table: Table, explainer: _TableExplainer) -> Scored:
    intake, fit = explainer.reader.read(table), explainer.fit
    scores = np.full(len(intake.judged), -np.inf)
    if intake.judged.any():
        scores[intake.judged] = fit.score(intake.cells.take(intake.judged))
    return Scored.of(intake, scores, count_alone(fit.encoder.context, intake.cells, intake.judged))

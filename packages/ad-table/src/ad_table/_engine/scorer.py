"""What tables and series share once their rows have scores: ranks, flags, findings and reasons."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

import ad_core
from ad_table._checks.cleared import Cleared
from ad_table._checks.findings import findings_frame, reasons_of
from ad_table._checks.table_model import TableModel
from ad_table._drift.profile import Profile
from ad_table._engine.score_store import ScoreStore, Standing, sorted_scores
from ad_table._errors import InputError
from ad_table._io.spill import Spill
from ad_table._schema.column_counts import ColumnCounts
from ad_table._schema.inference import Sample
from ad_table._schema.labels import Labels
from ad_table._schema.partition import Partition
from ad_table._schema.skipped_rows import Skip
from ad_table._series.fitted import SeriesModel
from ad_table._wording import quoted


@dataclass(frozen=True)
class ScoredPartition:
    """``remarks`` are by position, for the rows that get a reason whatever their score."""

    order: np.ndarray
    keys: np.ndarray
    known: np.ndarray
    truth: Labels | None
    remarks: dict[int, str]
    counts: ColumnCounts

    @classmethod
    def of(cls, rows: Partition, scores: np.ndarray) -> "ScoredPartition":
        """An unjudged row's score is -inf."""
        positions, skipped = rows.positions, np.flatnonzero(np.isneginf(scores))
        # Nothing in a row itself shows that its series is too short.
        whys = (Skip(skip or Skip.TOO_SHORT).reason for skip in rows.skips[skipped].tolist())
        remarks = dict(zip(positions[skipped].tolist(), whys, strict=True))
        for name, stray in rows.strays.items():
            cells = rows.table.frame[name].gather(stray.rows)
            for row, cell in zip(positions[stray.rows].tolist(), cells, strict=True):
                remark = f"{name} {quoted(str(cell))} is not a usable {stray.noun}"
                remarks[row] = f"{remarks[row]}; {remark}" if row in remarks else remark
        return cls(*sorted_scores(scores), rows.known, rows.truth, remarks, ColumnCounts.of(rows))


class Scorer(ABC):
    """The scores of a whole input. Findings are worked out when first wanted, and then kept.

    ``sampled`` counts the training rows, if they were a sample.
    """

    threshold: float
    sampled: int | None = None
    count_training: Callable[[], Profile] | None = None
    cleared = Cleared()

    def __init__(self, sample: Sample) -> None:
        self.partitions, self.dataset = sample.partitions, sample.dataset
        self.columns, self.notes = sample.rows.uses, list(sample.notes)
        self.schema, self.time = sample.cells.schema, sample.time
        self.id_column, self.decimal = sample.id_column, sample.decimal
        scratch = self.dataset.runner.scratch
        self._store = ScoreStore(scratch, self.dataset.rows)
        self._remarks, self._findings = Spill(scratch), Spill(scratch)

    @property
    @abstractmethod
    def detector(self) -> ad_core.Detector: ...

    @abstractmethod
    def model(self) -> TableModel | SeriesModel:
        """Ready for a later file."""

    @abstractmethod
    def parts(self, rows: Partition) -> dict[str, np.ndarray]: ...

    @abstractmethod
    def matrix(self, rows: Partition) -> np.ndarray: ...

    @abstractmethod
    def _explain(self, positions: np.ndarray) -> None:
        """``_keep`` the findings of the rows at these sorted positions, and perhaps of others."""

    @cached_property
    def drift(self) -> pl.DataFrame | None:
        """Lines like those of ``Result.examples``, if a saved model could tell drift."""
        return None

    def profile(self) -> Profile | None:
        """The counts of the training rows, by which a saved model tells drift."""
        return self.count_training() if self.count_training else None

    def suspects(self) -> np.ndarray:
        """The positions of rows that have findings, whether or not they are flagged."""
        return np.arange(0)

    def flagged(self) -> np.ndarray:
        """The positions of the flagged rows that are not known anomalies."""
        return np.concatenate(
            [b.start + np.flatnonzero(b.flags & ~b.known) for b in self.standings()]
        )

    def standings(self) -> Iterator[Standing]:
        return self._store.standings(self.threshold)

    def findings(self, positions: np.ndarray) -> Iterator[pl.DataFrame]:
        """For each partition, those of the judged rows at these sorted positions."""
        each = np.split(positions, np.searchsorted(positions, self.dataset.starts[1:]))
        missing = [
            np.setdiff1d(own, self._kept(number)["position"].to_numpy()) if len(own) else own
            for number, own in enumerate(each)
        ]
        if any(map(len, missing)):
            self._explain(np.concatenate(missing))
        return (
            self._kept(number).filter(pl.col("position").is_in(pl.Series(own).implode()))
            for number, own in enumerate(each)
        )

    def reasons(self, positions: np.ndarray) -> Iterator[dict[int, str]]:
        """For each partition: its remarks, then the findings of the rows at these positions."""
        for number, findings in enumerate(self.findings(positions)):
            remarks, reasons = self._remarks.one(number), reasons_of(findings)
            both = remarks.keys() & reasons.keys()
            yield remarks | reasons | {row: _joined(remarks[row], reasons[row]) for row in both}

    def _rank(self, scored: Iterable[ScoredPartition], share: float | None, own: float) -> None:
        """The threshold is the model's ``own``, or flags a ``share`` of all the rows."""
        counts = ColumnCounts()
        for number, each in enumerate(scored):
            self._store.add(each.order, each.keys, each.known, each.truth)
            self._remarks.add(number, each.remarks)
            counts.add(each.counts)
        if not self._store.judged:
            raise InputError("no row has a value in any column that the model uses")
        self._store.rank()
        self.threshold = own if share is None else self._store.share_threshold(share)
        self.columns, self.notes = counts.counted_in(self.columns), self.notes + counts.notes()

    def _keep(self, findings: pl.DataFrame | None) -> None:
        if findings is None:
            return
        numbers = np.searchsorted(self.dataset.starts, findings["position"].to_numpy(), "right") - 1
        for number in np.unique(numbers).tolist():
            self._findings.add(number, findings.filter(numbers == number))

    def _change(self, positions: np.ndarray, scores: np.ndarray) -> None:
        """For some rows of one partition, while ``_rank`` takes the scores. Their findings go."""
        self._store.change(positions, scores)
        number = int(np.searchsorted(self.dataset.starts, positions[0], "right")) - 1
        for findings in self._findings.pop(number):
            self._keep(findings.filter(~np.isin(findings["position"], positions)))

    def _kept(self, number: int) -> pl.DataFrame:
        return pl.concat([findings_frame(), *self._findings.all(number)])


def _joined(remark: str, reason: str) -> str:
    """A stray cell is remarked on even if no check finds it. If one does, it is named once."""
    return "; ".join([*(part for part in remark.split("; ") if part not in reason), reason])

"""A table's model, overruled by what a reviewer has said."""

from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from ad_table._checks.cleared import Cleared, clearances_of
from ad_table._checks.duplicates import row_key
from ad_table._checks.extremes import Extremes
from ad_table._checks.table_model import TableModel
from ad_table._schema.labels import Reviewed
from ad_table._schema.partition import Partition, Partitions


@dataclass(frozen=True)
class Review(Reviewed):
    """The rows that have a verdict, and the findings that are ``cleared`` in any row.

    ``fine_findings`` has the position, kind and column of each finding that was cleared by itself.
    """

    cleared: Cleared = field(default_factory=Cleared)
    fine_findings: frozenset[tuple[int, str, str | None]] = frozenset()

    def __bool__(self) -> bool:
        return bool(self.cleared or len(self.real) or len(self.fine) or self.fine_findings)

    def learned(self, model: TableModel, partitions: Partitions) -> "Review":
        """With a clearance for whatever the model holds against the rows that are fine."""
        positions = np.union1d(self.fine, [row for row, *_ in self.fine_findings]).astype(int)
        if not len(positions):
            return self
        rows = partitions.take(positions)
        if len(rows := rows.take(rows.judged)):
            rows = rows.take(model.score(rows) > model.threshold)
        if not len(rows):
            return self
        found, _ = self._judged(rows, model)
        named = found.select("position", "kind", "column").iter_rows()
        alone = np.array([each in self.fine_findings for each in named])
        found = found.filter(alone | np.isin(found["position"], self.fine))
        return replace(
            self, cleared=self.cleared.adding(clearances_of(found, rows, row_key(model.checks)))
        )

    def findings(self, rows: Partition, model: TableModel) -> pl.DataFrame:
        """The cleared findings score 0, say so, and come last in their row."""
        if not self:
            return model.findings(rows)
        findings, mask = self._judged(rows, model)
        covered = pl.lit(pl.Series(mask))
        return findings.with_columns(
            score=pl.when(covered).then(0.0).otherwise("score"),
            message=pl.when(covered).then("cleared: " + pl.col("message")).otherwise("message"),
        ).sort("position", -pl.col("score"), maintain_order=True)

    def overruled(self, scores: np.ndarray, rows: Partition, model: TableModel) -> np.ndarray:
        """A flagged row with a cleared finding scores as the strongest of its other findings."""
        if not self:
            return scores
        centre, unit, threshold = model.detector.centre, model.detector.unit, model.threshold
        flagged, fine = np.nextafter(threshold, np.inf), np.isin(rows.positions, self.fine)
        if self.cleared and len(at := np.flatnonzero((scores > threshold) & ~fine)):
            some = rows.take(at)
            found, covered = self._judged(some, model)
            places = at[np.searchsorted(some.positions, found["position"].to_numpy())]
            rest = np.zeros(len(rows))
            np.maximum.at(rest, places[~covered], found["score"].to_numpy()[~covered])
            # Only a finding that counts against its row can have earned the flag.
            counts = found["position"].is_first_distinct() | (found["score"] > 1)
            at = np.unique(places[covered & counts.to_numpy()])
            lower = centre + unit * rest[at] ** np.where(rest[at] > 1, model.stretch, 1)
            lower = np.where(rest[at] > 1, np.maximum(lower, flagged), np.minimum(lower, threshold))
            scores[at] = np.minimum(scores[at], lower)
        scores[fine] = np.minimum(scores[fine], min(centre, threshold))
        real = np.isin(rows.positions, self.real)
        scores[real] = np.maximum(scores[real], flagged)
        return scores

    def _judged(self, rows: Partition, model: TableModel) -> tuple[pl.DataFrame, np.ndarray]:
        """The findings, and which are cleared.

        A broken rule speaks for the extreme values in it. Once it is cleared, they speak again.
        """
        found = model.findings(rows)
        covered = self._covers(found, rows)
        ruled = found.filter(covered, kind="rule")["position"].to_numpy()
        if not len(ruled):
            return found, covered
        bare = replace(model, checks=[each for each in model.checks if isinstance(each, Extremes)])
        more = bare.findings(rows.take(np.isin(rows.positions, ruled)))
        more = more.filter(pl.col("score") > 1, kind="extreme")
        more = more.join(found.filter(pl.col("kind") != "rule"), ["position", "column"], "anti")
        found = pl.concat([found, more]).sort("position", maintain_order=True)
        return found, self._covers(found, rows)

    def _covers(self, findings: pl.DataFrame, rows: Partition) -> np.ndarray:
        positions = findings["position"].to_numpy()
        covered = self.cleared.covers(findings, rows) | np.isin(positions, self.fine)
        return np.asarray(covered & ~np.isin(positions, self.real))

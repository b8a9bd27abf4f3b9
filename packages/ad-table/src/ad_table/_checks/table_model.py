"""A table's checks together: the one place where their evidence becomes a row's verdict."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

import ad_core
from ad_table._checks.base import Check, Explanation, Training
from ad_table._checks.detector.check import DetectorCheck
from ad_table._checks.findings import MOST_IN_A_REASON, WORTH_NAMING, findings_frame
from ad_table._checks.registry import CHECKS
from ad_table._features.rarity import soft_maximum
from ad_table._features.relations import largest_in_rows
from ad_table._saved import saved
from ad_table._schema.partition import Partition, Partitions

_BLOCK_CELLS = 1 << 20


@saved("table model", "detector", "checks", "threshold")
@dataclass(frozen=True)
class TableModel:
    """Scores and ``threshold`` are on the detector's scale."""

    detector: DetectorCheck
    checks: list[Check]
    threshold: float

    @classmethod
    def learn(cls, detector: ad_core.Detector, training: Training) -> "TableModel":
        checks = [check for kind in CHECKS if (check := kind.learn(training)) is not None]
        if checks and "contamination" in detector.get_params(deep=False):
            detector.set_params(contamination="auto")  # a share must not change the ranking
        fitted = DetectorCheck.fit(detector, training)
        own = detector.threshold_
        return cls(fitted, checks, max(own, fitted.centre + fitted.unit) if checks else own)

    def bind(self, partitions: Partitions) -> "TableModel":
        return replace(self, checks=[check.bind(partitions) for check in self.checks])

    def score(self, rows: Partition, trained: np.ndarray | None = None) -> np.ndarray:
        """The detector's scores, raised where another check says more. The others stay exact."""
        scores, centre, unit = (
            self.detector.score(rows, trained),
            self.detector.centre,
            self.detector.unit,
        )
        others = np.column_stack([np.empty((len(rows), 0)), *(c.score(rows) for c in self.checks)])
        at = np.flatnonzero(others.any(axis=1))
        own, other = (scores[at] - centre) / unit, soft_maximum(others[at])
        raised = soft_maximum(np.column_stack([np.maximum(own, 0), other]))
        # Very ordinary numbers offset weak evidence, but not any that earns a flag.
        raised += np.minimum(own, 0) * np.maximum(1 - other, 0)
        scores[at] = centre + unit * raised
        return scores

    def findings(self, rows: Partition) -> pl.DataFrame:
        """At least one for each row."""
        step = max(1, _BLOCK_CELLS // rows.table.frame.width)
        lines: list[tuple[Any, ...]] = []
        for start in range(0, len(rows), step):
            block = rows if step >= len(rows) else rows.take(np.arange(len(rows))[start:][:step])
            lines += _strongest(self._explain(block), block.positions.tolist())
            ad_core.report_progress("explaining", start + len(block), len(rows))
        return findings_frame(lines)

    def parts(self, rows: Partition) -> dict[str, np.ndarray]:
        """Each column's evidence against each row."""
        totals: dict[str, np.ndarray] = {}
        for each in self._explain(rows):
            for name, scores in zip(each.columns, each.scores.T, strict=True):
                if name is not None:
                    totals[name] = totals.get(name, 0) + np.maximum(scores, 0)
        return totals

    def _explain(self, rows: Partition) -> list[Explanation]:
        return [check.explain(rows) for check in (self.detector, *self.checks)]


def _strongest(explanations: list[Explanation], positions: list[int]) -> list[tuple[Any, ...]]:
    scores = np.column_stack([each.scores for each in explanations])
    owners = [(each, at) for each in explanations for at in range(len(each.columns))]
    order = largest_in_rows(scores, MOST_IN_A_REASON)
    leading = np.take_along_axis(scores, order, axis=1)
    worthy = (leading[:, 1:] > 0) & (leading[:, 1:] >= WORTH_NAMING * leading[:, :1])
    counts = np.isfinite(leading[:, 0]) + worthy.sum(axis=1)
    lines: list[tuple[Any, ...]] = []
    for row, (position, ranked) in enumerate(zip(positions, order.tolist(), strict=True)):
        chosen = [owners[number] for number in ranked[: counts[row]]]
        words = {
            id(each): each.describe(row, own)
            for each in explanations
            if (own := [at for owner, at in chosen if owner is each])
        }
        lines += [
            (position, each.columns[at], float(each.scores[row, at]), *words[id(each)][at])
            for each, at in chosen
            if at in words[id(each)]
        ] or [(position, None, 0.0, "combination", None, "no single value stands out")]
    return lines

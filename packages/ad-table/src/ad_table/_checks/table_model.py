"""A table's checks together: the one place where their evidence becomes a row's verdict."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

import ad_core
from ad_core.parallel import single_threaded_blas, thread_count
from ad_table._checks.base import CellCheck, Check, Explanation, Training, Wording
from ad_table._checks.blame import drop_explained
from ad_table._checks.detector.check import DetectorCheck
from ad_table._checks.findings import MOST_IN_A_REASON, findings_frame
from ad_table._checks.registry import all_checks
from ad_table._checks.scale import CERTAIN
from ad_table._features.rarity import soft_maximum
from ad_table._features.relations import largest_in_rows
from ad_table._saved import saved
from ad_table._schema.cells import Schema
from ad_table._schema.partition import Partition, Partitions
from ad_table._schema.row import Row

_BLOCK_CELLS, _CELLS_WORTH_A_THREAD = 1 << 20, 1 << 18
_NOTHING = Wording("combination", None, "no single value stands out")
# Ordinary scores end this many times as far above the median as their 90th percentile.
_BULK_REACH = 3.0
# Bounds on the detector's score that 2 stands for. The rarest category scores nearly 8.
_FARTHEST = 16, 1_000

_Step = Callable[[np.ndarray], np.ndarray]


@saved("table model", "detector", "checks", "threshold", "stretch", "bulk")
@dataclass(frozen=True)
class TableModel:
    """Scores and ``threshold`` are on the detector's scale.

    That scale has no top, while 2 among findings means certainly wrong. So a cell check's score
    above 1 is raised to the power ``stretch``, which puts 2 beyond every training row.

    A long tail puts the threshold far beyond the detector's ordinary scores, which end at the share
    ``bulk`` of the way. Evidence that earns no flag is scaled down to rank among those.
    """

    detector: DetectorCheck
    checks: list[Check]
    threshold: float
    stretch: float = 1.0
    bulk: float = 1.0

    @classmethod
    def learn(cls, detector: ad_core.Detector, training: Training) -> "TableModel":
        if "contamination" in detector.get_params(deep=False):
            detector.set_params(contamination="auto")  # a share must not change the ranking
        checks, fitted = _side_by_side(detector, training)
        own = detector.threshold_
        threshold = max(own, fitted.centre + fitted.unit) if checks else own
        farthest = (detector.train_scores_.max() - fitted.centre) / fitted.unit
        reach = _BULK_REACH * (np.quantile(detector.train_scores_, 0.9) - fitted.centre)
        bulk = float(min(reach / fitted.unit, 1)) if reach > 0 else 1.0
        return cls(fitted, checks, threshold, float(np.log2(np.clip(farthest, *_FARTHEST))), bulk)

    def bind(self, partitions: Partitions) -> "TableModel":
        return replace(self, checks=[check.bind(partitions) for check in self.checks])

    def with_check(self, kind: type[Check], new: Check) -> "TableModel":
        """With ``new`` in the place of its check of that ``kind``."""
        return replace(self, checks=[new if isinstance(c, kind) else c for c in self.checks])

    def alone(self, schema: Schema) -> "TableModel":
        """For rows that are each judged by themselves, with no other row to repeat."""
        return replace(self, checks=list(filter(None, (c.alone(schema) for c in self.checks))))

    def score(self, rows: Partition, trained: np.ndarray | None = None) -> np.ndarray:
        """The detector's scores, raised where another check says more. The others stay exact."""
        scores = self.detector.score(rows, trained)
        others = _scores(rows, [c for c in self.checks if not isinstance(c, CellCheck)])
        self._raise(scores, others, soft_maximum, np.asarray)
        of_cells = _scores(rows, [c for c in self.checks if isinstance(c, CellCheck)])
        self._raise(scores, of_cells, _joined, self._stretched)
        return scores

    def _raise(self, scores: np.ndarray, each: list[np.ndarray], join: _Step, scale: _Step) -> None:
        """``join`` makes one score of a row's several, and ``scale`` makes it the detector's."""
        if not len(at := _any_of(each)):
            return
        centre, unit = self.detector.centre, self.detector.unit
        own = (scores[at] - centre) / unit
        found = self._in_bulk(scale(join(np.column_stack([check[at] for check in each]))))
        raised = join(np.column_stack([np.maximum(own, 0), found]))
        # Very ordinary numbers offset weak evidence, but not any that earns a flag.
        scores[at] = centre + unit * (raised + np.minimum(own, 0) * np.maximum(1 - found, 0))

    def _stretched(self, found: np.ndarray) -> np.ndarray:
        """A weak finding counts for little."""
        return np.asarray(found ** np.where(found > 1, self.stretch, 8))

    def _in_bulk(self, scores: np.ndarray) -> np.ndarray:
        return np.asarray(scores * self.bulk ** (1 - np.minimum(scores, 1) ** 4))

    def suspects(self, rows: Partition) -> np.ndarray:
        """The positions of the rows in which a check points at a cell, however weakly."""
        rows = rows.take(rows.judged)
        each = [check.score(rows) > 0 for check in self.checks if isinstance(check, CellCheck)]
        return np.asarray(rows.positions[np.any([np.zeros(len(rows), bool), *each], axis=0)])

    def findings(self, rows: Partition) -> pl.DataFrame:
        """At least one for each row, and for each cell only the strongest."""
        step, lines = max(1, _BLOCK_CELLS // rows.table.frame.width), []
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
        """All on the scale of findings."""
        explanations = [_as_named(c.explain(rows), rows) for c in (self.detector, *self.checks)]
        for n, each in enumerate(explanations):
            if not each.points_at_cells and self.stretch > 1:
                shrunk = np.clip(each.scores, 1, CERTAIN**self.stretch) ** (1 / self.stretch)
                explanations[n] = replace(each, scores=np.minimum(each.scores, shrunk))
        drop_explained(explanations)
        return explanations


def _side_by_side(
    detector: ad_core.Detector, training: Training
) -> tuple[list[Check], DetectorCheck]:
    """The checks hold the interpreter most of the time, and the detector hardly does."""
    kinds = all_checks()

    def learn_checks() -> list[Check]:
        return [check for kind in kinds if (check := kind.learn(training)) is not None]

    # The checks of a sample pass over the whole input, which has threads of its own.
    is_worth_it = training.cells.numbers.size >= _CELLS_WORTH_A_THREAD and not training.is_sample
    if not is_worth_it or thread_count(getattr(detector, "n_jobs", -1)) == 1:
        return learn_checks(), DetectorCheck.fit(detector, training)
    with single_threaded_blas(), ThreadPoolExecutor(1) as pool:
        checks = pool.submit(learn_checks)
        fitted = DetectorCheck.fit(detector, training)
        return checks.result(), fitted


def _as_named(each: Explanation, rows: Partition) -> Explanation:
    """A saved check knows a column by the name that it had in training, perhaps in another case."""

    def here(name: str) -> str:
        return next(iter(rows.table.matches(name)), name)

    suspects: dict[int, Sequence[str]] = {
        number: [*map(here, names)] for number, names in each.suspects.items()
    }
    return replace(each, columns=[name and here(name) for name in each.columns], suspects=suspects)


def _scores(rows: Partition, checks: list[Check]) -> list[np.ndarray]:
    """Those of each check, unless it is known to have nothing against these rows."""
    if not isinstance(rows, Row):
        return [scores for check in checks if (scores := check.score(rows)).any()]
    each = ((check, check.score_one(rows)) for check in checks)
    return [c.score(rows) if one is None else np.array([one]) for c, one in each if one != 0]


def _any_of(scores: list[np.ndarray]) -> np.ndarray:
    """The rows that any of these checks has something against."""
    return np.flatnonzero(sum(scores[1:], scores[0])) if scores else np.arange(0)


def _joined(scores: np.ndarray) -> np.ndarray:
    """A row with several findings ranks higher, but weak ones never add up to a flag."""
    top = scores.max(axis=1)
    return np.asarray(top + (soft_maximum(scores) - top) * np.where(top > 1, 1, 1 - top))


def _strongest(explanations: list[Explanation], positions: list[int]) -> list[tuple[Any, ...]]:
    """Lines for ``findings_frame``. A finding that points at a cell is always kept.

    The detector has something to say on every row, so its weak findings are kept only if there is
    nothing better.
    """
    scores = np.column_stack([each.scores for each in explanations])
    owners = [(n, at) for n, each in enumerate(explanations) for at in range(len(each.columns))]
    pointed = np.array([explanations[n].points_at_cells for n, _ in owners], dtype=bool)
    order = largest_in_rows(scores, MOST_IN_A_REASON)
    leading = np.take_along_axis(scores, order, axis=1)
    kept = np.isfinite(scores) & pointed
    least = np.where(leading[:, :1] > 1, 1, np.maximum(leading[:, :1] / 2, 0))
    worthy = np.isfinite(leading) & ((leading > least) | (np.arange(order.shape[1]) == 0))
    worthy[:, 1:] &= (leading[:, 1:] > 1) | ~kept.any(axis=1, keepdims=True)
    kept[np.nonzero(worthy)[0], order[worthy]] = True

    rows, numbers = np.nonzero(kept)
    by_strength = np.lexsort((-scores[rows, numbers], rows))
    each_row = np.split(numbers[by_strength], np.searchsorted(rows, np.arange(1, len(positions))))
    lines: list[tuple[Any, ...]] = []
    for row, (position, own) in enumerate(zip(positions, each_row, strict=True)):
        chosen = [owners[number] for number in own.tolist()]
        words = {
            n: explanations[n].describe(row, [at for owner, at in chosen if owner == n])
            for n in {n for n, _ in chosen}
        }
        by_cell: dict[str, tuple[Any, ...]] = {}
        for n, at in chosen:
            if wording := words[n].get(at):
                column, score = explanations[n].columns[at], float(explanations[n].scores[row, at])
                cell = wording.kind if column is None else f"{column}\0"
                by_cell.setdefault(cell, (position, column, score, *wording))
        lines += by_cell.values() or [(position, None, 0.0, *_NOTHING)]
    return lines

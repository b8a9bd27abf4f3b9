"""A row that is far larger or smaller than the others of its group.

The detector sees only the proportions of the columns that move together within a group. As a
column of its own, a row's size would count as much as those.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ad_core.thresholds import tail_threshold
from ad_table._checks.base import Check, Explanation, Training
from ad_table._checks.detector.group_wording import GroupWords
from ad_table._features.groups import Context
from ad_table._features.rarity import soft_maximum
from ad_table._saved import saved
from ad_table._schema.cells import Cells
from ad_table._schema.number_feature import on_their_scales
from ad_table._schema.partition import Partition

_LEAST_FLAGGED = 7.0


@saved("group size", "context", "columns", "flagged")
@dataclass(frozen=True)
class GroupSize(Check):
    """``columns`` are the numbers that tell a row's size.

    A size alone is flagged from ``flagged`` of its group's deviations out.
    """

    context: Context
    columns: list[int]
    flagged: float = _LEAST_FLAGGED

    @classmethod
    def learn(cls, training: Training) -> Self | None:
        context, sizes = training.encoder.context, training.encoder.sizes
        if not (context and sizes):
            return None
        largest = _deviations(context, sizes, training.cells).max(axis=1)
        return cls(context, sizes, tail_threshold(largest, least=_LEAST_FLAGGED))

    def score(self, rows: Partition) -> np.ndarray:
        return soft_maximum(self._scores(rows.cells))

    def explain(self, rows: Partition) -> Explanation:
        cells, context = rows.cells, self.context
        scores, gaps = np.full(cells.numbers.shape, -np.inf), np.isnan(cells.numbers)
        scores[:, self.columns] = self._scores(cells)
        for follower in context.followers:  # which stood in for its missing leader
            leader = context.leaders[follower]
            scores[:, follower] = np.where(gaps[:, leader], scores[:, leader], -np.inf)
        words = GroupWords(context, cells)
        return Explanation(
            [*cells.schema.number_sources],
            np.where(gaps, -np.inf, scores),
            lambda row, chosen: {at: own for at in chosen if (own := words.out_of_range(row, at))},
        )

    def _scores(self, cells: Cells) -> np.ndarray:
        """Convex at first, so that ordinary sizes hardly count, then logarithmic."""
        deviations = _deviations(self.context, self.columns, cells)
        return np.asarray(2 * np.log2(np.hypot(1, deviations / self.flagged)))


def _deviations(context: Context, sizes: list[int], cells: Cells) -> np.ndarray:
    values = context.standardise(on_their_scales(cells.schema.numbers, cells.numbers), cells.groups)
    return np.asarray(np.abs(np.nan_to_num(values[:, sizes])))

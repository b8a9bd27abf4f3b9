"""A row that is far larger or smaller than the others of its group.

The detector sees only the proportions of the columns that move together within a group. As a
column of its own, a row's size would count as much as those.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ad_table._checks.base import Check, Explanation, Training
from ad_table._features.encoder import group_size_scores
from ad_table._features.groups import Context
from ad_table._features.rarity import soft_maximum
from ad_table._saved import saved
from ad_table._schema.partition import Partition


@saved("group size", "context", "columns")
@dataclass(frozen=True)
class GroupSize(Check):
    """``columns`` are the numbers that tell a row's size."""

    context: Context
    columns: list[int]

    @classmethod
    def learn(cls, training: Training) -> Self | None:
        context, sizes = training.encoder.context, training.encoder.sizes
        return cls(context, sizes) if context and sizes else None

    def score(self, rows: Partition) -> np.ndarray:
        return soft_maximum(group_size_scores(self.context, self.columns, rows.cells))

    def explain(self, rows: Partition) -> Explanation:
        """The detector words a size together with the proportions that it is part of."""
        return Explanation([], np.empty((len(rows), 0)), lambda row, chosen: {})

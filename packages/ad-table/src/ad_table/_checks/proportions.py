"""A proportion, such as a unit price, that is ten times its group's, or a tenth of it.

The detector ranks such a row high. But where errors of every size are common they form one smooth
tail, which it leaves unflagged. A slipped decimal point or a wrong unit is a fault all the same.
A small group is taken to scatter as the others do, so one that scatters far more gets false flags.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ad_table._checks.base import Check, Explanation, Training
from ad_table._checks.detector.group_wording import GroupWords
from ad_table._features.groups import Context
from ad_table._saved import saved
from ad_table._schema.cells import Cells
from ad_table._schema.number_feature import on_their_scales
from ad_table._schema.partition import Partition

# Tenfold, less the usual scatter. In a group whose proportions vary that much, it says nothing.
_LEAST_FACTOR, _LEAST_DEVIATIONS = 8.0, 5.0


@saved("proportions", "context", "followers")
@dataclass(frozen=True)
class Proportions(Check):
    """The ``followers`` and their leaders are on log scales, where a distance is a factor."""

    context: Context
    followers: list[int]

    @classmethod
    def learn(cls, training: Training) -> Self | None:
        if not (context := training.encoder.context):
            return None
        numbers = training.cells.schema.numbers
        pairs = ((int(own), context.leaders[own]) for own in context.followers)
        followers = [own for own, leader in pairs if numbers[own].knee and numbers[leader].knee]
        return cls(context, followers) if followers else None

    def score(self, rows: Partition) -> np.ndarray:
        return np.asarray(self._scores(rows.cells).max(axis=1))

    def explain(self, rows: Partition) -> Explanation:
        scores = np.full(rows.cells.numbers.shape, -np.inf)
        scores[:, self.followers] = self._scores(rows.cells)
        found = GroupWords(self.context, rows.cells).explain(scores)
        return replace(found, scores=np.where(found.scores > 0, found.scores, -np.inf))

    def _scores(self, cells: Cells) -> np.ndarray:
        """Nothing below a flag, since the detector ranks those rows already."""
        context, own, groups = self.context, self.followers, self.context.known(cells.groups)
        values, slopes = on_their_scales(cells.schema.numbers, cells.numbers), context.slopes[own]
        net = values[:, own] - slopes * values[:, context.leaders[own]]
        misses = np.abs(net - context.net.centres[:, own][groups])
        least = np.maximum(
            np.log(_LEAST_FACTOR) * np.maximum(np.abs(slopes), 1),
            _LEAST_DEVIATIONS * context.net.spreads[:, own][groups],
        )
        # A zero is no multiple of anything, and a new group has no proportion of its own.
        is_off = (misses > least) & (groups >= 0)[:, None] & (values[:, own] > 0)
        return np.where(is_off & (values[:, context.leaders[own]] > 0), misses / least, 0)

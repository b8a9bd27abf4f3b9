"""A proportion, such as a unit price, that is ten times its group's, or a tenth of it.

The detector ranks such a row high. But where errors of every size are common they form one smooth
tail, which it leaves unflagged. A slipped decimal point or a wrong unit is a fault all the same.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ad_table._checks.base import Check, Explanation, Training
from ad_table._checks.detector.group_wording import GroupWords
from ad_table._features.groups import FEWEST_ROWS, Context, Measures
from ad_table._saved import saved
from ad_table._schema.cells import Cells
from ad_table._schema.number_feature import on_their_scales
from ad_table._schema.partition import Partition

# Tenfold, less the usual scatter. In a group whose proportions vary that much, it says nothing.
_LEAST_FACTOR, _LEAST_DEVIATIONS = 8.0, 5.0
# It also lies this many times as far out as nine in ten of its group do.
_BEYOND_USUAL = 2.0


@saved("proportions", "context", "followers", "limits")
@dataclass(frozen=True)
class Proportions(Check):
    """The ``followers`` and their leaders are on log scales, where a distance is a factor.

    ``limits`` has, for each group and follower, the distance from the centre that earns a flag.
    """

    context: Context
    followers: list[int]
    limits: np.ndarray

    @classmethod
    def learn(cls, training: Training) -> Self | None:
        if not (context := training.encoder.context):
            return None
        numbers = training.cells.schema.numbers
        pairs = ((int(own), context.leaders[own]) for own in context.followers)
        followers = [own for own, leader in pairs if numbers[own].knee and numbers[leader].knee]
        if not followers:
            return None
        cells = training.cells
        net, _ = _net(context, followers, cells)
        own, centres = Measures.of(net, cells.groups, len(context.sizes) - 1), context.net.centres
        # A group may scatter far more than the others, or sell in a second unit.
        usual = np.fmax(own.high - centres[:, followers], centres[:, followers] - own.low)
        usual[~(own.sizes >= FEWEST_ROWS)] = 0
        limits = np.maximum(
            np.log(_LEAST_FACTOR) * np.maximum(np.abs(context.slopes[followers]), 1),
            _LEAST_DEVIATIONS * context.net.spreads[:, followers],
        )
        return cls(context, followers, np.fmax(limits, _BEYOND_USUAL * usual))

    def score(self, rows: Partition) -> np.ndarray:
        return np.asarray(self._scores(rows.cells).max(axis=1))

    def explain(self, rows: Partition) -> Explanation:
        scores = np.full(rows.cells.numbers.shape, -np.inf)
        scores[:, self.followers] = self._scores(rows.cells)
        found = GroupWords(self.context, rows.cells).explain(scores)
        return replace(found, scores=np.where(found.scores > 0, found.scores, -np.inf))

    def _scores(self, cells: Cells) -> np.ndarray:
        """Nothing below a flag, since the detector ranks those rows already."""
        groups = self.context.known(cells.groups)
        net, are_positive = _net(self.context, self.followers, cells)
        misses = np.abs(net - self.context.net.centres[:, self.followers][groups])
        times = misses / self.limits[groups]
        # A zero is no multiple of anything, and a new group has no proportion of its own.
        return np.where((times > 1) & are_positive & (groups >= 0)[:, None], times, 0)


def _net(context: Context, followers: list[int], cells: Cells) -> tuple[np.ndarray, np.ndarray]:
    """What the followers' leaders leave of them, and whether both are positive."""
    values = on_their_scales(cells.schema.numbers, cells.numbers)
    own, leaders = values[:, followers], values[:, context.leaders[followers]]
    return own - context.slopes[followers] * leaders, (own > 0) & (leaders > 0)

"""Stretches in which a channel repeats one value for longer than it ever does otherwise."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ._excursions import HORIZON
from ._limits import FEW, SPANS, climb, habit
from ._rules import BRIEF, most_repeats


class Repeats(NamedTuple):
    """The longest ordinary run of the ``resting`` value, and of any other; 0 for no limit.

    A channel rests at a value that it often stays at, as solar power does at 0.
    """

    resting: float
    at_rest: int
    elsewhere: int

    @classmethod
    def learn(cls, values: np.ndarray, mixed: bool) -> Repeats:
        (starts, lengths), n, least = _runs(values), len(values), int(most_repeats(0))
        long = 2 * lengths >= least
        if not long.any():
            return cls(0.0, least, least)
        held, counts = np.unique(values[starts[long]], return_counts=True)
        is_idle = FEW * lengths[0] > n  # it had not started yet
        resting = float(values[0] if is_idle else held[counts.argmax()])
        rests = (values[starts] == resting) & (is_idle or counts.max() >= FEW)
        others = np.sort(lengths[~rests])
        # A channel that mostly holds its value, such as a set point, is not stuck when it does.
        if BRIEF * len(others) < n:
            return cls(resting, 0, 0)
        ordinary = others[others <= climb(others, others, n, least, mixed)]
        # A coarse sensor, whose runs are long on average, also has a longer tail of them.
        recurring = ordinary[-habit(n, mixed) :].min(initial=n) - 1
        at_rest = elsewhere = most_repeats(recurring * ordinary.sum() / (len(ordinary) or 1))
        if rests.any():
            longest = np.sort(lengths[rests])[-FEW if mixed and not is_idle else -1]
            at_rest = max(elsewhere, most_repeats(longest))
        limits = (int(limit * (limit <= HORIZON * SPANS[-1])) for limit in (at_rest, elsewhere))
        return cls(resting, *limits)

    @property
    def never(self) -> bool:
        """Whether the channel has no habit of repeating."""
        return 0 < self.at_rest <= most_repeats(1)

    @property
    def reach(self) -> int:
        return max(self.at_rest, self.elsewhere) + 1

    def stuck(self, values: np.ndarray) -> np.ndarray:
        """Whether each step lies in a run that is too long."""
        same = values[1:] == values[:-1]
        if not self.elsewhere or np.count_nonzero(same) < self.elsewhere:
            return np.zeros(len(values), bool)
        starts, lengths = _runs(values)
        limits = np.where(values[starts] == self.resting, self.at_rest, self.elsewhere)
        return np.repeat((lengths > limits) & (limits > 0), lengths)


def _runs(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    is_edge = np.ones(len(values) + 1, bool)
    is_edge[1:-1] = values[1:] != values[:-1]
    edges = np.flatnonzero(is_edge)
    return edges[:-1], edges[1:] - edges[:-1]

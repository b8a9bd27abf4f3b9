"""Stretches in which a channel repeats one value for longer than it ever does otherwise."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ._limits import climb

_SHORTEST, _LONGEST = 8, 1024
# A value that a channel stays at this many times is where it rests, as solar power does at 0.
_RESTS = 3
# Away from rest, a fine sensor leaves this share of its values at once.
_MOVING = 0.6


class Repeats(NamedTuple):
    """The longest ordinary run of the ``resting`` value, and of any other; 0 for no limit."""

    resting: float
    at_rest: int
    elsewhere: int

    @classmethod
    def learn(cls, values: np.ndarray, mixed: bool) -> Repeats:
        starts, lengths = _runs(values)
        if 2 * lengths.max() < _SHORTEST:
            return cls(0.0, _SHORTEST, _SHORTEST)
        long = 2 * lengths >= _SHORTEST
        held, counts = np.unique(values[starts[long]], return_counts=True)
        resting = float(held[counts.argmax()])
        is_idle = 3 * lengths[0] > len(values)  # it had not started yet
        resting = float(values[0]) if is_idle else resting
        rests = (values[starts] == resting) & (is_idle or counts.max() >= _RESTS)
        others = lengths[~rests]
        moves = np.count_nonzero(others == 1)
        # A channel that mostly holds its value, such as a set point, is not stuck when it does.
        if len(others) < len(values) / 5:
            return cls(resting, 0, 0)
        own = lengths[long & ~rests]
        elsewhere = at_rest = climb(2.0 * own, own / len(values), 2 * _SHORTEST, mixed) / 2
        if moves < max(_MOVING * len(others), len(values) / 4):  # a coarse sensor often repeats
            elsewhere = at_rest = 4 * elsewhere
        if rests.any():
            at_rest = max(
                elsewhere, 3 * np.sort(lengths[rests])[-_RESTS if mixed and not is_idle else -1]
            )
        limits = (int(limit) * (limit <= _LONGEST) for limit in (at_rest, elsewhere))
        return cls(resting, *map(int, limits))

    @property
    def never(self) -> bool:
        """Whether the channel has no habit of repeating."""
        return self.at_rest == self.elsewhere == _SHORTEST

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

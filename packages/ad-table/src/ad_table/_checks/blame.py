"""Which cell to name when several together break a rule."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import permutations

import numpy as np

from ad_table._checks.base import Explanation
from ad_table._checks.scale import FLAGGED


class Blame:
    """A wrong cell breaks every rule that it is in. A rule that holds vouches for its cells."""

    def __init__(self, rows: int) -> None:
        self._doubt: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(rows, np.int8))

    def count(self, columns: Sequence[str], kept: np.ndarray, broken: np.ndarray) -> None:
        """``kept`` is a mask of the rows, and ``broken`` has positions. Count at most 127 rules."""
        for name in columns:
            self._doubt[name] -= kept
            self._doubt[name][broken] += 1

    def among(
        self, columns: Sequence[str], rows: np.ndarray, odd: np.ndarray | bool = False
    ) -> np.ndarray:
        """For each row, the position of the most doubtful column.

        A tie goes to a cell that is ``odd`` in itself, or else to the first.
        """
        return np.argmax(np.array([self._doubt[name][rows] for name in columns]) + odd / 2, axis=0)


def drop_explained(explanations: Sequence[Explanation]) -> None:
    """Where one finding explains another, keep only the first, with the higher of their scores.

    A misspelt city also breaks its dependencies, and the placeholder 9999 is also extreme.
    """
    by_column: dict[str | None, list[tuple[int, np.ndarray]]] = defaultdict(list)
    shared = []
    for each in explanations:
        for number, (column, scores) in enumerate(zip(each.columns, each.scores.T, strict=True)):
            suspects = each.suspects.get(number, ())
            # A cell's own fault says most, then a rule, then the detector, then a bare extreme.
            level = {0: 0, 1: 3}.get(len(suspects), 1) if each.points_at_cells else 2
            by_column[column].append((level, scores))
            if level == 1:
                shared.append((suspects, scores))
    # A wrong total also makes the net look low for it.
    for suspects, scores in shared:
        for beside in (own for name in suspects for level, own in by_column[name] if level == 2):
            _absorb(scores, beside, FLAGGED)
    for suspects, scores in shared:
        for own in (own for name in suspects for level, own in by_column[name] if level == 0):
            _absorb(own, scores, np.minimum(scores / 2, FLAGGED))
    by_column.pop(None, None)
    for findings in by_column.values():
        for (level, own), (other, scores) in permutations(findings, 2):
            if level < other > 1:
                _absorb(own, scores, FLAGGED)


def _absorb(own: np.ndarray, other: np.ndarray, least: np.ndarray | float) -> None:
    explains = (own > least) & (other > 0)
    own[explains], other[explains] = np.maximum(own, other)[explains], -np.inf

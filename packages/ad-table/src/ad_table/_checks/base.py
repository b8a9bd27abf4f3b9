"""What a check is: it learns from the training rows, then scores and explains any partition.

All checks score on one scale: 0 is nothing to say, and above 1 earns a flag. A row's score may
not depend on the other rows in hand, since those differ from one pass to the next.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np

from ad_table._features.counts import ValueCounts
from ad_table._features.encoder import Encoder
from ad_table._schema.cells import Cells, Schema
from ad_table._schema.partition import Partition, Partitions
from ad_table._schema.row import Row


@dataclass(frozen=True)
class Training:
    """What a check learns from.

    Attributes
    ----------
    sample : the training rows, or a random sample of them if the input is read in batches.
    order, cells : an order of the sample that does not depend on how the input was sorted, and
        its cells in that order. Draw from it, so that sorting a file does not change its flags.
    all_rows : passes over all the training rows.
    counts : their categories and groups, if ``sample`` is only some of them.
    encoder : how the numbers reach the detector.
    rules : those that the user has declared.
    """

    sample: Partition
    order: np.ndarray
    cells: Cells
    all_rows: Partitions
    counts: ValueCounts | None
    encoder: Encoder
    rules: Sequence[str] = ()

    @property
    def is_sample(self) -> bool:
        """Whether ``all_rows`` has more rows than ``sample``."""
        return self.counts is not None


class Wording(NamedTuple):
    """A finding in words. ``expected`` is the likely right value, or the usual range."""

    kind: str
    expected: str | None
    message: str


@dataclass(frozen=True)
class Explanation:
    """What a check holds against some rows: ``scores`` has a column for each possible finding.

    Each is about one of ``columns``, or None for the whole row. Minus infinity is no finding.
    ``describe(row, chosen)`` words those that were chosen for a row, the strongest first, and
    leaves out any that add nothing to the others.
    """

    columns: list[str | None]
    scores: np.ndarray
    describe: Callable[[int, list[int]], dict[int, Wording]]
    points_at_cells: bool = False
    #: As in ``Findings``, by the number of each finding that has any.
    suspects: dict[int, Sequence[str]] = field(default_factory=dict)


class Check:
    """One kind of evidence. A subclass is a dataclass of what it has learned, marked ``saved``."""

    @classmethod
    def learn(cls, training: Training) -> Self | None:
        """The check for this table, or None if it has nothing to look for."""
        raise NotImplementedError

    def bind(self, partitions: Partitions) -> "Check":
        """The check for one input, after any passes over all of its rows. That one is not saved."""
        return self

    def alone(self, schema: Schema) -> "Check | None":
        """In place of ``bind``, for rows that belong to no input. None if it needs a whole one."""
        return self if type(self).bind is Check.bind else None

    def score_one(self, row: Row) -> float | None:
        """An optional shortcut, in plain Python: what ``score`` would give, or None to ask it."""
        return None

    def score(self, rows: Partition) -> np.ndarray:
        """One score for each row."""
        raise NotImplementedError

    def explain(self, rows: Partition) -> Explanation:
        """It is asked only about the few rows that get a reason."""
        raise NotImplementedError


@dataclass(frozen=True)
class Findings:
    """Suspect cells of one kind in one column, or whole rows if ``column`` is None.

    ``rows`` are distinct positions in the partition. ``describe(row)`` gives the expected value,
    if there is one, and the message. It is called only for the rows that get a reason.
    If another finding in one of the ``suspects`` columns would explain this one, as a misspelt
    city explains why it does not go with its state, then only that one is listed.
    """

    kind: str
    column: str | None
    rows: np.ndarray
    scores: np.ndarray | float
    describe: Callable[[int], tuple[str | None, str]]
    suspects: Sequence[str] = ()


class CellCheck(Check):
    """A check that points at cells. It needs only ``learn`` and ``find``."""

    def find(self, rows: Partition) -> Iterable[Findings]:
        """Whatever is suspect in these rows."""
        raise NotImplementedError

    def score(self, rows: Partition) -> np.ndarray:
        """That of each row's strongest finding."""
        scores = np.zeros(len(rows))
        for found in self.find(rows):
            scores[found.rows] = np.maximum(scores[found.rows], found.scores)
        return scores

    def explain(self, rows: Partition) -> Explanation:
        """All that ``find`` gives."""
        each = [found for found in self.find(rows) if len(found.rows)]
        scores = np.full((len(rows), len(each)), -np.inf)
        for number, found in enumerate(each):
            scores[found.rows, number] = found.scores
        return Explanation(
            [found.column for found in each],
            scores,
            lambda row, chosen: {n: Wording(each[n].kind, *each[n].describe(row)) for n in chosen},
            points_at_cells=True,
            suspects={n: found.suspects for n, found in enumerate(each) if found.suspects},
        )

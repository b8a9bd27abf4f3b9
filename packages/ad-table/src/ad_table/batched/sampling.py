"""Draw the rows to survey and to fit on. They depend on the number of rows, not on the batches."""

from dataclasses import dataclass, replace

import numpy as np

from ad_table.batched.dataset import Dataset, take_rows
from ad_table.columns.dates import PERIOD_ROWS
from ad_table.columns.features import sample_rows
from ad_table.columns.labels import ANOMALY, BLANK, NORMAL, LabelColumn
from ad_table.grading import check_gradable
from ad_table.table import Table

_MOST_ROWS, _MOST_CELLS = 200_000, 4_000_000


def usual_sample_rows(dataset: Dataset) -> int:
    return min(_MOST_ROWS, max(_MOST_CELLS // dataset.like.frame.width, PERIOD_ROWS))


def draw(rows: int, most: int) -> np.ndarray:
    drawn = sample_rows(rows, most)
    return np.arange(rows) if isinstance(drawn, slice) else drawn


@dataclass(frozen=True)
class Labelling:
    known: LabelColumn | None
    truth: LabelColumn | None
    #: Whether any row of the input has a ``truth`` that says it is normal.
    some_say_normal: bool = False

    @classmethod
    def find(cls, like: Table, known: str | None, truth: str | None) -> "Labelling":
        return cls(
            None if known is None else LabelColumn.find(like, known, "--known"),
            None if truth is None else LabelColumn.find(like, truth, "--truth"),
        )

    def is_known(self, table: Table) -> np.ndarray:
        if self.known is None:
            return np.zeros(table.frame.height, dtype=bool)
        return np.asarray(self.known.answers(table) == ANOMALY)


@dataclass(frozen=True)
class Sample:
    """``table`` has the rows that were asked for, every known anomaly, and the input's last row.

    It also has the rows that tell the input's period, which ``period_rows`` marks.
    """

    table: Table
    drawn: np.ndarray
    period_rows: np.ndarray
    labelling: Labelling

    @classmethod
    def of(cls, dataset: Dataset, drawn: np.ndarray, labelling: Labelling) -> "Sample":
        period = draw(dataset.rows, PERIOD_ROWS)
        wanted = dataset.by_batch(np.unique(np.r_[drawn, period, dataset.rows - 1]))
        parts = list(dataset.map(_sample_batch, "sampling", labelling, each=wanted))
        table = dataset.joined([part for part, _ in parts])
        if labelling.truth:
            labelling = _checked(
                labelling, table, np.sum([answers for _, answers in parts], axis=0)
            )
        masks = np.isin(table.input_rows, drawn), np.isin(table.input_rows, period)
        if table.frame.height == dataset.rows:
            table = replace(table, positions=None)
        return cls(table, *masks, labelling)


def _sample_batch(table: Table, labelling: Labelling, rows: np.ndarray) -> tuple[Table, np.ndarray]:
    """The rows, and a count of the truth's answers: among the other rows, then the known."""
    known, counts = labelling.is_known(table), np.zeros(6, dtype=np.int64)
    if labelling.truth:
        counts = np.bincount(labelling.truth.answers(table) - BLANK + 3 * known, minlength=6)
    return take_rows(table, np.union1d(rows, np.flatnonzero(known))), counts.reshape(2, 3)


def _checked(labelling: Labelling, sample: Table, counts: np.ndarray) -> Labelling:
    """A truth that can grade nothing is refused now, not after the scoring."""
    assert labelling.truth is not None
    anomalies, normal = counts[:, ANOMALY - BLANK], counts[:, NORMAL - BLANK]
    if not anomalies.any():
        raise labelling.truth.marks_nothing(sample)
    graded = anomalies[0] + normal[0] if normal.any() else counts[0].sum()
    check_gradable(anomalies[0], graded, labelling.known is not None)
    return replace(labelling, some_say_normal=bool(normal.any()))

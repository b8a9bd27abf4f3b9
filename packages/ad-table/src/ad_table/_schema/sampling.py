"""Draw the rows to infer from and to fit on. They depend on the row count, not on the batches."""

from dataclasses import dataclass, replace

import numpy as np

from ad_table._io.dataset import Dataset
from ad_table._io.table import Table
from ad_table._schema.dates import PERIOD_ROWS
from ad_table._schema.labels import ANOMALY, BLANK, NORMAL, LabelColumns, check_gradable
from ad_table._schema.number_feature import sample_positions, sample_rows
from ad_table._schema.vectors import vector_size

_MOST_ROWS, _MOST_CELLS = 200_000, 4_000_000
# Rows with long vectors come in batches smaller than this, which are quick to look into.
_SMALL_BATCH = 100_000


@dataclass(frozen=True)
class Draw:
    """``table`` has the ``drawn`` rows, every known or cleared row, and the input's last rows.

    It also has the ``period_rows``, which tell the input's period. Both index its rows.
    """

    table: Table
    drawn: np.ndarray
    period_rows: np.ndarray | slice
    labels: LabelColumns

    @classmethod
    def of(cls, dataset: Dataset, labels: LabelColumns, stop: int, most: int | None) -> "Draw":
        """Up to ``most`` of the rows before ``stop``. An input in memory gives all of those."""
        if (table := dataset.whole) is not None:
            drawn, period = np.arange(dataset.rows) < stop, sample_rows(dataset.rows, PERIOD_ROWS)
            return cls(table, drawn, period, _checked(labels, table, _count_truth(table, labels)))
        usual = min(_MOST_ROWS, max(_MOST_CELLS // _cells_in_a_row(dataset), PERIOD_ROWS))
        drawn, dated = (
            sample_positions(stop, most or usual),
            sample_positions(dataset.rows, PERIOD_ROWS),
        )
        wanted = dataset.by_batch(
            np.unique(np.r_[drawn, dated, max(dataset.rows - 2, 0), dataset.rows - 1])
        )
        parts, counts = zip(*dataset.map(_draw, "sampling", labels, each=wanted), strict=True)
        table = dataset.joined(parts)
        masks = np.isin(table.input_rows, drawn), np.isin(table.input_rows, dated)
        if table.frame.height == dataset.rows:
            table = replace(table, positions=None)
        return cls(table, *masks, _checked(labels, table, np.sum(counts, axis=0)))


def _cells_in_a_row(dataset: Dataset) -> int:
    """Each number of a vector counts, or a sample of embeddings would take gigabytes."""
    if dataset.rows > _SMALL_BATCH * len(dataset.batches):
        return dataset.like.frame.width
    first = dataset.take(np.arange(min(dataset.rows, 100))).frame
    return sum(vector_size(column) or 1 for column in first)


def _draw(table: Table, labels: LabelColumns, rows: np.ndarray) -> tuple[Table, np.ndarray]:
    known = np.flatnonzero(labels.is_known(table) | labels.is_cleared(table))
    return table.take(np.union1d(rows, known)).detached(), _count_truth(table, labels)


def _count_truth(table: Table, labels: LabelColumns) -> np.ndarray:
    """Its three answers among the other rows, then among the known."""
    if labels.truth is None:
        return np.zeros((2, 3))
    answers = labels.truth.answers(table) - BLANK + 3 * labels.is_known(table)
    return np.bincount(answers, minlength=6).reshape(2, 3)


def _checked(labels: LabelColumns, sample: Table, counts: np.ndarray) -> LabelColumns:
    """Labels that mark or grade nothing are refused now, not after the scoring."""
    if labels.known and not labels.is_known(sample).any():
        raise labels.known.marks_nothing(sample)
    if labels.truth is None:
        return labels
    anomalies, normal = counts[:, ANOMALY - BLANK], counts[:, NORMAL - BLANK]
    if not anomalies.any():
        raise labels.truth.marks_nothing(sample)
    graded = anomalies[0] + normal[0] if normal.any() else counts[0].sum()
    check_gradable(anomalies[0], graded, labels.known is not None)
    return replace(labels, some_say_normal=bool(normal.any()))

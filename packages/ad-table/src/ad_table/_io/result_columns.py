"""The columns that the output adds to the input's."""

import numpy as np
import polars as pl

from ad_table._io.table import Table

#: In their order. ``_engine.writing.PartitionResults`` gives their values.
RESULT_COLUMNS = pl.Schema(
    {
        "anomaly_score": pl.Float64,
        "anomaly_rank": pl.Int64,
        "is_anomaly": pl.Boolean,
        "reason": pl.String,
    }
)


def with_results(table: Table, results: pl.DataFrame, chosen: np.ndarray | None = None) -> Table:
    """The ``chosen`` rows as they are written."""
    renamed = names_to_free(table)
    header = [renamed.get(*names) for names in zip(table.frame.columns, table.header, strict=True)]
    frame = table.frame.rename(renamed).hstack(results)
    if chosen is not None and not chosen.all():
        frame = frame.filter(chosen)
    return Table(frame, [*header, *RESULT_COLUMNS], table.dialect)


def names_to_free(table: Table) -> dict[str, str]:
    """New names for the input columns that are called like ours."""
    renamed = {}
    for name, given in zip(table.frame.columns, table.header, strict=True):
        if given.strip() in RESULT_COLUMNS:
            new = f"input_{name}"
            while new in table.frame.columns:
                new = f"input_{new}"
            renamed[name] = new
    return renamed

"""The findings as users get them: with row numbers, the cells' values, and flags."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from ad_table._checks.findings import COUNTS
from ad_table._engine.scorer import Scorer
from ad_table._io.side_tables import FINDINGS
from ad_table._io.table import Table


def findings_by_partition(scorer: Scorer) -> Iterator[pl.DataFrame]:
    flagged = scorer.flagged()
    positions = np.union1d(flagged, scorer.suspects())
    each = (
        own.sort("position", maintain_order=True).with_columns(
            flagged=COUNTS & pl.col("position").is_in(pl.Series(flagged).implode())
        )
        for own in scorer.findings(positions)
    )
    return scorer.dataset.map(_with_values, "explaining", each=each)


def _with_values(table: Table, findings: pl.DataFrame) -> pl.DataFrame:
    rows = findings["position"] - int(table.input_rows[0])
    values = pl.repeat(None, findings.height, dtype=pl.String, eager=True)
    for name in findings["column"].drop_nulls().unique():
        lines = (findings["column"] == name).arg_true()
        if (text := table.text(name)) is not None:
            values.scatter(lines, text.gather(rows.gather(lines)))
    return findings.with_columns(row=pl.col("position") + 1, value=values).select(FINDINGS.columns)

"""Findings as a table, and the reason that a row's findings make."""

from collections.abc import Iterable
from typing import Any

import polars as pl

MOST_IN_A_REASON = 3
#: A finding is named only if it scores at least this share of the row's strongest.
WORTH_NAMING = 0.25
_SCHEMA = pl.Schema(
    {"position": pl.Int64, "column": pl.String, "score": pl.Float64}
    | dict.fromkeys(("kind", "expected", "message"), pl.String)
)


def findings_frame(lines: Iterable[tuple[Any, ...]] = ()) -> pl.DataFrame:
    """Each line is a row's position in the input, a column, a score, and a ``Wording``'s fields.

    A row's lines follow one another, the strongest first.
    """
    return pl.DataFrame(list(lines), _SCHEMA, orient="row")


def reasons_of(findings: pl.DataFrame) -> dict[int, str]:
    """By the rows' positions."""
    reason = pl.col("message").head(MOST_IN_A_REASON).str.join("; ")
    return dict(findings.group_by("position").agg(reason).iter_rows())

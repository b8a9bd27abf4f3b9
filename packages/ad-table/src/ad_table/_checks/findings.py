"""Findings as a table: the reason that a row's findings make, and the problems that all make."""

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
#: Whether a finding counts against its row: it is the strongest, or earns a flag by itself.
COUNTS = pl.col("position").is_first_distinct() | (pl.col("score") > 1)
_PROBLEM = ["kind", "column"]
_EXAMPLES = 3


def findings_frame(lines: Iterable[tuple[Any, ...]] = ()) -> pl.DataFrame:
    """Each line is a row's position in the input, a column, a score, and a ``Wording``'s fields.

    A row's lines follow one another, the strongest first.
    """
    return pl.DataFrame(list(lines), _SCHEMA, orient="row")


def reasons_of(findings: pl.DataFrame) -> dict[int, str]:
    """By the rows' positions. Beside a finding that earns a flag, a weak one is not named."""
    all_weak = pl.col("score").max().over("position") <= 1
    reason = pl.col("message").head(MOST_IN_A_REASON).str.join("; ")
    return dict(findings.filter(COUNTS | all_weak).group_by("position").agg(reason).iter_rows())


def examples_of(flagged: Iterable[pl.DataFrame]) -> pl.DataFrame:
    """The few strongest findings of each kind and column, each with the ``rows`` of its problem.

    The most serious problem comes first. Examples that say the same thing are given once.
    """
    counts, examples = [], []
    for findings in flagged:
        counts.append(findings.group_by(_PROBLEM).agg(rows=pl.n_unique("position").cast(pl.Int64)))
        examples.append(_strongest(findings))
    totals = pl.concat(counts).group_by(_PROBLEM).sum()
    found = _strongest(pl.concat(examples)).join(totals, _PROBLEM, nulls_equal=True)
    order: list[Any] = [-pl.col("score").max().over(_PROBLEM), -pl.col("rows"), *_PROBLEM]
    return found.sort(*order, -pl.col("score"), "position")


def strongest_rows(flagged: Iterable[pl.DataFrame], count: int) -> pl.DataFrame:
    """The ``count`` strongest findings of each kind and column, the strongest first."""

    def first(findings: pl.DataFrame) -> pl.DataFrame:
        ordered = findings.sort(-pl.col("score"), "position")
        return ordered.filter(pl.int_range(pl.len()).over(_PROBLEM) < count)

    return first(pl.concat(map(first, flagged)))


def _strongest(findings: pl.DataFrame) -> pl.DataFrame:
    ordered = findings.sort(-pl.col("score"), "position")
    distinct = ordered.unique([*_PROBLEM, "message"], keep="first", maintain_order=True)
    return distinct.filter(pl.int_range(pl.len()).over(_PROBLEM) < _EXAMPLES)

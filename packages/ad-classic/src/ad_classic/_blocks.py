"""Passes over the training table, on every core."""

from __future__ import annotations

from typing import Callable, TypeVar

import numpy as np

from ad_classic.duplicates import distinct_rows
from ad_core.numerics import landmarks
from ad_core.parallel import map_threads, row_blocks

Result = TypeVar("Result")

# Work is counted in steps of about a nanosecond. A task this long outweighs handing it to a thread.
_SHORTEST_TASK = 1_500_000
_LONGEST_TASK = 100_000_000
_TASKS = 32
_MOST_CELLS = 2**20


def over_blocks(
    work: Callable[[slice], Result],
    shape: tuple[int, ...],
    row_cost: float,
    n_jobs: int | None,
    stage: str | None = None,
) -> list[Result]:
    """Call `work` on slices of a table's rows, each row costing about `row_cost` nanoseconds.

    The slices do not depend on the number of threads, so neither does the result.
    """
    n_rows, n_columns = shape
    size = max(n_rows / _TASKS, _SHORTEST_TASK / row_cost)
    size = max(min(size, _LONGEST_TASK / row_cost, _MOST_CELLS / n_columns), 256)
    n_blocks = max(1, round(n_rows / size))
    return map_threads(work, row_blocks(n_rows, -(-n_rows // n_blocks)), n_jobs, stage)


def score_rows(
    score: Callable[[np.ndarray], np.ndarray], X: np.ndarray, row_cost: float, n_jobs: int | None
) -> np.ndarray:
    """Score every row of `X`."""
    blocks = over_blocks(lambda rows: score(X[rows]), X.shape, row_cost, n_jobs, "scoring")
    return np.concatenate(blocks)


def _repeats_often(X: np.ndarray) -> bool:
    """Whether a sample has the repeats of a table in which a third of the rows are copies."""
    # Were each row there twice, this many would hold 32 pairs.
    sample = X.take(landmarks(len(X), int(8 * len(X) ** 0.5), 0), axis=0)
    return len(sample) - len(distinct_rows(sample).first) >= 20


def score_distinct_rows(
    score: Callable[[np.ndarray], np.ndarray], X: np.ndarray, row_cost: float, n_jobs: int | None
) -> np.ndarray:
    """As `score_rows`, but a repeated row is scored once, where that is worth looking for."""
    if len(X) < 4096 or row_cost < 10 * X.shape[1] or not _repeats_often(X):
        return score_rows(score, X, row_cost, n_jobs)
    first, _, inverse = distinct_rows(X)
    blocks = over_blocks(
        lambda rows: score(X.take(first[rows], axis=0)),
        (len(first), X.shape[1]),
        row_cost,
        n_jobs,
        "scoring",
    )
    return np.concatenate(blocks).take(inverse)

"""Rows to draw, spread evenly over an input of any size."""

from collections.abc import Callable

import numpy as np

from ad_table import Result, Standing


def spread_rows(
    result: Result, among: Callable[[Standing], np.ndarray], most: int
) -> tuple[np.ndarray, np.ndarray]:
    """The positions and scores of at most ``most`` of the rows that ``among`` marks."""
    total = sum(int(among(batch).sum()) for batch in result.batches())
    picks = np.linspace(0, total - 1, min(most, total)).round().astype(int)
    positions, scores = [], []
    for batch in result.batches():
        rows = np.flatnonzero(among(batch))
        own = rows[picks[(picks >= 0) & (picks < len(rows))]]
        positions.append(batch.start + own)
        scores.append(batch.scores[own])
        picks -= len(rows)
    return np.concatenate(positions), np.concatenate(scores)

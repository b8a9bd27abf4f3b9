"""An explanation for any detector, from its scores alone."""

from __future__ import annotations

from typing import Callable

import numpy as np

from .parallel import row_blocks


def explain_by_substitution(
    score: Callable[[np.ndarray], np.ndarray],
    X: np.ndarray,
    typical: np.ndarray,
    lowest: float,
    most_rows: int = 0,
) -> np.ndarray:
    """Share each row's score above ``lowest`` among its columns.

    A column's weight is how far the score falls when its value is made typical, plus how far an
    all-typical row's score rises when given that value. The first sees a broken relation between
    columns; the second sees an extreme value that another one would mask. Together they are the
    first and last terms of the column's Shapley value.

    Up to ``most_rows``, the altered copies for several columns are scored in one call.
    """
    scores = score(X)
    n_rows, width = X.shape
    plain_scores = score(np.tile(typical, (n_rows, 1)))
    copies = min(max(1, most_rows // n_rows), width)
    changed, plain = np.tile(X, (copies, 1, 1)), np.tile(typical, (copies, n_rows, 1))
    weights = np.zeros(X.shape)
    differing = np.flatnonzero((typical != X).any(axis=0))
    for group in row_blocks(len(differing), copies):
        columns = differing[group]
        cells = np.arange(len(columns)), slice(None), columns
        given, usual = X.T[columns], typical[columns, None]
        changed[cells], plain[cells] = usual, given
        without, alone = (
            score(stack[: len(columns)].reshape(-1, width)).reshape(-1, n_rows)
            for stack in (changed, plain)
        )
        changed[cells], plain[cells] = given, usual
        effects = np.maximum(scores - without, 0) + np.maximum(alone - plain_scores, 0)
        if most_rows:  # an unaltered row can still be rounded differently in a stack
            effects[given == usual] = 0
        weights.T[columns] = effects
    weights[~weights.any(axis=1)] = 1.0  # no single column matters, so all share alike
    parts: np.ndarray = weights * (np.maximum(scores - lowest, 0) / weights.sum(axis=1))[:, None]
    return parts

"""Sample the rows that a classifier is fitted on, with weights that make up for the rest."""

from __future__ import annotations

from typing import Sequence

import numpy as np

from .. import numerics


def thin(
    groups: Sequence[np.ndarray], most: int | None, random: np.random.RandomState
) -> tuple[np.ndarray, np.ndarray]:
    """Keep up to ``most`` row numbers of each group. Return them, and how many each stands for.

    >>> thin([np.arange(2), np.arange(2, 11)], 3, np.random.RandomState(0))[1].tolist()
    [1.0, 1.0, 3.0, 3.0, 3.0]
    """
    kept = [rows[numerics.landmarks(len(rows), most or len(rows), random)] for rows in groups]
    factors = [np.full(len(few), len(rows) / max(len(few), 1)) for few, rows in zip(kept, groups)]
    return np.concatenate(kept), np.concatenate(factors)

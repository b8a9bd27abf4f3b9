"""Steps that the 2018 study scripts have in common.

A re-creation from the method's description, not the author's file.
"""

import math

import numpy as np


def row_norms(matrix: np.ndarray) -> np.ndarray:
    """Each row's length, taken one row at a time as the scripts do."""
    return np.apply_along_axis(np.linalg.norm, 1, matrix)


def flag_top(scores: np.ndarray, contamination: float = 0.01) -> np.ndarray:
    """1 for the ceil(n * contamination) highest scores, else 0. Ties are cut arbitrarily."""
    flags = np.zeros(len(scores), dtype=int)
    flags[np.argsort(-scores)[: math.ceil(len(scores) * contamination)]] = 1
    return flags

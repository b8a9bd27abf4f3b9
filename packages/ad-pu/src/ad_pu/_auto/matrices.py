"""Square matrices in the saved state. On a table with few rows, they are held thin."""

from __future__ import annotations

from typing import Dict, Union

import numpy as np

from ad_core import numerics

#: A plain matrix, or the fields of a `numerics.ThinMatrix`.
Matrix = Union[np.ndarray, Dict[str, np.ndarray]]


def times(rows: np.ndarray, matrix: Matrix) -> np.ndarray:
    return numerics.ThinMatrix(**matrix).apply(rows) if isinstance(matrix, dict) else rows @ matrix

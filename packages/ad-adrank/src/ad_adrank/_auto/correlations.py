"""The view by Mahalanobis distance. It sees broken relations between columns, without bound."""

from __future__ import annotations

from typing import Any

import numpy as np

from ad_core import numerics
from ad_core.numerics import ThinMatrix
from ad_pca import ellipsoid

# The trusted rows of a low count are nearly all 0, which would make a 2 look impossible. So a
# column's spread is at least that of the difference between two values rounded to its step.
_SPREAD_PER_STEP = 6**-0.5


class Correlations:
    """Distances from ``location`` after a whitening, which is thin if the table had few rows."""

    def __init__(self, location: np.ndarray, whitening: np.ndarray | ThinMatrix) -> None:
        self.location, self.whitening = location, whitening
        if isinstance(whitening, ThinMatrix):
            self._error_scale = whitening.row_lengths()
        else:
            self._to_errors = whitening / np.linalg.norm(whitening, axis=1, keepdims=True)

    def state(self) -> dict[str, Any]:
        """Plain arrays: the location, beside the whitening or the fields of a thin one."""
        held = numerics.matrix_to_state(self.whitening)
        return {
            "location": self.location,
            **(held if isinstance(held, dict) else {"whitening": held}),
        }

    @classmethod
    def from_state(cls, location: np.ndarray, **held: np.ndarray) -> Correlations:
        return cls(location, numerics.matrix_from_state(held.get("whitening", held)))

    def distances(self, X: np.ndarray) -> np.ndarray:
        if isinstance(self.whitening, ThinMatrix):
            return np.sqrt(self.squares_and_errors(X)[0])
        return np.sqrt(numerics.squared_distances(X, self.location, self.whitening))

    def squares_and_errors(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The squared distances, and the errors in predicting each cell from the rest of its row.

        The errors are sizes in standard deviations, with a row for each column.
        """
        centred = numerics.centre(X, self.location)
        if isinstance(self.whitening, ThinMatrix):
            errors = self.whitening.apply_and_transpose(centred)
            squares = np.einsum("ij,ij->i", centred, errors)
            errors /= self._error_scale
            return squares, np.abs(errors, out=errors).T
        whitened = self.whitening.T @ centred.T
        del centred
        errors = self._to_errors @ whitened
        return np.einsum("ij,ij->j", whitened, whitened), np.abs(errors, out=errors)

    def blame(self, X: np.ndarray) -> np.ndarray:
        return np.maximum(numerics.quadratic_parts(X, self.location, self.whitening), 0)


def fit_correlations(X: np.ndarray, robust: bool, steps: np.ndarray | float = 0.0) -> Correlations:
    """``steps`` are the columns' `rounding_steps`."""
    return Correlations(*ellipsoid(X, robust, least_spread=_SPREAD_PER_STEP * steps))

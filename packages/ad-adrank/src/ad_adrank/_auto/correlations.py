"""The view by Mahalanobis distance. It sees broken relations between columns, without bound.

Each form's fields are plain arrays, and are its saved state.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ad_core import numerics
from ad_pca import ellipsoid


@dataclass
class Correlations:
    """The form for a table with more rows than columns."""

    location: np.ndarray
    whitening: np.ndarray

    def __post_init__(self) -> None:
        self._to_errors = self.whitening / np.linalg.norm(self.whitening, axis=1, keepdims=True)

    def distances(self, X: np.ndarray) -> np.ndarray:
        return np.sqrt(numerics.squared_distances(X, self.location, self.whitening))

    def squares_and_errors(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The squared distances, and the errors in predicting each cell from the rest of its row.

        The errors are sizes in standard deviations, with a row for each column.
        """
        whitened = self.whitening.T @ numerics.centre(X, self.location).T
        errors = self._to_errors @ whitened
        return np.einsum("ij,ij->j", whitened, whitened), np.abs(errors, out=errors)

    def blame(self, X: np.ndarray) -> np.ndarray:
        return np.maximum(numerics.quadratic_parts(X, self.location, self.whitening), 0)


@dataclass
class ThinCorrelations:
    """The same for a table with few rows, whose whitening is a `numerics.ThinMatrix`."""

    location: np.ndarray
    scale: np.ndarray
    directions: np.ndarray
    gains: np.ndarray

    def __post_init__(self) -> None:
        # The inverse covariance stretches each direction twice.
        self._gains_twice = (1 + self.gains) ** 2 - 1
        self._error_scale = np.sqrt(1 + self._gains_twice @ self.directions**2)

    def distances(self, X: np.ndarray) -> np.ndarray:
        return np.sqrt(self.squares_and_errors(X)[0])

    def squares_and_errors(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        scaled, errors = self._scaled_and_residuals(X)
        squares = np.einsum("ij,ij->i", scaled, errors)
        errors /= self._error_scale
        return squares, np.abs(errors, out=errors).T

    def blame(self, X: np.ndarray) -> np.ndarray:
        return np.maximum(np.multiply(*self._scaled_and_residuals(X)), 0)

    def _scaled_and_residuals(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The scaled rows, and their product with the inverse covariance in those units."""
        scaled = numerics.standardise(X, self.location, self.scale)
        residuals = (scaled @ self.directions.T * self._gains_twice) @ self.directions
        residuals += scaled
        return scaled, residuals


def fit_correlations(X: np.ndarray, robust: bool) -> Correlations | ThinCorrelations:
    location, whitening = ellipsoid(X, robust)
    if isinstance(whitening, numerics.ThinMatrix):
        return ThinCorrelations(location, *whitening)
    return Correlations(location, whitening)


def restore_correlations(fields: dict[str, np.ndarray]) -> Correlations | ThinCorrelations:
    return Correlations(**fields) if "whitening" in fields else ThinCorrelations(**fields)

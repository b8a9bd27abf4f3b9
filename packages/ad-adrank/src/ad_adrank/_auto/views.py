"""The ways in which `auto` measures how far out a row is.

Each view's fields are plain arrays and numbers, and are its saved state.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ad_adrank._auto.neighbours import References
from ad_classic.compiling import checked
from ad_core import numerics
from ad_pca import Mahalanobis

# A column can be constant among the trusted rows alone (a flag, a mostly zero amount). This share
# of its overall spread keeps a common second value from looking impossible.
_OVERALL_SHARE = 0.05
_CLIP = 10.0
# One reference in this many is tried first, where only a long distance would count.
_FIRST_LOOK = 8


@dataclass
class Correlations:
    """Mahalanobis distance. It sees broken relations between columns, and grows without bound."""

    location: np.ndarray
    whitening: np.ndarray

    @classmethod
    def fit(cls, X: np.ndarray, robust: bool) -> Correlations:
        fitted = Mahalanobis(robust=robust, n_jobs=1).fit(X)
        return cls(fitted.location_, fitted.whitening_)

    def distances(self, X: np.ndarray) -> np.ndarray:
        return np.sqrt(numerics.squared_distances(X, self.location, self.whitening))

    def blame(self, X: np.ndarray) -> np.ndarray:
        return np.maximum(numerics.quadratic_parts(X, self.location, self.whitening), 0)


@dataclass
class Neighbours:
    """Mean Manhattan distance to the nearest k references, in units of the columns' spread.

    It follows any shape. Untrusted rows are no references, so they cannot vouch for each other.
    """

    centre: np.ndarray
    scale: np.ndarray
    references: np.ndarray
    k: int

    @classmethod
    def fit(cls, sample: np.ndarray, trusted: np.ndarray, n_references: int, k: int) -> Neighbours:
        centre = np.median(sample, axis=0)
        deviations = np.abs(sample - centre)
        # One absurd value must not set the scale, and so silence its column.
        limit = _CLIP * np.percentile(deviations, 99, axis=0)
        deviations = np.minimum(deviations, np.where(limit > 0, limit, np.inf))
        spread = deviations[trusted].mean(axis=0) + _OVERALL_SHARE * deviations.mean(axis=0)
        scale = numerics.usable_scale(spread, centre)
        references = numerics.standardise(sample[trusted][:n_references], centre, scale)
        return cls(centre, scale, references, k)

    @classmethod
    def unscaled(cls, references: np.ndarray, k: int) -> Neighbours:
        """For columns that are on one scale already."""
        width = references.shape[1]
        return cls(np.zeros(width), np.ones(width), references, k)

    def __post_init__(self) -> None:
        rows = checked(self.references, (max(1, len(self.references)), len(self.centre)))
        self._search = References(rows, self.k)
        few = rows[::_FIRST_LOOK]
        self._first_look = References(few, self.k) if len(few) > self.k else self._search

    def distances(self, X: np.ndarray) -> np.ndarray:
        return self._search.mean_distance(self._standardise(X))

    def distances_beyond(self, X: np.ndarray, limit: float, bounds: np.ndarray) -> np.ndarray:
        """The distances over ``limit``. The others may be too long, but are still within it.

        Only the rows whose known upper ``bounds`` pass the limit are searched.
        """
        distances = bounds.copy()
        for search in (self._first_look, self._search):
            unsettled = np.flatnonzero(distances > limit)
            distances[unsettled] = search.mean_distance(self._standardise(X[unsettled]))
        return distances

    def bounds_from(self, part: Neighbours, distances: np.ndarray) -> np.ndarray:
        """Upper bounds on the distances, from those of a view of part of the same references."""
        if len(part.references) <= self.k:
            return np.full(len(distances), np.inf)
        return distances * float(np.max(part.scale / self.scale))

    def blame(self, X: np.ndarray) -> np.ndarray:
        return self._search.mean_gaps(self._standardise(X)) ** 2

    def _standardise(self, X: np.ndarray) -> np.ndarray:
        return numerics.standardise(X, checked(self.centre, X.shape[1:]), self.scale)

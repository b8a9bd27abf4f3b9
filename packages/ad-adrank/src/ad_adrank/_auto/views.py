"""The ways in which `auto` measures how far out a row is.

Each view's fields are plain arrays and numbers, and are its saved state.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from ad_adrank._auto.neighbours import References
from ad_classic.compiling import kernel, read_only
from ad_core import numerics
from ad_pca import Mahalanobis

# A column can be constant among the trusted rows alone (a flag, a mostly zero amount). This share
# of its overall spread keeps a common second value from looking impossible.
_OVERALL_SHARE = 0.05
_CLIP = 10.0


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
class Ranks:
    """Distance to other rows, each value replaced by the normal quantile of its rank.

    No column's units, skew or wild values matter here, so it sees rows that are fairly rare in
    several columns at once.
    """

    ordered: np.ndarray
    references: np.ndarray
    k: int

    @classmethod
    def fit(cls, sample: np.ndarray, references: np.ndarray, k: int) -> Ranks:
        ordered = numerics.rank_reference(sample, len(sample))
        return cls(ordered, _normal_scores(references, ordered).astype(np.float32), k)

    def __post_init__(self) -> None:
        self._search = References(self.references, self.k)

    def distances(self, X: np.ndarray) -> np.ndarray:
        return self._search.mean_distance(_normal_scores(X, self.ordered))

    def blame(self, X: np.ndarray) -> np.ndarray:
        return self._search.mean_gaps(_normal_scores(X, self.ordered)) ** 2


def _normal_scores(X: np.ndarray, ordered: np.ndarray) -> np.ndarray:
    size = ordered.shape[1]
    # Ranks come in halves, so a table of quantiles serves. Its ends, for values out of range, are
    # half a rank inside 0 and 1.
    quantiles = ndtri((np.arange(2 * size + 1) + 1) / (2 * size + 2))
    if X.shape[1] != len(ordered) or not size:  # the kernel checks no bounds
        raise ValueError("This detector's state is damaged: its arrays do not fit together.")
    halves = np.zeros((2, *X.T.shape), np.uint32)
    _count_below(read_only(X.T), read_only(ordered), halves[0], halves[1])
    scores: np.ndarray = quantiles.take(halves[0] + halves[1]).T
    return scores


@kernel
def _count_below(
    columns: np.ndarray, ordered: np.ndarray, below: np.ndarray, not_above: np.ndarray
) -> None:
    """Both of `np.searchsorted`'s answers, added to zeros, for each value of each column.

    All of a column's searches advance a level at a time, without branches, so their loads overlap.
    """
    for j in range(len(columns)):
        values, edges, left, right = columns[j], ordered[j], below[j], not_above[j]
        remaining = len(edges)
        while remaining:
            step = max(remaining // 2, 1)
            probe = np.uint64(step - 1)
            for i in range(len(values)):
                left[i] += step * (edges[left[i] + probe] < values[i])
                right[i] += step * (edges[right[i] + probe] <= values[i])
            remaining -= step


@dataclass
class Neighbours:
    """Distance to the nearest trusted rows, in units of their spread.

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

    def __post_init__(self) -> None:
        self._search = References(self.references, self.k)

    def distances(self, X: np.ndarray) -> np.ndarray:
        return self._search.mean_distance(numerics.standardise(X, self.centre, self.scale))

    def blame(self, X: np.ndarray) -> np.ndarray:
        return self._search.mean_gaps(numerics.standardise(X, self.centre, self.scale)) ** 2

"""What held for every training row, and a base class that scores departures from it.

Trees, ranks and histograms cannot tell far from very far, and no classic method cares that a
constant column has moved. The term added here is zero for every training row, so the training
scores stay those of the published method.
"""

from __future__ import annotations

import copy
from typing import ClassVar

import numpy as np
from numba import uint64

from ad_classic._blocks import over_blocks
from ad_classic.compiling import checked, kernel, read_only
from ad_core import UnsupervisedDetector, thresholds
from ad_core.numerics import usable_scale

# Twin columns have disagreed by one unit when they differ by this share of their range.
_TWIN_UNIT = 1e-3


class DomainDetector(UnsupervisedDetector):
    """A detector that also scores a new row for breaking what held in all training rows.

    A subclass writes `_fit_method`, `_prepare_method` and `_method_score`.

    Attributes
    ----------
    low_, high_ : each column's least and greatest training value.
    twins_ : pairs of columns that were equal in every training row.
    score_span_ : the range of the training scores, which is what one unit of departure adds.
    """

    #: The method measures distances, so it sees for itself how far out of range a value is.
    _sees_distance: ClassVar[bool] = False

    def _fit_method(self, X: np.ndarray) -> np.ndarray:
        """Fit the published method, ready it for scoring, and return its training scores."""
        raise NotImplementedError

    def _prepare_method(self) -> None:
        """Ready the published method for scoring, from the fitted attributes."""
        raise NotImplementedError

    def _method_score(self, X: np.ndarray) -> np.ndarray:
        """The published method's scores."""
        raise NotImplementedError

    def _hidden_method_scores(self, X: np.ndarray, hidden: np.ndarray) -> np.ndarray | None:
        """About what the method would score these training rows without them, or None to refit."""
        return None

    def _fit(self, X: np.ndarray) -> np.ndarray:
        X = read_only(X)
        self.low_, self.high_, self.twins_ = _survey(X, self.n_jobs)
        self._prepare_domain()
        scores = self._fit_method(X)
        self.score_span_ = float(np.ptp(scores)) or 1.0
        return scores

    def _prepare(self) -> None:
        self._prepare_domain()
        self._prepare_method()

    def _prepare_domain(self) -> None:
        width = self.n_features_in_
        low, high = checked(self.low_, (width,)), checked(self.high_, (width,))
        self._twins = checked(self.twins_, (len(self.twins_), 2), below=width)
        # A constant column gets a small unit, so that any real change in it is large.
        self._limits = np.array([low, high, usable_scale(high - low, low)])
        if self._sees_distance:
            self._limits[:2, low < high] = [[-np.inf], [np.inf]]
        self._can_depart = bool(len(self._twins) or np.isfinite(self._limits[0]).any())

    def _score(self, X: np.ndarray) -> np.ndarray:
        X = read_only(X)
        return self._with_departures(X, self._method_score(X))

    def _with_departures(self, X: np.ndarray, scores: np.ndarray) -> np.ndarray:
        return scores + self.score_span_ * self._departures(X)[:, 0]

    def _hidden_scores(self, X: np.ndarray, hidden: np.ndarray) -> np.ndarray:
        scores = self._hidden_method_scores(read_only(X), hidden)
        if scores is None:
            return super()._hidden_scores(X, hidden)
        others = copy.copy(self)
        others.low_, others.high_, others.twins_ = _survey(read_only(X), self.n_jobs, hidden)
        others._prepare_domain()
        return others._with_departures(read_only(X[hidden]), scores)

    def _auto_threshold(self, scores: np.ndarray) -> float:
        if not self._sees_distance:
            return thresholds.tail_threshold(scores)
        # Distances go as density ** (-1 / columns), so on narrow tables even noise has a long tail.
        return thresholds.tail_threshold(scores, reach=3 + 16 / self.n_features_in_)

    def _has_few_rows(self, n_rows: int, n_columns: int) -> bool:
        """None of these learns a covariance, so enough rows need only span each column's range."""
        return n_rows <= max(4096, 20 * n_columns) and super()._has_few_rows(n_rows, n_columns)

    def _departures(self, X: np.ndarray, by_column: bool = False) -> np.ndarray:
        """log(1 + units out of range), for each column or summed into one."""
        departures = np.zeros((len(X), X.shape[1] if by_column else 1))
        if self._can_depart:
            _add_departures(X, self._limits, self._twins, departures)
        return departures


def _survey(
    X: np.ndarray, n_jobs: int | None, hidden: np.ndarray | slice = slice(0)
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each column's least and greatest value, and the pairs of equal columns."""
    is_hidden = np.zeros(len(X), np.bool_)
    is_hidden[hidden] = True
    origin = X[is_hidden.argmin()]

    def scan(rows: slice) -> np.ndarray:
        found = np.array([origin, origin, np.zeros(X.shape[1])])
        _scan(X, rows.start, rows.stop, is_hidden, origin, *found)
        return found

    parts = np.array(over_blocks(scan, X.shape, 1 + X.shape[1] / 4, n_jobs))
    low, high = parts[:, 0].min(axis=0), parts[:, 1].max(axis=0)
    checksums = parts[:, 2].sum(axis=0)
    if np.diff(np.sort(checksums)).all():
        return low, high, np.empty((0, 2), np.intp)

    order = np.lexsort((checksums, high, low))
    a, b = order[:-1], order[1:]
    alike = (checksums[a] == checksums[b]) & (low[a] == low[b]) & (low[a] < high[a])
    pairs = np.column_stack([a[alike], b[alike]])
    if len(pairs):

        def compare(rows: slice) -> np.ndarray:
            is_equal = X[rows].take(pairs[:, 0], 1) == X[rows].take(pairs[:, 1], 1)
            is_equal[is_hidden[rows]] = True
            return is_equal.all(axis=0)

        pairs = pairs[np.all(over_blocks(compare, X.shape, 5 * len(pairs), n_jobs), axis=0)]
    return low, high, pairs


@kernel
def _scan(
    X: np.ndarray,
    start: int,
    stop: int,
    is_hidden: np.ndarray,
    origin: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    checksums: np.ndarray,
) -> None:
    for r in range(start, stop):
        if is_hidden[r]:
            continue
        # With a random-looking weight for each row, only equal columns get equal checksums.
        mixed = uint64(r) * uint64(0x9E3779B97F4A7C15)
        weight = float(np.int32((mixed ^ (mixed >> uint64(29))) * mixed >> uint64(34)))
        for j in range(X.shape[1]):
            x = X[uint64(r), j]
            low[j], high[j] = min(x, low[j]), max(x, high[j])
            checksums[j] += weight * (x - origin[j])


@kernel
def _add_departures(
    X: np.ndarray, limits: np.ndarray, twins: np.ndarray, departures: np.ndarray
) -> None:
    last = departures.shape[1] - 1
    for r in range(len(X)):
        for j in range(X.shape[1]):
            gap = max(limits[0, j] - X[r, j], X[r, j] - limits[1, j])
            if gap > 0:
                departures[r, min(j, last)] += np.log1p(min(gap / limits[2, j], 1e300))
        for pair in range(len(twins)):
            a, b = twins[pair, 0], twins[pair, 1]
            if X[r, a] != X[r, b]:
                gap = abs(X[r, a] - X[r, b]) / _TWIN_UNIT
                half = np.log1p(min(gap / limits[2, a], 1e300)) / 2
                departures[r, min(a, last)] += half
                departures[r, min(b, last)] += half

"""The principal component classifier of Shyu et al. (2003)."""

from __future__ import annotations

import copy
import math
from typing import Any, NamedTuple

import numpy as np

from ad_core import UnsupervisedDetector, numerics, params

# A threshold of zero (nearly all kept rows are equal) would turn rounding into anomalies.
_SMALLEST_THRESHOLD = 1e-6
# Distances this close differ by rounding, which must not choose the rows to trim.
_TIE = 1e-6
# Subtracting the trimmed rows' sums costs two digits at most, while each column keeps this share of
# its variance and has its mean within this many deviations of zero.
_LEAST_REST, _MOST_OFFSET = 0.05, 1000


class Deviations(NamedTuple):
    """For each row: ``major`` grows with extreme values, ``minor`` with broken correlations."""

    major: np.ndarray
    minor: np.ndarray


class RobustPCC(UnsupervisedDetector):
    """Two tests on principal components: one for extreme values, one for broken correlations.

    Works on correlated columns with few anomalies. Fails on a move along the middle components,
    which neither test looks at, and when anomalies far outnumber the trimmed share.

    A row's deviation in a group of components is the sum of its squared projections, each over its
    eigenvalue. The score is the larger of deviation / threshold over the two groups, so "auto"
    flags scores above 1. ``explain`` is exact: it splits the deciding deviation among the columns,
    and its rows add up to the scores.

    After under 100 rows, or under ten for each column, the threshold is raised to hold for later
    rows. Columns are standardised before trimming, so one absurd value shrinks the rest of its
    column; robust ``mahalanobis`` has no such weakness. If only some of the directions without
    variance are major, each counts in part, since they have no order.

    Parameters
    ----------
    trim_fraction : the share of rows, farthest by Mahalanobis distance, left out of the fit.
    major_variance : the major components are the fewest that hold this share of the variance.
    minor_eigenvalue : components below it are minor. If there are none, there is no minor test.
    false_alarm_rate : the share of ordinary rows that the two tests together should flag. None
        puts each threshold at the published 98.99th percentile, which aims at 2%.
    contamination : a share of rows to flag instead, or "auto" for the two tests.
    n_jobs : threads; every core by default.

    Attributes
    ----------
    trimmed_rows_ : the training rows left out, in row order.
    eigenvalues_, eigenvectors_ : of the kept rows, standardised by the whole table's scales.
    n_major_, n_minor_ : the number of components in each group.
    deviation_thresholds_ : the major threshold, then the minor one if there is a minor test.

    Examples
    --------
    >>> x = np.linspace(-1, 1, 200)
    >>> detector = RobustPCC().fit(np.c_[x, x + 0.1 * np.cos(40 * x)])
    >>> major, minor = detector.deviations([[3, 3], [0.5, -0.5]])
    >>> major.round(), minor.round()
    (array([27.,  0.]), array([  0., 203.]))
    """

    waived_checks = {  # noqa: RUF012
        "gaussian_noise": "its thresholds are percentiles, so 1% of any table fails each test, "
        "and the trimmed rows come on top",
    }
    accepts_any_array = True
    max_block_rows = 2**15
    min_parallel_cells = numerics.MIN_PARALLEL_CELLS

    def __init__(
        self,
        trim_fraction: float = 0.005,
        major_variance: float = 0.5,
        minor_eigenvalue: float = 0.2,
        false_alarm_rate: float | None = None,
        contamination: float | str = "auto",
        n_jobs: int | None = -1,
    ) -> None:
        self.trim_fraction = trim_fraction
        self.major_variance = major_variance
        self.minor_eigenvalue = minor_eigenvalue
        self.false_alarm_rate = false_alarm_rate
        self.contamination = contamination
        self.n_jobs = n_jobs

    def deviations(self, X: Any) -> Deviations:
        """Each row's major and minor deviation; the minor is 0 when there is no minor test."""
        major, *minor = self._deviations(self._check_new_rows(X))
        return Deviations(major, minor[0] if minor else np.zeros(len(major)))

    def _check_parameters(self) -> None:
        params.check_number("trim_fraction", self.trim_fraction, at_least=0, below=0.5)
        params.check_number("major_variance", self.major_variance, above=0, at_most=1)
        params.check_number("minor_eigenvalue", self.minor_eigenvalue, at_least=0)
        if self.false_alarm_rate is not None:
            params.check_number("false_alarm_rate", self.false_alarm_rate, above=0, below=1)

    def _fit(self, X: np.ndarray) -> np.ndarray:
        if numerics.is_thin(*X.shape):
            mean, self.scale_ = numerics.mean_and_scale(X, self.n_jobs)
            self.trimmed_rows_ = self._farthest(X, mean, None)
            self.eigenvectors_ = self._fit_span(X).eigenvectors()
        else:
            self._fit_covariance(X)
        self._count_components()
        self._prepare()
        return self._set_thresholds(self._deviations(X))

    def _fit_covariance(self, X: np.ndarray) -> None:
        mean, self.scale_, covariance = numerics.standardised_moments(X, self.n_jobs)
        self.trimmed_rows_ = self._farthest(X, mean, covariance)
        self.location_, covariance = self._kept_moments(X, mean, covariance)
        n_kept = len(X) - len(self.trimmed_rows_)
        self.eigenvalues_, self.eigenvectors_ = numerics.floored_eigh(covariance, n_kept)

    def _kept_moments(
        self, X: np.ndarray, mean: np.ndarray, covariance: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The mean and covariance less the trimmed rows: by subtraction, where that is precise."""
        trimmed = numerics.standardise(X[self.trimmed_rows_], mean, self.scale_)
        n_kept, variances = len(X) - len(trimmed), covariance.diagonal()
        shift = trimmed.sum(axis=0) / n_kept
        rest = (len(X) - 1) * covariance - trimmed.T @ trimmed - n_kept * np.outer(shift, shift)
        rest /= max(n_kept - 1, 1)
        is_near_zero = (np.abs(mean) < _MOST_OFFSET * self.scale_) | (variances == 0)
        if np.all(is_near_zero & (rest.diagonal() >= _LEAST_REST * variances)):
            return mean - shift * self.scale_, rest
        kept = np.ones(len(X), dtype=bool)
        kept[self.trimmed_rows_] = False
        return numerics.moments_in_units(X, self.scale_, kept, self.n_jobs)

    def _fit_span(self, X: np.ndarray) -> numerics.RowSpan:
        kept = np.delete(X, self.trimmed_rows_, axis=0)
        self.location_ = numerics.mean_and_scale(kept, self.n_jobs)[0]
        Z = numerics.standardise(kept, self.location_, self.scale_)
        span = numerics.RowSpan(Z, will_divide=True)
        self.eigenvalues_ = span.eigenvalues
        return span

    def _count_components(self) -> None:
        variance = np.cumsum(self.eigenvalues_)
        self.n_major_ = int(np.searchsorted(variance, self.major_variance * variance[-1])) + 1
        self.n_minor_ = int(np.sum(self.eigenvalues_ < self.minor_eigenvalue))

    def _set_thresholds(self, deviations: np.ndarray) -> np.ndarray:
        """Learn them from the training rows' deviations, and turn those into scores."""
        self.deviation_thresholds_ = np.array([self._threshold_of(group) for group in deviations])
        deviations /= self.deviation_thresholds_[:, None]
        return np.maximum(deviations[0], deviations[-1], out=deviations[0])

    def _hidden_scores(self, X: np.ndarray, hidden: np.ndarray) -> np.ndarray:
        """A refit of a thin table trims the same rows, and needs no eigenvectors at the floor."""
        others = np.delete(np.arange(len(X)), hidden)
        trimmed = np.flatnonzero(np.isin(others, self.trimmed_rows_))
        if not numerics.is_thin(len(others) - len(trimmed), X.shape[1]):
            return super()._hidden_scores(X, hidden)
        refit, rest = copy.copy(self), X[others]
        refit.trimmed_rows_, refit.scale_ = trimmed, numerics.mean_and_scale(rest, self.n_jobs)[1]
        span = refit._fit_span(rest)
        refit._count_components()
        squares = span.squared_projections(numerics.standardise(X, refit.location_, refit.scale_))
        deviations = refit._all_tests() / span.eigenvalues @ squares
        refit._set_thresholds(deviations[:, others])
        return np.asarray(np.max(deviations[:, hidden].T / refit.deviation_thresholds_, axis=1))

    def _farthest(
        self, X: np.ndarray, mean: np.ndarray, covariance: np.ndarray | None
    ) -> np.ndarray:
        count = min(math.ceil(round(self.trim_fraction * len(X), 9)), len(X) - 2)
        if count <= 0:
            return np.empty(0, dtype=np.intp)
        if covariance is None or len(X) <= X.shape[1]:  # the rows' own span is enough
            Z = numerics.standardise(X, mean, self.scale_)
            whitened = numerics.thin_whitening(Z).apply(Z)
            distances = np.einsum("ij,ij->i", whitened, whitened)
        else:
            whitening = numerics.whitening(covariance, len(X)) / self.scale_[:, None]
            distances = numerics.squared_distances(X, mean, whitening, self.n_jobs)
        if np.ptp(distances) <= _TIE * distances.max():  # as with one row more than columns
            return np.empty(0, dtype=np.intp)
        return np.sort(numerics.largest(distances, count))

    def _threshold_of(self, deviations: np.ndarray) -> float:
        """The percentile of the kept rows' deviations, interpolated as ``np.percentile`` does."""
        rate = self.false_alarm_rate
        # Independent tests that each pass a share q of ordinary rows together pass q ** tests.
        quantile = 0.9899 if rate is None else (1 - rate) ** (1 / (2 if self.n_minor_ else 1))
        trimmed = self.trimmed_rows_
        from_top = (1 - quantile) * (len(deviations) - len(trimmed) - 1)
        top = numerics.largest(deviations, math.ceil(from_top) + 1 + len(trimmed))
        is_kept = np.ones(len(deviations), dtype=bool)  # several times quicker than np.isin
        is_kept[trimmed] = False
        top = top[is_kept[top]]
        value = float(np.interp(from_top, np.arange(len(top)), deviations[top]))
        return max(value, _SMALLEST_THRESHOLD)

    def _all_tests(self) -> np.ndarray:
        """Each test's weight on each component."""
        position = np.arange(len(self.eigenvalues_))
        major, tied = 1.0 * (position < self.n_major_), self.eigenvalues_ == self.eigenvalues_[-1]
        major[tied] = major[tied].mean()  # directions at the floor have no order, so all share
        tests = [major]
        if self.n_minor_:
            tests.append(1.0 * (position >= len(position) - self.n_minor_))
        return np.array(tests)

    def _prepare(self) -> None:
        tests = self._all_tests()
        used = tests.any(axis=0)
        basis = self.eigenvectors_ / np.sqrt(self.eigenvalues_) / self.scale_[:, None]
        self._basis = basis[:, used]
        self._tests = tests[:, used]

    def _deviations(self, X: np.ndarray) -> np.ndarray:
        return numerics.squared_distances(X, self.location_, self._basis, self.n_jobs, self._tests)

    def _ratios(self, X: np.ndarray) -> np.ndarray:
        """Deviation over threshold, a row for each test."""
        deviations = self._tests @ numerics.squared_projections(X, self.location_, self._basis)
        ratios: np.ndarray = deviations / self.deviation_thresholds_[:, None]
        return ratios

    def _score(self, X: np.ndarray) -> np.ndarray:
        scores: np.ndarray = self._ratios(X).max(axis=0)
        return scores

    def _explain(self, X: np.ndarray) -> np.ndarray:
        deciding = self._ratios(X).argmax(axis=0)
        parts = np.empty(X.shape)
        for test, threshold in enumerate(self.deviation_thresholds_):
            rows, weights = deciding == test, self._tests[test]
            basis = (self._basis * np.sqrt(weights))[:, weights > 0]
            parts[rows] = numerics.quadratic_parts(X[rows], self.location_, basis) / threshold
        return parts

    def _auto_threshold(self, scores: np.ndarray) -> float:
        return 1.0

    def _has_few_rows(self, n_rows: int, n_columns: int) -> bool:
        """The published rule stands wherever its percentiles can hold for later rows."""
        return n_rows < max(100, 10 * n_columns)

    def _held_out_threshold(self, scores: np.ndarray) -> float:
        # The fence suits distances. These scores are their squares, often along one component.
        fence, rate = super()._held_out_threshold(np.sqrt(scores)) ** 2, self.false_alarm_rate
        if rate is None or rate * len(scores) < 1:
            return fence
        return min(fence, float(np.quantile(scores, 1 - rate)))

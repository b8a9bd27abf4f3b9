"""The one-class support vector machine (Schölkopf and others, 2001)."""

from __future__ import annotations

import math

import numpy as np
from sklearn import svm

from ad_classic._blocks import over_blocks, score_distinct_rows
from ad_classic._domain import DomainDetector
from ad_classic.compiling import checked, kernel, summing_helper
from ad_core import params, thresholds
from ad_core.numerics import mean_and_scale, spread_sample, standardise
from ad_core.parallel import row_blocks

# The solver is given the whole kernel matrix, which at this size takes 2 GB.
_MOST_SAMPLES = 16_384
# Kernel values worked out at once while scoring.
_BLOCK_VALUES = 2**17
_TAYLOR = tuple(1 / math.factorial(power) for power in range(13, -1, -1))


class OneClassSVM(DomainDetector):
    """One-class SVM on standardised columns: the signed distance from a boundary round the data.

    It works when the normal rows form one compact mass. It fails when anomalies form dense groups,
    which the boundary takes in, and at its default width it is too smooth to see a thin relation.

    Up to `max_samples` rows, the solution is scikit-learn's. A larger table is solved on that many
    rows, spread evenly through it, so the time is linear in rows.

    Parameters
    ----------
    kernel : "rbf" or "linear". The usual linear form separates the data from the origin, which
        after standardising is their centre, so its scores are noise. "linear" here is the form that
        needs no origin: the smallest ball round the data (Tax and Duin, 2004).
    nu : the share of training rows left outside the boundary.
    gamma : the rbf kernel is exp(-gamma * squared distance); "auto" is 1 / columns. So is
        scikit-learn's "scale", since the columns are standardised.
    max_samples : the most rows that the solver sees. It needs 8 * max_samples**2 bytes.
    contamination, n_jobs : as for every detector.

    Examples
    --------
    >>> X = np.random.RandomState(0).normal(size=(500, 3))
    >>> OneClassSVM().fit(X).is_anomaly([[0, 1, 0], [5, -5, 5]]).tolist()
    [False, True]
    """

    waived_checks = {  # noqa: RUF012
        "broken_correlation": "The kernel is far wider than the line, whose own ends score higher.",
    }
    _sees_distance = True

    def __init__(
        self,
        kernel: str = "rbf",
        nu: float = 0.5,
        gamma: float | str = "auto",
        max_samples: int = 4096,
        contamination: float | str = "auto",
        n_jobs: int | None = -1,
    ) -> None:
        self.kernel = kernel
        self.nu = nu
        self.gamma = gamma
        self.max_samples = max_samples
        self.contamination = contamination
        self.n_jobs = n_jobs

    def _check_parameters(self) -> None:
        params.check_choice("kernel", self.kernel, ("rbf", "linear"))
        params.check_number("nu", self.nu, above=0, below=1)
        if self.gamma not in ("auto", "scale"):
            params.check_number("gamma", self.gamma, above=0)
        params.check_integer("max_samples", self.max_samples, minimum=2, maximum=_MOST_SAMPLES)

    def _fit_method(self, X: np.ndarray) -> np.ndarray:
        self.mean_, self.scale_ = mean_and_scale(X, self.n_jobs)
        self.gamma_ = 1 / X.shape[1] if isinstance(self.gamma, str) else float(self.gamma)
        sample = standardise(spread_sample(X, self.max_samples), self.mean_, self.scale_)
        gram = self._gram(sample)
        solver = svm.OneClassSVM(kernel="precomputed", nu=self.nu, gamma=1.0, tol=1e-3).fit(gram)

        # Each sampled row stands for this many, which keeps the scores on the exact ones' scale.
        stands_for = len(X) / len(sample)
        self.support_vectors_ = sample[solver.support_]
        self.weights_ = stands_for * solver.dual_coef_[0]
        self.boundary_ = -stands_for * float(solver.intercept_[0])
        self._prepare_method()
        if len(sample) == len(X):
            weights = np.zeros(len(X))
            weights[solver.support_] = self.weights_
            return self.boundary_ - gram @ weights
        del gram
        row_cost = len(self._weights) * (1 + X.shape[1] / 20) + 2 * X.shape[1]
        return score_distinct_rows(self._method_score, X, row_cost, self.n_jobs)

    def _gram(self, Z: np.ndarray) -> np.ndarray:
        """The kernel matrix. By matrix products it is far cheaper than libsvm's own."""
        left, right = _left_factor(Z), _right_factor(Z, self.gamma_)
        gram = np.empty((len(Z), len(Z)))

        def fill(rows: slice) -> None:
            np.matmul(left[rows], right.T, out=gram[rows])
            if self.kernel == "rbf":
                _exponentiate(gram[rows])

        over_blocks(fill, gram.shape, len(Z) * (1 + Z.shape[1] / 20), self.n_jobs)
        np.fill_diagonal(gram, 1 if self.kernel == "rbf" else 0)
        return gram

    def _prepare_method(self) -> None:
        vectors = checked(self.support_vectors_, (len(self.weights_), self.n_features_in_))
        self._factors, self._weights = _right_factor(vectors, self.gamma_), self.weights_
        if self.kernel == "linear":  # the sum over support vectors collapses into one
            self._factors, self._weights = (self.weights_ @ self._factors)[None], np.ones(1)

    def _method_score(self, X: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            Z = standardise(X, self.mean_, self.scale_)
        left = _left_factor(np.minimum(np.maximum(Z, -1e100, out=Z), 1e100, out=Z))
        scores = np.empty(len(X))
        for rows in row_blocks(len(X), max(_BLOCK_VALUES // len(self._weights), X.shape[1], 32)):
            values = left[rows] @ self._factors.T
            if self.kernel == "rbf":
                _exponentiate(values)
            scores[rows] = self.boundary_ - values @ self._weights
        return scores

    def _auto_threshold(self, scores: np.ndarray) -> float:
        """Set the fence on a scale of distance, where the scores neither level off nor square."""
        if self.kernel == "linear":
            return _fence_for_squares(scores)
        total = float(self.weights_.sum())
        closeness = np.clip((self.boundary_ - scores) / total, 1e-300, 1)
        fence = math.exp(-_fence_for_squares(-np.log(closeness)))
        # A training row that is far from all others is still close to itself.
        alone = min(1.05 * self.weights_.max() / total, np.percentile(closeness, 20) / 2)
        return self.boundary_ - total * max(fence, alone)

    def _held_out_threshold(self, scores: np.ndarray) -> float:
        fence = super()._held_out_threshold(scores)
        if self.kernel == "linear":
            return fence
        # Scores level off at the boundary, so a fence beyond that would never flag anything.
        return min(fence, (self.boundary_ + min(float(scores.max()), self.boundary_)) / 2)


def _fence_for_squares(squares: np.ndarray) -> float:
    lowest = float(squares.min())
    return lowest + thresholds.tail_threshold(np.sqrt(squares - lowest)) ** 2


def _left_factor(Z: np.ndarray) -> np.ndarray:
    """`_left_factor(A) @ _right_factor(B, gamma).T` is -gamma times their squared distances."""
    return np.column_stack([Z, np.einsum("ij,ij->i", Z, Z), np.ones(len(Z))])


def _right_factor(Z: np.ndarray, gamma: float) -> np.ndarray:
    return gamma * np.column_stack([2 * Z, -np.ones(len(Z)), -np.einsum("ij,ij->i", Z, Z)])


@summing_helper
def _exp_of_negative(x: float) -> float:
    x = x if x > -600.0 else -600.0  # any lower, and later products would be slow subnormals
    x = x if x < 0.0 else 0.0
    halvings = np.rint(x * 1.4426950408889634)
    rest = x - halvings * 0.6931471805599453
    series = 0.0
    for coefficient in _TAYLOR:
        series = series * rest + coefficient
    return series * np.int64((np.int32(halvings) + 1023) << 52).view(np.float64)


@kernel
def _exponentiate(values: np.ndarray) -> None:
    """exp in place, in vector registers: NumPy does that for float64 only with AVX-512."""
    for r in range(values.shape[0]):
        for c in range(values.shape[1]):
            values[r, c] = _exp_of_negative(values[r, c])

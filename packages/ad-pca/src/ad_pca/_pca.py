"""PCA reconstruction error."""

from __future__ import annotations

import copy

import numpy as np

from ad_core import UnsupervisedDetector, numerics

# Summing tails by a triangular matrix product beats a running sum up to about this width.
_NARROW = 48


class PCAReconstruction(UnsupervisedDetector):
    """How badly a row is rebuilt from its leading principal components.

    Works when columns are linearly related and anomalies break those relations. Fails on curved
    structure, and misses a row that is extreme along the first component only, which every
    reconstruction includes.

    With z the standardised row, R_k its reconstruction from k components and ev(k) their share of
    the variance, the score is the sum over k of ev(k) * |z - R_k| (Veeramachaneni et al., 2016).
    That sum is zero for a single column, which scores ``|z|`` instead. ``explain`` is exact: it
    splits each of the norms by the columns' squared residuals, and its rows add up to the scores.

    Directions without variance have no order, so each takes an equal share of a row's residual
    among them.

    Parameters
    ----------
    contamination : the share of rows to flag, or "auto" for those that stand out.
    n_jobs : threads; every core by default.

    Attributes
    ----------
    mean_, scale_ : what standardises each column.
    eigenvalues_, eigenvectors_ : of the standardised covariance, largest first, one per column.

    Examples
    --------
    >>> X = [[0, 0.1], [1, 0.9], [2, 2.1], [3, 2.9], [4, 4.1]]
    >>> PCAReconstruction().fit(X).anomaly_score([[3, 3], [3, 1]]).round(2)
    array([0.01, 1.01])
    """

    accepts_any_array = True
    max_block_rows = 2**15
    min_parallel_cells = numerics.MIN_PARALLEL_CELLS

    def _fit(self, X: np.ndarray) -> None:
        if numerics.is_thin(*X.shape):
            self.eigenvectors_ = self._fit_span(X).eigenvectors()
        else:
            self.mean_, self.scale_, covariance = numerics.standardised_moments(X, self.n_jobs)
            self.eigenvalues_, self.eigenvectors_ = numerics.floored_eigh(covariance)

    def _fit_span(self, X: np.ndarray) -> numerics.RowSpan:
        self.mean_, self.scale_ = numerics.mean_and_scale(X, self.n_jobs)
        span = numerics.RowSpan(numerics.standardise(X, self.mean_, self.scale_))
        self.eigenvalues_ = span.eigenvalues
        return span

    def _hidden_scores(self, X: np.ndarray, hidden: np.ndarray) -> np.ndarray:
        """A refit, less its training scores and any eigenvectors without variance."""
        refit, rest = copy.copy(self), np.delete(X, hidden, axis=0)
        if not numerics.is_thin(*rest.shape):
            refit._fit(rest)
            refit._prepare()
            return refit._score(X[hidden])
        span = refit._fit_span(rest)
        refit._prepare()
        Z = numerics.standardise(X[hidden], refit.mean_, refit.scale_)
        return refit._sum_of_norms(span.squared_projections(Z)[1:])

    def _prepare(self) -> None:
        # The residual after k components is the part along components k+1..d, so the first
        # component is never needed, and the last term of the sum is zero.
        shares = np.cumsum(self.eigenvalues_) / self.eigenvalues_.sum()
        single = len(shares) == 1
        self._weights = shares if single else shares[:-1]
        count = len(self._weights)
        # Directions at the floor have no order, so each is given an equal share of the residual
        # among them. Their terms then add up to a multiple of the first.
        tied = min(int(np.sum(self.eigenvalues_ == self.eigenvalues_[-1])), count)
        terms = self._weights[-tied:]
        terms[0], terms[1:] = terms @ np.sqrt(np.arange(tied, 0, -1) / tied), 0
        self._tails = np.triu(np.ones((count, count))) if count <= _NARROW else None

    def _projections(self, X: np.ndarray) -> np.ndarray:
        """The standardised rows along the components after the first, a row per component."""
        directions = self._directions()
        # Scale whichever is smaller. Keeping scaled components would double a wide model's size.
        if len(X) < directions.shape[1]:
            return np.asarray(directions.T @ numerics.standardise(X, self.mean_, self.scale_).T)
        return numerics.projections(X, self.mean_, directions / self.scale_[:, None])

    def _directions(self) -> np.ndarray:
        directions: np.ndarray = self.eigenvectors_[:, -len(self._weights) :]
        return directions

    def _score(self, X: np.ndarray) -> np.ndarray:
        squares = self._projections(X)
        squares *= squares
        return self._sum_of_norms(squares)

    def _sum_of_norms(self, squares: np.ndarray) -> np.ndarray:
        if self._tails is not None:
            squares = self._tails @ squares
        elif squares.shape[1] < 128:
            squares = np.cumsum(squares[::-1], axis=0)[::-1]
        else:  # cumsum walks down one column at a time; this adds whole rows
            for k in range(len(squares) - 2, -1, -1):
                squares[k] += squares[k + 1]
        scores: np.ndarray = self._weights @ np.sqrt(squares, out=squares)
        return scores

    def _explain(self, X: np.ndarray) -> np.ndarray:
        projections = self._projections(X).T
        norms = np.sqrt(np.cumsum(projections[:, ::-1] ** 2, axis=1)[:, ::-1])
        factors = np.divide(self._weights, norms, out=np.zeros_like(norms), where=norms > 0)
        residual, parts = np.zeros(X.shape), np.zeros(X.shape)
        directions = self._directions()
        for k in reversed(range(len(self._weights))):
            residual += projections[:, k, None] * directions[:, k]
            parts += factors[:, k, None] * residual**2
        return parts

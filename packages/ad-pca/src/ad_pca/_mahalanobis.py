"""Mahalanobis distance, plain and robust."""

from __future__ import annotations

import numpy as np

from ad_core import UnsupervisedDetector, numerics, params

from ._covariance import ellipsoid


class Mahalanobis(UnsupervisedDetector):
    """A row's distance from the centre, in units of the data's own spread and correlations.

    Works when the ordinary rows form one roughly elliptical cloud. Fails when they form several,
    and, unless ``robust``, when anomalies are numerous enough to stretch the cloud over themselves.

    A move along a direction that had no variance scores very high, but finite. ``explain`` is
    exact: a row's parts add up to its score, and a part is negative where a column's value makes
    the others less surprising.

    The robust estimate differs from scikit-learn's ``MinCovDet``. It starts from the column
    medians, fits on a sample of 3,000 to 10,000 rows, and trusts at least five rows per column.
    Values are clipped for the fit, so that one absurd value hides no other anomaly. 1% of the
    overall covariance is mixed in, since the trusted rows often agree exactly in a column.

    Parameters
    ----------
    robust : estimate the centre and covariance from the most concentrated rows alone, by the
        concentration steps of Rousseeuw and Van Driessen (1999). It uses no randomness.
    support_fraction : the share of rows that the robust estimate trusts, from 0.5 to 1.
    contamination : the share of rows to flag, or "auto" for those that stand out.
    n_jobs : threads; every core by default.

    Attributes
    ----------
    location_ : the centre.
    whitening_ : the score is the length of ``(x - location_) @ whitening_``.

    Examples
    --------
    >>> X = [[0, 0.1], [1, 0.9], [2, 2.1], [3, 2.9], [4, 4.1]]
    >>> Mahalanobis().fit(X).anomaly_score([[3, 3], [3, 1]]).round(1)
    array([ 0.7, 18.5])
    """

    accepts_any_array = True
    max_block_rows = 2**15
    min_parallel_cells = numerics.MIN_PARALLEL_CELLS

    def __init__(
        self,
        robust: bool = False,
        support_fraction: float = 0.75,
        contamination: float | str = "auto",
        n_jobs: int | None = -1,
    ) -> None:
        self.robust = robust
        self.support_fraction = support_fraction
        self.contamination = contamination
        self.n_jobs = n_jobs

    def _check_parameters(self) -> None:
        params.check_flag("robust", self.robust)
        params.check_number("support_fraction", self.support_fraction, at_least=0.5, at_most=1)

    def _fit(self, X: np.ndarray) -> None:
        self.location_, whitening = ellipsoid(X, self.robust, self.support_fraction, self.n_jobs)
        self.whitening_ = whitening if isinstance(whitening, np.ndarray) else whitening.dense()

    def _score(self, X: np.ndarray) -> np.ndarray:
        whitened = numerics.projections(X, self.location_, self.whitening_)
        squares: np.ndarray = np.einsum("ij,ij->j", whitened, whitened)
        return np.sqrt(squares, out=squares)

    def _has_few_rows(self, n_rows: int, n_columns: int) -> bool:
        """After thousands of rows, the threshold leaves room for a shift of two deviations."""
        is_many = n_rows > max(4096, 0.7 * n_columns**1.5)
        return not is_many and super()._has_few_rows(n_rows, n_columns)

    def _explain(self, X: np.ndarray) -> np.ndarray:
        parts = numerics.quadratic_parts(X, self.location_, self.whitening_)
        scores = self._score(X)[:, None]
        return np.divide(parts, scores, out=parts, where=scores > 0)

"""Which principal components the anomalies live in."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ad_core import numerics

from ._pca import PCAReconstruction


class EigenvalueDecrease(NamedTuple):
    """Eigenvalues of the standardised table, largest first, with and without the flagged rows."""

    before: np.ndarray
    after: np.ndarray

    @property
    def relative_fall(self) -> np.ndarray:
        """Each eigenvalue's fall as a share of its first value; negative where it rose."""
        fall: np.ndarray = 1 - self.after / self.before
        return fall

    def largest(self, count: int = 3) -> np.ndarray:
        """The positions of the ``count`` eigenvalues that fell most, among all the eigenvalues."""
        return np.argsort(-self.relative_fall, kind="stable")[:count]


def eigenvalue_decrease(X: Any, is_anomaly: Any) -> EigenvalueDecrease:
    """Compare the eigenvalues of ``X`` before and after removing the rows flagged in a mask.

    A fall in the first eigenvalues points to extreme values; in the last, to broken correlations.
    Both spectra use the whole table's scales.

    >>> x = np.linspace(-1, 1, 100)
    >>> X = np.r_[np.c_[x, x + 0.01 * np.cos(50 * x)], [[0.5, -0.5]]]
    >>> eigenvalue_decrease(X, np.arange(101) == 100).largest(1)
    array([1])
    """
    whole = PCAReconstruction().fit(X)
    flags = np.asarray(is_anomaly)
    if flags.shape != whole.train_scores_.shape or not np.isin(flags, (0, 1)).all():
        raise ValueError(
            "is_anomaly must hold True or False for each row of X, as is_anomaly gives."
        )
    kept = np.asarray(X, dtype=np.float64)[flags == 0]
    if len(kept) < 2:
        raise ValueError("is_anomaly must leave at least two rows unflagged.")
    _, covariance = numerics.moments_in_units(kept, whole.scale_)
    return EigenvalueDecrease(whole.eigenvalues_, numerics.floored_eigh(covariance)[0])

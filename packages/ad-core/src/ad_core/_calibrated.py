"""Conformal p-values for any table detector."""

from __future__ import annotations

import math
import warnings
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, OutlierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_random_state

from . import params, thresholds
from ._by_name import create
from ._validation import check_known
from .classifiers import seeded_clone


class Calibrated(OutlierMixin, BaseEstimator):
    """Turn a table detector's scores into p-values, and flag rows at a stated false-alarm rate.

    The guarantee needs the rows given to ``fit`` and the later normal rows to be exchangeable:
    drawn independently from one distribution, say. It fails under drift, and for time series.
    Anomalies among the fitted rows cost detections, but raise no false alarms. The rate is a mean
    over fits: one fit with m calibration rows is off by about ``sqrt(rate / m)``.

    This is split conformal prediction (Bates et al., 2023). A copy of the detector is fitted on
    some rows, and scores the m others. A later row's p-value is (1 + the number of those that
    score at least as high) / (m + 1), so none is below 1 / (m + 1).

    Parameters
    ----------
    detector : a registered name, or an estimator with ``score_samples``, such as a pipeline that
        ends in a detector. It is left unfitted.
    false_alarm_rate : ``is_anomaly`` flags the rows whose p-value is at most this.
    calibration_share : the share of the normal rows that is kept from the detector.
    random_state : seeds the split, and the detector unless that has a seed of its own.

    Attributes
    ----------
    detector_ : the fitted copy.
    calibration_scores_ : its scores for the rows kept from it, sorted.
    threshold_ : the score above which the p-value is at most ``false_alarm_rate``.

    Examples
    --------
    >>> from sklearn.covariance import EllipticEnvelope
    >>> X = np.random.RandomState(0).normal(size=(1998, 2))
    >>> calibrated = Calibrated(EllipticEnvelope(), random_state=0).fit(X)
    >>> calibrated.p_values([[0, 0], [9, 0]]).round(3).tolist()[1]
    0.001
    >>> calibrated.discoveries([[0, 0], [9, 0]], fdr=0.1).tolist()
    [False, True]
    """

    def __init__(
        self,
        detector: Any = "auto",
        false_alarm_rate: float = 0.01,
        calibration_share: float = 0.5,
        random_state: Any = None,
    ) -> None:
        self.detector = detector
        self.false_alarm_rate = false_alarm_rate
        self.calibration_share = calibration_share
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Calibrated:
        """Learn from normal rows. Those that ``y`` marks with 1 only teach a labelled detector."""
        self.__dict__.pop("threshold_", None)  # a failed fit must not pass for the one before
        params.check_number("false_alarm_rate", self.false_alarm_rate, above=0, below=1)
        params.check_number("calibration_share", self.calibration_share, above=0, below=1)
        params.check_seed(self.random_state)
        random = check_random_state(self.random_state)
        detector, kind = self._unfitted(random)

        known = np.zeros(len(X), dtype=bool)
        if kind == "labelled" or (y is not None and np.any(y)):
            known = check_known(y, len(X), type(self).__name__)
        normal = random.permutation(np.flatnonzero(~known))
        if len(normal) < 2:
            raise ValueError(
                f"Calibrated needs at least 2 normal rows, but found {len(normal)} sample(s)."
            )
        size = min(max(round(self.calibration_share * len(normal)), 1), len(normal) - 1)
        is_fitted = ~known | (kind == "labelled")
        is_fitted[normal[:size]] = False
        fitted = np.flatnonzero(is_fitted)
        detector.fit(_take(X, fitted), known[fitted].astype(int) if kind == "labelled" else None)

        self.detector_ = detector
        self.calibration_scores_ = np.sort(self._scores(_take(X, np.sort(normal[:size]))))
        allowed = math.floor(round(self.false_alarm_rate * (size + 1), 9))
        if not allowed:
            warnings.warn(
                f"With {size} calibration rows no p-value is below {1 / (size + 1):.3g}, so "
                f"is_anomaly flags nothing at a false_alarm_rate of {self.false_alarm_rate}. "
                f"That takes {math.ceil(1 / self.false_alarm_rate) - 1} calibration rows.",
                stacklevel=2,
            )
        self.threshold_ = float(self._tie_limits()[-min(allowed, size)]) if allowed else math.inf
        return self

    def anomaly_score(self, X: Any) -> np.ndarray:
        """The detector's score for each row; higher is more anomalous."""
        if not self.__sklearn_is_fitted__():
            raise NotFittedError("This Calibrated is not fitted yet: call fit first.")
        return self._scores(X)

    def p_values(self, X: Any) -> np.ndarray:
        """For each new row, the chance that a normal row would score at least as high."""
        scores, limits = self.anomaly_score(X), self._tie_limits()
        as_high = len(limits) - np.searchsorted(limits, scores)
        return np.asarray((1 + as_high) / (len(limits) + 1))

    def is_anomaly(self, X: Any) -> np.ndarray:
        """Whether each row's p-value is at most ``false_alarm_rate``."""
        return self.anomaly_score(X) > self.threshold_

    def discoveries(self, X: Any, fdr: float = 0.1) -> np.ndarray:
        """Flag rows so that, on average, at most the share ``fdr`` of the flagged are normal.

        This is the Benjamini-Hochberg procedure, so a row's flag depends on the whole of ``X``.

        One anomaly in a batch of n rows can be a discovery only if there are at least n / fdr - 1
        calibration rows.
        """
        params.check_number("fdr", fdr, above=0, below=1)
        p_values = self.p_values(X)
        ordered = np.sort(p_values)
        limits = fdr * np.arange(1, len(ordered) + 1) / len(ordered)
        return np.asarray(p_values <= ordered.max(where=ordered <= limits * (1 + 1e-12), initial=0))

    def score_samples(self, X: Any) -> np.ndarray:
        """scikit-learn's sign: lower is more anomalous."""
        return -self.anomaly_score(X)

    def decision_function(self, X: Any) -> np.ndarray:
        """Negative for the rows that are flagged."""
        return self.score_samples(X) + self.threshold_

    def predict(self, X: Any) -> np.ndarray:
        """-1 for the rows that are flagged, 1 for the others."""
        return np.where(self.is_anomaly(X), -1, 1)

    def fit_predict(self, X: Any, y: Any = None) -> np.ndarray:
        """``fit``, then ``predict``. These rows are not new, so the guarantee does not hold."""
        return self.fit(X, y).predict(X)

    def __sklearn_is_fitted__(self) -> bool:
        return "threshold_" in vars(self)

    def _unfitted(self, random: np.random.RandomState) -> tuple[Any, str]:
        """A seeded copy of the detector, and its kind."""
        detector = create(self.detector) if isinstance(self.detector, str) else self.detector
        if isinstance(detector, type) or not hasattr(detector, "score_samples"):
            raise ValueError(
                "detector must be a registered name or an estimator with score_samples, "
                f"not {detector!r}"
            )
        last_step = detector.steps[-1][1] if hasattr(detector, "steps") else detector
        kind = getattr(last_step, "kind", "unsupervised")
        if kind == "series":
            raise ValueError(
                "Calibrated needs a table detector: the steps of a series are not exchangeable."
            )
        return seeded_clone(detector, random), kind

    def _scores(self, X: Any) -> np.ndarray:
        return -np.asarray(self.detector_.score_samples(X), dtype=np.float64)

    def _tie_limits(self) -> np.ndarray:
        """A row must pass these to outscore each calibration row: rounding breaks no tie."""
        return np.asarray(thresholds.above_ties(self.calibration_scores_))


def _take(X: Any, rows: np.ndarray) -> Any:
    """Those rows in the input's own type, so that a frame keeps its column names."""
    if hasattr(X, "iloc"):
        return X.iloc[rows]
    if isinstance(X, (list, tuple)):
        return [X[row] for row in rows]
    if hasattr(X, "column_names"):  # an Arrow table, whose brackets select columns
        return X.take(rows)
    return X[rows]

"""The detectors."""

from __future__ import annotations

import numpy as np

from ad_core import SeriesDetector, numerics, params

_LAGS = 8


class AutoSeries(SeriesDetector):
    """Scores each step by the error of a linear forecast from the steps before it."""

    def __init__(
        self, training: str = "mixed", contamination: float | str = "auto", n_jobs: int | None = -1
    ) -> None:
        self.training = training
        self.contamination = contamination
        self.n_jobs = n_jobs

    @property
    def context(self) -> tuple[int, int]:
        return _LAGS, 0

    def _check_parameters(self) -> None:
        params.check_choice("training", self.training, ("mixed", "clean"))

    def _lagged(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        Z = numerics.standardise(X, self.mean_, self.scale_)
        padded = np.pad(Z, ((_LAGS, 0), (0, 0)), mode="edge")
        return Z, np.hstack([padded[lag : lag + len(Z)] for lag in range(_LAGS)])

    def _fit(self, X: np.ndarray) -> None:
        self.mean_, self.scale_ = numerics.mean_and_scale(X)
        Z, past = self._lagged(X)
        self.weights_ = np.linalg.solve(past.T @ past + np.eye(past.shape[1]), past.T @ Z)
        self.spread_ = (Z - past @ self.weights_).std(axis=0) + 1e-3

    def _explain(self, X: np.ndarray) -> np.ndarray:
        Z, past = self._lagged(X)
        parts: np.ndarray = np.abs(Z - past @ self.weights_) / self.spread_
        return parts

    def _score(self, X: np.ndarray) -> np.ndarray:
        scores: np.ndarray = self._explain(X).sum(axis=1)
        return scores

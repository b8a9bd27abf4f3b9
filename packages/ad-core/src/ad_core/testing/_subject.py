"""The detector under test, and data of the shape that its kind expects."""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn.base import clone

from .._detector import Detector

KNOWN_ANOMALIES = 10


class Frame:
    """The least that makes a data frame, so that the suite needs no frame library."""

    def __init__(self, values: np.ndarray, columns: list[str]) -> None:
        self.values, self.columns = values, columns

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        return np.asarray(self.values, dtype=dtype)

    def __len__(self) -> int:
        return len(self.values)


class Subject:
    """Makes seeded copies of one detector, and fits them in the way that its kind needs."""

    def __init__(self, detector: Detector) -> None:
        self.detector = detector
        self.kind = detector.kind
        self.random = np.random.RandomState(0)

    def make(self, **params: Any) -> Detector:
        """A fresh copy, with those of ``params`` that the detector has."""
        copy: Detector = clone(self.detector)
        wanted = {"random_state": 0, "contamination": "auto", **params}
        copy.set_params(**{key: wanted[key] for key in copy.get_params(False) if key in wanted})
        return copy

    def labels(self, n_rows: int, known: int = KNOWN_ANOMALIES) -> np.ndarray | None:
        """Labels that mark the last rows, where ``table`` puts the known anomalies."""
        if self.kind != "labelled":
            return None
        return (np.arange(n_rows) >= n_rows - min(known, n_rows // 4)).astype(int)

    def fit(self, X: Any, **params: Any) -> Detector:
        return self.make(**params).fit(X, self.labels(len(X)))

    def noise(self, n_rows: int, n_columns: int = 4) -> np.ndarray:
        """Gaussian noise; for a labelled detector the last rows are anomalies, to be marked."""
        X = self.random.standard_normal((n_rows, n_columns))
        labels = self.labels(n_rows)
        if labels is not None:
            X[labels == 1] += 5
        return X

    def table(self, n_rows: int = 400, n_columns: int = 4) -> np.ndarray:
        """Data with something to learn: cycles for a series, related columns for a table."""
        X = self.noise(n_rows, n_columns)
        if self.kind == "series":
            periods = 20 + 7 * np.arange(n_columns)
            cycles: np.ndarray = np.sin(2 * np.pi * np.arange(n_rows)[:, None] / periods) + 0.1 * X
            return cycles
        X[:, 1:] += 0.6 * X[:, :1]
        return X


def expect(condition: Any, complaint: str) -> None:
    """``assert``, but not removed by ``python -O``."""
    if not condition:
        raise AssertionError(complaint)


def expect_same(
    actual: np.ndarray, expected: np.ndarray, what: str, rounding: float = 1e-6
) -> None:
    """Require equal scores, up to ``rounding`` relative to each score and to the typical one."""
    gap = np.abs(actual - expected)
    allowed = rounding * (np.abs(expected) + np.abs(np.median(expected))) + 1e-12
    expect(np.all(gap <= allowed), f"{what} changes the scores, by up to {np.max(gap):.3g}")

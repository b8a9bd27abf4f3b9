"""The synthetic tables of the 2018 experiments, re-created from their description.

Each function draws one table from its seed. `shrink` divides the number of rows, for quick runs.
"""

from __future__ import annotations

import numpy as np


def _noise_then(
    random: np.random.Generator, n_rows: int, outliers: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    n_normal = n_rows - len(outliers)
    X = np.vstack([random.standard_normal((n_normal, outliers.shape[1])), outliers])
    return X, np.arange(n_rows) >= n_normal


def eigenvalue_table(seed: int, outlier_share: float = 0.01, shrink: int = 1) -> np.ndarray:
    random, n_rows = np.random.default_rng(seed), 5000 // shrink
    half = (round(outlier_share * n_rows), 10)
    outliers = np.hstack([random.gamma(1, 1, half), random.exponential(5, half)])
    return _noise_then(random, n_rows, outliers)[0]


def comparison_table(seed: int, shrink: int = 1) -> tuple[np.ndarray, np.ndarray]:
    """The rows, and which are outliers. "Half gamma, half exponential" is read as columns."""
    random = np.random.default_rng(seed)
    n_rows, width = int(random.integers(2500, 3000)) // shrink, int(random.integers(30, 35))
    count = round(n_rows * random.uniform(0.015, 0.025))
    gamma = random.gamma(2, 0.5, (count, width // 2))
    exponential = random.exponential(1.5, (count, width - width // 2))
    return _noise_then(random, n_rows, np.hstack([gamma, exponential]))


def adoa_table(seed: int, shrink: int = 1) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The rows, which are known anomalies, and which of the other rows are anomalies."""
    random = np.random.default_rng(seed)
    n_rows, width = int(random.integers(4500, 6001)) // shrink, int(random.integers(10, 15))
    hidden = int(n_rows * random.uniform(0.1, 0.2))
    shape = (2 * hidden // 3, width)
    thirds = random.uniform(-1.8, 1.8, shape), random.uniform(0, 1, shape)
    anomalies = random.permutation(np.vstack([*thirds, random.exponential(1.5, shape)]))
    X, truth = _noise_then(random, n_rows - hidden + len(anomalies), anomalies)
    return X, np.arange(len(X)) >= n_rows, truth[:n_rows]

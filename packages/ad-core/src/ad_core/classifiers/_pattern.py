"""Test whether the known anomalies have anything in common that a classifier could learn."""

from __future__ import annotations

import numpy as np
from scipy.sparse import csr_matrix
from scipy.special import ndtri

from .. import numerics
from ..parallel import map_threads, row_blocks

#: How often a test may see a pattern in known rows that were marked at random.
SIGNIFICANCE = 0.02
#: The share of rows that is flagged when the known anomalies show no pattern.
SHORTLIST = 0.005
_RANDOM_PICKS = 600


def stand_apart(X: np.ndarray, known: np.ndarray, n_jobs: int | None = 1) -> bool:
    """Whether the known rows differ from a random pick, in the level or spread of some columns.

    It is a permutation test with a fixed seed.

    It says yes to random rows one time in 50.

    >>> X = np.arange(1000.0)[:, None]
    >>> stand_apart(X, X[:, 0] > 990), stand_apart(X, X[:, 0] % 100 == 50)
    (True, False)
    """
    marked = numerics.spread_sample(np.flatnonzero(known), 64)
    rows = np.r_[marked, numerics.spread_sample(np.flatnonzero(~known), 1024)]
    picks = np.random.RandomState(0).randint(len(rows), size=(len(marked), _RANDOM_PICKS)).T
    picks[0] = np.arange(len(marked))
    starts = np.arange(0, picks.size + 1, len(marked))
    summing = csr_matrix(
        (np.ones(picks.size, np.float32), picks.ravel(), starts), (len(picks), len(rows))
    )
    # Ranks come in halves, so a table of quantiles serves.
    halves = 2 * len(rows)
    quantiles = ndtri(np.arange(halves) / halves).astype(np.float32)

    def oddness_of(columns: slice) -> np.ndarray:
        ranks = numerics.rank_normalise(X[rows, columns])
        levels = quantiles.take((ranks * halves + 0.5).astype(np.intp))
        traits = np.hstack([levels, np.abs(levels)])
        traits -= traits.mean(axis=0, dtype=np.float64).astype(np.float32)
        squares = np.square(summing @ traits)
        # The fourth power hears one telling column among many, and also many faint ones.
        return np.asarray(np.einsum("ij,ij->i", squares, squares))

    oddness = np.sum(map_threads(oddness_of, row_blocks(X.shape[1], 64), n_jobs), axis=0)
    return bool(np.mean(oddness >= oddness[0] * (1 - 1e-5)) <= SIGNIFICANCE)

"""How many of a table's rows are more than the tails that plain noise has."""

from __future__ import annotations

import numpy as np
from scipy.special import fdtri, ndtri, pdtrik

from ad_adrank._auto.views import Correlations
from ad_core import numerics

_GAUSSIAN_TAIL = 1e-3
# The robust covariance rests on this share of the rows.
_SUPPORT = 0.75
# How often noise may show one wild row, or too many in the Gaussian tail.
_WILD_CHANCE, _CROWD_CHANCE = 0.01, 0.001
# Columns are related if their ranks correlate by this many standard errors.
_RELATED_FROM = 4.0
_ENOUGH_VALUES = 10
_GAUSSIAN_90 = 1.2816
# The most that one side of a column counts as longer than the other.
_MOST_SKEW = 9.0


def beyond_gaussian(
    mahalanobis: np.ndarray, n_columns: int, tail: float = _GAUSSIAN_TAIL
) -> np.ndarray:
    """Which rows lie beyond Hotelling's limit for a new row of a Gaussian cloud."""
    n, d = _SUPPORT * len(mahalanobis), n_columns
    if n <= d + 1:
        return np.zeros(len(mahalanobis), dtype=bool)
    limit = d * (n * n - 1) / (n * (n - d)) * fdtri(d, n - d, 1 - tail)
    beyond: np.ndarray = mahalanobis > np.sqrt(limit)
    return beyond


def unexplained_share(
    sample: np.ndarray, ranks: np.ndarray, distances: np.ndarray, isolated: np.ndarray, robust: bool
) -> float:
    """The share of rows that noise would not produce, given their Mahalanobis ``distances``.

    Noise is a Gaussian cloud of the related columns, beside unrelated columns that may each be
    skewed or mostly zero. Skew in related columns is not excused: in real tables it is the mark
    that a group of anomalies leaves.
    """
    n, d = sample.shape
    wild = isolated & (distances < np.quantile(distances, _SUPPORT))  # as between clusters
    correlations = numerics.standardised_moments(ranks).covariance
    np.fill_diagonal(correlations, 0)
    related = np.abs(correlations).max(axis=1) > _RELATED_FROM / np.sqrt(n)
    for column in sample.T[~related]:
        wild |= _beyond_own_tail(column, -ndtri(_WILD_CHANCE / (n * d)))
    if not related.any():
        return float(wild.mean())

    if not related.all():
        cloud = sample[:, related]
        distances = Correlations.fit(cloud, robust).distances(cloud)
    wild |= beyond_gaussian(distances, related.sum(), _WILD_CHANCE / n)
    # An estimated covariance leaves about half as many again in the tail.
    by_chance = np.ceil(pdtrik(1 - _CROWD_CHANCE, 1.5 * _GAUSSIAN_TAIL * n))
    crowd = np.count_nonzero(beyond_gaussian(distances, related.sum()) & ~wild)
    return float(wild.sum() + max(crowd - by_chance, 0)) / n


def _beyond_own_tail(column: np.ndarray, deviations: float) -> np.ndarray:
    """Which values lie beyond so many deviations of a shifted lognormal fitted to the bulk.

    That family runs from Gaussian to very skewed. A mostly constant column is fitted without the
    constant.

    >>> int(_beyond_own_tail(np.r_[np.zeros(500), np.linspace(1, 2, 50), 9], 4).sum())
    1
    """
    counted: np.ndarray = column != np.median(column)
    if counted.mean() > 0.5:
        counted[:] = True
    elif counted.sum() < _ENOUGH_VALUES:
        return counted
    low, middle, high = np.percentile(column[counted], [10, 50, 90])

    def reach(side: float, other: float) -> float:
        skew = np.log(np.clip(side / other if other else _MOST_SKEW, 1.001, _MOST_SKEW))
        return float((side or other) * np.expm1(skew * deviations / _GAUSSIAN_90) / np.expm1(skew))

    up, down = high - middle, middle - low
    counted &= (column > middle + reach(up, down)) | (column < middle - reach(down, up))
    return counted

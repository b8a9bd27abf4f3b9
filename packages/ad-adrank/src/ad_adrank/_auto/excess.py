"""How many of a table's rows are more than the tails that plain noise has."""

from __future__ import annotations

import numpy as np
from scipy.special import fdtri, ndtri, pdtrik

from ad_adrank._auto.columns import ENOUGH_VALUES, medians_of, quantiles_of, telling_cells
from ad_adrank._auto.correlations import fit_correlations
from ad_core import numerics

_GAUSSIAN_TAIL = 1e-3
# The robust covariance rests on this share of the rows.
_SUPPORT = 0.75
# How often noise may show one wild row, or too many in the Gaussian tail.
_WILD_CHANCE, _CROWD_CHANCE = 0.01, 0.001
# Columns are related if their ranks correlate by this many standard errors.
_RELATED_FROM = 4.0
# In a wide table, most related columns are found by comparing them with this many.
_FIRST_COLUMNS = 64
_GAUSSIAN_90 = 1.2816
# The most that one side of a column counts as longer than the other.
_MOST_SKEW = 9.0


def beyond_gaussian(
    mahalanobis: np.ndarray, n_columns: int, tail: float = _GAUSSIAN_TAIL
) -> np.ndarray:
    """Which rows lie beyond Hotelling's limit for a new row of a Gaussian cloud."""
    n, d = _SUPPORT * len(mahalanobis), n_columns
    if not _has_limit(len(mahalanobis), d):
        return np.zeros(len(mahalanobis), dtype=bool)
    limit = d * (n * n - 1) / (n * (n - d)) * fdtri(d, n - d, 1 - tail)
    beyond: np.ndarray = mahalanobis > np.sqrt(limit)
    return beyond


def _has_limit(n_rows: int, n_columns: int) -> bool:
    return _SUPPORT * n_rows > n_columns + 1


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
    related = _related(ranks)
    if not related.all():
        wild |= _beyond_own_tail(sample.T[~related], -ndtri(_WILD_CHANCE / (n * d))).any(axis=0)
    if not related.any() or not _has_limit(n, related.sum()):
        return float(wild.mean())

    if not related.all():
        cloud = sample[:, related]
        distances = fit_correlations(cloud, robust).distances(cloud)
    wild |= beyond_gaussian(distances, related.sum(), _WILD_CHANCE / n)
    # An estimated covariance leaves about half as many again in the tail.
    by_chance = np.ceil(pdtrik(1 - _CROWD_CHANCE, 1.5 * _GAUSSIAN_TAIL * n))
    crowd = np.count_nonzero(beyond_gaussian(distances, related.sum()) & ~wild)
    return float(wild.sum() + max(crowd - by_chance, 0)) / n


def _related(ranks: np.ndarray) -> np.ndarray:
    """Which columns correlate with another by more than chance would have them."""
    n, d = ranks.shape
    Z = numerics.standardise(ranks, *numerics.mean_and_scale(ranks))
    related = np.zeros(d, dtype=bool)
    for part in np.split(np.arange(d), [_FIRST_COLUMNS]):
        part = part[~related[part]]
        products = Z[:, part].T @ Z
        products[np.arange(len(part)), part] = 0
        pairs = np.abs(products, out=products) > _RELATED_FROM / np.sqrt(n) * max(n - 1, 1)
        related |= pairs.any(axis=0)
        related[part] |= pairs.any(axis=1)
    return related


def _beyond_own_tail(columns: np.ndarray, deviations: float) -> np.ndarray:
    """Which cells lie beyond so many deviations of a shifted lognormal fitted to their column.

    That family runs from Gaussian to very skewed. Each row here is a column.

    >>> int(_beyond_own_tail(np.r_[np.zeros(500), np.linspace(1, 2, 50), 9][None], 4).sum())
    1
    """
    cells = telling_cells(columns, medians_of(np.sort(columns)))
    low, middle, high = quantiles_of(columns, cells, [0.1, 0.5, 0.9])[:, :, None]

    def reach(side: np.ndarray, other: np.ndarray) -> np.ndarray:
        ratio = np.divide(side, other, out=np.full_like(side, _MOST_SKEW), where=other > 0)
        skew = np.log(np.clip(ratio, 1.001, _MOST_SKEW))
        growth = np.expm1(skew * deviations / _GAUSSIAN_90) / np.expm1(skew)
        return np.asarray(np.where(side > 0, side, other) * growth)

    up, down = high - middle, middle - low
    beyond = (columns > middle + reach(up, down)) | (columns < middle - reach(down, up))
    too_few = cells.sum(axis=1, keepdims=True) < min(ENOUGH_VALUES, cells.shape[1])
    return np.asarray(cells & (beyond | too_few))

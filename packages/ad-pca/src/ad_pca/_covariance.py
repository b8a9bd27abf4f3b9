"""The centre and shape of a cloud of rows, as (location, whitening matrix)."""

from __future__ import annotations

import math

import numpy as np
from scipy.special import chdtr, chdtri

from ad_core import numerics
from ad_core.numerics import ThinMatrix

# A large table is sampled: a quarter of its rows, within these bounds. A spread estimated from
# them is good to about 1%.
_SAMPLE_ROWS = (3000, 10_000)
_MAX_STEPS = 20
_ROWS_PER_COLUMN = 5
# The steps stop once no more than this share of the rows changes sides.
_SETTLED = 1e-3
# Values are clipped this many typical deviations from the median before any sum is taken, so
# that one absurd value cannot hide the other anomalies in its column.
_CLIP = 8.0
# The trusted rows often agree exactly in some column (a flag, a mostly zero amount). Mixing in
# this share of the overall covariance keeps a common second value from scoring as impossible.
_OVERALL_SHARE = 0.01


def ellipsoid(
    X: np.ndarray,
    robust: bool,
    support_fraction: float = 0.75,
    n_jobs: int | None = 1,
    least_spread: np.ndarray | float = 0.0,
) -> tuple[np.ndarray, np.ndarray | ThinMatrix]:
    """The ``location_`` and ``whitening_`` that ``Mahalanobis`` learns from finite rows ``X``.

    It checks nothing and scores nothing. With no more rows than columns, the whitening is a
    ``ThinMatrix``, which is far smaller and quicker to apply. In the robust fit of more rows,
    no column's standard deviation falls below its ``least_spread``.

    >>> ellipsoid(np.array([[1.0], [3.0], [5.0]]), robust=False)
    (array([3.]), array([[0.5]]))
    """
    if 1 < len(X) <= X.shape[1] <= numerics.MAX_COVARIANCE_COLUMNS:
        return _thin_ellipsoid(X, robust)
    if robust:
        return _robust_ellipsoid(X, support_fraction, least_spread)
    mean, scale, covariance = numerics.standardised_moments(X, n_jobs)
    return mean, numerics.whitening(covariance, len(X)) / scale[:, None]


def _thin_ellipsoid(X: np.ndarray, robust: bool) -> tuple[np.ndarray, ThinMatrix]:
    """So few rows are all trusted, which leaves the robust fit only its clipping."""
    origin, rows = _clipped_deviations(X) if robust else (np.zeros(X.shape[1]), X)
    mean, scale = numerics.mean_and_scale(rows)
    if robust:
        scale = numerics.usable_scale(scale * rows.any(axis=0), origin)
    whitening = numerics.thin_whitening(numerics.standardise(rows, mean, scale))
    return origin + mean, whitening._replace(scale=whitening.scale * scale)


def _clipped_deviations(X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The medians, and a sample's clipped deviations from them."""
    size = max(int(np.clip(len(X) // 4, *_SAMPLE_ROWS)), 20 * X.shape[1])
    deviations = numerics.spread_sample(X, size).astype(np.float64, order="F")
    columns, n = deviations.T, len(deviations)
    ordered = np.sort(columns)
    medians = ordered[:, n // 2].copy()
    columns -= medians[:, None]
    sizes = np.abs(columns, out=ordered)
    sizes.sort()
    # The upper quartile of those that are not 0; they are the last of each row.
    others = np.count_nonzero(sizes, axis=1)
    places = n - others + 3 * (others - 1) // 4
    limits = _CLIP * np.take_along_axis(sizes, places[:, None], axis=1)
    np.clip(columns, -limits, limits, out=columns)
    return medians, deviations


def _robust_ellipsoid(
    X: np.ndarray, support_fraction: float, least_spread: np.ndarray | float
) -> tuple[np.ndarray, np.ndarray]:
    """Concentration steps: fit to the nearest rows, find the nearest rows again, and repeat."""
    medians, deviations = _clipped_deviations(X)
    n, d = deviations.shape
    mean, scale, overall = numerics.standardised_moments(deviations)
    scale = numerics.usable_scale(scale * (overall.diagonal() > 0), medians)
    # With few rows per column, those left out would look far away just for being left out.
    support = min(n, max(math.ceil(support_fraction * n), _ROWS_PER_COLUMN * d))
    # A Gaussian's central rows spread less than the whole, by this factor.
    share = support / n
    shrinkage = chdtr(d + 2, chdtri(d, 1 - share)) / share

    # Starting from the medians, not the mean, keeps a tight group of anomalies out.
    distances = numerics.squared_distances(deviations, np.zeros(d), np.diag(1 / scale))
    trusted = np.zeros(n, dtype=bool)
    for _ in range(_MAX_STEPS):
        # Equal rows stay together, whatever rounding does to their distances.
        nearest = distances <= np.partition(distances, support - 1)[support - 1] * (1 + 1e-9)
        if np.count_nonzero(nearest != trusted) <= _SETTLED * n:
            break
        trusted = nearest
        mean, covariance = numerics.moments_in_units(deviations, scale, trusted)
        covariance = (1 - _OVERALL_SHARE) * covariance / shrinkage + _OVERALL_SHARE * overall
        np.fill_diagonal(covariance, np.maximum(covariance.diagonal(), (least_spread / scale) ** 2))
        whitening = numerics.whitening(covariance, n) / scale[:, None]
        distances = numerics.squared_distances(deviations, mean, whitening)
    return medians + mean, whitening

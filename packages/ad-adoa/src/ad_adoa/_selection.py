"""ADOA's choice of the rows to learn from, and of their weights."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ad_core import numerics
from ad_core.parallel import row_blocks

# Total scores lie in [0, 1]. Two this close are equal but for rounding.
_TIE = 1e-12


class Selection(NamedTuple):
    """The chosen unlabelled rows by number, every row's weight (0 if unused), and the two cuts."""

    potential_anomalies: np.ndarray
    reliable_normals: np.ndarray
    weights: np.ndarray
    alpha: float
    beta: float


def nearest_centres(Z: np.ndarray, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's nearest centre, and its squared distance to it."""
    nearest, squares = np.empty(len(Z), np.intp), np.empty(len(Z))
    lengths = np.einsum("ij,ij->i", centres, centres)
    for rows in row_blocks(len(Z), numerics.block_rows(*Z.shape)):
        nearest[rows] = (lengths - 2 * (Z[rows] @ centres.T)).argmin(axis=1)
        gaps = Z[rows] - centres[nearest[rows]]
        squares[rows] = np.einsum("ij,ij->i", gaps, gaps)
    return nearest, squares


def _min_max(values: np.ndarray) -> np.ndarray:
    span = np.ptp(values)
    if span <= _TIE * np.abs(values).max():
        return np.zeros(len(values))
    scaled: np.ndarray = (values - values.min()) / span
    return scaled


def total_scores(
    Z: np.ndarray, isolation: np.ndarray, centres: np.ndarray, theta: float = 0.85
) -> np.ndarray:
    """Blend an unsupervised score with each standardised row's similarity to the nearest centre.

    >>> Z = np.array([[0.0], [1.0], [9.0]])
    >>> total_scores(Z, np.array([0.5, 0.4, 0.9]), centres=Z[2:]).round(2).tolist()
    [0.17, 0.0, 1.0]
    """
    similarity = np.exp(-nearest_centres(Z, centres)[1] / Z.shape[1])
    return theta * _min_max(isolation) + (1 - theta) * _min_max(similarity)


def select(
    totals: np.ndarray, known: np.ndarray, alpha: float | None = None, beta: float | None = None
) -> Selection:
    """Choose the unlabelled rows with a total score from `alpha` up, and those up to `beta`.

    By default `alpha` is the known anomalies' mean score, and `beta` the first of the 50th, 45th,
    ... percentiles that lies below it. The lowest unlabelled row always counts as normal, since a
    classifier needs two classes.

    >>> chosen = select(np.array([0.0, 0.2, 0.3, 0.6, 0.8, 1.0]), np.arange(6) == 4)
    >>> chosen.potential_anomalies.tolist(), chosen.reliable_normals.tolist()
    ([5], [0, 1, 2])
    >>> chosen.weights.tolist()
    [1.0, 0.8, 0.7, 0.0, 1.0, 1.0]
    """
    known = np.asarray(known, dtype=bool)
    alpha = float(totals[known].mean()) if alpha is None else alpha
    if beta is None:
        candidates = np.percentile(totals, np.arange(50, -1, -5))
        beta = next((float(value) for value in candidates if value < alpha - _TIE), 0.0)
    elif beta >= alpha:
        raise ValueError(f"beta must be below alpha, which is {alpha:.3g}, not {beta!r}")
    beta = max(beta, float(totals[~known].min()))
    normal = ~known & (totals <= beta + _TIE)
    potential = ~known & ~normal & (totals >= alpha - _TIE)

    weights = known.astype(np.float64)
    highest = totals.max()
    weights[potential] = totals[potential] / highest
    # Where even the lowest unlabelled row has the highest score, the formula would give 0.
    has_room = totals[normal].min() < highest - _TIE
    weights[normal] = (highest - totals[normal]) / np.ptp(totals) if has_room else 1
    return Selection(np.flatnonzero(potential), np.flatnonzero(normal), weights, alpha, beta)

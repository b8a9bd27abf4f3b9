"""Scores for rows that are far from everything, whether or not a known anomaly is like them."""

from __future__ import annotations

from typing import Any

import numpy as np

from ad_core import numerics
from ad_core.thresholds import auto_threshold

from .features import RIDGE

# The farthest rows are left out of the covariance, or a group of them would hide itself.
_BULK = 0.95
#: The novelty of a row that lies twice as far out as the fence.
PLAINLY_NOVEL = 1 + np.log(2) / 20
# A cleared row excuses those that lie in its direction, up to this many times as far out.
_EXCUSED_REACH = 2.0


def _distances(
    Z: np.ndarray, centre: np.ndarray, basis: np.ndarray | numerics.ThinMatrix
) -> np.ndarray:
    whitened = numerics.times(Z - centre, basis)
    return np.asarray(np.sqrt(np.einsum("ij,ij->i", whitened, whitened)))


def _ellipsoid(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray | numerics.ThinMatrix]:
    n, d = rows.shape
    if 1 < n <= d:
        centre = numerics.mean_and_scale(rows)[0]
        return centre, numerics.thin_whitening(rows - centre, RIDGE)
    centre, covariance = numerics.moments_in_units(rows, np.ones(d))
    return centre, numerics.whitening(covariance + RIDGE * np.eye(d), n)


def learn_novelty(
    Z: np.ndarray, whitened: np.ndarray, random: np.random.RandomState
) -> dict[str, Any]:
    """Learn a Mahalanobis distance from standardised rows, and the fence past which it flags.

    Half of the rows give the covariance and the others the fence. On a wide table, new rows lie
    farther out than the fitted ones, and would all be past a fence that was set on those.
    """
    order = random.permutation(len(Z))
    fitted, held_out = order[: (len(Z) + 1) // 2], order[len(Z) // 2 :]
    rough = np.linalg.norm(whitened[fitted], axis=1)
    bulk = Z[fitted[rough <= np.quantile(rough, _BULK) * (1 + 1e-9)]]
    centre, basis = _ellipsoid(bulk)
    distances = _distances(Z[held_out], centre, basis)

    # Real tables have long tails that are not what the user is looking for. So about 1% of the
    # rows at most lie past the fence, unless more stand out even on a log scale.
    fence = max(auto_threshold(distances), np.quantile(distances, 0.99))
    fence = min(fence, np.exp(auto_threshold(np.log(distances + 0.01))))
    typical = float(np.median(distances))
    # The floor of one standard deviation matters where most rows are equal.
    fence = max(float(fence), typical + 1)
    return {
        "centre": centre,
        "basis": numerics.matrix_to_state(basis),
        "typical": typical,
        "fence": fence,
    }


def novelty(learned: dict[str, Any], Z: np.ndarray) -> np.ndarray:
    """0 at the typical distance and 1 at the fence.

    It grows slowly from there, so that a merely unusual row is flagged but ranks below the rows
    that are most like the known anomalies.

    >>> learned = {"centre": np.zeros(1), "basis": np.eye(1), "typical": 2.0, "fence": 4.0}
    >>> novelty(learned, np.array([[1.0], [3.0], [-4.0], [400.0]])).round(2).tolist()
    [0.0, 0.25, 1.0, 1.26]
    """
    return _on_scale(learned, distances_from_bulk(learned, Z))


def distances_from_bulk(learned: dict[str, Any], Z: np.ndarray) -> np.ndarray:
    return _distances(Z, learned["centre"], numerics.matrix_from_state(learned["basis"]))


def unexcused_novelty(
    learned: dict[str, Any], Z: np.ndarray, cleared: np.ndarray, least: float
) -> np.ndarray:
    """The novelty that is left once the ``cleared`` rows count as bulk; 0 unless above ``least``.

    >>> learned = {"centre": np.zeros(2), "basis": np.eye(2), "typical": 2.0, "fence": 4.0}
    >>> rows = np.array([[60.0, 1.0], [900.0, 0.0], [-50.0, 0.0], [50.0, 30.0]])
    >>> (unexcused_novelty(learned, rows, np.array([[50.0, 0.0]]), 1) > 1).tolist()
    [False, True, True, True]
    """
    basis = numerics.matrix_from_state(learned["basis"])
    rows, ends = (numerics.times(each - learned["centre"], basis) for each in (Z, cleared))
    squares = np.einsum("ij,ij->i", rows, rows)
    far = np.flatnonzero(squares > learned["fence"] ** 2)
    if len(far) and len(ends):
        products, lengths = rows[far] @ ends.T, np.einsum("ij,ij->i", ends, ends) + 1e-9
        along = np.clip(products / lengths, 0, _EXCUSED_REACH)
        best = (along * (2 * products - along * lengths)).argmax(axis=1)
        left = rows[far] - along[np.arange(len(far)), best, None] * ends[best]
        squares[far] = np.einsum("ij,ij->i", left, left)
    scores = _on_scale(learned, np.sqrt(squares))
    return np.where(scores > least, scores, 0.0)


def _on_scale(learned: dict[str, Any], distances: np.ndarray) -> np.ndarray:
    excess = np.maximum(distances - learned["typical"], 0) / (learned["fence"] - learned["typical"])
    scores: np.ndarray = np.minimum(excess, 1) ** 2 + np.log(np.maximum(excess, 1)) / 20
    return scores

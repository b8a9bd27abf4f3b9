"""What the trees see of a row: its columns, and four things that single columns hide."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ad_classic.compiling import read_only
from ad_classic.neighbors import NeighborIndex
from ad_core import numerics

_SAMPLE_ROWS = 8192
_LANDMARKS = 1024
_NEIGHBOR_RANKS = (1, 4, 16)
_MOST_COMPONENTS = 40
# The narrowest table whose whitening is worth holding thin.
_THIN_FROM = 64
# Added to each variance before whitening, in units of a column's own.
RIDGE = 0.01
# This share of rows at each end may be wild without distorting the scales and the covariance.
_WILD_SHARE = 0.005
_WILD_VALUE = 10.0
# Standardised values stop here, so that their squares stay finite.
_FARTHEST = 1e100


class Parts(NamedTuple):
    """The places of each group of features within a row of them."""

    columns: np.ndarray
    frequencies: np.ndarray
    distances: np.ndarray
    components: np.ndarray
    whitened: np.ndarray


def learn_features(
    X: np.ndarray, random: np.random.RandomState, n_jobs: int | None
) -> dict[str, Any]:
    """Learn, without labels, the plain arrays that `Features` is built from."""
    sample = X[numerics.landmarks(len(X), _SAMPLE_ROWS, random)]
    ordered = np.sort(sample.T, axis=1)
    scale = _tame_scale(ordered, numerics.mean_and_scale(X, n_jobs)[1])
    wildness = np.abs(numerics.standardise(sample, ordered[:, len(sample) // 2], scale)).max(axis=1)
    tame = wildness <= max(_WILD_VALUE, np.quantile(wildness, 1 - 2 * _WILD_SHARE))
    mean, covariance = numerics.moments_in_units(sample, scale, tame, n_jobs)
    variances, directions = numerics.floored_eigh(covariance)
    # Components without variance hold nothing but rounding.
    n_components = min(_MOST_COMPONENTS, np.count_nonzero(variances > 1e-8 * variances[0]))
    landmarks = sample[numerics.landmarks(len(sample), _LANDMARKS, random)]
    return {
        "mean": mean,
        "scale": scale,
        "components": directions[:, :n_components].copy(),
        "whitening": numerics.matrix_to_state(_whitening(variances, directions)),
        # The index takes a read-only array as it is, so that a pickle holds it once.
        "landmarks": read_only(_squash(_standardise(landmarks, mean, scale))),
        "repeats": _repeats(np.ascontiguousarray(ordered)),
    }


def _whitening(variances: np.ndarray, directions: np.ndarray) -> np.ndarray | numerics.ThinMatrix:
    """Turned back to the columns' axes: each feature is a column less what the others predict."""
    spreads, width = np.sqrt(variances + RIDGE), len(variances)
    # With few rows most variances are at the floor, and their directions need not be kept.
    seen = np.count_nonzero(variances > variances[-1])
    if width < _THIN_FROM or 2 * seen > width:
        return np.asarray((directions / spreads) @ directions.T)
    return numerics.ThinMatrix(
        np.full(width, spreads[-1]), directions.T[:seen].copy(), spreads[-1] / spreads[:seen] - 1
    )


def _tame_scale(ordered: np.ndarray, plain_scale: np.ndarray) -> np.ndarray:
    """Each column's spread with its ends clipped, or its plain one if that leaves it constant."""
    end = int(_WILD_SHARE * ordered.shape[1])
    low, high = ordered[:, [end]], ordered[:, [-1 - end]]
    spread = (np.clip(ordered, low, high) - low).std(axis=1)
    return np.where(spread > 1e-14 * np.abs(low[:, 0]), spread, plain_scale)


def _repeats(ordered: np.ndarray) -> list[tuple[int, np.ndarray, np.ndarray]]:
    """For columns where some values are commoner than others: those values and their log counts."""
    width, n = ordered.shape
    starts_run = np.ones(ordered.shape, dtype=bool)
    starts_run[:, 1:] = ordered[:, 1:] != ordered[:, :-1]
    # Only the runs of two or more values are listed: the others' log counts are 0.
    steps = np.diff(np.append(starts_run, True).view(np.int8))
    starts, lasts = np.flatnonzero(steps < 0), np.flatnonzero(steps > 0)
    counts, columns = lasts - starts + 1, starts // n
    logs = np.log(counts)
    mean, square = (np.bincount(columns, counts * logs**power, width) / n for power in (1, 2))
    # With two values, a frequency says no more than the column itself.
    uneven = (starts_run.sum(axis=1) > 2) & (square - mean**2 > 0.1**2)
    values, edges = ordered.take(starts), columns.searchsorted(np.arange(width + 1))
    return [
        (j, values[edges[j] : edges[j + 1]], logs[edges[j] : edges[j + 1]])
        for j in np.flatnonzero(uneven).tolist()
    ]


def _standardise(X: np.ndarray, mean: np.ndarray, scale: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):
        Z = numerics.standardise(X, mean, scale)
    return np.clip(Z, -_FARTHEST, _FARTHEST, out=Z)


def _squash(Z: np.ndarray) -> np.ndarray:
    """Leave the bulk as it is and pull the tails in, so that no one column decides a distance."""
    half = np.abs(Z) / 2
    squashed: np.ndarray = np.sqrt(half * half + 1)
    squashed += half
    np.log(squashed, out=squashed)  # np.arcsinh takes three times as long
    squashed *= 2
    return np.copysign(squashed, Z, out=squashed)


class Features:
    """Turns rows into features, each from that row and the fit alone.

    - columns: standardised;
    - frequencies: how common the value is in its column, which gives meaning to codes;
    - distances: to the 1st, 4th and 16th nearest of the landmarks, on a log scale;
    - components: the leading principal components;
    - whitened: the columns with their correlations removed.
    """

    def __init__(self, learned: dict[str, Any]) -> None:
        self._learned = learned
        self._index = NeighborIndex(learned["landmarks"])
        self._ranks = np.minimum(_NEIGHBOR_RANKS, len(learned["landmarks"]) - 1)
        width = len(learned["mean"])
        sizes = width, len(learned["repeats"]), len(self._ranks), learned["components"].shape[1]
        self.places = Parts(*np.split(np.arange(sum(sizes) + width), np.cumsum(sizes)))

    def __call__(self, X: np.ndarray) -> np.ndarray:
        learned = self._learned
        Z = _standardise(X, learned["mean"], learned["scale"])
        frequencies = np.empty((len(X), len(learned["repeats"])))
        for place, (position, values, log_counts) in enumerate(learned["repeats"]):
            column = X[:, position]
            found = np.minimum(values.searchsorted(column), len(values) - 1)
            frequencies[:, place] = np.where(values[found] == column, log_counts[found], 0)
        nearest, _ = self._index.query(_squash(Z), int(self._ranks[-1]), skip_match=True)
        distances = np.log(nearest[:, self._ranks - 1] + 0.01)
        whitening = numerics.matrix_from_state(learned["whitening"])
        rotated = Z @ learned["components"], numerics.times(Z, whitening)
        return np.hstack([Z, frequencies, distances, *rotated])

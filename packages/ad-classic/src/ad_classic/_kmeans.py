"""k-means for a few centres, on rows packed for vector loops."""

from __future__ import annotations

import numpy as np

from ad_classic._scaling import clipped
from ad_classic._simd import TILE_POINTS, measure_tile
from ad_classic.compiling import kernel

# scikit-learn's rules for stopping.
_MAX_STEPS = 300
_TOLERANCE = 1e-4


class PackedRows:
    """The rows of `(X - origin) * scale`, ready to be measured against centres on that scale."""

    def __init__(self, X: np.ndarray, origin: np.ndarray, scale: float) -> None:
        self._n_rows = len(X)
        self._tiles = np.zeros((-(-len(X) // TILE_POINTS), X.shape[1], TILE_POINTS))
        _pack(X, origin, scale, self._tiles)

    def nearest(self, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's nearest centre, and its squared distance to it."""
        shape = len(self._tiles), TILE_POINTS
        labels, distances = np.zeros(shape, np.int64), np.full(shape, np.inf)
        _find_nearest(self._tiles, centres, labels, distances, np.empty(TILE_POINTS))
        return labels.ravel()[: self._n_rows], distances.ravel()[: self._n_rows]

    def row(self, r: int) -> np.ndarray:
        """Row `r`, as a table of one centre."""
        return self._tiles[None, r // TILE_POINTS, :, r % TILE_POINTS].copy()

    def k_means(self, n_clusters: int, random: np.random.RandomState) -> np.ndarray:
        """Centres by Lloyd's steps from a greedy k-means++ start; fewer if the rows run out."""
        centres = self._spread_centres(n_clusters, random)
        mean = self._tiles.sum(axis=(0, 2))[None] / self._n_rows
        tolerance = _TOLERANCE * self.nearest(mean)[1].mean() / centres.shape[1]
        sums, previous = np.zeros(centres.shape), np.full(self._n_rows, -1)
        for _ in range(_MAX_STEPS):
            labels = self.nearest(centres)[0]
            _move_rows(self._tiles, previous, labels, sums)
            sizes = np.bincount(labels, minlength=len(centres))[:, None]
            moved = np.divide(sums, sizes, out=centres.copy(), where=sizes > 0)
            shift = np.square(moved - centres).sum()
            centres, previous = moved, labels
            if shift <= tolerance:
                break
        return centres

    def _spread_centres(self, n_clusters: int, random: np.random.RandomState) -> np.ndarray:
        # Drawn in scikit-learn's order, so that a seed gives the same start there and here.
        centres = [self.row(int(random.random_sample() * self._n_rows))]
        closest = self.nearest(centres[0])[1]
        n_trials = 2 + int(np.log(n_clusters))
        while len(centres) < n_clusters and closest.any():
            odds = closest.cumsum()
            picks = odds.searchsorted(random.random_sample(n_trials) * odds[-1])
            trials = [self.row(pick) for pick in picks]
            outcomes = [np.minimum(closest, self.nearest(trial)[1]) for trial in trials]
            best = int(np.argmin([outcome.sum() for outcome in outcomes]))
            centres.append(trials[best])
            closest = outcomes[best]
        return np.concatenate(centres)


@kernel
def _pack(X: np.ndarray, origin: np.ndarray, scale: float, tiles: np.ndarray) -> None:
    for tile in range(len(tiles)):
        rows = X[tile * TILE_POINTS : (tile + 1) * TILE_POINTS]
        for j in range(len(origin)):
            for i in range(len(rows)):
                tiles[tile, j, i] = clipped((rows[i, j] - origin[j]) * scale)


@kernel
def _find_nearest(
    tiles: np.ndarray,
    centres: np.ndarray,
    labels: np.ndarray,
    distances: np.ndarray,
    measured: np.ndarray,
) -> None:
    for tile in range(len(tiles)):
        for c in range(len(centres)):
            measure_tile(tiles, tile, centres[c], False, 0.0, measured)
            for i in range(len(measured)):
                known, label, distance = distances[tile, i], labels[tile, i], measured[i]
                labels[tile, i] = label + (c - label) * (distance < known)
                distances[tile, i] = min(distance, known)


@kernel
def _move_rows(tiles: np.ndarray, old: np.ndarray, new: np.ndarray, sums: np.ndarray) -> None:
    """Update the clusters' sums for the rows that changed cluster, which soon are few."""
    for r in range(len(new)):
        if new[r] != old[r]:
            for j in range(sums.shape[1]):
                value = tiles[r // TILE_POINTS, j, r % TILE_POINTS]
                sums[new[r], j] += value
                if old[r] >= 0:
                    sums[old[r], j] -= value

"""The two detectors that look at a row's nearest neighbours."""

from __future__ import annotations

from typing import Callable

import numpy as np

from ad_classic._blocks import over_blocks
from ad_classic._directions import directions
from ad_classic._domain import DomainDetector
from ad_classic.compiling import read_only
from ad_classic.duplicates import distinct_rows
from ad_classic.neighbors import METRICS, NeighborIndex
from ad_core import params

_SUMMARIES = {
    "largest": lambda distances: distances[:, -1],
    "mean": lambda distances: distances.mean(axis=1),
    "median": lambda distances: np.median(distances, axis=1),
}


class _NeighborDetector(DomainDetector):
    """Keeps the distinct training rows, and searches them once for each.

    A pile is a row with more than k copies. Its k-th distance would be 0 however far out it lay,
    and its density infinite. It is taken instead as k / copies of the way to the nearest different
    row, which continues the rule for exactly k copies.
    """

    _sees_distance = True
    n_neighbors: int
    metric: str

    def _check_parameters(self) -> None:
        params.check_integer("n_neighbors", self.n_neighbors)
        params.check_choice("metric", self.metric, (*METRICS, "cosine"))

    def _fit_neighborhoods(self, distances: np.ndarray, indices: np.ndarray) -> np.ndarray:
        """Learn from the neighbours of the distinct training rows, and return their scores."""
        raise NotImplementedError

    def _fit_method(self, X: np.ndarray) -> np.ndarray:
        if len(X) < 2:
            raise ValueError("Neighbours need at least 2 rows, but X has only 1 sample.")
        X = self._as_searched(X)
        first, self.counts_, inverse = distinct_rows(X)
        # Read-only, so that the index shares this very array, and a pickle holds it once.
        self.rows_ = read_only(X.take(first, axis=0))
        self.n_neighbors_ = min(int(self.n_neighbors), len(X) - 1)
        self.pile_radii_ = np.zeros(len(first))
        self._prepare_method()
        piles = np.flatnonzero(self.counts_ > self.n_neighbors_)
        if len(piles) and len(first) > 1:
            gaps, _ = self._index.query(
                self.rows_[piles], 1, skip_match=True, count_copies=False, n_jobs=self.n_jobs
            )
            gaps = self._in_metric(gaps[:, 0])
            self.pile_radii_[piles] = gaps * self.n_neighbors_ / self.counts_[piles]
        found = self._index.query_own_rows(self.n_neighbors_, self.n_jobs)
        return self._fit_neighborhoods(*self._spread_piles(*found)).take(inverse)

    def _prepare_method(self) -> None:
        metric = "euclidean" if self.metric == "cosine" else self.metric
        self._index = NeighborIndex(self.rows_, self.counts_, metric)

    def _prepare_domain(self) -> None:
        super()._prepare_domain()
        self._can_depart &= self.metric != "cosine"  # a multiple of a row is the same row

    def _hidden_method_scores(self, X: np.ndarray, hidden: np.ndarray) -> np.ndarray:
        """No training row is its own neighbour."""
        return self.train_scores_[hidden]

    def _as_searched(self, X: np.ndarray) -> np.ndarray:
        return directions(X) if self.metric == "cosine" else X

    def _in_metric(self, distances: np.ndarray) -> np.ndarray:
        return distances**2 / 2 if self.metric == "cosine" else distances

    def _spread_piles(
        self, distances: np.ndarray, indices: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        distances = self._in_metric(distances)
        in_pile = np.flatnonzero(distances[:, -1] == 0)
        distances[in_pile, -1] = self.pile_radii_[indices[in_pile, -1]]
        return distances, indices

    def _neighbors_of(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        X = self._as_searched(X)
        found = self._index.query(X, self.n_neighbors_, skip_match=True, n_jobs=self.n_jobs)
        return self._spread_piles(*found)


class KNN(_NeighborDetector):
    """Distance to the k-th nearest training row (Ramaswamy, Rastogi and Shim, 2000).

    It works when the columns share a scale, and is among the best methods when the training rows
    are all normal. It fails when one column's units dwarf the others', when more than k anomalies
    lie together, and when normal clusters differ much in density.

    One training row at distance 0 is skipped, so a row is never its own neighbour.

    A row with c > k copies has a k-th distance of k/c of the way to the nearest different row. In
    PyOD it is 0, however far out the copies lie.

    Parameters
    ----------
    n_neighbors : k. A table with too few rows uses all the others.
    method : "largest", "mean" or "median" of the k distances.
    metric : "euclidean", "manhattan" or "cosine". The last suits embeddings: it is one less the
        cosine of the angle between two rows, and a row of zeros is at 1 from any other. It is
        blind to a row's length, and so to an extreme value in the direction of the other rows.
    contamination, n_jobs : as for every detector.

    Examples
    --------
    >>> KNN(n_neighbors=2).fit([[0], [1], [2], [10]]).train_scores_.tolist()
    [2.0, 1.0, 2.0, 9.0]
    """

    def __init__(
        self,
        n_neighbors: int = 5,
        method: str = "largest",
        metric: str = "euclidean",
        contamination: float | str = "auto",
        n_jobs: int | None = -1,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.method = method
        self.metric = metric
        self.contamination = contamination
        self.n_jobs = n_jobs

    def _check_parameters(self) -> None:
        super()._check_parameters()
        params.check_choice("method", self.method, _SUMMARIES)

    def _fit_neighborhoods(self, distances: np.ndarray, indices: np.ndarray) -> np.ndarray:
        return _SUMMARIES[self.method](distances)

    def _method_score(self, X: np.ndarray) -> np.ndarray:
        return _SUMMARIES[self.method](self._neighbors_of(X)[0])


class LocalOutlierFactor(_NeighborDetector):
    """Local outlier factor (Breunig, Kriegel, Ng and Sander, 2000).

    It works when normal clusters differ in density, since a row is judged against its neighbours
    alone. It fails when anomalies lie together in groups of about k or more, and when one column's
    units dwarf the others'.

    The score is the neighbours' mean density over the row's own: about 1 inside a cluster.

    A density is one over the mean reach distance, to which 1e-10 standard deviations are added;
    PyOD adds 1e-10 in the table's own units. Copies of a row count as in `KNN`. Among rows tied for
    the k-th place the search's first is taken, and PyOD's search may meet another first.

    Parameters
    ----------
    n_neighbors : k. A table with too few rows uses all the others.
    metric : "euclidean", "manhattan" or "cosine", as in `KNN`.
    contamination, n_jobs : as for every detector.

    Examples
    --------
    >>> lof = LocalOutlierFactor(n_neighbors=2).fit([[0], [1], [2], [3], [10]])
    >>> lof.train_scores_.round(1).tolist()
    [1.0, 1.0, 1.0, 1.0, 5.0]
    """

    def __init__(
        self,
        n_neighbors: int = 20,
        metric: str = "euclidean",
        contamination: float | str = "auto",
        n_jobs: int | None = -1,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.metric = metric
        self.contamination = contamination
        self.n_jobs = n_jobs

    def _fit_neighborhoods(self, distances: np.ndarray, indices: np.ndarray) -> np.ndarray:
        self.radii_ = distances[:, -1].copy()
        self.radii_[self.radii_ == 0] = 1.0  # all rows are the same, so there is no scale to use

        def in_blocks(work: Callable[[slice], np.ndarray]) -> np.ndarray:
            return np.concatenate(
                over_blocks(work, indices.shape, 4 * indices.shape[1], self.n_jobs)
            )

        reach = in_blocks(lambda rows: self._mean_reach(distances[rows], indices[rows]))
        # scikit-learn adds 1e-10, which bounds the density of rows that are all but equal. Here
        # that is in standard deviations, and one wild value cannot make it swamp the distances.
        widest = self.rows_[:, np.argmax(self.high_ - self.low_)]
        deviation = 1.0 if self.metric == "cosine" else widest.std()
        middle = np.partition(reach, len(reach) // 2)[len(reach) // 2]
        self.least_reach_ = float(min(1e-10 * deviation, 1e-4 * middle))
        reach += self.least_reach_
        self.densities_ = 1 / reach
        return reach * in_blocks(lambda rows: _row_means(self.densities_.take(indices[rows])))

    def _mean_reach(self, distances: np.ndarray, indices: np.ndarray) -> np.ndarray:
        radii = self.radii_.take(indices)
        return _row_means(np.maximum(radii, distances, out=radii))

    def _method_score(self, X: np.ndarray) -> np.ndarray:
        distances, indices = self._neighbors_of(X)
        reach = self._mean_reach(distances, indices) + self.least_reach_
        return reach * _row_means(self.densities_.take(indices))


def _row_means(values: np.ndarray) -> np.ndarray:
    return np.einsum("ij->i", values) / values.shape[1]  # faster than mean() over short rows

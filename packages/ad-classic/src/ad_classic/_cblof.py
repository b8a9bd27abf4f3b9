"""Cluster-based local outlier factor (He, Xu and Deng, 2003)."""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from ad_classic._blocks import over_blocks, score_rows
from ad_classic._domain import DomainDetector
from ad_classic._kmeans import PackedRows
from ad_classic._scaling import working_scale
from ad_classic.compiling import checked, read_only
from ad_core import params
from ad_core.numerics import MIN_PARALLEL_CELLS, landmarks


class CBLOF(DomainDetector):
    """Cluster-based local outlier factor: the distance to the nearest large k-means cluster.

    It works when normal rows form a few round clusters, even if anomalies form small ones of their
    own. It fails when one column's units dwarf the others', and when clusters are long and thin.

    If no rule parts the large clusters from the small, all are large; PyOD raises an error.

    Parameters
    ----------
    n_clusters : the k of k-means.
    alpha, beta : the large clusters end at the first place where they hold a share `alpha` of the
        rows and the next one is `beta` times smaller; failing that, where either holds.
    max_samples : the centres are learned from at most this many random rows. Cluster sizes are
        counted on all rows.
    contamination, n_jobs, random_state : as for every detector.

    Examples
    --------
    >>> X = [[0], [2]] * 10 + [[50]]
    >>> CBLOF(n_clusters=2).fit(X).train_scores_[-3:].round(6).tolist()
    [1.0, 1.0, 49.0]
    """

    waived_checks = {  # noqa: RUF012
        "broken_correlation": "Clusters are round, so the line's own ends lie further out.",
    }
    min_parallel_cells = MIN_PARALLEL_CELLS // 2
    _sees_distance = True

    def __init__(
        self,
        n_clusters: int = 8,
        alpha: float = 0.9,
        beta: float = 5,
        max_samples: int = 8192,
        contamination: float | str = "auto",
        n_jobs: int | None = -1,
        random_state: Any = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.alpha = alpha
        self.beta = beta
        self.max_samples = max_samples
        self.contamination = contamination
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _check_parameters(self) -> None:
        params.check_integer("n_clusters", self.n_clusters)
        params.check_number("alpha", self.alpha, above=0, below=1)
        params.check_number("beta", self.beta, above=1)
        params.check_integer("max_samples", self.max_samples, minimum=self.n_clusters)

    def _fit_method(self, X: np.ndarray) -> np.ndarray:
        self._set_units()
        random = check_random_state(self.random_state)
        sample = X
        if len(X) > self.max_samples:
            sample = read_only(X.take(landmarks(len(X), self.max_samples, random), axis=0))
        centres = self._packed(sample).k_means(self.n_clusters, random)

        def assign(rows: slice) -> tuple[np.ndarray, np.ndarray]:
            return self._packed(X[rows]).nearest(centres)

        row_cost = (X.shape[1] + 2) * (1 + len(centres) / 16)
        assigned = over_blocks(assign, X.shape, row_cost, self.n_jobs, "scoring")
        labels, squares = map(np.concatenate, zip(*assigned))
        sizes = np.bincount(labels, minlength=len(centres))
        ranking = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
        self.cluster_sizes_ = sizes[ranking]
        self.cluster_offsets_ = centres[ranking] / self._scale
        self.n_large_clusters_ = _count_large(self.cluster_sizes_, self.alpha, self.beta)
        self._prepare_method()

        # A row of a large cluster already has its distance.
        scores = np.sqrt(squares) / self._scale
        is_small = np.ones(len(centres), bool)
        is_small[ranking[: self.n_large_clusters_]] = False
        strays = np.flatnonzero(is_small.take(labels))
        if len(strays):
            stray_rows = read_only(X.take(strays, axis=0))
            scores[strays] = score_rows(self._method_score, stray_rows, row_cost, self.n_jobs)
        return scores

    @property
    def cluster_centers_(self) -> np.ndarray:
        """The centres, largest cluster first."""
        return self.typical_row_ + self.cluster_offsets_

    def _set_units(self) -> None:
        # Centres are kept as offsets from a typical row, so a table far from 0 loses no digits.
        self._origin = checked(self.typical_row_, (self.n_features_in_,))
        self._scale = working_scale(float(np.max(self.high_ - self.low_)))

    def _packed(self, X: np.ndarray) -> PackedRows:
        return PackedRows(X, self._origin, self._scale)

    def _prepare_method(self) -> None:
        self._set_units()
        offsets = checked(self.cluster_offsets_, (len(self.cluster_sizes_), self.n_features_in_))
        self._large_centres = offsets[: self.n_large_clusters_] * self._scale

    def _method_score(self, X: np.ndarray) -> np.ndarray:
        return np.sqrt(self._packed(X).nearest(self._large_centres)[1]) / self._scale

    def _hidden_method_scores(self, X: np.ndarray, hidden: np.ndarray) -> np.ndarray | None:
        """The large clusters keep their other rows, and their centres move to suit."""
        labels = self._packed(X).nearest(self.cluster_offsets_ * self._scale)[0]
        labels[hidden] = -1
        members = [labels == label for label in range(self.n_large_clusters_)]
        centres = [(X[rows] - self._origin).mean(axis=0) for rows in members if rows.any()]
        if not centres:
            return None
        squares = self._packed(read_only(X[hidden])).nearest(np.array(centres) * self._scale)[1]
        return np.sqrt(squares) / self._scale


def _count_large(sizes: np.ndarray, alpha: float, beta: float) -> int:
    """How many of the clusters, given largest first, are large. Without a dividing line, all."""
    hold_most = sizes.cumsum()[:-1] >= alpha * sizes.sum()
    drop_after = sizes[:-1] >= beta * sizes[1:]
    for rule in (hold_most & drop_after, hold_most, drop_after):
        if rule.any():
            return int(rule.argmax()) + 1
    return len(sizes)

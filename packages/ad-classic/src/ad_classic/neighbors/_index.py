"""The one interface to both searches."""

from __future__ import annotations

from contextlib import nullcontext

import numpy as np

from ad_classic._blocks import over_blocks
from ad_classic._scaling import working_scale
from ad_classic.compiling import read_only
from ad_classic.neighbors._box_tree import BoxTree
from ad_classic.neighbors._products import ProductSearch
from ad_core import params
from ad_core.numerics import spread_sample
from ad_core.parallel import single_threaded_blas

METRICS = ("euclidean", "manhattan")

# Up to this width the tree always wins.
_NARROW = 16
# A table this short and wide is searched by products in about the time that a tree takes to build.
_SHORT, _WIDE = 2048, 32
_TRIAL_QUERIES, _TRIAL_NEIGHBORS = 24, 12
_SMALL_SEARCH = 3e6  # nanoseconds


class NeighborIndex:
    """Finds the exact nearest of `rows` for any query.

    Rows with structure (few columns, clusters, one-hot codes) are searched in a tree, at a cost
    that grows slowly with their number. Where a trial shows that the tree cannot prune, blocked
    matrix products take over, and each query costs time in proportion to the size of `rows`.

    A query's result does not depend on the other queries. The index is safe to share among threads.

    Parameters
    ----------
    rows : a table of finite numbers. It is not copied, and must not change afterwards.
    counts : how many copies each row stands for, as from `ad_classic.duplicates.distinct_rows`.
    metric : "euclidean" or "manhattan".
    algorithm : "auto", "tree" or "products" (Euclidean only). The attribute holds the one chosen.

    Examples
    --------
    >>> index = NeighborIndex([[0, 0], [3, 4], [10, 0]], metric="manhattan")
    >>> distances, indices = index.query([[3, 4]], k=2)
    >>> distances.tolist(), indices.tolist()
    ([[0.0, 7.0]], [[1, 0]])
    >>> index.query([[3, 4]], k=2, skip_match=True)[1].tolist()
    [[0, 2]]
    """

    def __init__(
        self,
        rows: np.ndarray,
        counts: np.ndarray | None = None,
        metric: str = "euclidean",
        algorithm: str = "auto",
    ) -> None:
        params.check_choice("metric", metric, METRICS)
        self._manhattan = metric == "manhattan"
        algorithms = ("auto", "tree") if self._manhattan else ("auto", "tree", "products")
        params.check_choice("algorithm", algorithm, algorithms)
        self._rows = rows = read_only(rows)
        if rows.ndim != 2 or not rows.size:
            raise ValueError(f"rows must be a table with some values, not of shape {rows.shape}.")
        self._counts = np.ones(len(rows), np.int64)
        if counts is not None:
            if np.shape(counts) != (len(rows),) or np.min(counts) < 1:
                raise ValueError("counts must hold a number of at least 1 for each row.")
            self._counts[:] = counts
        self._total = int(self._counts.sum())
        self._scale = working_scale(_largest_magnitude(rows))
        self._search = self._choose_search(algorithm)
        self.algorithm = "tree" if isinstance(self._search, BoxTree) else "products"

    def _choose_search(self, algorithm: str) -> BoxTree | ProductSearch:
        n_rows, n_columns = self._rows.shape
        # Rough nanoseconds for a query. They are counted, not timed, so that the choice repeats.
        self._query_cost = by_products = n_rows * (0.2 + n_columns / 40) + 4 * n_columns + 500
        free = algorithm == "auto" and not self._manhattan
        if algorithm == "products" or (free and n_rows <= _SHORT and n_columns >= _WIDE):
            return ProductSearch(self._rows, self._scale)
        tree = BoxTree(self._rows, self._scale, self._manhattan)
        if n_columns <= _NARROW and n_rows <= _SHORT:
            self._query_cost = 1000 + 100 * n_columns
            return tree
        trial = spread_sample(tree.order, _TRIAL_QUERIES)
        shortlists = _empty_shortlists(len(trial), _TRIAL_NEIGHBORS)
        visits = tree.search(self._rows, trial, self._counts, *shortlists)
        by_tree = visits / len(trial) * (20 + 3.5 * n_columns) + 1000
        if free and by_products < by_tree:
            return ProductSearch(self._rows, self._scale)
        self._query_cost = by_tree
        return tree

    def query(
        self,
        X: np.ndarray,
        k: int,
        skip_match: bool = False,
        count_copies: bool = True,
        n_jobs: int | None = 1,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the distances to each row's `k` nearest, rising, and their places in `rows`.

        With `skip_match`, one neighbour at distance 0 is left out, so a row is not its own
        neighbour. Without `count_copies`, each of `rows` counts once whatever its `counts`.
        """
        X = read_only(X)
        if X.ndim != 2 or X.shape[1] != self._rows.shape[1]:
            raise ValueError(f"X must have {self._rows.shape[1]} columns, not shape {X.shape}.")
        _largest_magnitude(X)
        return self._query(self._search, X, np.arange(len(X)), k, skip_match, count_copies, n_jobs)

    def query_own_rows(self, k: int, n_jobs: int | None = 1) -> tuple[np.ndarray, np.ndarray]:
        """As `query(rows, k, skip_match=True)`, but faster, by taking near rows together."""
        search = self._search
        if isinstance(search, ProductSearch):
            search = search.for_own_rows(n_jobs)
        return self._query(search, self._rows, search.order, k, True, True, n_jobs)

    def _query(
        self,
        searcher: BoxTree | ProductSearch,
        X: np.ndarray,
        order: np.ndarray,
        k: int,
        skip_match: bool,
        count_copies: bool,
        n_jobs: int | None,
    ) -> tuple[np.ndarray, np.ndarray]:
        counts = self._counts if count_copies else np.ones_like(self._counts)
        available = self._total if count_copies else len(counts)
        params.check_integer("k", k, maximum=available - skip_match)
        distances, indices = np.empty((len(X), k)), np.empty((len(X), k), np.int32)

        def search(block: slice) -> None:
            places = order[block]
            found, found_at = _empty_shortlists(len(places), k + skip_match)
            searcher.search(X, places, counts, found, found_at)
            if skip_match:
                matched = found[:, :1] == 0
                if matched.all():
                    found, found_at = found[:, 1:], found_at[:, 1:]
                else:
                    found = np.where(matched, found[:, 1:], found[:, :-1])
                    found_at = np.where(matched, found_at[:, 1:], found_at[:, :-1])
            distances[places] = (found if self._manhattan else np.sqrt(found)) / self._scale
            indices[places] = found_at

        cost = self._query_cost + 50 * k
        # Waking BLAS's threads for a small product can take longer than the product, and they
        # then spin for a tenth of a second on the cores that the next search needs.
        small = self.algorithm == "products" and len(X) * cost < _SMALL_SEARCH
        if len(X):
            with single_threaded_blas() if small else nullcontext():
                over_blocks(search, X.shape, cost, n_jobs, "finding neighbours")
        return distances, indices


def _empty_shortlists(n_queries: int, k: int) -> tuple[np.ndarray, np.ndarray]:
    return np.full((n_queries, k), np.inf), np.zeros((n_queries, k), np.int32)


def _largest_magnitude(X: np.ndarray) -> float:
    largest = max(X.max(initial=0), -X.min(initial=0))
    if not np.isfinite(largest):
        raise ValueError("A neighbour search needs finite values, but got NaN or infinity.")
    return float(largest)

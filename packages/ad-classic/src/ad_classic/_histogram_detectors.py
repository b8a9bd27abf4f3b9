"""The two detectors that score a row by how empty its histogram bins are."""

from __future__ import annotations

import copy
import math
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from ad_classic._blocks import score_rows
from ad_classic._domain import DomainDetector
from ad_classic._histograms import Projections
from ad_classic.compiling import checked, read_only
from ad_classic.duplicates import distinct_rows
from ad_core import params
from ad_core.numerics import MIN_PARALLEL_CELLS, mean_and_scale

_MOST_BINS = 10_000


class HBOS(DomainDetector):
    """Histogram-based outlier score (Goldstein and Dengel, 2012).

    It works when anomalies hold rare values in single columns, in the tails or between modes, and
    is the cheapest method here. It fails when only a relation between columns is broken, and when a
    long tail squeezes a column's normal values into one bin.

    The score sums -log2(density + alpha) over columns. Densities are those of the standardised
    columns, so the units do not matter. `explain` returns each term less its column's lowest.

    A value on a bin's edge, as whole numbers often are, belongs to the bin above in any units. In
    PyOD rounding decides, and may count it in one bin and look it up in another.

    Parameters
    ----------
    n_bins : equal-width bins for each column.
    alpha : added to each density, so that an empty bin has a finite score.
    tol : up to this many bin widths out of range, a value joins the end bin; beyond, the rarest.
    contamination, n_jobs : as for every detector.

    Examples
    --------
    >>> HBOS(n_bins=2).fit([[0], [1], [1], [8]]).train_scores_.round(2).tolist()
    [0.51, 0.51, 0.51, 1.74]
    """

    waived_checks = {  # noqa: RUF012
        "broken_correlation": "Columns are scored one by one, and the row is ordinary in each.",
    }
    min_parallel_cells = MIN_PARALLEL_CELLS // 2

    def __init__(
        self,
        n_bins: int = 10,
        alpha: float = 0.1,
        tol: float = 0.5,
        contamination: float | str = "auto",
        n_jobs: int | None = -1,
    ) -> None:
        self.n_bins = n_bins
        self.alpha = alpha
        self.tol = tol
        self.contamination = contamination
        self.n_jobs = n_jobs

    def _check_parameters(self) -> None:
        params.check_integer("n_bins", self.n_bins, minimum=2, maximum=_MOST_BINS)
        params.check_number("alpha", self.alpha, above=0, below=1)
        params.check_number("tol", self.tol, above=0, below=1)

    def _fit_method(self, X: np.ndarray) -> np.ndarray:
        n_bins = int(self.n_bins)
        self._lay_bins(n_bins)
        counts = self._columns.count(X, np.ones(len(X), np.int64), self._grid, n_bins, self.n_jobs)
        # A constant column has no width, so all its densities are 0.
        bins_per_deviation = mean_and_scale(X, self.n_jobs)[1] * self._grid[:, 0]
        self.densities_ = counts * (bins_per_deviation / len(X))[:, None]
        self._tabulate()
        return score_rows(self._method_score, X, self._columns.row_cost, self.n_jobs)

    def _lay_bins(self, n_bins: int) -> None:
        width = self.n_features_in_
        self._columns = Projections(self.low_, np.arange(width)[:, None], np.ones((width, 1)))
        self._grid = self._columns.grid(np.zeros(width), self.high_ - self.low_, n_bins)

    def _tabulate(self) -> None:
        densities = checked(self.densities_, (self.n_features_in_, self.n_bins))
        terms = -np.log2(densities + self.alpha)
        self._table = np.column_stack([terms, terms.max(axis=1)])

    def _prepare_method(self) -> None:
        self._lay_bins(self.n_bins)
        self._tabulate()

    def _method_score(self, X: np.ndarray) -> np.ndarray:
        return self._columns.look_up(X, self._grid, self._table, float(self.tol))

    def _explain(self, X: np.ndarray) -> np.ndarray:
        X = read_only(X)
        terms = self._columns.look_up(X, self._grid, self._table, float(self.tol), apart=True)
        departures = self._departures(X, by_column=True)
        return terms - self._table.min(axis=1) + self.score_span_ * departures


class LODA(DomainDetector):
    """Lightweight online detector of anomalies (Pevný, 2016), fitted in one batch.

    It works on large tables whose columns share a scale, and sees some broken relations that
    one-column histograms miss. It fails when one column's units dwarf the others'. Under four
    columns, each projection holds just one, and it sees no relations.

    The score is the mean of -log(share of training rows in the row's bin) over random projections,
    each of which mixes the square root of the number of columns.

    PyOD divides that mean by the number of projections once more. Bin edges are as in `HBOS`.

    Parameters
    ----------
    n_bins : equal-width bins for each projection.
    n_random_cuts : the number of projections.
    contamination, n_jobs, random_state : as for every detector.

    Examples
    --------
    >>> LODA(n_bins=2).fit([[0], [1], [1], [8]]).train_scores_.round(2).tolist()
    [0.29, 0.29, 0.29, 1.39]
    """

    waived_checks = {  # noqa: RUF012
        "broken_correlation": "With two columns, each projection holds only one of them.",
    }
    min_parallel_cells = MIN_PARALLEL_CELLS // 32

    def __init__(
        self,
        n_bins: int = 10,
        n_random_cuts: int = 100,
        contamination: float | str = "auto",
        n_jobs: int | None = -1,
        random_state: Any = None,
    ) -> None:
        self.n_bins = n_bins
        self.n_random_cuts = n_random_cuts
        self.contamination = contamination
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _check_parameters(self) -> None:
        params.check_integer("n_bins", self.n_bins, minimum=2, maximum=_MOST_BINS)
        params.check_integer("n_random_cuts", self.n_random_cuts)

    def _fit_method(self, X: np.ndarray) -> np.ndarray:
        width = X.shape[1]
        # Drawn in PyOD's order, so that a seed gives the same projections there and here.
        random = check_random_state(self.random_state)
        dense = random.randn(self.n_random_cuts, width)
        kept = slice(width - int(math.sqrt(width)), None)
        self.columns_ = np.array([random.permutation(width)[kept] for _ in dense])
        self.weights_ = np.take_along_axis(dense, self.columns_, axis=1)

        first, copies, inverse = distinct_rows(X)
        rows = X if len(first) == len(X) else read_only(X.take(first, axis=0))
        self._fill_bins(rows, copies)
        row_cost = self._projections.row_cost
        return score_rows(self._method_score, rows, row_cost, self.n_jobs).take(inverse)

    def _fill_bins(self, rows: np.ndarray, copies: np.ndarray) -> None:
        projections, n_bins = Projections(self.low_, self.columns_, self.weights_), int(self.n_bins)
        self.bin_low_, self.bin_high_ = projections.extremes(rows, self.n_jobs)
        grid = projections.grid(self.bin_low_, self.bin_high_, n_bins)
        self.counts_ = projections.count(rows, copies, grid, n_bins, self.n_jobs)
        self._prepare_method()

    def _hidden_method_scores(self, X: np.ndarray, hidden: np.ndarray) -> np.ndarray:
        """The projections do not depend on the rows, so only the bins are filled anew."""
        others, rest = copy.copy(self), read_only(np.delete(X, hidden, axis=0))
        others._fill_bins(rest, np.ones(len(rest), np.int64))
        return others._method_score(read_only(X[hidden]))

    def _prepare_method(self) -> None:
        self._projections = Projections(self.low_, self.columns_, self.weights_)
        size = self._projections.size
        low, high = checked(self.bin_low_, (size,)), checked(self.bin_high_, (size,))
        self._grid = self._projections.grid(low, high, self.n_bins)
        counts = checked(self.counts_, (size, self.n_bins)) + 1e-12  # an empty bin stays finite
        terms = np.log(counts.sum(axis=1, keepdims=True) / counts) / size
        self._table = np.column_stack([terms, terms.max(axis=1)])

    def _method_score(self, X: np.ndarray) -> np.ndarray:
        return self._projections.look_up(X, self._grid, self._table, np.inf)

"""ECOD and COPOD: how far out in each column's tails a row lies."""

from __future__ import annotations

from typing import Any, ClassVar

import numpy as np
from numba import uint64

from ad_classic._blocks import score_rows
from ad_classic._domain import DomainDetector
from ad_classic.compiling import checked, helper, kernel, read_only
from ad_core.numerics import MIN_PARALLEL_CELLS
from ad_core.parallel import map_threads, row_blocks

_SORT_CELLS = 2**16
# Rows whose binary searches advance together, so that their waits for memory overlap.
_SEARCH_ROWS = 128
_ROUNDING = 16 * float(np.finfo(np.float64).eps)


class _TailDetector(DomainDetector):
    """Keeps each column's distinct training values with their counts, which is its whole ECDF.

    Attributes
    ----------
    values_, counts_ : every column's distinct values, rising, one column after another.
    sizes_ : how many of them belong to each column.
    skews_ : the sign of each column's skewness.
    """

    waived_checks = {  # noqa: RUF012
        "broken_correlation": "Columns are scored one by one, and the row is ordinary in each.",
    }
    min_parallel_cells = MIN_PARALLEL_CELLS // 8
    _averages_tails: ClassVar[bool]

    def _fit_method(self, X: np.ndarray) -> np.ndarray:
        def tally(columns: slice) -> tuple[np.ndarray, ...]:
            ordered = np.array(X[:, columns].T, order="C")
            ordered.sort(axis=1)
            values, counts = np.empty(ordered.size), np.empty(ordered.size, np.int64)
            sizes, skews = np.empty(len(ordered), np.int64), np.empty(len(ordered))
            used = _tally(ordered, values, counts, sizes, skews)
            return values[:used].copy(), counts[:used].copy(), sizes, skews

        groups = row_blocks(X.shape[1], max(1, _SORT_CELLS // len(X)))
        tallies = zip(*map_threads(tally, groups, self.n_jobs, "sorting columns"))
        self.values_, self.counts_, self.sizes_, self.skews_ = map(np.concatenate, tallies)
        self._build_tables(len(X))
        return score_rows(self._method_score, X, 8 * X.shape[1], self.n_jobs)

    def export_state(self, *, train_scores: bool = True) -> dict[str, Any]:
        """Without ``train_scores`` they are zeros, since only their number is needed."""
        state = super().export_state(train_scores=train_scores)
        if not train_scores:
            state["fit"]["train_scores"] = np.zeros(len(self.train_scores_))
        return state

    def _prepare_method(self) -> None:
        self._build_tables(len(self.train_scores_))

    def _build_tables(self, n_rows: int) -> None:
        width = self.n_features_in_
        sizes = checked(np.subtract(self.sizes_, 1), (width,), below=n_rows) + 1
        self._starts = np.concatenate([[0], sizes.cumsum()])
        self._values = checked(self.values_, (self._starts[-1],))
        counts = checked(self.counts_, self._values.shape, below=n_rows + 1)
        checked(np.add.reduceat(counts, self._starts[:-1]) - n_rows, (width,), below=1)
        # -log(count / n). A value beyond the training range counts as one row.
        surprise = np.log(n_rows / np.maximum(np.arange(n_rows + 1), 1))
        self._table, self._below = np.empty((len(counts), 2)), np.empty(width)
        skews = checked(self.skews_, (width,))
        _tabulate(
            counts, self._starts, skews, surprise, self._averages_tails, self._table, self._below
        )

    def _parts(self, X: np.ndarray, width: int) -> np.ndarray:
        parts = np.zeros((len(X), width))
        scratch = np.empty(_SEARCH_ROWS), np.empty(_SEARCH_ROWS, np.uint64)
        _look_up(X, self._values, self._starts, self._table, self._below, parts, *scratch)
        return parts

    def _method_score(self, X: np.ndarray) -> np.ndarray:
        # Equal products of counts are common, and should tie whatever their logs' last bits.
        return self._parts(X, 1)[:, 0].round(10)

    def _explain(self, X: np.ndarray) -> np.ndarray:
        X = read_only(X)
        return self._parts(X, X.shape[1]) + self.score_span_ * self._departures(X, by_column=True)


class ECOD(_TailDetector):
    """Empirical-distribution outlier detection (Li, Zhao, Hu, Botta, Ionescu and Chen, 2022).

    It works when anomalies are extreme in several columns, whatever the units, and has nothing to
    tune. It fails when they lie between normal values or only break a relation between columns.
    Among training rows it sees ranks alone, so one wild value counts no more than a mild extreme.

    The score sums, over columns, -log of the smaller tail probability in the training data.
    `explain` returns the terms of that sum.

    PyOD's tail probabilities also count the batch being scored. A column whose skewness is 0 to
    within rounding counts as symmetric here, where in PyOD rounding picks its sign. Both hold for
    `COPOD` too.

    Examples
    --------
    >>> ECOD().fit([[1], [2], [3], [9]]).train_scores_.round(2).tolist()
    [1.39, 0.69, 0.69, 1.39]
    """

    _averages_tails = False


class COPOD(_TailDetector):
    """Copula-based outlier detection (Li, Zhao, Botta, Ionescu and Hu, 2020).

    It works when anomalies lie in the long tails of skewed columns, and has nothing to tune. It
    fails where `ECOD` does, and is slower to see an extreme on a column's short side.

    The score sums, over columns, the larger of -log of the tail on the skewed side, and the mean
    of that for both tails. `explain` returns the terms of that sum.

    Examples
    --------
    >>> COPOD().fit([[1], [2], [3], [9]]).train_scores_.round(2).tolist()
    [0.69, 0.49, 0.69, 1.39]
    """

    _averages_tails = True


@kernel
def _tally(
    ordered: np.ndarray,
    values: np.ndarray,
    counts: np.ndarray,
    sizes: np.ndarray,
    skews: np.ndarray,
) -> int:
    """Count the runs in each sorted column, and take its skew. Return the number of runs."""
    n_rows = ordered.shape[1]
    used = 0
    for j in range(len(ordered)):
        column, first = ordered[j], used
        run_start = 0
        for i in range(1, n_rows + 1):
            if i == n_rows or column[i] != column[i - 1]:
                values[used], counts[used] = column[i - 1], i - run_start
                used, run_start = used + 1, i
        sizes[j], skews[j] = used - first, 0.0
        if used - first == 1:
            continue

        origin, extent = column[n_rows // 2], column[-1] - column[0]
        mean = second = third = 0.0
        for i in range(first, used):
            mean += counts[i] * ((values[i] - origin) / extent)
        mean /= n_rows
        for i in range(first, used):
            gap = (values[i] - origin) / extent - mean
            second += counts[i] * gap * gap
            third += counts[i] * gap * gap * gap
        # A symmetric column must not get a sign from rounding, which changes with the units.
        if abs(third) > second * (1e-12 + _ROUNDING * abs(origin) / extent):
            skews[j] = 1.0 if third > 0 else -1.0
    return used


@helper
def _combine(left: float, right: float, skew: float, average: bool) -> float:
    skewed = (left if skew <= 0 else 0.0) + (right if skew >= 0 else 0.0)
    return max(skewed, (left + right) / 2 if average else max(left, right))


@kernel
def _tabulate(
    counts: np.ndarray,
    starts: np.ndarray,
    skews: np.ndarray,
    surprise: np.ndarray,
    average: bool,
    table: np.ndarray,
    below: np.ndarray,
) -> None:
    """Work out a column's term at each distinct value, just above each, and below them all."""
    n_rows = len(surprise) - 1
    for j in range(len(skews)):
        below[j] = _combine(surprise[0], 0.0, skews[j], average)
        seen = 0
        for i in range(starts[j], starts[j + 1]):
            right = surprise[n_rows - seen]
            seen += counts[i]
            table[i, 0] = _combine(surprise[seen], right, skews[j], average)
            table[i, 1] = _combine(surprise[seen], surprise[n_rows - seen], skews[j], average)


@kernel
def _look_up(
    X: np.ndarray,
    values: np.ndarray,
    starts: np.ndarray,
    table: np.ndarray,
    below: np.ndarray,
    parts: np.ndarray,
    wanted: np.ndarray,
    places: np.ndarray,
) -> None:
    """Add each cell's term to `parts`, which has a column for each of X, or one for their sum."""
    for start in range(0, len(X), _SEARCH_ROWS):
        block, out = X[start : start + _SEARCH_ROWS], parts[start : start + _SEARCH_ROWS]
        for j in range(X.shape[1]):
            for r in range(len(block)):
                wanted[r], places[r] = block[r, j], starts[j]
            remaining = starts[j + 1] - starts[j]
            while remaining > 1:  # find the last value that is not above the wanted one
                half = uint64(remaining // 2)
                for r in range(len(block)):
                    place = places[r]
                    places[r] = place + half * uint64(values[place + half] <= wanted[r])
                remaining -= remaining // 2
            target = uint64(min(j, parts.shape[1] - 1))
            for r in range(len(block)):
                found = values[places[r]]
                term = table[places[r], uint64(found < wanted[r])]
                out[r, target] += term if found <= wanted[r] else below[j]

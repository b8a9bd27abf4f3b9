"""ECOD and COPOD: how far out in each column's tails a row lies."""

from __future__ import annotations

from typing import Any, ClassVar

import numpy as np
from numba import uint64

from ad_classic._blocks import score_rows
from ad_classic._domain import DomainDetector
from ad_classic._sorting import sort_columns
from ad_classic.compiling import checked, helper, kernel, read_only, summing_helper
from ad_core import report_progress
from ad_core.numerics import MIN_PARALLEL_CELLS, spread_sample
from ad_core.parallel import map_threads, row_blocks, thread_count

# Cells that one task sorts, and that are sorted before their scratch space is let go.
_SORT_CELLS, _HELD_CELLS = 2**16, 2**20
# Rows whose binary searches advance together, so that their waits for memory overlap.
_SEARCH_ROWS = 128
_SAMPLE_ROWS = 512
# Equal products of counts are common, and should tie whatever their logs' last bits.
_DIGITS = 10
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
        n_rows, width = X.shape
        self._surprise = _surprises(n_rows)
        self.sizes_, self.skews_ = np.empty(width, np.int64), np.empty(width)
        # Among few values a search is quick. Among many, it is quicker to track rows in the sort.
        will_search = n_rows > 8 * _SAMPLE_ROWS and _distinct_share(X) < 0.4

        def tally(columns: slice) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            """The columns' distinct values, their counts, and any terms of their cells."""
            cells = np.array(X[:, columns].T, order="C")
            counts = np.empty(cells.size, _count_type(n_rows))
            sizes, skews = self.sizes_[columns], self.skews_[columns]
            if will_search:
                cells.sort(axis=1)
                used = _tally(cells.ravel(), n_rows, counts, sizes, skews)
                return cells.ravel()[:used].copy(), counts[:used].copy(), np.empty((0, n_rows))
            ordered, rows = sort_columns(cells, self.typical_row_[columns])
            used = _tally(ordered.ravel(), n_rows, counts, sizes, skews)
            _own_terms(rows, counts, skews, self._surprise, self._averages_tails, cells)
            return ordered.ravel()[:used], counts[:used], cells

        # Only the part that gets filled takes up memory.
        values, counts = np.empty(X.size), np.empty(X.size, _count_type(n_rows))
        scores, filled = np.zeros(n_rows), 0
        groups = row_blocks(width, max(1, _SORT_CELLS // n_rows))
        at_once = thread_count(self.n_jobs)
        at_once *= max(1, _HELD_CELLS // (at_once * max(n_rows, _SORT_CELLS)))
        for batch in row_blocks(len(groups), len(groups) if will_search else at_once):
            for found, found_counts, terms in map_threads(tally, groups[batch], self.n_jobs):
                place = slice(filled, filled + len(found))
                values[place], counts[place], filled = found, found_counts, place.stop
                _add_rows(terms, scores)  # in the order of the columns, as for a new row
            if len(groups) > 1:
                report_progress("sorting columns", batch.stop, len(groups))
        values.resize(filled, refcheck=False)
        counts.resize(filled, refcheck=False)
        self.values_, self.counts_ = values, counts
        self._index_values(n_rows)
        if will_search:
            return score_rows(self._method_score, X, 8 * width, self.n_jobs)
        return scores.round(_DIGITS)

    def export_state(self, *, train_scores: bool = True) -> dict[str, Any]:
        """Without ``train_scores`` they are zeros, since only their number is needed."""
        state = super().export_state(train_scores=train_scores)
        if not train_scores:
            state["fit"]["train_scores"] = np.zeros(len(self.train_scores_))
        return state

    def _prepare_method(self) -> None:
        self._surprise = _surprises(len(self.train_scores_))
        self._index_values(len(self.train_scores_))

    def _index_values(self, n_rows: int) -> None:
        width = self.n_features_in_
        sizes = checked(np.subtract(self.sizes_, 1), (width,), below=n_rows) + 1
        self._starts = np.concatenate([[0], sizes.cumsum()])
        self._values = checked(self.values_, (self._starts[-1],))
        self._skews = checked(self.skews_, (width,))
        kind = _count_type(n_rows)
        counts = checked(self.counts_, self._values.shape, below=n_rows + 1, whole=kind)
        self._at_most, totals = np.empty(len(counts), kind), np.empty(width, np.int64)
        _accumulate(counts, self._starts, self._at_most, totals)
        checked(totals - n_rows, (width,), below=1)

    def _parts(self, X: np.ndarray, width: int, surprise: np.ndarray) -> np.ndarray:
        parts = np.zeros((len(X), width))
        scratch = np.empty(_SEARCH_ROWS), np.empty(_SEARCH_ROWS, np.uint64)
        ecdf = self._values, self._starts, self._at_most
        _look_up(X, *ecdf, self._skews, surprise, self._averages_tails, parts, *scratch)
        return parts

    def _method_score(self, X: np.ndarray) -> np.ndarray:
        return self._parts(X, 1, self._surprise)[:, 0].round(_DIGITS)

    def _hidden_method_scores(self, X: np.ndarray, hidden: np.ndarray) -> np.ndarray:
        """Each row is taken out of its own counts."""
        surprise = np.append(0.0, _surprises(len(X) - 1))
        return self._parts(read_only(X[hidden]), 1, surprise)[:, 0]

    def _explain(self, X: np.ndarray) -> np.ndarray:
        X = read_only(X)
        parts = self._parts(X, X.shape[1], self._surprise)
        return parts + self.score_span_ * self._departures(X, by_column=True)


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


def _distinct_share(X: np.ndarray) -> float:
    """The share of a sample's cells whose value is new to their column."""
    columns = np.array(spread_sample(X, max(_SAMPLE_ROWS, len(X) // 100)).T, order="C")
    return float(np.mean(np.diff(np.sort(columns)) > 0))


def _surprises(n_rows: int) -> np.ndarray:
    """-log(count / n) for each count. A value beyond the training range counts as one row."""
    shares = np.arange(n_rows + 1.0)
    shares[0] = 1
    return np.log(np.divide(n_rows, shares, out=shares), out=shares)


def _count_type(n_rows: int) -> type[np.signedinteger]:
    return np.int32 if n_rows < 2**31 else np.int64


@summing_helper
def _central_sums(
    values: np.ndarray, counts: np.ndarray, origin: float, unit: float, n_rows: int
) -> tuple[float, float]:
    """The sums of the squares and of the cubes of the deviations from the mean."""
    mean = second = third = 0.0
    for i in range(len(values)):
        mean += counts[i] * ((values[i] - origin) / unit)
    mean /= n_rows
    for i in range(len(values)):
        gap = (values[i] - origin) / unit - mean
        second += counts[i] * gap * gap
        third += counts[i] * gap * gap * gap
    return second, third


@kernel
def _tally(
    values: np.ndarray, n_rows: int, counts: np.ndarray, sizes: np.ndarray, skews: np.ndarray
) -> int:
    """Count the runs in each sorted column, and take its skew. Return the number of runs.

    `values` holds one column after another. The runs' values are moved to its front.
    """
    used = 0
    for j in range(len(sizes)):
        column, first = values[j * n_rows : (j + 1) * n_rows], used
        origin, extent = column[n_rows // 2], column[-1] - column[0]
        run_start = 0
        for i in range(1, n_rows + 1):
            if i == n_rows or column[uint64(i)] != column[uint64(i - 1)]:
                values[uint64(used)], counts[uint64(used)] = column[uint64(i - 1)], i - run_start
                used, run_start = used + 1, i
        sizes[j], skews[j] = used - first, 0.0
        if used - first == 1:
            continue

        second, third = _central_sums(
            values[first:used], counts[first:used], origin, extent, n_rows
        )
        # A symmetric column must not get a sign from rounding, which changes with the units.
        if abs(third) > second * (1e-12 + _ROUNDING * abs(origin) / extent):
            skews[j] = 1.0 if third > 0 else -1.0
    return used


@helper
def _combine(left: float, right: float, skew: float, average: bool) -> float:
    skewed = (left if skew <= 0 else 0.0) + (right if skew >= 0 else 0.0)
    return max(skewed, (left + right) / 2 if average else max(left, right))


@kernel
def _own_terms(
    rows: np.ndarray,
    counts: np.ndarray,
    skews: np.ndarray,
    surprise: np.ndarray,
    average: bool,
    terms: np.ndarray,
) -> None:
    """Give each training cell its term. Its place among the sorted `rows` spares a search."""
    n_rows, run = uint64(rows.shape[1]), uint64(0)
    for j in range(len(rows)):
        below, skew = uint64(0), skews[j]
        while below < n_rows:
            at_most = below + uint64(counts[run])
            term = _combine(surprise[at_most], surprise[n_rows - below], skew, average)
            for i in range(below, at_most):
                terms[j, uint64(rows[j, i])] = term
            below, run = at_most, run + uint64(1)


@kernel
def _add_rows(terms: np.ndarray, totals: np.ndarray) -> None:
    for j in range(len(terms)):
        for r in range(len(totals)):
            totals[r] += terms[j, r]


@kernel
def _accumulate(
    counts: np.ndarray, starts: np.ndarray, at_most: np.ndarray, totals: np.ndarray
) -> None:
    for j in range(len(totals)):
        total = 0
        for i in range(uint64(starts[j]), uint64(starts[j + 1])):
            total += counts[i]
            at_most[i] = total
        totals[j] = total


@kernel
def _look_up(
    X: np.ndarray,
    values: np.ndarray,
    starts: np.ndarray,
    at_most: np.ndarray,
    skews: np.ndarray,
    surprise: np.ndarray,
    average: bool,
    parts: np.ndarray,
    wanted: np.ndarray,
    places: np.ndarray,
) -> None:
    """Add each cell's term to `parts`, which has a column for each of X, or one for their sum."""
    n_rows = len(surprise) - 1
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
            first, skew = uint64(starts[j]), skews[j]
            for r in range(len(block)):
                place, found = places[r], values[places[r]]
                is_later = place > first
                before = at_most[place - uint64(is_later)] * is_later
                left = at_most[place] * (found <= wanted[r])
                right = n_rows - before - (at_most[place] - before) * (found < wanted[r])
                tails = surprise[uint64(left)], surprise[uint64(right)]
                out[r, target] += _combine(*tails, skew, average)

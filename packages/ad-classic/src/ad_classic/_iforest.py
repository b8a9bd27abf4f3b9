"""Isolation Forest (Liu, Ting and Zhou, 2008)."""

from __future__ import annotations

from typing import Any

import numpy as np
from numba import uint64
from sklearn.utils import check_random_state

from ad_classic._blocks import score_distinct_rows
from ad_classic._domain import DomainDetector
from ad_classic.compiling import helper, kernel
from ad_classic.trees import CompleteTrees
from ad_core import params, thresholds
from ad_core.parallel import map_threads, row_blocks

# Sampled rows that one thread's task grows trees from.
_TASK_ROWS = 2**15


class IsolationForest(DomainDetector):
    """Isolation Forest: a row that few random cuts set apart from the rest is anomalous.

    It works on most tables as they come, whatever the columns' units. It fails when only a
    relation between columns is broken, since each cut sees one column, and it weakens when most
    columns are noise.

    The score is 2^(-mean path length / c(max_samples)), between 0 and 1.

    Parameters
    ----------
    n_estimators : the number of trees.
    max_samples : the rows that each tree is grown from, drawn without replacement. The forest
        takes up to 80 bytes for each of them in each tree. scikit-learn's "auto" is 256.
    contamination, n_jobs, random_state : as for every detector.

    Examples
    --------
    >>> X = np.random.RandomState(0).normal(size=(500, 3))
    >>> forest = IsolationForest(random_state=0).fit(X)
    >>> forest.anomaly_score([[0, 0, 0], [5, -5, 5]]).round(1).tolist()
    [0.4, 0.9]
    """

    waived_checks = {  # noqa: RUF012
        "broken_correlation": "Each cut sees one column, and the row is ordinary in each.",
    }

    def __init__(
        self,
        n_estimators: int = 100,
        max_samples: int | str = 256,
        contamination: float | str = "auto",
        n_jobs: int | None = -1,
        random_state: Any = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.max_samples = max_samples
        self.contamination = contamination
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _check_parameters(self) -> None:
        params.check_integer("n_estimators", self.n_estimators)
        if self.max_samples != "auto":
            params.check_integer("max_samples", self.max_samples, minimum=2)

    def _fit_method(self, X: np.ndarray) -> np.ndarray:
        most = 256 if self.max_samples == "auto" else int(self.max_samples)
        n_trees, size = int(self.n_estimators), min(most, len(X))
        depth = (size - 1).bit_length()
        self.columns_ = np.zeros((n_trees, 2**depth - 1), np.int32)
        self.cuts_ = np.full((n_trees, 2**depth - 1), np.inf)
        self.path_lengths_ = np.zeros((n_trees, 2**depth))
        # With a seed for each tree, it does not matter which thread grows it.
        seeds = check_random_state(self.random_state).randint(2**63, size=n_trees, dtype=np.uint64)
        unbuilt = _expected_path_lengths(size)
        self.expected_path_length_ = float(unbuilt[size])

        def grow(trees: slice) -> None:
            _grow(
                X,
                seeds[trees],
                unbuilt,
                self.columns_[trees],
                self.cuts_[trees],
                self.path_lengths_[trees],
                np.zeros(len(X), np.bool_),
                np.empty(size, np.int64),
                np.empty(size),
                np.empty(X.shape[1], np.int64),
                np.empty((depth + 2, 4), np.int64),
            )

        n_tasks = -(-n_trees * size // _TASK_ROWS)
        map_threads(grow, row_blocks(n_trees, -(-n_trees // n_tasks)), self.n_jobs)
        self._prepare_method()
        return score_distinct_rows(self._method_score, X, n_trees * (depth + 1), self.n_jobs)

    def _prepare_method(self) -> None:
        self._trees = CompleteTrees(self.columns_, self.cuts_, self.path_lengths_)

    def _method_score(self, X: np.ndarray) -> np.ndarray:
        if not self.expected_path_length_:  # one training row: it is as deep as expected
            return np.full(len(X), 0.5)
        return np.exp2(self._trees.total(X) / (-self._trees.n_trees * self.expected_path_length_))

    def _hidden_method_scores(self, X: np.ndarray, hidden: np.ndarray) -> np.ndarray:
        """Being sampled does not lengthen a row's path, since the cuts are random."""
        return self.train_scores_[hidden]

    def _with_departures(self, X: np.ndarray, scores: np.ndarray) -> np.ndarray:
        # Had it been sampled, a value g ranges outside would have survived a cut on its column with
        # chance 1 / (1 + g). Its path shrinks by that, which keeps the score within (0, 1].
        departures = self._departures(X)
        return scores ** np.exp(-departures[:, 0]) if np.count_nonzero(departures) else scores

    def _auto_threshold(self, scores: np.ndarray) -> float:
        # Scores stop at 1, so a fence beyond that would never flag anything.
        return min(thresholds.tail_threshold(scores), (1 + float(scores.max())) / 2)

    def _held_out_threshold(self, scores: np.ndarray) -> float:
        return min(super()._held_out_threshold(scores), (1 + float(scores.max())) / 2)


def _expected_path_lengths(largest: int) -> np.ndarray:
    """The paper's c(n) for n from 0 to `largest`: the mean depth of a tree grown from n rows."""
    n = np.arange(3, largest + 1)
    return np.concatenate([[0, 0, 1], 2 * (np.log(n - 1) + np.euler_gamma) - 2 * (n - 1) / n])[
        : largest + 1
    ]


@helper
def _uniform(state: int) -> tuple[int, float]:
    """The next state of a SplitMix64 generator, and a number in [0, 1)."""
    state += uint64(0x9E3779B97F4A7C15)
    bits = (state ^ (state >> uint64(30))) * uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> uint64(27))) * uint64(0x94D049BB133111EB)
    return state, np.int64((bits ^ (bits >> uint64(31))) >> uint64(11)) * 2.0**-53


@kernel
def _grow(
    X: np.ndarray,
    seeds: np.ndarray,
    unbuilt: np.ndarray,
    columns: np.ndarray,
    cuts: np.ndarray,
    path_lengths: np.ndarray,
    taken: np.ndarray,
    sample: np.ndarray,
    values: np.ndarray,
    deck: np.ndarray,
    stack: np.ndarray,
) -> None:
    """Grow a tree for each seed. The last five arrays are scratch space."""
    n_rows, n_columns = X.shape
    size, max_depth = len(sample), len(stack) - 2
    for tree in range(len(seeds)):
        state = seeds[tree]
        for i in range(size):  # Floyd's way to draw without replacement
            state, draw = _uniform(state)
            last = n_rows - size + i
            r = int(draw * (last + 1))
            sample[i] = last if taken[r] else r
            taken[sample[i]] = True
        for i in range(size):
            taken[sample[i]] = False
        for j in range(n_columns):
            deck[j] = j

        stack[0, 0], stack[0, 1], stack[0, 2], stack[0, 3] = 0, 0, 0, size
        top = 1
        while top:
            top -= 1
            node, depth, start, stop = stack[top, 0], stack[top, 1], stack[top, 2], stack[top, 3]
            # Deal columns from the deck until one varies here.
            column, low, high = 0, 0.0, 0.0
            for dealt in range(n_columns if depth < max_depth and stop - start > 1 else 0):
                state, draw = _uniform(state)
                pick = dealt + int(draw * (n_columns - dealt))
                column = deck[pick]
                deck[pick], deck[dealt] = deck[dealt], column
                low, high = np.inf, -np.inf
                for i in range(uint64(start), uint64(stop)):
                    x = values[i] = X[uint64(sample[i]), uint64(column)]
                    low = x if x < low else low
                    high = x if x > high else high
                if low < high:
                    break
            if low == high:
                leftmost = ((node + 1) << (max_depth - depth)) - (1 << max_depth)
                path_lengths[tree, leftmost] = depth + unbuilt[stop - start]
                continue

            state, draw = _uniform(state)
            cut = low + draw * (high - low)
            cut = cut if cut < high else low
            columns[tree, node], cuts[tree, node] = column, cut
            left = uint64(start)
            for i in range(uint64(start), uint64(stop)):  # always swap: no branch to mispredict
                sample[i], sample[left] = sample[left], sample[i]
                left += uint64(values[i] <= cut)
            middle = np.int64(left)
            for side in range(2):
                stack[top, 0], stack[top, 1] = 2 * node + 1 + side, depth + 1
                stack[top, 2], stack[top, 3] = (middle, stop) if side else (start, middle)
                top += 1

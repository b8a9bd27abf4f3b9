"""Small randomised trees that estimate how much denser known anomalies are than other rows."""

from __future__ import annotations

import math
from typing import NamedTuple, Sequence

import numpy as np
from numba import uint64

from ad_classic.compiling import helper, kernel
from ad_classic.trees import CompleteTrees
from ad_core.parallel import map_threads

# Random cuts that compete at each node. More suit a single telling column, fewer a smooth border.
_CANDIDATES = 8
# How strongly the views that fit the known rows best are favoured; 0 weighs all alike.
_SHARPNESS = 4
_MOST_KNOWN_PER_TREE = 256
# Values closer than this may be equal but for rounding, so no cut goes between them.
_LEAST_GAP = 1e-9
_KNOWN, _UNLABELLED = 0, 1


class Trees(NamedTuple):
    """The arrays that `ad_classic.trees.CompleteTrees` takes."""

    columns: np.ndarray
    cuts: np.ndarray
    leaves: np.ndarray


def grow_forest(
    features: np.ndarray,
    n_known: int,
    views: Sequence[np.ndarray],
    trees_per_view: int,
    random: np.random.RandomState,
    n_jobs: int | None,
) -> Trees:
    """Grow trees on `features`, whose first `n_known` rows are the known anomalies.

    A view lists the columns that its trees may cut. A tree's shape comes from the known rows and a
    few unlabelled ones, so few that hidden anomalies are rare among them. Its leaves' values come
    from all the rows.
    """
    by_column = np.ascontiguousarray(features.T)
    n_unlabelled = len(features) - n_known
    known_per_tree = min(n_known, _MOST_KNOWN_PER_TREE)
    depth = max(6, math.ceil(math.log2(known_per_tree)) + 2)
    shape = len(views), trees_per_view
    fewest = max(15, known_per_tree)
    sizes = (fewest * 7 ** random.uniform(size=shape)).astype(np.int64)
    sizes = np.minimum(sizes, -(-n_unlabelled // 2))
    seeds = random.randint(2**63, size=shape, dtype=np.uint64)
    columns = np.zeros((*shape, 2**depth - 1), np.int32)
    cuts = np.full(columns.shape, np.inf)
    leaves = np.zeros((*shape, 2**depth))

    def grow(view: int) -> float:
        """Grow one view's trees, and return how well they fit the known rows."""
        _grow(
            by_column,
            n_known,
            known_per_tree,
            views[view].astype(np.int64),
            sizes[view],
            seeds[view],
            columns[view],
            cuts[view],
            leaves[view],
            np.empty((4, max(len(features), known_per_tree)), np.uint32),
            np.empty((2 ** (depth + 1), 4, 2), np.int64),
            np.empty(2 ** (depth + 1)),
        )
        votes = CompleteTrees(columns[view], cuts[view], leaves[view]).total(features[:n_known])
        return float(np.log(votes).mean())

    fits = np.array(map_threads(grow, range(len(views)), n_jobs))
    weights = np.exp(_SHARPNESS * (fits - fits.max()))
    leaves *= (weights / weights.mean())[:, None, None]
    return Trees(*(array.reshape(sizes.size, -1) for array in (columns, cuts, leaves)))


@helper
def _draw(state: int) -> tuple[int, float]:
    """The next state of Knuth's 64-bit congruential generator, and a number in [0, 1)."""
    state = state * uint64(6364136223846793005) + uint64(1442695040888963407)
    return state, np.int64(state >> uint64(11)) * 2.0**-53


@helper
def _count_left(values: np.ndarray, cut: float, rows: np.ndarray, start: int, stop: int) -> int:
    count = 0
    for i in range(uint64(start), uint64(stop)):
        count += values[rows[i]] <= cut
    return count


@helper
def _partition(values: np.ndarray, cut: float, rows: np.ndarray, start: int, stop: int) -> np.int64:
    """Move the rows at or below the cut to the front, and return where they end."""
    left = uint64(start)
    for i in range(uint64(start), uint64(stop)):
        row = rows[i]
        rows[i], rows[left] = rows[left], row
        left += uint64(values[row] <= cut)
    return np.int64(left)


@helper
def _best_cut(
    by_column: np.ndarray, view: np.ndarray, rows: np.ndarray, spans: np.ndarray, state: int
) -> tuple[int, int, float]:
    """The purest of some cuts, each between a known and an unlabelled row; infinity if none."""
    known, others = rows[_KNOWN], rows[_UNLABELLED]
    a, b = spans[_KNOWN, 0], spans[_KNOWN, 1]
    c, d = spans[_UNLABELLED, 0], spans[_UNLABELLED, 1]
    best, best_column, best_cut, tried = -1.0, 0, np.inf, 0
    for _ in range(8 * _CANDIDATES if a < b and c < d else 0):
        state, u = _draw(state)
        column = view[np.int64(u * len(view))]
        values = by_column[column]
        state, u = _draw(state)
        near = values[known[a + np.int64(u * (b - a))]]
        state, u = _draw(state)
        far = values[others[c + np.int64(u * (d - c))]]
        state, u = _draw(state)
        cut = near + u * (far - near)
        if abs(far - near) < _LEAST_GAP or (cut >= near and cut >= far):
            continue
        left = _count_left(values, cut, known, a, b)
        left_all = left + _count_left(values, cut, others, c, d)
        right, right_all = b - a - left, b - a + d - c - left_all
        purity = left * left / left_all + right * right / right_all  # Gini's, less a constant
        if purity > best:
            best, best_column, best_cut = purity, column, cut
        tried += 1
        if tried == _CANDIDATES:
            break
    return state, best_column, best_cut


@kernel
def _grow(
    by_column: np.ndarray,
    n_known: int,
    known_per_tree: int,
    view: np.ndarray,
    sizes: np.ndarray,
    seeds: np.ndarray,
    columns: np.ndarray,
    cuts: np.ndarray,
    leaves: np.ndarray,
    rows: np.ndarray,
    spans: np.ndarray,
    ratios: np.ndarray,
) -> None:
    """Grow a tree for each seed. The last three arrays are scratch space.

    `rows` has four lists: the known and the unlabelled rows that shape the tree, then all the known
    and all the unlabelled ones. `spans` says which stretch of each list reaches each node.
    """
    n_unlabelled, n_nodes = by_column.shape[1] - n_known, columns.shape[1]
    for tree in range(len(seeds)):
        state = seeds[tree]
        for i in range(known_per_tree):
            state, u = _draw(state)
            rows[0, i] = i if known_per_tree == n_known else np.int64(u * n_known)
        for i in range(sizes[tree]):
            state, u = _draw(state)
            rows[1, i] = n_known + np.int64(u * n_unlabelled)
        for i in range(n_known):
            rows[2, i] = i
        for i in range(n_unlabelled):
            rows[3, i] = n_known + i
        for group, length in enumerate((known_per_tree, sizes[tree], n_known, n_unlabelled)):
            spans[0, group, 0], spans[0, group, 1] = 0, length
        ratios[0] = 1.0

        for node in range(n_nodes):
            state, column, cut = _best_cut(by_column, view, rows, spans[node], state)
            columns[tree, node], cuts[tree, node] = column, cut
            left, right = 2 * node + 1, 2 * node + 2
            for group in range(4):
                start, stop = spans[node, group, 0], spans[node, group, 1]
                middle = stop
                if cut < np.inf:
                    middle = _partition(by_column[column], cut, rows[group], start, stop)
                spans[left, group, 0], spans[left, group, 1] = start, middle
                spans[right, group, 0], spans[right, group, 1] = middle, stop
            known = spans[node, 2, 1] - spans[node, 2, 0]
            others = spans[node, 3, 1] - spans[node, 3, 0]
            for child in range(left, right + 1):
                ratios[child] = ratios[node]
                if cut < np.inf:
                    # A Polya tree's estimate: one imagined known row goes where the others go, so
                    # a side with no known row is unlikely but not ruled out.
                    share = (spans[child, 3, 1] - spans[child, 3, 0] + 1.5) / (others + 3)
                    found = spans[child, 2, 1] - spans[child, 2, 0]
                    ratios[child] *= (found / share + 1) / (known + 1)
        for leaf in range(n_nodes + 1):
            # The root keeps one tiny leaf from outvoting the other trees.
            leaves[tree, leaf] = math.sqrt(ratios[n_nodes + leaf])

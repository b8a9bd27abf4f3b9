"""Send many rows through sparse trees at once, in vector registers.

A walk takes one row down one path. A sweep takes a block of rows past every node that splits, which
is far less work when most branches end early, as an isolation tree's do. Values are replaced by
their ranks among their column's thresholds, so that comparisons are exact in 16 bits.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numba import uint64

from ad_classic._simd import FAN, SWEEP_ROWS, count_below, sweep_tree
from ad_classic.compiling import inlined, kernel

#: Trees whose leaves are summed before they join a row's total. The walk rounds the same way.
GROUP = 10
#: A tree must have fewer leaves than this, and a forest fewer splits, for 16 bits to number them.
LIMIT = 2**15


class Splits(NamedTuple):
    """The nodes of complete trees that can send a row right, each tree's from the top down."""

    #: The columns that are tested.
    columns: np.ndarray
    #: Their thresholds, as search trees. Level 0 has each column's, rising, then infinities up to
    #: a power of FAN. Each further level has the last of every FAN in the one below.
    levels: np.ndarray
    level_starts: np.ndarray
    #: Where each column starts in level 0, and how many levels it has.
    column_starts: np.ndarray
    heights: np.ndarray
    #: A row for each node, as `sweep_tree` takes them, one tree after another.
    nodes: np.ndarray
    tree_starts: np.ndarray


def find_splits(columns: np.ndarray, thresholds: np.ndarray, n_trees: int) -> Splits:
    """The splits of `n_trees` trees in one heap, whose roots are the nodes from `n_trees` on."""
    width = len(thresholds) // n_trees
    heap = np.flatnonzero(thresholds < np.inf)
    level = np.frexp(heap // n_trees)[1] - 1
    tree, span = (heap >> level) - n_trees, width >> level
    leftmost = heap * span % width
    used, column = np.unique(columns[heap], return_inverse=True)

    order = np.argsort(thresholds[heap])
    order = order[np.argsort(column[order].astype(np.int16), kind="stable")]
    counts, rank = np.bincount(column), np.empty(len(heap), np.intp)
    rank[order] = np.arange(len(heap)) - np.repeat(counts.cumsum() - counts, counts)

    nodes = np.column_stack([column, rank + 1, leftmost, leftmost + span // 2]).astype(np.int16)
    by_tree = np.argsort(tree, kind="stable")
    tree_starts = np.searchsorted(tree[by_tree], np.arange(n_trees + 1))
    search_trees = _search_trees(thresholds[heap], column, rank, counts)
    return Splits(used, *search_trees, nodes[by_tree], tree_starts)


def _search_trees(
    thresholds: np.ndarray, column: np.ndarray, rank: np.ndarray, counts: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    heights = np.searchsorted(FAN ** np.arange(8), counts, side="right")
    # With the largest first, each column starts at a multiple of its size, and so in every level.
    order, sizes = np.argsort(-heights), FAN**heights
    starts = np.empty(len(counts), np.intp)
    starts[order] = sizes[order].cumsum() - sizes[order]
    levels = [np.full(sizes.sum(), np.inf)]
    levels[0][starts[column] + rank] = thresholds
    for _ in range(heights.max() - 1):
        levels.append(levels[-1][FAN - 1 :: FAN])
    return np.concatenate(levels), np.cumsum([0, *map(len, levels)]), starts, heights


def sweep(X: np.ndarray, splits: Splits, leaves: np.ndarray) -> np.ndarray:
    """For each row, the sum of the `leaves` that it reaches. They have a row for each tree."""
    totals = np.zeros(len(X))
    ranks = np.zeros((len(splits.columns), SWEEP_ROWS), np.int16)
    scratch = np.empty(SWEEP_ROWS), np.empty(SWEEP_ROWS, np.int64)
    _sweep(X, splits, leaves, totals, ranks, np.empty((GROUP, SWEEP_ROWS), np.int16), *scratch)
    return totals


@inlined
def _rank(
    block: np.ndarray, splits: Splits, ranks: np.ndarray, values: np.ndarray, places: np.ndarray
) -> None:
    """Count the thresholds below each value. The searches advance together, so none waits."""
    levels = splits.levels
    for j in range(len(ranks)):
        column, height = uint64(splits.columns[j]), splits.heights[j]
        first = splits.level_starts[height - 1] + splits.column_starts[j] // FAN ** (height - 1)
        for r in range(len(block)):
            values[r] = block[r, column]
            places[r] = count_below(levels, first, values[r])
        for level in range(height - 2, -1, -1):
            first = splits.level_starts[level] + splits.column_starts[j] // FAN**level
            for r in range(len(block)):
                place = places[r] * FAN
                places[r] = place + count_below(levels, first + place, values[r])
        for r in range(len(block)):
            ranks[j, r] = places[r]


@kernel
def _sweep(
    X: np.ndarray,
    splits: Splits,
    leaves: np.ndarray,
    totals: np.ndarray,
    ranks: np.ndarray,
    reached: np.ndarray,
    values: np.ndarray,
    places: np.ndarray,
) -> None:
    nodes, starts = splits.nodes, splits.tree_starts
    for start in range(0, len(X), SWEEP_ROWS):
        block, out = X[start : start + SWEEP_ROWS], totals[start : start + SWEEP_ROWS]
        _rank(block, splits, ranks, values, places)
        for first in range(0, len(leaves), GROUP):
            for k in range(GROUP):
                sweep_tree(nodes, starts[first + k], starts[first + k + 1], ranks, reached[k])
            for r in range(len(block)):
                total = 0.0
                for k in range(GROUP):
                    total += leaves[uint64(first + k), np.uint16(reached[k, r])]
                out[r] += total

"""Neighbour search in a k-d tree with wide nodes.

A node holds the bounding boxes of up to 16 children and a leaf holds up to 32 points, each laid out
so that one vector loop measures them all. That replaces most of a binary tree's unpredictable
branches, and the tight boxes prune well on clustered and on one-hot columns.
"""

from __future__ import annotations

import numpy as np

from ad_classic._scaling import clipped
from ad_classic._simd import SET_BOXES, TILE_POINTS, lowest_bit, measure_boxes, measure_tile
from ad_classic.compiling import inlined, kernel
from ad_classic.neighbors._shortlist import offer

# About what one node of leaves holds. Larger nodes are not cut finer, or the lowest nodes would be
# nearly empty.
_NODE_POINTS = 10 * TILE_POINTS
# Rows looked at to choose a cut.
_SAMPLE_ROWS = 32
# The fields of a piece: a node or a leaf, as a range of the ordered rows.
_START, _STOP, _PARENT, _SLOT, _DEPTH = range(5)


class BoxTree:
    """A tree over `rows * scale`. Its distances are Manhattan or squared Euclidean."""

    def __init__(self, rows: np.ndarray, scale: float, manhattan: bool) -> None:
        n_rows, n_columns = rows.shape
        self._scale, self._manhattan = scale, manhattan
        #: The rows in an order that keeps near ones together.
        self.order = np.arange(n_rows)
        pieces = np.empty((2 * n_rows + 1, 5), np.int64)  # mostly never touched
        pieces[0] = 0, n_rows, -1, 0, 0
        n_pieces = _divide(
            rows, scale, self.order, pieces, np.empty(n_rows, np.int64), np.empty((2, n_columns))
        )
        pieces = pieces[:n_pieces]
        self._stack_size = SET_BOXES * (int(pieces[:, _DEPTH].max()) + 1)

        # Nodes are numbered 0, 1, ... and leaves ~0, ~1, ...
        is_node = pieces[:, _STOP] - pieces[:, _START] > TILE_POINTS
        is_node[0] = True
        numbers = np.where(is_node, is_node.cumsum() - 1, -(~is_node).cumsum())
        n_nodes = int(is_node.sum())
        # Unused places lie at infinity, so no search takes them.
        self._boxes = np.full((n_nodes, n_columns, 2, SET_BOXES), np.inf)
        self._tiles = np.full((n_pieces - n_nodes, n_columns, TILE_POINTS), np.inf)
        self._members = np.zeros((n_pieces - n_nodes, TILE_POINTS), np.int32)
        self._children = np.zeros((n_nodes, SET_BOXES), np.int64)
        self._children[numbers[pieces[1:, _PARENT]], pieces[1:, _SLOT]] = numbers[1:]
        _pack(rows, scale, self.order, pieces, numbers, self._boxes, self._tiles, self._members)

    def search(
        self,
        X: np.ndarray,
        places: np.ndarray,
        counts: np.ndarray,
        distances: np.ndarray,
        indices: np.ndarray,
    ) -> int:
        """Fill a shortlist for each row of `X[places]`. Return the nodes and leaves visited."""
        return _search(
            self._boxes,
            self._children,
            self._tiles,
            self._members,
            counts,
            self._manhattan,
            self._scale,
            X,
            places,
            distances,
            indices,
            np.empty(self._stack_size, np.int64),
            np.empty(self._stack_size),
            np.empty(TILE_POINTS),
            np.empty(X.shape[1]),
        )


@inlined
def _choose_cut(
    rows: np.ndarray,
    scale: float,
    order: np.ndarray,
    start: int,
    stop: int,
    step: int,
    scratch: np.ndarray,
) -> tuple[int, float]:
    """Return the column of most variance among every `step`th row, and where to cut it."""
    origin = order[start]
    for j in range(rows.shape[1]):
        scratch[0, j] = scratch[1, j] = 0.0
    taken = 0
    for i in range(start, stop, step):
        r = order[i]
        taken += 1
        for j in range(rows.shape[1]):
            gap = rows[r, j] * scale - rows[origin, j] * scale
            scratch[0, j] += gap
            scratch[1, j] += gap * gap
    column, widest = -1, 0.0
    for j in range(rows.shape[1]):
        spread = scratch[1, j] - scratch[0, j] * scratch[0, j] / taken
        if spread > widest:
            column, widest = j, spread
    return column, rows[origin, column] + scratch[0, column] / taken / scale


@inlined
def _cut(
    rows: np.ndarray,
    scale: float,
    order: np.ndarray,
    start: int,
    stop: int,
    spare: np.ndarray,
    scratch: np.ndarray,
) -> int:
    """Part `order[start:stop]` in two, and return where the second part starts."""
    for step in (1 + (stop - start) // _SAMPLE_ROWS, 1):
        column, threshold = _choose_cut(rows, scale, order, start, stop, step, scratch)
        if column < 0:
            continue
        middle, n_above = start, 0
        for i in range(start, stop):
            r = order[i]
            above = rows[r, column] > threshold
            order[middle] = spare[n_above] = r
            middle += 1 - above
            n_above += above
        for i in range(n_above):
            order[middle + i] = spare[i]
        if start < middle < stop:
            return middle
    return (start + stop) // 2  # the rows are equal, to rounding


@kernel
def _divide(
    rows: np.ndarray,
    scale: float,
    order: np.ndarray,
    pieces: np.ndarray,
    spare: np.ndarray,
    scratch: np.ndarray,
) -> int:
    """List the pieces under the first, parents before children. Return how many there are."""
    n_pieces, parent = 1, 0
    while parent < n_pieces:
        start, stop = pieces[parent, _START], pieces[parent, _STOP]
        if stop - start > TILE_POINTS or parent == 0:
            small_enough = TILE_POINTS if stop - start <= _NODE_POINTS else _NODE_POINTS
            first = n_pieces
            pieces[first, _START], pieces[first, _STOP] = start, stop
            n_pieces += 1
            while n_pieces - first < SET_BOXES:
                largest, size = -1, small_enough
                for p in range(first, n_pieces):
                    if pieces[p, _STOP] - pieces[p, _START] > size:
                        largest, size = p, pieces[p, _STOP] - pieces[p, _START]
                if largest < 0:
                    break
                start, stop = pieces[largest, _START], pieces[largest, _STOP]
                middle = _cut(rows, scale, order, start, stop, spare, scratch)
                pieces[largest, _STOP] = pieces[n_pieces, _START] = middle
                pieces[n_pieces, _STOP] = stop
                n_pieces += 1
            for p in range(first, n_pieces):
                pieces[p, _PARENT], pieces[p, _SLOT] = parent, p - first
                pieces[p, _DEPTH] = pieces[parent, _DEPTH] + 1
        parent += 1
    return n_pieces


@kernel
def _pack(
    rows: np.ndarray,
    scale: float,
    order: np.ndarray,
    pieces: np.ndarray,
    numbers: np.ndarray,
    boxes: np.ndarray,
    tiles: np.ndarray,
    members: np.ndarray,
) -> None:
    """Copy the rows into their leaves, and work out the boxes from the leaves up."""
    for p in range(len(pieces) - 1, 0, -1):
        number, parent, slot = numbers[p], numbers[pieces[p, _PARENT]], pieces[p, _SLOT]
        start, size = pieces[p, _START], pieces[p, _STOP] - pieces[p, _START]
        if number < 0:
            for i in range(size):
                r = members[~number, i] = order[start + i]
                for j in range(rows.shape[1]):
                    tiles[~number, j, i] = rows[r, j] * scale
        for j in range(rows.shape[1]):
            low, high = np.inf, -np.inf
            for i in range(size if number < 0 else SET_BOXES):
                if number < 0:
                    lower = upper = tiles[~number, j, i]
                else:
                    lower, upper = boxes[number, j, 0, i], boxes[number, j, 1, i]
                low = lower if lower < low else low
                high = upper if high < upper < np.inf else high
            boxes[parent, j, 0, slot], boxes[parent, j, 1, slot] = low, high


@kernel
def _search(
    boxes: np.ndarray,
    children: np.ndarray,
    tiles: np.ndarray,
    members: np.ndarray,
    counts: np.ndarray,
    manhattan: bool,
    scale: float,
    X: np.ndarray,
    places: np.ndarray,
    distances: np.ndarray,
    indices: np.ndarray,
    stack: np.ndarray,
    stack_distances: np.ndarray,
    measured: np.ndarray,
    query: np.ndarray,
) -> int:
    visits = 0
    for q in range(len(places)):
        for j in range(len(query)):
            query[j] = clipped(X[places[q], j] * scale)
        best, best_indices = distances[q], indices[q]
        bound = np.inf
        stack[0], stack_distances[0] = 0, 0.0
        top = 1
        while top:
            top -= 1
            if stack_distances[top] >= bound:
                continue
            number = stack[top]
            visits += 1
            if number < 0:
                near = measure_tile(tiles, ~number, query, manhattan, bound, measured)
                while near:
                    i = lowest_bit(near)
                    near &= near - 1
                    if measured[i] < bound:
                        r = members[~number, i]
                        bound = offer(best, best_indices, measured[i], r, counts[r])
            else:
                near = measure_boxes(boxes, number, query, manhattan, bound, measured)
                bottom = top
                while near:  # stack the children with the nearest on top
                    i = lowest_bit(near)
                    near &= near - 1
                    place = top
                    while place > bottom and stack_distances[place - 1] < measured[i]:
                        stack[place] = stack[place - 1]
                        stack_distances[place] = stack_distances[place - 1]
                        place -= 1
                    stack[place], stack_distances[place] = children[number, i], measured[i]
                    top += 1
    return visits

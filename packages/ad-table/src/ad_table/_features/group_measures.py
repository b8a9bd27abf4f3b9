"""Measure every group on its own rows from the whole input, though the fit has only a sample.

Medians cannot be added up over batches, so the rows are first brought together by group.
"""

from functools import partial

import numpy as np
import polars as pl

from ad_table._features.counts import ValueCounts
from ad_table._features.groups import Measurer, Measures, net_of_leaders
from ad_table._schema.number_feature import on_their_scales
from ad_table._schema.partition import Partition

# A larger group is measured on about this many random rows, which bounds memory. Its median is
# then off by some 0.4% of its spread.
_MOST_GROUP_ROWS = 100_000


def measurer_of(counts: ValueCounts) -> Measurer:
    dataset, sizes = counts.rows.dataset, counts.sizes
    kept = np.minimum(sizes, _MOST_GROUP_ROWS)
    # Each bucket takes a run of codes, of about a batch of rows.
    firsts = np.flatnonzero(np.diff((np.cumsum(kept) - kept) // dataset.batch_rows, prepend=-1))
    layout = counts.rows.share((kept / np.maximum(sizes, 1), firsts))
    stack = partial(_stack, width=len(counts.rows.parser.schema.numbers))
    buckets = counts.rows.shuffle(_split, stack, len(firsts), layout)
    widths, runner = np.diff(firsts, append=len(sizes)).tolist(), dataset.runner

    def measurer(leaders: np.ndarray, slopes: np.ndarray) -> Measures:
        tasks = [(rows, n, leaders, slopes) for rows, n in zip(buckets, widths, strict=True)]
        return Measures.joined(list(runner.map(_measure, tasks, "measuring groups", len(tasks))))

    return measurer


def _split(
    rows: Partition, layout: tuple[np.ndarray, np.ndarray]
) -> dict[int, tuple[np.ndarray, np.ndarray]]:
    (chances, firsts), cells = layout, rows.cells
    luck = (
        pl.Series(rows.positions).hash(0).to_numpy() / 2.0**64
    )  # the same however the batches fall
    cells = cells.take((cells.groups >= 0) & (luck <= chances[cells.groups]))
    values = np.ascontiguousarray(on_their_scales(cells.schema.numbers, cells.numbers))
    buckets = np.searchsorted(firsts, np.arange(len(chances)), side="right")[cells.groups] - 1
    order = np.argsort(buckets, kind="stable")
    found, starts = np.unique(buckets[order], return_index=True)
    return {
        bucket: (values.take(own, axis=0), cells.groups[own] - firsts[bucket])
        for bucket, own in zip(found.tolist(), np.split(order, starts[1:]), strict=False)
    }


def _stack(pieces: list[tuple[np.ndarray, np.ndarray]], width: int) -> tuple[np.ndarray, ...]:
    nothing = np.empty((0, width)), np.empty(0, dtype=np.int64)
    return tuple(np.concatenate(arrays) for arrays in zip(nothing, *pieces, strict=True))


def _measure(
    rows: tuple[np.ndarray, np.ndarray], count: int, leaders: np.ndarray, slopes: np.ndarray
) -> Measures:
    values, groups = rows
    return Measures.of(net_of_leaders(values, leaders, slopes), groups, count)

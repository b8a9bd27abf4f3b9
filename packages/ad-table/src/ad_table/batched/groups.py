"""Measure every group on its own rows from the whole input, though the fit has only a sample.

Medians cannot be added up over batches, so the rows are first brought together by group.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from ad_table.batched.dataset import Dataset, on_batch
from ad_table.batched.rereading import Rereader
from ad_table.columns.categories import CategoryFeature
from ad_table.columns.features import on_their_scales
from ad_table.encoding.context import Measurer, Measures, net_of_leaders
from ad_table.table import Table

# A larger group is measured on about this many random rows, which bounds memory. Its median is
# then off by some 0.4% of its spread.
_MOST_GROUP_ROWS = 100_000


@dataclass(frozen=True)
class TrainingRows:
    """Those before row ``stop``. If they are ``clean``, the known anomalies are not among them."""

    reader: Rereader
    stop: int
    clean: bool

    def read(self, table: Table) -> tuple[Any, np.ndarray]:
        """The table's cells, and which rows count towards a group."""
        intake = self.reader.read(table)
        counts = intake.judged & (intake.cells.groups >= 0) & ~(intake.known & self.clean)
        return intake.cells, counts & (table.input_rows < self.stop)


def measure_groups(dataset: Dataset, training: TrainingRows) -> tuple[CategoryFeature, Measurer]:
    """The groups, with those that the sample missed after its own, and their measurer."""
    runner = dataset.runner
    needed = np.flatnonzero(dataset.starts < training.stop).tolist()
    group, sizes = _census(dataset, training, needed)
    schema = replace(training.reader.schema, group=group)
    training = replace(training, reader=replace(training.reader, schema=schema))

    kept = np.minimum(sizes, _MOST_GROUP_ROWS)
    # Each bucket takes a run of codes, of about a batch of rows.
    firsts = np.flatnonzero(np.diff((np.cumsum(kept) - kept) // dataset.batch_rows, prepend=-1))
    shared = runner.share(training), runner.share((kept / np.maximum(sizes, 1), firsts))
    tasks = [dataset.task(_split, number, *shared) for number in needed]
    stack = partial(_stack, width=len(schema.numbers))
    buckets = runner.shuffle(on_batch, tasks, stack, len(firsts))
    counts = np.diff(firsts, append=len(sizes)).tolist()

    def measurer(leaders: np.ndarray, slopes: np.ndarray) -> Measures:
        tasks = [(rows, n, leaders, slopes) for rows, n in zip(buckets, counts, strict=True)]
        return Measures.joined(list(runner.map(_measure, tasks, "measuring groups", len(tasks))))

    return group, measurer


def _census(
    dataset: Dataset, training: TrainingRows, needed: list[int]
) -> tuple[CategoryFeature, np.ndarray]:
    sampled = training.reader.schema.group
    assert sampled is not None
    codes = {key: code for code, key in enumerate(sampled.keys)}
    spellings, sizes = list(sampled.spellings), np.zeros(len(codes), dtype=np.int64)
    shared = dataset.runner.share(training)
    for new, counts in dataset.map(_count, "counting groups", shared, only=needed):
        for key, spelling in new:
            if key not in codes:
                codes[key] = len(codes)
                spellings.append(spelling)
        sizes = np.pad(sizes, (0, len(codes) - len(sizes)))
        sizes[[*range(len(sampled.keys)), *(codes[key] for key, _ in new)]] += counts
    return CategoryFeature(sampled.name, list(codes), spellings), sizes


def _count(table: Table, training: TrainingRows) -> tuple[list[tuple[str, str]], np.ndarray]:
    """The groups that the sample lacks, and the sizes of the sample's, then of those."""
    cells, counts = training.read(table)
    group, sampled = cells.schema.group, training.reader.schema.group
    assert sampled is not None
    new = list(zip(group.keys, group.spellings, strict=True))[len(sampled.keys) :]
    return new, np.bincount(cells.groups[counts], minlength=len(group.keys))


def _split(
    table: Table, training: TrainingRows, layout: tuple[np.ndarray, np.ndarray]
) -> dict[int, tuple[np.ndarray, np.ndarray]]:
    (chances, firsts), (cells, counts) = layout, training.read(table)
    luck = pl.Series(table.input_rows).hash(0).to_numpy() / 2.0**64
    cells = cells.take(counts & (luck <= chances[cells.groups]))
    values = on_their_scales(cells.schema.numbers, cells.numbers)
    buckets = np.searchsorted(firsts, cells.groups, side="right") - 1
    order = np.argsort(buckets, kind="stable")
    found, starts = np.unique(buckets[order], return_index=True)
    return {
        bucket: (values[rows], cells.groups[rows] - firsts[bucket])
        for bucket, rows in zip(found.tolist(), np.split(order, starts[1:]), strict=False)
    }


def _stack(pieces: list[tuple[np.ndarray, np.ndarray]], width: int) -> tuple[np.ndarray, ...]:
    nothing = np.empty((0, width)), np.empty(0, dtype=np.int64)
    return tuple(np.concatenate(arrays) for arrays in zip(nothing, *pieces, strict=True))


def _measure(
    rows: tuple[np.ndarray, np.ndarray], count: int, leaders: np.ndarray, slopes: np.ndarray
) -> Measures:
    values, groups = rows
    return Measures.of(net_of_leaders(values, leaders, slopes), groups, count)

"""Count the categories and the groups in all the training rows, though the fit has a sample.

A sample cannot tell a value that occurs once from one that occurs fifty times.
"""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ad_table.batched.dataset import Dataset
from ad_table.batched.rereading import Rereader
from ad_table.columns.categories import CategoryFeature
from ad_table.columns.cells import Cells, Schema
from ad_table.encoding.rarity import Facet, Tally
from ad_table.table import Table

# A category with more values than this is counted in the sample alone, which bounds the model.
_MOST_VALUES = 500_000


@dataclass(frozen=True)
class TrainingRows:
    """Those before row ``stop``. If they are ``clean``, the known anomalies are not among them."""

    reader: Rereader
    stop: int
    clean: bool = False

    def read(self, table: Table) -> tuple[Cells, np.ndarray]:
        """Their cells, and their positions in the input."""
        intake = self.reader.read(table)
        counts = intake.judged & ~(intake.known & self.clean) & (table.input_rows < self.stop)
        return intake.cells.take(counts), table.input_rows[counts]

    def batches_in(self, dataset: Dataset) -> list[int]:
        numbers: list[int] = np.flatnonzero(dataset.starts < self.stop).tolist()
        return numbers


@dataclass(frozen=True)
class Census:
    """The ``training`` rows' schema has the values that the sample missed, after its own.

    ``sizes`` are the groups'. The categories that are ``uncounted`` have too many values.
    """

    dataset: Dataset
    training: TrainingRows
    sizes: np.ndarray
    uncounted: frozenset[int]

    @classmethod
    def take(cls, dataset: Dataset, training: TrainingRows) -> "Census":
        schema = training.reader.schema
        sampled = _features(schema)
        values = [dict(zip(f.keys, f.spellings, strict=True)) for f in sampled]
        known_groups = len(schema.group.keys) if schema.group else 0
        sizes, new_sizes, uncounted = np.zeros(known_groups, dtype=np.int64), Counter[str](), set()
        batches = training.batches_in(dataset) if sampled else []
        shared = dataset.runner.share(training)
        for new, counts in dataset.map(_count, "counting values", shared, only=batches):
            for column, (seen, found) in enumerate(zip(values, new, strict=True)):
                if column < len(schema.categories) and len(seen) > _MOST_VALUES:
                    uncounted.add(column)
                else:
                    seen |= {key: text for key, text in found.items() if key not in seen}
            if schema.group:
                sizes += counts[:known_groups]
                new_sizes.update(dict(zip(new[-1], counts[known_groups:].tolist(), strict=True)))
        features = [
            f if at in uncounted else CategoryFeature(f.name, list(seen), list(seen.values()))
            for at, (f, seen) in enumerate(zip(sampled, values, strict=True))
        ]
        group = features.pop() if schema.group else None
        reader = replace(training.reader, schema=replace(schema, categories=features, group=group))
        sizes = np.r_[sizes, np.array(list(new_sizes.values()), dtype=np.int64)]
        return cls(dataset, replace(training, reader=reader), sizes, frozenset(uncounted))

    def recount(self, tallies: list[Tally]) -> list[Tally]:
        """The same tallies, of all the training rows."""
        facets = [(t.subject, t.partner) for t in tallies if self._counts(t.subject, t.partner)]
        if not facets:
            return tallies
        dataset, totals = self.dataset, None
        shared = dataset.runner.share(self.training), facets
        batches = self.training.batches_in(dataset)
        for own in dataset.map(_tally, "counting values", *shared, only=batches):
            totals = [a.plus(b) for a, b in zip(totals, own, strict=True)] if totals else own
        counted = iter(totals or [])
        return [next(counted) if self._counts(t.subject, t.partner) else t for t in tallies]

    def _counts(self, *facets: Facet | None) -> bool:
        return not any(f and f.kind == "category" and f.column in self.uncounted for f in facets)


def _features(schema: Schema) -> list[CategoryFeature]:
    return [*schema.categories, *([schema.group] if schema.group else [])]


def _count(table: Table, training: TrainingRows) -> tuple[list[dict[str, str]], np.ndarray]:
    """Each feature's new values with their spellings, and the sizes of the batch's groups."""
    cells, _ = training.read(table)
    new = [
        dict(zip(now.keys[len(before.keys) :], now.spellings[len(before.keys) :], strict=True))
        for now, before in zip(
            _features(cells.schema), _features(training.reader.schema), strict=True
        )
    ]
    groups = len(cells.schema.group.keys) if cells.schema.group else 0
    return new, np.bincount(cells.groups[cells.groups >= 0], minlength=groups)


def _tally(table: Table, training: TrainingRows, facets: list[Any]) -> list[Tally]:
    cells, _ = training.read(table)
    return [Tally.learn(cells, *pair) for pair in facets]

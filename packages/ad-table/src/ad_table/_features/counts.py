"""Count the categories and the groups in all the training rows, though the fit has a sample.

A sample cannot tell a value that occurs once from one that occurs fifty times.
"""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from ad_table._schema.categories import CategoryFeature
from ad_table._schema.cells import Schema
from ad_table._schema.partition import Partition, Partitions

# A category with more values than this is counted in the sample alone, which bounds the model.
_MOST_VALUES = 500_000


@dataclass(frozen=True)
class ValueCounts:
    """The schema of ``rows`` has the values that the sample missed, after the sample's own.

    ``sizes`` are the groups'. The categories that are ``uncounted`` have too many values.
    """

    rows: Partitions
    sizes: np.ndarray
    uncounted: frozenset[int]

    @classmethod
    def of(cls, rows: Partitions) -> "ValueCounts":
        schema = rows.parser.schema
        sampled = _features(schema)
        values = [dict(zip(f.keys, f.spellings, strict=True)) for f in sampled]
        known_groups = len(schema.group.keys) if schema.group else 0
        sizes, new_sizes, uncounted = np.zeros(known_groups, dtype=np.int64), Counter[str](), set()
        lengths = [len(seen) for seen in values]
        for new, counts in rows.map(_count, "counting values", lengths) if sampled else ():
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
        sizes = np.r_[sizes, np.array(list(new_sizes.values()), dtype=np.int64)]
        rows = rows.with_schema(replace(schema, categories=features, group=group))
        return cls(rows, sizes, frozenset(uncounted))


def _features(schema: Schema) -> list[CategoryFeature]:
    return [*schema.categories, *([schema.group] if schema.group else [])]


def _count(rows: Partition, lengths: list[int]) -> tuple[list[dict[str, str]], np.ndarray]:
    """Each feature's new values with their spellings, and the sizes of the partition's groups."""
    cells = rows.cells
    new = [
        dict(zip(feature.keys[known:], feature.spellings[known:], strict=True))
        for feature, known in zip(_features(cells.schema), lengths, strict=True)
    ]
    groups = len(cells.schema.group.keys) if cells.schema.group else 0
    return new, np.bincount(cells.groups[cells.groups >= 0], minlength=groups)

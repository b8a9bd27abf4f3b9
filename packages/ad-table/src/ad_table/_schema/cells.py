"""The used columns of a table, parsed."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from ad_core.parallel import row_blocks
from ad_table._saved import saved
from ad_table._schema.categories import CategoryFeature
from ad_table._schema.dates import DateFeature
from ad_table._schema.number_feature import NumberFeature
from ad_table._schema.vectors import VectorFeature

_BLOCK_CELLS = 1 << 16


@saved("schema", "numbers", "categories", "dates", "lags", "by", "group", "vectors")
@dataclass(frozen=True)
class Schema:
    """The used columns, by kind.

    Each of ``lags`` is a pair of positions in ``dates``. The days between the two are one more
    number, and those come last in ``numbers``. ``by`` has the columns that together name a row's
    ``group``.
    """

    numbers: list[NumberFeature]
    categories: list[CategoryFeature] = field(default_factory=list)
    dates: list[DateFeature] = field(default_factory=list)
    lags: list[tuple[int, int]] = field(default_factory=list)
    by: list[str] = field(default_factory=list)
    group: CategoryFeature | None = None
    vectors: list[VectorFeature] = field(default_factory=list)

    @property
    def given_numbers(self) -> list[NumberFeature]:
        """The numbers that are columns of the input."""
        return self.numbers[: len(self.numbers) - len(self.lags)]

    @cached_property
    def features(self) -> dict[str, Any]:
        """Those that are columns of the input, by name."""
        features: list[Any] = [*self.given_numbers, *self.categories, *self.dates, *self.vectors]
        return {feature.name: feature for feature in features}

    @property
    def kinds(self) -> dict[str, str]:
        kinds = {NumberFeature: "number", CategoryFeature: "category", DateFeature: "date"}
        kinds[VectorFeature] = "vector"
        return {name: kinds[type(feature)] for name, feature in self.features.items()}

    @property
    def sources(self) -> list[str]:
        """The input columns that it needs."""
        return [*self.features, *self.by]

    def renamed(self, names: Mapping[str, str]) -> "Schema":
        """For a later file, which may write ``sources`` in another case."""
        if all(old == new for old, new in names.items()):
            return self

        def each(features: list[Any]) -> list[Any]:
            return [replace(f, name=names.get(f.name, f.name)) for f in features]

        numbers, categories, dates = each(self.numbers), each(self.categories), each(self.dates)
        by = [names[name] for name in self.by]
        return Schema(numbers, categories, dates, self.lags, by, self.group, each(self.vectors))

    @property
    def number_sources(self) -> list[str]:
        """For each number, the input column that answers for it."""
        lagging = [self.dates[later].name for _, later in self.lags]
        return [feature.name for feature in self.given_numbers] + lagging


@dataclass(frozen=True)
class Cells:
    """One row per input row and one column per feature. A gap is NaN, or -1 among codes.

    ``vectors`` has a whole array for each of its features.
    """

    schema: Schema
    numbers: np.ndarray
    codes: np.ndarray
    dates: np.ndarray
    groups: np.ndarray
    vectors: tuple[np.ndarray, ...] = ()

    def __len__(self) -> int:
        return len(self.numbers)

    def take(self, rows: np.ndarray | slice) -> "Cells":
        """``rows`` are positions, or a mask."""
        if isinstance(rows, np.ndarray) and rows.dtype == bool and rows.all():
            return self
        if isinstance(rows, np.ndarray) and rows.dtype != bool and self.numbers.flags.c_contiguous:
            numbers = self.numbers.take(rows, axis=0)  # three times as quick as indexing
        else:
            numbers = self.numbers[rows]
        arrays = numbers, self.codes[rows], self.dates[rows], self.groups[rows]
        return Cells(self.schema, *arrays, tuple(each[rows] for each in self.vectors))

    def in_order(self, rows: np.ndarray) -> "Cells":
        """``take`` for many distinct positions, with each row's numbers side by side.

        The numbers are held by column, so picking a row misses the cache once for each. Dealing
        out the rows of one block after another misses it once for a row.
        """
        places = np.full(len(self), len(rows))  # the rows that are not wanted land in a spare one
        places[rows] = np.arange(len(rows))
        numbers = np.empty((len(rows) + 1, self.numbers.shape[1]))
        for block in row_blocks(len(self), max(1, _BLOCK_CELLS // max(numbers.shape[1], 1))):
            numbers[places[block]] = np.ascontiguousarray(self.numbers[block])
        others = replace(self, numbers=self.numbers[:, :0]).take(rows)
        return replace(others, numbers=numbers[:-1])

    def with_numbers_as(self, features: list[NumberFeature]) -> "Cells":
        return replace(self, schema=replace(self.schema, numbers=features))

    def grouped_by(self, category: int) -> "Cells":
        feature = self.schema.categories[category]
        schema = replace(self.schema, by=[feature.name], group=feature)
        return replace(self, schema=schema, groups=self.codes[:, category])

"""Parse any rows of an input just as its sample was parsed, and pass over all of them."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from ad_table._io.dataset import Dataset, on_batch
from ad_table._io.table import Table
from ad_table._schema.cells import Cells, Schema
from ad_table._schema.columns import Columns
from ad_table._schema.dates import PERIOD_ROWS
from ad_table._schema.kinds import Style
from ad_table._schema.labels import LabelColumns, Labels
from ad_table._schema.number_feature import sample_positions, sample_rows
from ad_table._schema.skipped_rows import Skip, empty_rows
from ad_table._schema.survey import ColumnUse, Plan, Spelling, Strays, Survey, survey
from ad_table._schema.times import Times, times_in_style

_SOME_ROWS = 1_000


@dataclass(frozen=True)
class Partition:
    """Some rows of the input, as given and as parsed.

    Attributes
    ----------
    table : the cells as given. ``text`` has one column of them.
    cells : the used columns, as numbers, category codes and dates.
    uses : what became of each column. Only the sample's tell why one was left out.
    strays : by column, the cells that are neither readable nor gaps.
    skips : for each row, why it is not judged, or 0.
    known, truth, times : the columns of --known, --truth and --time.
    offsets : the seconds by which the wall clock is ahead of ``times``.
    """

    table: Table
    cells: Cells
    uses: list[ColumnUse]
    strays: dict[str, Strays]
    skips: np.ndarray
    known: np.ndarray
    truth: Labels | None
    times: pl.Series | None
    offsets: np.ndarray | float = 0.0

    def __len__(self) -> int:
        return len(self.skips)

    @cached_property
    def judged(self) -> np.ndarray:
        return np.asarray(self.skips == 0)

    @cached_property
    def columns(self) -> Columns:
        """The same cells, column by column."""
        return Columns(self.table, self.cells, self.uses)

    @property
    def positions(self) -> np.ndarray:
        """The rows' places in the input, from 0."""
        return self.table.input_rows

    @property
    def number_columns(self) -> list[str]:
        """The columns that are judged as numbers."""
        return [feature.name for feature in self.cells.schema.given_numbers]

    def number(self, name: str) -> np.ndarray:
        """One of the ``number_columns``, with NaN for gaps. A later file may change its case."""
        return self.cells.numbers[:, self.number_columns.index(self.table.matches(name)[0])]

    def text(self, name: str) -> pl.Series | None:
        """A column's cells as text, or None if this input has no such column."""
        return self.table.text(name)

    def take(self, rows: np.ndarray) -> "Partition":
        """``rows`` are positions, or a mask."""
        if rows.dtype == bool:
            return self if rows.all() else self.take(np.flatnonzero(rows))
        strays = {
            name: Strays(stray.noun, kept)
            for name, stray in self.strays.items()
            if len(kept := np.flatnonzero(np.isin(rows, stray.rows)))
        }
        table, cells = self.table.take(rows), self.cells.take(rows)
        times = None if self.times is None else self.times.gather(rows)
        skips, known = self.skips[rows], self.known[rows]
        offsets = self.offsets[rows] if isinstance(self.offsets, np.ndarray) else self.offsets
        return Partition(table, cells, self.uses, strays, skips, known, None, times, offsets)


@dataclass(frozen=True)
class Parser:
    """It draws no conclusion from the rows in hand, so a row reads the same in any partition."""

    schema: Schema
    styles: dict[str, Style]
    time: tuple[str, Style] | None
    labels: LabelColumns
    closing: dict[Skip, np.ndarray] = field(default_factory=dict)  # positions, as of totals

    def parse(self, table: Table) -> Partition:
        saved = self.schema.features
        others = {n: ColumnUse(n, "other") for n in table.frame.columns if n not in saved}
        plan = Plan(others, dict.fromkeys(saved, "any"), self.schema.by, saved, styles=self.styles)
        times = times_in_style(table.frame[self.time[0]], self.time[1]) if self.time else None
        return self.complete(table, survey(table, plan, Spelling(), self.schema), times)

    def complete(self, table: Table, columns: Survey, times: Times | None) -> Partition:
        """Add the labels, and which rows to skip. Of two reasons for that, the later one stands."""
        skips = np.zeros(table.frame.height, dtype=np.uint8)
        if times is not None:
            skips[times.values.is_null().to_numpy()] = Skip.NO_TIME
        for skip, positions in self.closing.items():
            skips[np.isin(table.input_rows, positions)] = skip
        skips[empty_rows(columns.cells)] = Skip.EMPTY
        known, truth = self.labels.read(table)
        when = (times.values, times.offsets) if times else (None, 0.0)
        return Partition(
            table, columns.cells, columns.uses, columns.strays, skips, known, truth, *when
        )


@dataclass(frozen=True)
class Partitions:
    """Passes over the parsed rows of a whole input. An input in memory is parsed once: ``whole``.

    With a ``stop``, they are the training rows: the judged ones before that row, and if those are
    ``clean``, not the known anomalies. Functions must be picklable, since a cluster may run them.
    """

    dataset: Dataset
    parser: Parser
    whole: Partition | None
    sample: Partition | None = None
    stop: int | None = None
    clean: bool = False

    def share(self, value: Any) -> Any:
        """Pass this in place of a large argument, which then reaches each worker once."""
        return self.dataset.runner.share(value)

    def map(
        self,
        function: Callable[..., Any],
        stage: str,
        *shared: Any,
        each: Iterable[Any] | None = None,
    ) -> Iterator[Any]:
        """``function(partition, *shared)`` for each in turn, or with one of ``each`` as well."""
        arguments = self._parse, function, *shared
        return self.dataset.map(_on_parsed, stage, *arguments, each=each, only=self._numbers)

    def map_rows(
        self, function: Callable[..., Any], stage: str, positions: np.ndarray, *shared: Any
    ) -> Iterator[Any]:
        """Likewise, but only the rows at these sorted positions are parsed."""
        return self.dataset.map_rows(_on_parsed, stage, positions, self._parse, function, *shared)

    def shuffle(
        self,
        split: Callable[..., dict[int, Any]],
        combine: Callable[[list[Any]], Any],
        buckets: int,
        *shared: Any,
    ) -> list[Any]:
        """Bring rows together across partitions.

        ``split(partition, *shared)`` gives a piece for any of the buckets. The result has a handle
        for ``combine`` of each bucket's pieces, to pass as an argument in ``dataset.runner.map``.
        """
        task = self.dataset.task
        tasks = [task(_on_parsed, number, self._parse, split, *shared) for number in self._numbers]
        return self.dataset.runner.shuffle(on_batch, tasks, combine, buckets)

    def take(self, positions: np.ndarray) -> Partition:
        """The rows at these sorted positions."""
        if self.whole is not None:
            return self.whole.take(positions)
        return self.parser.parse(self.dataset.take(positions))

    @cached_property
    def some_rows(self) -> Partition:
        """Enough rows to tell what holds for the input as a whole, however it is sorted."""
        assert self.sample is not None
        if (count := self.dataset.rows) <= _SOME_ROWS:
            return self.sample
        # Every sample has the rows that tell the input's period, so nothing more is read.
        drawn = sample_positions(count, PERIOD_ROWS)
        wanted = drawn[sample_rows(len(drawn), _SOME_ROWS)]
        return self.sample.take(np.searchsorted(self.sample.positions, wanted))

    @property
    def time(self) -> str | None:
        """The --time column."""
        return self.parser.time[0] if self.parser.time else None

    def with_schema(self, schema: Schema) -> "Partitions":
        return replace(self, parser=replace(self.parser, schema=schema))

    @cached_property
    def _numbers(self) -> list[int]:
        stop = self.dataset.rows if self.stop is None else self.stop
        numbers: list[int] = np.flatnonzero(self.dataset.starts < stop).tolist()
        return numbers

    @cached_property
    def _parse(self) -> Any:
        return self.share(
            (self.parser if self.whole is None else self.whole, self.stop, self.clean)
        )


def _on_parsed(table: Table, how: Any, function: Callable[..., Any], *arguments: Any) -> Any:
    source, stop, clean = how
    if isinstance(source, Parser):
        rows = source.parse(table)
    else:
        rows = source if table.positions is None else source.take(table.positions)
    if stop is not None:
        rows = rows.take(rows.judged & ~(rows.known & clean) & (rows.positions < stop))
    return function(rows, *arguments)

"""An input as a row of batches, and a pass over them."""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from ad_table._errors import InputError
from ad_table._io.common_columns import common_columns, conformed
from ad_table._io.cutting import Piece, rows_per_batch
from ad_table._io.listing import Listing
from ad_table._io.runner import Runner
from ad_table._io.table import Table
from ad_table._wording import CountedNote

_MOST_NOTES = 10


def on_batch(
    function: Callable[..., Any], batch: tuple[Table, int, list[Piece]], held: Any, *arguments: Any
) -> Any:
    """``function`` of a batch's rows. ``batch`` has the input's columns, a first row and pieces."""
    like, start, pieces = batch
    if not pieces:
        return function(held, *arguments)
    parts = []
    for piece in pieces:
        table, signature = piece.load(held)
        if signature != piece.signature:
            fix = "call persist() on it first" if held is not None else "run the job again"
            raise InputError(f"{piece.name} has changed since it was first read; {fix}")
        parts.append(conformed(piece.name, table.frame, like))
    frame = pl.concat(parts)
    positions = np.arange(start, start + frame.height)
    table = replace(like, frame=frame, positions=positions, pandas_frame=table.pandas_frame)
    return function(table, *arguments)


@dataclass
class Dataset:
    """``like`` is a table without rows that has the input's name, columns and notes.

    A batch is one piece, or several small ones. ``held`` has a handle for each batch's rows, or
    None if it reads them from a file. An input in memory is one batch without pieces, ``whole``.
    ``frame`` is the user's own pandas or Dask frame, if any, and ``partition_numbers`` are those
    of its partitions that have rows.
    """

    like: Table
    batches: list[list[Piece]]
    held: list[Any]
    batch_rows: int
    runner: Runner
    whole: Table | None = None
    frame: Any = None
    partition_numbers: Sequence[int] = ()

    def __post_init__(self) -> None:
        sizes = [sum(piece.rows for piece in batch) for batch in self.batches]
        self.starts = np.cumsum([0, *sizes[:-1]])
        self.rows = self.whole.frame.height if self.whole else sum(sizes)

    @classmethod
    def in_memory(cls, table: Table) -> "Dataset":
        like = replace(table, frame=table.frame.clear(), pandas_frame=None)
        return cls(like, [[]], [table], table.frame.height, Runner(), table, table.pandas_frame)

    @classmethod
    def of_pieces(
        cls,
        name: str,
        given: Sequence[tuple[Piece, Any]],
        batch_rows: int | None,
        listing: Listing,
        runner: Runner,
    ) -> "Dataset":
        """Each piece comes with the handle of its rows, or None. Those not yet counted are read."""
        uncounted = [(piece, held) for piece, held in given if not piece.like]
        counted = runner.map(Piece.counted, uncounted, "counting", len(uncounted))
        pieces = [piece if piece.like else next(counted) for piece, _ in given]
        if not (filled := [number for number, piece in enumerate(pieces) if piece.rows]):
            raise InputError(f"{name}: it has no rows of data")
        like = common_columns([(p.name, p.like) for p in pieces if p.rows and p.like])
        like = replace(like, name=name, notes=listing.notes + _notes(pieces, len(listing.files)))
        batch_rows = batch_rows or rows_per_batch(like.frame.width)
        batches: list[list[Piece]] = []
        handles, rows = [], 0
        for number in filled:
            piece, held = replace(pieces[number], like=None), given[number][1]
            rows += piece.rows
            # Small files share a batch, but not so many that a cluster has too few to share out.
            if held is not None or not batches or rows > batch_rows // 5:
                rows = piece.rows
                batches.append([])
                handles.append(held)
            batches[-1].append(piece)
        return cls(like, batches, handles, batch_rows, runner, partition_numbers=filled)

    def task(self, function: Callable[..., Any], number: int, *arguments: Any) -> tuple[Any, ...]:
        """The arguments of ``on_batch``."""
        batch = self.like, int(self.starts[number]), self.batches[number]
        return (function, batch, self.held[number], *arguments)

    def map(
        self,
        function: Callable[..., Any],
        stage: str,
        *shared: Any,
        each: Iterable[Any] | None = None,
        only: Sequence[int] | None = None,
    ) -> Generator[Any, None, None]:
        """``function(table, *shared)`` for every batch, or with one of ``each`` as well."""
        numbers = range(len(self.batches)) if only is None else only
        own = zip(numbers) if each is None else zip(numbers, each, strict=False)
        tasks = (self.task(function, number, *shared, *extra) for number, *extra in own)
        return self.runner.map(on_batch, tasks, stage, len(numbers))

    def by_batch(self, positions: np.ndarray) -> list[np.ndarray]:
        """Sorted positions in the input, as rows of each batch."""
        parts = np.split(positions, np.searchsorted(positions, self.starts[1:]))
        return [part - start for part, start in zip(parts, self.starts, strict=True)]

    def map_rows(
        self, function: Callable[..., Any], stage: str, positions: np.ndarray, *shared: Any
    ) -> Iterator[Any]:
        """Like ``map``, on the rows at these sorted positions. Other batches are not read."""
        rows = {number: own for number, own in enumerate(self.by_batch(positions)) if len(own)}
        return self.map(_on_rows, stage, function, *shared, each=rows.values(), only=list(rows))

    def take(self, positions: np.ndarray) -> Table:
        return self.joined(list(self.map_rows(Table.detached, "reading", positions)))

    def joined(self, tables: Sequence[Table]) -> Table:
        frame = pl.concat([self.like.frame, *(table.frame for table in tables)], rechunk=True)
        positions = np.concatenate([np.empty(0, int), *(table.input_rows for table in tables)])
        return replace(self.like, frame=frame, positions=positions)

    def loaded(self) -> "Dataset":
        tables = list(self.map(replace, "reading"))
        return self.in_memory(replace(self.joined(tables), positions=None))


def _on_rows(table: Table, function: Callable[..., Any], *arguments: Any) -> Any:
    *shared, rows = arguments
    return function(table.take(rows), *shared)


def _notes(pieces: Sequence[Piece], files: int) -> list[str]:
    """Each kind of note once, for the first file that has it, with the count for all."""
    kinds: dict[str, tuple[str, list[str]]] = {}
    for piece in pieces:
        for note in piece.like.notes if piece.like else ():
            kind = note.start if isinstance(note, CountedNote) else note
            kinds.setdefault(kind, (piece.name, []))[1].append(note)
    notes = [
        CountedNote.summed(same) + (f" (first in {first})" if files > 1 else "")
        for first, same in kinds.values()
    ]
    more = [f"and {len(notes) - _MOST_NOTES:,} more such notes"] * (len(notes) > _MOST_NOTES)
    return [*notes[:_MOST_NOTES], *more]

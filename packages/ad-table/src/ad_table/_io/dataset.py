"""An input as a row of batches, and a pass over them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import repeat
from typing import Any

import numpy as np
import polars as pl

from ad_table._errors import InputError
from ad_table._io.common_columns import common_columns, conformed, first_values
from ad_table._io.cutting import rows_per_batch
from ad_table._io.listing import Listing
from ad_table._io.pieces import FrameRows, Piece
from ad_table._io.runner import Runner
from ad_table._io.table import Table
from ad_table._wording import CountedNote

_MOST_NOTES = 10


@dataclass(frozen=True)
class Counted:
    """A piece with its ``rows``, a row ``like`` them, and its ``signature``."""

    piece: Piece
    rows: int
    like: Table
    signature: int


def count_piece(piece: Piece, held: Any) -> Counted:
    table = piece.read(held)
    return Counted(piece, table.frame.height, first_values(table), piece.signature(table))


@dataclass(frozen=True)
class Batch:
    """From the input's row ``start`` on: one piece, several small ones, or none in memory."""

    start: int
    rows: int
    pieces: list[tuple[Piece, int]]

    def read(self, like: Table, held: Any) -> Table:
        frames = []
        for piece, signature in self.pieces:
            table = piece.read(held)
            if piece.signature(table) != signature:
                fix = "call persist() on it first" if held is not None else "run the job again"
                raise InputError(f"{piece.name} has changed since it was first read; {fix}")
            frames.append(conformed(piece.name, table.frame, like))
        positions = np.arange(self.start, self.start + self.rows)
        return replace(
            like, frame=pl.concat(frames), positions=positions, pandas_frame=table.pandas_frame
        )


def on_batch(
    function: Callable[..., Any], like: Table, batch: Batch, held: Any, *arguments: Any
) -> Any:
    return function(batch.read(like, held) if batch.pieces else held, *arguments)


@dataclass
class Dataset:
    """``like`` is a table without rows that has the input's name, columns and notes.

    ``held`` has a handle for each batch's rows, or None if it reads them from a file. An input in
    memory is one batch, ``whole``. ``frame`` is the user's own pandas or Dask frame, if any.
    """

    like: Table
    batches: list[Batch]
    held: list[Any]
    batch_rows: int
    runner: Runner
    whole: Table | None = None
    frame: Any = None

    def __post_init__(self) -> None:
        self.starts = np.array([batch.start for batch in self.batches])
        self.rows = self.batches[-1].start + self.batches[-1].rows

    @classmethod
    def in_memory(cls, table: Table) -> "Dataset":
        like, rows = (
            replace(table, frame=table.frame.clear(), pandas_frame=None),
            table.frame.height,
        )
        return cls(like, [Batch(0, rows, [])], [table], rows, Runner(), table, table.pandas_frame)

    @classmethod
    def of_pieces(
        cls,
        name: str,
        pieces: Sequence[tuple[Counted, Any]],
        batch_rows: int | None,
        listing: Listing,
        runner: Runner,
    ) -> "Dataset":
        filled = [(counted, held) for counted, held in pieces if counted.rows]
        if not filled:
            raise InputError(f"{name}: it has no rows of data")
        like = common_columns([(counted.piece.name, counted.like) for counted, _ in filled])
        notes = [*listing.notes, *_notes([counted for counted, _ in pieces], len(listing.files))]
        batch_rows, rows = batch_rows or rows_per_batch(like.frame.width), 0
        batches: list[Batch] = []
        handles = []
        for counted, held in filled:
            batch = Batch(rows, counted.rows, [(counted.piece, counted.signature)])
            rows += counted.rows
            # Small files share a batch, but not so many that a cluster has too few to share out.
            if held is None and batches and batches[-1].rows + batch.rows <= batch_rows // 5:
                last = batches.pop()
                batch = Batch(last.start, last.rows + batch.rows, last.pieces + batch.pieces)
            else:
                handles.append(held)
            batches.append(batch)
        return cls(replace(like, name=name, notes=notes), batches, handles, batch_rows, runner)

    @property
    def partition_numbers(self) -> list[int]:
        """Those of a Dask frame that have rows."""
        pieces = (batch.pieces[0][0] for batch in self.batches)
        return [piece.number for piece in pieces if isinstance(piece, FrameRows)]

    def task(self, function: Callable[..., Any], number: int, *arguments: Any) -> tuple[Any, ...]:
        """The arguments of ``on_batch``."""
        return (function, self.like, self.batches[number], self.held[number], *arguments)

    def map(
        self,
        function: Callable[..., Any],
        stage: str,
        *shared: Any,
        each: Iterable[Any] | None = None,
        only: Sequence[int] | None = None,
    ) -> Iterator[Any]:
        """``function(table, *shared)`` for every batch, or with one of ``each`` as well."""
        numbers = range(len(self.batches)) if only is None else only
        extras = repeat(()) if each is None else ((item,) for item in each)
        tasks = (
            self.task(function, number, *shared, *extra)
            for number, extra in zip(numbers, extras, strict=False)
        )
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
        return self.joined(list(self.map_rows(detached, "reading", positions)))

    def joined(self, tables: Sequence[Table]) -> Table:
        frame = pl.concat([self.like.frame, *(table.frame for table in tables)], rechunk=True)
        positions = np.concatenate([np.empty(0, int), *(table.input_rows for table in tables)])
        return replace(self.like, frame=frame, positions=positions)

    def loaded(self) -> "Dataset":
        tables = list(self.map(replace, "reading"))
        return self.in_memory(replace(self.joined(tables), positions=None))


def detached(table: Table) -> Table:
    """Gathered text still points into the whole batch's buffers, and would keep them in memory."""
    return replace(table, frame=pl.DataFrame.deserialize(table.frame.serialize()))


def _on_rows(table: Table, function: Callable[..., Any], *arguments: Any) -> Any:
    *shared, rows = arguments
    return function(table.take(rows), *shared)


def _notes(pieces: Sequence[Counted], files: int) -> list[str]:
    """Each kind of note once, for the first file that has it, with the count for all."""
    kinds: dict[str, list[str]] = {}
    first_files: dict[str, str] = {}
    for counted in pieces:
        for note in counted.like.notes:
            kind = note.start if isinstance(note, CountedNote) else note
            kinds.setdefault(kind, []).append(note)
            first_files.setdefault(kind, counted.piece.name)
    notes = [
        CountedNote.summed(same) + (f" (first in {first_files[kind]})" if files > 1 else "")
        for kind, same in kinds.items()
    ]
    more = [f"and {len(notes) - _MOST_NOTES:,} more such notes"] * (len(notes) > _MOST_NOTES)
    return [*notes[:_MOST_NOTES], *more]

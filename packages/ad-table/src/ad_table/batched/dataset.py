"""An input as a row of batches, and a pass over them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import repeat
from typing import Any

import numpy as np
import polars as pl

from ad_table.batched.agreement import common_columns, conformed, first_values
from ad_table.batched.cutting import rows_per_batch
from ad_table.batched.pieces import FrameRows, Piece
from ad_table.batched.runner import Runner, Task
from ad_table.errors import InputError
from ad_table.files.listing import Listing
from ad_table.files.scratch import Scratch
from ad_table.table import Table
from ad_table.wording import CountedNote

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
    """One piece, or several small ones. It begins at the input's row ``start``."""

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
    return function(batch.read(like, held), *arguments)


class Dataset:
    """``like`` is a table without rows that has the input's name, columns and notes.

    ``frame`` is the user's own pandas or Dask frame, if that is the input.
    """

    def __init__(
        self,
        name: str,
        pieces: Sequence[tuple[Counted, Any]],
        batch_rows: int | None,
        listing: Listing,
        runner: Runner,
        scratch: Scratch,
    ) -> None:
        """Each piece comes with the handle of its rows, or None if it reads them from a file."""
        self.listing, self.runner, self.scratch = listing, runner, scratch
        self.frame: Any = None
        filled = [(counted, held) for counted, held in pieces if counted.rows]
        if not filled:
            raise InputError(f"{name}: it has no rows of data")
        like = common_columns([(counted.piece.name, counted.like) for counted, _ in filled])
        notes = [*listing.notes, *_notes([counted for counted, _ in pieces], len(listing.files))]
        self.like = replace(like, name=name, notes=notes)
        self.batch_rows, self.rows = batch_rows or rows_per_batch(like.frame.width), 0
        self.batches: list[Batch] = []
        self._held: list[Any] = []
        for counted, held in filled:
            batch = Batch(self.rows, counted.rows, [(counted.piece, counted.signature)])
            self.rows += counted.rows
            if held is None and self.batches and self.batches[-1].rows + batch.rows <= self._few:
                last = self.batches.pop()
                batch = Batch(last.start, last.rows + batch.rows, last.pieces + batch.pieces)
            else:
                self._held.append(held)
            self.batches.append(batch)
        self.starts = np.array([batch.start for batch in self.batches])

    @property
    def _few(self) -> int:
        """Small files share a batch, but not so many that a cluster has too few to share out."""
        return self.batch_rows // 5

    @property
    def partition_numbers(self) -> list[int]:
        """Those of a Dask frame that have rows."""
        pieces = (batch.pieces[0][0] for batch in self.batches)
        return [piece.number for piece in pieces if isinstance(piece, FrameRows)]

    def task(self, function: Callable[..., Any], number: int, *arguments: Any) -> Task:
        """The arguments of ``on_batch``."""
        return (function, self.like, self.batches[number], self._held[number], *arguments)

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

    def take(self, positions: np.ndarray) -> Table:
        """The rows at these sorted positions. Only the batches that hold them are read."""
        rows = self.by_batch(positions)
        needed = [number for number, own in enumerate(rows) if len(own)]
        each = (rows[number] for number in needed)
        return self.joined(list(self.map(take_rows, "reading", each=each, only=needed)))

    def joined(self, tables: Sequence[Table]) -> Table:
        frame = pl.concat([self.like.frame, *(table.frame for table in tables)], rechunk=True)
        positions = np.concatenate([np.empty(0, int), *(table.input_rows for table in tables)])
        return replace(self.like, frame=frame, positions=positions)

    def whole(self) -> Table:
        return replace(self.joined(list(self.map(_as_read, "reading"))), positions=None)


def take_rows(table: Table, rows: np.ndarray) -> Table:
    taken = table.take(rows)
    # Gathered text still points into the whole batch's buffers, and would keep them in memory.
    return replace(taken, frame=pl.DataFrame.deserialize(taken.frame.serialize()))


def _as_read(table: Table) -> Table:
    return table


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

"""The pieces that an input is cut into. Each is small to send, and reads its own rows."""

from abc import ABC, abstractmethod
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import polars as pl

from ad_table._errors import InputError
from ad_table._io.delimited import TextShape, read_rows
from ad_table._io.frames import from_pandas, from_polars
from ad_table._io.options import TextOptions
from ad_table._io.reading import Format, naming, read_content, scanning
from ad_table._io.scratch import Scratch
from ad_table._io.sources import fetch
from ad_table._io.table import Table


class Piece(ABC):
    @property
    @abstractmethod
    def name(self) -> str:
        """Of its file, for people."""

    @abstractmethod
    def read(self, held: Any) -> Table:
        """``held`` is the piece's rows, if they are in a frame and not in a file."""

    def signature(self, table: Table) -> int:
        """It differs if the rows are no longer those of an earlier pass."""
        return table.frame.height


@dataclass(frozen=True)
class File:
    """``stored`` is where the bytes are: the absolute ``path``, or an unpacked copy.

    ``columns`` are the values that its folders' names give to all its rows.
    """

    path: Path | None
    stored: Path
    size: int
    columns: dict[str, str | None] = field(default_factory=dict)

    def check_unchanged(self) -> None:
        if not self.stored.exists():
            where = "" if self.path and self.path.name == self.stored.name else ", and TMPDIR too"
            raise InputError(
                f"{self.stored} is gone, or a worker cannot see it; on a cluster, the files must "
                f"have one path on every machine{where}"
            )
        if self.stored.stat().st_size != self.size:
            raise InputError("it changed while it was being read; run the job on a finished file")


@dataclass(frozen=True)
class FilePiece(Piece):
    file: File

    @property
    def name(self) -> str:
        return str(self.file.path or "standard input")

    def read(self, held: Any) -> Table:
        with naming(self.file.path):
            self.file.check_unchanged()
            return self.with_folder_columns(self._read())

    def with_folder_columns(self, table: Table) -> Table:
        added = {k: v for k, v in self.file.columns.items() if k not in table.frame.columns}
        height = table.frame.height
        values = [
            pl.repeat(v, height, dtype=pl.String, eager=True).alias(k) for k, v in added.items()
        ]
        return replace(table, frame=table.frame.hstack(values), header=[*table.header, *added])

    @abstractmethod
    def _read(self) -> Table: ...


@dataclass(frozen=True)
class WholeFile(FilePiece):
    options: TextOptions

    def _read(self) -> Table:
        with closing(Scratch()) as scratch:
            return read_content(fetch(self.file.stored, scratch), self.file.path, self.options)


@dataclass(frozen=True)
class ScannedRows(FilePiece):
    format: Format
    start: int
    rows: int

    def _read(self) -> Table:
        with scanning(self.file.stored, self.format) as rows:
            return from_polars(rows.slice(self.start, self.rows).collect())


@dataclass(frozen=True)
class TextRows(FilePiece):
    """The bytes from ``start`` to ``stop`` of a UTF-8 file, which hold whole rows."""

    shape: TextShape
    start: int
    stop: int
    lines_above: int

    def _read(self) -> Table:
        with self.file.stored.open("rb") as file:
            file.seek(self.start)
            content = file.read(self.stop - self.start)
        ends_file = self.stop == self.file.size
        table = read_rows(content, TextOptions(), self.shape.rest(), self.lines_above, ends_file)
        if self.start == self.shape.start:
            table.notes[:0] = self.shape.notes
        return table


@dataclass(frozen=True)
class FrameRows(Piece):
    """A partition of a Dask frame, or a slice of a table that is in memory."""

    number: int

    @property
    def name(self) -> str:
        return f"partition {self.number} of the frame"

    def read(self, held: Any) -> Table:
        return held if isinstance(held, Table) else from_pandas(held)

    def signature(self, table: Table) -> int:
        """Dask may compute a partition again, and need not give its rows in the same order."""
        hashable = table.frame.select(c for c in table.frame if c.dtype != pl.Object)
        return int(hashable.with_row_index("\0").hash_rows().to_numpy().sum())

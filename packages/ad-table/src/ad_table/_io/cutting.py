"""Cut a file into pieces of about one batch each, which read their own rows."""

import math
import re
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import polars as pl

from ad_table._errors import InputError
from ad_table._io import columnar, frames, reading, sources
from ad_table._io.common_columns import first_values
from ad_table._io.delimited import LONGEST_LINE, TextShape, find_shape, read_rows
from ad_table._io.objects import ObjectPath
from ad_table._io.options import TextOptions
from ad_table._io.places import Place
from ad_table._io.scratch import Scratch, check_room
from ad_table._io.table import Table

_MOST_ROWS, _MOST_CELLS, _MOST_BYTES = 500_000, 5_000_000, 64_000_000
# glibc reuses a buffer of up to 32 MiB. For a larger one it fetches new pages every time.
_MOST_SPAN_BYTES = 24_000_000
_PROBE_ROWS = 200
_MOST_BATCHES_A_GROUP = 8
# For text that is not worth a closer look: small, compressed, or JSON.
_USUAL_PACKING = 8


def rows_per_batch(columns: int, bytes_per_row: float = 1) -> int:
    return max(1, int(min(_MOST_ROWS, _MOST_CELLS / columns, _MOST_BYTES / max(bytes_per_row, 1))))


def rows_per_batch_like(frame: pl.DataFrame) -> int:
    return rows_per_batch(frame.width or 1, frame.estimated_size() / max(frame.height, 1))


@dataclass(frozen=True)
class Piece:
    """Some rows of an input. It is small to send. A piece of a frame has no ``read``.

    Once it is counted, it has its number of ``rows``, a row ``like`` them, and a ``signature``,
    which differs if a later pass gets other rows.
    """

    name: str
    read: Callable[[], Table] | None = None
    rows: int = 0
    signature: int = 0
    like: Table | None = None

    def load(self, held: Any) -> tuple[Table, int]:
        """Its rows, which are ``held`` if they are a frame's, and their signature now."""
        if self.read:
            table = self.read()
            return table, table.frame.height
        table = held if isinstance(held, Table) else frames.from_pandas(held)
        # Dask may compute a partition again, and need not give its rows in the same order.
        hashable = table.frame.select(c for c in table.frame if c.dtype != pl.Object)
        return table, int(hashable.with_row_index("\0").hash_rows().to_numpy().sum())

    def counted(self, held: Any) -> "Piece":
        table, signature = self.load(held)
        return Piece(self.name, self.read, table.frame.height, signature, first_values(table))


@dataclass(frozen=True)
class File:
    """``stored`` is where the bytes are: the absolute ``path``, or an unpacked copy.

    ``columns`` are the values that its folders' names give to all its rows.
    """

    path: Place | None
    stored: Place
    size: int
    columns: dict[str, str | None]

    def copied_to(self, stored: Path) -> "File":
        return replace(self, stored=stored, size=stored.stat().st_size)

    def piece(self, read: Callable[..., Table], *arguments: Any) -> Piece:
        """The rows that ``read(self, *arguments)`` gives."""
        return Piece(str(self.path or "standard input"), partial(self._read, read, *arguments))

    def _read(self, read: Callable[..., Table], *arguments: Any) -> Table:
        with reading.naming(self.path):
            if not self.stored.exists():
                is_copy = not self.path or self.path.name != self.stored.name
                raise InputError(
                    f"{self.stored} is gone, or a worker cannot see it; on a cluster, the files "
                    f"must have one path on every machine{', and TMPDIR too' * is_copy}"
                )
            if self.stored.stat().st_size != self.size:
                raise InputError(
                    "it changed while it was being read; run the job on a finished file"
                )
            return self.with_folder_columns(read(self, *arguments))

    def with_folder_columns(self, table: Table) -> Table:
        added = {k: v for k, v in self.columns.items() if k not in table.frame}
        rows = table.frame.height
        values = [pl.Series(k, [v], pl.String).new_from_index(0, rows) for k, v in added.items()]
        return replace(table, frame=table.frame.hstack(values), header=[*table.header, *added])


class Cutter:
    """For one file. One that ``is_packed`` is left whole, for whoever reads it to unpack."""

    def __init__(
        self,
        path: Place | None,
        stored: Place,
        options: TextOptions,
        columns: dict[str, str | None],
        is_packed: bool = False,
    ) -> None:
        with reading.naming(path):
            self._format = None if is_packed else reading.format_of(stored, path, options)
            self._file = File(path, stored.absolute(), stored.stat().st_size, columns)
        self._options = options
        self.can_be_cut = bool(self._format and self._format.can_be_cut)
        if isinstance(stored, ObjectPath):  # other kinds would need a copy that all workers see
            is_text = self._format == reading.TEXT and options.is_utf8
            self.can_be_cut = is_text or self._format == reading.PARQUET

    @cached_property
    def batches(self) -> float:
        """About how many it fills."""
        size = self._file.size
        with reading.naming(self._file.path):
            if self._format == reading.TEXT:
                if size > _MOST_BYTES / 4:
                    return size / self._line_bytes / self._lines_in_a_batch
            elif self.can_be_cut:
                rows, head = self._scanned
                return rows / rows_per_batch_like(head)
        return size / _MOST_BYTES * (1 if self._format else _USUAL_PACKING)

    def cut(self, batch_rows: int | None, scratch: Scratch, is_remote: bool) -> list[Piece]:
        is_text = self._format == reading.TEXT
        if not self.can_be_cut or (is_text and not batch_rows and self.batches <= 1):
            return [self._file.piece(_read_whole, self._options)]
        with reading.naming(self._file.path):
            if is_text:
                return self._cut_text(batch_rows, scratch)
            return self._cut_scanned(batch_rows, None if is_remote else scratch)

    @cached_property
    def _scanned(self) -> tuple[int, pl.DataFrame]:
        """How many rows it has, and its first ones."""
        assert self._format is not None
        if isinstance(self._file.stored, ObjectPath):
            return columnar.read_object(self._file.stored, 0, _PROBE_ROWS)
        with reading.scanning(self._file.stored, self._format) as rows:
            count, head = rows.select(pl.len()).collect().item(), rows.head(_PROBE_ROWS)
            # Of a large file, a few columns at a time, since each comes with its whole row group.
            width = len(rows.collect_schema())
            step = math.ceil(width / (1 if self._file.size < _MOST_BYTES * 2 else 20)) or 1
            parts = (
                head.select(pl.nth(range(width)[at : at + step])) for at in range(0, width, step)
            )
            return count, pl.DataFrame([column for part in parts for column in part.collect()])

    def _cut_scanned(self, batch_rows: int | None, scratch: Scratch | None) -> list[Piece]:
        """Without ``scratch`` it is never stored again, as workers might not see the copy."""
        (rows, head), file = self._scanned, self._file
        usual = rows_per_batch_like(head)
        most = _MOST_BATCHES_A_GROUP * usual
        if scratch and self._format == reading.PARQUET and rows > most:
            assert isinstance(file.stored, Path)
            file = file.copied_to(columnar.in_small_groups(file.stored, most, usual, scratch))
        count = math.ceil(rows / (batch_rows or usual)) or 1
        like = file.with_folder_columns(first_values(frames.from_polars(head)))
        pieces = []
        for start, stop in pairwise(rows * number // count for number in range(count + 1)):
            piece = file.piece(_read_slice, self._format, start, size := stop - start)
            pieces.append(replace(piece, rows=size, signature=size, like=like))
        return pieces

    @cached_property
    def _shape(self) -> TextShape:
        return find_shape(self._file.stored, self._options)

    @cached_property
    def _line_bytes(self) -> float:
        start = sources.first_bytes(self._file.stored, sources.BLOCK_BYTES)
        return len(start) / max(start.count(b"\n"), start.count(b"\r"), 1)

    @property
    def _lines_in_a_batch(self) -> int:
        return rows_per_batch(len(self._shape.layout.header), self._line_bytes)

    def _cut_text(self, batch_rows: int | None, scratch: Scratch) -> list[Piece]:
        file, shape = self._file, self._shape
        if not self._options.is_utf8:  # only in UTF-8 can a row be found by its bytes
            check_room(file.size, "converting it to UTF-8")
            with self._options.open_text(file.stored) as stream:
                blocks = iter(partial(stream.read, sources.BLOCK_BYTES), "")
                file = file.copied_to(scratch.store(block.encode() for block in blocks))
        size = math.ceil((batch_rows or self._lines_in_a_batch) * self._line_bytes)
        size = size if batch_rows else min(size, _MOST_SPAN_BYTES)
        spans = _row_spans(file.stored, shape, size)
        pieces = [file.piece(_read_span, shape, *span) for span in spans]
        return pieces or [file.piece(_read_whole, replace(self._options, encoding="utf-8"))]


def _read_whole(file: File, options: TextOptions) -> Table:
    with closing(Scratch()) as scratch:
        return reading.read_content(sources.fetch(file.stored, scratch), file.path, options)


def _read_slice(file: File, format: reading.Format, start: int, count: int) -> Table:
    if isinstance(file.stored, ObjectPath):
        return frames.from_polars(columnar.read_object(file.stored, start, count)[1])
    with reading.scanning(file.stored, format) as rows:
        return frames.from_polars(rows.slice(start, count).collect())


def _read_span(file: File, shape: TextShape, start: int, stop: int, lines_above: int) -> Table:
    """The bytes from ``start`` to ``stop`` of a UTF-8 file hold whole rows, and nothing else."""
    with file.stored.open("rb") as stream:
        stream.seek(start)
        content = stream.read(stop - start)
    layout = replace(shape.layout, lines_before_data=0)
    own = replace(shape, layout=layout, has_bom=False, notes=shape.notes * (start == shape.start))
    return read_rows(content, TextOptions(), own, lines_above, ends_file=stop == file.size)


def _row_spans(path: Place, shape: TextShape, size: int) -> Iterator[tuple[int, int, int]]:
    """The start and stop of runs of whole rows, of about ``size`` bytes, and the lines above."""
    start, lines, end = shape.start, shape.layout.lines_before_data, path.stat().st_size
    # This matches up to the first quoted value that is still open. A quote opens a value only at
    # the value's start. Elsewhere it is text, as in `5" nail`.
    before = re.escape((shape.layout.separator + " " * shape.layout.spaced).encode()) + rb"\r\n"
    closed = re.compile(rb'(?:[^"]++|(?<![^%b])"(?:[^"]++|"")*+"|(?<=[^%b])")*+' % (before, before))
    with path.open("rb") as file:
        while start < end:
            for wanted in (size, max(size, LONGEST_LINE)):
                file.seek(start)
                block = file.read(wanted)
                stop = len(block) if start + len(block) == end else _last_row_end(block, closed)
                if stop:
                    break
            else:
                raise InputError(
                    f"the row on line {lines + 1} has over {LONGEST_LINE:,} characters, or a quote "
                    "that is never closed"
                )
            yield start, start + stop, lines
            start += stop
            lines += block.count(b"\n", 0, stop) or block.count(b"\r", 0, stop)


def _last_row_end(block: bytes, closed: re.Pattern[bytes]) -> int:
    """0 if the first row does not end in ``block``."""
    stop = len(block)
    # A carriage return in last place may be the first half of a line end.
    while stop := block.rfind(b"\n", 0, stop) + 1 or block.rfind(b"\r", 0, stop - 1) + 1:
        match = closed.match(block, 0, stop) if block.find(b'"', 0, stop) >= 0 else None
        if match is None or match.end() == stop:
            return stop
        if not (stop := match.end()):
            break
    return 0

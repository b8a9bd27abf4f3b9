"""Cut a file into pieces of about one batch each."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import pairwise
from pathlib import Path

import polars as pl

from ad_table._errors import InputError
from ad_table._io.common_columns import first_values
from ad_table._io.delimited import LONGEST_LINE, TextShape, find_shape
from ad_table._io.frames import from_polars
from ad_table._io.layout import Layout
from ad_table._io.options import TextOptions
from ad_table._io.pieces import File, FilePiece, ScannedRows, TextRows, WholeFile
from ad_table._io.reading import PARQUET, TEXT, Format, format_of, naming, scanning
from ad_table._io.row_groups import in_small_groups
from ad_table._io.scratch import Scratch, check_room
from ad_table._io.sources import BLOCK_BYTES, Content, first_bytes, size_of, spill
from ad_table._io.table import Table

_MOST_ROWS, _MOST_CELLS, _MOST_BYTES = 500_000, 5_000_000, 64_000_000
_PROBE_ROWS = 200
_MOST_BATCHES_A_GROUP = 8
# For text that is not worth a closer look: small, compressed, or JSON.
_USUAL_PACKING = 8


def rows_per_batch(columns: int, bytes_per_row: float = 1) -> int:
    return max(1, int(min(_MOST_ROWS, _MOST_CELLS / columns, _MOST_BYTES / max(bytes_per_row, 1))))


def rows_per_batch_like(frame: pl.DataFrame) -> int:
    return rows_per_batch(frame.width or 1, frame.estimated_size() / max(frame.height, 1))


@dataclass(frozen=True)
class Cut:
    """A piece, and its ``rows`` and a table ``like`` them if those are known without reading it."""

    piece: FilePiece
    rows: int | None = None
    like: Table | None = None


@dataclass(frozen=True)
class Cutter:
    """For one file. ``content`` is None if it is small and compressed, and so is left packed."""

    path: Path | None
    content: Content | None
    options: TextOptions
    columns: dict[str, str | None]

    @cached_property
    def batches(self) -> float:
        """About how many it fills."""
        with naming(self.path):
            if self.content is None:
                return _USUAL_PACKING * self._file().size / _MOST_BYTES
            if self._format.scan:
                rows, head = self._scanned
                return rows / rows_per_batch_like(head)
            if self._format == TEXT and size_of(self.content) > _MOST_BYTES / 4:
                rows_in_one = rows_per_batch(len(self._shape.layout.header), self._line_bytes)
                return size_of(self.content) / self._line_bytes / rows_in_one
            return size_of(self.content) / _MOST_BYTES

    @property
    def can_be_cut(self) -> bool:
        with naming(self.path):
            return isinstance(self.content, Path) and bool(
                self._format.scan or self._format == TEXT
            )

    def cut(self, batch_rows: int | None, scratch: Scratch, is_remote: bool) -> list[Cut]:
        can_be_cut = self.can_be_cut
        with naming(self.path):
            if can_be_cut and self._format.scan:
                return self._cut_scanned(batch_rows, None if is_remote else scratch)
            if can_be_cut and (batch_rows or self.batches > 1):
                return self._cut_text(batch_rows, scratch)
            return [Cut(WholeFile(self._file(), self.options))]

    @cached_property
    def _format(self) -> Format:
        assert self.content is not None
        return format_of(self.content, self.path, self.options)

    def _file(self, stored: Path | None = None) -> File:
        stored = stored or (self.content if isinstance(self.content, Path) else self.path)
        assert stored is not None
        return File(self.path, stored.absolute(), stored.stat().st_size, self.columns)

    @cached_property
    def _scanned(self) -> tuple[int, pl.DataFrame]:
        """How many rows it has, and its first ones."""
        assert self.content is not None
        with scanning(self.content, self._format) as rows:
            count, head = rows.select(pl.len()).collect().item(), rows.head(_PROBE_ROWS)
            if size_of(self.content) < _MOST_BYTES * 2:
                return count, head.collect()
            # A few columns at a time, since each comes with its whole row group.
            width = len(rows.collect_schema())
            step = math.ceil(width / 20)
            parts = (
                head.select(pl.nth(range(width)[at : at + step])) for at in range(0, width, step)
            )
            return count, pl.DataFrame([column for part in parts for column in part.collect()])

    def _cut_scanned(self, batch_rows: int | None, scratch: Scratch | None) -> list[Cut]:
        """Without ``scratch`` it is never stored again, as workers might not see the copy."""
        (rows, head), file = self._scanned, self._file()
        usual = rows_per_batch_like(head)
        if scratch and self._format == PARQUET and rows > (most := _MOST_BATCHES_A_GROUP * usual):
            file = self._file(in_small_groups(file.stored, most, usual, scratch))
        count = math.ceil(rows / (batch_rows or usual)) or 1
        starts = [rows * number // count for number in range(count + 1)]
        pieces = [ScannedRows(file, self._format, a, b - a) for a, b in pairwise(starts)]
        like = pieces[0].with_folder_columns(first_values(from_polars(head)))
        return [Cut(piece, piece.rows, like) for piece in pieces]

    @cached_property
    def _shape(self) -> TextShape:
        assert self.content is not None
        return find_shape(self.content, self.options)

    @cached_property
    def _line_bytes(self) -> float:
        assert self.content is not None
        start = first_bytes(self.content, BLOCK_BYTES)
        return len(start) / max(start.count(b"\n"), start.count(b"\r"), 1)

    def _cut_text(self, batch_rows: int | None, scratch: Scratch) -> list[Cut]:
        file, shape = self._file(), self._shape
        if not self.options.is_utf8:  # only in UTF-8 can a row be found by its bytes
            check_room(file.size, "converting it to UTF-8")
            with self.options.open_text(file.stored) as stream:
                blocks = iter(partial(stream.read, BLOCK_BYTES), "")
                file = self._file(spill((block.encode() for block in blocks), scratch))
        rows = batch_rows or rows_per_batch(len(shape.layout.header), self._line_bytes)
        spans = _row_spans(file.stored, shape, math.ceil(rows * self._line_bytes))
        cuts = [Cut(TextRows(file, shape, *span)) for span in spans]
        return cuts or [Cut(WholeFile(file, replace(self.options, encoding="utf-8")))]


def _row_spans(path: Path, shape: TextShape, size: int) -> Iterator[tuple[int, int, int]]:
    """The start and stop of runs of whole rows, of about ``size`` bytes, and the lines above."""
    start, lines, end = shape.start, shape.layout.lines_before_data, path.stat().st_size
    closed = _closed_quotes(shape.layout)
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


def _closed_quotes(layout: Layout) -> re.Pattern[bytes]:
    """It matches up to the first quoted value that is still open.

    A quote opens a value only at the value's start. Elsewhere it is text, as in ``5" nail``.
    """
    before = re.escape((layout.separator + " " * layout.spaced).encode()) + rb"\r\n"
    return re.compile(rb'(?:[^"]++|(?<![^%b])"(?:[^"]++|"")*+"|(?<=[^%b])")*+' % (before, before))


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

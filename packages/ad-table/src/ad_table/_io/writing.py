"""Write rows as CSV, TSV, JSON Lines, Parquet or Excel, a batch at a time."""

import gzip
import io
import sys
import threading
from collections.abc import Collection, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from itertools import chain
from queue import SimpleQueue
from typing import Any, BinaryIO, cast

import polars as pl
from polars.io.plugins import register_io_source

from ad_table._errors import InputError
from ad_table._io.output_paths import JSON_ENDINGS, SCORED, Output, check_not_reviewed
from ad_table._io.reading import PARQUET_ENDINGS
from ad_table._io.table import Table, is_number_list, is_plain
from ad_table._wording import quoted

_SHEET_ROWS, _SHEET_COLUMNS = 1_048_575, 16_384  # the header takes one more row
_GZIP_LEVEL = 4
_FORMULA = r"^(\s*[=+\-@]|[\t\r])"
# These begin like a formula but can call nothing: "-5", "-1.234,50 €", "-3 kg", "-inf", "-".
_SIGNED_NUMBER = (
    r"^\s*([+-]?\p{Sc}?[\d\s.,']*(\d([eE][+-]?\d+)? ?[\p{L}\p{Sc}%°]*)?|(?i:[+-]inf(inity)?))\s*$"
)


def check_fits(output: Output, table: Table, rows: int) -> None:
    """Refuse ``rows`` like those of ``table``, with their verdicts, if the format cannot.

    Nor may they replace a file that a reviewer has marked since.
    """
    if not (output.is_standard_output or table.matches("verdict")):
        check_not_reviewed(output.path)
    if output.ending in PARQUET_ENDINGS:
        return
    is_json = output.ending in JSON_ENDINGS
    table, fits = (table, _fits_json) if is_json else (_for_sheet(table), is_plain)
    for column in table.frame.clear():
        if not fits(_printable(column).dtype):
            raise InputError(
                f"column {quoted(column.name)} holds {column.dtype.base_type()} values, which "
                f"{output.path.name} cannot; end the output's name in .parquet"
            )
    width = table.frame.width + 4
    if output.ending == ".xlsx" and (rows > _SHEET_ROWS or width > _SHEET_COLUMNS):
        raise InputError(
            f"cannot write {output.path}: a sheet holds {_SHEET_ROWS:,} rows and "
            f"{_SHEET_COLUMNS:,} columns, and this takes {rows:,} and {width:,}; "
            "write .csv or .parquet, or give --top"
        )


@dataclass(frozen=True)
class Writer:
    """Columns in ``all_numbers`` are known to need no search for formulas."""

    ending: str
    decimal: str
    all_numbers: Collection[str] = ()
    sheet: str = SCORED.sheet

    def write(self, tables: Iterable[Table], file: BinaryIO, with_header: bool = True) -> None:
        """There is at least one table, and all have the same columns."""
        if self.ending in JSON_ENDINGS:
            return self._write_json(tables, file)
        tables = map(Table.as_given if self.ending in PARQUET_ENDINGS else _for_sheet, tables)
        first = next(tables)
        frames = chain([first.frame], (table.frame for table in tables))
        if self.ending in PARQUET_ENDINGS:
            names = exact_names(first)
            write_parquet((f.rename(names) for f in frames), first.frame.rename(names).schema, file)
        elif self.ending == ".xlsx":
            from ad_table._io.excel_writing import write_workbook  # it loads XlsxWriter

            write_workbook(replace(first, frame=pl.concat(frames)), file, self.decimal, self.sheet)
        else:
            self._write_text(first, frames, file, with_header)

    def print(self, tables: Iterable[Table]) -> None:
        """To standard output. If its reader stops early, as `head` does, the job goes on."""
        with suppress(BrokenPipeError):
            sys.stdout.flush()
            for number, table in enumerate(tables):
                text = io.BytesIO()  # polars would hide which error it met
                self.write([table], text, with_header=not number)
                sys.stdout.buffer.write(text.getbuffer())
            sys.stdout.buffer.flush()

    def _packing(self, file: BinaryIO) -> Any:
        if self.ending.endswith(".gz"):  # with no name or time, the same rows give the same bytes
            return gzip.GzipFile("", "wb", _GZIP_LEVEL, file, mtime=0)
        return nullcontext(file)

    def _write_json(self, tables: Iterable[Table], file: BinaryIO) -> None:
        with self._packing(file) as out:
            for table in (table.without(table.dialect.fields) for table in tables):
                frame = pl.DataFrame([_printable(column) for column in table.frame])
                frame.rename(exact_names(table)).write_ndjson(out)

    def _write_text(
        self, like: Table, frames: Iterator[pl.DataFrame], file: BinaryIO, with_header: bool
    ) -> None:
        separator = "\t" if ".tsv" in self.ending else like.dialect.separator.replace("\t", ",")
        options: dict[str, Any] = {"include_header": False, "separator": separator}
        with self._packing(file) as out:
            if with_header:  # it goes out as a row, because a frame cannot repeat a name
                names = pl.Series([name or None for name in like.header], dtype=pl.String)
                header = _as_inert_text(names).to_frame().transpose()
                header.write_csv(out, include_bom=like.dialect.byte_order_mark, **options)
            for frame in frames:
                columns = [_for_text_file(c, c.name in self.all_numbers) for c in frame]
                pl.DataFrame(columns).write_csv(out, decimal_comma=self.decimal == ",", **options)


class _Watched(io.RawIOBase):
    """polars reports a full disk as a fault in the format, so the real error is kept."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self.error: OSError | None = None

    def write(self, content: Any) -> int:
        try:
            return self._file.write(content)
        except OSError as error:
            self.error = error
            raise


def write_parquet(frames: Iterable[pl.DataFrame], schema: pl.Schema, file: BinaryIO) -> None:
    """polars pulls its batches, so it gets a thread, and errors and Ctrl-C stay on this one."""
    queue: SimpleQueue[pl.DataFrame | None] = SimpleQueue()
    room, watched = threading.Semaphore(), _Watched(file)  # one frame may wait in the queue

    def pull(*_: object) -> Iterator[pl.DataFrame]:
        while (frame := queue.get()) is not None:
            room.release()
            yield frame

    with ThreadPoolExecutor(1) as pool:
        rows = register_io_source(pull, schema=schema)
        sink = pool.submit(rows.sink_parquet, cast(BinaryIO, watched), compression="snappy")
        sink.add_done_callback(lambda _: room.release())  # so that nothing waits if it fails
        try:
            for frame in frames:
                room.acquire()
                if sink.done():
                    break
                queue.put(frame)
        finally:
            queue.put(None)
    if error := watched.error or sink.exception():
        raise error


def exact_names(table: Table) -> dict[str, str]:
    """The names as given, for formats that take any names as long as they differ."""
    if len(set(table.header)) < len(table.header):
        return {}
    return dict(zip(table.frame.columns, table.header, strict=True))


def _fits_json(dtype: Any) -> bool:
    if dtype == pl.Struct:
        return all(_fits_json(field.dtype) for field in dtype.fields)
    if dtype in (pl.List, pl.Array):
        return _fits_json(dtype.inner)
    return is_plain(dtype)


def _for_sheet(table: Table) -> Table:
    table = table.flat()
    columns = [_list_as_text(c) if is_number_list(c.dtype) else _printable(c) for c in table.frame]
    return replace(table, frame=pl.DataFrame(columns))


def _list_as_text(column: pl.Series) -> pl.Series:
    items = column.cast(pl.List(pl.String)).list.eval(pl.element().fill_null("null"))
    return ("[" + items.list.join(", ") + "]").alias(column.name)


def _printable(column: pl.Series) -> pl.Series:
    """Bytes become hexadecimal. polars gives a UUID as 16 plain bytes, so those get its dashes."""
    column = column.ext.storage() if column.dtype.is_extension() else column
    if column.dtype != pl.Binary:
        return column
    return column.bin.encode("hex").str.replace(
        "^(.{8})(.{4})(.{4})(.{4})(.{12})$", "$1-$2-$3-$4-$5"
    )


def _as_clock(durations: pl.Series) -> pl.Series:
    """As a spreadsheet shows them: 26:03:04.5."""
    size = pl.first().abs()
    hours = size.dt.total_hours()
    rest = (size - pl.duration(hours=hours, time_unit="ms")).dt.total_nanoseconds().cast(pl.Time)
    sign = pl.when(pl.first().to_physical() < 0).then(pl.lit("-")).otherwise(pl.lit(""))
    text = pl.concat_str(sign, hours, rest.dt.to_string(":%M:%S%.f"))
    return durations.to_frame().select(text.alias(durations.name)).to_series()


def _for_text_file(column: pl.Series, is_all_numbers: bool) -> pl.Series:
    if column.dtype == pl.Duration:
        return _as_clock(column)
    if column.dtype in (pl.String, pl.Categorical, pl.Enum) and not is_all_numbers:
        return _as_inert_text(column.cast(pl.String))
    return column


def _as_inert_text(column: pl.Series) -> pl.Series:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    rows = column.str.contains(_FORMULA).arg_true()
    rows = rows.filter(~column.gather(rows).str.contains(_SIGNED_NUMBER))
    return column if rows.is_empty() else column.clone().scatter(rows, "'" + column.gather(rows))

"""Read CSV and TSV files, every value as text, so that 007 can come back as 007.

polars reads regular files, fast. It cannot say where a file is irregular, so such a file goes
through Python's csv module, which either reads it or names the line at fault.
"""

import codecs
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TextIO

import polars as pl

from ad_table.errors import InputError
from ad_table.files.layout import Layout, find_layout, records
from ad_table.table import Dialect, Table
from ad_table.wording import counted, quoted

_HEAD_LINES = 200
_LONGEST_LINE = 1 << 24
_BATCH_ROWS = 20_000
_BOM = "\ufeff"


@dataclass(frozen=True)
class TextOptions:
    """What the user says about a text file. None means: tell from the file."""

    encoding: str = "utf-8"
    separator: str | None = None
    header_line: int | None = None

    def __post_init__(self) -> None:
        try:
            "a".encode(self.encoding)
        except (LookupError, UnicodeError):
            raise InputError(
                f"--encoding: {quoted(self.encoding)} is not a text encoding; try cp1252 or utf-16"
            ) from None
        mark = self.separator
        if mark is not None and (len(mark) != 1 or not mark.isascii() or mark in '"\r\n\0'):
            raise InputError("--separator takes one ASCII character, such as ';', or tab")
        if self.header_line is not None and self.header_line < 0:
            raise InputError("--header-line takes a line number, or 0 if there is no header")

    @property
    def is_utf8(self) -> bool:
        return codecs.lookup(self.encoding).name == "utf-8"


def read_delimited(path: Path, options: TextOptions) -> Table:
    try:
        with path.open(encoding=options.encoding, newline="") as stream:
            return _read(path, stream, options)
    except UnicodeError as error:
        raise InputError(
            f"{path} is not {options.encoding} text; name its encoding, such as "
            "--encoding cp1252 (Windows) or --encoding utf-16"
        ) from error
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def _read(path: Path, stream: TextIO, options: TextOptions) -> Table:
    head = _first_lines(stream, _HEAD_LINES + (options.header_line or 0))
    has_bom = bool(head) and head[0].startswith(_BOM)
    if has_bom:
        head[0] = head[0].removeprefix(_BOM)
    if not any(line.strip() for line in head):
        raise InputError("the file is empty")
    if "\0" in head[0]:
        raise UnicodeError("a NUL in the first line: UTF-16 without its mark, or not text")
    layout = find_layout(head, options.separator, options.header_line)

    notes = []
    skipped = [line for line in head[: max(layout.header_line - 1, 0)] if line.strip()]
    if skipped:
        notes.append(
            f"took line {layout.header_line} for the header and skipped the text above it, from "
            f"{quoted(skipped[0].strip().strip(layout.separator))}; --header-line overrules this"
        )

    frame = None
    # polars knows neither a space before a quote nor a bare carriage return as a line end.
    if not layout.spaced and not any(line.endswith("\r") for line in head):
        stream.seek(0)
        frame = _read_regular(path if options.is_utf8 else stream.read().encode(), layout)
    if frame is None:
        stream.seek(0)
        stream.read(1 if has_bom else 0)
        frame = _read_irregular(stream, layout, notes)

    frame = _without_blank_rows(frame, notes)
    header, columns = list(layout.header), frame.get_columns()
    # A separator at the end of every line makes no column.
    while len(header) > 1 and not header[-1].strip() and _is_blank(columns[-1].to_frame()).all():
        del header[-1], columns[-1]
    table = Table.from_columns(header, columns)
    # Output is always UTF-8, which a spreadsheet on Windows recognises only by its mark.
    table.dialect = Dialect(layout.separator, byte_order_mark=has_bom or not options.is_utf8)
    table.notes[:0] = notes
    return table


def _first_lines(stream: TextIO, count: int) -> list[str]:
    lines: list[str] = []
    while len(lines) < count and (line := stream.readline(_LONGEST_LINE)):
        if len(line) == _LONGEST_LINE:
            raise InputError(f"line {len(lines) + 1} has over {_LONGEST_LINE:,} characters")
        lines.append(line)
    return lines


def _schema(layout: Layout) -> dict[str, type[pl.String]]:
    return {str(position): pl.String for position in range(len(layout.header))}


def _scan(source: Path | bytes, layout: Layout, **options: object) -> pl.LazyFrame:
    return pl.scan_csv(
        source.absolute() if isinstance(source, Path) else source,
        glob=False,
        has_header=False,
        skip_lines=layout.lines_before_data,
        **options,  # type: ignore[arg-type]
    )


def _read_regular(source: Path | bytes, layout: Layout) -> pl.DataFrame | None:
    """The rows, or None unless each is properly quoted and has just the header's cells.

    polars raises no error for a short row, which it pads, or for an odd quote, which it may drop.
    """
    schema, separator = _schema(layout), layout.separator
    lines = _scan(source, layout, separator="\0", quote_char=None, schema={"line": pl.String})
    try:
        if _has_quotes(source) and not _is_well_quoted(lines, separator):
            # It may only be that values span lines. Joining them costs time, so it comes second.
            lines = _join_quoted_line_breaks(lines)
            if not _is_well_quoted(lines, separator):
                return None
        rows = _scan(source, layout, separator=separator, schema=schema, missing_columns="insert")
        frame = rows.collect()
        if _is_blank(frame.filter(pl.last().is_null())).all():  # nothing can have been padded
            return frame
        bare = pl.col("line").str.replace_all('"[^"]*"', "x")
        cells = bare.str.count_matches(separator, literal=True) + 1
        short = (cells < len(schema)) & (bare.str.strip_chars() != "")
        return None if lines.select(short.any()).collect().item() else frame
    except pl.exceptions.PolarsError:
        return None


def _is_well_quoted(lines: pl.LazyFrame, separator: str) -> bool:
    mark = f"\\x{ord(separator):02x}"
    cell = f'("([^"]|"")*"|[^"{mark}]*)'
    matches = pl.col("line").str.contains(f"^{cell}({mark}{cell})*$")
    return bool(lines.select(matches.all()).collect().item())


def _join_quoted_line_breaks(lines: pl.LazyFrame) -> pl.LazyFrame:
    """One line per row: a row starts wherever an even number of quotes has gone before."""
    line = pl.col("line").fill_null("")
    quotes = line.str.count_matches('"', literal=True)
    row = ((quotes.cum_sum() - quotes) % 2 == 0).cum_sum().alias("row")
    return lines.with_columns(row).group_by("row").agg(line.str.join(" ")).collect().lazy()


def _has_quotes(source: Path | bytes) -> bool:
    if isinstance(source, bytes):
        return b'"' in source
    with source.open("rb") as file:
        return any(b'"' in block for block in iter(lambda: file.read(1 << 20), b""))


def _read_irregular(stream: TextIO, layout: Layout, notes: list[str]) -> pl.DataFrame:
    width, above = len(layout.header), layout.lines_before_data
    # Blanking the lines above the data keeps their quotes out and the line numbers right.
    lines = ("\n" if number < above else line for number, line in enumerate(stream))
    rows = islice(records(lines, layout.separator, spaced=layout.spaced, strict=True), above, None)
    batches, short_lines = [pl.DataFrame(schema=_schema(layout))], []
    while batch := list(islice(rows, _BATCH_ROWS)):
        for row in batch:
            if any(cell.strip() for cell in row.cells[width:]):
                raise InputError(
                    f"line {row.first_line} has {len(row.cells)} cells but the header has {width}; "
                    f"put quotes around values that hold {layout.separator!r}, or give "
                    "--separator or --header-line"
                )
            if len(row.cells) < width and row.filled:
                short_lines.append(row.first_line)
        cells = [row.cells[:width] + [""] * (width - len(row.cells)) for row in batch]
        batches.append(pl.DataFrame(cells, schema=_schema(layout), orient="row"))
    if short_lines:
        notes.append(
            f"found {counted(len(short_lines), 'row')} with fewer cells than the header, first on "
            f"line {short_lines[0]}; the missing last cells count as gaps"
        )
    return pl.concat(batches).select(pl.all().replace("", None))


def _is_blank(frame: pl.DataFrame) -> pl.Series:
    blank = pl.repeat(True, frame.height, eager=True)
    for column in frame:
        blank &= column.str.strip_chars().fill_null("") == ""
        if not blank.any():  # most files are settled by their first column
            break
    return blank


def _without_blank_rows(frame: pl.DataFrame, notes: list[str]) -> pl.DataFrame:
    blank = _is_blank(frame)
    if blank.all():
        return frame.clear()
    end = int((~blank).arg_true()[-1]) + 1
    frame, blank = frame.head(end), blank.head(end)
    # In a file of one column, a blank line between values is a gap and keeps its place.
    if frame.width == 1 or not blank.any():
        return frame
    notes.append(f"skipped {counted(int(blank.sum()), 'blank row')} between the rows of data")
    return frame.filter(~blank)

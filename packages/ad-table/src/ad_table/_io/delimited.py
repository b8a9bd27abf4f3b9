"""Read CSV and TSV files, every value as text, so that 007 can come back as 007.

polars reads regular files, fast. It cannot say where a file is irregular, so such a file goes
through Python's csv module, which either reads it or names the line at fault.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import TextIO

import polars as pl

from ad_table._errors import InputError
from ad_table._io.blanks import is_blank, is_margin, without_blank_rows
from ad_table._io.layout import HEAD_LINES, Layout, find_layout, records, title_notes
from ad_table._io.objects import ObjectPath
from ad_table._io.options import TextOptions
from ad_table._io.sources import Content, first_bytes, opened
from ad_table._io.table import Dialect, Table, check_width
from ad_table._wording import CountedNote

LONGEST_LINE = 1 << 24
_HEAD_CHARACTERS, _FEWEST_HEAD_LINES = 1 << 18, 12
_BATCH_ROWS = 20_000
_ZLIB_STARTS = (b"x^", b"x\x01", b"x\x9c", b"x\xda")
_BOM = "\ufeff"


@dataclass(frozen=True)
class TextShape:
    """What the first lines show. The rows begin ``start`` bytes in, if the file is UTF-8."""

    layout: Layout
    dialect: Dialect
    has_bom: bool
    suits_polars: bool
    start: int
    notes: list[str]


def read_delimited(content: Content, options: TextOptions) -> Table:
    return read_rows(content, options, find_shape(content, options))


def find_shape(content: Content | ObjectPath, options: TextOptions) -> TextShape:
    with options.open_text(content) as stream:
        head = _first_lines(stream, options)
    has_bom = bool(head) and head[0].startswith(_BOM)
    if has_bom:
        head[0] = head[0].removeprefix(_BOM)
    if not any(line.strip() for line in head):
        raise InputError("the file is empty")
    if "\0" in head[0]:  # UTF-16 without its mark, or not text
        raise options.not_text()
    layout = find_layout(head, options.separator, options.header_line)
    check_width(len(layout.header))
    return TextShape(
        layout,
        # Output is always UTF-8, which a spreadsheet on Windows recognises only by its mark.
        Dialect(layout.separator, has_bom or not options.is_utf8, is_text=True),
        has_bom,
        # polars knows neither a space before a quote nor a bare carriage return as a line end.
        not layout.spaced and not any(line.endswith("\r") for line in head),
        len("".join([_BOM * has_bom, *head[: layout.lines_before_data]]).encode()),
        title_notes([line.strip().strip(layout.separator) for line in head], layout.header_line),
    )


def read_rows(
    content: Content,
    options: TextOptions,
    shape: TextShape,
    lines_above: int = 0,
    ends_file: bool = True,
) -> Table:
    """The last two arguments place ``content`` in its file, if it is only a stretch of it."""
    layout, notes, frame = shape.layout, list(shape.notes), None
    with options.open_text(content) as stream:
        if shape.suits_polars:
            frame = _read_regular(content if options.is_utf8 else stream.read().encode(), layout)
        if frame is None:
            stream.seek(0)
            stream.read(1 if shape.has_bom else 0)
            lines = islice(stream, layout.lines_before_data, None)
            frame = _read_irregular(lines, layout, lines_above + layout.lines_before_data, notes)

    frame = without_blank_rows(frame, notes, ends_file)
    header, columns = list(layout.header), frame.get_columns()
    # A separator at the end of every line makes no column.
    while len(header) > 1 and is_margin(header[-1], columns[-1]):
        del header[-1], columns[-1]
    return replace(Table.from_columns(header, columns, *notes), dialect=shape.dialect)


def _first_lines(stream: TextIO, options: TextOptions) -> list[str]:
    """Fewer if they are very long, since each is parsed under every separator."""
    lines: list[str] = []
    above, size, long_lines = options.header_line or 0, 0, 0
    while len(lines) < HEAD_LINES + above and (line := stream.readline(LONGEST_LINE)):
        if len(line) == LONGEST_LINE:
            raise InputError(f"line {len(lines) + 1} has over {LONGEST_LINE:,} characters")
        lines.append(line)
        size += len(line)
        # A short line is no sign of the table, as it may belong to a title.
        long_lines += len(line) > _HEAD_CHARACTERS / HEAD_LINES
        if size > _HEAD_CHARACTERS and long_lines > _FEWEST_HEAD_LINES + above:
            break
    return lines


def _schema(layout: Layout) -> dict[str, type[pl.String]]:
    return {str(position): pl.String for position in range(len(layout.header))}


def _scan(source: Content, layout: Layout, **options: object) -> pl.LazyFrame:
    return pl.scan_csv(
        source.absolute() if isinstance(source, Path) else source,
        glob=False,
        has_header=False,
        skip_lines=layout.lines_before_data,
        **options,  # type: ignore[arg-type]
    )


def _read_regular(source: Content, layout: Layout) -> pl.DataFrame | None:
    """The rows, or None unless each is properly quoted and has just the header's cells.

    polars raises no error for a short row, which it pads, or for an odd quote, which it may drop.
    """
    if first_bytes(source, 2) in _ZLIB_STARTS:  # polars would try to unpack it
        with opened(source) as file:
            source = b"\n" + file.read()
        layout = replace(layout, lines_before_data=layout.lines_before_data + 1)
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
        if is_blank(frame.filter(pl.last().is_null())).all():  # nothing can have been padded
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


def _has_quotes(source: Content) -> bool:
    with opened(source) as file:
        return any(b'"' in block for block in iter(lambda: file.read(1 << 20), b""))


def _read_irregular(
    lines: Iterable[str], layout: Layout, above: int, notes: list[str]
) -> pl.DataFrame:
    width = len(layout.header)
    rows = records(lines, layout.separator, spaced=layout.spaced, strict=True, lines_above=above)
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
        end = (
            f"with fewer cells than the header, first on line {short_lines[0]}; "
            "the missing last cells count as gaps"
        )
        notes.append(CountedNote("found", len(short_lines), "row", end))
    return pl.concat(batches).select(pl.all().replace("", None))

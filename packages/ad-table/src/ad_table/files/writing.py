"""Write a table as CSV, TSV, Parquet or Excel, by the path's ending."""

import gzip
import os
import sys
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import polars as pl

from ad_table.errors import InputError
from ad_table.files.atomic import replacing
from ad_table.files.reading import PARQUET_ENDINGS
from ad_table.table import Table
from ad_table.wording import quoted

TABLE_ENDINGS = (".csv", ".tsv", ".csv.gz", ".tsv.gz", ".xlsx", *PARQUET_ENDINGS)
_SHEET_ROWS, _SHEET_COLUMNS = 1_048_575, 16_384  # the header takes one more row
_GZIP_LEVEL = 4
_FORMULA = r"^(\s*[=+\-@]|[\t\r])"
# These begin like a formula but can call nothing: "-5", "-1.234,50 €", "-3 kg", "-inf", "-".
_SIGNED_NUMBER = (
    r"^\s*([+-]?\p{Sc}?[\d\s.,']*(\d([eE][+-]?\d+)? ?[\p{L}\p{Sc}%°]*)?|(?i:[+-]inf(inity)?))\s*$"
)


def check_destination(
    path: Path, source: Path | None, endings: Sequence[str] | None = TABLE_ENDINGS
) -> None:
    """Refuse a path that cannot or must not be written, before any work is spent."""
    with _naming_failures(path):
        if path.is_file() and _is_input(path, source):
            raise InputError(f"the output {path} is the input file; choose another name")
        if endings is not None and not path.name.lower().endswith(tuple(endings)):
            choices = f"{', '.join(endings[:-1])} or {endings[-1]}"
            raise InputError(f"cannot write {path}: end its name in {choices}")
        if path.exists() and not path.is_file():
            raise InputError(f"cannot write {path}: it is not a plain file")
        folder = path.resolve().parent
        if not folder.is_dir():
            raise InputError(f"cannot write {path}: the folder {folder} does not exist")
        if not os.access(folder, os.W_OK) or (path.exists() and not os.access(path, os.W_OK)):
            raise InputError(f"cannot write {path}: permission denied")


def _is_input(path: Path, source: Path | None) -> bool:
    if source is not None:
        return source.exists() and path.samefile(source)
    try:  # as in `ad detect - -o a.csv < a.csv`
        return os.path.samestat(path.stat(), os.fstat(sys.stdin.fileno()))
    except (AttributeError, OSError, ValueError):  # there is no standard input
        return False


def check_fits(path: Path, table: Table, added_columns: int = 4) -> None:
    """Refuse a table that the format cannot hold, before any work is spent."""
    name, frame = path.name.lower(), table.frame
    if name.endswith(PARQUET_ENDINGS):
        return
    for column in frame:
        if column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Object):
            raise InputError(
                f"column {quoted(column.name)} holds {column.dtype.base_type()} values, which "
                f"{path.name} cannot; end the output's name in .parquet"
            )
    width = frame.width + added_columns
    if name.endswith(".xlsx") and (frame.height > _SHEET_ROWS or width > _SHEET_COLUMNS):
        raise InputError(
            f"cannot write {path}: a sheet holds {_SHEET_ROWS:,} rows and {_SHEET_COLUMNS:,} "
            f"columns, and this takes {frame.height:,} and {width:,}; write .csv or .parquet"
        )


@contextmanager
def writing_to(path: Path) -> Iterator[BinaryIO]:
    """Replace ``path`` atomically. A failure to write is an ``InputError``."""
    with _naming_failures(path), replacing(path) as file:
        yield file


@contextmanager
def _naming_failures(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, pl.exceptions.PolarsError) as error:
        cause = getattr(error, "strerror", None) or str(error).partition("\n")[0]
        raise InputError(f"cannot write {path}: {cause}") from error


def write_table(table: Table, path: Path, decimal: str, all_numbers: Collection[str] = ()) -> None:
    """Write atomically. Columns in ``all_numbers`` are known to need no search for formulas."""
    check_fits(path, table, added_columns=0)
    name = path.name.lower()
    separator = table.dialect.separator.replace("\t", ",")
    if name.removesuffix(".gz").endswith(".tsv"):
        separator = "\t"
    with writing_to(path) as file:
        if name.endswith(PARQUET_ENDINGS):
            table.frame.rename(exact_names(table)).write_parquet(file)
        elif name.endswith(".xlsx"):
            from ad_table.files.excel_writing import write_workbook  # it loads XlsxWriter

            write_workbook(table, file, decimal)
        elif name.endswith(".gz"):
            # With no name or time in it, the same rows give the same bytes.
            with gzip.GzipFile("", "wb", _GZIP_LEVEL, file, mtime=0) as packed:
                _write_text(table, packed, separator, decimal, all_numbers)
        else:
            _write_text(table, file, separator, decimal, all_numbers)


def exact_names(table: Table) -> dict[str, str]:
    """The names as given, for formats that take any names as long as they differ."""
    if len(set(table.header)) < len(table.header):
        return {}
    return dict(zip(table.frame.columns, table.header, strict=True))


def _write_text(
    table: Table, file: Any, separator: str, decimal: str, all_numbers: Collection[str]
) -> None:
    # The header goes out as a row, because a frame cannot repeat a name.
    header = _as_inert_text(pl.Series([name or None for name in table.header], dtype=pl.String))
    header.to_frame().transpose().write_csv(
        file, include_header=False, separator=separator, include_bom=table.dialect.byte_order_mark
    )
    columns = [c if c.name in all_numbers else _for_text_file(c) for c in table.frame]
    pl.DataFrame(columns).write_csv(
        file, include_header=False, separator=separator, decimal_comma=decimal == ","
    )


def _for_text_file(column: pl.Series) -> pl.Series:
    if column.dtype == pl.Duration:
        return column.dt.to_string()
    if column.dtype in (pl.String, pl.Categorical, pl.Enum):
        return _as_inert_text(column.cast(pl.String))
    return column


def _as_inert_text(column: pl.Series) -> pl.Series:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    rows = column.str.contains(_FORMULA).arg_true()
    rows = rows.filter(~column.gather(rows).str.contains(_SIGNED_NUMBER))
    return column if rows.is_empty() else column.clone().scatter(rows, "'" + column.gather(rows))

"""Write a table as CSV, TSV or Parquet, by the path's ending."""

import os
from collections.abc import Collection
from pathlib import Path
from typing import BinaryIO

import polars as pl

from ad_table.errors import InputError
from ad_table.files.atomic import replacing
from ad_table.files.reading import PARQUET_SUFFIXES
from ad_table.table import Table
from ad_table.wording import quoted

_TEXT_SUFFIXES = (".csv", ".tsv")
_FORMULA = r"^(\s*[=+\-@]|[\t\r])"
# These begin like a formula but can call nothing: "-5", "-1.234,50 €", "-3 kg", "-inf", "-".
_SIGNED_NUMBER = (
    r"^\s*([+-]?\p{Sc}?[\d\s.,']*(\d([eE][+-]?\d+)? ?[\p{L}\p{Sc}%°]*)?|(?i:[+-]inf(inity)?))\s*$"
)


def check_destination(path: Path, source: Path | None) -> None:
    """Refuse a path that cannot or must not be written, before any work is spent."""
    try:
        if source is not None and source.exists() and path.exists() and path.samefile(source):
            raise InputError(f"the output {path} is the input file; choose another name")
        if path.suffix.lower() not in _TEXT_SUFFIXES + PARQUET_SUFFIXES:
            raise InputError(f"cannot write {path}: end its name in .csv, .tsv or .parquet")
        if path.exists() and not path.is_file():
            raise InputError(f"cannot write {path}: it is not a plain file")
        folder = path.resolve().parent
        if not folder.is_dir():
            raise InputError(f"cannot write {path}: the folder {folder} does not exist")
        if not os.access(folder, os.W_OK) or (path.exists() and not os.access(path, os.W_OK)):
            raise InputError(f"cannot write {path}: permission denied")
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror or error}") from error


def write_table(table: Table, path: Path, decimal: str, all_numbers: Collection[str] = ()) -> None:
    """Write atomically. Columns in ``all_numbers`` are known to need no search for formulas."""
    suffix = path.suffix.lower()
    try:
        with replacing(path) as file:
            if suffix in PARQUET_SUFFIXES:
                table.frame.rename(exact_names(table)).write_parquet(file)
            else:
                _write_text(table, file, suffix, decimal, all_numbers)
    except (OSError, pl.exceptions.PolarsError) as error:
        cause = getattr(error, "strerror", None) or str(error).partition("\n")[0]
        raise InputError(f"cannot write {path}: {cause}") from error


def exact_names(table: Table) -> dict[str, str]:
    """The names as given, for formats that take any names as long as they differ."""
    if len(set(table.header)) < len(table.header):
        return {}
    return dict(zip(table.frame.columns, table.header, strict=True))


def _write_text(
    table: Table, file: BinaryIO, suffix: str, decimal: str, all_numbers: Collection[str]
) -> None:
    separator = "\t" if suffix == ".tsv" else table.dialect.separator.replace("\t", ",")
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
    if column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Object):
        raise InputError(
            f"column {quoted(column.name)} holds {column.dtype.base_type()} values, which a text "
            "file cannot; end the output's name in .parquet"
        )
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

"""Choose the reader for a path or a data frame."""

import os
from pathlib import Path
from typing import Any

import polars as pl

from ad_table.errors import InputError
from ad_table.files.delimited import TextOptions, read_delimited
from ad_table.files.frames import from_pandas, from_polars, is_pandas
from ad_table.table import Table

PARQUET_SUFFIXES = (".parquet", ".pq")
_UNREAD_SUFFIXES = (".xlsx", ".xls", ".ods", ".json", ".jsonl", ".ndjson", ".gz", ".zip", ".zst")


def source_path(source: Any) -> Path | None:
    """The file that ``source`` names, or None for a data frame."""
    return Path(source).expanduser() if isinstance(source, str | os.PathLike) else None


def read_table(source: Any, options: TextOptions) -> Table:
    """Read a path, a polars frame or a pandas frame."""
    path = source_path(source)
    if path is not None:
        table = _read_file(path, options)
        table.path = path.absolute()
    elif isinstance(source, pl.DataFrame | pl.LazyFrame):
        table = from_polars(source.lazy().collect())
    elif is_pandas(source):
        table = from_pandas(source)
    else:
        raise TypeError(
            f"expected a path, a pandas frame or a polars frame, not {type(source).__name__}"
        )
    if table.frame.is_empty():
        raise InputError(f"{path or 'the frame'} has no rows of data")
    return table


def _read_file(path: Path, options: TextOptions) -> Table:
    suffix = path.suffix.lower()
    try:
        if not path.is_file():
            problem = "is not a plain file" if path.exists() else "does not exist"
            raise InputError(f"{path} {problem}; name a CSV, TSV or Parquet file")
        if suffix in _UNREAD_SUFFIXES:
            raise InputError(f"{path}: {suffix} files cannot be read; save it as CSV or Parquet")
        if suffix in PARQUET_SUFFIXES:
            return _read_parquet(path)
        return read_delimited(path, options)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or error}") from error


def _read_parquet(path: Path) -> Table:
    try:
        # An open file, because polars would take some paths for globs or URLs.
        with path.open("rb") as file:
            return from_polars(pl.read_parquet(file))
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"{path} is damaged or is not Parquet ({cause})") from error

"""Choose the reader for a path, standard input or a data frame."""

import os
import re
from pathlib import Path
from typing import Any

import polars as pl

from ad_table.errors import InputError
from ad_table.files.delimited import read_delimited
from ad_table.files.frames import from_pandas, from_polars, is_pandas
from ad_table.files.json_lines import read_json_lines
from ad_table.files.options import TextOptions
from ad_table.files.sources import Content, fetch, first_bytes, opened
from ad_table.table import Table

STANDARD_INPUT = "-"
PARQUET_ENDINGS = (".parquet", ".pq")
_WORKBOOK_ENDINGS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_JSON_ENDINGS = (".jsonl", ".ndjson", ".json")
_JSON_START = re.compile(r'\ufeff?\s*(\[\s*)?\{\s*"')
_ARCHIVE_ENDINGS = (".zip", ".zst", ".bz2", ".xz", ".7z", ".tar", ".tgz")


def source_path(source: Any) -> Path | None:
    """The file that ``source`` names, or None for standard input or a data frame."""
    if not isinstance(source, str | os.PathLike) or source == STANDARD_INPUT:
        return None
    return Path(source).expanduser()


def read_table(source: Any, options: TextOptions) -> Table:
    """Read a path, "-" for standard input, a polars frame or a pandas frame."""
    if isinstance(source, str | os.PathLike):
        return _read_file(source_path(source), options)
    if isinstance(source, pl.DataFrame | pl.LazyFrame):
        table = from_polars(source.lazy().collect())
    elif is_pandas(source):
        table = from_pandas(source)
    else:
        raise TypeError(
            f"expected a path, a pandas frame or a polars frame, not {type(source).__name__}"
        )
    if table.frame.is_empty():
        raise InputError("the frame has no rows of data")
    return table


def _read_file(path: Path | None, options: TextOptions) -> Table:
    name = "standard input" if path is None else path.name
    try:
        ending = Path(name.lower().removesuffix(".gz")).suffix
        if ending in _ARCHIVE_ENDINGS:
            raise InputError(f"{ending} files cannot be read; unpack it first")
        table = _read_content(fetch(path), ending, options)
        if table.frame.is_empty():
            raise InputError("it has no rows of data")
    except OSError as error:
        raise InputError(f"cannot read {path or name}: {error.strerror or error}") from error
    except InputError as error:
        raise InputError(f"{path or name}: {error}") from error
    table.name, table.path = name, path and path.absolute()
    return table


def _read_content(content: Content, ending: str, options: TextOptions) -> Table:
    """A pipe has no name to go by, so a format is known by its first bytes too."""
    start = first_bytes(content, 1024)
    if ending in _WORKBOOK_ENDINGS or start.startswith(_WORKBOOK_STARTS):
        from ad_table.files.excel_reading import read_workbook  # it loads calamine

        return read_workbook(content, options)
    if options.sheet is not None:
        raise InputError("it is not a workbook, so it has no sheets; leave out --sheet")
    if ending in PARQUET_ENDINGS or start.startswith(b"PAR1\x15"):
        return _read_parquet(content)
    if ending in _JSON_ENDINGS or _JSON_START.match(start.decode(options.encoding, "ignore")):
        return read_json_lines(content, options)
    return read_delimited(content, options)


def _read_parquet(content: Content) -> Table:
    try:
        # An open file, because polars would take some paths for globs or URLs.
        with opened(content) as file:
            return from_polars(pl.read_parquet(file))
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"it is damaged or is not Parquet ({cause})") from error

"""Choose the reader for the content of a file or of standard input."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from ad_table.errors import InputError
from ad_table.files.delimited import read_delimited
from ad_table.files.frames import from_polars
from ad_table.files.json_lines import read_json_lines
from ad_table.files.options import TextOptions
from ad_table.files.sources import Content, first_bytes, opened
from ad_table.table import Table, check_width

PARQUET_ENDINGS = (".parquet", ".pq")
_WORKBOOK_ENDINGS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_JSON_ENDINGS = (".jsonl", ".ndjson", ".json")
_JSON_START = re.compile(r'\ufeff?\s*(\[\s*)?\{\s*"')
_ARCHIVE_ENDINGS = (".zip", ".zst", ".bz2", ".xz", ".7z", ".tar", ".tgz")
#: By these the tables in a folder are told from its other files. Each may be followed by ".gz".
READABLE_ENDINGS = (".csv", ".tsv", ".jsonl", ".ndjson", *PARQUET_ENDINGS, *_WORKBOOK_ENDINGS)


def name_of(path: Path | None) -> str:
    return "standard input" if path is None else path.name


def ending_of(path: Path | None) -> str:
    return Path(name_of(path).lower().removesuffix(".gz")).suffix


@contextmanager
def naming(path: Path | None) -> Iterator[None]:
    """Whatever goes wrong in reading becomes an ``InputError`` that names the file."""
    name = path or name_of(path)
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot read {name}: {error.strerror or error}") from error
    except InputError as error:
        raise InputError(f"{name}: {error}") from error


def with_rows(table: Table) -> Table:
    if table.frame.is_empty():
        raise InputError("it has no rows of data")
    return table


def format_of(content: Content, path: Path | None, options: TextOptions) -> str:
    """One of "workbook", "parquet", "json" and "text".

    A pipe has no name to go by, so a format is known by its first bytes too.
    """
    ending, start = ending_of(path), first_bytes(content, 1024)
    if ending in _ARCHIVE_ENDINGS:
        raise InputError(f"{ending} files cannot be read; unpack it first")
    if ending in _WORKBOOK_ENDINGS or start.startswith(_WORKBOOK_STARTS):
        return "workbook"
    if options.sheet is not None:
        raise InputError("it is not a workbook, so it has no sheets; leave out --sheet")
    if ending in PARQUET_ENDINGS or start.startswith(b"PAR1\x15"):
        return "parquet"
    if ending in _JSON_ENDINGS or _JSON_START.match(start.decode(options.encoding, "ignore")):
        return "json"
    return "text"


def read_content(content: Content, path: Path | None, options: TextOptions) -> Table:
    match format_of(content, path, options):
        case "workbook":
            from ad_table.files.excel_reading import read_workbook  # it loads calamine

            table = read_workbook(content, options)
        case "parquet":
            with scanning_parquet(content) as rows:
                table = from_polars(rows.collect())
        case "json":
            table = read_json_lines(content, options)
        case _:
            table = read_delimited(content, options)
    table.name = name_of(path)
    return table


@contextmanager
def scanning_parquet(content: Content) -> Iterator[pl.LazyFrame]:
    try:
        # An open file, because polars would take some paths for globs or URLs.
        with opened(content) as file:
            rows = pl.scan_parquet(file)
            check_width(len(rows.collect_schema()))
            yield rows
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        cause = str(error).partition("\n")[0]
        if zone := re.search("unable to parse time zone: '(.*?)'", cause):
            raise InputError(
                f"its time zone {zone[1]} cannot be read; save it with a named one, such as UTC"
            ) from error
        raise InputError(f"it is damaged or is not Parquet ({cause})") from error

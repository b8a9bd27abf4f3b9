"""Choose the reader for the content of a file or of standard input."""

import re
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import polars as pl

from ad_table._errors import InputError
from ad_table._io import columnar, databases, delimited, frames
from ad_table._io.compression import PACKED_ENDING
from ad_table._io.excel_reading import read_workbook
from ad_table._io.json_lines import read_json_lines
from ad_table._io.objects import ObjectPath
from ad_table._io.options import TextOptions
from ad_table._io.places import Place
from ad_table._io.sources import Content, first_bytes, opened
from ad_table._io.table import Table, check_width


@dataclass(frozen=True)
class Format:
    """A file is known by one of the ``endings``, or by a match of ``start`` at its first bytes.

    A format has either ``read``, for the whole table, or ``scan``, which can give slices too.
    """

    name: str
    endings: tuple[str, ...]
    start: bytes
    read: Callable[[Content, TextOptions], Table] | None = None
    scan: Callable[[BinaryIO], pl.LazyFrame] | None = None
    is_stream: bool = False  # its scan reads all the rows at once

    @property
    def can_be_cut(self) -> bool:
        return self == TEXT or (self.scan is not None and not self.is_stream)


PARQUET_ENDINGS = (".parquet", ".pq")
_WORKBOOK_ENDINGS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
WORKBOOK = Format("a workbook", _WORKBOOK_ENDINGS, rb"PK\x03\x04|\xd0\xcf\x11\xe0", read_workbook)
PARQUET = Format("Parquet", PARQUET_ENDINGS, rb"PAR1\x15", scan=columnar.scan_parquet)
TEXT = Format("text", (".csv", ".tsv"), b"", delimited.read_delimited)
JSON = Format("JSON", (".jsonl", ".ndjson", ".json"), rb'\s*(\[\s*)?\{\s*"', read_json_lines)
#: The first that fits is taken.
_FORMATS = (
    WORKBOOK,
    PARQUET,
    Format("Arrow", (".arrows",), rb"\xff{4}", scan=columnar.scan_arrow_stream, is_stream=True),
    Format("Arrow", (".arrow", ".feather", ".ipc"), rb"ARROW1\0", scan=pl.scan_ipc),
    JSON,
    TEXT,
)
#: By these the tables in a folder are told from its other files, such as a summary in JSON.
READABLE_ENDINGS = {ending for each in _FORMATS for ending in each.endings} - {".json"}


def name_of(path: Place | None) -> str:
    return "standard input" if path is None else path.name


def ending_of(path: Place | None) -> str:
    return Path(PACKED_ENDING.sub("", name_of(path).lower())).suffix


@contextmanager
def naming(path: Place | None) -> Iterator[None]:
    """Whatever goes wrong in reading becomes an ``InputError`` that names the file."""
    name = path or name_of(path)
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot read {name}: {error.strerror or error}") from error
    except InputError as error:
        raise InputError(f"{name}: {error}") from error


def format_of(content: Content | ObjectPath, path: Place | None, options: TextOptions) -> Format:
    """A pipe has no name to go by, so a format is known by its first bytes too."""
    ending, start = ending_of(path), first_bytes(content, 1024)
    if ending in (".7z", ".rar", ".tar", ".tgz"):
        raise InputError(f"{ending} files cannot be read; unpack it first")
    if databases.kind_of(start):
        raise InputError("it is a database, which is read alone, with --table or --query")
    if name_of(path).lower().endswith(".zip") and start.startswith(b"PK"):
        with opened(content) as file:
            if not zipfile.is_zipfile(file):
                raise InputError("this zip file is damaged or cut short")
    starts = start, start.decode(options.encoding, "ignore").lstrip("\ufeff").encode()
    format = next(
        each
        for each in _FORMATS
        if ending in each.endings or any(re.match(each.start, s) for s in starts)
    )
    if options.sheet is not None and format != WORKBOOK:
        raise InputError("it is not a workbook, so it has no sheets; leave out --sheet")
    return format


def read_content(content: Content, path: Place | None, options: TextOptions) -> Table:
    format = format_of(content, path, options)
    if format.read:
        table = format.read(content, options)
    else:
        with scanning(content, format) as rows:
            table = frames.from_polars(rows.collect())
    table.name = name_of(path)
    return table


@contextmanager
def scanning(content: Content, format: Format) -> Iterator[pl.LazyFrame]:
    assert format.scan is not None
    try:
        # An open file, because polars would take some paths for globs or URLs.
        with opened(content) as file:
            rows = format.scan(file)
            check_width(len(rows.collect_schema()))
            yield rows
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"it is damaged or is not {format.name} ({cause})") from error

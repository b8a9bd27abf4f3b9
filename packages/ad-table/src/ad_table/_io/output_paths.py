"""Where output may go: checks made before any work is spent, and failures named after."""

import gzip
import json
import os
import re
import sys
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import polars as pl

from ad_table._errors import InputError, check_count
from ad_table._io.atomic import FINISHED, draft_folder, replacing
from ad_table._io.columnar import parquet_names
from ad_table._io.compression import DAMAGED
from ad_table._io.listing import Listing
from ad_table._io.objects import ObjectPath
from ad_table._io.places import Name, Place, is_within, place_of
from ad_table._io.reading import PARQUET_ENDINGS
from ad_table._io.result_columns import RESULT_COLUMNS
from ad_table._wording import quoted

JSON_ENDINGS = (".jsonl", ".jsonl.gz")
_TEXT_ENDINGS = (".csv", ".tsv", ".csv.gz", ".tsv.gz", *JSON_ENDINGS)
_PART_ENDINGS = (*_TEXT_ENDINGS, *PARQUET_ENDINGS)
TABLE_ENDINGS = (*_TEXT_ENDINGS, ".xlsx", *PARQUET_ENDINGS)
# A report or a model, which no frame is read from.
_NO_TABLE_ENDINGS = (".html", ".htm", ".ad")
_START_BYTES = 1 << 22
_VERDICT_NAME = re.compile(
    rb'(^|[,;|\t]|\xef\xbb\xbf)[" ]*verdict[" \r]*($|[,;|\t])', re.IGNORECASE
)
_CELL_TEXTS = re.compile(r"xl/(sharedStrings|worksheets/\w+)\.xml")
_PART = re.compile(r"scored-[0-9]+\.[a-z.]+")


@dataclass(frozen=True)
class FileKind:
    """A kind of output. An earlier one has the ``mark`` near its start, or a ``sheet`` so named."""

    noun: str
    endings: tuple[str, ...]
    mark: re.Pattern[bytes]
    sheet: str = ""


_RESULTS = re.compile(r"\W+".join(RESULT_COLUMNS.names()[:3]).encode())
SCORED = FileKind("scored table", TABLE_ENDINGS, _RESULTS, "scored")
REPORT = FileKind("report", (".html", ".htm"), re.compile(rb": anomaly report</title>"))
MODEL = FileKind("model", (), re.compile(rb'"ad model"'))


@dataclass(frozen=True)
class Output:
    """Where the rows go, and which: those of the ``top`` ranks, the flagged ones, or all."""

    path: Place
    is_folder: bool
    top: int | None
    flagged_only: bool

    @classmethod
    def checked(cls, name: Name, source: Listing, top: int | None, flagged_only: bool) -> "Output":
        if top is not None:
            check_count("--top", top, 1)
        path, text = place_of(name), os.fspath(name) if isinstance(name, os.PathLike) else str(name)
        if text == "-":
            return cls(path, False, top, flagged_only)
        with naming_failures(path):
            is_folder = text.endswith(("/", os.sep)) or path.is_dir()
        if is_folder:
            _check_folder(path, source)
            _check_outside(path, source)
        else:
            check_file(path, source, SCORED)
        return cls(path, is_folder, top, flagged_only)

    @property
    def is_standard_output(self) -> bool:
        return str(self.path) == "-" and not self.is_folder

    @property
    def ending(self) -> str:
        """A folder holds Parquet unless it is itself named like a file of another format."""
        name = ".csv" if self.is_standard_output else self.path.name.lower()
        endings = _PART_ENDINGS if self.is_folder else TABLE_ENDINGS
        return next((ending for ending in endings if name.endswith(ending)), ".parquet")

    def part_name(self, number: int) -> str:
        return f"scored-{number:06d}{self.ending}"


def check_file(path: Place, source: Listing, kind: FileKind) -> None:
    endings = kind.endings
    with naming_failures(path):
        if path.is_file() and _is_input(path, source):
            raise InputError(f"the output {path} is the input file; choose another name")
        if path.is_file() and path.suffix.lower() not in _NO_TABLE_ENDINGS:
            _check_input_is_known(path, source)
        if endings and not path.name.lower().endswith(endings):
            choices = f"{', '.join(endings[:-1])} or {endings[-1]}"
            raise InputError(f"cannot write {path}: end its name in {choices}")
        if path.exists() and not path.is_file():
            raise InputError(f"cannot write {path}: it is not a plain file")
        if path.is_file() and path.stat().st_size and not _is_earlier_output(path, kind):
            raise InputError(
                f"{path} exists and is not a {kind.noun} that ad wrote, so it is not replaced; "
                "choose another name, or delete it first"
            )
        _check_access(path)
    if kind.sheet:
        _check_outside(path, source)


def _is_earlier_output(path: Place, kind: FileKind) -> bool:
    """After ``-o *.csv`` or ``--save *.csv``, the shell has put a data file's name here."""
    name = path.name.lower()
    try:
        if kind == MODEL or name.endswith(".xlsx"):
            member = "model.json" if kind == MODEL else "xl/workbook.xml"
            with path.open("rb") as file, zipfile.ZipFile(file).open(member) as part:
                start = part.read(_START_BYTES)
            return bool(kind.mark.search(start)) or f'name="{kind.sheet}"'.encode() in start
        if (header := _start_of(path)) is None:
            return name.endswith(JSON_ENDINGS)  # without rows there is no header either
        return bool(kind.mark.search(header))
    except (*DAMAGED, KeyError, TypeError, ValueError, pl.exceptions.PolarsError):
        return False


def _start_of(path: Place) -> bytes | None:
    """A table's begins with the names of its columns. None if it is empty."""
    name = path.name.lower()
    with path.open("rb") as file:
        if name.endswith(PARQUET_ENDINGS):
            return ",".join(parquet_names(file, isinstance(path, ObjectPath))).encode()
        start = (gzip.GzipFile(fileobj=file) if name.endswith(".gz") else file).read(_START_BYTES)
    if name.endswith(JSON_ENDINGS) and start:
        return ",".join(dict(json.loads(start.partition(b"\n")[0]))).encode()
    return start or None


def check_not_reviewed(path: Place) -> None:
    """An earlier output to which a reviewer has added verdicts is no longer ours to replace."""
    with naming_failures(path):
        if not (path.is_file() and path.stat().st_size):
            return
        if path.name.lower().endswith(".xlsx"):
            with path.open("rb") as file, zipfile.ZipFile(file) as book:
                parts = filter(_CELL_TEXTS.fullmatch, book.namelist())
                is_reviewed = any(_has_verdict_cell(book, part) for part in parts)
        else:
            is_reviewed = bool(_VERDICT_NAME.search((_start_of(path) or b"").partition(b"\n")[0]))
    if is_reviewed:
        raise InputError(
            f'{path} has been given a column "verdict", so it is not replaced; '
            "choose another name, or delete it first"
        )


def _has_verdict_cell(book: zipfile.ZipFile, member: str) -> bool:
    with book.open(member) as part:
        # A sheet begins with its header, but a new text may be the last of the shared ones.
        return b">verdict</t>" in part.read(_START_BYTES if "sheet" in member else -1).lower()


def _check_folder(path: Place, source: Listing) -> None:
    """The folder is replaced whole, so it may hold nothing but an earlier output."""
    with naming_failures(path):
        entries: list[Place] = list(path.iterdir()) if path.exists() else []
        for entry in sorted(entries, key=str):
            is_part = _PART.fullmatch(entry.name) and entry.is_file()
            if not (is_part or (isinstance(entry, ObjectPath) and entry.name == FINISHED)):
                raise InputError(
                    f"cannot write {path}: it is a folder that holds other things, such as "
                    f"{quoted(entry.name)}; name a file, or a new folder"
                )
            if _is_input(entry, source):
                raise InputError(f"the output {path} holds the input; choose another name")
            _check_input_is_known(path, source)
        if _is_in_use(path):
            raise InputError(
                f"cannot write {path}: the folder is in use, and would be replaced; "
                f"name a new folder in it, such as {path / 'scored'}/"
            )
        _check_access(path)


def _is_in_use(folder: Place) -> bool:
    if isinstance(folder, ObjectPath):
        return not folder.key
    return folder.exists() and (folder.samefile(os.curdir) or os.path.ismount(folder.resolve()))


def _check_outside(path: Place, source: Listing) -> None:
    for folder in source.folders:
        if is_within(path, folder):
            raise InputError(
                f"the output {path} is inside the input {folder}, where the next run would "
                "read it; choose another place"
            )


def _check_input_is_known(path: Place, source: Listing) -> None:
    if source.is_unknown:
        raise InputError(
            f"the output {path} exists, and a Dask or lazy frame might be read from it; "
            "choose another name, or delete it first"
        )


def _check_access(path: Place) -> None:
    if isinstance(path, ObjectPath):  # only trying tells
        with draft_folder(path):
            return
    folder = path.resolve().parent
    if not folder.is_dir():
        raise InputError(f"cannot write {path}: the folder {folder} does not exist")
    if not os.access(folder, os.W_OK) or (path.exists() and not os.access(path, os.W_OK)):
        raise InputError(f"cannot write {path}: permission denied")


def _is_input(path: Place, source: Listing) -> bool:
    if isinstance(path, ObjectPath):
        return path in source.files
    if source.files:
        local = (file for file in source.files if isinstance(file, Path))
        return any(os.path.exists(file) and path.samefile(file) for file in local)
    try:  # as in `ad detect - -o a.csv < a.csv`
        return os.path.samestat(path.stat(), os.fstat(sys.stdin.fileno()))
    except (AttributeError, OSError, ValueError):  # there is no standard input
        return False


@contextmanager
def writing_to(path: Place, shown_as: Place | None = None) -> Iterator[BinaryIO]:
    """Replace ``path`` atomically. A failure to write is an ``InputError``."""
    with naming_failures(shown_as or path), replacing(path) as file:
        yield file


@contextmanager
def naming_failures(path: Place) -> Iterator[None]:
    try:
        yield
    except (OSError, pl.exceptions.PolarsError) as error:
        cause = getattr(error, "strerror", None) or str(error).partition("\n")[0]
        raise InputError(f"cannot write {path}: {cause}") from error

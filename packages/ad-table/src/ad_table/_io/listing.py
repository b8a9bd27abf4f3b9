"""The files that a source names: one, several, those in a folder, or those that match a glob."""

import glob
import os
import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import polars as pl

from ad_table._errors import InputError
from ad_table._io import frames, lakes, reading
from ad_table._wording import counted, listed

_HIVE_GAP = "__HIVE_DEFAULT_PARTITION__"


@dataclass(frozen=True)
class Listing:
    """``files`` are in reading order. It is empty for a data frame and for standard input.

    The folder of a table such as Delta Lake's counts as one file.
    """

    files: list[Path] = field(default_factory=list)
    folders: list[Path] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    is_plural: bool = False  # it could have named several files, even if there is one
    is_unknown: bool = False  # it is a lazy frame, which may read any file

    @classmethod
    def of(cls, source: Any) -> "Listing":
        names = list(source) if isinstance(source, list | tuple) and source else [source]
        if is_standard_input(source) or not all(isinstance(n, str | os.PathLike) for n in names):
            return cls(is_unknown=isinstance(source, pl.LazyFrame) or frames.is_dask(source))
        files, folders, others = [], [], []
        for path in (path for name in names for path in _matches(Path(name).expanduser())):
            if os.path.isdir(path):
                inside = _files_in(path)
                tables = [file for file in inside if _is_table(file)]
                if not tables:
                    raise InputError(
                        f"{path}: the folder holds no CSV or Parquet file; for files with other "
                        f"endings, give a pattern such as '{path / '*.txt'}'"
                    )
                files += tables
                folders.append(path)
                others += [file.name for file in inside if not _is_table(file)]
            else:
                files.append(path)
        notes = [f"passed over {counted(len(others), 'file')} of another kind: {listed(others, 3)}"]
        # A file that two patterns match must not have its rows twice.
        once: dict[str, Path] = {}
        for file in files:
            once.setdefault(os.path.realpath(file), file)
        is_plural = [Path(name).expanduser() for name in names] != files[:1]
        if is_plural:
            lakes.check_outside_lakes(files)
        return cls(list(once.values()), folders, notes if others else [], is_plural)

    def absolute(self) -> "Listing":
        """So that it names the same files after a change of the working folder."""
        files, folders = ([p.absolute() for p in paths] for paths in (self.files, self.folders))
        return replace(self, files=files, folders=folders)

    @property
    def name(self) -> str:
        """Of several files, for people."""
        return f"{self.root.name or self.root} ({counted(len(self.files), 'file')})"

    @property
    def root(self) -> Path:
        places = {*self.folders, *(file.parent for file in self.files)}
        return Path(os.path.commonpath([os.path.abspath(place) for place in places]))


def is_standard_input(source: Any) -> bool:
    name = source[0] if isinstance(source, list | tuple) and len(source) == 1 else source
    return isinstance(name, str) and name == "-"


def folder_columns(file: Path, root: Path) -> dict[str, str | None]:
    """Spark and Dask keep a column that they split by only in the folders' names.

    >>> folder_columns(Path("/data/city=New%20York/part-0.parquet"), Path("/data"))
    {'city': 'New York'}
    """
    while "=" in root.name:  # the files are all of one such folder
        root = root.parent
    pairs = (name.partition("=") for name in Path(os.path.relpath(file, root)).parts[:-1])
    return {
        unquote(key): None if value == _HIVE_GAP else unquote(value)
        for key, equals, value in pairs
        if key and equals
    }


def _matches(path: Path) -> list[Path]:
    if os.path.lexists(path) or not glob.has_magic(str(path)):
        return [path]
    found = [Path(name) for name in glob.glob(str(path), recursive=True)]
    if not found:
        raise InputError(f"{path}: it does not exist, and as a pattern it matches no file")
    # A name that the user has spelt out is never passed over.
    wanted = [m for m in found if not any(_is_aside(n) and n not in path.parts for n in m.parts)]
    return sorted(wanted or found, key=_in_order)


def _files_in(folder: Path) -> list[Path]:
    def refuse(error: OSError) -> None:  # an unreadable folder must not pass for an empty one
        with reading.naming(Path(error.filename)):
            raise error

    files = []
    for place, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        if lakes.lake_format(Path(place)):
            folders[:] = []
            files.append(Path(place))
            continue
        folders[:] = [name for name in folders if not _is_aside(name)]
        files += [Path(place, name) for name in names if not _is_aside(name)]
    return sorted(files, key=_in_order)


def _is_table(path: Path) -> bool:
    return reading.ending_of(path) in reading.READABLE_ENDINGS or path.is_dir()


def _is_aside(name: str) -> bool:
    """Such as _SUCCESS, a checksum, or the lock file of an open workbook."""
    return name.startswith((".", "_", "~$")) and "=" not in name


def _in_order(path: Path) -> list[Any]:
    """So that part-2 comes before part-10."""
    return [int(run) if at % 2 else run for at, run in enumerate(re.split("([0-9]+)", str(path)))]

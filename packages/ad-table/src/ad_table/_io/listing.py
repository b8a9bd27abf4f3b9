"""The files that a source names: one, several, those in a folder, or those that match a glob."""

import glob
import os
import re
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import polars as pl

from ad_table._errors import InputError
from ad_table._io import frames, lakes, reading
from ad_table._io.databases import Database
from ad_table._io.objects import ObjectPath
from ad_table._io.places import Place, for_each, is_within, place_of
from ad_table._wording import counted, listed

_HIVE_GAP = "__HIVE_DEFAULT_PARTITION__"


@dataclass(frozen=True)
class Listing:
    """``files`` are in reading order. It is empty for a frame, a ``server`` and standard input.

    The folder of a table such as Delta Lake's counts as one file.
    """

    files: list[Place] = field(default_factory=list)
    folders: list[Place] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    is_plural: bool = False  # it could have named several files, even if there is one
    is_unknown: bool = False  # it is a lazy frame, which may read any file
    server: Database | None = None

    @classmethod
    def of(cls, source: Any) -> "Listing":
        names = list(source) if isinstance(source, list | tuple) and source else [source]
        if is_standard_input(source) or not all(isinstance(n, str | os.PathLike) for n in names):
            return cls(is_unknown=isinstance(source, pl.LazyFrame) or frames.is_dask(source))
        if len(names) == 1 and (server := Database.on_server(names[0])):
            return cls(server=server)
        named = [place_of(name) for name in names]
        if len({isinstance(place, ObjectPath) and place.parts[0] for place in named}) > 1:
            raise InputError("the inputs must all be local, or all in one bucket")
        files, folders, others = [], [], []
        matches = [path for place in named for path in _matches(place)]
        for path, is_folder in zip(matches, for_each(_is_folder, matches), strict=True):
            if is_folder:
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
        once: dict[str, Place] = {}
        for file in files:
            once.setdefault(os.path.realpath(file) if isinstance(file, Path) else str(file), file)
        is_plural = named != files[:1]
        if is_plural:
            with reading.naming(named[0]) if isinstance(named[0], ObjectPath) else nullcontext():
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
    def root(self) -> Place:
        places = {*self.folders, *(file.parent for file in self.files)}
        if objects := [place for place in places if isinstance(place, ObjectPath)]:
            outwards = (objects[0], *objects[0].parents)
            return next(up for up in outwards if all(is_within(place, up) for place in objects))
        return Path(os.path.commonpath([os.path.abspath(str(place)) for place in places]))


def is_standard_input(source: Any) -> bool:
    name = source[0] if isinstance(source, list | tuple) and len(source) == 1 else source
    return isinstance(name, str) and name == "-"


def folder_columns(file: Place, root: Place) -> dict[str, str | None]:
    """Spark and Dask keep a column that they split by only in the folders' names.

    >>> folder_columns(Path("/data/city=New%20York/part-0.parquet"), Path("/data"))
    {'city': 'New York'}
    """
    while "=" in root.name:  # the files are all of one such folder
        root = root.parent
    whole = Path(os.path.abspath(file)) if isinstance(file, Path) else file
    pairs = (name.partition("=") for name in whole.parts[len(root.parts) : -1])
    return {
        unquote(key): None if value == _HIVE_GAP else unquote(value)
        for key, equals, value in pairs
        if key and equals
    }


def _matches(path: Place) -> list[Place]:
    if not glob.has_magic(str(path)) or (isinstance(path, Path) and os.path.lexists(path)):
        return [path]
    found: list[Place] = []
    if isinstance(path, Path):
        found += map(Path, glob.glob(str(path), recursive=True))
    else:
        with reading.naming(path):
            found += [path] if path.exists() else path.parents[-1].glob(path.key)
    if not found:
        raise InputError(f"{path}: it does not exist, and as a pattern it matches no file")
    # A name that the user has spelt out is never passed over.
    wanted = [m for m in found if not any(_is_aside(n) and n not in path.parts for n in m.parts)]
    return sorted(wanted or found, key=_in_order)


def _is_folder(path: Place) -> bool:
    with reading.naming(path):
        return os.path.isdir(path) if isinstance(path, Path) else path.is_dir()


def _files_in(folder: Place) -> list[Place]:
    if isinstance(folder, ObjectPath):
        with reading.naming(folder):
            inside, depth = folder.files(), len(folder.parts)
        return sorted(
            (f for f in inside if not any(map(_is_aside, f.parts[depth:]))), key=_in_order
        )

    def refuse(error: OSError) -> None:  # an unreadable folder must not pass for an empty one
        with reading.naming(Path(error.filename)):
            raise error

    files: list[Place] = []
    for place, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        if lakes.lake_format(Path(place)):
            folders[:] = []
            files.append(Path(place))
            continue
        folders[:] = [name for name in folders if not _is_aside(name)]
        files += [Path(place, name) for name in names if not _is_aside(name)]
    return sorted(files, key=_in_order)


def _is_table(path: Place) -> bool:
    return reading.ending_of(path) in reading.READABLE_ENDINGS or _is_folder(path)


def _is_aside(name: str) -> bool:
    """Such as _SUCCESS, a checksum, or the lock file of an open workbook."""
    return name.startswith((".", "_", "~$")) and "=" not in name


def _in_order(path: Place) -> list[Any]:
    """So that part-2 comes before part-10."""
    return [int(run) if at % 2 else run for at, run in enumerate(re.split("([0-9]+)", str(path)))]

"""What a name stands for: a local path, or one in an object store."""

import glob
import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path

from ad_table._errors import InputError
from ad_table._io.databases import file_in
from ad_table._io.objects import SCHEMES, Answer, ObjectPath, at_once

Place = Path | ObjectPath
Name = str | os.PathLike[str] | ObjectPath

_URL = re.compile(r"(?s)([a-zA-Z][\w+]+)://([^/]*)/?(.*)")
# Azure's bucket is written CONTAINER@ACCOUNT.
_BUCKET = re.compile(r"[\w.-]+(@[\w-]+\.[\w.-]+)?")
_WITH_PASSWORD = re.compile(r"(?is)..:.*@|(password|pwd)\s*=|^(jdbc:)?postgres(ql)?:")


def place_of(name: Name) -> Place:
    """A name that may hold a password is refused here, unshown, before a message can quote it."""
    if isinstance(name, ObjectPath):
        return name
    text = os.fspath(name)
    url = _URL.fullmatch(text := file_in(text) or text)
    if url and url[1].lower() in SCHEMES and _BUCKET.fullmatch(url[2]):
        return ObjectPath(SCHEMES[url[1].lower()][0], url[2], url[3].rstrip("/"))
    path = Path(text).expanduser()
    if url or (_WITH_PASSWORD.search(text) and not _is_on_disk(path)):
        raise InputError(
            "a name looks like a URL that cannot be used there, and is not shown, as it may hold "
            "a password; give a file or s3://BUCKET/KEY, or as the one input "
            "postgresql://USER@HOST/NAME"
        )
    return path


def is_within(place: Place, folder: Place) -> bool:
    """Or is the folder itself."""
    outer = folder.resolve().parts
    return place.resolve().parts[: len(outer)] == outer


def for_each(function: Callable[[Place], Answer], places: Sequence[Place]) -> list[Answer]:
    """In turn on a disk, and several at once in an object store."""
    is_remote = any(isinstance(place, ObjectPath) for place in places)
    return at_once(function, places) if is_remote else list(map(function, places))


def _is_on_disk(path: Path) -> bool:
    is_in_folder = (path.is_absolute() or len(path.parts) > 1) and os.path.isdir(path.parent)
    return is_in_folder or os.path.lexists(path) or bool(glob.glob(str(path), recursive=True))

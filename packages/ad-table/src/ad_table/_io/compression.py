"""The ways that a file can be compressed, each known by its first bytes."""

import bz2
import gzip
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable
from typing import Any, BinaryIO

from ad_table._errors import InputError
from ad_table._wording import listed

# zipfile raises RuntimeError for a member that it cannot decrypt or unpack.
DAMAGED = (EOFError, OSError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)
PACKED_ENDING = re.compile(r"\.(gz|bz2|xz|zstd?|zip)$")


def _open_zstd(file: BinaryIO) -> Any:
    import pyarrow  # slow to load

    return pyarrow.CompressedInputStream(file, "zstd")


def _open_zip(file: BinaryIO) -> Any:
    archive = zipfile.ZipFile(file)
    names = [name for name in archive.namelist() if not re.search(r"/$|(^|/)\.[^./]", name)]
    if len(names) != 1:
        raise InputError(f"it holds {listed(names) if names else 'no file'}; unpack it first")
    return archive.open(names[0])


UNPACKERS: dict[str, tuple[bytes, Callable[[BinaryIO], Any]]] = {
    "gzip": (rb"\x1f\x8b", gzip.open),
    "bz2": (rb"BZh[1-9]1AY&SY", bz2.open),
    "xz": (rb"\xfd7zXZ\x00", lzma.open),
    "zstd": (rb"\x28\xb5\x2f\xfd|\x50\x2a\x4d\x18", _open_zstd),
    "zip": (rb"PK\x03\x04", _open_zip),
}


def compression_of(file: BinaryIO) -> str | None:
    start = file.read(10)
    name = next((name for name, (mark, _) in UNPACKERS.items() if re.match(mark, start)), None)
    if name != "zip":
        return name
    try:
        parts = zipfile.ZipFile(file).namelist()
    except DAMAGED:
        parts = []
    is_workbook = any(part.startswith(("xl/", "content.xml")) for part in parts)
    return name if parts and not is_workbook else None

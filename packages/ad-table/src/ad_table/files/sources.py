"""Where a file's bytes come from: the disk, a pipe or a gzip stream."""

import gzip
import io
import sys
import zlib
from pathlib import Path
from typing import BinaryIO

from ad_table.errors import InputError

# A plain file stays on disk, where polars reads it fastest. Anything else is read once, to memory.
Content = Path | bytes

MOST_BYTES = 2 * 10**9
DAMAGED = (EOFError, zlib.error, gzip.BadGzipFile)
_GZIP = b"\x1f\x8b"


def opened(content: Content) -> BinaryIO:
    return io.BytesIO(content) if isinstance(content, bytes) else content.open("rb")


def first_bytes(content: Content, count: int) -> bytes:
    with opened(content) as file:
        return file.read(count)


def fetch(path: Path | None) -> Content:
    """What ``path`` holds, or standard input for None, unpacked if it is gzipped."""
    content: Content
    if path is None:
        if sys.stdin is None or sys.stdin.isatty():
            raise InputError("nothing is piped in; pipe a table into the command, or name a file")
        content = _read_all(sys.stdin.buffer)
    elif path.is_fifo():  # as from the shell's <(...)
        with path.open("rb") as pipe:
            content = _read_all(pipe)
    elif path.is_file():
        content = path
    else:
        problem = "is not a plain file" if path.exists() else "does not exist"
        raise InputError(f"it {problem}; name a CSV, TSV, Excel, Parquet or JSON Lines file")
    if first_bytes(content, len(_GZIP)) != _GZIP:
        return content
    try:
        with opened(content) as packed, gzip.GzipFile(fileobj=packed) as unpacked:
            return _read_all(unpacked)
    except DAMAGED as error:
        raise InputError(f"its gzip data is damaged or cut short ({error})") from error


def _read_all(stream: BinaryIO | gzip.GzipFile) -> bytes:
    held = io.BytesIO()
    while block := stream.read(1 << 20):
        held.write(block)
        if held.tell() > MOST_BYTES:
            raise InputError(
                f"it holds over {MOST_BYTES / 1e9:g} GB, the limit for piped or gzipped input; "
                "save it as a plain file"
            )
    return held.getvalue()

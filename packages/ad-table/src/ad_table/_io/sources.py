"""Where a file's bytes come from: a disk, a pipe or an object store, compressed or not."""

import io
import sys
from collections.abc import Callable
from functools import partial
from itertools import chain
from pathlib import Path
from typing import BinaryIO

from ad_table._errors import InputError
from ad_table._io.compression import DAMAGED, UNPACKERS, compression_of
from ad_table._io.lakes import copy_live_rows
from ad_table._io.objects import ObjectPath
from ad_table._io.places import Place
from ad_table._io.scratch import Scratch, check_room

# A plain file stays on disk, where polars reads it fastest. Anything else is read once: to memory,
# or to a temporary file if it is large.
Content = Path | bytes

BLOCK_BYTES = 1 << 20
_MOST_HELD_BYTES = 64 * BLOCK_BYTES


def opened(content: Content | ObjectPath) -> BinaryIO:
    return io.BytesIO(content) if isinstance(content, bytes) else content.open("rb")


def first_bytes(content: Content | ObjectPath, count: int) -> bytes:
    with opened(content) as file:
        return file.read(count)


def compression(content: Content | ObjectPath) -> str | None:
    with opened(content) as file:
        return compression_of(file)


def fetch(path: Place | None, scratch: Scratch) -> Content:
    """What ``path`` holds, or standard input for None, unpacked if it is compressed."""
    content: Content
    if path is None:
        if sys.stdin is None or sys.stdin.isatty():
            raise InputError("nothing is piped in; pipe a table into the command, or name a file")
        content = _hold(sys.stdin.buffer, scratch)
    elif isinstance(path, ObjectPath):  # one download, for every pass to read
        check_room(path.stat().st_size, "downloading it")
        with path.open("rb") as remote:
            content = _hold(remote, scratch)
    elif path.is_fifo():  # as from the shell's <(...)
        with path.open("rb") as pipe:
            content = _hold(pipe, scratch)
    elif path.is_file():
        content = path
    elif path.is_dir():
        copy_live_rows(path, content := scratch.new_path())
    else:
        problem = "is not a plain file" if path.exists() else "does not exist"
        raise InputError(f"it {problem}; name a CSV, TSV, Excel, Parquet or JSON Lines file")
    if not (kind := compression(content)):
        return content
    size = len(content) if isinstance(content, bytes) else content.stat().st_size
    try:
        with opened(content) as packed, UNPACKERS[kind][1](packed) as unpacked:
            return _hold(unpacked, scratch, lambda: packed.tell() / size)
    except DAMAGED as error:
        raise InputError(f"its {kind} data is damaged or cut short ({error})") from error


def _hold(stream: BinaryIO, scratch: Scratch, progress: Callable[[], float] = lambda: 1) -> Content:
    """``progress`` tells how far the source has come, and so how much is yet to follow."""
    blocks, held, size = iter(partial(stream.read, BLOCK_BYTES), b""), [], 0
    for block in blocks:
        held.append(block)
        size += len(block)
        if size > _MOST_HELD_BYTES:
            check_room(size / progress(), "unpacking it")
            return scratch.store(chain(held, blocks))
    return b"".join(held)

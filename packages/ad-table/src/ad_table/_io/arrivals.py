"""Read a file piece by piece, or a pipe as its lines arrive."""

import codecs
import queue
import sys
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from functools import partial
from typing import Any

from ad_table._errors import InputError
from ad_table._io.frames import from_polars
from ad_table._io.lines import LineReader
from ad_table._io.options import TextOptions
from ad_table._io.places import Place
from ad_table._io.reading import JSON, TEXT, format_of, naming, read_content, scanning
from ad_table._io.scratch import Scratch
from ad_table._io.sources import BLOCK_BYTES, Content, fetch, first_bytes, opened
from ad_table._io.table import Table

_FILE_BLOCK_BYTES, _SCANNED_CELLS = 16 * BLOCK_BYTES, 2_000_000
_LONGEST_LINE = 16 * BLOCK_BYTES
_WAITING_BLOCKS = 64
_IDLE_SECONDS = 0.25


def is_pipe(path: Place | None) -> bool:
    return path is None or path.is_fifo()


def pipe_tables(
    path: Place | None, options: TextOptions, keys: Sequence[str]
) -> Iterator[Table | None]:
    """What has arrived since the last table, or None a few times a second while nothing does."""
    with naming(path):
        if path is None and (sys.stdin is None or sys.stdin.isatty()):
            raise InputError("nothing is piped in; pipe readings into the command, or name a file")
        buffer = path.open("rb") if path else sys.stdin.buffer
        reader = LineReader(options, keys, has_head=False)
        for lines, is_ended in _lines(_arriving(buffer), options):
            yield reader.read(lines, is_ended) if lines else None


def file_tables(path: Place, options: TextOptions, keys: Sequence[str]) -> Iterator[Table]:
    """A file of no rows gives none: for a scheduled job, that is no mistake."""
    with naming(path), closing(Scratch()) as scratch:
        content = fetch(path, scratch)
        if not first_bytes(content, 1):
            return
        format = format_of(content, path, options)
        if format == TEXT or (format == JSON and not _is_array(content, options)):
            reader = LineReader(options, keys, has_head=True)
            with opened(content) as file:
                blocks = iter(partial(file.read, _FILE_BLOCK_BYTES), b"")
                for lines, is_ended in _lines(blocks, options):
                    if lines and (table := reader.read(lines, is_ended)):
                        yield table
        elif format.scan and not format.is_stream:
            with scanning(content, format) as rows:
                start, size = 0, _SCANNED_CELLS // max(len(rows.collect_schema()), 1)
                while len(frame := rows.slice(start, size).collect()):
                    table = from_polars(frame)
                    table.positions, start = start + table.input_rows, start + size
                    yield table
        else:
            yield read_content(content, path, options)


def _is_array(content: Content, options: TextOptions) -> bool:
    start = first_bytes(content, 1024).decode(options.encoding, "ignore")
    return start.lstrip("\ufeff \t\r\n").startswith("[")


def _lines(blocks: Iterable[bytes], options: TextOptions) -> Iterator[tuple[list[str], bool]]:
    """The lines that each block completes, and at last one that has no line break, with False.

    A byte that is not text spoils only its own cell.
    """
    decode = codecs.getincrementaldecoder("utf-8-sig" if options.is_utf8 else options.encoding)
    decoder, rest = decode("replace"), ""
    for block in blocks:
        try:
            *lines, rest = (rest + decoder.decode(block)).split("\n")
        except UnicodeError as error:
            raise options.not_text() from error
        if len(rest) > _LONGEST_LINE:
            raise InputError(f"it has a line of over {_LONGEST_LINE:,} characters")
        yield lines, True
    yield [rest] if rest else [], False


def _arriving(buffer: Any) -> Iterator[bytes]:
    """Empty while nothing comes. A thread does the waiting, which works on every system."""
    blocks: queue.Queue[bytes | OSError] = queue.Queue(_WAITING_BLOCKS)

    def receive() -> None:
        # Below the buffer, a read returns whatever is there, and holds no lock at exit.
        stream = getattr(buffer, "raw", buffer)
        try:
            while block := stream.read(BLOCK_BYTES // 16):
                blocks.put(block)
            blocks.put(b"")
        except OSError as error:
            blocks.put(error)

    threading.Thread(target=receive, daemon=True).start()
    while True:
        try:
            waiting = [blocks.get(timeout=_IDLE_SECONDS)]
        except queue.Empty:
            yield b""
            continue
        waiting += [blocks.get() for _ in range(blocks.qsize())]
        yield b"".join(block for block in waiting if isinstance(block, bytes))
        if isinstance(waiting[-1], OSError):
            raise waiting[-1]
        if not waiting[-1]:
            return

"""Store a Parquet file again if its row groups are far larger than a batch.

polars reads a whole row group for any slice of it, so the time would grow with the square of the
group's size. Some writers make groups of 50 million rows.
"""

import math
from collections.abc import Iterable, Iterator
from pathlib import Path

import polars as pl

from ad_core import report_progress
from ad_table.files.reading import scanning_parquet
from ad_table.files.scratch import Scratch, check_room, naming_scratch
from ad_table.files.writing import write_parquet

_BYTES_AT_ONCE = 100_000_000


def count_row_groups(path: Path, rows: int) -> int | None:
    """polars does not tell. In the footer, their list follows the number of ``rows``."""
    with path.open("rb") as file:
        file.seek(-8, 2)
        size = int.from_bytes(file.read(4), "little")
        file.seek(-8 - size, 2)
        footer = file.read(size)
    # Thrift's compact encoding: an integer field, then a list field with its length.
    _, found, rest = footer.partition(b"\x16" + _varint(2 * rows) + b"\x19")
    if not found:
        return None
    if rest[0] >> 4 < 15:
        return rest[0] >> 4
    last = next(at for at, byte in enumerate(rest[1:]) if byte < 128)
    return sum((byte & 127) << 7 * at for at, byte in enumerate(rest[1 : last + 2]))


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)


def by_columns(rows: pl.LazyFrame, step: int) -> Iterator[pl.LazyFrame]:
    """``step`` columns at a time, since each comes with its whole row group."""
    width = len(rows.collect_schema())
    for first in range(0, width, step):
        yield rows.select(pl.nth(range(first, min(first + step, width))))


def in_small_groups(path: Path, rows: int, groups: int, batch_rows: int, scratch: Scratch) -> Path:
    """A temporary copy. A few columns are read at a time, which bounds the memory."""
    size = path.stat().st_size
    check_room(3 * size, "storing it in smaller row groups")
    with scanning_parquet(path) as every:
        width, height, copies = len(every.collect_schema()), math.ceil(rows / groups), []
        step = max(1, width * _BYTES_AT_ONCE * groups // size)
        for done, columns in enumerate(by_columns(every, step)):
            report_progress("dividing the row groups", done * step, width)
            parts = (columns.slice(start, height).collect() for start in range(0, rows, height))
            copies.append(_store(parts, columns.collect_schema(), batch_rows, scratch))

        def side_by_side(start: int) -> pl.DataFrame:
            scans = (pl.scan_parquet(copy, glob=False).slice(start, batch_rows) for copy in copies)
            return pl.DataFrame([column for scan in scans for column in scan.collect()])

        parts = (side_by_side(start) for start in range(0, rows, batch_rows))
        whole = _store(parts, every.collect_schema(), batch_rows, scratch)
    for copy in copies:
        copy.unlink()
    return whole


def _store(parts: Iterable[pl.DataFrame], schema: pl.Schema, rows: int, scratch: Scratch) -> Path:
    path = scratch.new_path()
    with naming_scratch(path), path.open("xb") as file:
        write_parquet(
            (rest for part in parts for rest in part.iter_slices(rows)), schema, file, rows
        )
    return path

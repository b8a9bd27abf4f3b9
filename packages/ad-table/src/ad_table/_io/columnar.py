"""Parquet and Arrow files, whose rows can be read a slice at a time."""

import os
from itertools import accumulate
from pathlib import Path
from typing import Any, BinaryIO

import polars as pl

from ad_core import report_progress
from ad_table._errors import InputError
from ad_table._io.objects import ObjectPath
from ad_table._io.scratch import Scratch, check_room, naming_scratch
from ad_table._io.sources import BLOCK_BYTES

# Without this, polars panics at a zone such as +05:30.
os.environ.setdefault("POLARS_IGNORE_TIMEZONE_PARSE_ERROR", "1")
_BY_PAGES = {"buffer_size": BLOCK_BYTES, "pre_buffer": False, "coerce_int96_timestamp_unit": "us"}


def scan_parquet(file: BinaryIO) -> pl.LazyFrame:
    rows = pl.scan_parquet(file)
    schema = rows.collect_schema()
    coarser = {name: _in_microseconds(dtype) for name, dtype in schema.items()}
    if coarser == dict(schema):
        return rows
    import pyarrow.parquet as pq  # slow to load

    # Spark's INT96 times would be read as nanoseconds, which end in the year 2262.
    is_int96 = any(column.physical_type == "INT96" for column in pq.read_metadata(file).schema)
    file.seek(0)
    return pl.scan_parquet(file, schema=coarser) if is_int96 else rows


def parquet_names(file: BinaryIO, is_remote: bool) -> list[str]:
    if not is_remote:
        return list(pl.read_parquet_schema(file))
    import pyarrow.parquet as pq  # slow to load, but polars would download all of it

    return list(pq.read_schema(file).names)


def read_object(path: ObjectPath, start: int, count: int) -> tuple[int, pl.DataFrame]:
    """How many rows a Parquet object has, and some of them. Only their row groups are fetched."""
    import pyarrow  # slow to load
    import pyarrow.parquet as pq

    try:
        with path.open("rb") as source, pq.ParquetFile(source, **_BY_PAGES) as file:
            sizes = [file.metadata.row_group(n).num_rows for n in range(file.num_row_groups)]
            firsts, stop, kept = [0, *accumulate(sizes)], start + count, []
            groups = [n for n in range(len(sizes)) if firsts[n] < stop and firsts[n + 1] > start]
            at = firsts[groups[0]] if groups else 0
            for batch in file.iter_batches(count, groups, use_threads=False) if groups else ():
                if at + len(batch) > start:
                    kept.append(batch[max(start - at, 0) : stop - at])
                if (at := at + len(batch)) >= stop:
                    break
            return firsts[-1], pl.DataFrame(pyarrow.Table.from_batches(kept, file.schema_arrow))
    except pyarrow.ArrowException as error:
        raise InputError(f"it is damaged or is not Parquet ({error})") from error


def scan_arrow_stream(file: BinaryIO) -> pl.LazyFrame:
    try:
        return pl.read_ipc_stream(file).lazy()
    except OSError as error:  # it is cut short
        raise pl.exceptions.ComputeError(error) from error


def _in_microseconds(dtype: Any) -> Any:
    if isinstance(dtype, pl.Struct):
        return pl.Struct({field.name: _in_microseconds(field.dtype) for field in dtype.fields})
    if isinstance(dtype, pl.List):
        return pl.List(_in_microseconds(dtype.inner))
    is_fine = isinstance(dtype, pl.Datetime) and dtype.time_unit == "ns"
    return pl.Datetime("us", dtype.time_zone) if is_fine else dtype


def in_small_groups(path: Path, most_rows: int, batch_rows: int, scratch: Scratch) -> Path:
    """``path`` if its groups average up to ``most_rows``, and otherwise a temporary copy.

    polars reads a whole row group for any slice of it, so the time would grow with the square of
    the group's size. Some writers make groups of 50 million rows. pyarrow reads them by pages.
    """
    import pyarrow.parquet as pq  # slow to load

    with path.open("rb") as source, pq.ParquetFile(source, **_BY_PAGES) as file:
        rows = file.metadata.num_rows
        if rows <= most_rows * file.num_row_groups:
            return path
        check_room(2 * path.stat().st_size, "storing it in smaller row groups")
        copy = scratch.new_path()
        with naming_scratch(copy), pq.ParquetWriter(copy, file.schema_arrow) as writer:
            try:
                for done, batch in enumerate(file.iter_batches(batch_rows)):
                    report_progress("dividing the row groups", done * batch_rows, rows)
                    writer.write_batch(batch)
            except ValueError as error:
                raise InputError(f"it is damaged ({error})") from error
    return copy

"""Parquet and Arrow files, whose rows can be read a slice at a time."""

import os
from typing import Any, BinaryIO

import polars as pl

# Without this, polars panics at a zone such as +05:30.
os.environ.setdefault("POLARS_IGNORE_TIMEZONE_PARSE_ERROR", "1")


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

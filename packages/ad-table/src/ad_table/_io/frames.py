"""Data frames in and out, without importing pandas."""

import math
import sys
from collections.abc import Iterator
from datetime import datetime
from typing import Any

import numpy as np
import polars as pl

from ad_table._errors import InputError
from ad_table._io.records import are_records, from_records
from ad_table._io.table import Dialect, Table, check_width, unique_names

_POLARS_TIME_UNITS = ("ms", "us", "ns")
_MANY_COLUMNS = 100


def is_pandas(source: Any) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(source, pandas.DataFrame)


def is_dask(source: Any) -> bool:
    frames = sys.modules.get("dask.dataframe")
    return frames is not None and isinstance(source, frames.DataFrame)


def read_frame(source: Any) -> Table:
    """All of an array, a list of dicts, or a polars or pandas frame."""
    if isinstance(source, Table):
        table = source
    elif are_records(source):
        table = from_records(source)
    elif isinstance(source, pl.DataFrame | pl.LazyFrame):
        table = from_polars(source.collect() if isinstance(source, pl.LazyFrame) else source)
    elif isinstance(source, np.ndarray) and source.ndim in (1, 2):
        columns = [_from_array(column) for column in np.atleast_2d(source.T)]
        table = Table.from_columns([""] * len(columns), columns)
    elif is_pandas(source):
        table = from_pandas(source)
    else:
        kind = type(source).__name__
        raise TypeError(f"expected a path, an array, a list of dicts or a data frame, not {kind}")
    if table.frame.is_empty():
        raise InputError("the frame has no rows of data")
    return table


def from_polars(frame: pl.DataFrame) -> Table:
    """The fields of a struct follow it as columns of their own, named like those of nested JSON."""
    header = frame.columns
    # With thousands of columns, taking the frame apart costs more than what is then done with it.
    if all(map(_is_simple, frame.dtypes)) and unique_names(header) == header:
        check_width(len(header))
        return Table(frame.clone(), header)
    columns = [pair for column in frame for pair in _with_fields(column)]
    table = Table.from_columns([c.name for c, _ in columns], [c for c, _ in columns])
    names = zip(table.frame.columns, columns, strict=True)
    odd = [column for column in table.frame if _has_offset(column.dtype)]
    table.frame = table.frame.with_columns(map(_with_offset_as_text, odd))
    table.dialect = Dialect(
        fields=frozenset(name for name, (_, is_field) in names if is_field),
        offset_types=tuple((column.name, column.dtype) for column in odd),
    )
    return table


def _is_simple(dtype: pl.DataType) -> bool:
    return not (isinstance(dtype, pl.Struct) or _has_offset(dtype))


def _has_offset(dtype: pl.DataType) -> bool:
    return (getattr(dtype, "time_zone", None) or "UTC")[0] in "+-"


def _with_offset_as_text(times: Any) -> pl.Series:
    """polars can read and write a zone such as +05:30, but neither spell nor convert it."""
    zone = times.dtype.time_zone
    wall = times.to_physical().cast(pl.Datetime(times.dtype.time_unit))
    wall += datetime.strptime(zone, "%z").utcoffset()
    text: pl.Series = wall.dt.to_string(f"%FT%T%.f{zone}")
    return text


def _with_fields(column: pl.Series, is_field: bool = False) -> Iterator[tuple[pl.Series, bool]]:
    if column.dtype != pl.Struct or not is_field:
        yield column, is_field
    for field in column.struct.unnest() if column.dtype == pl.Struct else ():
        yield from _with_fields(field.alias(f"{column.name}.{field.name}"), True)


def from_pandas(frame: Any) -> Table:
    header = [str(name) for name in frame.columns]
    is_wide = frame.shape[1] > max(len(frame), _MANY_COLUMNS)
    if is_wide and len(frame) and (is_float := (frame.dtypes == np.float64).to_numpy()).any():
        table = Table.from_frame(header, _from_wide_pandas(frame, is_float))
    else:
        table = Table.from_columns(header, [_from_pandas_column(each) for _, each in frame.items()])
    table.pandas_frame = frame.copy(deep=False)
    return table


def _from_wide_pandas(frame: Any, is_float: np.ndarray) -> pl.DataFrame:
    """pandas is slow to hand out columns one by one, and polars to take them."""
    names, block = np.arange(len(is_float)).astype(str), frame.loc[:, is_float].to_numpy(np.float64)
    rows = _from_array(block.ravel()).reshape(block.shape)
    floats = rows.arr.to_struct(names[is_float].tolist()).struct.unnest()
    others = zip(names[~is_float].tolist(), frame.loc[:, ~is_float].items(), strict=True)
    columns = [_from_pandas_column(column).alias(name) for name, (_, column) in others]
    return floats.hstack(columns)[names.tolist()]


def extend_pandas(frame: Any, joined: Table, added: int) -> Any:
    """The user's own frame, index and types included, and the columns that ``joined`` has added."""
    header, verdicts = joined.header[:-added], joined.frame[:, -added:]
    names = [
        old if str(old) == new else new for old, new in zip(frame.columns, header, strict=True)
    ]
    extended = frame.set_axis(names, axis="columns")
    return extended.assign(**{column.name: column.to_numpy() for column in verdicts})


def _from_pandas_column(column: Any) -> pl.Series:
    kind = column.dtype.kind
    if isinstance(column.dtype, np.dtype) and kind in "biufmM":
        return _from_array(column.to_numpy())
    if getattr(column.dtype, "storage", None) == "pyarrow" and kind in "OUbiufm":
        converted = pl.Series(column)  # without a Python object for each cell
        if converted.dtype == pl.String or kind != "O":
            return converted
    cells = column.to_numpy(dtype=object, na_value=None)
    # The kinds of pandas' nullable types.
    return pl.Series(cells.tolist()) if kind in "biuf" else _from_array(cells)


def _from_array(values: np.ndarray) -> pl.Series:
    kind = values.dtype.kind
    if kind == "O":  # its cells may mix types; as text they are read just as a file's would be
        cells = (None if isinstance(c, float) and math.isnan(c) else c for c in values.tolist())
        return _from_objects(list(cells))
    if kind in "mM" and np.datetime_data(values.dtype)[0] not in _POLARS_TIME_UNITS:
        values = values.astype(f"{kind}8[us]")
    return pl.Series(values, nan_to_null=True)


def _from_objects(cells: list[Any]) -> pl.Series:
    """Arrays of floats, such as embeddings, are spared the way through text."""
    present = [cell for cell in cells if cell is not None]
    if present and all(map(_is_vector, present)):
        inner = pl.Float32 if all(cell.dtype == np.float32 for cell in present) else pl.Float64
        each = [None if cell is None else pl.Series(cell, dtype=inner) for cell in cells]
        return pl.Series(each, dtype=pl.List(inner))
    return pl.Series([None if cell is None else _spelt(cell) for cell in cells], dtype=pl.String)


def _is_vector(cell: Any) -> bool:
    return isinstance(cell, np.ndarray) and cell.ndim == 1 and cell.dtype.kind == "f"


def _spelt(cell: Any) -> str:
    """numpy would leave out the middle of a long array, and name its type in a list's items."""
    if isinstance(cell, list | tuple) and cell and all(isinstance(c, np.number) for c in cell):
        cell = np.array(cell)
    return str(cell.tolist() if isinstance(cell, np.ndarray) else cell)

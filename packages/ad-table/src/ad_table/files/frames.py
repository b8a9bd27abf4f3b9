"""Data frames in and out, without importing pandas or needing pyarrow."""

import sys
from typing import Any

import numpy as np
import polars as pl

from ad_table.table import Table


def is_pandas(source: Any) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(source, pandas.DataFrame)


def is_dask(source: Any) -> bool:
    frames = sys.modules.get("dask.dataframe")
    return frames is not None and isinstance(source, frames.DataFrame)


def from_polars(frame: pl.DataFrame) -> Table:
    return Table.from_columns(frame.columns, frame.get_columns())


def from_pandas(frame: Any) -> Table:
    columns = [_from_pandas_column(column) for _, column in frame.items()]
    table = Table.from_columns([str(name) for name in frame.columns], columns)
    table.pandas_frame = frame.copy(deep=False)
    return table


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
    if isinstance(column.dtype, np.dtype) and kind in "biuf":
        return pl.Series(column.to_numpy(), nan_to_null=True)
    if isinstance(column.dtype, np.dtype) and kind == "M":
        return pl.Series(column.to_numpy().astype("datetime64[us]"))
    if getattr(column.dtype, "storage", None) == "pyarrow" and kind in "OUbiuf":
        converted = pl.Series(column)  # without a Python object for each cell
        if converted.dtype == pl.String or kind != "O":
            return converted
    cells = column.to_numpy(dtype=object, na_value=None).tolist()
    if kind in "biuf":  # pandas' nullable types
        return pl.Series(cells)
    # Other columns may mix types. As text they are read just as a file's would be.
    return pl.Series([None if cell is None else str(cell) for cell in cells], dtype=pl.String)

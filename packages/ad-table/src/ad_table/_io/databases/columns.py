"""A driver's values as polars columns, and the one type that holds all the batches of a column."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from ad_table._errors import InputError

#: From a query to its batches, each a list of columns.
Run = Callable[[str], Iterator[list[pl.Series]]]

NOT_A_SELECT = "--query takes one SELECT statement, and the connection is read-only"
BATCH_CELLS = 1_000_000
_FLOAT_DIGITS, _DECIMAL_DIGITS = 15, 38
_LARGEST_EXACT = 2**53
_DAY_MICROSECONDS = 86_400_000_000
_CELL_TYPES = {int: pl.Int64, float: pl.Float64, str: pl.String, bytes: pl.Binary}


def from_arrow(array: Any) -> pl.Series:
    if str(array.type) == "month_day_nano_interval":
        return _durations(array)
    if str(array.type) == "time64[us]":  # polars has no 24:00, so that is a microsecond less
        microseconds = pl.Series(array.cast("int64")).clip(upper_bound=_DAY_MICROSECONDS - 1)
        return (microseconds * 1000).cast(pl.Time)
    try:
        column = pl.Series(array)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise InputError(
            f"a column of {array.type} cannot be read; cast it to text in --query"
        ) from error
    # A driver names this machine's zone, on which the result should not depend.
    is_zoned = getattr(column.dtype, "time_zone", None)
    return column.dt.convert_time_zone("UTC") if is_zoned else column


def _durations(intervals: Any) -> pl.Series:
    """As in PostgreSQL's ``extract(epoch ...)``, a year has 365.25 days and a month 30."""
    layout = np.dtype([("months", "i4"), ("days", "i4"), ("nanoseconds", "i8")])
    parts = np.frombuffer(
        intervals.buffers()[1], layout, len(intervals), intervals.offset * layout.itemsize
    )
    days = parts["days"] + 30.0 * parts["months"] + 5.25 * np.trunc(parts["months"] / 12)
    whole = pl.Series(days * _DAY_MICROSECONDS).cast(pl.Int64, strict=False)
    lengths = (whole + pl.Series(parts["nanoseconds"] // 1000)).cast(pl.Duration("us"))
    return lengths.set(pl.Series(intervals.is_null()), None)


def from_digits(array: Any) -> pl.Series:
    """Numbers of any length, which come as text. As text, 1.234 could be taken for a thousand."""
    text = pl.Series(getattr(array, "storage", array))
    is_finite = ~text.str.contains("[nN]")  # NaN and infinity
    digits = text.filter(is_finite)
    length = digits.str.len_bytes().cast(pl.Int64)
    point = digits.str.find(".", literal=True).cast(pl.Int64).fill_null(length)
    whole = _most(point - digits.str.starts_with("-").cast(pl.Int64))
    scale = max(_most(length - point - 1), 0)
    if is_finite.all() and whole + scale <= _DECIMAL_DIGITS:
        return text.cast(pl.Decimal(max(whole + scale, 1), scale))
    return text.cast(pl.Float64) if whole + scale <= _FLOAT_DIGITS else text


def _most(counts: pl.Series) -> int:
    return int(counts.to_numpy().max(initial=0))


def from_cells(cells: Sequence[Any]) -> pl.Series:
    """For SQLite, where each cell has a type of its own.

    >>> from_cells([1, 2.5, None]).dtype, from_cells([1, 2.5, "n/a"]).to_list()
    (Float64, ['1', '2.5', 'n/a'])
    """
    kinds = set(map(type, cells)) - {type(None)}
    if len(kinds) <= 1:
        return pl.Series(cells, dtype=_CELL_TYPES[kinds.pop()] if kinds else pl.Null)
    if kinds == {int, float} and all(
        type(c) is float or abs(c or 0) <= _LARGEST_EXACT for c in cells
    ):
        return pl.Series(cells, dtype=pl.Float64, strict=False)
    texts = [c.hex() if type(c) is bytes else c if c is None else str(c) for c in cells]
    return pl.Series(texts, dtype=pl.String)


@dataclass
class CommonType:
    """Of the batches of a column: their own, or the first of decimal, float and text that fits."""

    _types: set[pl.DataType] = field(default_factory=set)
    _fits_float: bool = True

    def add(self, column: pl.Series) -> None:
        self._types.add(dtype := column.dtype)
        if isinstance(dtype, pl.Decimal):
            self._fits_float &= dtype.precision <= _FLOAT_DIGITS
        elif dtype == pl.Int64:
            self._fits_float &= column.is_between(-_LARGEST_EXACT, _LARGEST_EXACT).all()
        elif dtype not in (pl.Float64, pl.Null):
            self._fits_float = False

    @property
    def dtype(self) -> pl.DataType:
        types = self._types - {pl.Null()} or self._types
        decimals = [dtype for dtype in types if isinstance(dtype, pl.Decimal)]
        if len(decimals) == len(types):
            scale = max(dtype.scale for dtype in decimals)
            if scale + max(d.precision - d.scale for d in decimals) <= _DECIMAL_DIGITS:
                return pl.Decimal(_DECIMAL_DIGITS, scale)
        if len(types) == 1:
            return next(iter(types))
        return pl.Float64() if self._fits_float else pl.String()


def converted(column: pl.Series, dtype: pl.DataType) -> pl.Series:
    is_bytes_as_text = column.dtype == pl.Binary and dtype == pl.String
    return column.bin.encode("hex") if is_bytes_as_text else column.cast(dtype)

"""Columns from cells that each have a type of their own, as in a workbook or in JSON."""

import datetime
import json
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

_TYPES: dict[frozenset[type], Any] = {
    frozenset([]): pl.Null,
    frozenset([str]): pl.String,
    frozenset([bool]): pl.Boolean,
    frozenset([datetime.date]): pl.Date,
    frozenset([datetime.datetime]): pl.Datetime("us"),
    frozenset([datetime.time]): pl.Time,
    frozenset([datetime.timedelta]): pl.Duration("us"),
}
_LARGEST_EXACT = 2**53
_WITH_DECIMAL_COMMA = re.compile(r"\s*[-+]?[\d. ]*\d,(\d\d?|\d{4,})\s*")


def column_of(cells: Sequence[Any], decimal: str | None = None) -> pl.Series:
    """A typed column if one type holds every cell exactly, and otherwise text. None is a gap.

    >>> column_of([1.0, 2.0, None]).dtype, column_of([1.5, "pending", True]).to_list()
    (Int64, ['1.5', 'pending', 'true'])
    """
    kinds = frozenset(map(type, cells)) - {type(None)}
    if kinds in _TYPES:
        return pl.Series(cells, dtype=_TYPES[kinds])
    if kinds == {datetime.date, datetime.datetime}:  # a workbook gives midnight as a date
        return pl.Series(np.array(cells, dtype="datetime64[us]"))
    if kinds == {int}:
        whole = pl.Series(cells, dtype=pl.Int64, strict=False)
        if whole.null_count() == cells.count(None):
            return whole
    elif kinds == {float} or (
        kinds == {int, float} and all(type(c) is not int or abs(c) <= _LARGEST_EXACT for c in cells)
    ):
        numbers = pl.Series(cells, dtype=pl.Float64, strict=False)
        are_whole = ((numbers == numbers.floor()) & (numbers.abs() <= _LARGEST_EXACT)).all()
        return numbers.cast(pl.Int64) if are_whole else numbers
    # Numbers take the decimal mark of those that were typed as text, so that all read alike.
    if decimal is None:
        comma = any(type(cell) is str and _WITH_DECIMAL_COMMA.fullmatch(cell) for cell in cells)
        decimal = "," if comma else "."
    texts = [None if cell is None else spell(cell, decimal) for cell in cells]
    return pl.Series(texts, dtype=pl.String)


def spell(cell: Any, decimal: str = ".") -> str:
    """
    >>> [spell(cell) for cell in (None, 2024.0, 0.5, datetime.date(2024, 1, 31), ["a", 1])]
    ['', '2024', '0.5', '2024-01-31', '["a", 1]']
    """
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0").replace(".", decimal)
    if isinstance(cell, bool | list | dict):
        return json.dumps(cell, ensure_ascii=False)
    return "" if cell is None else str(cell)

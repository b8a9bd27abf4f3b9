"""One row, parsed in plain Python: on a single row, each call of polars costs more than the work.

It takes the cells that leave no doubt, and leaves any other row to the ``Parser``.
"""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from datetime import date, datetime, timedelta
from functools import cached_property, lru_cache
from typing import Any
from unicodedata import is_normalized

import numpy as np
import polars as pl

from ad_table._io.mixed_cells import column_of
from ad_table._io.records import table_of
from ad_table._io.table import Table
from ad_table._schema.categories import GAP, CategoryFeature
from ad_table._schema.cells import Cells, Schema
from ad_table._schema.columns import TRUTHS, Column
from ad_table._schema.dates import DAY, EACH_ITS_OWN, read_moments
from ad_table._schema.number_format import LARGEST, NumberFormat
from ad_table._schema.partition import Partition
from ad_table._schema.survey import group_names

_EPOCH, _MICROSECOND = datetime(1970, 1, 1), timedelta(microseconds=1)
_ISO = re.compile(r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d:\d\d(\.\d{1,6})?(Z|[-+]\d\d:\d\d)?)?", re.ASCII)
_PLAIN_NUMBER = re.compile(r"-?[0-9]{1,30}(\.[0-9]+)?")
_REMEMBERED = 10_000
_NO = np.zeros(1, bool)


class _Keys(dict[str, Any]):
    """A text is tidied when it is first asked for."""

    record: Mapping[str, Any]

    def __missing__(self, name: str) -> str | None:
        text = self[name] = _text(self.record.get(name))
        return text


class Row(Partition):
    """A partition of one row, without stray cells.

    ``key(name)`` gives a cell's number, date as seconds, or text, as ``Column.keys`` does. It is
    None for a blank cell, and for a column that the row lacks.
    """

    key: Callable[[str], Any]
    _keys: _Keys

    def __init__(self, record: dict[str, Any], cells: Cells, numbers: dict[str, Any]) -> None:
        keys = _Keys(numbers)
        keys.record = record
        vars(self).update(uses=[], strays={}, skips=_NO, known=_NO, truth=None, times=None)
        vars(self).update(cells=cells, key=keys.__getitem__, _keys=keys)

    @cached_property
    def table(self) -> Table:
        """It is built only if a check may have something to say."""
        return table_of(iter([dict(self._keys.record)]))

    def has(self, name: str) -> bool:
        return name in self._keys.record

    def number_of(self, name: str) -> float:
        """NaN for a gap."""
        number: float | None = self._keys[name]
        return math.nan if number is None else number


class RowParser:
    """It remembers the codes of the categories that it has met."""

    def __init__(self, schema: Schema) -> None:
        self._schema, self._numbers = schema, schema.given_numbers
        self._names = [f.name for f in self._numbers] + [date.name for date in schema.dates]
        self._codes = [_coder(feature, [feature.name]) for feature in schema.categories]
        self._group = _coder(schema.group, schema.by) if schema.group else None

    def parse(self, record: dict[str, Any]) -> Row | None:
        """``record`` is plain, and has every column of the schema under the schema's name."""
        schema = self._schema
        if schema.vectors:
            return None
        try:
            numbers = [_number(record[feature.name], feature.format) for feature in self._numbers]
            dates = [_seconds(record[f.name], f.order, f.pivot) for f in schema.dates]
            codes = [code(record) for code in self._codes]
            group = self._group(record) if self._group else GAP
        except (ValueError, TypeError):  # a stray cell, or one that cannot be a dict's key
            return None
        values = (value if value == value else None for value in numbers + dates)
        parsed = dict(zip(self._names, values, strict=True))
        numbers += [(dates[later] - dates[earlier]) / DAY for earlier, later in schema.lags]
        arrays = np.array([numbers]), np.array([codes], np.int32), np.array([dates])
        return Row(record, Cells(schema, *arrays, np.array([group], np.int32)), parsed)


def _number(cell: Any, format: NumberFormat) -> float:
    if cell is None or cell == "":
        return math.nan
    if type(cell) in (float, int) and abs(cell) <= LARGEST:
        return float(cell)
    if type(cell) is str and format.decimal == "." and _PLAIN_NUMBER.fullmatch(cell):
        return float(cell)
    return _spelt_number(cell, format)


@lru_cache(_REMEMBERED, typed=True)
def _spelt_number(cell: Any, format: NumberFormat) -> float:
    if type(cell) is not str or (number := format.parse(pl.Series([cell]))[0]) is None:
        raise ValueError(cell)
    return float(number)


def _seconds(cell: Any, order: str | None, pivot: int) -> float:
    if type(cell) is str and _ISO.fullmatch(cell):
        cell = datetime.fromisoformat(cell).replace(tzinfo=None)
    if type(cell) is datetime:
        return (cell - _EPOCH) // _MICROSECOND / 1e6
    if type(cell) is date:
        return float(DAY * (cell - _EPOCH.date()).days)
    return math.nan if cell is None or cell == "" else _spelt_date(cell, order, pivot)


@lru_cache(_REMEMBERED, typed=True)
def _spelt_date(cell: Any, order: str | None, pivot: int) -> float:
    moments = read_moments(column_of([cell]), order or EACH_ITS_OWN, pivot=pivot)
    if math.isnan(seconds := moments.seconds[0]):
        raise ValueError(cell)
    return float(seconds)


def _coder(feature: CategoryFeature, names: Sequence[str]) -> Callable[[dict[str, Any]], int]:
    seen = {(text,): code for code, text in enumerate(feature.spellings)} if len(names) == 1 else {}

    @lru_cache(_REMEMBERED, typed=True)
    def read(*cells: Any) -> int:
        frame = pl.DataFrame({name: column_of([c]) for name, c in zip(names, cells, strict=True)})
        return int(feature.read(group_names(frame, names))[1][0])

    def code(record: dict[str, Any]) -> int:
        cells = tuple(map(record.__getitem__, names))
        return seen[cells] if cells in seen else read(*cells)

    return code


def _text(cell: Any) -> str | None:
    is_plain = type(cell) is str and cell.isprintable() and is_normalized("NFC", cell)
    if is_plain and ".0" not in cell and cell.strip() not in TRUTHS:
        return cell.strip() or None
    if type(cell) is int or cell is None:
        return cell if cell is None else str(cell)
    return _tidied(cell if type(cell) is not list else str(cell))


@lru_cache(_REMEMBERED, typed=True)
def _tidied(cell: Any) -> str | None:
    text: str | None = Column("", "", column_of([cell])).text[0]
    return text

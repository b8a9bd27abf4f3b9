"""The time column of a monitor. Its first readable cell settles how all later ones are read."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from ad_table._saved import saved
from ad_table._schema.dates import PER_SECOND, read_moments
from ad_table._schema.number_format import NumberFormat

_ZONED = r"(?i):\d\d(?:[.,]\d+)? ?(?:z|utc|gmt|[-+]\d\d:?(?:\d\d)?)\s*$"
_FIRST_CELLS = 100
# Later than this is no time, in seconds.
_LATEST = 2.5e11


@saved("monitor times", "unit", "order", "is_zoned")
@dataclass
class TimeReader:
    """``unit`` is "text" for dates of any type, "yyyymmdd", or one of ``PER_SECOND`` for numbers.

    Numbers that are no Unix times count as seconds. ``order`` is that of day and month.
    """

    unit: str | None = None
    order: str | None = None
    is_zoned: bool = False

    def read(self, column: pl.Series, date_order: str | None) -> tuple[np.ndarray, Any]:
        """Seconds since 1970, with NaN for what is no time, and the local clock's lead on them."""
        if self.unit is None:
            self._settle(column.drop_nulls(), date_order)
        if self.unit in PER_SECOND and not column.dtype.is_temporal():
            seconds = NumberFormat().parse(column).to_numpy() / PER_SECOND[self.unit]
            return np.where(np.abs(seconds) < _LATEST, seconds, np.nan), 0.0
        if self.unit is None:
            return np.full(len(column), np.nan), 0.0
        unit = None if column.dtype.is_numeric() and self.unit == "text" else self.unit
        moments = read_moments(column, date_order or self.order, unit=unit)
        self.order = moments.order or self.order
        return moments.seconds - moments.offsets, moments.offsets

    def _settle(self, cells: pl.Series, date_order: str | None) -> None:
        if cells.dtype.is_temporal():
            self.unit, self.is_zoned = "text", bool(getattr(cells.dtype, "time_zone", None))
            return
        for at in range(min(len(cells), _FIRST_CELLS)):
            cell = cells[at : at + 1]
            if NumberFormat().parse(cell).is_not_null().all():
                unit = read_moments(cell, None).unit
                self.unit = unit if unit in (*PER_SECOND, "yyyymmdd") else "s"
                return
            orders = [date_order] if date_order else ["dmy", "mdy"]
            if any(np.isfinite(read_moments(cell, o, unit="text").seconds[0]) for o in orders):
                self.unit = "text"
                self.is_zoned = cell.cast(pl.String).str.contains(_ZONED).item()
                return

    def type_for(self, given: Any) -> Any:
        """The type of the alerts' times: the column's own, unless that was text."""
        if given in (pl.Date, pl.Datetime):
            return given
        if self.unit in PER_SECOND or (self.unit is None and given.is_numeric()):
            return pl.Int64 if given.is_integer() else pl.Float64
        return pl.Datetime("us", "UTC" if self.is_zoned else None)

    def write(self, seconds: np.ndarray, dtype: Any) -> pl.Series:
        microseconds = np.rint(seconds * 1e6)
        if dtype.is_numeric():
            numbers = microseconds / 1e6 * PER_SECOND.get(self.unit or "s", 1)
            return pl.Series(np.rint(numbers) if dtype.is_integer() else numbers).cast(dtype)
        return pl.Series(microseconds.astype(np.int64)).cast(pl.Datetime("us")).cast(dtype)

"""The --time column: dates in any spelling, or numbers."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from ad_table._errors import InputError
from ad_table._io.table import Table
from ad_table._saved import saved
from ad_table._schema.dates import EACH_ITS_OWN, Moments, read_moments
from ad_table._schema.kinds import Style, guess_kind
from ad_table._schema.survey import Spelling
from ad_table._wording import quoted

_ISO_WEEK = r"(?i)^\s*(\d{4})-?W(\d\d)(?:-?([1-7]))?\s*$"
_QUARTER = r"(?i)^\s*(?:(\d{4})[-/ ]?Q([1-4])|Q([1-4])[-/ ]?(\d{4}))\s*$"


@saved("time", "name", "order")
@dataclass(frozen=True)
class TimeColumn:
    """``order`` is that of day and month, if its dates need one."""

    name: str
    order: str | None


@dataclass(frozen=True)
class Times:
    """``values`` are datetimes or numbers, with null where a cell is neither.

    ``offsets`` are the seconds by which the wall clock is ahead of them.
    """

    column: TimeColumn
    style: Style
    values: pl.Series
    offsets: np.ndarray | float = 0.0

    @classmethod
    def of(cls, name: str, moments: Moments, order: str | None) -> "Times":
        # In UTC where the cells have zones, so that no hour repeats when the clocks go back.
        microseconds = pl.Series(name, np.rint((moments.seconds - moments.offsets) * 1e6))
        values = microseconds.cast(pl.Int64, strict=False).cast(pl.Datetime("us"))
        style = Style("date", order=order, unit=moments.unit)
        return cls(TimeColumn(name, moments.order), style, values, moments.offsets)


def times_in_style(column: pl.Series, style: Style) -> Times:
    if style.kind == "date":
        moments = read_moments(_as_days(column), style.order or EACH_ITS_OWN, unit=style.unit)
        return Times.of(column.name, moments, style.order)
    numbers = style.format.parse(style.guess(column).column)
    return Times(TimeColumn(column.name, None), style, numbers)


def read_times(
    table: Table, name: str, spelling: Spelling, saved_order: str | None = None, kind: str = "any"
) -> Times:
    """``kind`` may be "number"."""
    column = _as_days(table.frame.get_column(name))
    guess = guess_kind(column, kind, spelling.decimal)
    if guess.kind == "date":
        moments = read_moments(column, spelling.date_order, saved_order)
        times = Times.of(name, moments, spelling.date_order or moments.order or saved_order)
        if times.values.null_count() < len(column):
            return times
    if guess.kind in ("date", "number"):
        format = guess.settle(spelling.decimal, table.dialect.separator)
        times = times_in_style(column, Style("number", format, guess.yes_or_no))
        if times.values.null_count() < len(column):
            return times
    cells = column.drop_nulls()
    holds = f"it starts with {quoted(str(cells[0]))}" if len(cells) else "it is empty"
    raise InputError(
        f"--time: column {quoted(name)} holds neither dates nor numbers ({holds}); "
        "write times like 2024-03-01 09:30"
    )


def _as_days(column: pl.Series) -> pl.Series:
    """Each ISO week or quarter, spelt as its first day.

    >>> _as_days(pl.Series(["2021-W01", "2020W537", "2024-Q2", "Q4 2024", "soon"])).to_list()
    ['2021-01-04', '2021-01-03', '2024-04-01', '2024-10-01', 'soon']
    """
    if column.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return column
    text = column.cast(pl.String)
    if not text.str.contains("[WwQq]").any():
        return column
    year, week, day = text.str.extract_groups(_ISO_WEEK).struct.unnest()
    weeks = (year + "-" + week + "-" + day.fill_null("1")).str.to_date("%G-%V-%u", strict=False)
    year, quarter, first, then = text.str.extract_groups(_QUARTER).struct.unnest()
    month = (3 * quarter.fill_null(first).cast(pl.Int32) - 2).cast(pl.String).str.zfill(2)
    quarters = year.fill_null(then) + "-" + month + "-01"
    return weeks.cast(pl.String).fill_null(quarters).fill_null(text).alias(column.name)

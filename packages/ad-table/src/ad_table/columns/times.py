"""The --time column: dates in any spelling, or numbers."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from ad_table.columns.dates import read_moments
from ad_table.columns.kinds import guess_kind
from ad_table.columns.survey import Spelling
from ad_table.errors import InputError
from ad_table.table import Table
from ad_table.wording import quoted


@dataclass(frozen=True)
class TimeColumn:
    """``order`` is that of day and month, if its dates need one."""

    name: str
    order: str | None


def read_times(
    table: Table, name: str, spelling: Spelling, saved_order: str | None = None, kind: str = "any"
) -> tuple[TimeColumn, pl.Series]:
    """Datetimes or numbers, with null where a cell is neither. ``kind`` may be "number"."""
    column = table.frame.get_column(name)
    guess = guess_kind(column, kind, spelling.decimal)
    if guess.kind == "date":
        moments = read_moments(column, spelling.date_order, saved_order)
        # In UTC where the cells have zones, so that no hour repeats when the clocks go back.
        instants = moments.seconds - moments.offsets
        if not np.isnan(instants).all():
            microseconds = pl.Series(name, np.rint(instants * 1e6)).cast(pl.Int64, strict=False)
            return TimeColumn(name, moments.order), microseconds.cast(pl.Datetime("us"))
    if guess.kind in ("date", "number"):
        numbers = guess.settle(spelling.decimal, table.dialect.separator).parse(guess.column)
        if numbers.null_count() < len(numbers):
            return TimeColumn(name, None), numbers
    cells = column.drop_nulls()
    holds = f"it starts with {quoted(str(cells[0]))}" if len(cells) else "it is empty"
    raise InputError(
        f"--time: column {quoted(name)} holds neither dates nor numbers ({holds}); "
        "write times like 2024-03-01 09:30"
    )

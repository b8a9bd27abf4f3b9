"""Copy a table or query of a database to Parquet, so that every pass sees the same rows."""

from collections import Counter
from contextlib import closing
from datetime import date
from pathlib import Path

import polars as pl

from ad_core import report_progress
from ad_table._errors import InputError
from ad_table._io.databases import Database
from ad_table._io.databases.columns import CommonType, converted
from ad_table._io.options import TextOptions
from ad_table._io.scratch import Scratch, naming_scratch
from ad_table._io.spill import Spill
from ad_table._io.table import Table
from ad_table._io.writing import write_parquet
from ad_table._wording import counted, quoted

_FIRST_DAY, _LAST_DAY = ((day - date(1970, 1, 1)).days for day in (date.min, date.max))
_A_DAY = {"ms": 86_400 * 10**3, "us": 86_400 * 10**6, "ns": 86_400 * 10**9}


def snapshot(database: Database, options: TextOptions, scratch: Scratch) -> tuple[Path, list[str]]:
    """The copy, and notes. A column's type is settled only by its last batch, so batches wait."""
    waiting, count = Spill(scratch), 0
    types: dict[str, CommonType] = {}
    emptied: Counter[str] = Counter()
    notes: list[str] = []
    with closing(database.batches(options.table, options.query, scratch)) as batches:
        for columns in (columns for columns in batches if len(columns[0])):
            report_progress("reading the database", 0, 1)
            table = Table.from_columns([column.name for column in columns], columns)
            frame, notes = pl.DataFrame(map(_within_calendar, table.frame)), table.notes
            for column in frame:
                types.setdefault(column.name, CommonType()).add(column)
                emptied[column.name] += column.null_count() - table.frame[column.name].null_count()
            waiting.add(count, frame)
            count += 1
    if not count:
        raise InputError("it has no rows of data")
    schema = pl.Schema({name: common.dtype for name, common in types.items()})
    frames = (
        pl.DataFrame([converted(column, schema[column.name]) for column in frame])
        for number in range(count)
        for frame in waiting.pop(number)
    )
    with naming_scratch(copy := scratch.new_path()), copy.open("wb") as file:
        write_parquet(frames, schema, file)
    return copy, notes + [
        f"{quoted(name)} has {counted(cells, 'date')} beyond the years 1 to 9999, such as "
        "infinity, read and written as empty"
        for name, cells in (+emptied).items()
    ]


def _within_calendar(column: pl.Series) -> pl.Series:
    if column.dtype not in (pl.Date, pl.Datetime):
        return column
    days = column.to_physical() // _A_DAY.get(getattr(column.dtype, "time_unit", ""), 1)
    is_beyond = ~days.is_between(_FIRST_DAY, _LAST_DAY).fill_null(True)
    return column.set(is_beyond, None) if is_beyond.any() else column

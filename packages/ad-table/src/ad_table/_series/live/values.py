"""The values that a monitor watches: each column that holds numbers, whatever its type."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from ad_table._io.table import Table, is_plain
from ad_table._saved import saved
from ad_table._schema.number_format import NumberFormat, find_unit, stray_rows
from ad_table._wording import quoted, warn_of_each

_TRUTH = {"true": 1.0, "false": 0.0}


@saved("monitor values", "formats")
@dataclass
class ValueReader:
    """``formats`` has each text column in which a number has been seen, and its unit."""

    formats: dict[str, NumberFormat] = field(default_factory=dict)

    def read(self, table: Table, names: Sequence[str], decimal: str, noun: str) -> np.ndarray:
        """A matrix with NaN for what is no number. ``noun`` is "row" or "line", for warnings."""
        frame = table.frame
        values = np.full((frame.height, len(names)), np.nan)
        schema, typed = dict(zip(frame.columns, frame.dtypes, strict=True)), []
        texts: dict[NumberFormat, list[int]] = defaultdict(list)
        for at, name in enumerate(names):
            dtype = schema[name]
            if dtype.is_numeric() or dtype == pl.Boolean:
                typed.append(at)
            elif dtype == pl.Duration:
                values[:, at] = frame[name].dt.total_microseconds().to_numpy() / 1e6
            elif not is_plain(dtype) or dtype.is_temporal():
                continue
            elif format := self.formats.get(name) or self._settle(frame[name], decimal):
                texts[format].append(at)
        # Columns are converted together, since a call costs more than a short column does.
        if typed:
            values[:, typed] = frame[[names[at] for at in typed]].cast(pl.Float64).to_numpy()
        for format, places in texts.items():
            columns = [names[at] for at in places]
            cells = pl.concat([frame[name].cast(pl.String) for name in columns], rechunk=True)
            numbers = _parse(cells, format)
            values[:, places] = numbers.to_numpy().reshape(len(places), -1).T
            _warn_of_strays(table, columns, stray_rows(cells, numbers).tolist(), format, noun)
        return values

    def _settle(self, column: pl.Series, decimal: str) -> NumberFormat | None:
        cells = column.cast(pl.String).drop_nulls()
        if cells.is_empty():
            return None
        format = NumberFormat(decimal)
        if format.parse(cells.head(1)).has_nulls():
            cells = cells.unique(maintain_order=True)
            if _parse(cells, format).is_null().all():
                format = NumberFormat(decimal, *find_unit(cells.head(100)))
                if _parse(cells, format).is_null().all():
                    return None
        self.formats[column.name] = format
        return format


def _parse(cells: pl.Series, format: NumberFormat) -> pl.Series:
    numbers = format.parse(cells)
    if numbers.null_count() == cells.null_count():
        return numbers
    words = cells.str.strip_chars().str.to_lowercase()
    return numbers.fill_null(words.replace_strict(_TRUTH, default=None, return_dtype=pl.Float64))


def _warn_of_strays(
    table: Table, columns: list[str], strays: list[int], format: NumberFormat, noun: str
) -> None:
    def fault(stray: int) -> str:
        column, row = divmod(stray, table.frame.height)
        cell = str(table.frame[row, columns[column]])
        hint = "; for a decimal comma, give --decimal comma" * (
            "," in cell and format.decimal == "."
        )
        return (
            f"skipped {quoted(columns[column])} on {noun} {table.row_number(row):,}: "
            f"{quoted(cell)} is not a number{hint}"
        )

    warn_of_each(strays, fault, "cell")

"""Write a table as .xlsx through XlsxWriter. A cell is a value or text, and never a formula."""

import datetime
import functools
import math
import re
import tempfile
from collections.abc import Callable
from typing import Any, BinaryIO

import polars as pl
import xlsxwriter

from ad_core import report_progress
from ad_table._errors import InputError
from ad_table._io.table import Table
from ad_table._wording import quoted

_LONGEST_TEXT = 32_767
_EXACT_DIGITS = 15  # Excel rounds a whole number with more
_FLOAT_DIGITS = 17
_FIRST_DAY = datetime.date(1900, 3, 1)  # Excel has no earlier dates but wrong ones
_BLOCK_ROWS = 2_000
_FORMATS: dict[Any, str] = {
    pl.Date: "yyyy-mm-dd",
    pl.Datetime: "yyyy-mm-dd hh:mm:ss",
    pl.Time: "hh:mm:ss",
    pl.Duration: "[h]:mm:ss",
}


class _Exact(float):
    """XlsxWriter formats numbers to 16 digits, and some floats need 17 to come back."""

    def __format__(self, _: str) -> str:
        return repr(self).removesuffix(".0")


def write_workbook(table: Table, file: BinaryIO, decimal: str, name: str) -> None:
    # XlsxWriter spools rows to temporary files, and leaves them behind if it is interrupted.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        settings = {"constant_memory": True, "tmpdir": scratch, "use_zip64": True}
        book = xlsxwriter.Workbook(file, settings)
        sheet = _Sheet(book, name, decimal, table.dialect.is_text)
        try:
            sheet.fill(table)
            book.close()
        except xlsxwriter.exceptions.FileCreateError as error:
            raise error.args[0] from None  # the OSError that it wraps


class _Sheet:
    def __init__(self, book: Any, name: str, decimal: str, untyped: bool) -> None:
        self._sheet = book.add_worksheet(name)
        self._style = functools.cache(lambda **properties: book.add_format(properties))
        self._decimal, self._group = decimal, "." if decimal == "," else ","
        self._untyped = untyped
        point, group = re.escape(self._decimal), re.escape(self._group)
        whole = f"(0|[1-9][0-9]*|[1-9][0-9]{{0,2}}({group}[0-9]{{3}})+)"
        self._number = f"^-?{whole}({point}[0-9]+)?([eE][-+]?[0-9]{{1,2}})?$"
        self._is_number = re.compile(self._number).fullmatch

    def fill(self, table: Table) -> None:
        columns = [_fit_for_excel(column) for column in table.frame]
        writers = [self._writer(column) for column in columns]
        for position, (name, column) in enumerate(zip(table.header, columns, strict=True)):
            self._sheet.set_column(position, position, _width(name, column))
            if self._sheet.write_string(0, position, name, self._style(bold=True)):
                raise InputError(f"the column name {quoted(name)} is too long for Excel")
        frame = pl.DataFrame(columns)
        self._sheet.freeze_panes(1, 0)
        self._sheet.autofilter(0, 0, frame.height, frame.width - 1)
        for row, cells in enumerate(frame.iter_rows(), start=1):
            for position, cell in enumerate(cells):
                if cell is not None and writers[position](row, position, cell):
                    raise InputError(
                        f"column {quoted(frame.columns[position])} has over {_LONGEST_TEXT:,} "
                        f"characters in row {row:,}, more than Excel holds; write .csv or .parquet"
                    )
            if row % _BLOCK_ROWS == 0:
                report_progress("writing", row, frame.height)

    def _writer(self, column: pl.Series) -> Callable[[int, int, Any], object]:
        if column.dtype == pl.Boolean:
            return self._sheet.write_boolean
        if column.dtype.is_temporal():
            style = self._style(num_format=_FORMATS[column.dtype.base_type()])
            return functools.partial(self._sheet.write_datetime, cell_format=style)
        if column.dtype.is_numeric():
            return self._write_number
        return self._write_spelt if self._spells_numbers(column) else self._write_text

    def _write_number(self, row: int, position: int, value: float) -> object:
        if not math.isfinite(value):
            return self._write_text(row, position, str(value))
        # Without a format, Excel shows a long whole number as 1.23457E+11.
        style = self._style(num_format="0") if type(value) is int and abs(value) >= 1e11 else None
        return self._sheet.write_number(row, position, _Exact(value), style)

    def _write_text(self, row: int, position: int, text: str) -> object:
        # With Excel's own hidden apostrophe, the text stays text even after it is edited.
        style = self._style(quote_prefix=True) if text.startswith(("=", "+", "-", "@")) else None
        return self._sheet.write_string(row, position, text, style)

    def _spells_numbers(self, text: pl.Series) -> bool:
        """Whether every cell that is written in digits would look the same as a number."""
        text = text.drop_nulls()
        are_numbers = text.str.contains(self._number)
        numbers, words = text.filter(are_numbers), text.filter(~are_numbers)
        # From a source with types, text is only made of numbers where a word is among them.
        if len(numbers) <= len(words) or (words.is_empty() and not self._untyped):
            return False
        digits = numbers.str.replace_all(r"^[-0.,]+|[.,]|[eE].*", "").str.len_bytes()
        are_whole = ~numbers.str.contains(self._decimal, literal=True)
        too_long = (digits > _FLOAT_DIGITS) | (are_whole & (digits > _EXACT_DIGITS))
        # 12e3 is more likely a code than a number.
        odd = too_long | (are_whole & numbers.str.contains("[eE][0-9]"))
        return not odd.any() and not words.str.contains(r"^[-+]?[\d.,' ]*\d[\d.,' ]*$").any()

    def _write_spelt(self, row: int, position: int, text: str) -> object:
        """A number, in a format that shows it as it was given: 1,078.70 keeps its last zero."""
        if not self._is_number(text):
            return self._write_text(row, position, text)
        decimals = len(text.partition(self._decimal)[2])
        shown = ("#,##0" if self._group in text else "0") + ("." + "0" * decimals) * (decimals > 0)
        is_general = decimals > _EXACT_DIGITS or "e" in text.lower()
        value = _Exact(text.replace(self._group, "").replace(",", "."))
        style = None if is_general else self._style(num_format=shown)
        return self._sheet.write_number(row, position, value, style)


def _fit_for_excel(column: pl.Series) -> pl.Series:
    """The column, as text if Excel's numbers or dates would change one of its values."""
    dtype = column.dtype
    if dtype == pl.Float32:  # so that 0.1 does not become 0.10000000149
        return column.cast(pl.String).cast(pl.Float64)
    if dtype.is_integer() or dtype.is_decimal():
        digits = column.cast(pl.String).str.replace_all(r"^[-0.]+|\.0*$|\.", "").str.len_bytes()
        fits = not (digits > _EXACT_DIGITS).any()
    elif dtype == pl.Date:
        fits = not (column < _FIRST_DAY).any()
    elif isinstance(dtype, pl.Datetime):
        too_fine = column.dt.nanosecond() % 1_000_000 != 0
        fits = dtype.time_zone is None and not ((column.dt.date() < _FIRST_DAY) | too_fine).any()
    else:
        fits = dtype.is_float() or dtype in (pl.Boolean, pl.Time, pl.Duration)
    return column if fits else column.cast(pl.String)


def _width(name: str, column: pl.Series) -> int:
    """In characters. Excel shows #### for a date or a formatted number that does not fit."""
    if column.dtype.is_temporal() or column.dtype.is_float():
        longest = len(_FORMATS.get(column.dtype.base_type(), "0.000000000"))
    else:
        longest = int(column.cast(pl.String).str.len_chars().fill_null(0).to_numpy().max(initial=0))
    return min(max(len(name) + 2, longest) + 2, 80)

"""Read one sheet of a workbook (.xlsx, .xlsm, .xlsb, .xls or .ods) through calamine."""

import zipfile
from contextlib import suppress
from typing import Any
from xml.etree.ElementTree import ParseError

import polars as pl
import python_calamine as calamine
from xlsxwriter.utility import xl_rowcol_to_cell

from ad_table._errors import InputError
from ad_table._io import blanks, layout, sources
from ad_table._io.excel_xml import Cell, Details, details_of
from ad_table._io.mixed_cells import column_of, spell
from ad_table._io.options import TextOptions
from ad_table._io.table import Table
from ad_table._wording import counted, listed, quoted

# A sheet with fewer rows, such as a cover or a legend, cannot be the table that is meant.
_FEWEST_ROWS = 6
_MOST_UNPACKED_BYTES = 2 * 10**9
_UNREADABLE = (calamine.CalamineError, zipfile.BadZipFile, NotImplementedError)


def read_workbook(content: sources.Content, options: TextOptions) -> Table:
    notes: list[str] = []
    try:
        _check_size(content)
        with sources.opened(content) as file, calamine.load_workbook(file) as book:
            sheet = _choose_sheet(book, options.sheet, notes)
        details = _details(content, sheet.name, notes)
    except _UNREADABLE as error:
        if isinstance(error, calamine.PasswordError):
            raise InputError("it has a password; save a copy without one") from error
        raise InputError(
            f"it is damaged or is not a workbook, or it has a value far from the others ({error}); "
            "save the table again as .xlsx or CSV"
        ) from error
    rows: list[list[Any]] = sheet.to_python(False, preserve_errors=True, empty_as_none=True)
    _empty_uncalculated(rows, details.uncalculated, notes)
    if not rows:
        raise InputError(f"the sheet {quoted(sheet.name)} is empty")

    line, header = _header(rows, options.header_line, notes)
    merged = details.merged
    with suppress(calamine.MergedCellsNotSupported, calamine.MergedCellsNotLoaded):
        merged = sheet.merged_cell_ranges
    _fill_merged_cells(merged, rows, line, notes)
    columns = [_column([row[at] for row in rows[line:]]) for at in range(len(header))]
    # The margins around a table make no columns.
    filled = [at for at, column in enumerate(columns) if not blanks.is_margin(header[at], column)]
    kept = slice(min(filled, default=0), max(filled, default=0) + 1)
    frame = pl.DataFrame({str(at): column for at, column in enumerate(columns[kept])})
    columns = blanks.without_blank_rows(frame, notes).get_columns()
    return Table.from_columns(header[kept], columns, *notes)


def _check_size(content: sources.Content) -> None:
    if sources.first_bytes(content, 2) != b"PK":
        return
    with sources.opened(content) as file, zipfile.ZipFile(file) as archive:
        if sum(part.file_size for part in archive.infolist()) > _MOST_UNPACKED_BYTES:
            raise InputError(
                f"it unpacks to over {_MOST_UNPACKED_BYTES / 1e9:g} GB; save it as CSV"
            )


def _details(content: sources.Content, sheet: str, notes: list[str]) -> Details:
    if sources.first_bytes(content, 2) == b"PK":
        with sources.opened(content) as file, zipfile.ZipFile(file) as archive:
            try:
                return details_of(archive, sheet)
            except (ParseError, KeyError):  # calamine is more lenient, and has read the cells
                notes.append("could not tell whether the sheet's formulas were calculated")
    return Details([], [])


def _empty_uncalculated(rows: list[list[Any]], cells: list[Cell], notes: list[str]) -> None:
    """With a note, or an error if they are most of the sheet."""
    if not cells:
        return
    for row, column in cells:
        if row < len(rows) and column < len(rows[row]):
            rows[row][column] = None
    which = f"{counted(len(cells), 'formula')} with no stored result"
    which += f", first in cell {xl_rowcol_to_cell(*cells[0])}"
    cure = "open the workbook in a spreadsheet and save it, which calculates them"
    if len(cells) > sum(len(row) - row.count(None) for row in rows):
        raise InputError(f"it has {which}; {cure}")
    notes.append(f"left empty {which}; {cure}")


def _choose_sheet(
    book: calamine.CalamineWorkbook, wanted: str | None, notes: list[str]
) -> calamine.CalamineSheet:
    found = [s for s in book.sheets_metadata if s.typ == calamine.SheetTypeEnum.WorkSheet]
    if wanted is not None:
        for sheet in found:
            if sheet.name.strip().casefold() == wanted.strip().casefold():
                return _load(book, sheet.name)
        names = listed([sheet.name for sheet in found])
        raise InputError(f"--sheet: there is no sheet {quoted(wanted)}; choose from {names}")
    visible = [_load(book, s.name) for s in found if s.visible == calamine.SheetVisibleEnum.Visible]
    filled = [sheet for sheet in visible if sheet.height]
    tables = [sheet for sheet in filled if sheet.height >= _FEWEST_ROWS] or filled
    if not tables:
        raise InputError("it has no visible sheet with data")
    if len(tables) > 1:
        names = listed([sheet.name for sheet in tables])
        raise InputError(f"several sheets hold data ({names}); choose one with --sheet NAME")
    empty = {sheet.name for sheet in visible if not sheet.height}
    if others := [s.name for s in found if s.name != tables[0].name and s.name not in empty]:
        notes.append(
            f"read the sheet {quoted(tables[0].name)} and not {listed(others)}; "
            "--sheet overrules this"
        )
    return tables[0]


def _load(book: calamine.CalamineWorkbook, name: str) -> calamine.CalamineSheet:
    try:
        return book.get_sheet_by_name(name, load_merged_cells=True)
    except calamine.MergedCellsNotSupported:  # .ods
        return book.get_sheet_by_name(name, load_merged_cells=False)


def _header(rows: list[list[Any]], line: int | None, notes: list[str]) -> tuple[int, list[str]]:
    """The header's row number, from 1, and its names."""
    if line == 0:
        return 0, [""] * len(rows[0])
    start = next((n for n, row in enumerate(rows) if any(c is not None for c in row)), 0)
    stop = start + layout.HEAD_LINES + (line or 0)
    head = [[spell(_value(cell)) for cell in row] for row in rows[:stop]]
    records = [layout.Record(number, number, cells) for number, cells in enumerate(head, start=1)]
    line = line or layout.find_header(records[start:]).first_line
    if line > len(records) or not records[line - 1].filled:
        raise InputError(f"line {line} holds no column names; check --header-line")
    notes += layout.title_notes([" ".join(cells) for cells in head], line)
    return line, head[line - 1]


def _fill_merged_cells(
    merged: list[tuple[Cell, Cell]], rows: list[list[Any]], first_row: int, notes: list[str]
) -> None:
    """A value that is merged down a column is stored once, but belongs to each of its rows."""
    count = 0
    for (top, left), (bottom, _) in merged:
        if first_row <= top < min(bottom, len(rows)) and left < len(rows[top]):
            count += 1
            for row in rows[top + 1 : bottom + 1]:
                row[left] = rows[top][left]
    if count:
        notes.append(f"gave the value of {counted(count, 'merged cell')} to each row that it spans")


def _column(cells: list[Any]) -> pl.Series:
    kinds = set(map(type, cells))
    if str in kinds or calamine.CellError in kinds:
        cells = [_value(cell) for cell in cells]
    return column_of(cells)


def _value(cell: Any) -> Any:
    """An error is the text that the sheet shows, such as #DIV/0!."""
    if isinstance(cell, calamine.CellError):
        return cell.value
    return None if cell == "" else cell

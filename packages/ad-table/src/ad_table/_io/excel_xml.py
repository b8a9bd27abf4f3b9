"""What a sheet's XML tells and calamine does not: uncalculated formulas, and merges in .ods.

A program that writes a workbook stores a formula without its result, or with a 0 in its place.
"""

import io
import re
import zipfile
from collections.abc import Iterator
from typing import NamedTuple
from xml.etree import ElementTree

from xlsxwriter.utility import xl_cell_to_rowcol

# The end of a formula that no result follows, or a 0. It spares most sheets a second parse.
_SUSPECT = re.compile(rb"(?:f>|<[\w:]*f [^>]*/>)(?=\s*<)(?!\s*<[\w:]*v>(?!0?<))")
_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_VALUE_TYPE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}value-type"

Cell = tuple[int, int]


class Details(NamedTuple):
    """A cell is its row and column, from 0. ``merged`` has each range's first and last."""

    uncalculated: list[Cell]
    merged: list[tuple[Cell, Cell]]


def details_of(archive: zipfile.ZipFile, sheet: str) -> Details:
    """There are none in .xlsb, which always holds a result."""
    names = archive.namelist()
    if "xl/workbook.xml" in names:
        return Details(_uncalculated_in_excel(archive, sheet), [])
    return _of_open_document(archive.read("content.xml") if "content.xml" in names else b"", sheet)


def _uncalculated_in_excel(archive: zipfile.ZipFile, sheet: str) -> list[Cell]:
    book = ElementTree.fromstring(archive.read("xl/workbook.xml"))
    entry = {each.get("name"): each for each in book.iterfind(".//{*}sheet")}[sheet]
    link = next(value for key, value in entry.items() if key.endswith("}id"))
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    target = next(each.get("Target", "") for each in links if each.get("Id") == link)
    # Writers differ in the target's case, and in how much of its path they give.
    paths = [name for name in archive.namelist() if f"/{name}".lower().endswith(target.lower())]
    if not paths or not _SUSPECT.search(xml := archive.read(paths[0])):
        return []
    results = dict(_stored_results(xml))
    # A spreadsheet that has calculated the formulas no longer asks for that to be done on loading.
    asks = any(e.get("fullCalcOnLoad") in ("1", "true") for e in book.iterfind("{*}calcPr"))
    if asks and set(results.values()) <= {None, "0"}:
        return list(results)
    return [cell for cell, result in results.items() if result is None]


def _stored_results(xml: bytes) -> Iterator[tuple[Cell, str | None]]:
    """Of each formula. Empty text is a result. A row or a cell may leave out its number."""
    row = -1
    for _, element in ElementTree.iterparse(io.BytesIO(xml)):
        if element.tag.endswith("}row"):
            row, column, space = int(element.get("r", row + 2)) - 1, -1, element.tag[: -len("row")]
            for cell in element:
                name = cell.get("r", "").upper()
                column = xl_cell_to_rowcol(name)[1] if name else column + 1
                if cell.find(f"{space}f") is not None:
                    result = cell.findtext(f"{space}v")
                    is_text = cell.get("t") in ("str", "inlineStr")
                    yield (row, column), result or ("" if is_text and len(cell) > 1 else None)
            element.clear()


def _of_open_document(xml: bytes, sheet: str) -> Details:
    found = Details([], [])
    if b":formula=" not in xml and b":number-rows-spanned=" not in xml:
        return found
    for (row, column), cell in _open_document_cells(xml, sheet):
        # Empty text has no type either, but has its paragraph.
        if cell.get(f"{_TABLE}formula") and not cell.get(_VALUE_TYPE) and not len(cell):
            found.uncalculated.append((row, column))
        if (height := int(cell.get(f"{_TABLE}number-rows-spanned", 1))) > 1:
            found.merged.append(((row, column), (row + height - 1, column)))
    return found


def _open_document_cells(xml: bytes, sheet: str) -> Iterator[tuple[Cell, ElementTree.Element]]:
    row, is_chosen = 0, False
    for event, element in ElementTree.iterparse(io.BytesIO(xml), ("start", "end")):
        if event == "start" and element.tag == f"{_TABLE}table":
            row, is_chosen = 0, element.get(f"{_TABLE}name") == sheet
        elif event == "end" and element.tag == f"{_TABLE}table-row":
            column = 0
            for cell in element if is_chosen else ():
                yield (row, column), cell
                column += int(cell.get(f"{_TABLE}number-columns-repeated", 1))
            row += int(element.get(f"{_TABLE}number-rows-repeated", 1))
            element.clear()

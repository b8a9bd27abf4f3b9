"""The lines of the file that ``--feedback`` reads. The page's script only adds yes or no."""

import csv
import io
from dataclasses import replace

from ad_cli.report.listings import Listing
from ad_cli.report.rows_to_review import Selection
from ad_table import Result

HEADER = "row,fingerprint,kind,column,value,verdict"


def of_rows(listing: Listing, result: Result, selection: Selection) -> Listing:
    each = zip(selection.suspects, result.fingerprints(selection.positions), strict=True)
    return _with_lines(listing, [_line(str(row.row), mark, "", "") for row, mark in each])


def of_problems(listing: Listing, selection: Selection) -> Listing:
    each = selection.problems.select("kind", "column").iter_rows()
    return _with_lines(listing, [_line("", "", kind, column or "") for kind, column in each])


def _with_lines(listing: Listing, lines: list[str]) -> Listing:
    rows = [replace(row, verdict=line) for row, line in zip(listing.rows, lines, strict=True)]
    return replace(listing, rows=rows)


def _line(*cells: str) -> str:
    """An apostrophe keeps a spreadsheet from running a name as a formula; the reader drops it.

    >>> print(_line("", "", "rare", "=A1,b"))
    ,,rare,"'=A1,b",,
    """
    guarded = [f"'{cell}" if cell.startswith(tuple("=+-@")) else cell for cell in cells]
    text = io.StringIO()
    csv.writer(text).writerow([*guarded, "", ""])
    return text.getvalue().removesuffix("\r\n")

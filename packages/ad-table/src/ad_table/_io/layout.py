"""Find the separator and the header among the first lines of a text file or a sheet."""

import csv
import re
import statistics
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from ad_table._errors import InputError
from ad_table._io.blanks import GAP_WORDS
from ad_table._wording import quoted

HEAD_LINES = 200
# On a tie the earlier wins: commas turn up inside values far more often than tabs do.
_SEPARATORS = "\t;|,"
_NUMBER_OR_DATE = re.compile(r"([A-Z]{3} )?[\W\d]*\d[\W\d]*([eET][\W\d]+)?[^\W\d]{0,8}")
_LONGEST_NUMBER = 60  # the pattern's time is quadratic in the length
_LONGEST_PREAMBLE = 30


@dataclass(frozen=True)
class Record:
    """One row of a text file. A quoted line break makes it span several lines."""

    first_line: int
    last_line: int
    cells: list[str]

    @cached_property
    def filled(self) -> int:
        return sum(1 for cell in self.cells if cell.strip())


@dataclass(frozen=True)
class Layout:
    separator: str
    header: list[str]
    header_line: int  # 0 if there is none
    lines_before_data: int
    spaced: bool  # a space follows each separator


def records(
    lines: Iterable[str],
    separator: str,
    *,
    spaced: bool = False,
    strict: bool = False,
    lines_above: int = 0,
) -> Iterator[Record]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=spaced, strict=strict)
    line = lines_above + 1
    try:
        for cells in reader:
            yield Record(line, lines_above + reader.line_num, cells)
            line = lines_above + reader.line_num + 1
    except csv.Error as error:
        if "field limit" in str(error):
            raise InputError(
                f"the row on line {line} has a quote that is never closed, or a value of over "
                f"{csv.field_size_limit():,} characters; close or shorten it"
            ) from error
        raise InputError(
            f"the row on line {line} has a quote that is not closed where its value ends "
            f'({error}); close it, and write a quote inside a value as ""'
        ) from error


def find_layout(head: list[str], separator: str | None, header_line: int | None) -> Layout:
    """Work out from the file's first lines whatever the user did not give."""
    separator = separator or _find_separator(head[max((header_line or 0) - 1, 0) :])
    rows = list(records(head, separator, spaced=True))
    if header_line == 0:
        return Layout(separator, [""] * max(len(row.cells) for row in rows), 0, 0, False)
    header_line = header_line or find_header(rows).first_line
    lines = head[header_line - 1 :]
    header = next(records(lines, separator), None)
    if header is None or not header.filled:
        raise InputError(f"line {header_line} holds no column names; check --header-line")
    spaced = len(header.cells) > 1 and all(cell.startswith(" ") for cell in header.cells[1:])
    if spaced:
        header = next(records(lines, separator, spaced=True))
    return Layout(separator, header.cells, header_line, header_line - 1 + header.last_line, spaced)


def title_notes(head: list[str], header_line: int) -> list[str]:
    """A note if there is text above the header."""
    skipped = [line for line in head[: max(header_line - 1, 0)] if line.strip()]
    return [
        f"took line {header_line} for the header and skipped the text above it, from "
        f"{quoted(line)}; --header-line overrules this"
        for line in skipped[:1]
    ]


def _find_separator(head: list[str]) -> str:
    def agreeing_rows(separator: str) -> int:
        try:
            rows = [row for row in records(head, separator, spaced=True) if row.filled]
        except InputError:  # under a wrong separator, quotes need not pair up
            return 0
        widths = Counter(len(row.cells) for row in rows if len(row.cells) > 1)
        return max(widths.values()) if 2 * widths.total() > len(rows) else 0

    counts = {separator: agreeing_rows(separator) for separator in _SEPARATORS}
    return max(counts, key=counts.__getitem__) if any(counts.values()) else ","


def find_header(rows: list[Record]) -> Record:
    """The fullest row of words above the data, so not a title, group names or units."""
    usual = statistics.median([row.filled for row in rows if row.filled] or [0])
    if not usual:
        raise InputError("it holds separators but no values")
    full = [row for row in rows if row.filled > usual / 2]
    first_data = next((row for row in full if _has_numbers(row)), None)
    if first_data is None:
        return full[0]

    # A blank line ends a title, so only the last block of words can hold the header.
    above = [row for row in rows if row.first_line < first_data.first_line]
    while above and not above[-1].filled:
        above.pop()
    last_blank = max((row.first_line for row in above if not row.filled), default=0)
    block = [row for row in above if row.first_line > last_blank]
    header = max(block, key=lambda row: row.filled, default=None)
    if header is not None and len(header.cells) < usual:
        # Too short to name every column: a title, unless no other row could be the header.
        header = None if _names_columns(first_data, full) else header
    elif header is not None and header.filled <= usual / 2 and _names_columns(first_data, full):
        header = None
    if header is None:
        header = first_data
        if not _names_columns(header, full):
            raise InputError(
                f"line {header.first_line} looks like data, not column names; give --header-line 0 "
                f"if there is no header, or --header-line {header.first_line} if this is it"
            )
    _refuse_second_header(rows, header)
    return header


def _has_numbers(row: Record) -> bool:
    return any(_is_number(cell) for cell in row.cells)


def _is_number(cell: str) -> bool:
    cell = cell.strip()
    return len(cell) <= _LONGEST_NUMBER and _NUMBER_OR_DATE.fullmatch(cell) is not None


def _names_columns(row: Record, full: list[Record]) -> bool:
    """Whether a row that holds numbers is a header all the same: "id,2023,2024" or "0,1,2"."""
    numbers = [cell.strip() for cell in row.cells if _is_number(cell)]
    if (
        len(numbers) > 1
        and all(number.isdecimal() and len(number) <= 4 for number in numbers)
        and all(int(b) - int(a) == 1 for a, b in pairwise(numbers))
    ):
        return True
    below = [other.cells for other in full if other.first_line > row.first_line][:20]
    for position, cell in enumerate(row.cells):
        column = [cells[position] for cells in below if position < len(cells)]
        units = [_letters(other) for other in column if _is_number(other)]
        is_word = cell.strip().lower() not in GAP_WORDS and _letters(cell) not in ("", *units)
        if is_word and 2 * len(units) > len(below):
            return True
    return False


def _letters(cell: str) -> str:
    """The "kg" of "1.5e3 kg"."""
    return re.sub(r"(?<=\d)[eE][-+]?\d|[\W\d]", "", cell)


def _refuse_second_header(rows: list[Record], header: Record) -> None:
    """Export details can be as wide as a narrow table, and then look like its first rows."""
    for before, row in pairwise(rows[:_LONGEST_PREAMBLE]):
        if (
            before.first_line > header.first_line
            and not before.filled
            and row.filled >= max(header.filled, 2)
            and row.cells != header.cells
            and not any(_is_number(c) or c.strip().lower() in GAP_WORDS for c in row.cells)
        ):
            raise InputError(
                f"the column names could be on line {header.first_line} or on line "
                f"{row.first_line} ({quoted(' '.join(row.cells))}); say which with --header-line"
            )

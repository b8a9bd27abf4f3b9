"""Read JSON Lines: one object per row. One JSON array of objects is read too.

The standard library parses it. polars' reader is faster, but it refuses a column of mixed types,
rounds long whole numbers beside fractions, and names no line when it fails.
"""

import json
from collections.abc import Iterator
from typing import Any, TextIO

from ad_table._errors import InputError
from ad_table._io.options import TextOptions
from ad_table._io.records import flat, table_of, without_repeats
from ad_table._io.sources import Content
from ad_table._io.table import Table


def read_json_lines(content: Content, options: TextOptions) -> Table:
    with options.open_text(content) as stream:
        return table_of(_rows(stream))


def parse_row(line: str) -> dict[str, Any]:
    """It raises ValueError or RecursionError if the line is not one object."""
    return _as_row(_decode(line))


def _as_row(row: Any) -> dict[str, Any]:
    if not isinstance(row, dict):
        raise InputError("a row is not an object")
    return flat(row)


def _rows(stream: TextIO) -> Iterator[dict[str, Any]]:
    started = False
    for number, line in enumerate(stream, start=1):
        line = line.strip("\ufeff \t\r\n")
        if not line:
            continue
        try:
            is_array = not started and line.startswith("[")
            rows = _decode(line + "\n" + stream.read()) if is_array else [_decode(line)]
            yield from map(_as_row, rows)
        except (ValueError, RecursionError) as error:
            if "\0" in line:
                raise UnicodeError("UTF-16 without its mark, or not text") from error
            cause = "nested too deeply" if isinstance(error, RecursionError) else str(error)
            raise InputError(
                f"line {number + getattr(error, 'lineno', 1) - 1} cannot be read as JSON Lines "
                f'({getattr(error, "msg", cause)}); write each row on one line, as {{"a": 1}}'
            ) from error
        started = True


_decode = json.JSONDecoder(object_pairs_hook=without_repeats).decode

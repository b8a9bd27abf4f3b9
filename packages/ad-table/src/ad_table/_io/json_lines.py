"""Read JSON Lines: one object per row. One JSON array of objects is read too.

The standard library parses it. polars' reader is faster, but it refuses a column of mixed types,
rounds long whole numbers beside fractions, and names no line when it fails.
"""

import json
from collections.abc import Iterator
from itertools import chain, islice, pairwise
from typing import Any, TextIO

import polars as pl

from ad_table._errors import InputError
from ad_table._io.mixed_cells import column_of
from ad_table._io.options import TextOptions
from ad_table._io.sources import Content
from ad_table._io.table import MOST_COLUMNS, Table
from ad_table._wording import quoted

_BATCH_ROWS = 20_000


def read_json_lines(content: Content, options: TextOptions) -> Table:
    parts: dict[str, list[pl.Series]] = {}
    height = 0
    with options.open_text(content) as stream:
        rows = _rows(stream)
        while batch := list(islice(rows, _BATCH_ROWS)):
            new = [key for key in dict.fromkeys(chain.from_iterable(batch)) if key not in parts]
            if len(parts) + len(new) > MOST_COLUMNS:
                raise InputError(f"it has over {MOST_COLUMNS:,} different keys, too many columns")
            gaps = pl.repeat(None, height, eager=True)
            parts |= {key: [gaps] for key in new}
            try:
                for key, series in parts.items():
                    key.encode()  # a name can hold the same fault as a value
                    series.append(column_of([row.get(key) for row in batch]))
            except UnicodeError as error:
                raise InputError(
                    f"key {quoted(ascii(key)[1:-1])} holds half of a \\u escape pair; mend it"
                ) from error
            height += len(batch)
    return Table.from_columns(list(parts), [_joined(series) for series in parts.values()])


def parse_row(line: str) -> dict[str, Any]:
    """It raises ValueError or RecursionError if the line is not one object."""
    return _as_row(_decode(line))


def _as_row(row: Any) -> dict[str, Any]:
    if not isinstance(row, dict):
        raise InputError("a row is not an object")
    return _flat(row) if dict in map(type, row.values()) else row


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


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    row = dict(pairs)
    if len(row) < len(pairs):
        keys = sorted(key for key, _ in pairs)
        repeated = next(a for a, b in pairwise(keys) if a == b)
        raise InputError(f"the key {quoted(repeated)} is given twice")
    return row


_decode = json.JSONDecoder(object_pairs_hook=_without_repeats).decode


def _flat(row: dict[str, Any]) -> dict[str, Any]:
    """
    >>> _flat({"id": 1, "card": {"limit": 500}})
    {'id': 1, 'card.limit': 500}
    """
    pairs = []
    for key, value in row.items():
        if isinstance(value, dict):
            pairs += [(f"{key}.{inner}", cell) for inner, cell in _flat(value).items()]
        else:
            pairs.append((key, value))
    return _without_repeats(pairs)


def _joined(batches: list[pl.Series]) -> pl.Series:
    types = {batch.dtype for batch in batches} - {pl.Null()}
    if len(types) == 1:
        (dtype,) = types
        return pl.concat([batch.cast(dtype) for batch in batches])
    return column_of([cell for batch in batches for cell in batch.to_list()])

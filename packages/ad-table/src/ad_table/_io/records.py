"""A table from rows that are each a dict, as JSON or a program gives them."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from itertools import chain, islice, pairwise
from typing import Any

import numpy as np
import polars as pl

from ad_table._errors import InputError
from ad_table._io.mixed_cells import column_of
from ad_table._io.table import MOST_COLUMNS, Table
from ad_table._wording import quoted

_BATCH_ROWS = 20_000
_AS_THEY_ARE = frozenset((str, int, bool, type(None), date, time, timedelta, list, dict))


def are_records(source: Any) -> bool:
    return isinstance(source, list | tuple) and bool(source) and isinstance(source[0], Mapping)


def from_records(records: Sequence[Any]) -> Table:
    """A key that a record lacks is a gap."""
    return table_of(map(plain_record, records))


def plain_record(record: Any) -> dict[str, Any]:
    """With text for keys, no nested dict, and only cells of the types that ``column_of`` takes."""
    if not isinstance(record, Mapping):
        raise InputError(f"one of the rows is a {type(record).__name__}, and not a dict")
    return flat({str(key): _plain(cell) for key, cell in record.items()})


def _plain(cell: Any) -> Any:
    """
    >>> [_plain(cell) for cell in (np.float32(0.5), np.nan, Decimal("2.5"), np.arange(2))]
    [0.5, None, 2.5, [0, 1]]
    """
    if type(cell) in _AS_THEY_ARE:
        return plain_record(cell) if type(cell) is dict else cell
    if isinstance(cell, float | Decimal):
        return float(cell) if cell == cell else None
    if isinstance(cell, datetime):
        if cell != cell:  # pandas' NaT
            return None
        # One column cannot hold several zones, but as text each time keeps its own.
        return cell.isoformat() if cell.tzinfo else datetime.combine(cell.date(), cell.time())
    if isinstance(cell, np.datetime64 | np.timedelta64):
        return cell.astype(f"{cell.dtype.kind}8[us]").item()
    if isinstance(cell, np.generic | np.ndarray):
        return _plain(cell.tolist())
    if isinstance(cell, timedelta):
        return timedelta(seconds=cell.total_seconds())
    if isinstance(cell, Mapping | tuple):
        return list(cell) if isinstance(cell, tuple) else plain_record(cell)
    return None if cell is getattr(sys.modules.get("pandas"), "NA", None) else str(cell)


def table_of(rows: Iterator[dict[str, Any]], decimals: Mapping[str, str] | None = None) -> Table:
    """The rows are plain and flat. ``decimals`` has the columns whose decimal mark is settled."""
    mark = (decimals or {}).get
    parts: dict[str, list[pl.Series]] = {}
    height = 0
    while batch := list(islice(rows, _BATCH_ROWS)):
        new = [key for key in dict.fromkeys(chain.from_iterable(batch)) if key not in parts]
        if len(parts) + len(new) > MOST_COLUMNS:
            raise InputError(f"it has over {MOST_COLUMNS:,} different keys, too many columns")
        gaps = pl.repeat(None, height, eager=True)
        parts |= {key: [gaps] for key in new}
        try:
            for key, series in parts.items():
                key.encode()  # a name can hold the same fault as a value
                series.append(column_of([row.get(key) for row in batch], mark(key)))
        except UnicodeError as error:
            raise InputError(
                f"key {quoted(ascii(key)[1:-1])} holds half of a \\u escape pair; mend it"
            ) from error
        height += len(batch)
    return Table.from_columns(list(parts), [_joined(parts[key], mark(key)) for key in parts])


def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    row = dict(pairs)
    if len(row) < len(pairs):
        keys = sorted(key for key, _ in pairs)
        repeated = next(a for a, b in pairwise(keys) if a == b)
        raise InputError(f"the key {quoted(repeated)} is given twice")
    return row


def flat(row: dict[str, Any]) -> dict[str, Any]:
    """
    >>> flat({"id": 1, "card": {"limit": 500}})
    {'id': 1, 'card.limit': 500}
    """
    if dict not in map(type, row.values()):
        return row
    pairs = []
    for key, value in row.items():
        if isinstance(value, dict):
            pairs += [(f"{key}.{inner}", cell) for inner, cell in flat(value).items()]
        else:
            pairs.append((key, value))
    return without_repeats(pairs)


def _joined(batches: list[pl.Series], decimal: str | None) -> pl.Series:
    types = {batch.dtype for batch in batches} - {pl.Null()}
    if len(types) == 1:
        (dtype,) = types
        return pl.concat([batch.cast(dtype) for batch in batches])
    return column_of([cell for batch in batches for cell in batch.to_list()], decimal)

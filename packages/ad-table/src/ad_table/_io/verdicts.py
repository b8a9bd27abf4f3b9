"""Read a reviewer's verdicts: on rows, on single findings, and on whole problems."""

import os
from dataclasses import dataclass
from typing import Any

import polars as pl

from ad_table._errors import InputError
from ad_table._io import frames, reading
from ad_table._io.fingerprints import cell_keys, own_columns
from ad_table._io.options import TextOptions
from ad_table._io.places import Place, place_of
from ad_table._io.result_columns import RESULT_COLUMNS
from ad_table._io.table import Table
from ad_table._wording import listed, quoted

_REAL = ("yes", "y", "true", "1", "real")
_FINE = ("no", "n", "false", "0", "fine")


class _Utf8(TextOptions):
    def not_text(self) -> InputError:
        return InputError("it is not UTF-8 text; save it as CSV UTF-8, or as a workbook")


@dataclass(frozen=True)
class Verdicts:
    """The lines that have a verdict.

    ``lines`` has the columns line (from 1, below the header), real, row, id, fingerprint, kind,
    column and value, which are null where the file does not say. ``cells`` has the same lines, in
    the columns that the file shares with the input. If it ``has_every_row`` of the input, a line's
    number is likely that of its row.
    """

    name: str
    lines: pl.DataFrame
    cells: Table
    has_every_row: bool


def sources_of(feedback: Any) -> list[Any]:
    """The paths and frames of ``feedback=``, which may be one or a list."""
    given = feedback if isinstance(feedback, list | tuple) else [feedback]
    return [
        place_of(each) if isinstance(each, str | os.PathLike) else each
        for each in given
        if each is not None
    ]


def read_verdicts(source: Any, like: Table, rows: int) -> Verdicts:
    """``like`` has the input's columns, and ``rows`` is its length."""
    try:
        if not isinstance(source, Place):
            table = frames.read_frame(source) if len(source) else frames.from_polars(_NONE)
            return _parsed(table, like, rows)
        with reading.naming(source):
            table = reading.read_content(source.read_bytes(), source, _Utf8())
            return _parsed(table, like, rows)
    except InputError as error:
        raise InputError(f"--feedback: {error}") from error


_NONE = pl.DataFrame(schema=dict.fromkeys(("row", "verdict"), pl.String))


def _parsed(table: Table, like: Table, rows: int) -> Verdicts:
    if not (found := table.matches("verdict")):
        raise InputError('it has no column "verdict"; add one, with yes, no or blank in it')
    answers = cell_keys(table.frame[found[-1]].cast(pl.String))  # the input may have one too
    if len(odd := answers.filter(~answers.is_in([*_REAL, *_FINE, ""]))):
        words = listed(odd.unique(maintain_order=True).to_list(), 3)
        raise InputError(f"a verdict is yes (real), no (fine) or blank, not {words}")
    given = (answers != "").arg_true()
    height, table = table.frame.height, table.without(found[-1:]).take(given.to_numpy())

    def has(*names: str) -> bool:
        return all(table.matches(name) for name in names)

    # The input may have columns that are called like ours, and its scored output has those too.
    is_scored = any(has(name) for name in RESULT_COLUMNS)
    is_ours = not is_scored and (has("fingerprint") or has("kind", "column"))
    ours = ["row", "fingerprint", "kind", "column", "value"] if is_ours else []
    ours += [name for name in ("row", "id") if not like.matches(name)]
    shared = [n for n in own_columns(like) if has(n) and n.casefold() not in ours]
    if is_ours:  # the rest of a findings file says nothing about the row
        shared = [
            n for n in shared if n.casefold() not in ("expected", "score", "flagged", "message")
        ]
    if not shared and not any(has(name) for name in ours):
        raise InputError('it does not say which rows are meant; add a column "row" or "id"')

    def text(name: str) -> pl.Series:
        column = table.text(name) if name in ours else None
        if column is None:
            return pl.repeat(None, len(given), dtype=pl.String, eager=True)
        # An apostrophe is how a file keeps a spreadsheet from running a cell as a formula.
        return column.str.strip_chars().str.replace(r"^'([=+@-])", "${1}").replace("", None)

    numbers = cell_keys(text("row")).replace("", None)
    row = numbers.cast(pl.Int64, strict=False)
    if len(odd := numbers.filter(row.is_null()).drop_nulls()):
        raise InputError(f'the column "row" takes a row\'s number, not {quoted(odd[0])}')
    lines = pl.DataFrame(
        {"line": given.cast(pl.Int64) + 1, "real": answers.gather(given).is_in(_REAL), "row": row}
        | {name: text(name) for name in ("id", "fingerprint", "kind", "column", "value")}
    ).with_columns(pl.col("kind").str.to_lowercase())
    columns = [table.frame[table.matches(name)[0]] for name in shared]
    return Verdicts(table.name, lines, Table.from_columns(shared, columns), height == rows)

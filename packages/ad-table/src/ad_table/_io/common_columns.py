"""The pieces of an input must have the same columns. Their order and precision may differ."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import polars as pl

from ad_table._errors import InputError
from ad_table._io.table import FRAME_INDEX, Table
from ad_table._wording import listed, quoted

_TEXT = (pl.String, pl.Categorical, pl.Enum)


def common_columns(pieces: Sequence[tuple[str, Table]]) -> Table:
    """A table without rows that has the columns of all the pieces.

    Each has its name, and a row of its first values, with a gap where it showed none.
    """
    first_name, like = pieces[0]
    for name, other in pieces[1:]:
        if other.frame.schema == like.frame.schema and not any(like.frame.null_count().row(0)):
            continue
        _check_names(name, other, first_name, like)
        header = dict(zip(other.frame.columns, other.header, strict=True))
        header |= dict(zip(like.frame.columns, like.header, strict=True))
        columns = {column.name: column for column in like.frame}
        for column in other.frame:
            usual = columns.get(column.name, column)
            dtype = _common_type(column.dtype, usual.dtype)
            if dtype is None and not (column.is_null().all() or usual.is_null().all()):
                how = f"its {quoted(column.name)} holds {column.dtype}, not {usual.dtype}"
                raise _differing(name, first_name, how)
            shown = column if usual.is_null().all() else usual
            columns[column.name] = shown if dtype is None else shown.cast(dtype, strict=False)
        dialect = replace(like.dialect, fields=like.dialect.fields | other.dialect.fields)
        like = Table(pl.DataFrame(columns), [header[name] for name in columns], dialect)
    return Table(like.frame.clear(), like.header, like.dialect)


def _check_names(name: str, table: Table, first_name: str, first: Table) -> None:
    lacking = [column for column in _needed(first) if column not in table.frame]
    extra = [column for column in _needed(table) if column not in first.frame]
    how = [f"{verb} {listed(own)}" for verb, own in (("lacks", lacking), ("has", extra)) if own]
    if how:
        raise _differing(name, first_name, f"it {' and '.join(how)}")


def _needed(table: Table) -> list[str]:
    """pandas saves its index only at times, and an empty last column without a name is dropped."""
    table = table.without(table.dialect.fields)
    named = len(table.header)
    while any(table.header) and named and not table.header[named - 1].strip():
        named -= 1
    return [name for name in table.frame.columns[:named] if not FRAME_INDEX.fullmatch(name)]


def _common_type(*types: pl.DataType) -> pl.DataType | None:
    given, usual = types
    if given == usual or pl.Null in types:
        return given if usual == pl.Null else usual
    if all(dtype in _TEXT for dtype in types):
        return pl.String()
    if isinstance(given, pl.Datetime) and isinstance(usual, pl.Datetime):
        if (given.time_zone is None) != (usual.time_zone is None):
            return None
        finer = max(given.time_unit, usual.time_unit, key=("ms", "us", "ns").index)
        return pl.Datetime(finer, usual.time_zone)
    if all(dtype.is_numeric() for dtype in types) or all(dtype.is_nested() for dtype in types):
        with suppress(pl.exceptions.PolarsError):
            frames = [pl.DataFrame(schema={"": dtype}) for dtype in types]
            return pl.concat(frames, how="vertical_relaxed").dtypes[0]
    return None


def _differing(name: str, others: str, how: str) -> InputError:
    return InputError(f"{name} has other columns than {others}: {how}; mend it, or leave it out")


def conformed(name: str, frame: pl.DataFrame, like: Table) -> pl.DataFrame:
    """With the common order and types, as long as no value changes."""
    if frame.schema == like.frame.schema:
        return frame
    return pl.DataFrame([_conformed(name, frame, wanted) for wanted in like.frame])


def _conformed(name: str, frame: pl.DataFrame, wanted: pl.Series) -> pl.Series:
    given = frame.get_column(wanted.name, default=None)
    if given is None or given.is_null().all():
        return wanted.clear(frame.height)
    if _common_type(given.dtype, wanted.dtype) is None:
        how = f"its {quoted(given.name)} holds {given.dtype}, not {wanted.dtype}"
        raise _differing(name, "the other files", how)
    column = given.cast(wanted.dtype, strict=False)
    if not (given.dtype.is_nested() or column.cast(given.dtype, strict=False).equals(given)):
        raise InputError(
            f"{name}: column {quoted(given.name)} holds {given.dtype} values that would change "
            f"as the {wanted.dtype} of the other files; give it one type in all of them"
        )
    return column


def first_values(table: Table) -> Table:
    rows = [column.drop_nulls().head(1) for column in table.frame]
    frame = pl.DataFrame([row if len(row) else row.clear(1) for row in rows])
    return replace(table, frame=frame).detached()

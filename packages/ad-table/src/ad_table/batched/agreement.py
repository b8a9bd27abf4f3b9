"""The pieces of an input must have the same columns. Their order and precision may differ."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from ad_table.errors import InputError
from ad_table.table import Table
from ad_table.wording import listed, quoted

_TEXT = (pl.String, pl.Categorical, pl.Enum)


def common_columns(pieces: Sequence[tuple[str, Table]]) -> Table:
    """A table without rows that has the columns of all the named pieces."""
    first_name, like = pieces[0]
    for name, other in pieces[1:]:
        if other.frame.schema == like.frame.schema:
            continue
        # A last column without a name is dropped from a piece in which it is empty.
        wider, narrower = sorted((like, other), key=lambda table: -table.frame.width)
        width = narrower.frame.width
        if wider.header[:width] == narrower.header and not "".join(wider.header[width:]).strip():
            like, other = wider, narrower
        else:
            _check_names(name, other, first_name, like)
        types = {
            column.name: _common_type(name, column, first_name, like.frame.schema[column.name])
            for column in other.frame
        }
        like = replace(like, frame=pl.DataFrame(schema={**like.frame.schema, **types}))
    return Table(like.frame, like.header, like.dialect)


def _check_names(name: str, table: Table, first_name: str, first: Table) -> None:
    ours, theirs = table.frame.columns, first.frame.columns
    lacking, extra = [c for c in theirs if c not in ours], [c for c in ours if c not in theirs]
    differences = [f"lacks {listed(lacking)}"] * bool(lacking) + [f"has {listed(extra)}"] * bool(
        extra
    )
    if differences:
        raise InputError(
            f"{name} has other columns than {first_name}: it {' and '.join(differences)}; "
            "mend it, or leave it out"
        )


def _common_type(name: str, column: pl.Series, first_name: str, usual: pl.DataType) -> pl.DataType:
    types = (column.dtype, usual)
    if column.dtype == usual or pl.Null in types:
        return column.dtype if usual == pl.Null else usual
    if all(dtype in _TEXT for dtype in types):
        return pl.String()
    if all(dtype.is_numeric() for dtype in types) or (
        all(dtype == pl.Datetime for dtype in types)
        and len({getattr(dtype, "time_zone", None) for dtype in types}) == 1
    ):
        frames = [pl.DataFrame(schema={"": dtype}) for dtype in types]
        return pl.concat(frames, how="vertical_relaxed").dtypes[0]
    raise InputError(
        f"{name} has other columns than {first_name}: its {quoted(column.name)} holds "
        f"{column.dtype}, not {usual}; mend it, or leave it out"
    )


def conformed(name: str, frame: pl.DataFrame, like: Table) -> pl.DataFrame:
    """With the common order and types, as long as no value changes."""
    if frame.schema == like.frame.schema:
        return frame
    columns = []
    for wanted in like.frame:
        given = frame.get_column(wanted.name, default=None)
        if given is None or given.dtype == pl.Null:
            columns.append(wanted.clear(frame.height))
            continue
        columns.append(given.cast(wanted.dtype, strict=False))
        if given.dtype != wanted.dtype and not columns[-1].cast(given.dtype, strict=False).equals(
            given
        ):
            raise InputError(
                f"{name}: column {quoted(given.name)} holds {given.dtype} values that would change "
                f"as the {wanted.dtype} of the other files; give it one type in all of them"
            )
    return pl.DataFrame(columns)

"""What every reader returns: the user's values, untouched, and how they were spelt."""

import difflib
import re
import unicodedata
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from ad_table._errors import InputError
from ad_table._wording import listed, quoted

# As many as a spreadsheet has. The default detectors need a square matrix of this width.
MOST_COLUMNS = 16_384
# polars would take such a name for a choice of columns, so it is put in brackets.
_PATTERN = re.compile(r"^(\*|\^.*\$)$")
#: What pandas and Dask call an index that has no name, when they save it or read it back.
FRAME_INDEX = re.compile(r"__null_dask_index__|__index_level_\d+__|Unnamed: 0")


@dataclass(frozen=True)
class Dialect:
    """How a text file was written. Output follows it, so it opens where the input did."""

    separator: str = ","
    byte_order_mark: bool = False
    is_text: bool = False  # so its numbers have no type, only a spelling
    fields: frozenset[str] = frozenset()  # the columns that were added for the fields of structs
    # The given types of the times that are held as text, for their zone is one such as +05:30.
    offset_types: tuple[tuple[str, Any], ...] = ()


@dataclass
class Table:
    """Rows as given. Columns of a text file are text; other sources keep their types.

    ``frame`` has unique, trimmed names. ``header`` has the names as given, which may repeat or
    be empty. ``notes`` tells of anything that the reader passed over or mended.
    ``positions`` are the rows' places in the input, from 0, if they are only some of its rows.
    """

    frame: pl.DataFrame
    header: list[str]
    dialect: Dialect = field(default_factory=Dialect)
    notes: list[str] = field(default_factory=list)
    pandas_frame: Any = None  # the user's own, to hand back with its index and types
    name: str = "data frame"  # of the source, for people
    positions: np.ndarray | None = None

    @classmethod
    def from_columns(cls, header: list[str], columns: list[pl.Series], *notes: str) -> "Table":
        frame = pl.DataFrame([column.alias(str(at)) for at, column in enumerate(columns)])
        return cls.from_frame(header, frame, *notes)

    @classmethod
    def from_frame(cls, header: list[str], frame: pl.DataFrame, *notes: str) -> "Table":
        """It renames the columns of ``frame``."""
        check_width(len(header))
        frame.columns = names = unique_names(header)
        renamed = [
            f"the name {quoted(given)} is used again: that column is called {quoted(name)} here"
            for given, name in zip(header, names, strict=True)
            if given.strip() not in ("", name) and not _PATTERN.match(given.strip())
        ]
        return cls(frame, list(header), notes=[*notes, *renamed])

    @property
    def input_rows(self) -> np.ndarray:
        """``positions``, also if it has all the rows."""
        return np.arange(self.frame.height) if self.positions is None else self.positions

    def take(self, rows: np.ndarray) -> "Table":
        positions = rows if self.positions is None else self.positions[rows]
        return replace(self, frame=self.frame[rows], pandas_frame=None, positions=positions)

    def detached(self) -> "Table":
        """A copy. Text that is sliced or gathered keeps the whole table's buffers in memory."""
        # Objects cannot be copied so. They come only in a frame that is in memory anyway.
        frame = self.frame
        if pl.Object not in frame.dtypes:
            frame = pl.DataFrame.deserialize(frame.serialize())
        return replace(self, frame=frame, pandas_frame=None)

    def without(self, names: Collection[str]) -> "Table":
        header = [
            h for h, name in zip(self.header, self.frame.columns, strict=True) if name not in names
        ]
        return replace(self, frame=self.frame.drop(names), header=header) if names else self

    def as_given(self) -> "Table":
        """With the input's types, and without the columns that were made of struct fields."""
        frame = self.frame
        for name, dtype in (t for t in self.dialect.offset_types if t[0] in frame):
            import pyarrow  # slow to load. polars does not cast to such a zone

            times = frame[name].str.to_datetime("%+", time_unit=dtype.time_unit).to_arrow()
            zoned = times.cast(pyarrow.timestamp(dtype.time_unit, dtype.time_zone))
            frame = frame.with_columns(pl.Series(name, zoned))
        return replace(self, frame=frame).without(self.dialect.fields)

    def flat(self) -> "Table":
        """With the fields of its structs, and not the structs."""
        return self.without([column.name for column in self.frame if column.dtype == pl.Struct])

    def text(self, name: str) -> pl.Series | None:
        """A column's cells as text, or None if there is no such column of plain values."""
        columns = [self.frame.get_column(found) for found in self.matches(name)]
        if not columns or not is_plain(columns[0].dtype):
            return None
        column = columns[0]
        return column.dt.to_string() if column.dtype == pl.Duration else column.cast(pl.String)

    def row_number(self, row: int) -> int:
        """As people count the input's rows."""
        return 1 + int(row if self.positions is None else self.positions[row])

    def matches(self, name: str) -> list[str]:
        """The columns that a user means by ``name``: several, if the header repeats it."""
        return list(self._names.get(name.strip()) or self._folded_names.get(_folded(name), {}))

    @cached_property
    def _names(self) -> dict[str, dict[str, None]]:
        return self._columns_under(str.strip)

    @cached_property
    def _folded_names(self) -> dict[str, dict[str, None]]:
        return self._columns_under(_folded)

    def _columns_under(self, spelling: Callable[[str], str]) -> dict[str, dict[str, None]]:
        columns: dict[str, dict[str, None]] = {}
        for column, given in zip(self.frame.columns, self.header, strict=True):
            for name in (column, given):
                columns.setdefault(spelling(name), {})[column] = None
        return columns

    def find(self, name: str, option: str) -> list[str]:
        """Like ``matches``, but a name that matches nothing is an error about ``option``."""
        if found := self.matches(name):
            return found
        columns = self.frame.columns
        close = difflib.get_close_matches(name, columns, n=1)
        hint = f"did you mean {quoted(close[0])}?" if close else f"choose from {listed(columns)}"
        if all(self.matches(part) for part in name.split(",")):
            hint = "name one column each time that you give the option"
        raise InputError(f"{option}: there is no column {quoted(name)}; {hint}")


def is_plain(dtype: pl.DataType) -> bool:
    """Whether its values are single numbers, dates or texts."""
    return not (dtype.is_nested() or dtype in (pl.Binary, pl.Object) or dtype.is_extension())


def is_number_list(dtype: pl.DataType) -> bool:
    return isinstance(dtype, pl.List | pl.Array) and dtype.inner.is_numeric()


def as_floats(numbers: pl.DataFrame) -> np.ndarray:
    """(columns, rows), with NaN for gaps."""
    is_double = set(map(type, numbers.dtypes)) == {pl.Float64}
    doubles = numbers if is_double else numbers.cast(pl.Float64)
    return doubles.to_numpy(order="fortran", writable=True).T


def check_width(columns: int) -> None:
    if columns > MOST_COLUMNS:
        raise InputError(
            f"it has {columns:,} columns, and the limit is {MOST_COLUMNS:,}; "
            "if each of them is a record, turn the table so that they are its rows"
        )


def unique_names(header: Sequence[str]) -> list[str]:
    """
    >>> unique_names(["a", " a", "", "a (2)"])
    ['a', 'a (3)', 'column 3', 'a (2)']
    """
    given = {name.strip() for name in header}
    names: dict[str, None] = {}
    for position, text in enumerate(header, start=1):
        name = base = _PATTERN.sub(r"(\g<0>)", text.strip()) or f"column {position}"
        copy = 1
        while name in names or (name != text.strip() and name in given):
            copy += 1
            name = f"{base} ({copy})"
        names[name] = None
    return list(names)


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).strip().casefold()

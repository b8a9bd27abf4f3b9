"""A partition column by column, as the checks of single cells read it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from ad_table._io.table import Table, is_plain
from ad_table._schema.categories import GAP, positions_in
from ad_table._schema.cells import Cells
from ad_table._schema.dates import DateFeature
from ad_table._schema.hashing import hash_numbers, hash_rows
from ad_table._schema.number_feature import NumberFeature
from ad_table._schema.survey import CONSTANT, ColumnUse

#: The code of a blank cell, and of a value that is not in a list.
NONE = GAP
#: A file's True must equal a frame's, which as text is "true".
TRUTHS = {"True": "true", "TRUE": "true", "False": "false", "FALSE": "false"}
_SAMPLE_ROWS, _SAMPLE_CELLS = 100_000, 2_000_000
_LONGEST_SHOWN, _FEW_TEXTS = 40, 100
#: How far a number may be off, as a share of it, for having once been held in 32 bits.
FLOAT_ERROR = 1.2e-7
_QUICK = pl.String, pl.Int64, pl.Int32, pl.Boolean
_ROLES = {role: role for role in ("number", "date", "category", "id", "text")}
_ROLES |= {"boolean": "category", "group": "category", "time": "text"}


@dataclass(frozen=True)
class Column:
    """One column's cells.

    Attributes
    ----------
    name : as the model has it. A later file may write it in another case.
    role : "number", "date", "category", "id", "text" or "constant". It is known only in ``learn``.
    source : the cells as given, of which this column has the ``rows``, or all.
    feature, parsed : for a number or date column, its description and its values.
    """

    name: str
    role: str
    source: pl.Series
    feature: NumberFeature | DateFeature | None = None
    parsed: np.ndarray | None = None
    rows: np.ndarray | None = None

    @cached_property
    def given(self) -> pl.Series:
        """The cells as they were read."""
        return self.source if self.rows is None else self.source.gather(self.rows)

    @cached_property
    def numbers(self) -> np.ndarray:
        """The numbers, or the dates as seconds since 1970, with NaN where there is none."""
        assert self.parsed is not None
        return np.ascontiguousarray(self.parsed) if self.rows is None else self.parsed[self.rows]

    @cached_property
    def text(self) -> pl.Series:
        """The cells, trimmed, with null for an empty one."""
        if self._spellings:
            texts, places = self._spellings
            return texts.gather(places)
        return self._tidy(as_text(self.given))

    def _tidy(self, text: pl.Series) -> pl.Series:
        text = text.str.strip_chars()
        if text.str.len_bytes().sum() > text.str.len_chars().sum():  # an accent has two encodings
            text = text.str.normalize("NFC")
        if not self.feature and text.str.ends_with(".0").any():  # a code that was saved as a float
            text = text.str.replace(r"^(-?\d+)\.0$", "${1}")
        if not self.feature and text.is_in(list(TRUTHS)).any():
            text = text.replace(TRUTHS)
        empty = text == ""
        return text.set(empty, None) if empty.any() else text

    @cached_property
    def _spellings(self) -> tuple[pl.Series, np.ndarray] | None:
        """If the cells repeat much: the distinct texts, then null, and each cell's place there."""
        given = self.given
        if len(given) < _FEW_TEXTS or given.dtype not in _QUICK:
            return None
        probe = given.gather_every(1 + len(given) // 10_000)
        repeats = len(probe) - probe.n_unique()
        # Among n of d values, about n² / 2d repeat. It pays where d is under half of the cells.
        if 2 * repeats < len(probe) and repeats * len(given) < len(probe) ** 2:
            return None
        distinct = given.drop_nulls().unique()
        texts = self._tidy(as_text(distinct)).extend_constant(None, 1)
        return texts, positions_in(given, distinct) % len(texts)

    @property
    def keys(self) -> pl.Series:
        """What two cells are compared by: the number or date if it has those, else the text."""
        return pl.Series(self.numbers, nan_to_null=True) if self.feature else self.text

    @cached_property
    def values(self) -> pl.Series:
        """The distinct keys, sorted."""
        if self.feature:
            return pl.Series(self._tally[0])
        return (self._spellings[0] if self._spellings else self.text).drop_nulls().unique().sort()

    @cached_property
    def _tally(self) -> tuple[np.ndarray, np.ndarray]:
        ordered = self.ordered
        starts = np.flatnonzero(np.concatenate([[len(ordered) > 0], ordered[1:] != ordered[:-1]]))
        return ordered[starts], np.diff(starts, append=len(ordered))

    @cached_property
    def ordered(self) -> np.ndarray:
        """The numbers or dates, sorted, without the gaps."""
        ordered = np.sort(self.numbers)
        return ordered[: ordered.searchsorted(np.nan)]

    @cached_property
    def decimals(self) -> int:
        """What nearly all of the numbers are rounded to."""
        return decimals_of(self.ordered, 0.95)

    @cached_property
    def codes(self) -> np.ndarray:
        """Each cell's position in ``values``, or -1 for a blank."""
        return self.positions_in(self.values)

    @cached_property
    def counts(self) -> np.ndarray:
        """The rows that hold each of ``values``."""
        if self.feature:
            return self._tally[1]
        return np.bincount(self.codes + 1, minlength=len(self.values) + 1)[1:]

    @cached_property
    def blank(self) -> np.ndarray:
        """Which cells have no key."""
        if self.feature:
            return np.isnan(self.numbers)
        if self.source.dtype.is_integer():
            return self.given.is_null().to_numpy()
        return self._each(lambda texts: texts.is_null().to_numpy())

    @property
    def hashes(self) -> np.ndarray:
        """Equal for equal keys. They change with polars' version, so they are never saved."""
        if self.feature:
            return hash_numbers(self.numbers)
        return self._each(lambda texts: texts.hash().to_numpy())

    def per_text(
        self, judge: Callable[[pl.Series], np.ndarray], one: Callable[[str], float] | None = None
    ) -> np.ndarray:
        """``judge``'s score for each cell's text, and 0 for an empty one.

        ``one`` gives the same for a single text, which is quicker if there are few.
        """

        def scores(texts: pl.Series) -> np.ndarray:
            if one and len(texts) <= _FEW_TEXTS:
                return np.array([one(text) if text else 0.0 for text in texts.to_list()])
            return np.where(texts.is_null().to_numpy(), 0.0, judge(texts.fill_null("")))

        return self._each(scores)

    def positions_in(self, values: pl.Series) -> np.ndarray:
        """Each cell's position among the distinct keys ``values``, or -1."""
        if self.feature:
            return positions_in(self.keys, values)
        return self._each(lambda texts: positions_in(texts, values))

    def _each(self, function: Callable[[pl.Series], np.ndarray]) -> np.ndarray:
        """``function(self.text)``, but a text that repeats much is passed only once."""
        if not self._spellings:
            return function(self.text)
        texts, places = self._spellings
        found = function(texts)
        return found[places] if found.any() else np.zeros(len(places), found.dtype)

    def show(self, row: int) -> str:
        """The cell as it was given, on one short line."""
        text = self._shown[row] or ""
        is_float = isinstance(self.feature, NumberFeature) and self.source.dtype.is_float()
        if is_float and getattr(self.feature, "decimals", 0) == 2 and text[-2:-1] == ".":
            text += "0"  # the reader dropped it from an amount
        return _shortened(text)

    @cached_property
    def _shown(self) -> pl.Series:
        given = self.given
        if given.dtype == pl.Float64 and self.feature:  # 0.1 + 0.2 is shown as 0.3
            given = given.round_sig_figs(15)
        if given.dtype == pl.Datetime or given.dtype.is_float():
            return as_text(given).str.replace(r"( 00:00:00)?\.0+$", "")
        return as_text(given)

    def cite(self, row: int) -> str:
        """The column's name, and the cell."""
        return f"{self.name} {self.show(row)}"

    def spell(self, key: Any) -> str:
        """One of the ``keys``, for a message."""
        if isinstance(self.feature, NumberFeature):
            return self.feature.format.spell(key, decimals_of(np.array([key])), abs(key) >= 1e4)
        return self.feature.spell(key) if self.feature else _shortened(key)

    def take(self, rows: np.ndarray) -> "Column":
        """The cells at these positions."""
        return replace(self, rows=rows if self.rows is None else self.rows[rows])


class Columns:
    """Any column by its name. Iterating gives those that a check may learn from.

    That leaves out the columns that are ignored or that hold labels.
    """

    def __init__(
        self, table: Table, cells: Cells, uses: list[ColumnUse], rows: np.ndarray | None = None
    ) -> None:
        self._table, self._cells, self._uses, self._rows = table, cells, uses, rows
        roles = {u.name: "constant" if u.why == CONSTANT else _ROLES.get(u.role) for u in uses}
        self._roles = {name: role for name, role in roles.items() if role}
        numbers, dates = enumerate(cells.schema.given_numbers), enumerate(cells.schema.dates)
        self._parsed: dict[str, Any] = {f.name: (f, j) for j, f in numbers}
        self._parsed |= {f.name: (f, j) for j, f in dates}
        self._columns: dict[str, Column | None] = {}
        self._samples: dict[int, Columns] = {}
        self.rows = len(cells) if rows is None else len(rows)

    def get(self, name: str) -> Column | None:
        """None if this input lacks the column, as a later file may."""
        if name not in self._columns:
            found = self._table.matches(name)
            here = name if name in found else next(iter(found), None)
            column = None
            if here is not None and is_plain((source := self._table.frame.get_column(here)).dtype):
                feature, at = self._parsed.get(here, (None, None))
                held = self._cells.dates if type(feature) is DateFeature else self._cells.numbers
                parsed = held[:, at] if feature else None
                role = self._roles.get(here, "")
                column = Column(name, role, source, feature, parsed, self._rows)
            self._columns[name] = column
        return self._columns[name]

    def __getitem__(self, name: str) -> Column:
        if (column := self.get(name)) is None:
            raise KeyError(name)
        return column

    def __iter__(self) -> Iterator[Column]:
        return iter(self._learnable)

    @cached_property
    def _learnable(self) -> list[Column]:
        return [column for name in self._roles if (column := self.get(name))]

    def has(self, *names: str) -> bool:
        """Whether this input has all these columns."""
        return all(self.get(name) for name in names)

    def span_of(self, name: str) -> tuple[float, float]:
        """No number or date of the column lies outside these two. They are NaN if it has none.

        They are found for all columns at once, and spare a check most of those in a wide table.
        """
        return self._spans.get(name, (-np.inf, np.inf))

    @cached_property
    def _spans(self) -> dict[str, tuple[float, float]]:
        cells, spans = self._cells, dict[str, tuple[float, float]]()
        for features, held in (
            (cells.schema.given_numbers, cells.numbers),
            (cells.schema.dates, cells.dates),
        ):
            ends = (end.reduce(held, axis=0, initial=np.nan).tolist() for end in (np.fmin, np.fmax))
            spans |= {f.name: (low, high) for f, low, high in zip(features, *ends, strict=False)}
        return spans

    def row_hashes(self, names: Sequence[str]) -> np.ndarray:
        """One number for each row, equal where the rows agree in all these columns."""
        places, others = [], []
        for name in names:
            feature, at = self._parsed.get(name) or self._parsed.get(self[name].source.name, (0, 0))
            if type(feature) is NumberFeature:
                places.append(at)
            else:
                others.append(self[name])
        numbers = self._cells.numbers if self._rows is None else self._cells.numbers[self._rows]
        return hash_rows(numbers, (column.hashes for column in others), places)

    def is_full(self, name: str) -> bool:
        """True if the parsing has shown already that no cell of the column is blank."""
        return name in self._full

    @cached_property
    def _full(self) -> frozenset[str]:
        parsed = (use for use in self._uses if use.name in self._parsed)
        return frozenset(use.name for use in parsed if not (use.gaps or use.strays))

    def with_role(self, *roles: str) -> list[Column]:
        """The columns to learn from that have one of these roles."""
        return [column for column in self if column.role in roles]

    def sample(self, rows: int = _SAMPLE_ROWS) -> "Columns":
        """At most that many rows. Which they are, and their order, depend only on their cells."""
        rows = min(rows, len(self._draw))
        if rows not in self._samples:
            self._samples[rows] = Columns(self._table, self._cells, self._uses, self._draw[:rows])
        return self._samples[rows]

    @cached_property
    def _draw(self) -> np.ndarray:
        if not (names := [column.name for column in self]):  # it has only vectors
            return np.arange(self.rows)
        most = min(self.rows, _SAMPLE_ROWS, max(_SAMPLE_CELLS // len(self._roles), 5_000))
        order = np.argsort(self.row_hashes(names))
        return order[np.random.default_rng(0).choice(self.rows, most, replace=False)]


def as_text(cells: pl.Series) -> pl.Series:
    """The cells of any plain type as text, with null for NaN."""
    if cells.dtype == pl.Duration:
        return cells.dt.to_string()
    return (cells.fill_nan(None) if cells.dtype.is_float() else cells).cast(pl.String)


def is_same(values: np.ndarray | np.float64, others: np.ndarray | float) -> np.ndarray:
    """Whether numbers are equal but for a float's rounding.

    >>> is_same(np.array([0.1 + 0.2, np.float32(0.3), 0.31]), 0.3).tolist()
    [True, True, False]
    """
    off = np.abs(values - others)
    return np.asarray(off <= np.minimum(FLOAT_ERROR * np.abs(others), 1e-3))


def decimals_of(values: np.ndarray, share: float = 1.0) -> int:
    """The decimals that ``share`` of the values are rounded to, and 10 if they are not rounded.

    >>> decimals_of(np.array([1.5, 0.1 + 0.2, 12.25]))
    2
    """
    step = 10 if len(values) < 1_000 else 1  # for few values, a loop costs more than its work
    for first in range(0, 10, step):
        scaled = np.abs(values * 10.0 ** np.arange(first, first + step)[:, None])
        fitting = np.count_nonzero(np.abs(scaled - np.rint(scaled)) <= 1e-13 * scaled, axis=1)
        if (enough := fitting >= share * len(values)).any():
            return first + int(enough.argmax())
    return 10


def neighbourhoods(columns: Sequence[Column], size: int) -> Iterator[Sequence[Column]]:
    """Overlapping runs of columns, so that a search among them grows only as the table's width."""
    for start in range(0, max(len(columns) - size // 2, 1) if len(columns) > 1 else 0, size // 2):
        yield columns[start : start + size]


def _shortened(text: str) -> str:
    text = " ".join(text.split())
    return text if len(text) <= _LONGEST_SHOWN else f"{text[: _LONGEST_SHOWN - 3]}..."

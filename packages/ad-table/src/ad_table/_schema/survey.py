"""Decide what each column is for, and parse the ones that the detector will see."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import compress, pairwise
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from ad_table._errors import InputError
from ad_table._io.table import Table, as_floats, is_plain
from ad_table._saved import saved
from ad_table._schema.categories import GAP, CategoryFeature, keys_of
from ad_table._schema.cells import Cells, Schema
from ad_table._schema.dates import DAY, EACH_ITS_OWN, DateFeature, read_moments
from ad_table._schema.identifiers import why_not_a_measurement
from ad_table._schema.kinds import SELDOM_REPEATED, Guess, Style, guess_kind
from ad_table._schema.number_feature import NumberFeature
from ad_table._schema.number_format import LARGEST, DecimalEvidence, NumberFormat, stray_rows
from ad_table._schema.vectors import VectorFeature, vector_size
from ad_table._wording import counted, quoted

_USED_ROLES = ("number", "category", "boolean", "date", "vector", "group", "time")
_FLOATS_HOLD = {pl.Float64, pl.Float32, pl.Int64, pl.Int32}
_ROWS_WORTH_THREADS = 20_000
#: Why a column with one value is left out.
CONSTANT = "one value throughout"
_DECIMAL_MARKS = {"point": ".", ".": ".", "comma": ",", ",": ",", None: None}


@saved("column use", "name", "role", "why", "gaps", "strays")
@dataclass(frozen=True)
class ColumnUse:
    """What became of one column.

    A used column's ``role`` is "number", "category", "boolean", "date", "vector", "group" or
    "time", and ``why`` may add a detail. Another's is "id", "text", "other", "ignored", "known" or
    "truth", and ``why`` says why. ``strays`` counts the cells that are neither readable nor gaps.

    A column is of numbers if words are at most a fifth of its cells, or at most half and of three
    kinds. Those words are strays, as are infinity and values beyond 1e100. It is free text if over
    half of its cells differ, or over a tenth if they are sentences. Values such as 0:50:00 are
    durations if the column is named like one (duration, elapsed, wait), often passes 24 hours, or
    is nearly always under 7 hours.
    """

    name: str
    role: str
    why: str = ""
    gaps: int = 0
    strays: int = 0

    @property
    def used(self) -> bool:
        return self.role in _USED_ROLES


@dataclass(frozen=True)
class Spelling:
    """The user's word on what cells leave in doubt: "." or ",", and "dmy" or "mdy"."""

    decimal: str | None = None
    date_order: str | None = None

    @classmethod
    def checked(cls, decimal: str | None, date_order: str | None) -> "Spelling":
        if decimal not in _DECIMAL_MARKS:
            raise InputError(f"--decimal takes point or comma, not {decimal!r}")
        if date_order not in (None, "dmy", "mdy"):
            raise InputError(f"--date-order takes dmy or mdy, not {date_order!r}")
        return cls(_DECIMAL_MARKS[decimal], date_order)


@dataclass(frozen=True)
class Strays:
    """The ``rows`` of a column whose cell is no ``noun`` (such as "number"), and no gap."""

    noun: str
    rows: np.ndarray


@dataclass(frozen=True)
class Survey:
    uses: list[ColumnUse]
    cells: Cells
    strays: dict[str, Strays]
    styles: dict[str, Style]
    decimal: str  # the mark that the file as a whole uses


class _Reading(NamedTuple):
    use: ColumnUse
    feature: Any = None
    values: Any = None
    strays: Strays | None = None
    style: Style | None = None


@dataclass(frozen=True)
class Plan:
    """What is settled before any cell is looked at.

    ``reserved`` columns are passed over. ``wanted`` gives the kind of those that must be used, or
    "any". ``saved`` has a model's features, by their columns' names here. In a series only
    numbers count; there, and with ``keep_constants``, a constant column is a column to watch.
    With ``styles``, the rows are a batch of an input that has been surveyed, and settle nothing.
    """

    reserved: Mapping[str, ColumnUse]
    wanted: Mapping[str, str] = field(default_factory=dict)
    by: Sequence[str] = ()
    saved: Mapping[str, Any] = field(default_factory=dict)
    for_series: bool = False
    keep_constants: bool = False
    styles: Mapping[str, Style] = field(default_factory=dict)


def survey(table: Table, plan: Plan, spelling: Spelling, saved: Schema | None = None) -> Survey:
    """With a ``saved`` schema, the cells come out in its order, under its codes and scales."""
    readings, block = _stored_numbers(table.frame, plan)
    names = (name for name in table.frame.columns if name not in plan.reserved)
    columns = [table.frame.get_column(name) for name in names if name not in readings]

    def guess(column: pl.Series) -> Guess:
        if style := plan.styles.get(column.name):
            return style.guess(column)
        return guess_kind(column, plan.wanted.get(column.name), spelling.decimal, plan.for_series)

    with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
        # polars releases the GIL, but on short columns the threads would only fight over it.
        each_of: Any = pool.map if table.frame.height >= _ROWS_WORTH_THREADS else map
        guesses = list(each_of(guess, columns))
        marks = {each.firm_mark for each in guesses} - {None}
        if not marks and not saved and table.dialect.separator != ",":  # nothing else can tell
            marks = {each.evidence.mark for each in guesses} - {None}
        shared_mark = spelling.decimal or (marks.pop() if len(marks) == 1 else None)
        reader = _Reader(plan, table, spelling.date_order, shared_mark)
        readings |= {reading.use.name: reading for reading in each_of(reader.read, guesses)}

    uses = {**plan.reserved, **{name: reading.use for name, reading in readings.items()}}
    for name in plan.wanted:
        if not uses[name].used:
            whose = "the model's" if saved else "--use:"
            raise InputError(f"{whose} column {quoted(name)} cannot be used ({uses[name].why})")
    used = [readings[name] for name in plan.saved or readings if readings[name].use.used]
    cells = _gather(used, block, saved, plan.for_series)
    if plan.by:
        blank = CategoryFeature(" / ".join(plan.by), [], [])
        group, codes = ((saved and saved.group) or blank).read(group_names(table.frame, plan.by))
        schema = replace(cells.schema, by=list(saved.by if saved else plan.by), group=group)
        cells = replace(cells, schema=schema, groups=codes)
    strays = {name: reading.strays for name, reading in readings.items() if reading.strays}
    styles = {name: reading.style for name, reading in readings.items() if reading.style}
    in_order = [uses[name] for name in table.frame.columns]
    return Survey(in_order, cells, strays, styles, shared_mark or ".")


def _stored_numbers(frame: pl.DataFrame, plan: Plan) -> tuple[dict[str, _Reading], np.ndarray]:
    """A model's number columns that are typed and full need no reading, so all go in one step.

    Their values are the rows of the block that comes with them, in the model's order.
    """
    types = dict(zip(frame.columns, map(type, frame.dtypes), strict=True))
    names = [
        name
        for name, feature in plan.saved.items()
        if type(feature) is NumberFeature and types[name] in _FLOATS_HOLD
    ]
    if not (names and frame.height):
        return {}, np.empty((0, frame.height))
    block, readings = as_floats(frame if names == frame.columns else frame[names]), {}
    are_full = np.maximum(block.max(axis=1), -block.min(axis=1)) <= LARGEST
    for name, values in compress(zip(names, block, strict=True), are_full):
        feature = plan.saved[name]
        style = plan.styles.get(name) or _number_style(feature.format)
        readings[name] = _Reading(ColumnUse(name, "number"), feature, values, None, style)
    return readings, block


@lru_cache(100)
def _number_style(format: NumberFormat) -> Style:
    return Style("number", format)


@dataclass(frozen=True)
class _Reader:
    plan: Plan
    table: Table
    date_order: str | None
    shared_mark: str | None

    def read(self, guess: Guess) -> _Reading:
        name = guess.column.name
        if guess.kind == "number":
            return self._numbers(guess)
        if guess.kind not in ("category", "date", "vector"):
            is_of_sample = self.table.positions is not None and guess.why == SELDOM_REPEATED
            return _Reading(
                ColumnUse(name, guess.kind, guess.why + " in the sample" * is_of_sample)
            )
        if self.plan.for_series:
            return _Reading(ColumnUse(name, "other", "a series is judged by its numbers"))
        if guess.kind == "vector":
            return self._vectors(guess.column)
        return self._dates(guess) if guess.kind == "date" else self._categories(guess.column)

    def _is_idle(self, name: str, is_constant: bool) -> bool:
        return is_constant and not (name in self.plan.wanted or self.plan.keep_constants)

    def _format(self, guess: Guess, feature: NumberFeature | None) -> NumberFormat:
        if guess.column.name in self.plan.styles:
            return guess.format
        mark = self.shared_mark or (feature.format.decimal if feature else None)
        if feature and guess.evidence.mark not in (guess.firm_mark, feature.format.decimal):
            guess = replace(guess, evidence=DecimalEvidence(None, None))  # slips, so strays
        format = guess.settle(mark, self.table.dialect.separator)
        if feature and (feature.format.prefix or feature.format.suffix):
            # 12 g is not the 12 kg that the model knows, so it has to come out as a stray.
            format = replace(feature.format, decimal=format.decimal)
        return format

    def _numbers(self, guess: Guess) -> _Reading:
        column, name = guess.column, guess.column.name
        feature = self.plan.saved.get(name)
        format = self._format(guess, feature)
        values = format.parse(column)
        rows = stray_rows(column, values)
        strays = Strays("number", rows) if len(rows) else None
        if feature is None:
            present = (values.drop_nulls() if values.null_count() else values).to_numpy()
            if not len(present):
                return _Reading(
                    ColumnUse(name, "other", "no readable numbers" if strays else "empty")
                )
            if self._is_idle(name, present.min() == present.max()):
                return _Reading(ColumnUse(name, "other", CONSTANT, 0, len(rows)), strays=strays)
            places = self.table.positions if len(present) == len(values) else None
            if name not in self.plan.wanted and (
                why := why_not_a_measurement(
                    name, guess.sample, present, self.plan.for_series, places
                )
            ):
                return _Reading(ColumnUse(name, "id", why))
            feature = NumberFeature.learn(name, format, present)
        use = ColumnUse(name, "number", "", values.null_count() - len(rows), len(rows))
        return _Reading(use, feature, values, strays, Style("number", format, guess.yes_or_no))

    def _categories(self, column: pl.Series) -> _Reading:
        name = column.name
        feature, codes = (self.plan.saved.get(name) or CategoryFeature(name, [], [])).read(column)
        if not feature.keys or self._is_idle(name, len(feature.keys) == 1):
            return _Reading(ColumnUse(name, "other", CONSTANT if feature.keys else "empty"))
        gaps = int(np.count_nonzero(codes == GAP))
        use = ColumnUse(name, "category", counted(len(feature.keys), "value"), gaps)
        if feature.is_boolean:
            use = ColumnUse(name, "boolean", "", gaps)
        return _Reading(use, feature, codes, style=Style("category"))

    def _vectors(self, column: pl.Series) -> _Reading:
        name = column.name
        is_new = name not in self.plan.saved
        feature = self.plan.saved.get(name) or VectorFeature(name, vector_size(column, True) or 0)
        if not feature.size:
            return _Reading(ColumnUse(name, "other", "no lists of numbers"))
        values, rows = feature.read(column)
        present = ~np.isnan(values[:, 0])
        if len(rows) and not present.any() and name not in self.plan.styles:
            return _Reading(ColumnUse(name, "other", f"no lists of {feature.size:,} numbers"))
        if is_new and self._is_idle(name, (values == values[present.argmax()])[present].all()):
            return _Reading(ColumnUse(name, "other", CONSTANT))
        gaps = int(np.sum(~present)) - len(rows)
        use = ColumnUse(name, "vector", counted(feature.size, "number"), gaps, len(rows))
        strays = Strays("vector", rows) if len(rows) else None
        return _Reading(use, feature, values, strays, Style("vector"))

    def _dates(self, guess: Guess) -> _Reading:
        column, name = guess.column, guess.column.name
        feature = self.plan.saved.get(name)
        order, pivot = (feature.order, feature.pivot) if feature else (None, None)
        if style := self.plan.styles.get(name):
            moments = read_moments(column, style.order or EACH_ITS_OWN, None, style.unit, pivot)
        else:
            moments = read_moments(column, self.date_order, order, None, pivot)
        values = pl.Series(name, moments.seconds, nan_to_null=True)
        if feature:
            feature = feature if style else feature.widened(moments.seconds)
        elif values.null_count() == len(values):
            if self.plan.wanted.get(name) == "date" or column.dtype.is_temporal():
                return _Reading(ColumnUse(name, "other", "no readable dates"))
            return self._numbers(guess)  # "days to due date" is only named like one
        elif self._is_idle(name, values.min() == values.max()):
            return _Reading(ColumnUse(name, "other", CONSTANT))
        rows = stray_rows(column, values)
        use = ColumnUse(name, "date", "", values.null_count() - len(rows), len(rows))
        strays = Strays("date", rows) if len(rows) else None
        feature = feature or DateFeature.learn(name, moments)
        style = Style(
            "date", order=self.date_order or moments.order or feature.order, unit=moments.unit
        )
        return _Reading(use, feature, moments.seconds, strays, style)


def _gather(
    readings: list[_Reading], block: np.ndarray, saved: Schema | None, for_series: bool
) -> Cells:
    height = block.shape[1]
    numbers, categories, dates, vectors = (
        [reading for reading in readings if isinstance(reading.feature, kind)]
        for kind in (NumberFeature, CategoryFeature, DateFeature, VectorFeature)
    )
    codes, moments = (
        np.column_stack([r.values for r in group]) if group else np.empty((height, 0), dtype)
        for group, dtype in ((categories, np.int32), (dates, np.float64))
    )
    date_features = [reading.feature for reading in dates]
    lags = saved.lags if saved else _find_lags(date_features, moments)
    days = [(moments[:, later] - moments[:, earlier]) / DAY for earlier, later in lags]
    columns = [reading.values for reading in numbers] + [pl.Series(lag) for lag in days]
    if len(columns) == len(block) and all(type(c) is np.ndarray for c in columns):
        values = block.T
    elif saved or not for_series:  # the checks of a table read column by column
        values = np.array([c.to_numpy() if isinstance(c, pl.Series) else c for c in columns]).T
    else:
        values = pl.DataFrame({str(j): c for j, c in enumerate(columns)}).to_numpy(order="c")

    features = saved.numbers if saved else [reading.feature for reading in numbers]
    for (earlier, later), lag in () if saved else zip(lags, days, strict=True):
        name = f"days from {date_features[earlier].name} to {date_features[later].name}"
        features.append(NumberFeature.learn(name, NumberFormat(), lag[~np.isnan(lag)]))
    schema = Schema(features, [reading.feature for reading in categories], date_features, lags)
    schema = replace(schema, vectors=[reading.feature for reading in vectors])
    groups = np.full(height, GAP, dtype=np.int32)
    return Cells(schema, values, codes, moments, groups, tuple(r.values for r in vectors))


def _find_lags(features: list[DateFeature], moments: np.ndarray) -> list[tuple[int, int]]:
    """Neighbouring date columns that keep in step, as those of order and delivery do."""
    lags = []
    for earlier, later in pairwise(j for j, feature in enumerate(features) if feature.has_date):
        lag = moments[:, later] - moments[:, earlier]
        lag = lag[~np.isnan(lag)]
        if len(lag) >= 10 and np.ptp(lag) > 0:
            low, middle, high = np.quantile(lag, [0.1, 0.5, 0.9])
            if high - low < features[later].late - features[later].early:
                lags.append((earlier, later) if middle >= 0 else (later, earlier))
    return lags


def group_names(frame: pl.DataFrame, names: Sequence[str]) -> pl.Series:
    """One text per row that names its group."""
    for name in names:
        if not is_plain(frame[name].dtype) or frame[name].dtype == pl.Duration:
            raise InputError(f"--by: column {quoted(name)} holds no text, numbers or dates")
    if len(names) == 1:
        return frame[names[0]]
    parts = pl.DataFrame([keys_of(frame[name].cast(pl.String)).fill_null("") for name in names])
    return parts.select(pl.concat_str(pl.all(), separator=" / ")).to_series()

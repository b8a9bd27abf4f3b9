"""Sort a table's cells into series, have them judged, and gather the alerts in a frame."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from math import isnan
from operator import attrgetter
from typing import Any

import numpy as np
import polars as pl

from ad_series import Alert
from ad_table._io.table import FRAME_INDEX, MOST_COLUMNS, Table
from ad_table._schema.identifiers import is_named_like_an_id
from ad_table._series.live.state import MonitorState
from ad_table._wording import counted, quoted, warn_of_each

_NUMBERS = ("value", "expected", "low", "high", "score")
# A table is taken for unsorted, rather than late, if over this share of so many rows are behind.
_UNSORTED_SHARE, _FEWEST_TO_SORT = 0.75, 20
# So many cells at a time stay in the processor's cache.
_BATCH_CELLS = 2**16


@dataclass(frozen=True)
class Settings:
    """What the user says about the columns."""

    time: str
    by: list[str]
    ignore: list[str]
    use: list[str]
    decimal: str
    date_order: str | None

    @property
    def keys(self) -> list[str]:
        return [self.time, *self.by]


class Alerting:
    """``take`` any number of tables, and then ``collect`` the alerts."""

    def __init__(self, settings: Settings, state: MonitorState) -> None:
        self.settings, self.state = settings, state
        #: The names in ``ignore`` and ``use`` that no column has had.
        self.unmatched = {*settings.ignore, *settings.use}
        self._latest_empty_row = -np.inf
        self._numbers = _numbered(state.series)
        self._alerts: list[Alert] = []
        self._time_type = state.times.type_for(pl.String())
        self.has_had_rows = self._has_told_of_conflicts = False

    @property
    def clock(self) -> float:
        """The latest time of any row, in seconds."""
        return float(max(self.state.watcher.latest, self._latest_empty_row))

    def take(self, table: Table) -> bool:
        """It returns whether the rows had to be sorted."""
        settings, watcher = self.settings, self.state.watcher
        noun = "line" if table.dialect.is_text else "row"
        self.has_had_rows |= table.frame.height > 0
        time = table.find(settings.time, "--time")[0]
        by = [table.find(name, "--by")[0] for name in settings.by]
        seconds, offsets = self.state.times.read(table.frame[time], settings.date_order)
        self._time_type = self.state.times.type_for(table.frame[time].dtype)
        _warn_of_missing_times(table, time, seconds, noun)
        if np.isnan(seconds).all():
            return False

        columns = self._watched(table, {time, *by})
        values = self.state.values.read(table, columns, settings.decimal, noun)
        groups, codes = _groups(table.frame, by)
        is_unsorted = _check_order(seconds, codes)
        order = np.argsort(seconds, kind="stable") if is_unsorted else None
        numbers = np.full(len(groups) * len(columns), -1)
        self._latest_empty_row, size = -np.inf, _BATCH_CELLS // max(len(columns), 1) + 1
        for start in range(0, len(seconds), size):
            rows = slice(start, start + size) if order is None else order[start : start + size]
            own = offsets[rows] if np.ndim(offsets) else offsets
            keys, *readings = self._readings(codes[rows], seconds[rows], values[rows], own)
            if len(fresh := np.flatnonzero(np.bincount(keys[numbers[keys] < 0]))):
                numbers[fresh] = self._series_of(fresh, groups, columns)
            self._alerts += watcher.update(numbers[keys], *readings)
        if watcher.conflicts and not self._has_told_of_conflicts:
            self._has_told_of_conflicts = True
            warnings.warn(
                "some times come twice with different values, and only the first is judged; "
                "if the rows are of several series, name what tells them apart with --by",
                stacklevel=3,
            )
        return is_unsorted

    def _readings(
        self, codes: np.ndarray, seconds: np.ndarray, values: np.ndarray, offsets: Any
    ) -> tuple[np.ndarray, ...]:
        """The key, time, value and offset of each cell that has a reading."""
        is_reading, width = np.isfinite(values) & np.isfinite(seconds)[:, None], values.shape[1]
        cells: Any = slice(None)
        if not (width and is_reading.all()):
            empty = seconds[~is_reading.any(axis=1)]
            self._latest_empty_row = np.fmax.reduce(empty, initial=self._latest_empty_row)
            cells = np.flatnonzero(is_reading)

        def by_cell(by_row: Any) -> Any:
            return np.broadcast_to(by_row, values.shape[::-1]).T.ravel()[cells]

        keys = (width * codes[:, None] + np.arange(width)).ravel()[cells]
        return keys, by_cell(seconds), values.ravel()[cells], by_cell(offsets)

    def _watched(self, table: Table, reserved: set[str]) -> list[str]:
        self.unmatched = {name for name in self.unmatched if not table.matches(name)}
        ignored, wanted = (
            {column for name in names for column in table.matches(name)}
            for names in (self.settings.ignore, self.settings.use)
        )
        return [
            name
            for name in table.frame.columns
            if name not in reserved
            and name not in ignored
            and (name in wanted or not _names_rows(name))
        ]

    def _series_of(self, keys: np.ndarray, groups: list[Any], columns: list[str]) -> list[int]:
        """``keys`` count through the columns of each group in turn."""
        named = [
            (groups[key // len(columns)], columns[key % len(columns)]) for key in keys.tolist()
        ]
        if new := [name for name in named if name not in self._numbers]:
            first = self.state.watcher.add_series(*(column for _, column in new))
            self._numbers.update(zip(new, range(first, first + len(new)), strict=True))
            self.state.series += map(list, new)
        return [self._numbers[name] for name in named]

    def collect(self, seconds_waited: float | None = 0.0) -> pl.DataFrame:
        """The alerts since the last call, by time. With None, silence is left to a later call."""
        alerts, self._alerts = self._alerts, []
        if seconds_waited is not None:
            alerts += self.state.watcher.check_silence(self.clock + seconds_waited)
        names = self.state.series
        # At one time, the lines of readings keep the rows' order, and those of silence come last:
        # that is when they can first be known, wherever the rows are divided.
        silent = {(a.series, a.time) for a in alerts if a.kind == "no data" and isnan(a.value)}
        alerts.sort(key=lambda a: (a.time, str(names[a.series]) * ((a.series, a.time) in silent)))
        if gone := set(self.state.watcher.drop_forgotten()):
            self.state.series = [name for at, name in enumerate(names) if at not in gone]
            self._numbers = _numbered(self.state.series)

        def each(name: str) -> list[Any]:
            return list(map(attrgetter(name), alerts))

        def texts(cells: list[Any]) -> pl.Series:
            return pl.Series(cells, dtype=pl.String)

        def times(name: str) -> pl.Series:
            return self.state.times.write(np.array(each(name), float), self._time_type)

        return pl.DataFrame(
            {
                "status": texts(each("status")),
                "time": times("time"),
                "start": times("start"),
                "group": texts([names[series][0] for series in each("series")]),
                "column": texts([names[series][1] for series in each("series")]),
                "kind": texts(each("kind")),
                **{n: pl.Series(np.array(each(n), float), nan_to_null=True) for n in _NUMBERS},
                "message": texts(each("message")),
            }
        )


def _numbered(series: list[list[Any]]) -> dict[tuple[Any, str], int]:
    return {(group, column): at for at, (group, column) in enumerate(series)}


@lru_cache(maxsize=2 * MOST_COLUMNS)
def _names_rows(name: str) -> bool:
    """Only the name can tell, since a row counter rises just as a metric's counter does."""
    return bool(FRAME_INDEX.fullmatch(name)) or is_named_like_an_id(name)


def _groups(frame: pl.DataFrame, by: Sequence[str]) -> tuple[list[Any], np.ndarray]:
    """The groups' names, and each row's position among them."""
    if not by:
        return [None], np.zeros(frame.height, np.int64)
    parts = []
    for name in by:
        text = frame[name].cast(pl.String).str.strip_chars().fill_null("")
        # pandas turns whole numbers into floats as soon as one is missing.
        text = text.str.strip_suffix(".0") if frame[name].dtype.is_float() else text
        if len(by) > 1:  # in quotes where the separator would make two groups one
            text = ('"' + text + '"').zip_with(text.str.contains(", ", literal=True), text)
        parts.append(text)
    names = pl.select(pl.concat_str(parts, separator=", ")).to_series()
    distinct = names.unique(maintain_order=True)
    return distinct.to_list(), names.cast(pl.Enum(distinct)).to_physical().to_numpy().astype(
        np.int64
    )


def _check_order(seconds: np.ndarray, codes: np.ndarray) -> bool:
    """Whether the rows are in no order, or newest first. Otherwise it warns of any late ones."""
    if (seconds[1:] >= seconds[:-1]).all():
        return False
    rows = pl.DataFrame({"time": seconds, "group": codes}, nan_to_null=True)
    is_behind = pl.col("time") < pl.col("time").cum_max().over("group")
    is_new = pl.struct("time", "group").is_first_distinct()
    late = rows.select((is_behind & is_new).sum()).item()
    if late >= _FEWEST_TO_SORT and late > _UNSORTED_SHARE * (len(rows) - codes.max() - 1):
        return True
    if late:
        warnings.warn(
            f"skipped {counted(late, 'row')} that came after a later one of the same series",
            stacklevel=4,
        )
    return False


def _warn_of_missing_times(table: Table, time: str, seconds: np.ndarray, noun: str) -> None:
    def fault(row: int) -> str:
        cell = table.frame[row, time]
        cause = "it has no time" if cell is None else f"{quoted(str(cell))} is not a time"
        return f"skipped {noun} {table.row_number(row):,}: {cause}"

    warn_of_each(np.flatnonzero(np.isnan(seconds)).tolist(), fault, noun)

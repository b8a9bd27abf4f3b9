"""The public face: arrays of readings in, alert lines out."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from ad_core import NewerStateError, StateError

from .._wording import EVENT_KINDS, closing_message, event_message, movement_detail
from .cycles import search
from .loop import find_silent, take_readings
from .routine import month_days
from .silence import DOUBTFUL_LEAP
from .state import FELL_SILENT, FORGOTTEN, LINE, SERIES, SETTLED

_STATE_VERSION = 1
# Readings are prepared, and lines collected, this many at a time.
_BATCH, _LINES = 2**16, 1024


class Alert(NamedTuple):
    """One line: an alert opens, or closes. Times are in seconds, and NaN stands for unknown."""

    series: int
    #: "open" or "close". The two lines of an alert have the same ``start``.
    status: str
    time: float
    start: float
    kind: str
    value: float
    expected: float
    low: float
    high: float
    #: Above 1 opens an alert. A closing line has the alert's highest.
    score: float
    message: str


class Watcher:
    """Raises alerts on many series as their readings arrive. It needs no training.

    It judges a series from its 40th reading on, and knows its daily and weekly shape, or a cycle of
    its own, once it has seen them. It misses a change so slow that no stretch of it stands out, and
    a second fault that comes before the first has passed or settled. ``ad_table.Monitor`` is the
    same for data frames.

    Parameters
    ----------
    sensitivity : float, default 1
        Scores are multiplied by this, so 2 gives more alerts and 0.5 fewer.

    Examples
    --------
    >>> values = np.random.RandomState(0).normal(50, 1, 1000)
    >>> values[700] = 80
    >>> watcher = Watcher()
    >>> cpu = watcher.add_series("cpu")
    >>> for alert in watcher.update(cpu, np.arange(1000), values):
    ...     print(alert.status, alert.start, alert.kind)
    open 700.0 spike
    close 700.0 spike
    """

    def __init__(self, sensitivity: float = 1.0) -> None:
        if not 0 < sensitivity < math.inf:
            raise ValueError(f"sensitivity must be a number above 0, not {sensitivity!r}")
        self.sensitivity = float(sensitivity)
        #: Each series' name, which its messages begin with.
        self.names: list[str] = []
        #: How many readings were dropped that gave another value for their series' latest time.
        self.conflicts = 0
        self._room = np.zeros(0, SERIES)
        self._clock, self._lived = -math.inf, np.zeros(1)
        self._date = np.full(1, -math.inf)  # as ``latest``, but kept up reading by reading

    @property
    def _records(self) -> np.ndarray:
        return self._room[: len(self.names)]

    @property
    def latest(self) -> float:
        """The time of the latest reading of any series, or minus infinity."""
        records = self._records
        time, before = records["time"], records["time_before"]
        believed = np.where(time - before > DOUBTFUL_LEAP, before, time)
        return float(believed[records["arrivals"] > 0].max(initial=-math.inf))

    def add_series(self, *names: str) -> int:
        """Start to watch more series. It returns the number of the first; the rest follow on."""
        first = len(self.names)
        if first + len(names) > len(self._room):
            # Zeros take no memory until they are written to.
            room = np.zeros(max(first + len(names), 2 * first), SERIES)
            _bytes_of(room)[:first] = _bytes_of(self._records)
            self._room = room
        self.names += names
        return first

    def update(self, series: Any, times: Any, values: Any, utc_offsets: Any = 0.0) -> list[Alert]:
        """Judge readings, in the order given. Each argument is an array, or one number for all.

        A reading is passed over if it is not finite, or not later than its series' latest.

        Parameters
        ----------
        series : the numbers from ``add_series``.
        times : seconds since 1970.
        values : the readings.
        utc_offsets : the seconds by which the local clock is ahead of ``times``.
        """
        columns = np.broadcast_arrays(*map(np.atleast_1d, (series, times, values, utc_offsets)))
        if columns[0].ndim != 1 or (columns[0].size and columns[0].dtype.kind not in "iu"):
            raise ValueError("series must be whole numbers, and every argument flat")
        if columns[0].size and not 0 <= columns[0].min() <= columns[0].max() < len(self.names):
            raise ValueError("series must be numbers that add_series has given")
        alerts = []
        for start in range(0, len(columns[0]), _BATCH):
            alerts += self._take(*(column[start : start + _BATCH] for column in columns))
        return alerts

    def _take(
        self, series: np.ndarray, times: np.ndarray, values: np.ndarray, offsets: np.ndarray
    ) -> list[Alert]:
        series = np.array(series, np.int64)  # copies, since each layout would be compiled anew
        times, values, offsets = (np.array(own, np.float64) for own in (times, values, offsets))
        days, records = month_days(times + offsets), self._records
        lines = np.empty(_LINES, LINE)
        alerts: list[Alert] = []
        start = 0
        while start < len(series):
            rest = series[start:], times[start:], offsets[start:], values[start:], days[start:]
            taken, count, conflicts, searches = take_readings(
                records, _bytes_of(records), *rest, self.sensitivity, self._lived, self._date, lines
            )
            start += taken
            alerts += self._alerts(lines[:count])
            self.conflicts += conflicts
            if searches:
                search(records[series[start - 1]])
        return alerts

    def check_silence(self, now: float = -math.inf) -> list[Alert]:
        """Open a ``no data`` alert for each series that is overdue.

        They are judged by the latest reading of any series, or by ``now`` if that is later.
        One that stays silent for 30 days, and for 100 of its usual gaps, is forgotten: its alert
        closes, and a later reading begins it anew.
        """
        records, latest = self._records, self.latest
        lines = np.empty(3 * len(records), LINE)
        clocks = self._clock, max(latest, float(now)), float(self._lived[0])
        count = find_silent(records, _bytes_of(records), *clocks, lines)
        self._clock = latest
        return self._alerts(lines[:count])

    def drop_forgotten(self) -> list[int]:
        """Free the series that ``check_silence`` has forgotten, and return their numbers.

        The others keep their order, and are numbered from 0 again.
        """
        records = self._records
        gone = np.flatnonzero(records["is_forgotten"] & (records["wanted_until"] < self._lived))
        if len(gone):
            self._room = np.delete(_bytes_of(records), gone, axis=0).view(SERIES).ravel()
            self.names = np.delete(np.array(self.names, object), gone).tolist()
        return [int(series) for series in gone]

    def _alerts(self, lines: np.ndarray) -> list[Alert]:
        alerts = []
        for series, ending, kind, readings, is_counter, *numbers in lines.tolist():
            time, start, value, expected, low, high, level, movement, score = numbers
            kind = EVENT_KINDS[kind % len(EVENT_KINDS)]
            facts = (kind, self.names[series], value, expected, low, high)
            detail = movement_detail(movement, "usual")
            if ending:
                message = closing_message(
                    *facts,
                    level_before=level if ending == SETTLED else None,
                    detail=detail,
                    fell_silent=ending == FELL_SILENT,
                    is_forgotten=ending == FORGOTTEN,
                    readings=readings,
                    is_counter=is_counter,
                )
            else:
                message = event_message(
                    *facts, level=level, readings=readings, detail=detail, is_counter=is_counter
                )
            status = "close" if ending else "open"
            alerts.append(Alert(series, status, time, start, kind, *facts[2:], score, message))
        return alerts

    def export_state(self) -> dict[str, Any]:
        """Plain data, from which ``from_state`` goes on. Its arrays change with the next update."""
        records = self._records
        return {
            "version": _STATE_VERSION,
            "sensitivity": self.sensitivity,
            "clock": self._clock,
            "lived": float(self._lived[0]),
            "date": float(self._date[0]),
            "names": list(self.names),
            "fields": {name: records[name] for name in SERIES.names or ()},
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Watcher:
        """The watcher that ``export_state`` described."""
        try:
            if state["version"] > _STATE_VERSION:
                raise NewerStateError("This state is from a newer Watcher: upgrade ad-series.")
            watcher = cls(state["sensitivity"])
            watcher._clock, watcher._lived[0] = float(state["clock"]), float(state["lived"])
            watcher._date[0] = float(state["date"])
            watcher.add_series(*state["names"])
            for name in SERIES.names or ():
                field, saved = watcher._records[name], state["fields"][name]
                if field.shape != saved.shape:
                    raise ValueError(f"{name} has the wrong shape")
                field[...] = saved
        except StateError:
            raise
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise StateError(f"This state of a Watcher is damaged: {error!r}") from error
        return watcher


def _bytes_of(records: np.ndarray) -> np.ndarray:
    return records.view(np.uint8).reshape(len(records), SERIES.itemsize)

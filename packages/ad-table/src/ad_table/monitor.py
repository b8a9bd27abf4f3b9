"""Live alerts: `Monitor` for data frames, and `watch` for files and pipes."""

import math
import os
import warnings
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from pathlib import Path
from time import monotonic
from typing import Any

import polars as pl
from filelock import FileLock, Timeout

from ad_series import Watcher
from ad_table._errors import InputError
from ad_table._io.arrivals import file_tables, is_pipe, pipe_tables
from ad_table._io.atomic import remove_drafts
from ad_table._io.frames import from_pandas, from_polars, is_pandas
from ad_table._io.listing import Listing, is_standard_input
from ad_table._io.objects import ObjectPath
from ad_table._io.options import TextOptions
from ad_table._io.output_paths import MODEL, check_file, naming_failures
from ad_table._io.places import Place, place_of
from ad_table._io.reading import naming
from ad_table._io.table import Table
from ad_table._persist.model_file import load_record, save_record
from ad_table._schema.roles import Names, each_name
from ad_table._schema.survey import Spelling
from ad_table._series.live.alerting import Alerting, Settings
from ad_table._series.live.state import MonitorState
from ad_table._wording import listed, quoted

FilePath = str | os.PathLike[str]

_LOCK_SECONDS = 60
# On a pipe, the state is saved this often and after each alert, but for at most this share of
# the time.
_SAVE_SECONDS, _SAVING_SHARE = 60, 0.1
# A pipe may bring its rows in batches. The second longest of so many pauses is no silence.
_PAUSES = 200


class Monitor:
    """Raises alerts on readings as they arrive. It needs no training: it learns as it goes.

    Each column of numbers, in each group, is one series. New ones may appear at any time, and one
    that stays silent for 30 days is forgotten.

    Parameters
    ----------
    time : str
        The column of dates, Unix times or other rising numbers.
    by : str or list of str, optional
        The columns that tell series apart, such as a host's name.
    state : path, optional
        The file that `save` writes. If it exists, the monitor goes on from there.
    sensitivity : float, default 1
        2 gives more alerts, and 0.5 fewer. It may differ from run to run.
    ignore, use : str or list of str, optional
        Columns to leave out, and columns to watch although they are named like ids.
    decimal : {"point", "comma"}, default "point"
        The decimal mark of numbers that are given as text.
    date_order : {"dmy", "mdy"}, optional
        Needed only if the first dates do not tell.

    Examples
    --------
    >>> import numpy as np
    >>> cpu = np.random.default_rng(0).normal(40, 2, 1000).round(1)
    >>> cpu[700] = 95
    >>> alerts = Monitor(time="step").update(pl.DataFrame({"step": range(1000), "cpu": cpu}))
    >>> alerts.select("status", "start", "column", "kind").rows()
    [('open', 700, 'cpu', 'spike'), ('close', 700, 'cpu', 'spike')]
    """

    def __init__(
        self,
        time: str,
        by: Names = None,
        state: FilePath | None = None,
        sensitivity: float = 1.0,
        *,
        ignore: Names = None,
        use: Names = None,
        decimal: str | None = None,
        date_order: str | None = None,
    ) -> None:
        if not 0 < sensitivity < math.inf:
            raise InputError(f"--sensitivity takes a number above 0, such as 2, not {sensitivity}")
        spelling = Spelling.checked(decimal, date_order)
        settings = Settings(
            time,
            each_name(by),
            each_name(ignore),
            each_name(use),
            spelling.decimal or ".",
            spelling.date_order,
        )
        self._path = None if state is None else _local(state).absolute()
        if self._path is not None and self._path.is_file() and self._path.stat().st_size:
            foreign = f"{state} is not a state that `ad watch` saved; give another --state"
            learned = load_record(self._path, MonitorState, InputError(foreign))
            if learned.by != settings.by:
                raise InputError(
                    f"{state} holds series by {listed(learned.by) or 'no column'}; "
                    "give the same --by, or another --state"
                )
        else:
            learned = MonitorState(settings.by, watcher=Watcher())
        if self._path is not None:
            check_file(self._path, Listing(), MODEL)
        learned.watcher.sensitivity = float(sensitivity)
        self._alerting = Alerting(settings, learned)

    def update(self, frame: Any) -> pl.DataFrame:
        """Judge the rows of a polars or pandas frame, and return the lines that they raise.

        The columns are ``status`` ("open" or "close"), ``time``, ``start``, ``group``, ``column``,
        ``kind``, ``value``, ``expected``, ``low``, ``high``, ``score`` and ``message``. A reading
        that is no later than the latest of its series is passed over, so frames may overlap.
        """
        if isinstance(frame, pl.DataFrame | pl.LazyFrame):
            table = from_polars(frame.collect() if isinstance(frame, pl.LazyFrame) else frame)
        elif is_pandas(frame):
            table = from_pandas(frame)
        else:
            raise TypeError(f"expected a polars or pandas frame, not {type(frame).__name__}")
        if table.frame.width:
            self._alerting.take(table)
        return self._alerting.collect()

    def wait(self, seconds: float) -> pl.DataFrame:
        """The ``no data`` alerts that are due, ``seconds`` after the latest row of any series.

        `update` judges silence by the other series' times. This is for when all are silent.
        """
        return self._alerting.collect(seconds)

    def save(self) -> None:
        """Write all that it has learned to ``state``, whole or not at all."""
        if self._path is None:
            raise InputError("this monitor has no file to save to; give it state='name.ad'")
        state = copy(self._alerting.state)
        state.watcher = state.watcher.export_state()
        remove_drafts(self._path, _LOCK_SECONDS)  # without the lock, a fresh one may be in use
        save_record(state, self._path)


def watch(
    source: FilePath | Sequence[FilePath],
    time: str,
    *,
    state: FilePath | None = None,
    encoding: str = "utf-8",
    separator: str | None = None,
    header_line: int | None = None,
    sheet: str | None = None,
    **options: Any,
) -> Iterator[pl.DataFrame]:
    """Run a `Monitor` over files, or over a pipe as its lines arrive, and yield its alerts.

    ``source`` is a path, several, or "-" for standard input. ``options`` are those of `Monitor`;
    the others say how to read text, as in `detect`. A malformed line is skipped, with a warning.

    ``state`` is locked meanwhile. It is saved only after the alerts so far have been taken, so a
    crash can make an alert come again, but cannot lose one.
    """
    text = TextOptions(encoding, separator, header_line, sheet)
    listing = Listing.of(source)
    if listing.server:
        raise InputError("ad watch reads files and pipes; pipe the query's rows into it as CSV")
    if not listing.files and not is_standard_input(source):
        raise TypeError(f"expected a path, not {type(source).__name__}; Monitor takes frames")
    path = next(iter(listing.files), None)
    with _locked(state, listing):
        monitor = Monitor(time, state=state, **options)
        if len(listing.files) <= 1 and is_pipe(path):
            batches = _follow(monitor, pipe_tables(path, text, monitor._alerting.settings.keys))
        else:
            batches = _read(monitor, listing.files, text)
        yield from (alerts for alerts in batches if len(alerts))
        alerting = monitor._alerting
        if not alerting.state.series and alerting.has_had_rows:
            raise InputError(
                f"there is nothing to watch: no row has a time in {quoted(time)} and a number"
            )
        for name in sorted(alerting.unmatched if alerting.has_had_rows else ()):
            warnings.warn(
                f"--ignore or --use names {quoted(name)}, which is no column", stacklevel=2
            )
        if state is not None:
            monitor.save()


def _read(monitor: Monitor, files: list[Place], text: TextOptions) -> Iterator[pl.DataFrame]:
    alerting = monitor._alerting
    for path in files:
        for piece, table in enumerate(file_tables(path, text, alerting.settings.keys)):
            with naming(path):
                if alerting.take(table) and piece:
                    raise InputError("it is too large to be sorted here; sort it by time")
            yield alerting.collect(None)
    # Only now: a file may hold one series after another.
    yield alerting.collect()


def _follow(monitor: Monitor, tables: Iterator[Table | None]) -> Iterator[pl.DataFrame]:
    alerting, has_file = monitor._alerting, monitor._path is not None
    moved = saved = monotonic()  # when the latest time arrived, and when the state was written
    rest, has_rows, has_alerts = 0.0, False, False
    pauses = deque([0.0, 0.0], _PAUSES)
    while True:
        try:
            table = next(tables)
        except StopIteration:
            return
        except (KeyboardInterrupt, SystemExit):  # while waiting, when no alert is on its way
            if has_file:
                monitor.save()
            raise
        clock = alerting.clock
        if table is not None:
            alerting.take(table)
        if alerting.clock != clock:
            pauses.append(monotonic() - moved)
            moved = monotonic()
        # While lines are waiting, it is this process that is late, and not they.
        waited = monotonic() - moved - sorted(pauses)[-2] if table is None else 0.0
        alerts = alerting.collect(max(waited, 0.0))
        yield alerts
        has_rows, has_alerts = has_rows or table is not None, has_alerts or len(alerts) > 0
        since = monotonic() - saved
        if has_file and since >= rest and (has_alerts or (has_rows and since >= _SAVE_SECONDS)):
            began = monotonic()
            monitor.save()
            saved, has_rows, has_alerts = monotonic(), False, False
            rest = (saved - began) / _SAVING_SHARE


def _local(state: FilePath) -> Path:
    if isinstance(place := place_of(state), ObjectPath):
        raise InputError("--state takes a local file, since an object cannot be locked")
    return place


@contextmanager
def _locked(state: FilePath | None, listing: Listing) -> Iterator[None]:
    """A second run waits, or it would raise the first one's alerts again and undo its progress."""
    if state is None:
        yield
        return
    path = _local(state)
    check_file(path, listing, MODEL)
    lock = FileLock(f"{path.resolve()}.lock")
    with naming_failures(path):
        try:
            lock.acquire(timeout=_LOCK_SECONDS)
        except Timeout:
            raise InputError(
                f"{path} has been in use by another run for {_LOCK_SECONDS} seconds; "
                "stop that run, or give another --state"
            ) from None
    try:
        remove_drafts(path)
        yield
    finally:
        lock.release()

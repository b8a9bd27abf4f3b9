"""The judged rows by series and time. A row's place is its number in that order."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl

from ad_table.batched.dataset import Dataset, on_batch
from ad_table.batched.rereading import Rereader
from ad_table.intake import Intake
from ad_table.outcomes import series_rows, spans_of
from ad_table.series.fitted import Readings
from ad_table.table import Table

_KEY = ["group", "time", "row"]


@dataclass(frozen=True)
class Ordered:
    """``runs`` are handles for frames that each begin at one of ``starts``."""

    runs: list[Any]
    starts: np.ndarray
    spans: dict[str | None, range]

    @classmethod
    def of(cls, dataset: Dataset, reader: Rereader, shared: Any, sample: Intake) -> "Ordered":
        """``shared`` is the handle of ``reader``. The ``sample`` tells where to cut the runs."""
        runner, probes = dataset.runner, _frame(sample).sort(_KEY)
        count = max(1, min(-(-dataset.rows // dataset.batch_rows), probes.height))
        cuts = probes.select(_KEY)[[probes.height * n // count for n in range(1, count)]]
        tasks = [dataset.task(_split, n, shared, cuts) for n in range(len(dataset.batches))]
        runs = runner.shuffle(on_batch, tasks, partial(_merge, like=probes.clear()), count)
        sizes: Counter[str | None] = Counter()
        heights = []
        for own in runner.map(_sizes, [(run,) for run in runs], "sorting", count):
            sizes.update({group if reader.schema.group else None: n for group, n in own.items()})
            heights.append(sum(own.values()))
        return cls(runs, np.cumsum([0, *heights]), spans_of(sizes))

    def covering(self, places: range) -> tuple[Any, ...]:
        """The last arguments of a task that reads these places: those of ``Window.of``."""
        first = int(np.searchsorted(self.starts, places.start, side="right")) - 1
        last = max(int(np.searchsorted(self.starts, places.stop)), first + 1)
        return (int(self.starts[first]), *self.runs[first:last])


@dataclass(frozen=True)
class Window:
    """The rows from place ``start`` on."""

    start: int
    frame: pl.DataFrame

    @classmethod
    def of(cls, start: int, *runs: pl.DataFrame) -> "Window":
        return cls(start, pl.concat(runs))

    @property
    def channels(self) -> int:
        return self.frame.width - len(_KEY) - 1

    def readings(self, group: str | None, places: range) -> Readings:
        rows = self.frame.slice(places.start - self.start, len(places))
        values = rows.drop(*_KEY, "given").to_numpy(order="c")
        return Readings(group, rows["row"].to_numpy(), rows["time"].to_numpy(), values)

    def time_as_given(self, place: int) -> object:
        return self.frame["given"][place - self.start]


def _frame(intake: Intake) -> pl.DataFrame:
    rows, table = series_rows(intake), intake.table
    positions = table.input_rows
    columns = {
        "group": pl.repeat("", len(positions), eager=True) if rows.groups is None else rows.groups,
        "time": rows.time_numbers() if intake.time else positions.astype(float),
        "row": positions,
        "given": table.frame[intake.time.name] if intake.time else positions + 1,
    }
    channels = {str(number): values for number, values in enumerate(rows.values.T)}
    return pl.DataFrame(columns | channels).filter(intake.judged & np.isfinite(columns["time"]))


def _split(table: Table, reader: Rereader, cuts: pl.DataFrame) -> dict[int, pl.DataFrame]:
    rows = _frame(reader.read(table)).sort(_KEY)
    keys = pl.concat([cuts.with_columns(cut=True), rows.select(_KEY).with_columns(cut=False)])
    ends = keys.sort(_KEY, maintain_order=True)["cut"].arg_true().to_numpy() - np.arange(len(cuts))
    spans = pairwise([0, *ends.tolist(), rows.height])
    # Gathered, since a slice would carry the text of the whole batch along.
    return {run: rows[np.arange(a, b)] for run, (a, b) in enumerate(spans) if b > a}


def _merge(pieces: Sequence[pl.DataFrame], like: pl.DataFrame) -> pl.DataFrame:
    return pl.concat([like, *pieces]).sort(_KEY)


def _sizes(run: pl.DataFrame) -> dict[str, int]:
    return dict(run.group_by("group", maintain_order=True).len().iter_rows())

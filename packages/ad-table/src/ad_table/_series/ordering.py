"""The judged rows by series and time. A row's place is its number in that order."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
import polars as pl

from ad_table._schema.partition import Partition, Partitions
from ad_table._series.fitted import Readings

_KEY = ["group", "time", "row"]


@dataclass(frozen=True)
class Ordered:
    """``runs`` are handles for frames of bounded size, which each begin at one of ``starts``."""

    runs: list[Any]
    starts: np.ndarray
    spans: dict[str | None, range]

    @classmethod
    def of(cls, partitions: Partitions, sample: Partition) -> "Ordered":
        """The ``sample`` tells where to cut the runs."""
        dataset, count = (
            partitions.dataset,
            -(-partitions.dataset.rows // partitions.dataset.batch_rows),
        )
        probes = _sorted(
            _frame(sample if count > 1 else sample.take(np.arange(0)), partitions.time)
        )
        count = max(1, min(count, probes.height))
        cuts = probes.select(_KEY)[[probes.height * n // count for n in range(1, count)]]
        merge = partial(_merge, like=probes.clear())
        runs = partitions.shuffle(_split, merge, count, partitions.time, cuts)
        sizes: Counter[str | None] = Counter()
        heights = []
        for own in dataset.runner.map(_sizes, [(run,) for run in runs], "sorting", count):
            sizes.update({group if sample.cells.schema.group else None: n for group, n in own})
            heights.append(sum(size for _, size in own))
        spans = (range(*ends) for ends in pairwise(accumulate(sizes.values(), initial=0)))
        return cls(runs, np.cumsum([0, *heights]), dict(zip(sizes, spans, strict=True)))

    def covering(self, places: range) -> tuple[Any, ...]:
        """The last arguments of a task that reads these places: those of a ``Window``."""
        first = int(np.searchsorted(self.starts, places.start, side="right")) - 1
        last = max(int(np.searchsorted(self.starts, places.stop)), first + 1)
        return (int(self.starts[first]), *self.runs[first:last])


class Window:
    """The rows from place ``start`` on."""

    def __init__(self, start: int, *runs: pl.DataFrame) -> None:
        self._start, self._columns = start, pl.concat(runs).to_dict()

    def readings(self, group: str | None, places: range) -> Readings:
        rows, times, values, offsets = (
            self._columns[name]
            .slice(places.start - self._start, len(places))
            .to_numpy(writable=name == "values")
            for name in ("row", "time", "values", "offset")
        )
        return Readings(group, rows, times, values, offsets.astype(np.float64) * 60e6)

    def time_as_given(self, place: int) -> str:
        return str(self._columns["given"][place - self._start]).strip()


def are_dates(rows: Partition) -> bool:
    return rows.times is not None and rows.times.dtype == pl.Datetime


def _frame(rows: Partition, time: str | None) -> pl.DataFrame:
    cells, positions = rows.cells, rows.positions
    group: pl.Series | pl.Expr = pl.lit("")
    if cells.schema.group:  # a gap's code is -1, so it takes the last name
        group = pl.Series([*cells.schema.group.spellings, ""], dtype=pl.String).gather(cells.groups)
    frame = pl.DataFrame({"row": positions, "values": cells.numbers}).with_columns(
        group=group,
        time=(pl.col("row") if rows.times is None else rows.times.to_physical()).cast(pl.Float64),
        offset=pl.Series(
            np.nan_to_num(np.broadcast_to(rows.offsets, len(rows)) / 60), dtype=pl.Float32
        ),
        given=rows.table.frame[time] if time else pl.col("row") + 1,
    )
    return frame if rows.judged.all() else frame.filter(rows.judged)


def _sorted(rows: pl.DataFrame) -> pl.DataFrame:
    """Rows of one time are in the input's order already."""
    order = np.argsort(rows["time"].to_numpy(), kind="stable")
    if (rows["group"] != rows["group"].head(1)).any():
        names = rows["group"].unique().sort()
        codes = rows["group"].cast(pl.Enum(names)).to_physical().to_numpy()
        order = order[np.argsort(codes[order], kind="stable")]
    return rows if (order[1:] > order[:-1]).all() else rows[order]


def _split(rows: Partition, time: str | None, cuts: pl.DataFrame) -> dict[int, pl.DataFrame]:
    if cuts.is_empty():
        return {0: _frame(rows, time)}
    frame = _sorted(_frame(rows, time))
    keys = pl.concat([cuts.with_columns(cut=True), frame.select(_KEY).with_columns(cut=False)])
    ends = keys.sort(_KEY, maintain_order=True)["cut"].arg_true().to_numpy() - np.arange(len(cuts))
    spans = pairwise([0, *ends.tolist(), frame.height])
    # Gathered, since a slice would carry the text of the whole batch along.
    return {run: frame[np.arange(a, b)] for run, (a, b) in enumerate(spans) if b > a}


def _merge(pieces: Sequence[pl.DataFrame], like: pl.DataFrame) -> pl.DataFrame:
    return _sorted(pl.concat(pieces)) if pieces else like


def _sizes(run: pl.DataFrame) -> list[tuple[str, int]]:
    return run["group"].rle().struct.unnest().select("value", "len").rows()

"""``ad detect`` on input that is too large for memory."""

from __future__ import annotations

import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import polars as pl

from .. import (
    Charts,
    Job,
    Result,
    Results,
    Setup,
    Study,
    format_ratio,
    format_seconds,
    markdown_table,
)
from ._large_inputs import COLUMNS, PART_ROWS, PLANTED_A_PART, planted_rows, write_input
from ._processes import AD, PYOD_SCRIPT, run_process

_SMALL, _LARGE = 5_000_000, 50_000_000
_OPTIONS = {"grouped": ["--by", "shop"], "series": ["--time", "step", "--by", "machine"]}
# The kind of rows, how they are stored, and how many there are.
_CASES = [
    ("random", "parquet", _SMALL),
    ("random", "parquet", _LARGE),
    ("sorted", "folder", _SMALL),
    ("sorted", "folder", _LARGE),
    ("random", "csv", _SMALL),
    ("grouped", "folder", 20_000_000),
    ("series", "folder", 20_000_000),
]
_KINDS = {
    "random": "in random order",
    "sorted": "sorted by a column",
    "grouped": "50,000 groups, `--by`",
    "series": "20 series, `--time --by`",
}
_STORES = {"parquet": "one Parquet file", "csv": "one CSV file", "folder": "a Parquet folder"}


def _measure(kind: str, store: str, rows: int) -> Result:
    with tempfile.TemporaryDirectory() as folder:
        ending = "" if store == "folder" else f".{store}"
        source = write_input(Path(folder, f"in{ending}"), kind, rows)
        target, options = Path(folder, f"out{ending or '.parquet'}"), _OPTIONS.get(kind, [])
        scan = pl.scan_csv if store == "csv" else pl.scan_parquet
        # A few rows fill the caches of compiled code.
        scan(source).head(20_000).sink_parquet(few := Path(folder, "few.parquet"))
        run_process([*AD, "detect", few, "-o", target, *options])
        result: Result = run_process([*AD, "detect", source, "-o", target, *options])

        flags = scan(target).select("is_anomaly").collect().to_series().to_numpy()
        if len(flags) != rows:
            raise RuntimeError(f"{len(flags):,} of {rows:,} rows were written")
        last = rows // PART_ROWS - 1
        result["found"] = [int(flags[n * PART_ROWS + planted_rows(n)].sum()) for n in (0, last)]
        result["flagged"] = float(flags.mean())
        if (kind, store, rows) == _CASES[0]:
            peer = [sys.executable, "-c", PYOD_SCRIPT, store]
            run_process([*peer, few, target])
            result["peer"] = run_process([*peer, source, target])
    return result


def jobs(setup: Setup) -> Iterator[Job]:
    for kind, store, rows in _CASES:
        yield Job(f"{kind}/{store}/{rows}", partial(_measure, kind, store, rows))


def render(results: Results, charts: Charts) -> str:
    lines, growth = [], []
    for key, run in results.items():
        kind, store, rows = key.split("/")
        lines.append(
            [
                f"{_STORES[store]}, {_KINDS[kind]}",
                f"{int(rows):,}",
                format_seconds(run["seconds"]),
                f"{int(rows) / run['seconds']:,.0f}",
                f"{run['peak_mb']:,.0f} MB",
                " / ".join(map(str, run["found"])),
                f"{run['flagged'] * int(rows):,.0f}",
            ]
        )
        if int(rows) == _LARGE:
            ratio = run["seconds"] / results[f"{kind}/{store}/{_SMALL}"]["seconds"]
            growth.append(f"{format_ratio(ratio)} as long {_KINDS[kind]}")
    ours = next(iter(results.values()))
    header = ["input", "rows", "time", "rows a second", "peak memory", "planted found", "all flags"]
    return (
        "One run of the whole process, with defaults, writing every row with its verdicts to one "
        f"file of the input's format. A table has {COLUMNS} columns, of three Gaussian factors "
        "and noise; a series has four channels of noisy waves. In each million rows, "
        f"{PLANTED_A_PART} have one value moved. The table counts those that are flagged in the "
        "first million and in the last.\n\n"
        + markdown_table(header, lines)
        + f"\n\nTen times the rows take {', and '.join(growth)}. On the first input, a script with "
        f"pandas and PyOD's IForest takes {format_seconds(ours['peer']['seconds'])} and "
        f"{ours['peer']['peak_mb']:,.0f} MB, so `ad detect` is "
        f"{format_ratio(ours['peer']['seconds'] / ours['seconds'])} as fast."
    )


STUDY = Study("Beyond memory", jobs, render)

"""The whole ``ad detect`` process against the script that a PyOD user would write."""

from __future__ import annotations

import statistics
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from ad_bench import (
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

from ._processes import AD, PYOD_SCRIPT, run_process

COLUMNS = 20
ROUNDS_BY_ROWS = {5_000: 5, 1_000_000: 1}


def write_table(path: Path, rows: int) -> None:
    """Correlated Gaussian columns, with every hundredth row four times as far out."""
    random = np.random.default_rng(0)
    mixing = 100 * random.normal(size=(COLUMNS, COLUMNS))
    table = random.normal(size=(rows, COLUMNS)) @ mixing
    table[::100] *= 4
    header = ",".join(f"x{column}" for column in range(COLUMNS))
    np.savetxt(path, table, fmt="%.4f", delimiter=",", header=header, comments="")


def run_and_check(command: list[str], source: Path, rows: int) -> dict[str, float]:
    target = source.with_name("out.csv")
    target.unlink(missing_ok=True)
    figures = run_process([{"IN": source, "OUT": target}.get(word, word) for word in command])
    with target.open() as file:
        if sum(1 for _ in file) != rows + 1:
            raise RuntimeError(f"{command} did not write every row")
    return figures


def measure(rows: int, rounds: int) -> Result:
    commands = {
        "pandas and PyOD IForest": [sys.executable, "-c", PYOD_SCRIPT, "csv", "IN", "OUT"],
        "`ad detect`": [*AD, "detect", "IN", "-o", "OUT"],
    }
    with tempfile.TemporaryDirectory() as folder:
        small, source = Path(folder, "small.csv"), Path(folder, "in.csv")
        write_table(small, 300)
        write_table(source, rows)
        for command in commands.values():  # fills the caches of compiled code
            run_and_check(command, small, 300)
        runs = [
            {name: run_and_check(command, source, rows) for name, command in commands.items()}
            for _ in range(rounds)
        ]
    return {
        name: {key: statistics.median(run[name][key] for run in runs) for key in runs[0][name]}
        for name in commands
    }


def jobs(setup: Setup) -> Iterator[Job]:
    for rows, rounds in ROUNDS_BY_ROWS.items():
        yield Job(str(rows), partial(measure, rows, rounds))


def render(results: Results, charts: Charts) -> str:
    lines = [
        [
            name,
            f"{int(rows):,}",
            format_seconds(run["seconds"]),
            format_ratio(result["pandas and PyOD IForest"]["seconds"] / run["seconds"]),
            f"{run['peak_mb']:,.0f} MB",
        ]
        for rows, result in results.items()
        for name, run in result.items()
    ]
    return (
        f"Each process starts, reads a synthetic CSV of {COLUMNS} number columns, scores it and "
        "writes it back with the scores. `ad detect` also ranks the rows and gives reasons for the "
        "flagged ones, with its default detector, `auto`. The small case is the median of five "
        "runs and the large one a single run, after a run that fills the caches of compiled "
        "code.\n\n" + markdown_table(["process", "rows", "time", "speed", "peak memory"], lines)
    )


STUDY = Study("The whole command", jobs, render)

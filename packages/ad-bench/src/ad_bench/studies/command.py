"""The whole ``ad detect`` process against the script that a PyOD user would write."""

from __future__ import annotations

import os
import statistics
import subprocess
import sys
import tempfile
import time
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

COLUMNS = 20
ROUNDS_BY_ROWS = {5_000: 5, 1_000_000: 1}
PEER_SCRIPT = """\
import sys
import pandas as pd
from pyod.models.iforest import IForest

frame = pd.read_csv(sys.argv[1])
model = IForest(random_state=0).fit(frame.to_numpy())
frame["anomaly_score"] = model.decision_scores_
frame["is_anomaly"] = model.labels_
frame.to_csv(sys.argv[2], index=False)
"""


def write_table(path: Path, rows: int) -> None:
    """Correlated Gaussian columns, with every hundredth row four times as far out."""
    random = np.random.default_rng(0)
    mixing = 100 * random.normal(size=(COLUMNS, COLUMNS))
    with path.open("w") as file:
        file.write(",".join(f"x{column}" for column in range(COLUMNS)) + "\n")
        # In blocks, because a child's peak memory counts from its parent's size.
        for start in range(0, rows, 50_000):
            block = random.normal(size=(min(50_000, rows - start), COLUMNS)) @ mixing
            block[::100] *= 4
            np.savetxt(file, block, fmt="%.4f", delimiter=",")


def run_process(command: list[str], source: Path, rows: int) -> dict[str, float]:
    target = source.with_name("out.csv")
    target.unlink(missing_ok=True)
    # Installing a package compiles its bytecode. Here the warm-up run does, for both sides.
    environment = {k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"}
    start = time.perf_counter()
    process = subprocess.Popen(
        [word.format(source=source, target=target) for word in command],
        stdout=subprocess.DEVNULL,
        env=environment,
    )
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    with target.open() as file:
        if sum(1 for _ in file) != rows + 1:
            raise RuntimeError(f"{command} did not write every row")
    bytes_per_unit = 1 if sys.platform == "darwin" else 1024
    return {"seconds": seconds, "peak_mb": usage.ru_maxrss * bytes_per_unit / 1e6}


def measure(rows: int, rounds: int) -> Result:
    detect = [sys.executable, "-m", "ad_cli", "detect", "{source}", "-o", "{target}"]
    commands = {
        "pandas and PyOD IForest": [sys.executable, "-c", PEER_SCRIPT, "{source}", "{target}"],
        "`ad detect`": detect,
    }
    with tempfile.TemporaryDirectory() as folder:
        small, source = Path(folder, "small.csv"), Path(folder, "in.csv")
        write_table(small, 300)
        write_table(source, rows)
        for command in commands.values():  # fills the caches of compiled code
            run_process(command, small, 300)
        runs = [
            {name: run_process(command, source, rows) for name, command in commands.items()}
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

"""``ad score`` on a Dask cluster of one and of two workers, each held to one core."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterator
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
from ._large_inputs import COLUMNS, write_input
from ._processes import AD, run_process

_ROWS, _BILLION = 30_000_000, 10**9
_OUTPUTS = {"a folder": "scored/", "one file": "scored.parquet"}


def _hold_to_core(core: int) -> None:
    for thread in os.listdir("/proc/self/task"):
        os.sched_setaffinity(int(thread), {core})


def _scores(path: str) -> pl.Series:
    return pl.scan_parquet(path).select("anomaly_score").collect().to_series()


def _measure() -> Result:
    import distributed

    result: Result = {"difference": 0.0}
    with tempfile.TemporaryDirectory() as folder:
        source, model = write_input(Path(folder, "in"), "random", _ROWS), Path(folder, "model.ad")
        first = source / "0000.parquet"
        run_process([*AD, "detect", first, "--sample-rows", 200_000, "--save", model])
        run_process([*AD, "score", model, first, "-o", f"{folder}/in-memory.parquet"])
        result["local"] = run_process([*AD, "score", model, source, "-o", f"{folder}/local/"])
        expected = _scores(f"{folder}/local/")

        def compare(path: str) -> None:
            scores = _scores(path)
            gap = (scores - expected.head(len(scores))).abs().to_numpy().max()
            result["difference"] = max(result["difference"], float(gap))

        compare(f"{folder}/in-memory.parquet")
        for workers in (1, 2):
            with (
                distributed.LocalCluster(
                    n_workers=workers,
                    threads_per_worker=1,
                    host="127.0.0.1",
                    dashboard_address="127.0.0.1:0",
                    memory_limit="4GB",
                ) as cluster,
                distributed.Client(cluster) as client,
            ):
                for core, worker in zip(
                    sorted(os.sched_getaffinity(0)), client.nthreads(), strict=False
                ):
                    client.run(_hold_to_core, core, workers=[worker])
                # Dask sets this here for its workers to inherit. The command must not.
                os.environ.pop("MALLOC_TRIM_THRESHOLD_", None)
                score = [*AD, "score", model, "--scheduler", cluster.scheduler_address]
                run_process([*score, first, "-o", f"{folder}/warm-up/"])
                for label, name in _OUTPUTS.items():
                    result[f"{workers}/{label}"] = run_process(
                        [*score, source, "-o", f"{folder}/{name}"]
                    )
                    compare(f"{folder}/{name}")
    return result


def jobs(setup: Setup) -> Iterator[Job]:
    yield Job("cluster", _measure)


def _estimate(result: Result) -> str:
    times = _BILLION / _ROWS
    alone, one = (result[key]["seconds"] * times / 60 for key in ("local", "1/a folder"))
    return (
        f"**An estimate, not a measurement:** a billion such rows, at {times:.0f} times these "
        f"figures, would take about {alone:.0f} minutes on this machine, with 24 GB of temporary "
        f"files. Sixteen workers would take about {one / 16:.0f} minutes if they scaled perfectly. "
        "They will not quite: all the scores pass through the one process that ranks them, and "
        "the storage must keep up."
    )


def render(results: Results, charts: Charts) -> str:
    result, lines = results["cluster"], []
    for label in _OUTPUTS:
        one, two = (result[f"{workers}/{label}"] for workers in (1, 2))
        times = [format_seconds(run["seconds"]) for run in (one, two)]
        ratio = format_ratio(one["seconds"] / two["seconds"])
        lines.append([label, *times, ratio, f"{two['peak_mb']:,.0f} MB"])
    header = ["output", "one worker", "two workers", "speed-up", "the command's peak memory"]
    return (
        f"The whole `ad score --scheduler` process, with `auto`, on a folder of {_ROWS:,} rows by "
        f"{COLUMNS} columns, once the workers have loaded the packages. Each worker has one thread "
        "and is held to one core. The scheduler and the command share those same two cores, so "
        "beside one worker they have a core to themselves. No network is involved.\n\n"
        + markdown_table(header, lines)
        + f"\n\nWithout a cluster, the same job takes {format_seconds(result['local']['seconds'])} "
        "for a folder. The largest difference in any score, between batches on one machine, the "
        f"cluster, and the first million rows in memory, is {result['difference']:.0e}.\n\n"
        + _estimate(result)
    )


STUDY = Study("On a cluster", jobs, render)

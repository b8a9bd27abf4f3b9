"""``ad detect`` on a large table in PostgreSQL, beside the same rows in Parquet."""

from __future__ import annotations

import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from .. import Charts, Job, Result, Results, Setup, Study, markdown_table
from ._large_inputs import PART_ROWS, parts_of
from ._processes import AD, run_process

_ROWS = 10_000_000


@contextmanager
def _server() -> Iterator[str]:
    """The URL of a new server, which listens only on a socket in a private folder."""
    debians = max(Path("/usr/lib/postgresql").glob("*/bin/pg_ctl"), default=None)
    if not (pg_ctl := shutil.which("pg_ctl") or debians):
        raise RuntimeError("install PostgreSQL, and put its pg_ctl on the PATH")
    with tempfile.TemporaryDirectory() as folder:
        if user := "nobody" if os.geteuid() == 0 else None:  # it refuses to run as root
            shutil.chown(folder, user)
        run = partial(subprocess.run, check=True, user=user, cwd=folder)
        control = [pg_ctl, "-s", "-D", "data"]
        run([*control, "init", "-o", "-N -U ad -A trust -E UTF8 --locale=C"])
        run([*control, "start", "-l", "log", "-o", f"-F -h '' -k {folder}"])
        try:
            yield f"postgresql://ad@/postgres?host={folder}"
        finally:
            run([*control, "stop", "-m", "immediate"])


def _parts() -> Iterator[pl.DataFrame]:
    for number, part in enumerate(parts_of("random", _ROWS)):
        random = np.random.default_rng([5, number])
        seconds = pl.lit(random.integers(0, 365 * 86_400, PART_ROWS))
        cents = pl.Series(random.lognormal(8, 0.5, PART_ROWS).round())
        yield part.with_columns(
            id=pl.int_range(number * PART_ROWS, (number + 1) * PART_ROWS),
            amount=(cents / 100).cast(pl.Decimal(38, 2)),
            paid=pl.lit(datetime(2025, 1, 1, tzinfo=UTC)) + pl.duration(seconds=seconds),
            card=pl.Series(["visa", "master", "amex", None]).gather(
                random.integers(0, 4, PART_ROWS)
            ),
        )


def _measure() -> Result:
    from adbc_driver_postgresql import dbapi

    with _server() as url, tempfile.TemporaryDirectory() as folder:
        (parts := Path(folder, "parts")).mkdir()
        with dbapi.connect(url, autocommit=True) as connection, connection.cursor() as cursor:
            for number, part in enumerate(_parts()):
                part.write_parquet(parts / f"{number:02d}.parquet")
                rows = part.to_arrow(compat_level=pl.CompatLevel.oldest())
                cursor.adbc_ingest("payments", rows, "create_append")
        pl.scan_parquet(parts).sink_parquet(file := Path(folder, "in.parquet"))
        # A few rows fill the caches of compiled code.
        run_process([*AD, "detect", url, "--query", "SELECT * FROM payments LIMIT 20000"])
        runs, scores = {}, []
        for name, source in {
            "PostgreSQL": [url, "--table", "payments"],
            "Parquet": [str(file)],
        }.items():
            target = Path(folder, f"{name}.parquet")
            runs[name] = run_process([*AD, "detect", *source, "-o", target])
            scores.append(pl.scan_parquet(target).sort("id").select("anomaly_score").collect())
    return {"runs": runs, "difference": float(np.abs((scores[0] - scores[1]).to_numpy()).max())}


def jobs(setup: Setup) -> Iterator[Job]:
    yield Job(f"postgres/{_ROWS}", _measure)


def render(results: Results, charts: Charts) -> str:
    (result,) = results.values()
    lines = [[name, f"{run['peak_mb']:,.0f} MB"] for name, run in result["runs"].items()]
    return (
        f"One run of `ad detect -o FILE.parquet` on {_ROWS:,} rows of ten floats, an id, a "
        "decimal, a zoned time and a category with gaps. The server's memory is not counted.\n\n"
        + markdown_table(["input", "peak memory"], lines)
        + f"\n\nThe largest difference in any row's score is {result['difference']:.2g}."
    )


STUDY = Study("From a database", jobs, render)

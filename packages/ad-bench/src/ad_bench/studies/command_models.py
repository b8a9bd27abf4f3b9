"""Does ``ad score`` with a saved model give the scores of ``ad detect``?"""

from __future__ import annotations

import re
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

import ad_core
from ad_bench import Charts, Job, Result, Results, Setup, Study, markdown_table

ROWS = 300
KNOWN = 10


def measure(path: Path, spec: ad_core.DetectorSpec) -> Result:
    import polars as pl

    import ad_table

    frame = pl.read_csv(path, infer_schema=False, n_rows=ROWS)
    bad = pl.col("Status") == "bad"
    frame = frame.with_columns(Status=bad & (bad.cum_sum() <= KNOWN))
    if spec.name == "pyod.ROD":  # it tries every three columns
        frame = frame.select("Status", "Home", "Age", "Income", "Amount")
    known = "Status" if spec.kind == "labelled" else None
    with tempfile.TemporaryDirectory() as folder:
        model, allow = Path(folder, "model.ad"), ""
        try:
            fitted = ad_table.detect(
                frame, detector=spec.name, known=known, ignore="Status", save=model
            )
        except ad_table.InputError as error:
            return {"package": spec.distribution, "refused": str(error)}
        try:
            again = ad_table.score(model, frame)
        except ad_table.InputError as error:
            (allow,) = re.findall(r"--allow (\S+)", str(error))
            again = ad_table.score(model, frame, allow=allow)
        reordered = ad_table.score(model, frame.select(frame.columns[::-1]), allow=allow)
    errors = [np.abs(each.scores - fitted.scores).max() for each in (again, reordered)]
    return {
        "package": spec.distribution,
        "difference": float(max(errors) / np.abs(fitted.scores).max()),
        "needs_allow": bool(allow),
    }


def jobs(setup: Setup) -> Iterator[Job]:
    path = setup.data.root / "csv" / "credit_data.csv"
    for spec in ad_core.list_detectors() if path.exists() else ():
        if spec.kind != "series":
            yield Job(spec.name, partial(measure, path, spec))


def render(results: Results, charts: Charts) -> str:
    lines = []
    for package in sorted({result["package"] for result in results.values()}):
        saved = [r for r in results.values() if r["package"] == package and "refused" not in r]
        difference = max((result["difference"] for result in saved), default=0)
        allowed = sum(result["needs_allow"] for result in saved)
        lines.append([package, str(len(saved)), f"{difference:.1g}", str(allowed)])
    header = ["package", "detectors", "largest difference", "need `--allow`"]
    refusals = [
        f"\n\n`{name}` stopped: {r['refused']}" for name, r in results.items() if "refused" in r
    ]
    return (
        f"Each table detector is fitted on the first {ROWS} rows of credit_data.csv, which has "
        "numbers, categories and gaps, and saved. The model then scores the same rows, with the "
        "columns as they were and reversed. The difference from the first run's scores is "
        "relative to the largest score.\n\n" + markdown_table(header, lines) + "".join(refusals)
    )


STUDY = Study("Saved models", jobs, render)

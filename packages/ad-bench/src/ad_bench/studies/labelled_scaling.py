"""Time and memory of every detector that learns from known anomalies, up to a million rows."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import numpy as np

import ad_core

from .. import (
    Charts,
    Job,
    Result,
    Results,
    Setup,
    Study,
    detector_from_spec,
    format_ratio,
    format_seconds,
    markdown_table,
    measure,
)
from ._labelled import marks, planted_table

_SIZES = (100_000, 1_000_000)


def _fit(name: str, n_rows: int) -> Result:
    X, y = planted_table(n_rows)
    known = marks(n_rows, np.flatnonzero(y)[:10])
    detector = detector_from_spec(name).fit(X[:2000], known[:2000])  # imports and compiles
    return measure(partial(detector.fit, X, known))


def jobs(setup: Setup) -> Iterator[Job]:
    for spec in ad_core.list_detectors():
        for n_rows in _SIZES if spec.kind == "labelled" else ():
            yield Job(f"{spec.name}/{n_rows}", partial(_fit, spec.name, n_rows))


def render(results: Results, charts: Charts) -> str:
    rows = []
    for name in dict.fromkeys(key.split("/")[0] for key in results):
        small, large = (results[f"{name}/{n_rows}"] for n_rows in _SIZES)
        times = small["seconds"], large["seconds"]
        growth, memory = format_ratio(times[1] / times[0]), f"{large['peak_mb']:,.0f} MB"
        rows.append([f"`{name}`", *map(format_seconds, times), growth, memory])
    header = ["detector", *(f"{n_rows:,} rows" for n_rows in _SIZES), "growth", "peak memory"]
    return (
        "One fit, which includes scoring every row, on 20 Gaussian columns with ten known "
        "anomalies. Memory is for the larger table, on top of the 160 MB that it takes itself.\n\n"
        + markdown_table(header, rows)
    )


STUDY = Study("Known anomalies: a million rows", jobs, render)

"""How the time and memory of auto-series grow with the length and width of a series."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import ad_core

from .. import Charts, Job, Result, Results, Setup, Study, format_seconds, markdown_table, measure
from ._series import noisy_sines

_SHAPES = ((10**4, 4), (10**5, 4), (10**6, 4), (10**7, 4), (10**4, 50), (10**4, 500))


def _measure(steps: int, channels: int) -> Result:
    X = noisy_sines(steps, channels)
    ad_core.create("auto-series").fit(X[:2000, :2])  # imports and compiles
    run = measure(lambda: ad_core.create("auto-series").fit(X))
    return {**run, "steps": steps, "channels": channels, "series_mb": X.nbytes / 1e6}


def jobs(setup: Setup) -> Iterator[Job]:
    for steps, channels in _SHAPES:
        yield Job(f"{steps}x{channels}", partial(_measure, steps, channels))


def render(results: Results, charts: Charts) -> str:
    rows = [
        [
            f"{run['steps']:,} x {run['channels']}",
            format_seconds(run["seconds"]),
            f"{run['seconds'] * 1e9 / (run['steps'] * run['channels']):,.0f} ns",
            f"{run['series_mb']:,.1f} MB",
            f"{run['peak_mb']:,.0f} MB",
        ]
        for run in results.values()
    ]
    header = ["steps x channels", "time", "per value", "the series itself", "added peak memory"]
    return "One fit on noisy sine waves, which also scores every step.\n\n" + markdown_table(
        header, rows
    )


STUDY = Study("Time series: scaling", jobs, render)

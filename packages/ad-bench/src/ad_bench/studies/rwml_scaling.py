"""How the neural series detectors' time and memory grow with the length of a series."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import numpy as np

import ad_core

from .. import Charts, Job, Result, Results, Setup, Study, format_seconds, markdown_table, race_on
from ._series import noisy_sines

_DETECTORS = ("deepant", "rw", "rw1", "autocegar")
_LENGTHS = (10_000, 100_000, 1_000_000)
_CHANNELS = 9
_EPOCHS = 2


def _measure(name: str, length: int) -> Result:
    X = noisy_sines(length, _CHANNELS)

    def fit(series: np.ndarray) -> object:
        return ad_core.create(name, epochs=_EPOCHS, device="cpu", random_state=0).fit(series)

    return {**race_on(X, {name: fit}, seconds_each=0.5)[name], "series_mb": X.nbytes / 1e6}


def jobs(setup: Setup) -> Iterator[Job]:
    for name in _DETECTORS:
        for length in _LENGTHS:
            yield Job(f"{name}/{length}", partial(_measure, name, length))


def render(results: Results, charts: Charts) -> str:
    rows = []
    for name in _DETECTORS:
        runs = [results[f"{name}/{length}"] for length in _LENGTHS]
        peak, size = runs[-1]["peak_mb"], runs[-1]["series_mb"]
        times = [format_seconds(run["seconds"] / _EPOCHS) for run in runs]
        rows.append([f"`{name}`", *times, f"{peak:.0f} MB, {peak / size:.1f} copies"])
    header = ["detector", *(f"{length:,} steps" for length in _LENGTHS), "peak memory"]
    return (
        f"Time per epoch on the CPU, from a whole fit of {_EPOCHS} epochs on {_CHANNELS} channels "
        "of noisy sine waves. Peak memory is what the fit adds on the longest series, also given "
        "in copies of that series as float64.\n\n" + markdown_table(header, rows)
    )


STUDY = Study("Neural series detectors: scaling", jobs, render)

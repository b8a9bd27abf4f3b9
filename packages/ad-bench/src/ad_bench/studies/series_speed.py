"""auto-series against DeepAnT as first published."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import numpy as np

from .. import (
    Charts,
    Job,
    Result,
    Results,
    Series,
    Setup,
    Study,
    format_ratio,
    format_seconds,
    markdown_table,
    race,
)
from ._series import NAB, family_of, fit_under

# The published limit is 50. A lower one can only make DeepAnT faster.
_MOST_EPOCHS = 16


def _measure(series: Series) -> Result:
    from historical import deepant

    def ours(X: np.ndarray, n_train: int) -> object:
        return fit_under("prefix", "auto-series", X, n_train).anomaly_score(X)

    def theirs(X: np.ndarray, n_train: int, epochs: int = _MOST_EPOCHS) -> object:
        return deepant.score(deepant.fit(X[:n_train], epochs=epochs), X)

    X, _, n_train = series.load()
    few = np.random.default_rng(0).standard_normal((400, 2))
    times = race(
        {"auto-series": partial(ours, X, n_train), "deepant": partial(theirs, X, n_train)},
        {"auto-series": partial(ours, few, 400), "deepant": partial(theirs, few, 400, 1)},
        rounds=0,
    )
    return {"family": family_of(series), **{name: run["seconds"] for name, run in times.items()}}


def jobs(setup: Setup) -> Iterator[Job]:
    for series in setup.data.series():
        if family_of(series) != NAB:
            yield Job(series.name, partial(_measure, series))


def render(results: Results, charts: Charts) -> str:
    def row(label: str, runs: list[Result]) -> list[object]:
        ours, theirs = (sum(run[name] for run in runs) for name in ("auto-series", "deepant"))
        return [label, len(runs), *map(format_seconds, (ours, theirs)), format_ratio(theirs / ours)]

    runs = list(results.values())
    families = sorted({run["family"] for run in runs})
    rows = [row(name, [run for run in runs if run["family"] == name]) for name in families]
    header = ["family", "files", "`auto-series`", "historical DeepAnT", "speed-up"]
    return (
        "Total time to fit on each file's normal prefix and score the whole file, once, on the "
        f"CPU. DeepAnT keeps its early stopping but gets at most {_MOST_EPOCHS} epochs in place of "
        "the published 50, which favours it.\n\n"
        + markdown_table(header, [*rows, row("**all**", runs)])
    )


STUDY = Study("Time series: speed", jobs, render)

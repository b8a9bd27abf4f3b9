"""auto-series on single channels: monitored metrics, and fast signals with one odd cycle."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import numpy as np

import ad_core

from .. import Charts, Job, Result, Results, Series, Setup, Study, auroc_and_ap, markdown_table
from ._results import format_mean
from ._series import flag_marks

_TIMED = "with times"
_VARIANTS = {"default": {}, _TIMED: {}, "`bands=False`": {"bands": False}}
_DISCORDS = "UCR discords"


def _measure(series: Series, family: str) -> Result:
    with np.load(series.path) as file:
        values, y = file["x" if "x" in file else "X"].astype(float), file["y"].astype(int)
        times = file.get("time")
    result: Result = {"family": family}
    for variant, params in _VARIANTS.items() if y.any() else ():
        detector = ad_core.create("auto-series", **params)
        detector.fit(values, **({"times": times} if variant == _TIMED else {}))
        scores = detector.train_scores_
        marks = auroc_and_ap(y, scores) | flag_marks(y, scores > detector.threshold_)
        result |= {f"{variant} {mark}": value for mark, value in marks.items()}
    return result


def jobs(setup: Setup) -> Iterator[Job]:
    for folder in ("live", "discords"):
        for series in setup.data.series(folder):
            family = series.name.split("_")[0] if folder == "live" else _DISCORDS
            yield Job(f"{folder}/{series.name}", partial(_measure, series, family))


def render(results: Results, charts: Charts) -> str:
    runs = [run for run in results.values() if len(run) > 1]
    marks = {"ap": "AUC-PR", "false": "normal steps flagged", "events": "events with a flag"}
    keys = [f"{variant} {mark}" for mark in marks for variant in _VARIANTS]

    def row(label: str, count: int, own: list[Result]) -> list[object]:
        forms = (".3f" if key.endswith("ap") else ".1%" for key in keys)
        return [label, count, *map(partial(format_mean, own), keys, forms)]

    families = sorted({run["family"] for run in runs} - {_DISCORDS})
    groups = {name: [run for run in runs if run["family"] == name] for name in families}
    means = [{key: np.mean([run[key] for run in own]) for key in keys} for own in groups.values()]
    rows = [row(name, len(own), own) for name, own in groups.items()]
    rows.append(row("**metrics: mean of the families**", sum(map(len, groups.values())), means))
    discords = [run for run in runs if run["family"] == _DISCORDS]
    rows.append(row(f"**{_DISCORDS}**", len(discords), discords))
    header = [f"{title}, {variant}" for title in marks.values() for variant in _VARIANTS]
    return (
        "`auto-series` fitted on the whole of each file that has an anomaly, without labels. "
        "**These files were used in development.** The command gives it the times, which the UCR "
        "files lack. `bands=False` scores by the views alone.\n\n"
        + markdown_table(["family", "files", *header], rows)
    )


STUDY = Study("Time series: metrics and odd cycles", jobs, render)

"""What the studies of the neural series detectors share."""

from __future__ import annotations

import importlib
from collections.abc import Callable, Collection, Mapping
from functools import partial
from typing import Any

import numpy as np

import ad_core

from .. import (
    DataFolder,
    Result,
    Series,
    auroc_and_ap,
    format_ratio,
    format_seconds,
    geometric_mean,
    markdown_table,
    race,
)

_WARM_UP_STEPS = 600


def published_series(
    data: DataFolder, families: Collection[str] | None = None
) -> list[tuple[Series, dict[str, str]]]:
    """The series that have published figures, each with its row of ``series.csv``."""
    records = {row["name"]: row for row in data.records("series.csv") if row["deepant_auc_pr"]}
    found = [(series, records[series.name]) for series in data.series() if series.name in records]
    return [pair for pair in found if families is None or pair[1]["family"] in families]


def first_of_each(data: DataFolder, families: Collection[str]) -> dict[str, Series]:
    return {f: series for f in families for series, _ in published_series(data, [f])[:1]}


def our_scores(name: str, X: np.ndarray, n_train: int, **params: Any) -> np.ndarray:
    """DeepAnT fits on the normal prefix and scores everything; the others fit on everything."""
    detector = ad_core.create(name, **{"device": "cpu", "random_state": 0, **params})
    if name == "deepant":
        return detector.fit(X[:n_train]).anomaly_score(X)
    return detector.fit(X).train_scores_


def historical_scores(name: str, X: np.ndarray, n_train: int, **params: Any) -> object:
    module = importlib.import_module(f"historical.{name}")
    if name == "deepant":
        return module.score(module.fit(X[:n_train], **params), X)
    return module.score(X, **params)


def grade_series(series: Series, name: str, **params: Any) -> Result:
    X, y, n_train = series.load()
    return auroc_and_ap(y, our_scores(name, X, n_train, **params))


def race_series(
    series: Series, runs: Mapping[str, Callable[..., object]], seconds_each: float, **params: Any
) -> Result:
    """Time each ``run(X, n_train, **params)``, after one epoch on the start of the series."""
    X, _, n_train = series.load()
    few, briefly = X[:_WARM_UP_STEPS], {**params, "epochs": 1}
    times = race(
        {label: partial(run, X, n_train, **params) for label, run in runs.items()},
        {label: partial(run, few, len(few), **briefly) for label, run in runs.items()},
        seconds_each=seconds_each,
    )
    return {"shape": X.shape, **{label: time["seconds"] for label, time in times.items()}}


def by_detector_and_family(results: Mapping[str, Result]) -> dict[str, dict[str, Result]]:
    """Nest the results whose keys are ``detector/family``."""
    nested: dict[str, dict[str, Result]] = {}
    for key, result in results.items():
        name, family = key.split("/")
        nested.setdefault(name, {})[family] = result
    return nested


def speed_table(races: Mapping[str, Mapping[str, Result]], rival: str) -> str:
    """The time of "ours" against the rival's, by detector and family."""
    rows = []
    for name, runs in races.items():
        ratios = [run[rival] / run["ours"] for run in runs.values()]
        cells = [
            f"{format_seconds(run['ours'])} against {format_seconds(run[rival])}, "
            f"{format_ratio(ratio)}"
            for run, ratio in zip(runs.values(), ratios, strict=True)
        ]
        rows.append([f"`{name}`", *cells, format_ratio(geometric_mean(ratios))])
    files = [f"{family} ({run['shape'][0]:,} by {run['shape'][1]})" for family, run in runs.items()]
    return markdown_table(["detector", *files, "geometric mean"], rows)

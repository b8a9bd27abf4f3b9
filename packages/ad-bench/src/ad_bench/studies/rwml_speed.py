"""The neural series detectors against historical/, and AutoCEGAR's cost over RW-1."""

from __future__ import annotations

import importlib
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

import ad_core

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
    geometric_mean,
    markdown_table,
    race,
)
from ._rwml import published_series

# The first file of each family, and the RW family's epochs on it: seconds of historical/ each.
_EPOCHS = {"MSL": 20, "SMD": 3, "GECCO": 1}
_DEEPANT_EPOCHS = 10
_GATE_EPOCHS_FACTOR = 3
_GATES = ("per-step", "published", "persistence")
_WARM_UP_STEPS = 600


def _ours(name: str, X: np.ndarray, n_train: int, **settings: Any) -> object:
    detector = ad_core.create(name, random_state=0, **settings)
    if name == "deepant":
        return detector.set_params(patience=settings["epochs"]).fit(X[:n_train]).anomaly_score(X)
    return detector.fit(X)


def _historical(name: str, X: np.ndarray, n_train: int, **settings: Any) -> object:
    module = importlib.import_module(f"historical.{name}")
    if name == "deepant":
        return module.score(module.fit(X[:n_train], patience=settings["epochs"], **settings), X)
    return module.score(X, **settings)


def _race(series: Series, runs: dict[str, Callable[..., object]], epochs: int) -> Result:
    X, _, n_train = series.load()
    few = X[:_WARM_UP_STEPS]
    times = race(
        {label: partial(run, X, n_train, epochs=epochs) for label, run in runs.items()},
        {label: partial(run, few, len(few), epochs=1) for label, run in runs.items()},
        seconds_each=2.5,
    )
    return {"shape": X.shape, "epochs": epochs, **{k: v["seconds"] for k, v in times.items()}}


def jobs(setup: Setup) -> Iterator[Job]:
    import torch

    for device in ["cpu", "cuda"] if torch.cuda.is_available() else ["cpu"]:
        for family, epochs in _EPOCHS.items():
            for series, _ in published_series(setup.data, [family])[:1]:
                runs: dict[str, Callable[..., object]]
                for name in ("deepant", "rw", "rw1"):
                    runs = {
                        "ours": partial(_ours, name, device=device),
                        "historical": partial(_historical, name, device=device),
                    }
                    count = _DEEPANT_EPOCHS if name == "deepant" else epochs
                    yield Job(f"{device}/{name}/{family}", partial(_race, series, runs, count))
                runs = {"rw1": partial(_ours, "rw1", device=device)}
                for gate in _GATES:
                    runs[gate] = partial(_ours, "autocegar", gate=gate, warmup=0, device=device)
                count = _GATE_EPOCHS_FACTOR * epochs
                yield Job(f"{device}/gates/{family}", partial(_race, series, runs, count))


def _tables(by_name: dict[str, dict[str, Result]]) -> list[str]:
    gates = by_name.pop("gates")
    files = [
        f"{family} ({run['shape'][0]:,} by {run['shape'][1]})" for family, run in gates.items()
    ]
    speed = []
    for name, runs in by_name.items():
        ratios = [run["historical"] / run["ours"] for run in runs.values()]
        cells = [
            f"{format_seconds(run['ours'])} against {format_seconds(run['historical'])}, "
            f"{format_ratio(ratio)}"
            for run, ratio in zip(runs.values(), ratios, strict=True)
        ]
        speed.append([f"`{name}`", *cells, format_ratio(geometric_mean(ratios))])
    cost = []
    for gate in _GATES:
        ratios = [run[gate] / run["rw1"] for run in gates.values()]
        cost.append([f"`{gate}`", *map(format_ratio, [*ratios, geometric_mean(ratios)])])
    return [
        markdown_table(["detector", *files, "geometric mean"], speed),
        f"AutoCEGAR's time over RW-1's, at {_GATE_EPOCHS_FACTOR} times those epochs:",
        markdown_table(["gate", *gates, "geometric mean"], cost),
    ]


def render(results: Results, charts: Charts) -> str:
    by_device: dict[str, dict[str, dict[str, Result]]] = defaultdict(lambda: defaultdict(dict))
    for key, result in results.items():
        device, name, family = key.split("/")
        by_device[device][name][family] = result
    epochs = ", ".join(f"{count} on {family}" for family, count in _EPOCHS.items())
    parts = [
        "A whole fit and score, set-up included, against `historical/` with the same number of "
        f"optimiser steps. Epochs: {_DEEPANT_EPOCHS} for `deepant`, with no early stop; for the "
        f"others, {epochs}. Both sides may use every core; `historical/` does, and at these "
        "widths ours runs on one."
    ]
    for device, by_name in by_device.items():
        parts += ["On the CPU:" if device == "cpu" else "On the GPU:", *_tables(by_name)]
    if "cuda" not in by_device:
        parts.append("This machine has no GPU, so the CUDA path is not measured.")
    return "\n\n".join(parts)


STUDY = Study("Neural series detectors: speed", jobs, render)

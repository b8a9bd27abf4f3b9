"""The neural series detectors against historical/, and AutoCEGAR's cost over RW-1."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from .. import Charts, Job, Results, Setup, Study, format_ratio, geometric_mean, markdown_table
from ._rwml import (
    by_detector_and_family,
    first_of_each,
    historical_scores,
    our_scores,
    race_series,
    speed_table,
)

# The first file of each family, and the RW family's epochs on it: seconds of historical/ each.
_EPOCHS = {"MSL": 20, "SMD": 3, "GECCO": 1}
_DEEPANT_EPOCHS = 10
_GATE_EPOCHS_FACTOR = 3
_GATES = ("per-step", "published", "persistence")


def jobs(setup: Setup) -> Iterator[Job]:
    for family, series in first_of_each(setup.data, _EPOCHS).items():
        race = partial(race_series, series, seconds_each=2.5, epochs=_EPOCHS[family])
        no_early_stop = {"epochs": _DEEPANT_EPOCHS, "patience": _DEEPANT_EPOCHS}
        for name, params in {"deepant": no_early_stop, "rw": {}, "rw1": {}}.items():
            pair = {
                "ours": partial(our_scores, name),
                "historical": partial(historical_scores, name),
            }
            yield Job(f"{name}/{family}", partial(race, pair, **params))
        runs = {"rw1": partial(our_scores, "rw1")}
        runs |= {gate: partial(our_scores, "autocegar", gate=gate, warmup=0) for gate in _GATES}
        epochs = _GATE_EPOCHS_FACTOR * _EPOCHS[family]
        yield Job(f"gates/{family}", partial(race, runs, epochs=epochs))


def render(results: Results, charts: Charts) -> str:
    races = by_detector_and_family(results)
    gates = races.pop("gates")
    cost = []
    for gate in _GATES:
        ratios = [run[gate] / run["rw1"] for run in gates.values()]
        cost.append([f"`{gate}`", *map(format_ratio, [*ratios, geometric_mean(ratios)])])
    epochs = ", ".join(f"{count} on {family}" for family, count in _EPOCHS.items())
    return "\n\n".join(
        [
            "A whole fit and score on the CPU, set-up included, against `historical/` with the "
            f"same number of optimiser steps. Epochs: {_DEEPANT_EPOCHS} for `deepant`, with no "
            f"early stop; for the others, {epochs}. Both sides may use every core; `historical/` "
            "does, and at these widths ours runs on one.",
            speed_table(races, "historical"),
            f"AutoCEGAR's time over RW-1's, at {_GATE_EPOCHS_FACTOR} times those epochs:",
            markdown_table(["gate", *gates, "geometric mean"], cost),
        ]
    )


STUDY = Study("Neural series detectors: speed", jobs, render)

"""The neural series detectors on a GPU: their speed, and their agreement with the CPU."""

from __future__ import annotations

import itertools
import multiprocessing
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from typing import Any

import numpy as np
from scipy.stats import spearmanr

import ad_core
from ad_core.parallel import thread_count

from .. import (
    Charts,
    Job,
    Result,
    Results,
    Series,
    Setup,
    Study,
    auroc_and_ap,
    format_seconds,
    markdown_table,
    measure,
)
from ._results import under
from ._rwml import (
    by_detector_and_family,
    first_of_each,
    historical_scores,
    our_scores,
    race_series,
    speed_table,
)

_GPU = "cuda"
_DETECTORS = ("deepant", "rw", "rw1", "autocegar")
# The first file of each family, and the RW family's epochs on it: seconds of historical/ each.
_EPOCHS = {"MSL": 200, "SMD": 20, "GECCO": 4}
_DEEPANT_EPOCHS = 50
_AGREEMENT_FAMILIES = ("MSL", "SMAP", "Genesis", "SMD")
_SEEDS = (0, 1, 2)
# Whole fits of RW-1, each in a new process. The CPU would take minutes over the last.
_FIRST_FITS = {"MSL": (_GPU, "cpu"), "SMAP": (_GPU, "cpu"), "GECCO": (_GPU,)}


def obstacle() -> str | None:
    import torch

    return None if torch.cuda.is_available() else "torch sees no GPU on this machine"


def _new_processes(count: int) -> ProcessPoolExecutor:
    return ProcessPoolExecutor(count, multiprocessing.get_context("spawn"))  # CUDA cannot fork


def _card() -> Result:
    import torch

    return {"name": torch.cuda.get_device_name(), "torch": torch.__version__}


def _time_fit(series: Series, device: str) -> float:
    detector = ad_core.create("rw1", device=device, random_state=0)  # this imports torch
    return float(measure(partial(detector.fit, series.load()[0]))["seconds"])


def _first_fits(series: Series, devices: tuple[str, ...]) -> Result:
    result: Result = {"shape": series.load()[0].shape}
    for device in devices:
        with _new_processes(1) as process:
            result[device] = process.submit(_time_fit, series, device).result()
    return result


def _scores(series: Series, name: str, seed: int, device: str) -> np.ndarray:
    X, _, n_train = series.load()
    return our_scores(name, X, n_train, device=device, random_state=seed)


def _compare(y: np.ndarray, gpu: list[np.ndarray], cpu: list[np.ndarray]) -> Result:
    return {
        "gpu_ap": [auroc_and_ap(y, scores)["ap"] for scores in gpu],
        "cpu_ap": [auroc_and_ap(y, scores)["ap"] for scores in cpu],
        "devices": [spearmanr(*pair)[0] for pair in zip(gpu, cpu, strict=True)],
        "seeds": [spearmanr(*pair)[0] for pair in itertools.combinations(cpu, 2)],
    }


def _agreement(files: Mapping[str, Series]) -> Result:
    """One job, so that the CPU's fits, which take longer, all run beside the GPU's."""
    cases = list(itertools.product(_DETECTORS, files))
    with _new_processes(max(1, thread_count(-1) // 2)) as pool:
        on_cpu = [[pool.submit(_scores, files[f], n, s, "cpu") for s in _SEEDS] for n, f in cases]
        return {
            f"{name}/{family}": _compare(
                files[family].load()[1],
                [_scores(files[family], name, seed, _GPU) for seed in _SEEDS],
                [future.result() for future in futures],
            )
            for (name, family), futures in zip(cases, on_cpu, strict=True)
        }


def jobs(setup: Setup) -> Iterator[Job]:
    yield Job("card", _card)
    for family, series in first_of_each(setup.data, _EPOCHS).items():
        for name in _DETECTORS:
            params = {"epochs": _EPOCHS[family]}
            if name == "deepant":
                params = {"epochs": _DEEPANT_EPOCHS, "patience": _DEEPANT_EPOCHS}
            gate: dict[str, Any] = {"gate": "published"} if name == "autocegar" else {}
            ours = partial(our_scores, name, **gate)
            runs: dict[str, Callable[..., object]] = {
                "ours": partial(ours, device=_GPU),
                "historical": partial(historical_scores, name, device=_GPU),
                "cpu": ours,
            }
            yield Job(f"speed/{name}/{family}", partial(race_series, series, runs, 1.0, **params))
    for family, series in first_of_each(setup.data, _FIRST_FITS).items():
        yield Job(f"first/{family}", partial(_first_fits, series, _FIRST_FITS[family]))
    yield Job("agreement", partial(_agreement, first_of_each(setup.data, _AGREEMENT_FAMILIES)))


def _first_fit_table(fits: Results) -> str:
    rows = [
        [
            f"{family} ({fit['shape'][0]:,} by {fit['shape'][1]})",
            *(format_seconds(fit[device]) if device in fit else "" for device in (_GPU, "cpu")),
        ]
        for family, fit in fits.items()
    ]
    return markdown_table(["file", "GPU", "CPU"], rows)


def _agreement_table(cases: Results) -> str:
    rows = [
        [
            "`{}`, {}".format(*key.split("/")),
            *(f"{np.mean(case[pairs]):.3f}" for pairs in ("devices", "seeds")),
            *(" / ".join(f"{ap:.3f}" for ap in case[side]) for side in ("gpu_ap", "cpu_ap")),
        ]
        for key, case in cases.items()
    ]
    fields = ("devices", "seeds", "gpu_ap", "cpu_ap")
    rows.append(["mean", *(f"{np.mean([c[f] for c in cases.values()]):.3f}" for f in fields)])
    header = ["detector, file", "between devices", "between seeds", "AUC-PR, GPU", "AUC-PR, CPU"]
    return markdown_table(header, rows)


def render(results: Results, charts: Charts) -> str:
    races = by_detector_and_family(under("speed", results))
    epochs = ", ".join(f"{count} on {family}" for family, count in _EPOCHS.items())
    return "\n\n".join(
        [
            f"The GPU is one {results['card']['name']}, with torch {results['card']['torch']}. "
            "The CPU figures in this section are from that machine too.",
            "A whole fit and score once CUDA has started, set-up included, against `historical/` "
            "on the same GPU with the same number of optimiser steps. Epochs: "
            f"{_DEEPANT_EPOCHS} for `deepant`, with no early stop; for the others, {epochs}. "
            "`autocegar` has the published gate.",
            speed_table(races, "historical"),
            "The same runs against ours on the CPU:",
            speed_table(races, "cpu"),
            "All 200 epochs of `rw1` as the first fit of a process, so with CUDA's start:",
            _first_fit_table(under("first", results)),
            f"Agreement with the CPU at the default settings, over {len(_SEEDS)} seeds. The first "
            "two columns are mean Spearman correlations of the scores: between the GPU and the "
            "CPU at one seed, and between two seeds on the CPU. Slashes split the seeds.",
            _agreement_table(results["agreement"]),
        ]
    )


STUDY = Study("Neural series detectors: on a GPU", jobs, render, obstacle)

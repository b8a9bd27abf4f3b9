"""``Monitor`` on labelled metrics and on clean ones, and its speed, beside river's detectors."""

from __future__ import annotations

import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from scipy import stats
from scipy.special import ndtr

import ad_table

from .. import Charts, Job, Result, Results, Series, Setup, Study, markdown_table
from ..incidents import count_incidents, incident_f1, nab_points, nab_score
from ..timing import best_seconds, held_megabytes

_SENSITIVITIES = (0.5, 1, 1.5, 2, 3, 4)
_RIVER = {
    "HalfSpaceTrees": (0.8, 0.9, 0.95, 0.97, 0.98, 0.99, 0.995, 0.998),
    "PredictiveAnomalyDetection": (10, 20, 40),
}
# river gives scores, so a flag opens an alert only after this many readings without one.
_RIVER_CALM = 10
_MONDAY, _DAY = 1_704_067_200, 86_400
_CLEAN: dict[str, Callable[[np.ndarray, np.ndarray], np.ndarray]] = {
    "noise": lambda days, noise: noise,
    "daily season": lambda days, noise: 10 * np.sin(2 * np.pi * days) + noise,
    "office hours": lambda days, noise: 25 * ((abs(days % 1 - 0.5) < 0.2) & (days % 7 < 5)) + noise,
    "linear growth": lambda days, noise: 0.1 * np.arange(len(days)) + noise,
    "sevenfold growth": lambda days, noise: 7 ** (days / days[-1]) * (20 + noise),
    "random walk": lambda days, noise: noise.cumsum(),
    "heavy-tailed noise (log-normal)": lambda days, noise: np.exp(noise),
    "heavy-tailed noise (Student's t, 3)": lambda days, noise: _student(noise),
    "exponential noise": lambda days, noise: -np.log(ndtr(noise)),
    "rare counts (Poisson, 0.05)": lambda days, noise: stats.poisson.cdf(
        range(9), 0.05
    ).searchsorted(ndtr(noise)),
}
_CLEAN_STEPS, _CLEAN_READINGS, _CLEAN_SEEDS = (60, 300, 3600), 5000, 100


def _student(noise: np.ndarray) -> np.ndarray:
    """Other parts of the same noise give the three degrees of freedom."""
    others = [np.roll(noise, part * len(noise) // 4) for part in (1, 2, 3)]
    return np.asarray(noise / np.sqrt(np.square(others).mean(axis=0)))


def _openings(times: np.ndarray, x: np.ndarray, sensitivity: float = 1) -> np.ndarray:
    # A monitor passes over repeated and late rows; dropping them here only spares the warnings.
    steps = np.flatnonzero(np.diff(np.maximum.accumulate(times), prepend=-1) > 0)
    frame = pl.DataFrame({"time": times[steps], "x": x[steps]})
    alerts = ad_table.Monitor("time", sensitivity=sensitivity).update(frame)
    opened = alerts.filter(pl.col("status") == "open", pl.col("kind") != "no data")["time"]
    return np.asarray(steps[np.searchsorted(times[steps], opened.to_numpy())])


def _river_scores(name: str, x: np.ndarray, n_std: float = 3) -> np.ndarray:
    """Each with its defaults. The trees need values from 0 to 1, and the other a forecaster."""
    from river import anomaly, preprocessing, time_series

    scores = np.empty(len(x))
    if name == "HalfSpaceTrees":
        trees = preprocessing.MinMaxScaler() | anomaly.HalfSpaceTrees(seed=0)
        for step, value in enumerate(x.tolist()):
            scores[step] = trees.score_one({"x": value})
            trees.learn_one({"x": value})
        return scores
    model = anomaly.PredictiveAnomalyDetection(time_series.HoltWinters(alpha=0.3), n_std=n_std)
    for step, value in enumerate(x.tolist()):
        scores[step] = model.score_one({}, value) if step >= 2 else 0
        model.learn_one(None, value)
    return scores


def _quality(detector: str, series: Series) -> Result:
    with np.load(series.path) as file:
        times, x, y, warm = file["time"], file["x"].ravel(), file["y"], int(file["warm"])
    if detector == "Monitor":
        alerts = {setting: _openings(times, x, setting) for setting in _SENSITIVITIES}
    else:
        if detector == "HalfSpaceTrees":
            scores = _river_scores(detector, x)
            flags = {setting: np.flatnonzero(scores > setting) for setting in _RIVER[detector]}
        else:  # its score stops at 1, so its setting is `n_std`
            flags = {
                n: np.flatnonzero(_river_scores(detector, x, n) >= 1) for n in _RIVER[detector]
            }
        alerts = {k: at[np.diff(at, prepend=-np.inf) > _RIVER_CALM] for k, at in flags.items()}
    grades = {
        str(setting): [count_incidents(y, steps, warm), nab_points(y, steps, warm)]
        for setting, steps in alerts.items()
    }
    return {"detector": detector, "family": series.name.partition("_")[0], "grades": grades}


def _clean(shape: str) -> Result:
    rates = {}
    for step in _CLEAN_STEPS:
        week, false = 7 * _DAY // step, 0
        seconds = step * np.arange(week + _CLEAN_READINGS)
        for seed in range(_CLEAN_SEEDS):
            x = _CLEAN[shape](seconds / _DAY, np.random.default_rng(seed).normal(size=len(seconds)))
            false += int((_openings(_MONDAY + seconds, x) >= week).sum())
        rates[str(step)] = 1e4 * false / (_CLEAN_SEEDS * _CLEAN_READINGS)
    return rates


def _readings(first: int, steps: int, hosts: int) -> pl.DataFrame:
    seconds = np.repeat(_MONDAY + 300 * np.arange(first, first + steps), hosts)
    noise = np.random.default_rng(first).normal(size=len(seconds))
    names = pl.Series([f"host-{number}" for number in range(hosts)])
    return pl.DataFrame(
        {
            "time": pl.from_epoch(pl.Series(seconds)),
            "host": names.gather(np.tile(np.arange(hosts), steps)),
            "x": _CLEAN["daily season"](seconds / _DAY, noise),
        }
    )


def _river_default(x: np.ndarray) -> None:
    """Its default forecaster is a linear regression, which is given the previous reading."""
    from river import anomaly

    model = anomaly.PredictiveAnomalyDetection()
    for previous, value in pairwise(x.tolist()):
        model.score_one({"x": previous}, value)
        model.learn_one({"x": previous}, value)


def _backfill() -> Result:
    frame = _readings(0, 1_000_000, 1).drop("host")
    x, predictive = frame["x"].to_numpy()[:20_000], "PredictiveAnomalyDetection"
    with tempfile.TemporaryDirectory() as folder:
        frame.write_csv(path := Path(folder, "readings.csv"))
        ours: dict[str, Callable[[], object]] = {
            "`Monitor`, from a frame": lambda: ad_table.Monitor("time").update(frame),
            "`watch`, from a CSV file": lambda: list(ad_table.watch(path, "time")),
        }
        peers: dict[str, Callable[[], object]] = {
            "`HalfSpaceTrees`": partial(_river_scores, "HalfSpaceTrees", x),
            f"`{predictive}`, default": partial(_river_default, x),
            f"`{predictive}`, exponential smoothing": partial(_river_scores, predictive, x),
        }
        return {
            name: len(frame if name in ours else x) / best_seconds(call, 3)
            for name, call in {**ours, **peers}.items()
        }


def _fleet() -> Result:
    with tempfile.TemporaryDirectory() as folder:
        monitor, seconds = ad_table.Monitor("time", "host", Path(folder, "state.ad")), []
        monitor.update(_readings(0, 300, 10_000))
        for step in range(300, 350):
            frame, start = _readings(step, 1, 10_000), time.perf_counter()
            monitor.update(frame)
            seconds.append(time.perf_counter() - start)
        saving = best_seconds(monitor.save)
        monitor = ad_table.Monitor("time", "host", Path(folder, "full.ad"))
        monitor.update(_readings(0, 20_000, 20))
        monitor.save()
        size = Path(folder, "full.ad").stat().st_size / 20
    return {
        "median": statistics.median(seconds),
        "worst": max(seconds),
        "save": saving,
        "bytes": size,
    }


def _memory() -> Result:
    monitor = ad_table.Monitor("time", "host")

    held = []
    for part in range(100):
        monitor.update(_readings(1000 * part, 1000, 100))
        held.append(held_megabytes())
    return {"first": held[9], "last": held[-1]}


def jobs(setup: Setup) -> Iterator[Job]:
    for detector in ("Monitor", *_RIVER):
        for series in setup.data.series("live"):
            yield Job(f"quality/{detector}/{series.name}", partial(_quality, detector, series))
    for shape in _CLEAN:
        yield Job(f"clean/{shape}", partial(_clean, shape))
    yield from (Job(f"speed/{run.__name__[1:]}", run) for run in (_backfill, _fleet, _memory))


def _accuracy(results: Results) -> str:
    runs = [run for key, run in results.items() if key.startswith("quality/")]
    families = sorted({run["family"] for run in runs})

    def row(detector: str, setting: float) -> list[Any]:
        def grades(family: str, which: int) -> list[Any]:
            own = (run for run in runs if (run["detector"], run["family"]) == (detector, family))
            return [run["grades"][str(setting)][which] for run in own]

        f1 = [incident_f1(grades(family, 0)) for family in families]
        nab = nab_score(grades("NAB", 1)) if "NAB" in families else np.nan
        return [f"`{detector}`", setting, np.mean(f1), *f1, nab]

    rows = [row("Monitor", setting) for setting in _SENSITIVITIES]
    for name, settings in _RIVER.items():
        tried = [row(name, setting) for setting in settings]
        best = [max(tried, key=lambda each: each[at]) for at in (2, -1)]
        rows += [each for each in tried if each in best]
    cells = [[*each[:2], *(f"{v:.3f}" for v in each[2:-1]), f"{each[-1]:.1f}"] for each in rows]
    header = ["detector", "setting", "incident F1", *families, "NAB score"]
    return markdown_table(header, cells)


def render(results: Results, charts: Charts) -> str:
    rates, fleet, memory = (results[f"speed/{name}"] for name in ("backfill", "fleet", "memory"))
    files = sum(key.startswith("quality/Monitor/") for key in results)
    clean = [[shape, *(f"{v:.2f}" for v in results[f"clean/{shape}"].values())] for shape in _CLEAN]
    accuracy = [
        f"{files} labelled metrics, fed in order from their first reading; alerts in each file's "
        "warm-up and those of kind `no data` are left out. Incident F1 counts an incident as found "
        "if an alert opens from one step before it to five after. It is pooled within each family, "
        "and then averaged. The NAB score is that of the standard profile, for which Numenta's "
        "HTM has a published 70.1 and ARTime 74.9, each at its best threshold. **The monitor's "
        "constants were chosen on these files**, so expect less on others. river's detectors are "
        "shown at the threshold or `n_std` that suits them best; "
        "the predictive one forecasts by exponential smoothing.",
        _accuracy(results),
    ]
    return "\n\n".join(
        [
            *(accuracy if files else []),
            "False alerts per 10,000 readings of clean series at the default sensitivity, over the "
            f"{_CLEAN_READINGS:,} readings after the first week, on {_CLEAN_SEEDS} seeds:",
            markdown_table(["series", *(f"every {step:,} s" for step in _CLEAN_STEPS)], clean),
            "Readings a second on one series:",
            markdown_table(
                ["detector", "readings a second"],
                [[name, f"{rate:,.0f}"] for name, rate in rates.items()],
            ),
            "With 10,000 series in a long frame, an update of one reading each takes "
            f"{fleet['median']:.3f} s (the slowest of 50: {fleet['worst']:.3f} s), and saving "
            f"takes {fleet['save']:.1f} s. A full state is {fleet['bytes'] / 1e3:.0f} KB a series. "
            f"Over 100 series, the process holds {memory['first']:.0f} MB after a million "
            f"readings, and {memory['last']:.0f} MB after ten million.",
        ]
    )


STUDY = Study("Live alerts", jobs, render)

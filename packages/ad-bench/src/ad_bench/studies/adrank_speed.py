"""The speed of `auto` and `rank` against what they replace, and their memory on a large table."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from ad_core.numerics import spread_sample

from .. import (
    Charts,
    Job,
    Result,
    Results,
    Setup,
    Study,
    Table,
    format_ratio,
    format_seconds,
    markdown_table,
    race,
    race_on,
)
from ..protocols import detector_from_spec

# (table, rows); None is all of them.
_AUTO_CASES = (("cover", 1000), ("ALOI", 1000), ("ALOI", None), ("smtp", None), ("cover", None))
_RANK_CASE = ("cover", 10_000)
_LARGE_SHAPES = ((100_000, 20), (1_000_000, 20))


def _auto(X: np.ndarray) -> object:
    return detector_from_spec("auto").fit(X)


def _rank(X: np.ndarray) -> object:
    from ad_adrank import rank

    return rank(X, random_state=0)


def _engine(X: np.ndarray) -> object:
    from pyod.utils.ad_engine import ADEngine

    with warnings.catch_warnings(action="ignore"):
        return ADEngine().investigate(X)


def _rows(table: Table, count: int | None) -> np.ndarray:
    X = table.whole()[0]
    return spread_sample(X, count or len(X))


def _race_auto(table: Table, count: int | None) -> Result:
    X = _rows(table, count)
    return {"shape": X.shape, **race_on(X, {"ours": _auto, "peer": _engine})}


def _race_rank(table: Table, count: int) -> Result:
    from historical.adrank import pseudo_aurocs

    X = _rows(table, count)
    few = spread_sample(X, 300)
    times = race(
        {"ours": partial(_rank, X), "peer": partial(pseudo_aurocs, X, draws_per_k=2)},
        {"ours": partial(_rank, X), "peer": partial(pseudo_aurocs, few, draws_per_k=1)},
    )
    return {"shape": X.shape, **times}


def _on_large_table(shape: tuple[int, int]) -> Result:
    calls: dict[str, Callable[[np.ndarray], object]] = {
        "`auto`": _auto,
        "`rank`": _rank,
    }
    X = np.random.default_rng(0).standard_normal(shape)
    return {"input_mb": X.nbytes / 1e6, "runs": race_on(X, calls, rounds=0)}


def jobs(setup: Setup) -> Iterator[Job]:
    tables = {table.name: table for table in setup.data.tables("adbench")}
    for name, count in _AUTO_CASES:
        if name in tables:
            yield Job(f"auto/{name}/{count or 'all'}", partial(_race_auto, tables[name], count))
    name, count = _RANK_CASE
    if name in tables:
        yield Job(f"rank/{name}/{count}", partial(_race_rank, tables[name], count))
    for shape in _LARGE_SHAPES:
        yield Job(f"large/{shape[0]}/{shape[1]}", partial(_on_large_table, shape))


def render(results: Results, charts: Charts) -> str:
    peers = {"auto": "PyOD's `ADEngine.investigate`", "rank": "historical v1, 4 of its 40 draws"}
    races, large = [], []
    for key, result in results.items():
        what, name, columns = key.split("/")
        if what == "large":
            for call, run in result["runs"].items():
                memory = [f"{size:,.0f} MB" for size in (result["input_mb"], run["peak_mb"])]
                shape = f"{int(name):,} x {columns}"
                large.append([call, shape, format_seconds(run["seconds"]), *memory])
        else:
            ours, peer = result["ours"]["seconds"], result["peer"]["seconds"]
            times = [format_seconds(ours), format_seconds(peer), format_ratio(peer / ours)]
            shape = "{:,} x {}".format(*result["shape"])
            races.append([f"`{what}`", peers[what], name, shape, *times])
    return "\n\n".join(
        [
            "`auto`, `rank` and ADEngine run at their defaults, after a warm-up. `auto` fits and "
            "scores every row. "
            "`rank` orders ad's own eleven detectors on a sample of 4,000 rows, fitting each once; "
            "the re-creation of v1 fits PyOD's ten on all the rows, for every draw. It is timed on "
            "a tenth of its draws, so the whole of it takes about ten times as long.",
            markdown_table(["ad", "peer", "table", "shape", "ad", "peer", "faster"], races),
            "On Gaussian noise:",
            markdown_table(["call", "shape", "time", "input", "peak memory above that"], large),
        ]
    )


STUDY = Study("Speed of `auto` and `rank`", jobs, render)

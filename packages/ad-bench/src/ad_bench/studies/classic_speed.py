"""The speed of the classic detectors beside their peers, on large tables and on small ones."""

from __future__ import annotations

import multiprocessing
import warnings
from collections.abc import Iterator
from functools import partial
from multiprocessing.connection import Connection

from .. import (
    Charts,
    Job,
    Result,
    Results,
    Setup,
    Study,
    Table,
    detector_from_spec,
    format_ratio,
    format_seconds,
    geometric_mean,
    markdown_table,
    measure,
    race,
    race_on,
)
from ._classic_peers import LARGE_SVM_ROWS, OURS, contestants, large_svm_table, pyod_peer

_DETECTORS = ("iforest", "lof", "knn", "ecod", "copod", "hbos", "loda", "cblof", "ocsvm")
_LARGE_ROWS = 10_000
_SMALL_ROWS = 500
# No large table has over 62 columns, so the small cases take in these too.
_WIDE_TABLES = ("mnist", "musk", "InternetAds")
# The exact SVM takes minutes for each table.
_SVM_TABLE = "cover"
# On more rows than this, a peer's neighbour search can take minutes, and is stopped at the limit.
_SLOW_SEARCH_ROWS = 100_000
_LIMIT_SECONDS = 30

_METHOD = f"""\
Fit plus training scores on the ADBench tables of {_LARGE_ROWS:,} rows or more, once compiled,
against whichever peer is fastest on each table. The peers of `iforest` are scikit-learn, isotree
and coniferest; of `lof` and `knn`, scikit-learn and PyOD; of the others, PyOD. `ocsvm` runs on
{LARGE_SVM_ROWS:,} rows of `{_SVM_TABLE}`. Above {_SLOW_SEARCH_ROWS:,} rows, PyOD's LOF and KNN,
which only wrap scikit-learn's, are not run, and scikit-learn's search is stopped after
{_LIMIT_SECONDS} s, so `>` marks a lower bound. Memory is the highest peak over the tables that the
peer finished. Several tables repeat many rows, which `iforest`, `lof`, `knn`, `ocsvm` and `loda`
score only once."""


def _measure_peer(name: str, peer: str, table: Table, pipe: Connection) -> None:
    warnings.simplefilter("ignore")
    run, X = contestants(name)[peer], table.whole()[0]
    run(X[:300])
    pipe.send("warm")
    pipe.send(measure(partial(run, X)))


def _within_limit(name: str, peer: str, table: Table) -> Result:
    """Time one call in a process of its own, which is the only way to stop compiled code."""
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe(duplex=False)
    process = context.Process(target=_measure_peer, args=(name, peer, table, theirs))
    process.start()
    theirs.close()  # so that a crash ends the wait
    try:
        ours.recv()
        stopped = {"seconds": _LIMIT_SECONDS, "peak_mb": None, "stopped": True}
        return ours.recv() if ours.poll(_LIMIT_SECONDS) else stopped
    finally:
        process.kill()
        process.join()


def _race_large(name: str, table: Table) -> Result:
    X = large_svm_table(table) if name == "ocsvm" else table.whole()[0]
    runners = contestants(name)
    limited = name in ("lof", "knn") and len(X) > _SLOW_SEARCH_ROWS
    with warnings.catch_warnings(action="ignore"):
        times = race_on(X, {OURS: runners[OURS]} if limited else runners, seconds_each=0.4)
    if limited:
        times["scikit-learn"] = _within_limit(name, "scikit-learn", table)
    return times


def _race_small(name: str, table: Table) -> Result:
    sample = table.sample()[0]
    X, row = sample[:_SMALL_ROWS], sample[-1:]
    # Threads cost PyOD more than they save at this size, so it runs as it comes.
    ours, peer = detector_from_spec(name), pyod_peer(name, every_core=False)
    fits = {OURS: partial(ours.fit, X), "PyOD": partial(peer.fit, X)}
    rows = {OURS: partial(ours.anomaly_score, row), "PyOD": partial(peer.decision_function, row)}
    with warnings.catch_warnings(action="ignore"):
        return {
            "fit": race(fits, fits, rounds=9, seconds_each=0.15),
            "row": race(rows, rows, rounds=15, seconds_each=0.03),
        }


def jobs(setup: Setup) -> Iterator[Job]:
    large = setup.data.tables("adbench", _LARGE_ROWS)
    wide = [table for table in setup.data.tables("adbench") if table.name in _WIDE_TABLES]
    for name in _DETECTORS:
        for table in large + wide:
            yield Job(f"small/{name}/{table.name}", partial(_race_small, name, table))
        for table in large:
            if name != "ocsvm" or table.name == _SVM_TABLE:
                yield Job(f"large/{name}/{table.name}", partial(_race_large, name, table))


def _by_table(results: Results, size: str, name: str) -> dict[str, Result]:
    prefix = f"{size}/{name}/"
    return {key[len(prefix) :]: found for key, found in results.items() if key.startswith(prefix)}


def _fastest_peer(times: Result) -> str:
    return min((name for name in times if name != OURS), key=lambda name: times[name]["seconds"])


def _speedup(times: Result) -> float:
    return float(times[_fastest_peer(times)]["seconds"] / times[OURS]["seconds"])


def _bound(*races: Result) -> str:
    return "> " if any(times[_fastest_peer(times)].get("stopped") for times in races) else ""


def _summary_row(name: str, tables: dict[str, Result]) -> list[str]:
    races = list(tables.values())
    worst = min(tables, key=lambda table: _speedup(tables[table]))
    finished = [times for times in races if not _bound(times)]
    peaks = [(times[OURS]["peak_mb"], times[_fastest_peer(times)]["peak_mb"]) for times in finished]
    return [
        f"`{name}`",
        ", ".join(sorted({_fastest_peer(times) for times in races})),
        _bound(*races) + format_ratio(geometric_mean(map(_speedup, races))),
        f"{format_ratio(_speedup(tables[worst]))} ({worst})",
        " / ".join(f"{max(megabytes):,.0f}" for megabytes in zip(*peaks, strict=True)),
    ]


def _both_times(times: Result | None) -> str:
    if times is None:
        return ""
    ours, peer = times[OURS]["seconds"], times[_fastest_peer(times)]["seconds"]
    return f"{format_seconds(ours)} / {_bound(times)}{format_seconds(peer)}"


def _small_cells(tables: dict[str, Result], case: str) -> list[str]:
    ratios = {table: _speedup(found[case]) for table, found in tables.items()}
    worst = min(ratios, key=ratios.__getitem__)
    return [
        format_seconds(geometric_mean(found[case][OURS]["seconds"] for found in tables.values())),
        format_ratio(geometric_mean(ratios.values())),
        f"{format_ratio(ratios[worst])} ({worst})",
    ]


def render(results: Results, charts: Charts) -> str:
    large = {name: found for name in _DETECTORS if (found := _by_table(results, "large", name))}
    small = {name: _by_table(results, "small", name) for name in _DETECTORS}
    ratios = {name: list(map(_speedup, tables.values())) for name, tables in large.items()}
    return "\n\n".join(
        [
            _METHOD,
            markdown_table(
                ["detector", "fastest peers", "geometric mean", "least", "peak MB, ours / peer"],
                [_summary_row(name, tables) for name, tables in large.items()],
            ),
            charts.speedups("classic-speed", ratios),
            "Our time / the fastest peer's:",
            markdown_table(
                ["table", *(f"`{name}`" for name in large)],
                [
                    [table, *(_both_times(tables.get(table)) for tables in large.values())]
                    for table in large.get("iforest", ())
                ],
            ),
            f"### Small inputs\n\nAgainst PyOD at its defaults, once warm: fitting {_SMALL_ROWS} "
            f"rows of each of those tables and of {', '.join(_WIDE_TABLES)} (up to 1,555 columns), "
            "then scoring one new row. Times and speed-ups are geometric means.",
            markdown_table(
                ["detector", "fit", "speed-up", "least", "one row", "speed-up", "least"],
                [
                    [f"`{name}`", *_small_cells(tables, "fit"), *_small_cells(tables, "row")]
                    for name, tables in small.items()
                ],
            ),
        ]
    )


STUDY = Study("Speed of the classic detectors", jobs, render)

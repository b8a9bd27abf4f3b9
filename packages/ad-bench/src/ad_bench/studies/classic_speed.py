"""The speed of the classic detectors beside their peers, on large tables."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from functools import partial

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
    race_on,
    within_limits,
)
from ._peers import LARGE_SVM_ROWS, PEERS, SLOW_IMPORTS, large_svm_table
from ._results import under

OURS = "ad"
_DETECTORS = ("iforest", "lof", "knn", "ecod", "copod", "hbos", "loda", "cblof", "ocsvm")
_LARGE_ROWS = 10_000
# The exact SVM takes minutes for each table.
_SVM_TABLE = "cover"
# On more rows than this, a peer's neighbour search can take minutes, and is stopped at the limit.
_SLOW_SEARCH_ROWS = 100_000
_LIMIT_SECONDS = 30

_METHOD = f"""\
Fit plus training scores on the ADBench tables of {_LARGE_ROWS:,} rows or more, once compiled,
against whichever peer is fastest on each table. The peers of `iforest` are scikit-learn, isotree
and coniferest; of `lof` and `knn`, scikit-learn, which PyOD only wraps; of the others, PyOD.
`ocsvm` runs on {LARGE_SVM_ROWS:,} rows of `{_SVM_TABLE}`. Above {_SLOW_SEARCH_ROWS:,} rows,
scikit-learn's search is stopped after {_LIMIT_SECONDS} s, so `>` marks a lower bound. Memory is the
highest peak over the tables that the peer finished. Several tables repeat many rows, which
`iforest`, `lof`, `knn`, `ocsvm` and `loda` score only once."""


def _measure_peer(name: str, table: Table) -> Iterator[Result]:
    (peer,), X = PEERS[name], table.whole()[0]
    peer.fit(X[:300])
    yield {}
    yield measure(partial(peer.fit, X))


def _race(name: str, table: Table) -> Result:
    X = large_svm_table(table) if name == "ocsvm" else table.whole()[0]
    limited = name in ("lof", "knn") and len(X) > _SLOW_SEARCH_ROWS
    peers = {} if limited else {peer.label: peer.fit for peer in PEERS[name]}
    with warnings.catch_warnings(action="ignore"):
        times = race_on(X, {OURS: detector_from_spec(name).fit, **peers}, seconds_each=0.4)
    if limited:
        limits = {PEERS[name][0].label: _LIMIT_SECONDS}
        times |= within_limits(partial(_measure_peer, name, table), limits, SLOW_IMPORTS)
    return times


def jobs(setup: Setup) -> Iterator[Job]:
    for name in _DETECTORS:
        for table in setup.data.tables("adbench", _LARGE_ROWS):
            if name != "ocsvm" or table.name == _SVM_TABLE:
                yield Job(f"large/{name}/{table.name}", partial(_race, name, table))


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


def render(results: Results, charts: Charts) -> str:
    large = {name: found for name in _DETECTORS if (found := under(f"large/{name}", results))}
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
        ]
    )


STUDY = Study("Speed of the classic detectors", jobs, render)

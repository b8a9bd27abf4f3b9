"""The linear detectors against their peers, on the large ADBench tables."""

from __future__ import annotations

import tracemalloc
import warnings
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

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
    race,
    race_on,
)

_ROBUST = "mahalanobis:robust=True"
_OURS = ("pca", "robust-pcc", "mahalanobis", _ROBUST)
_BARE = "bare products"
_PAIRS = (
    ("pca", "PyOD PCA"),
    ("robust-pcc", "PyOD PCA"),
    ("mahalanobis", "EmpiricalCovariance"),
    (_ROBUST, "MinCovDet"),
    ("pca", "historical PCA"),
    ("robust-pcc", "historical RobustPCC"),
)
# The slow rivals take minutes on a whole table.
_SLOW_RIVAL_ROWS = 30_000


def _fit(spec: str) -> Callable[[np.ndarray], object]:
    return detector_from_spec(spec).fit


def _traced_bytes(spec: str, X: np.ndarray) -> int:
    """Exact for numpy's arrays, where resident memory is too coarse for the smaller tables."""
    tracemalloc.start()
    try:
        _fit(spec)(X)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def _race_fast_peers(table: Table) -> Result:
    from pyod.models.pca import PCA
    from sklearn.covariance import EmpiricalCovariance

    X, _ = table.whole()
    times = race_on(
        X,
        {
            **{spec: _fit(spec) for spec in _OURS},
            "PyOD PCA": lambda X: PCA().fit(X),
            "EmpiricalCovariance": lambda X: EmpiricalCovariance().fit(X).mahalanobis(X),
            _BARE: lambda X: X @ (X.T @ X),
        },
    )
    copies = {spec: _traced_bytes(spec, X) / X.nbytes for spec in _OURS}
    return {"rows": len(X), "columns": X.shape[1], "copies": copies, "times": times}


def _race_slow_rivals(table: Table) -> Result:
    from sklearn.covariance import MinCovDet

    from historical.pca import pca_scores
    from historical.robust_pcc import RobustPCC

    X, _ = table.whole()
    X = X[np.sort(np.random.default_rng(0).permutation(len(X))[:_SLOW_RIVAL_ROWS])]
    rivals: dict[str, Callable[[np.ndarray], object]] = {
        "MinCovDet": lambda X: MinCovDet(random_state=0).fit(X).dist_,
        "historical PCA": pca_scores,
        "historical RobustPCC": lambda X: RobustPCC(X).predict(X),
    }
    ours = {spec: partial(_fit(spec), X) for spec in ("pca", "robust-pcc", _ROBUST)}
    with warnings.catch_warnings(action="ignore"):  # the rivals warn of singular matrices
        return {
            "times": race({**ours, **{name: partial(call, X) for name, call in rivals.items()}})
        }


def jobs(setup: Setup) -> Iterator[Job]:
    for table in setup.data.tables("adbench", min_rows=10_000):
        yield Job(f"whole/{table.name}", partial(_race_fast_peers, table))
        yield Job(f"sampled/{table.name}", partial(_race_slow_rivals, table))


def _ratios(results: Results, faster: str, slower: str) -> list[float]:
    races = [result["times"] for result in results.values() if slower in result["times"]]
    return [times[slower]["seconds"] / times[faster]["seconds"] for times in races]


def render(results: Results, charts: Charts) -> str:
    whole = {key.split("/")[1]: result for key, result in results.items() if "rows" in result}
    ratios = {(ours, peer): _ratios(results, ours, peer) for ours, peer in _PAIRS}
    against_peers = [
        [f"`{ours}`", peer, format_ratio(geometric_mean(values)), format_ratio(min(values))]
        for (ours, peer), values in ratios.items()
    ]
    costs = [
        [
            f"`{ours}`",
            format_ratio(1 / geometric_mean(_ratios(results, ours, _BARE))),
            f"{max(r['copies'][ours] for r in whole.values()):.2f}",
        ]
        for ours in _OURS
    ]
    columns = [*_OURS, "PyOD PCA", "EmpiricalCovariance"]
    per_table = [
        [name, f"{result['rows']:,} x {result['columns']}"]
        + [format_seconds(result["times"][column]["seconds"]) for column in columns]
        for name, result in whole.items()
    ]
    return "\n\n".join(
        [
            f"Fit plus training scores on the {len(whole)} ADBench tables of 10,000 rows or more. "
            f"MinCovDet and `historical/` race us on at most {_SLOW_RIVAL_ROWS:,} random rows of "
            "each table; the others on all of it.",
            markdown_table(["detector", "against", "geometric mean", "worst table"], against_peers),
            charts.speedups(
                "pca-speed", {f"{a} / {b}": values for (a, b), values in ratios.items()}
            ),
            "The bare products are `X @ (X.T @ X)`. Extra memory is the peak that `tracemalloc` "
            "sees, scores included, on the table where it is largest.",
            markdown_table(
                ["detector", "time over the bare products", "extra copies of the input"], costs
            ),
            markdown_table(["table", "size", *columns], per_table),
        ]
    )


STUDY = Study("Speed of the linear detectors", jobs, render)

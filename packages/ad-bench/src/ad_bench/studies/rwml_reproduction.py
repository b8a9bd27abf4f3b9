"""DeepAnT, RW and RW-1 against their published figures, file by file."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from .. import Charts, Job, Result, Results, Series, Setup, Study, markdown_table
from ._rwml import grade_series, published_series

_RW_FAMILIES = ("MSL", "Genesis", "Daphnet", "GECCO")
_DEFAULT_WEIGHT = 0.001
_RW1_SEEDS = (0, 1, 2)
_PUBLISHED_COLUMN = {"deepant": "deepant_auc_pr", "rw": "rw_auc_pr", "rw1": "rw1_best_auc_pr"}
_ROWS = {
    "deepant": "`deepant`",
    "rw": "`rw`",
    "tuned": "`rw1`, each file's label-tuned `l1_weight`",
    "default": f"`rw1`, the default `l1_weight` of {_DEFAULT_WEIGHT}",
}


def _run(
    series: Series, record: dict[str, str], name: str, rows: list[str], **params: Any
) -> Result:
    return {
        **grade_series(series, name, **params),
        "rows": rows,
        "file": series.name,
        "family": record["family"],
        "seed": params["random_state"],
        "published": float(record[_PUBLISHED_COLUMN[name]]),
    }


def jobs(setup: Setup) -> Iterator[Job]:
    for series, record in published_series(setup.data):
        run = partial(_run, series, record, "deepant", ["deepant"], random_state=0)
        yield Job(f"deepant/{series.name}", run)
    chosen = published_series(setup.data, _RW_FAMILIES)
    for series, record in chosen:
        yield Job(f"rw/{series.name}", partial(_run, series, record, "rw", ["rw"], random_state=0))
    for seed in _RW1_SEEDS:
        for series, record in chosen:
            rows_of_weight = defaultdict(list)  # one run serves both rows if the weights agree
            rows_of_weight[float(record["rw1_best_l1_weight"])].append("tuned")
            rows_of_weight[_DEFAULT_WEIGHT].append("default")
            for weight, rows in rows_of_weight.items():
                run = partial(
                    _run, series, record, "rw1", rows, l1_weight=weight, random_state=seed
                )
                yield Job(f"rw1/{weight}/{seed}/{series.name}", run)


def _mean(runs: list[Result], field: str) -> float:
    return float(np.mean([run[field] for run in runs]))


def _grouped(runs: list[Result], field: str) -> dict[Any, list[Result]]:
    groups = defaultdict(list)
    for run in runs:
        groups[run[field]].append(run)
    return groups


def _correlation(runs: list[Result]) -> float:
    return float(np.corrcoef([[run["ap"], run["published"]] for run in runs], rowvar=False)[0, 1])


def render(results: Results, charts: Charts) -> str:
    runs_of = {row: [run for run in results.values() if row in run["rows"]] for row in _ROWS}
    summary = []
    for row, runs in runs_of.items():
        if not runs:
            continue
        by_seed = list(_grouped(runs, "seed").values())
        compared = row != "default"  # no figure was published for the default weight
        summary.append(
            [
                _ROWS[row],
                len(by_seed[0]),
                " / ".join(f"{_mean(seed, 'ap'):.3f}" for seed in by_seed),
                f"{_mean(runs, 'published'):.3f}" if compared else "",
                " / ".join(f"{_correlation(seed):.2f}" for seed in by_seed) if compared else "",
                f"{_mean(runs, 'auroc'):.3f}",
            ]
        )
    by_family = []
    for family, deepant_runs in _grouped(runs_of["deepant"], "family").items():
        cells: list[object] = [family, len(deepant_runs)]
        for row in _ROWS:
            runs = _grouped(runs_of[row], "family")[family]
            published = f" ({_mean(runs, 'published'):.3f})" if runs and row != "default" else ""
            cells.append(f"{_mean(runs, 'ap'):.3f}{published}" if runs else "")
        by_family.append(cells)
    return "\n\n".join(
        [
            "Means over TSB-AD-M files at the published settings, with no point adjustment. "
            "`deepant` fits on each file's normal prefix; `rw` and `rw1` fit on the whole file. "
            "Figures split by a slash are seeds. The correlation is Pearson's, between our AUC-PR "
            "and the published one, over files.",
            markdown_table(
                ["detector", "files", "AUC-PR", "published", "correlation", "AUROC"], summary
            ),
            "The label-tuned weight is the one of four that scored best on that file in the "
            "published runs, so it is out of a user's reach; expect the last row. `deepant` is not "
            "meant to track its published figures, since two faults behind them are mended.",
            "AUC-PR by family, with the published figure in brackets:",
            markdown_table(
                ["family", "files", "`deepant`", "`rw`", "`rw1`, tuned", "`rw1`, default"],
                by_family,
            ),
        ]
    )


STUDY = Study("Neural series detectors: reproduction", jobs, render)

"""The accuracy of ad-series on TSB-AD-M and NAB, under both protocols."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from .. import Charts, Job, Result, Results, Series, Setup, Study, auroc_and_ap, markdown_table
from ..vus import vus_pr
from ._results import format_mean
from ._series import NAB, PROTOCOLS, family_of, fit_under, flag_marks

_VARIANTS: dict[str, tuple[str, dict[str, Any]]] = {
    "`auto-series`": ("auto-series", {}),
    "`auto-series`, causal": ("auto-series", {"causal": True}),
    "`forecast`": ("forecast", {}),
    "`window`": ("window", {}),
}
_DEFAULT, _CAUSAL = list(_VARIANTS)[:2]
_PUBLISHED = ("deepant_auc_pr", "rw_auc_pr", "kmeansad_vus_pr", "cnn_vus_pr")


def _measure(series: Series, record: dict[str, str], variant: str) -> Result:
    X, y, n_train = series.load()
    name, params = _VARIANTS[variant]
    result: Result = {"variant": variant, "family": family_of(series)}
    result |= {key: float(record[key]) for key in _PUBLISHED if record.get(key)}
    for protocol in PROTOCOLS:
        detector = fit_under(protocol, name, X, n_train, **params)
        scores = detector.anomaly_score(X) if protocol == "prefix" else detector.train_scores_
        flags = scores > detector.threshold_
        marks = auroc_and_ap(y, scores)
        marks |= flag_marks(y, flags)
        if record.get("cnn_vus_pr"):
            marks["vus"] = vus_pr(y, scores, int(float(record["vus_window"])))
        result |= {f"{protocol} {mark}": value for mark, value in marks.items()}
    return result


def jobs(setup: Setup) -> Iterator[Job]:
    records = {row["name"]: row for row in setup.data.records("series.csv")}
    for variant in _VARIANTS:
        for series in setup.data.series():
            run = partial(_measure, series, records.get(series.name, {}), variant)
            yield Job(f"{variant}/{series.name}", run)


def _means(runs: Sequence[Result], *keys: str, form: str = ".3f") -> list[str]:
    return [format_mean(runs, key, form) for key in keys]


def render(results: Results, charts: Charts) -> str:
    def runs(variant: str, family: str | None = None) -> list[Result]:
        own = [run for run in results.values() if run["variant"] == variant]
        return [
            run for run in own if run["family"] == family or (not family and run["family"] != NAB)
        ]

    def both(*marks: str) -> list[str]:
        return [f"{protocol} {mark}" for mark in marks for protocol in PROTOCOLS]

    tsb = runs(_DEFAULT)
    overall = [
        [variant, *_means(runs(variant), *both("ap", "auroc", "vus"))] for variant in _VARIANTS
    ]
    families: list[str | None] = [*sorted({run["family"] for run in tsb}), None, NAB]
    by_family, flagged = [], []
    for family in families:
        own, label = runs(_DEFAULT, family), family or "**all of TSB-AD-M**"
        ours = _means(own, *both("ap")) + _means(runs(_CAUSAL, family), *both("ap"))
        vus = _means(own, "prefix vus", "kmeansad_vus_pr", "cnn_vus_pr")
        by_family.append(
            [label, len(own), *ours, *_means(own, "deepant_auc_pr", "rw_auc_pr"), *vus]
        )
        flagged.append([label, *_means(own, *both("false", "recall", "events"), form=".1%")])
    nab = [
        [key.partition("/")[2], *_means([run], *both("ap", "auroc"))]
        for key, run in results.items()
        if run["variant"] == _DEFAULT and run["family"] == NAB
    ]

    def titles(*marks: str) -> list[str]:
        return [f"{mark}, {protocol}" for mark in marks for protocol in PROTOCOLS]

    family_header = ["family", "files", *titles("AUC-PR", "causal"), "DeepAnT", "RW"]
    return "\n\n".join(
        [
            f"Means over {len(tsb)} files of TSB-AD-M, with one setting for all and no point "
            "adjustment. **These files and the NAB files were used in development**, so expect "
            'less on others. `prefix` fits on the normal start with `training="clean"` and '
            "scores the whole series; `whole` fits on all of it without labels. VUS-PR covers the "
            f"{sum('prefix vus' in run for run in tsb)} files that have a published figure.",
            markdown_table(["detector", *titles("AUC-PR", "AUROC", "VUS-PR")], overall),
            "`auto-series` by family. DeepAnT and RW are published AUC-PR; KMeansAD and CNN are "
            "the benchmark's published VUS-PR.",
            markdown_table([*family_header, "VUS-PR, prefix", "KMeansAD", "CNN"], by_family),
            "The shares of steps, and of labelled events, that its default threshold flags:",
            markdown_table(["family", *titles("of normal", "of anomalous", "of events")], flagged),
            "The single-channel NAB files:",
            markdown_table(["file", *titles("AUC-PR", "AUROC")], nab),
        ]
    )


STUDY = Study("Time series: quality", jobs, render)

"""Do `Calibrated`'s p-values and false discovery rate hold on real tables?"""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from functools import partial

import numpy as np

import ad_core

from .. import CORPORA, Charts, Job, Result, Results, Setup, Study, Table, markdown_table
from ..protocols import clean_training_rows, detector_from_spec
from ._results import format_mean, under

_DETECTORS = ("auto", "auto:training=clean", "iforest", "mahalanobis")
_FDR = 0.1
_FIGURES = {
    "p <= 0.05": "normal, p ≤ 0.05",
    "p <= 0.01": "normal, p ≤ 0.01",
    "power": "anomalies, p ≤ 0.05",
    "false": "false discoveries",
    "found": "anomalies discovered",
}


def _measure(spec: str, table: Table) -> Result:
    X, y, _ = table.sample()
    training = clean_training_rows(y)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "With .* calibration rows")  # small tables cannot do 1%
        calibrated = ad_core.Calibrated(detector_from_spec(spec), random_state=0).fit(X[training])
    later, is_anomaly = np.delete(X, training, axis=0), np.delete(y, training) == 1
    p, found = calibrated.p_values(later), calibrated.discoveries(later, fdr=_FDR)
    return {
        "p <= 0.05": float(np.mean(p[~is_anomaly] <= 0.05)),
        "p <= 0.01": float(np.mean(p[~is_anomaly] <= 0.01)),
        "power": float(np.mean(p[is_anomaly] <= 0.05)),
        "false": float(found[~is_anomaly].sum() / max(found.sum(), 1)),
        "found": float(found[is_anomaly].mean()),
    }


def jobs(setup: Setup) -> Iterator[Job]:
    for table in setup.data.all_tables():
        for spec in setup.detectors or _DETECTORS:
            yield Job(f"{spec}/{table.key}", partial(_measure, spec, table))


def render(results: Results, charts: Charts) -> str:
    rows = [
        [f"`{spec}`", name, *(format_mean(tables.values(), key, ".1%") for key in _FIGURES)]
        for spec in dict.fromkeys(key.split("/")[0] for key in results)
        for corpus, name in CORPORA.items()
        if (tables := under(f"{spec}/{corpus}", results))
    ]
    return (
        "Means over tables under `clean`: `Calibrated` is fitted on 80% of the normal rows, and "
        "judges the others together with all anomalies. Discoveries are made at a false discovery "
        f"rate of {_FDR:.0%}. Ties and small tables keep the rates below the stated ones.\n\n"
        + markdown_table(["detector", "corpus", *_FIGURES.values()], rows)
    )


STUDY = Study("Calibrated p-values", jobs, render)

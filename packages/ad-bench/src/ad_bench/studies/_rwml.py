"""What the studies of the neural series detectors share."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

import ad_core

from .. import DataFolder, Result, Series, auroc_and_ap


def published_series(
    data: DataFolder, families: Collection[str] | None = None
) -> list[tuple[Series, dict[str, str]]]:
    """The series that have published figures, each with its row of ``series.csv``."""
    records = {row["name"]: row for row in data.records("series.csv") if row["deepant_auc_pr"]}
    found = [(series, records[series.name]) for series in data.series() if series.name in records]
    return [pair for pair in found if families is None or pair[1]["family"] in families]


def grade_series(series: Series, name: str, **params: Any) -> Result:
    """DeepAnT fits on the normal prefix and scores everything; the others fit on everything."""
    X, y, n_train = series.load()
    detector = ad_core.create(name, **params)
    if name == "deepant":
        return auroc_and_ap(y, detector.fit(X[:n_train]).anomaly_score(X))
    return auroc_and_ap(y, detector.fit(X).train_scores_)

"""The detectors that this package registers."""

from __future__ import annotations

from typing import Iterator

from ad_core import DetectorSpec, hookimpl

_DETECTORS = {
    "iforest": ("IsolationForest", "Isolation Forest: rows that few random cuts set apart"),
    "lof": ("LocalOutlierFactor", "Local outlier factor: rows sparser than their neighbours"),
    "knn": ("KNN", "Distance to the k-th nearest neighbour"),
    "ocsvm": ("OneClassSVM", "One-class SVM: rows outside a smooth boundary round the data"),
    "ecod": ("ECOD", "Tail probabilities of each column"),
    "copod": ("COPOD", "Tail probabilities of each column, favouring its skewed side"),
    "hbos": ("HBOS", "Rare values in each column's histogram"),
    "loda": ("LODA", "Rare values in histograms of random projections"),
    "cblof": ("CBLOF", "Distance to the nearest large k-means cluster"),
}
# These build a table with an entry for each training row. Its size comes from the training scores,
# not from a count, so that a small model file cannot ask for any amount of memory.
_COUNT_ROWS = ("ecod", "copod")


@hookimpl
def ad_detectors() -> Iterator[DetectorSpec]:
    for name, (class_name, summary) in _DETECTORS.items():
        yield DetectorSpec(
            name,
            "unsupervised",
            summary,
            f"ad_classic:{class_name}",
            needs_train_scores=name in _COUNT_ROWS,
        )

"""The entry point: names the detectors without importing them."""

from typing import Iterator

from ad_core import DetectorSpec, hookimpl


@hookimpl
def ad_detectors() -> Iterator[DetectorSpec]:
    for name, summary, class_name in (
        ("auto-labelled", "Rows like the known anomalies, and rows like nothing", "AutoLabelled"),
        ("pu-bagging", "Trees on the known anomalies and a few other rows each", "PUBagging"),
        ("pu-biased-svm", "An SVM for which a missed anomaly costs more", "BiasedSVM"),
        ("pu-elkan-noto", "The chance of being known, scaled to that of an anomaly", "ElkanNoto"),
        ("pu-spy", "Known anomalies against the normal rows that spies reveal", "Spy"),
        ("pu-weighted-logistic", "Logistic regression with balanced classes", "WeightedLogistic"),
    ):
        yield DetectorSpec(
            name, "labelled", summary, f"ad_pu:{class_name}", needs_train_scores=False
        )

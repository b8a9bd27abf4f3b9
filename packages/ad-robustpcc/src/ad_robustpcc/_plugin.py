"""The entry point: names the detector without importing it."""

from typing import Iterator

from ad_core import DetectorSpec, hookimpl


@hookimpl
def ad_detectors() -> Iterator[DetectorSpec]:
    summary = "Two tests: extreme values, and broken correlations"
    yield DetectorSpec(
        "robust-pcc", "unsupervised", summary, "ad_robustpcc:RobustPCC", needs_train_scores=False
    )

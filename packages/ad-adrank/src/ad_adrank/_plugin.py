"""The entry point: names the detector without importing it."""

from typing import Iterator

from ad_core import DetectorSpec, hookimpl


@hookimpl
def ad_detectors() -> Iterator[DetectorSpec]:
    summary = "The default: robust distances combined, with nothing to tune"
    yield DetectorSpec(
        "auto", "unsupervised", summary, "ad_adrank:AutoDetector", needs_train_scores=False
    )

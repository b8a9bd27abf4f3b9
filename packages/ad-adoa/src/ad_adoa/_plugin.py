"""The entry point: names the detectors without importing them."""

from typing import Iterator

from ad_core import DetectorSpec, hookimpl


@hookimpl
def ad_detectors() -> Iterator[DetectorSpec]:
    for name, summary, class_name in (
        ("adoa", "A classifier on rows that are isolated or near known anomalies", "ADOA"),
        ("kadoa", "ADOA with kernel PCA: experimental, not peer reviewed", "KADOA"),
    ):
        yield DetectorSpec(
            name, "labelled", summary, f"ad_adoa:{class_name}", needs_train_scores=False
        )

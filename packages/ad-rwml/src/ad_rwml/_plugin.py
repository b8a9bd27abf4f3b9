"""Registers the detectors without importing torch."""

from __future__ import annotations

from typing import Iterator

from ad_core import DetectorSpec, hookimpl


@hookimpl
def ad_detectors() -> Iterator[DetectorSpec]:
    for name, class_name, summary in (
        ("deepant", "DeepAnT", "Forecast error of a convolutional network trained on normal data"),
        ("rw", "RW", "How far each step must move for a network to forecast the series"),
        ("rw1", "RW1", "RW with a sparse correction"),
        ("autocegar", "AutoCEGAR", "RW-1 with more gradient where it is confidently wrong"),
    ):
        yield DetectorSpec(
            name, "series", summary, f"ad_rwml:{class_name}", needs_train_scores=False
        )

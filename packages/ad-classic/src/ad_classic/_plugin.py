"""The detectors that this package registers."""

from __future__ import annotations

from typing import Iterator

from ad_core import DetectorSpec, hookimpl

_DETECTORS = {
    "iforest": ("IsolationForest", "Isolation Forest: rows that few random cuts set apart"),
}


@hookimpl
def ad_detectors() -> Iterator[DetectorSpec]:
    for name, (class_name, summary) in _DETECTORS.items():
        yield DetectorSpec(name, "unsupervised", summary, f"ad_classic:{class_name}")

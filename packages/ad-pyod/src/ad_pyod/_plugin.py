"""The detectors that this package registers."""

from __future__ import annotations

from typing import Iterator

from ad_core import DetectorSpec, hookimpl
from ad_pyod._models import MODELS, installed_models


@hookimpl
def ad_detectors() -> Iterator[DetectorSpec]:
    for name in installed_models():
        yield DetectorSpec(
            f"pyod.{name}",
            "unsupervised",
            f"PyOD: {MODELS[name]}",
            f"ad_pyod:{name}",
            needs_train_scores=False,
        )

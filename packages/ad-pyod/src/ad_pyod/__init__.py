"""PyOD's tabular models as ad detectors: `ad_pyod.KNN` is the class behind `pyod.KNN`."""

from typing import Any

from ad_pyod._models import MODELS


def __getattr__(name: str) -> Any:
    """Make a class when it is first asked for, since that imports PyOD."""
    if name not in MODELS and name != "PyODDetector":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from ad_pyod import _bridge

    made = _bridge.bridge_class(name) if name in MODELS else _bridge.PyODDetector
    return globals().setdefault(name, made)  # two threads must end up with one class


def __dir__() -> "list[str]":
    return sorted({*globals(), *MODELS, "PyODDetector"})

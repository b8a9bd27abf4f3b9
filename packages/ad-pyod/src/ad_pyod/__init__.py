"""PyOD's tabular models as ad detectors: `ad_pyod.KNN` is the class behind `pyod.KNN`.

The default threshold is `ad_core.thresholds.auto_threshold`, and a `contamination` share is passed
on to PyOD too. A score that is NaN or infinite is an error. Where PyOD's LODA has no
`random_state`, it is given one. A batch reaches PyOD whole, so for a model that waives
`batch_independence`, `explain` is only a rough guide. `waived_checks` follows the installed
release: it was measured with PyOD 3.6, 2.0.5 and 1.1.0, of which the last two lack HDBSCAN.
"""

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

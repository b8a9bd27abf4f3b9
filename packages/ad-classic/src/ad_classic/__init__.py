"""The standard anomaly detectors, made fast, and the parts that they are built from."""

from typing import TYPE_CHECKING

from ad_core import lazy_exports

if TYPE_CHECKING:
    from ._iforest import IsolationForest
else:
    __getattr__ = lazy_exports(
        __name__,
        {
            "IsolationForest": "._iforest",
        },
    )

__all__ = ["IsolationForest"]

"""The standard anomaly detectors, made fast.

The parts that other plugins may build on are in `trees`, `neighbors`, `duplicates` and `compiling`.
"""

from typing import TYPE_CHECKING

from ad_core import lazy_exports

if TYPE_CHECKING:
    from ._cblof import CBLOF
    from ._histogram_detectors import HBOS, LODA
    from ._iforest import IsolationForest
    from ._neighbor_detectors import KNN, LocalOutlierFactor
    from ._ocsvm import OneClassSVM
    from ._tails import COPOD, ECOD
else:
    __getattr__ = lazy_exports(
        __name__,
        {
            "CBLOF": "._cblof",
            "COPOD": "._tails",
            "ECOD": "._tails",
            "HBOS": "._histogram_detectors",
            "IsolationForest": "._iforest",
            "KNN": "._neighbor_detectors",
            "LODA": "._histogram_detectors",
            "LocalOutlierFactor": "._neighbor_detectors",
            "OneClassSVM": "._ocsvm",
        },
    )

__all__ = [
    "CBLOF",
    "COPOD",
    "ECOD",
    "HBOS",
    "KNN",
    "LODA",
    "IsolationForest",
    "LocalOutlierFactor",
    "OneClassSVM",
]

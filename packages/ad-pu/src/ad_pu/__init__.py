"""Detectors that learn from a few known anomalies and many unlabelled rows."""

from typing import TYPE_CHECKING

import ad_core

if TYPE_CHECKING:
    from ._auto.detector import AutoLabelled
    from ._bagging import PUBagging
    from ._cost_sensitive import BiasedSVM, WeightedLogistic
    from ._elkan_noto import ElkanNoto
    from ._evaluation import estimate_anomaly_share, lee_liu_scorer, ranking_scorer
    from ._spy import Spy
else:
    __getattr__ = ad_core.lazy_exports(
        __name__,
        {
            "AutoLabelled": "._auto.detector",
            "BiasedSVM": "._cost_sensitive",
            "ElkanNoto": "._elkan_noto",
            "PUBagging": "._bagging",
            "Spy": "._spy",
            "WeightedLogistic": "._cost_sensitive",
            "estimate_anomaly_share": "._evaluation",
            "lee_liu_scorer": "._evaluation",
            "ranking_scorer": "._evaluation",
        },
    )

__all__ = [
    "AutoLabelled",
    "BiasedSVM",
    "ElkanNoto",
    "PUBagging",
    "Spy",
    "WeightedLogistic",
    "estimate_anomaly_share",
    "lee_liu_scorer",
    "ranking_scorer",
]

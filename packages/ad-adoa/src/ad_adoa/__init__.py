"""ADOA and KADOA: anomaly detection with partially observed anomalies."""

from typing import TYPE_CHECKING

import ad_core

if TYPE_CHECKING:
    from ._detectors import ADOA, KADOA
    from ._selection import Selection, select, total_scores
else:
    __getattr__ = ad_core.lazy_exports(
        __name__,
        {
            "ADOA": "._detectors",
            "KADOA": "._detectors",
            "Selection": "._selection",
            "select": "._selection",
            "total_scores": "._selection",
        },
    )

__all__ = ["ADOA", "KADOA", "Selection", "select", "total_scores"]

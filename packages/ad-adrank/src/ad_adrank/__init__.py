"""A default anomaly detector, and a ranking of detectors without labels."""

from typing import TYPE_CHECKING

import ad_core

if TYPE_CHECKING:
    from ._auto.detector import AutoDetector
    from ._ranking.panel import DEFAULT_PANEL, PYOD_PANEL
    from ._ranking.rank import rank
    from ._ranking.result import Ranking
else:
    __getattr__ = ad_core.lazy_exports(
        __name__,
        {
            "AutoDetector": "._auto.detector",
            "DEFAULT_PANEL": "._ranking.panel",
            "PYOD_PANEL": "._ranking.panel",
            "Ranking": "._ranking.result",
            "rank": "._ranking.rank",
        },
    )

__all__ = ["DEFAULT_PANEL", "PYOD_PANEL", "AutoDetector", "Ranking", "rank"]

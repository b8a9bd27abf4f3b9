"""Anomaly detectors for time series, without torch."""

from typing import TYPE_CHECKING

import ad_core

if TYPE_CHECKING:
    from ._detectors import AutoSeries
else:
    __getattr__ = ad_core.lazy_exports(__name__, {"AutoSeries": "._detectors"})

__all__ = ["AutoSeries"]

"""Anomaly detectors for time series, without torch."""

from typing import TYPE_CHECKING

import ad_core

if TYPE_CHECKING:
    from ._detectors import AutoSeries, Forecast, Window
    from ._stream import Stream
else:
    __getattr__ = ad_core.lazy_exports(
        __name__,
        {
            "AutoSeries": "._detectors",
            "Forecast": "._detectors",
            "Stream": "._stream",
            "Window": "._detectors",
        },
    )

__all__ = ["AutoSeries", "Forecast", "Stream", "Window"]

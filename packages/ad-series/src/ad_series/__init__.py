"""Anomaly detectors for time series, without torch."""

from typing import TYPE_CHECKING

import ad_core

if TYPE_CHECKING:
    from ._calendar import CalendarPositions, calendar_positions
    from ._counters import counter_increases, is_counter
    from ._detectors import AutoSeries, Forecast, Window
    from ._events import SAME_EVENT, Diagnosis, Event, diagnose
    from ._expectation import Band, Expectation
    from ._stream import Stream
    from ._watch.watcher import Alert, Watcher
    from ._wording import EVENT_KINDS, event_message
else:
    __getattr__ = ad_core.lazy_exports(
        __name__,
        {
            "Alert": "._watch.watcher",
            "AutoSeries": "._detectors",
            "CalendarPositions": "._calendar",
            "EVENT_KINDS": "._wording",
            "Band": "._expectation",
            "Diagnosis": "._events",
            "Event": "._events",
            "Expectation": "._expectation",
            "SAME_EVENT": "._events",
            "diagnose": "._events",
            "Forecast": "._detectors",
            "Stream": "._stream",
            "Watcher": "._watch.watcher",
            "Window": "._detectors",
            "calendar_positions": "._calendar",
            "counter_increases": "._counters",
            "event_message": "._wording",
            "is_counter": "._counters",
        },
    )

__all__ = [
    "EVENT_KINDS",
    "SAME_EVENT",
    "Alert",
    "AutoSeries",
    "Band",
    "CalendarPositions",
    "Diagnosis",
    "Event",
    "Expectation",
    "Forecast",
    "Stream",
    "Watcher",
    "Window",
    "calendar_positions",
    "counter_increases",
    "diagnose",
    "event_message",
    "is_counter",
]

"""Where a time lies in its day, week and month."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

DAY = 86_400
WEEK = 7 * DAY


class CalendarPositions(NamedTuple):
    """Each field has one entry for each time."""

    #: Seconds since midnight, and since Monday's midnight.
    in_day: np.ndarray
    in_week: np.ndarray
    #: Whole days since the first of the month, and until its last day.
    after_month_start: np.ndarray
    before_month_end: np.ndarray


def calendar_positions(local_seconds: np.ndarray) -> CalendarPositions:
    """The positions of times that are given in seconds since 1970, as the wall clock shows them.

    Add a time's offset from UTC first, so that 09:00 stays 09:00 when the clocks change.

    >>> leap_day = np.array(["2024-02-29T09:00"], "datetime64[s]").astype(float)  # a Thursday
    >>> [field.item() for field in calendar_positions(leap_day)]
    [32400.0, 291600.0, 28, 0]
    """
    days, in_day = np.divmod(np.asarray(local_seconds, np.float64), DAY)
    dates = days.astype(np.int64).astype("datetime64[D]")
    months = dates.astype("datetime64[M]")
    return CalendarPositions(
        in_day,
        (days + 3) % 7 * DAY + in_day,  # 1970 began on a Thursday
        (dates - months).astype(np.int64),
        (months + 1 - dates).astype(np.int64) - 1,
    )

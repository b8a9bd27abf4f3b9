"""The kinds of day that a pattern may follow, and summer time."""

from __future__ import annotations

from functools import lru_cache

import numpy as np

from ._calendar import DAY, WEEK, calendar_positions
from ._limits import SIGMAS

HOUR, HOURS = 3600, 24
#: This many days at the turn of a month may each have a pattern of their own.
TURN = 3
#: Each way to sort days: into how many kinds, and after how many days each kind comes again.
KINDS_OF_DAY = {
    "day": (1, 1),
    "weekend": (2, 7 / 2),
    "weekday": (7, 7),
    "month end": (TURN, 28),
    "last working days": (TURN, 28),
    "first working days": (TURN, 28),
    "day of the month": (31, 28),
    "quarter end": (TURN, 90),
    "date": (12 * 31, 365),
    "month": (12, 365),
}
# When clocks change: a month, which of its Sundays (0 is the last of the month before), and about
# which hour in UTC. The rows are Europe, North America, Australia and New Zealand.
_CHANGES = np.array(
    [
        [(4, 0, 1), (11, 0, 1)],
        [(3, 2, 8), (11, 1, 7)],
        [(4, 1, -8), (10, 1, -8)],
        [(4, 1, -10), (10, 0, -10)],
    ]
)


class Clock:
    """The times of some steps, in seconds since 1970, and their places in the calendar."""

    def __init__(self, seconds: np.ndarray) -> None:
        self.seconds = seconds
        days = np.floor(seconds / DAY)
        self.in_day = seconds - days * DAY
        self.hours = np.minimum(self.in_day / HOUR, HOURS - 1).astype(np.intp)
        is_new = np.concatenate([[True], days[1:] != days[:-1]])
        self.days, self.day_of_step = days[is_new], is_new.cumsum() - 1

    def kinds(self, name: str) -> np.ndarray:
        """Each day's kind; one that the pattern leaves out gets the number after the last."""
        weekday = (self.days.astype(np.int64) + 3) % 7  # 1970 began on a Thursday
        if name in ("day", "weekend", "weekday"):
            return {"day": 0 * weekday, "weekend": weekday // 5, "weekday": weekday}[name]
        _, _, since, until = calendar_positions(self.days * DAY)
        if name in ("day of the month", "month end"):
            return since if name == "day of the month" else np.minimum(until, TURN)
        if name in ("month", "date", "quarter end"):
            month = self.days.astype(np.int64).astype("M8[D]").astype("M8[M]").astype(np.int64) % 12
            at_end = np.where(month % 3 == 2, np.minimum(until, TURN), TURN)
            return {"month": month, "date": 31 * month + since, "quarter end": at_end}[name]
        # So few working days hold at most one weekend.
        away, beyond = (since, since - weekday) if name[0] == "f" else (until, until + weekday - 4)
        working = away - np.minimum(np.maximum(beyond, 0), 2)
        return np.where(weekday < 5, np.minimum(working, TURN), TURN)

    def slots(self, count: int) -> np.ndarray:
        """Each step's slot of the day. A reading that comes a little early stays in its own."""
        slots: np.ndarray = (self.in_day * (count / DAY) + 0.25).astype(np.int64) % count
        return slots

    def keys(self, name: str, slots: np.ndarray, count: int) -> np.ndarray:
        keys: np.ndarray = (self.kinds(name) * count)[self.day_of_step] + slots
        return keys

    def moved(self, zone: int) -> Clock:
        """The times on another clock: see ``zone_of``."""
        if not zone:
            return self
        is_summer = self._changes()[abs(zone) - 1].searchsorted(self.seconds, "right") % 2
        return Clock(self.seconds + np.sign(zone) * HOUR * is_summer)

    def zone_of(self, values: np.ndarray) -> int:
        """The clock changes that the daily pattern of ``values`` follows, and these times do not.

        It is 0 for none, and else their row counted from 1: negative if the hour goes back in July.
        So office hours logged in UTC keep their place, as does a job in UTC logged in local time.
        """
        changes, first, last = self._changes(), self.seconds[0], self.seconds[-1]
        zones = np.flatnonzero(((first < changes) & (changes < last)).any(axis=1))
        if not len(zones) or len(values) < HOURS / 2 * len(self.days):
            return 0
        days = self.day_of_step
        rest = values - (np.bincount(days, values) / np.bincount(days))[days]
        rest = np.copysign(np.sqrt(np.abs(rest)), rest)  # so that faults have little say
        best, chosen = SIGMAS**2 * (rest @ rest) / len(rest), 0
        for zone in zones.tolist():
            keys = changes[zone].searchsorted(self.seconds, "right") % 2 * HOURS + self.hours
            sums = np.array([np.bincount(keys, weights, 2 * HOURS) for weights in (rest, None)])
            # What the means of the hours explain, with summer as it is, and moved either way.
            totals, counts = sums[:, None, :HOURS] + sums[:, _MOVES]
            still, *moved = (totals * totals / np.maximum(counts, 1)).sum(axis=1).tolist()
            for sign, explained in zip((1, -1), moved):
                if explained - still > best:
                    best, chosen = explained - still, sign * (zone + 1)
        return chosen

    def _changes(self) -> np.ndarray:
        year = 365.25 * DAY
        return _changes_in(
            int((self.seconds.min() - WEEK) // year), int(self.seconds.max() // year)
        )


ZONES = len(_CHANGES)
_MOVES = HOURS + (np.arange(HOURS) - np.array([[0], [1], [-1]])) % HOURS


@lru_cache(maxsize=16)
def _changes_in(first: int, last: int) -> np.ndarray:
    """For each zone, the seconds at which its clocks change in these years, counted from 1970."""
    month, sunday, hour = _CHANGES.transpose(2, 0, 1)[:, :, None]
    starts = (12 * np.arange(first, last + 1)[:, None] + month - 1).astype("M8[M]").astype("M8[D]")
    days = np.busday_offset(starts, sunday - 1, "forward", "Sun").astype(np.int64)
    changes: np.ndarray = (days * DAY + hour * HOUR).reshape(ZONES, -1).astype(np.float64)
    return changes

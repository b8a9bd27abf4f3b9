"""What the calendar adds to a channel: its time of day, its weekday and its place in the month."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ad_classic.compiling import kernel

from ._calendar import DAY, WEEK, calendar_positions
from ._limits import spread_of
from ._medians import levels_of
from ._noise import misses_of
from ._views import by_step, window_sums

# Each way to sort days, and into how many kinds. Within a day, each slot has a value of its own.
_KINDS_OF_DAY = {
    "day": 1,
    "weekend": 2,
    "weekday": 7,
    "month end": 3,
    "first working days": 3,
    "last working days": 3,
    "day of the month": 31,
    "quarter end": 3,
    "date": 12 * 31,
    "month": 12,
}
# After how many days each kind has come round; the others take a month.
_ROUNDS = {"day": 1, "weekend": 4, "weekday": 7, "quarter end": 90, "date": 365, "month": 365}
_MOST_SLOTS = 1440
# A slot gets a value once this many days have shown it. It is clear if that value, from either
# half of them, is this many standard errors from 0.
_FEWEST_DAYS, _CLEAR = 3, 5.0
# In standard deviations: the most that one reading can gain, so that anomalies sway nothing, and
# the least that a table must.
_FAR, _LEAST_GAIN = 4.0, 8.0
_BOTH = 2
# Factors are tried if the readings vary this many times over. The least is this share of the most.
_VARIES, _LIFT = 1.5, 0.02
_WORTH_FACTORS = 0.85


class Clock:
    """The local times of some steps, in seconds since 1970, and their places in the calendar."""

    def __init__(self, seconds: np.ndarray) -> None:
        self.seconds = seconds
        days = np.floor(seconds / DAY)
        self.in_day = seconds - days * DAY
        self.hours = np.minimum(self.in_day / 3600, 23).astype(np.intp)
        is_new = np.concatenate([[True], days[1:] != days[:-1]])
        self.days, self.day_of_step = days[is_new], np.cumsum(is_new) - 1
        self._positions = calendar_positions(self.days * DAY)

    def kinds(self, name: str) -> np.ndarray:
        """Each day's kind; one that the pattern leaves out gets the number after the last."""
        weekday = (self._positions.in_week // DAY).astype(np.int64)
        since, until = self._positions.after_month_start, self._positions.before_month_end
        if name == "day":
            return np.zeros_like(weekday)
        if name in ("weekend", "weekday"):
            return weekday if name == "weekday" else weekday // 5
        if name in ("day of the month", "month end"):
            return since if name == "day of the month" else np.minimum(until, 3)
        if name in ("month", "date", "quarter end"):
            month = self.days.astype(np.int64).astype("M8[D]").astype("M8[M]").astype(np.int64) % 12
            at_end = np.where(month % 3 == 2, np.minimum(until, 3), 3)
            return {"month": month, "date": 31 * month + since, "quarter end": at_end}[name]
        # Within three working days lies at most one weekend.
        away, across = (since, since > weekday) if name[0] == "f" else (until, until > 4 - weekday)
        beyond = since - weekday if name[0] == "f" else until - (4 - weekday)
        return np.where(weekday < 5, np.minimum(away - across * np.minimum(beyond, 2), 3), 3)

    def slots(self, count: int) -> np.ndarray:
        """Each step's slot of the day. A reading that comes a little early stays in its own."""
        slots: np.ndarray = (self.in_day * (count / DAY) + 0.25).astype(np.int64) % count
        return slots

    def keys(self, name: str, slots: np.ndarray, count: int) -> np.ndarray:
        keys: np.ndarray = (self.kinds(name) * count)[self.day_of_step] + slots
        return keys


class Profile(NamedTuple):
    """For some of the ways to sort days, a value for each kind of day and slot. They add up."""

    slots: int
    tables: dict[str, np.ndarray]
    #: None if the tables add to the readings. If the pattern grows with the level, they hold
    #: logarithms of factors for the readings plus this much.
    lift: float | None
    #: Readings that the tables were not fitted to miss them by this many times as much.
    caution: float

    @classmethod
    def learn(cls, stretches: np.ndarray, clock: Clock, usable: Any) -> Profile | None:
        """``clock`` has the times of all the ``stretches``. None if they explain nothing.

        ``usable`` picks the steps to learn from.
        """
        moves = np.sort(np.abs(np.diff(clock.seconds)))
        moves = moves[moves.searchsorted(0, "right") :]
        step = moves[len(moves) // 2] if len(moves) else np.inf
        is_monthly = 4 * WEEK - DAY < step < 14 * WEEK  # or quarterly
        if len(clock.days) < _FEWEST_DAYS or (step > 2 * DAY and not is_monthly):
            return None
        # At uneven times, a slot must be wide enough to have a reading on most days.
        slot = moves[9 * len(moves) // 10] if moves[len(moves) // 4] < 0.75 * step else step
        count = int(np.clip(round(DAY / slot), 1, _MOST_SLOTS))
        seconds = clock.seconds[: len(stretches[0])]
        # So many steps make a year of months, a week, or a day if the series shows no weeks.
        span = 365 * DAY if is_monthly else WEEK if np.ptp(seconds) >= 2 * WEEK - DAY else DAY
        span = max(1, min(round(len(seconds) * span / (np.ptp(seconds) + step)), len(seconds)))
        values, days = stretches.ravel()[usable], clock.day_of_step[usable]
        level = np.concatenate([_slow_level(own, span) for own in stretches])[usable]
        slots = clock.slots(count)
        # A table with holes would hide an hourly job from the search for cycles.
        if count > 1 and len(slots) < (_FEWEST_DAYS - 0.1) * np.count_nonzero(np.bincount(slots)):
            return None
        ways = _ways(clock, count, is_monthly)
        keys = {name: clock.keys(name, slots, count)[usable] for name in ways}
        tables, rest, caution = _fit_tables(values - level, keys, days, count)
        fit = cls(count, tables, None, caution)
        least, low, high = np.sort(values)[
            [len(values) // 100, len(values) // 20, -len(values) // 20]
        ]
        error = np.abs(rest).mean()
        has_room = count == 1 or _WORTH_FACTORS * error > misses_of(rest).mean()
        if tables and least >= 0 and high > _VARIES * low and has_room:
            # Without a little added, a factor could not be told from readings of 0.
            lift = max(_LIFT * high - low, 0)
            level = np.maximum(level + lift, _LIFT * high)
            logs = np.log(np.maximum(values + lift, _LIFT**2 * high) / level)
            tables, log_rest, caution = _fit_tables(logs, keys, days, count)
            # Factors magnify whatever happens in the quiet hours of a day. There they must predict
            # clearly better, or make the readings far likelier, as with solar power under clouds.
            errors = level * (np.exp(logs) - np.exp(logs - log_rest))
            typical = np.exp((np.log(level) + logs - log_rest).mean()) * np.abs(log_rest).mean()
            is_likelier = typical < (error if count == 1 else error / 3)
            if is_likelier or np.abs(errors).mean() < _WORTH_FACTORS * error:
                fit = cls(count, tables, lift, caution)
        return fit if fit.tables else None

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Profile:
        fit = cls(**state)
        for name, table in fit.tables.items():
            if table.shape != ((_KINDS_OF_DAY.get(name, -2) + 1) * fit.slots,):
                raise ValueError("its calendar does not match its slots")
        return fit

    def at(self, clock: Clock) -> tuple[np.ndarray | float, np.ndarray | float]:
        """What each step's time adds to a reading, and what it multiplies the reading by."""
        slots, total = clock.slots(self.slots), np.zeros(len(clock.seconds))
        for name, table in self.tables.items():
            total += table[clock.keys(name, slots, self.slots)]
        return (total, 1.0) if self.lift is None else (-self.lift, np.exp(total))


def _ways(clock: Clock, count: int, is_monthly: bool) -> list[str]:
    """The ways to sort days that have come round often enough."""
    length = np.ptp(clock.days) + 1
    # With more than hourly slots, a table of dates would be too large.
    unfit = {"month", "day" if count == 1 else "date" if count > 24 else None}
    names = ["month"] if is_monthly else [name for name in _KINDS_OF_DAY if name not in unfit]
    return [name for name in names if length > (_FEWEST_DAYS - 1) * _ROUNDS.get(name, 28)]


def _slow_level(values: np.ndarray, span: int) -> np.ndarray:
    """The mean of ``span`` steps, without the spans in which it was unusual."""
    means = window_sums(levels_of(values, [1] if span > 7 else [])[-1], span) / span
    level: np.ndarray = levels_of(by_step(means, span, len(values), causal=False), [span])[1]
    return level


def _fit_tables(
    rest: np.ndarray, keys: dict[str, np.ndarray], days: np.ndarray, count: int
) -> tuple[dict[str, np.ndarray], np.ndarray, float]:
    """Add the table that best predicts days that it has not seen, for as long as one helps."""
    tables: dict[str, np.ndarray] = {}
    fitted = 0
    while len(tables) < len(keys):
        order = np.argsort(rest)
        rest = rest - rest[order[len(rest) // 2]]
        sizes = np.abs(rest)
        # Weekends are over a quarter of the days, and would set the spread that they are judged by.
        ordered = np.sort(sizes)
        spread = float(spread_of(ordered)) or float(sizes.mean())
        spread = min(spread, 3 * ordered[len(rest) // 2]) or spread
        # Where the nights are silent, the spread of all slots says little about noon.
        slots, tamed = (
            next(iter(keys.values())) % count,
            np.minimum(sizes, ordered[-len(rest) // 50]),
        )
        by_slot = np.bincount(slots, tamed, count) / np.maximum(np.bincount(slots, None, count), 1)
        by_slot = np.maximum(by_slot, spread)
        best, chosen = _LEAST_GAIN, None
        for name in (name for name in keys if name not in tables and spread):
            # These are months' ends too at times, so they would take a part of that pattern.
            if chosen and name in ("day of the month", "quarter end", "date"):
                continue
            medians = np.zeros((3, (_KINDS_OF_DAY[name] + 1) * count))
            work, halves = np.zeros((2, *medians.shape), np.int64), np.empty(len(rest), np.int64)
            _fit_medians(
                rest, order, keys[name], days, medians.shape[1] - count, work, halves, medians
            )
            gains, is_clear = np.zeros((2, days[-1] + 1)), np.zeros(medians.shape[1], bool)
            own = keys[name], days, halves, work[0]
            _try_medians(rest, *own, spread, by_slot, medians, is_clear, gains)
            # All of the slots, or only those that stand out. Most of the days must gain by it.
            helps = (gains > 0).sum(axis=1) > 2 * (gains < 0).sum(axis=1)
            whole, few = gains.sum(axis=1) * helps
            if name not in (
                "day",
                "weekend",
                "weekday",
                "month",
            ):  # a few months' days are often alike by chance
                whole = 0
            if max(whole, few) > 1.1 * best:  # in a near tie, the simpler way wins
                best, chosen = max(whole, few), (name, medians[_BOTH] * (whole > few or is_clear))
        if chosen is None:
            break
        name, table = chosen
        tables[name] = table
        rest = rest - tables[name][keys[name]]
        fitted += int(np.count_nonzero(table))
    return tables, rest, 1 + min(1.5 * fitted / len(rest), 1)


@kernel
def _fit_medians(
    rest: np.ndarray,
    order: np.ndarray,
    keys: np.ndarray,
    days: np.ndarray,
    used: int,
    work: np.ndarray,
    halves: np.ndarray,
    medians: np.ndarray,
) -> None:
    """For each of the first ``used`` keys: its median on its odd days, on its even ones, and both.

    ``order`` sorts ``rest``. It leaves each step's half in ``halves``, and in ``work[0]`` each
    key's number of readings in each half, and then of days.
    """
    counts, seen = work[0], work[1]
    for t in range(len(rest)):
        key = keys[t]
        counts[_BOTH, key] += seen[0, key] != days[t] + 1
        seen[0, key] = days[t] + 1
        halves[t] = counts[_BOTH, key] & 1
        counts[halves[t], key] += 1
    for key in range(used):
        seen[0, key] = 0
    for t in order:
        key = keys[t]
        if key < used and counts[_BOTH, key] >= _FEWEST_DAYS:
            for row in (halves[t], np.int64(_BOTH)):
                count = counts[0, key] + counts[1, key] if row == _BOTH else counts[row, key]
                place = seen[row, key]
                medians[row, key] += rest[t] / 2 * (place == (count - 1) // 2)
                medians[row, key] += rest[t] / 2 * (place == count // 2)
                seen[row, key] += 1


@kernel
def _try_medians(
    rest: np.ndarray,
    keys: np.ndarray,
    days: np.ndarray,
    halves: np.ndarray,
    counts: np.ndarray,
    spread: float,
    by_slot: np.ndarray,
    medians: np.ndarray,
    is_clear: np.ndarray,
    gains: np.ndarray,
) -> None:
    """Each day's fall in error from the other half's medians: from all, and from the clear ones.

    It is in spreads. The readings of one day in one slot count as one, since they may be alike.
    """
    for key in range(len(is_clear)):
        odd, even = medians[0, key], medians[1, key]
        least = abs(odd) if abs(odd) < abs(even) else abs(even)
        noise = by_slot[key % len(by_slot)]
        is_clear[key] = odd * even > 0 and least * counts[_BOTH, key] ** 0.5 > _CLEAR * noise
    for t in range(len(rest)):
        key = keys[t]
        before = abs(rest[t]) / spread
        after = abs(rest[t] - medians[1 - halves[t], key]) / spread
        gain = (before - after) / (1 + (before if before > after else after) / _FAR)
        gain *= counts[_BOTH, key] / (counts[0, key] + counts[1, key])
        gains[0, days[t]] += gain
        gains[1, days[t]] += gain if is_clear[key] else 0.0

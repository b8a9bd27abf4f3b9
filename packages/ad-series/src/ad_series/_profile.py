"""What the calendar adds to a channel: its time of day, its weekday and its place in the month."""

from __future__ import annotations

from functools import partial
from typing import Any, Callable, NamedTuple

import numpy as np

from ad_classic.compiling import kernel

from ._calendar import DAY, WEEK
from ._clock import HOURS, KINDS_OF_DAY, Clock
from ._limits import FAINT, FEW, OFTEN, SIGMAS, SPANS, WORTH, usual_range
from ._medians import levels_of
from ._noise import misses_of
from ._views import by_step, window_sums

# The ways to sort days, from the simplest. Those in one stage often agree, so they compete.
_STAGES = (
    ("day",),
    ("weekend",),
    ("weekday",),
    ("month end", "last working days"),
    ("first working days", "day of the month"),
    ("quarter end",),
    ("date",),
)
# These may give every slot a value. The others give one only to those that stand out, since a few
# months' days are often alike by chance.
_DENSE = ("day", "weekend", "weekday", "month")
_MINUTES = 1440
_BOTH = 2


class Profile(NamedTuple):
    """For some of the ways to sort days, a value for each kind of day and slot. They add up."""

    slots: int
    tables: dict[str, np.ndarray]
    #: None if the tables add to the readings. If the pattern grows with the level, they hold
    #: logarithms of factors for the readings plus this much.
    lift: float | None

    @classmethod
    def learn(cls, stretches: np.ndarray, clock: Clock, usable: Any) -> Profile | None:
        """``clock`` has the times of all the ``stretches``. None if they explain nothing.

        ``usable`` picks the steps to learn from.
        """
        if len(clock.days) < FEW:
            return None
        moves = np.sort(np.abs(clock.seconds[1:] - clock.seconds[:-1]))
        moves = moves[moves.searchsorted(0, "right") :]
        # At uneven times, a slot must be wide enough to have a reading on most days.
        step, slot = moves[len(moves) // 2], moves[3 * len(moves) // 4]
        is_monthly = 4 * WEEK - DAY < step < 14 * WEEK  # or quarterly
        count = min(max(round(DAY / float(slot)), 1), _MINUTES)
        slots = clock.slots(count)
        # A table with holes would hide an hourly job from the search for cycles.
        has_holes = len(slots) < FEW * np.count_nonzero(np.bincount(slots))
        if has_holes or (step > 2 * DAY and not is_monthly):
            return None
        n = stretches.shape[1]
        length = abs(clock.seconds[n - 1] - clock.seconds[0]) + step
        # So many steps make a year of months, a week, or a day if the series shows no weeks.
        span = 365 * DAY if is_monthly else WEEK if length >= 2 * WEEK - DAY else DAY
        span = max(1, min(round(n * span / float(length)), n))
        values, days = stretches.ravel()[usable], clock.day_of_step[usable]
        level = np.concatenate([_slow_level(own, span) for own in stretches])[usable]
        stages = [
            {name: clock.keys(name, slots, count)[usable] for name in stage}
            for stage in _stages(clock, count, is_monthly)
        ]
        slots = slots[usable]
        fit_tables = partial(_fit_tables, stages=stages, days=days, slots=slots, count=count)
        level, tables, rest = _around_a_steady_level(values, level, span, fit_tables)
        fit, error = cls(count, tables, None), np.abs(rest).mean()
        # Factors are tried only if there is more than noise left to explain.
        if tables and (count == 1 or WORTH * error > misses_of(rest).mean()):
            low, _, high = usual_range(values)
            if 0 <= low < WORTH * high:
                # Without a little added, a factor could not be told from readings of 0.
                lift = max(FAINT * high - low, 0)
                level = np.maximum(level + lift, FAINT * high)
                logs = np.log(np.maximum(values + lift, FAINT**2 * high) / level)
                tables, rest = fit_tables(logs)
                # Factors magnify whatever happens in the quiet hours of a day. There they must
                # predict clearly better, or make the readings far likelier, as with solar power.
                errors = level * (np.exp(logs) - np.exp(logs - rest))
                typical = np.exp((np.log(level) + logs - rest).mean()) * np.abs(rest).mean()
                is_likelier = typical < (error if count == 1 else error / 3)
                if is_likelier or np.abs(errors).mean() < WORTH * error:
                    fit = cls(count, tables, lift)
        return fit if fit.tables else None

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Profile:
        fit = cls(**state)
        for name, table in fit.tables.items():
            if table.shape != ((KINDS_OF_DAY[name][0] + 1) * fit.slots,):
                raise ValueError("its calendar does not match its slots")
        return fit

    def at(self, clock: Clock) -> tuple[np.ndarray | float, np.ndarray | float]:
        """What each step's time adds to a reading, and what it multiplies the reading by."""
        slots, total = clock.slots(self.slots), np.zeros(len(clock.seconds))
        for name, table in self.tables.items():
            total += table[clock.keys(name, slots, self.slots)]
        return (total, 1.0) if self.lift is None else (-self.lift, np.exp(total))


def _stages(clock: Clock, count: int, is_monthly: bool) -> list[tuple[str, ...]]:
    """Those whose kinds of day have come round often enough."""
    length = clock.days.max() - clock.days.min() + 1
    # With more than hourly slots, a table of dates would be too large.
    unfit = "day" if count == 1 else "date" if count > HOURS else None
    return [
        stage
        for stage in ([("month",)] if is_monthly else _STAGES)
        if unfit not in stage and length > (FEW - 1) * KINDS_OF_DAY[stage[0]][1]
    ]


def _slow_level(values: np.ndarray, span: int) -> np.ndarray:
    """The mean of ``span`` steps, without the spans in which it was unusual."""
    means = window_sums(levels_of(values, [1] if span >= OFTEN else [])[-1], span) / span
    level: np.ndarray = levels_of(by_step(means, span, len(values), causal=False), [span])[1]
    return level


def _around_a_steady_level(
    values: np.ndarray, level: np.ndarray, span: int, fit_tables: Callable[..., Any]
) -> tuple[np.ndarray, dict[str, np.ndarray], np.ndarray]:
    """The level, the tables, and what they leave.

    Faults and shifts sway the given ``level``, a mean. Once most of the pattern is out, medians
    may find a better one.
    """
    tables, rest = fit_tables(values - level)
    if tables:
        steady = levels_of(level + rest, [span // part or 1 for part in SPANS[3:0:-1]])[-1]
        if np.std(steady - level) > misses_of(rest).mean():
            again, left = fit_tables(values - steady)
            if np.abs(left).mean() < WORTH * np.abs(rest).mean():
                return steady, again, left
    return level, tables, rest


def _fit_tables(
    rest: np.ndarray,
    stages: list[dict[str, np.ndarray]],
    days: np.ndarray,
    slots: np.ndarray,
    count: int,
) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """From each stage, add the tables that predict days that they have not seen, the best first."""
    tables: dict[str, np.ndarray] = {}
    trial = _Trial.of(rest, days, slots, count)
    for stage in stages:
        while trial.unit and stage.keys() - tables.keys():
            found = {name: trial.table(name, stage[name]) for name in stage if name not in tables}
            name = max(found, key=lambda name: found[name][0])
            gain, table = found[name]
            if gain <= 2 * SIGMAS:  # two readings alone cannot gain that much
                break
            tables[name] = table
            trial = _Trial.of(trial.rest - table[stage[name]], days, slots, count)
    return tables, trial.rest


class _Trial(NamedTuple):
    """What the tables so far leave, ready for trying another on."""

    rest: np.ndarray
    order: np.ndarray
    days: np.ndarray
    #: The median error, and each slot's mean one: silent nights say little about noon.
    unit: float
    by_slot: np.ndarray

    @classmethod
    def of(cls, rest: np.ndarray, days: np.ndarray, slots: np.ndarray, count: int) -> _Trial:
        order, n = rest.argsort(), len(rest)
        rest = rest - rest[order[n // 2]]
        sizes = np.abs(rest)
        _, middle, high = usual_range(sizes)
        sums = np.bincount(slots, np.minimum(sizes, high or np.inf), count)
        mean, by_slot = sums.sum() / n, sums / np.maximum(np.bincount(slots, None, count), 1)
        return cls(rest, order, days, float(middle or mean), np.maximum(by_slot, mean))

    def table(self, name: str, keys: np.ndarray) -> tuple[float, np.ndarray]:
        """The medians for one way to sort days, after what they gain."""
        rest, order, days, unit, by_slot = self
        used = KINDS_OF_DAY[name][0] * len(by_slot)
        medians = np.zeros((_BOTH + 1, used + len(by_slot)))
        work, halves = np.zeros((2, *medians.shape), np.int64), np.empty(len(rest), np.int64)
        _fit_medians(rest, order, keys, days, used, work, halves, medians)
        gains, is_clear = np.zeros((2, days[-1] + 1)), np.zeros(medians.shape[1], bool)
        _try_medians(rest, keys, days, halves, work[0], unit, by_slot, medians, is_clear, gains)
        # Whole kinds of day, or only the slots that stand out. Most of the days must gain by it.
        votes = (gains > 0) - 2 * (gains < 0)
        few = gains[1].sum() * (votes[1].sum() > 0)
        if name in _DENSE and gains[0].sum() > 0:  # or the kinds that gain would do so by chance
            kinds, count = np.zeros(days[-1] + 1, np.int64), KINDS_OF_DAY[name][0] + 1
            kinds[days] = keys // len(by_slot)
            gained, voted = (np.bincount(kinds, own[0], count) for own in (gains, votes))
            # If they all may stay, they do: leaving one out puts a step at its midnights.
            is_kept = ((gained > 0) & (voted > 0)) | (voted.sum() > 0)
            if gained[is_kept].sum() > few:
                return gained[is_kept].sum(), medians[_BOTH] * is_kept.repeat(len(by_slot))
        return few, medians[_BOTH] * is_clear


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
        if key < used and counts[_BOTH, key] >= FEW:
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
    unit: float,
    by_slot: np.ndarray,
    medians: np.ndarray,
    is_clear: np.ndarray,
    gains: np.ndarray,
) -> None:
    """Each day's fall in error from the other half's medians: from all, and from the clear ones.

    A reading gains under ``SIGMAS`` of the ``unit``, so that anomalies sway nothing. Those of one
    day in one slot count as one, since they may be alike.
    """
    for key in range(len(is_clear)):
        odd, even = medians[0, key], medians[1, key]
        least = abs(odd) if abs(odd) < abs(even) else abs(even)
        noise = by_slot[key % len(by_slot)]
        is_clear[key] = odd * even > 0 and least * counts[_BOTH, key] ** 0.5 > SIGMAS * noise
    for t in range(len(rest)):
        key = keys[t]
        before = abs(rest[t]) / unit
        after = abs(rest[t] - medians[1 - halves[t], key]) / unit
        gain = (before - after) / (1 + (before if before > after else after) / SIGMAS)
        gain *= counts[_BOTH, key] / (counts[0, key] + counts[1, key])
        gains[0, days[t]] += gain
        gains[1, days[t]] += gain if is_clear[key] else 0.0

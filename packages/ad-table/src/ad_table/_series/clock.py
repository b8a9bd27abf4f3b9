"""How far apart the steps of a series are, learned from its times."""

from dataclasses import dataclass

import numpy as np

from ad_table._saved import saved

# Dates and times are counted in microseconds.
DAY = 86_400e6
WEEK = 7 * DAY

# Times are regular if this share of their differences lie this close to a whole number of steps.
_REGULAR_SHARE, _JITTER = 0.9, 0.25
# A time of the day or week counts as closed after this many days or weeks without a row in it.
_FEWEST_ROUNDS = 3
_MOST_SLOTS = 1 << 17


@saved("clock", "step", "origin", "open_slots", "are_dates")
@dataclass(frozen=True)
class Clock:
    """``step`` is None for irregular times, whose rows are simply taken in order.

    ``open_slots`` marks the steps of a day or week, counted from ``origin``, that ever have a row.
    The others (nights, weekends) are no gaps.
    """

    step: float | None = None
    origin: float = 0.0
    open_slots: np.ndarray | None = None
    are_dates: bool = False

    @classmethod
    def learn(cls, times: np.ndarray, are_dates: bool) -> "Clock":
        """``times`` rise strictly."""
        step = usual_step(times)
        if step is None:
            return cls(are_dates=are_dates)
        origin = float(times[0])
        return cls(
            step, origin, _open_slots(times - origin, step) if are_dates else None, are_dates
        )

    @property
    def week(self) -> int | None:
        """How many steps make a week, where that is always the same number.

        >>> Clock(step=DAY / 24, are_dates=True).week
        168
        """
        if self.step is None or not self.are_dates:
            return None
        count = WEEK / self.step
        if self.open_slots is not None:
            count = count / len(self.open_slots) * int(self.open_slots.sum())
        return int(count) if count >= 2 and count.is_integer() else None

    def strides(self, times: np.ndarray) -> np.ndarray:
        """How many steps lie between each two of the rising ``times``: at least 1.

        >>> Clock(step=10).strides(np.array([0, 10, 21, 50])).tolist()
        [1, 1, 3]
        """
        if self.step is None:
            return np.ones(len(times) - 1, dtype=np.int64)
        if self.open_slots is None:
            strides = np.rint((times[1:] - times[:-1]) / self.step)
        else:
            rounds, slots = np.divmod(
                np.rint((times - self.origin) / self.step), len(self.open_slots)
            )
            before = np.r_[0, np.cumsum(self.open_slots)]
            strides = np.diff(rounds * before[-1] + before[slots.astype(np.intp)])
        return np.minimum(np.maximum(strides, 1), 2.0**40).astype(np.int64)

    @property
    def tick(self) -> float:
        """The step, or 0 for irregular times."""
        return self.step or 0.0

    def waits(self, times: np.ndarray) -> np.ndarray:
        """How far apart the sorted ``times`` are: in steps, or if they are irregular, in time."""
        return self.strides(times) if self.step else np.diff(times)

    def inside(self, before: float, after: float) -> tuple[float, float]:
        """The first and last time at which a reading was due, between two that are far apart."""
        if self.open_slots is None:
            return before + self.tick, after - self.tick
        ticks = np.arange(1, len(self.open_slots) + 1) * self.tick

        def first_open(times: np.ndarray) -> float:
            assert self.open_slots is not None
            slots = np.rint((times - self.origin) / self.tick).astype(np.int64) % len(ticks)
            return float(times[self.open_slots[slots].argmax()])

        return first_open(before + ticks), first_open(after - ticks)


def are_first(times: np.ndarray) -> np.ndarray:
    """Whether each of the sorted ``times`` differs from the one before."""
    is_first = np.ones(len(times), bool)
    is_first[1:] = times[1:] > times[:-1]
    return is_first


def middle_of(values: np.ndarray) -> float:
    """The median, in a fraction of NumPy's time, which tells among thousands of short series."""
    ordered, n = np.sort(values), len(values)
    return float(ordered[(n - 1) // 2] / 2 + ordered[n // 2] / 2)


def usual_step(times: np.ndarray) -> float | None:
    """The spacing of strictly rising ``times``, or None if they have none."""
    differences = np.diff(times)
    if not len(differences):
        return None
    # The lower quartile is one step even when most of the rows are missing.
    ordered = np.sort(differences)
    rough = ordered[(len(ordered) - 1) // 4]
    if ordered[0] == ordered[-1]:
        return float(rough)
    step = middle_of(ordered[np.abs(ordered / rough - 1) < 0.5])
    ratios = differences / step
    on_beat = (np.abs(ratios - np.rint(ratios)) <= _JITTER) & (ratios > 0.5)
    return step if on_beat.mean() >= _REGULAR_SHARE else None


def _open_slots(elapsed: np.ndarray, step: float) -> np.ndarray | None:
    steps = np.rint(elapsed / step).astype(np.int64)
    if steps[-1] < len(steps):  # it has no gap
        return None
    for cycle in (WEEK, DAY):
        count = round(cycle / step)
        if not (2 <= count <= _MOST_SLOTS and count * step == cycle):
            continue
        if np.count_nonzero(are_first(steps // count)) >= _FEWEST_ROUNDS:
            is_open = np.bincount(steps % count, minlength=count) > 0
            # Random dropouts also leave a few slots empty; closing those would shift the cycle.
            return is_open if is_open.mean() < 0.9 else None
    return None

"""The expected value and band of every channel of a series."""

from __future__ import annotations

from typing import Any, NamedTuple, Sequence

import numpy as np

from ad_core.numerics import spread_sample
from ad_core.parallel import map_threads, row_blocks

from ._baseline import Baseline
from ._clock import Clock
from ._counters import counter_increases, is_counter, restarted
from ._limits import OFTEN, usual_range
from ._periods import STRETCH
from ._rules import BRIEF


class Band(NamedTuple):
    """Readings beside what was expected. Each array but ``is_counter`` is (steps, channels)."""

    #: The readings; for a counter, its increases.
    values: np.ndarray
    expected: np.ndarray
    low: np.ndarray
    high: np.ndarray
    #: The reading, or the level around it, is farther from the expected value than usual.
    is_off: np.ndarray
    is_stuck: np.ndarray
    #: The first steps of a shift that stays. After them, the band takes up the new level.
    is_new_level: np.ndarray
    is_counter: np.ndarray


class Faults(NamedTuple):
    """What the baselines found, for the detector. Each array is (channels, steps)."""

    #: See ``Reading``.
    plain: np.ndarray
    mended: np.ndarray
    size: np.ndarray
    is_off: np.ndarray
    is_stuck: np.ndarray
    #: Stuck, and not near 0, in a channel that never held a value before.
    is_frozen: np.ndarray
    #: What a squared error counts for: less than 1 where the channel is expected to be restless.
    calm: np.ndarray


class Expectation(NamedTuple):
    """What each channel of a series is expected to read. ``AutoSeries`` holds one.

    Learn one yourself to put another detector's flags into words with ``diagnose``.

    The calendar's part is kept if it predicts days that it was not fitted to, and adds, or
    multiplies where that is clearly better. The cycle, of up to 2,048 steps, is read from the
    autocorrelation. The levels are running medians that ignore what lasts up to 2, 8, 32, 128 and
    512 steps, and a step is off where one of them is too far from the next. A shift that ends
    within 1,536 steps is off throughout. Faults of one size do not excuse each other until they
    fill 5% of the series, and codes such as -9999 never do. A channel that often jumps may do so
    freely. One that usually moves is stuck when it repeats a value for over 8 steps, and much
    longer than it otherwise does.

    >>> X = np.random.RandomState(0).normal(50, 1, (500, 1))
    >>> X[300] = 90
    >>> band = Expectation.learn(X).band(X)
    >>> band.expected[300].round().item(), np.flatnonzero(band.is_off).tolist()
    (50.0, [300])
    """

    is_counter: np.ndarray
    #: None for a channel with one or two values, which is expected at its ``usual`` one.
    baselines: Sequence[Baseline | None]
    usual: np.ndarray

    @classmethod
    def learn(
        cls, X: np.ndarray, times: Any = None, mixed: bool = True, n_jobs: int | None = 1
    ) -> Expectation:
        """``X`` is (steps, channels), without NaN. With ``mixed``, it may hold anomalies."""
        seconds, n = local_seconds(times, len(X)), len(X)
        spans = [slice(0, n)]
        if n > OFTEN * STRETCH:  # it is learned from evenly spread stretches
            starts = spread_sample(np.arange(n // STRETCH), OFTEN) * STRETCH
            spans = [slice(start, start + STRETCH) for start in starts]
        clock = None if seconds is None else Clock(np.concatenate([seconds[s] for s in spans]))

        def learn_channel(channel: int) -> tuple[bool, Baseline | None, float]:
            stretches = [np.array(X[span, channel], np.float64) for span in spans]
            counts = _counts(stretches)
            stretches = [_increases(own) for own in stretches] if counts else stretches
            ordered = np.sort(np.concatenate(stretches))
            between = ordered.searchsorted(ordered[-1]) - ordered.searchsorted(ordered[0], "right")
            varies = between > 0 and n >= BRIEF and np.abs(ordered[[0, -1]]).max() < 1e150
            baseline = Baseline.learn(stretches, clock, mixed) if varies else None
            return counts, baseline, ordered[len(ordered) // 2]

        found = map_threads(learn_channel, range(X.shape[1]), n_jobs if n > STRETCH else 1)
        counters, baselines, usual = zip(*found)
        return cls(np.array(counters), baselines, np.array(usual))

    def state(self) -> dict[str, Any]:
        return {**self._asdict(), "baselines": [own and own.state() for own in self.baselines]}

    @classmethod
    def from_state(cls, state: dict[str, Any], count: int) -> Expectation:
        fit = cls(**state)
        if {len(field) for field in fit} != {count}:
            raise ValueError("its baselines do not match its channels")
        return fit._replace(
            baselines=[own and Baseline.from_state(own) for own in state["baselines"]]
        )

    @property
    def reach(self) -> int:
        """How many steps on either side a band can depend on."""
        return 2 + max((own.reach for own in self.baselines if own), default=0)

    @property
    def needs_times(self) -> bool:
        return any(
            own.profile or own.zone or len(own.noise.by_hour) for own in self.baselines if own
        )

    def band(self, X: np.ndarray, times: Any = None) -> Band:
        """``X`` has the channels that this was learned from."""
        values = self.values(X)
        expected, low, high = np.tile(self.usual[:, None], (3, 1, len(X)))
        is_off, is_stuck, is_new_level = np.zeros((3, *values.shape), bool)
        clock = self.clock(local_seconds(times, len(X)))
        for channel, baseline in enumerate(self.baselines):
            if baseline:
                own = baseline.usually().read(values[channel], clock)
                # The floor holds unless the readings themselves have moved below it.
                has_floor = np.maximum(own.expected, values[channel]) >= baseline.floor
                floor = np.where(has_floor, baseline.floor, -np.inf)
                for field, side in ((expected, 0), (low, -1), (high, 1)):
                    field[channel] = np.maximum(own.expected + side * own.width, floor)
                is_off[channel], is_stuck[channel] = own.is_off, own.is_stuck
                is_new_level[channel] = own.is_new_level
        fields = values, expected, low, high, is_off, is_stuck, is_new_level
        return Band._make([*(field.T for field in fields), self.is_counter])

    def faults(self, X: np.ndarray, seconds: np.ndarray | None, steps: slice) -> Faults:
        """Those of some ``steps``. It reads as many of the others as it needs."""
        read = slice(max(0, steps.start - self.reach), steps.stop + self.reach)
        found = self._faults(X[read], None if seconds is None else seconds[read])
        return Faults(
            *(own[:, steps.start - read.start : steps.stop - read.start] for own in found)
        )

    def plain(self, X: np.ndarray, seconds: np.ndarray | None, n_jobs: int | None) -> np.ndarray:
        """(channels, steps): the ``plain`` of all the ``faults``, without the work of the rest."""
        values = self.values(X)

        def fill(steps: slice) -> None:
            clock = self.clock(None if seconds is None else seconds[steps])
            for own, baseline in zip(values[:, steps], self.baselines):
                own[:] = (
                    baseline.plain(own, clock and clock.moved(baseline.zone))[0]
                    if baseline
                    else own
                )

        map_threads(fill, row_blocks(len(X), STRETCH), n_jobs)
        return values

    def _faults(self, X: np.ndarray, seconds: np.ndarray | None) -> Faults:
        values, clock = self.values(X), self.clock(seconds)
        size, calm = np.zeros(values.shape, np.float32), np.ones(values.shape, np.float32)
        is_off, is_stuck, is_frozen = np.zeros((3, *values.shape), bool)
        found = Faults(values, values.copy(), size, is_off, is_stuck, is_frozen, calm)
        for channel, baseline in enumerate(self.baselines):
            if baseline:
                own = baseline.read(values[channel], clock)
                if baseline.repeats.never:
                    is_near_zero = 2 * np.abs(values[channel]) <= abs(baseline.centre)
                    is_frozen[channel] = own.is_stuck & ~is_near_zero
                values[channel], size[channel] = own.plain, np.minimum(own.size, 1e15)
                found.is_off[channel], found.is_stuck[channel] = own.is_off, own.is_stuck
                calm[channel] = own.calm * own.calm
                found.mended[channel] = own.mended
        return found

    def values(self, X: np.ndarray) -> np.ndarray:
        """(channels, steps): a copy of the readings, with each counter's increases."""
        values = np.array(X.T, np.float64, order="C")
        for channel in np.flatnonzero(self.is_counter):
            values[channel] = _increases(values[channel])
        return values

    def clock(self, seconds: np.ndarray | None) -> Clock | None:
        if not self.needs_times:
            return None
        if seconds is None:
            raise ValueError("This was fitted with times, and follows the calendar: pass times.")
        return Clock(seconds)


def local_seconds(times: Any, n_steps: int) -> np.ndarray | None:
    """The wall-clock ``times`` as seconds since 1970. Those with a zone are read in it."""
    if times is None:
        return None
    zoned = getattr(times, "dt", times)  # pandas keeps a column's zone there
    if getattr(zoned, "tz", None) is not None:
        times = zoned.tz_localize(None)
    times = np.asarray(times)
    if times.dtype.kind not in "iuf":
        times = (times.astype("datetime64[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "s")
    seconds: np.ndarray = times.astype(np.float64, copy=False)
    if seconds.shape != (n_steps,):
        raise ValueError(f"times has shape {seconds.shape}, but X has {n_steps:,} steps.")
    if not (np.abs(seconds) < 1e12).all():
        raise ValueError("times must be dates, or seconds since 1970, and none may be missing.")
    return seconds


def _counts(stretches: list[np.ndarray]) -> bool:
    """A straight line that never restarts is a trend, and is better spoken of as one."""
    if not all(is_counter(own) for own in stretches):
        return False
    steps = np.diff(stretches[0])
    low, _, high = usual_range(steps)
    return bool(high - low > 1e-3 * high or (_increases(stretches[0])[1:] != steps).any())


def _increases(totals: np.ndarray) -> np.ndarray:
    """The first step, which has none, is given that of the second."""
    increases = counter_increases(totals[1:], totals[:-1])
    # What was counted just before a restart is lost, which is no dip.
    at = np.flatnonzero(restarted(totals[1:], totals[:-1]))
    if len(at):
        around = np.pad(increases, 1, mode="reflect")
        increases[at] = np.maximum(increases[at], np.minimum(around[at], around[at + 2]))
    return np.concatenate([increases[:1], increases]) if len(increases) else np.zeros(1)

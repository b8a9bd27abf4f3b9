"""What one channel is expected to read at each step, and the readings that are plainly off."""

from __future__ import annotations

from typing import Any, NamedTuple, Sequence

import numpy as np

from ._clock import ZONES, Clock
from ._excursions import LEVEL, NEW_LEVEL, SIZE, WIDTH
from ._limits import SELDOM, SIGMAS, SPANS, WORTH, spread_of, usual_range
from ._medians import CYCLES, cycle_medians, levels_of
from ._noise import Noise, misses_of, resolution_of
from ._periods import STRETCH, find_periods
from ._placeholders import BRIDGE, bridged, placeholders_in
from ._profile import Profile
from ._stuck import Repeats
from ._tolerance import (
    Tolerance,
    in_states,
    leaps_often,
    slow_level,
    spacings_for,
    states_of,
    steady_level,
)
from ._views import by_step, window_sums

_LEAST_NOISE, _LARGEST = 1e-6, 1e100


class Reading(NamedTuple):
    """A channel against its baseline. Each field has one entry for each step."""

    #: The readings without what the calendar adds, and the same with each fault replaced.
    plain: np.ndarray
    mended: np.ndarray
    expected: np.ndarray
    #: Half the width of the band.
    width: np.ndarray
    #: How far out the step is, or the level around it; the limit is 1.
    size: np.ndarray
    is_off: np.ndarray
    is_stuck: np.ndarray
    is_new_level: np.ndarray
    #: What a forecast's error counts for: less where the channel is expected to be restless.
    calm: np.ndarray


class Baseline(NamedTuple):
    """The expected value is a trend, the same point in nearby cycles, and a running median.

    Medians are blind to a fault, so that it neither hides another nor smears onto its neighbours.
    """

    centre: float
    scale: float
    slope: float
    period: int
    placeholders: np.ndarray
    #: How much of its allowed noise the channel really has: little, for counts that are mostly 0.
    liveliness: float
    #: 0 for a channel that is not negative, and otherwise minus infinity. No band reaches below.
    floor: float
    #: The clock changes that it follows: see ``Clock.zone_of``.
    zone: int
    profile: Profile | None
    repeats: Repeats
    noise: Noise
    tolerance: Tolerance

    @classmethod
    def learn(
        cls,
        stretches: Sequence[np.ndarray],
        clock: Clock | None,
        mixed: bool,
        is_regular: bool = True,
    ) -> Baseline:
        """The ``stretches`` are equally long, and ``clock`` has the times of all of them.

        Unless it ``is_regular``, no calendar, cycle or trend is looked for.
        """
        given, values, n = clock, np.concatenate(stretches), len(stretches[0])
        repeats, placeholders = Repeats.learn(values, mixed), placeholders_in(values)
        is_stuck = repeats.stuck(values)
        moving = slice(None) if is_stuck.all() or not is_stuck.any() else ~is_stuck
        if len(placeholders):
            is_placeholder = np.isin(values, placeholders)
            values = bridged(values, is_placeholder, np.median(values[~is_placeholder]))
        zone, profile = 0, None
        if clock and is_regular:
            zone = clock.zone_of(values)
            clock = clock.moved(zone)
            profile = Profile.learn(values.reshape(-1, n), clock, moving)
        added, factor = profile.at(clock) if profile and clock else (0.0, 1.0)
        plain = (values - added) / factor if profile else values
        later: Any = None
        floor = 0.0 if np.count_nonzero(values < 0) <= len(values) // SELDOM else -np.inf
        centre, scale = _centre_and_scale(plain)
        fit = cls(centre, scale, 0, 0, placeholders, 1, floor, zone, profile, repeats, later, later)
        series = list(zip(fit._scaled(plain).reshape(-1, n), is_stuck.reshape(-1, n)))
        if is_regular:
            fit = fit._with_cycle_and_trend(*series[len(series) // 2])

        parts = [fit._decomposed(*own, spacings_for(n)) for own in series]
        cycle, levels = (np.concatenate(part, axis=-1) for part in zip(*parts))
        has_rhythm = profile or fit.period or fit.slope
        if has_rhythm and _switches_at_random(values, levels[0] * (fit.scale * np.mean(factor))):
            return cls.learn(stretches, given, mixed, is_regular=False)
        expected = fit._unscaled(cycle + steady_level(levels), added, factor)
        misses = misses_of(levels[0])[moving]
        least = max(resolution_of(values) / 2 / fit.scale / np.max(factor), _LEAST_NOISE)
        hours = clock.hours if clock else None
        noise = Noise.learn(
            misses, expected[moving], None if hours is None else hours[moving], least
        )
        tolerance = Tolerance.learn(levels, noise.at(expected, hours), mixed)
        if fit.slope:  # on a trend, no level comes again
            tolerance = tolerance._replace(states=np.empty(0), home=np.empty(0))
        liveliness = np.sqrt(np.square(np.minimum(misses / least, SIGMAS)).mean())
        return fit._replace(
            noise=noise, tolerance=tolerance, liveliness=min(max(liveliness, _LEAST_NOISE), 1.0)
        )

    def _with_cycle_and_trend(self, series: np.ndarray, stuck: np.ndarray) -> Baseline:
        n = len(series)
        # Drawn in, peaks still show a job that runs every so often, and no longer hide a wave.
        periods = find_periods(np.arcsinh(series[None, :STRETCH]))[0].tolist()
        trials = {0, *(period for period in periods if (CYCLES + 1) * period <= n)}
        if len(trials) == 1:
            return self._replace(slope=_slope(series, 0))
        fit, best = self, np.inf
        for period in sorted(trials):
            trial = self._replace(period=period, slope=_slope(series, period))
            rest = trial._decomposed(series, stuck, ())[1][0]
            # Against half a cycle before as well, since a smooth cycle hardly moves in one step.
            error = sum(_mean_change(rest, lag) for lag in (1, max(1, periods[0] // 2)))
            # A step has a vote in its own cycle's median, so any period seems to help a little.
            error *= 1 + 1 / min(n / period, 2 * CYCLES + 1) if period else 1
            if error < WORTH * best:
                fit, best = trial, error
        return fit

    def state(self) -> dict[str, Any]:
        fields = self._asdict()
        return {
            **fields,
            **{name: fields[name] and fields[name]._asdict() for name in self._fields[-4:]},
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Baseline:
        """It refuses a damaged state: the compiled loops check no bounds."""
        if not (isinstance(state["period"], (int, np.integer)) and 0 <= state["period"] <= STRETCH):
            raise ValueError("its period is out of range")
        if state["zone"] not in range(-ZONES, ZONES + 1):
            raise ValueError("its clock changes are unknown")
        return cls(**state)._replace(
            profile=state["profile"] and Profile.from_state(state["profile"]),
            repeats=Repeats(**state["repeats"]),
            noise=Noise(**state["noise"]),
            tolerance=Tolerance(**state["tolerance"]).checked(),
        )

    @property
    def reach(self) -> int:
        """How many steps on either side a reading can depend on."""
        return self.repeats.reach + BRIDGE + (CYCLES + 1) * self.period + self.tolerance.reach

    def usually(self) -> Baseline:
        """For telling people what is usual: its band has no room for what is merely in the tail."""
        return self._replace(tolerance=self.tolerance._replace(limits=self.tolerance.usual))

    def plain(self, values: np.ndarray, clock: Clock | None) -> tuple[np.ndarray, Any, Any, Any]:
        """The readings without the calendar's part; its term and factor; and the placeholders."""
        added, factor = self.profile.at(clock) if self.profile and clock else (0.0, 1.0)
        plain = (values - added) / factor if self.profile else values
        if not len(self.placeholders):
            return plain, added, factor, np.False_
        is_placeholder = np.isin(values, self.placeholders)
        return bridged(plain, is_placeholder, self.centre), added, factor, is_placeholder

    def read(self, values: np.ndarray, clock: Clock | None) -> Reading:
        is_stuck, tolerance = self.repeats.stuck(values), self.tolerance
        clock = clock and clock.moved(self.zone)
        plain, added, factor, is_placeholder = self.plain(values, clock)
        is_unusable, is_stuck = is_stuck | is_placeholder, is_stuck & ~is_placeholder
        cycle, levels = self._decomposed(self._scaled(plain), is_stuck, tolerance.spacings)
        level = self._unscaled(cycle + steady_level(levels), added, factor)
        noise = self.noise.at(level, clock.hours if clock else None)
        if len(values) < 2 * self.period:  # the level cannot be told from the cycle
            tolerance = tolerance._replace(home=np.empty(0))
        verdict, marks = tolerance.judge(levels, noise)
        is_off = marks > 0
        unrest = np.maximum(noise / tolerance.usual_noise, 1) / self.liveliness
        if tolerance.jumps_often:
            unrest[tolerance.habits(levels) & ~is_off] = np.inf
        if len(tolerance.states):
            in_state = in_states(levels[0], tolerance.states, SIGMAS * noise)
            is_off[in_state], verdict[SIZE, in_state], unrest[in_state] = False, 0, np.inf
            verdict[LEVEL, in_state] = levels[1, in_state]
        usual = self._unscaled(cycle + verdict[LEVEL], 0.0, 1.0)
        expected = usual * factor + added if self.profile else usual
        width = verdict[WIDTH] * (self.scale * factor)
        if is_unusable.any():
            verdict[SIZE, is_unusable] = (np.abs(values - expected) / width)[is_unusable]
            is_off = (is_off | is_unusable) & ~is_stuck
        mended = np.where(is_off | is_stuck, usual, plain)
        if unrest.max() > 1:  # the views take noise as constant
            mended = np.where(unrest > 1, usual + (mended - usual) / unrest, mended)
        if tolerance.wanders or self.slope:  # the views would take every new level for a fault
            course = steady_level(levels) if self.slope else slow_level(levels)
            course = np.where(is_off, verdict[LEVEL], course)  # a fault is taken out only once
            mended -= self.scale * (course + self.slope * np.arange(len(values)))
        faults = is_off, is_stuck, marks == NEW_LEVEL
        return Reading(plain, mended, expected, width, verdict[SIZE], *faults, 1 / unrest)

    def _unscaled(
        self, scaled: np.ndarray, added: np.ndarray | float, factor: np.ndarray | float
    ) -> np.ndarray:
        values: np.ndarray = scaled * (self.scale * factor) + (self.centre * factor + added)
        return values

    def _scaled(self, values: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            scaled: np.ndarray = (values - self.centre) / self.scale
        return np.minimum(np.maximum(scaled, -_LARGEST, out=scaled), _LARGEST, out=scaled)

    def _decomposed(
        self, series: np.ndarray, is_stuck: np.ndarray, spacings: Sequence[int]
    ) -> tuple[np.ndarray, np.ndarray]:
        """The trend plus the cycle, and the levels of what they leave."""
        n, period = len(series), int(self.period)
        cycle = self.slope * np.arange(n)
        if period and n >= period:
            level = bridged(series - cycle, is_stuck)
            means = window_sums(levels_of(level, [1])[1], period) / period
            level = level - by_step(means, period, n, causal=False)
            level[is_stuck] = np.nan
            cycle += cycle_medians(level, period)
        return cycle, levels_of(bridged(series - cycle, is_stuck), spacings)


def _switches_at_random(values: np.ndarray, rest: np.ndarray) -> bool:
    """Whether it jumps between states, and the ``rest`` that a cycle leaves still shows that."""
    width = SIGMAS * float(spread_of(misses_of(values)))
    if spread_of(np.abs(rest - usual_range(rest)[1])) <= width:
        return False
    # One lasting shift also leaves a wide rest, but it leaps only once.
    level, left = (levels_of(own, SPANS[:2])[2] for own in (values, rest))
    return leaps_often(left, width) and len(states_of(level, width)) > 0


def _mean_change(series: np.ndarray, lag: int) -> float:
    """A mean of roots, which rare large changes sway less."""
    return float(np.sqrt(np.abs(series[lag:] - series[:-lag])).mean() ** 2)


def _centre_and_scale(values: np.ndarray) -> tuple[float, float]:
    low, centre, high = usual_range(values).tolist()
    return centre, (high / 2 - low / 2) or values.max() / 2 - values.min() / 2 or abs(centre) or 1.0


def _slope(series: np.ndarray, period: int) -> float:
    """The rise per step, if nearly every quarter of the series rose, or nearly every one fell."""
    lag = max(1, len(series) // 4 // (period or 1)) * (period or 1)
    rises = np.sort(series[lag:] - series[:-lag])
    low, middle, high = rises[[len(rises) // 4, len(rises) // 2, -1 - len(rises) // 4]]
    return float(middle / lag) if low * high > 0 else 0.0

"""How far a channel may stray from its level, for how long, before that is a fault."""

from __future__ import annotations

from typing import NamedTuple, Sequence

import numpy as np
from scipy.ndimage import maximum_filter1d

from ._excursions import HORIZON, LEVEL, NEW_LEVEL, ONSET, SIZE, WIDTH, mark_excursions, mark_shifts
from ._limits import MARGIN, OFTEN, RARE, SIGMAS, SPANS, WORTH, caution, recurring_limit, spread_of
from ._rules import BRIEF

# The row of the levels that stands for the channel's level: without what lasts up to 32 steps.
_STEADY = 3


def spacings_for(n_steps: int) -> Sequence[int]:
    """Those that can tell a fault in a series of this length from its ordinary course."""
    return [spacing for spacing in SPANS if spacing == 1 or OFTEN * spacing <= n_steps]


def steady_level(levels: np.ndarray) -> np.ndarray:
    level: np.ndarray = levels[min(_STEADY, len(levels) - 1)]
    return level


def slow_level(levels: np.ndarray) -> np.ndarray:
    return steady_level(levels[1:])


def leaps_often(level: np.ndarray, width: float) -> bool:
    is_leap = np.abs(level[2:] - level[:-2]) > width
    return bool(np.count_nonzero(is_leap[1:] & ~is_leap[:-1]) >= OFTEN)


def states_of(level: np.ndarray, width: float) -> np.ndarray:
    """The values between which a level often jumps by more than ``width``; none if it does not."""
    if not leaps_often(level, width):
        return np.empty(0)
    places = np.arange(RARE, 1 - RARE / 2, RARE) * len(level)
    states: np.ndarray = np.sort(level)[places.astype(int)]
    is_apart = np.diff(states).max() > 2 * width
    return (
        states
        if is_apart and in_states(level, states, width).mean() > 1 - 2 * RARE
        else np.empty(0)
    )


def in_states(series: np.ndarray, states: np.ndarray, width: np.ndarray | float) -> np.ndarray:
    after = states.searchsorted(series).clip(1, len(states) - 1)
    is_near: np.ndarray = np.abs(states[np.array([after - 1, after])] - series).min(axis=0) <= width
    return is_near


class Tolerance(NamedTuple):
    """The limits are in standard deviations of the noise."""

    #: For the distance between each level and the next, and for a jump of the steady one.
    limits: np.ndarray
    jump_limit: float
    #: How far those distances usually go. With a heavy tail, that is well short of the limits.
    usual: np.ndarray
    #: The levels between which it often jumps, as a machine does between off and on; or none.
    states: np.ndarray
    #: The noise of all but the noisiest quarter of the steps.
    usual_noise: float
    #: The lowest, middle and highest of its steady levels; none if they tell nothing of later ones.
    home: np.ndarray
    #: Whether it has a habit of jumping, as memory does at each garbage collection.
    jumps_often: bool = False

    @classmethod
    def learn(cls, levels: np.ndarray, noise: np.ndarray, mixed: bool) -> Tolerance:
        n = levels.shape[1]
        spacings = SPANS[: len(levels) - 1]
        usual_noise = float(np.sort(noise)[3 * n // 4])
        limits, usual = np.zeros((2, len(spacings)))
        fit = cls(limits, 0.0, usual, np.empty(0), usual_noise, np.empty(0))
        noises = fit._noises(noise)
        by_row = noises[np.minimum(np.arange(len(spacings)), 2)]
        details = np.abs(levels[:-1] - levels[1:]) / by_row
        # From the level some steps before, as at the end of a series, where nothing later helps.
        drifts = levels[:-1] - [_lagged(*pair) for pair in zip(levels[1:], spacings)]
        # Quiet steps, such as the nights of solar power, say nothing of how far the others drift.
        lively = slice(None) if 2 * noise.min() > fit.usual_noise else 2 * noise > fit.usual_noise
        spreads = _longer_side((drifts / by_row)[:, lively]).tolist()
        for row, spacing in enumerate(spacings):
            # A slow level has few independent values.
            least = SIGMAS * max(spreads[row], not row) * caution(n / spacing)
            # A slower change is a fault only if it is nearly as large as a briefer one must be.
            raised = max(least, WORTH * limits.max())
            recurring, limits[row] = recurring_limit(details[row], raised, mixed)
            usual[row] = recurring if recurring > raised else max(least, WORTH * usual.max())
        if len(spacings) < _STEADY:
            return fit
        jumps = np.abs(levels[_STEADY] - _lagged(levels[_STEADY], 2 * ONSET)) / noises[2]
        least = max(SIGMAS * float(spread_of(jumps[lively])), fit.limits[_STEADY - 1])
        _, limit = recurring_limit(jumps, least, mixed, fit._horizon / ONSET)
        states = states_of(levels[2], SIGMAS * fit.usual_noise)
        fit = fit._replace(jump_limit=limit, states=states, jumps_often=bool(limit > 2 * least))
        if fit.wanders or fit.jumps_often:
            return fit
        return fit._replace(home=np.sort(levels[_STEADY])[[0, n // 2, -1]])

    def checked(self) -> Tolerance:
        """Refuse a damaged state: the compiled loops check no bounds."""
        if self.limits.ndim != 1 or not 0 < len(self.limits) <= len(SPANS):
            raise ValueError("its limits do not match its levels")
        if self.usual.shape != self.limits.shape:
            raise ValueError("its usual sizes do not match its limits")
        return self

    @property
    def spacings(self) -> Sequence[int]:
        return SPANS[: len(self.limits)]

    @property
    def wanders(self) -> bool:
        """Whether its level ordinarily moves far more than its noise, as a price does."""
        return bool(self.limits[-1] > MARGIN**2 * self.limits[0])

    @property
    def _horizon(self) -> int:
        return HORIZON * self.spacings[-1]

    @property
    def reach(self) -> int:
        """How many steps on either side the levels and the verdict can depend on."""
        return 2 * self._horizon + 2 * sum(SPANS[:_STEADY]) + 4 * ONSET

    def judge(self, levels: np.ndarray, noise: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The verdict on each step, and its mark, as in ``_excursions``. Above 0 is a fault."""
        n, noises = levels.shape[1], self._noises(noise)
        verdict, marks = np.empty((3, n)), np.zeros(n, np.int8)
        verdict[LEVEL], verdict[SIZE] = steady_level(levels), 0
        np.multiply(noises[0], self.limits[:_STEADY].max(), out=verdict[WIDTH])
        mark_excursions(
            levels, np.array(self.spacings, np.int64), self.limits, noises, verdict, marks
        )
        if self.jump_limit:
            limit = float(self.jump_limit)
            mark_shifts(levels[: _STEADY + 1], limit, self._horizon, noises[2], verdict, marks)
        if (
            len(self.home)
            and not self.home[0] <= levels[_STEADY].min() <= levels[_STEADY].max() <= self.home[2]
        ):
            # A later series may lie wholly at another level, and so have no jump to show for it.
            lowest, middle, highest = self.home
            level, room = steady_level(levels), highest - lowest + 2 * verdict[WIDTH]
            is_away = (level < lowest - room) | (level > highest + room)
            since = np.arange(n) - np.maximum.accumulate(np.where(is_away, -1, np.arange(n)))
            is_away &= (marks == 0) & (since <= min(self._horizon, SPANS[-1]))
            marks[is_away], verdict[LEVEL, is_away] = NEW_LEVEL, middle
            verdict[SIZE, is_away] = (np.abs(level - middle) / room)[is_away]
        return verdict, marks

    def habits(self, levels: np.ndarray) -> np.ndarray:
        """The steps around which the level makes one of its usual jumps."""
        moves = np.zeros(levels.shape[1])
        moves[1:] = np.abs(np.diff(levels[_STEADY]))
        is_habit: np.ndarray = maximum_filter1d(moves, BRIEF) > SIGMAS * self.usual_noise
        return is_habit

    def _noises(self, noise: np.ndarray) -> np.ndarray:
        """What counts for the first level, for the second, and for the slower ones.

        A median takes on the noise of the steps that it spans, however quiet its own step is.
        """
        noises = np.empty((3, len(noise)))
        noises[:2], noises[2] = noise, np.maximum(noise, self.usual_noise)
        if noise.min() < self.usual_noise:
            for row, spacing in enumerate(SPANS[:2]):
                around = np.minimum(maximum_filter1d(noise, 4 * spacing + 1), self.usual_noise)
                np.maximum(noise, around, out=noises[row])
        return noises


def _longer_side(errors: np.ndarray) -> np.ndarray:
    """``spread_of`` each row, by the side that reaches farther: clouds only lower solar power."""
    n = errors.shape[1]
    if n < OFTEN * OFTEN:
        return spread_of(np.abs(errors))
    # An eighth of Gaussian noise lies beyond 1.15 on either side.
    ends = np.sort(errors)[:, [n // 8, -1 - n // 8]]
    spreads: np.ndarray = np.abs(ends).max(axis=1) / 1.15
    return spreads


def _lagged(series: np.ndarray, lag: int) -> np.ndarray:
    """The series as it was ``lag`` steps before; at its start, as it is that much later."""
    return np.concatenate([series[lag : 2 * lag], series[:-lag]])

"""Views of the error of a linear forecast."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ad_core.numerics import spread_sample

from ._channels import Channels
from ._kernels import weigh_past
from ._views import View, batches, smoothed

_WIDTHS = (32, 128)
_FIT_STEPS = 2048
_LIMIT_STEPS = 2**14
_STEPS_PER_WEIGHT = 20
_MOST_CROSS_INPUTS = 64
# Errors beyond this many spreads are not learned from, and are not passed on to other channels.
_SURPRISE = 4.0
_LEAST_SPREAD = 1e-3


class Forecaster(NamedTuple):
    """Each channel is forecast from its own past, then corrected by the others' recent errors.

    Two small regressions fit with far fewer steps than one over every lag of every channel.
    """

    #: (channels, lags), rising from 0.
    lags: np.ndarray
    #: ``filters[c, k]`` turns channel c's values at its first k + 1 lags into an error.
    filters: np.ndarray
    #: (lag - 1, channel, other channel); empty if the channels are too many.
    cross: np.ndarray
    limits: np.ndarray
    #: What a channel's mean squared error lacks to 1. Without it, an exactly predictable channel
    #: would have its first steps flagged, whose shorter filters are not exact.
    slack: np.ndarray

    @classmethod
    def learn(
        cls, Z: np.ndarray, steps: np.ndarray, channels: Channels, order: int, mixed: bool
    ) -> Forecaster:
        affordable = len(steps) // _STEPS_PER_WEIGHT
        order = max(1, min(order, affordable))
        lags = np.array([_lags(order, periods) for periods in channels.periods], np.int64)
        filters = np.array([_fit_filters(*own, steps, mixed) for own in zip(Z, lags)], np.float32)
        count = len(Z)
        depth = min(order, min(_MOST_CROSS_INPUTS, affordable) // count) if count > 1 else 0
        fit = cls(lags, filters, np.zeros((depth, count, count)), *np.ones((2, count), np.float32))
        if depth:
            errors = weigh_past(Z, lags, filters)
            fit.cross[:] = _fit_cross(errors, spread_sample(steps, _FIT_STEPS), depth)
        squares = fit._squared_errors(Z)[:, spread_sample(steps, _LIMIT_STEPS)]
        fit.limits[:] = channels.limits(squares, mixed)
        fit.slack[:] = np.where(channels.is_constant, 0, np.maximum(1 - squares.mean(axis=1), 0))
        return fit

    def checked(self, count: int) -> Forecaster:
        """Refuse a damaged state: the compiled loops check no bounds."""
        size = self.lags.shape[-1]
        shapes = self.lags.shape, self.filters.shape
        if shapes != ((count, size), (count, size, size)) or self.lags[:, 0].any():
            raise ValueError("its filters do not match its lags")
        if (np.diff(self.lags) <= 0).any():
            raise ValueError("its lags do not rise")
        return self

    @property
    def reach(self) -> int:
        """How many steps on either side the views can depend on."""
        return 2 * int(self.lags.max()) + len(self.cross) + max(_WIDTHS)

    def views(self, Z: np.ndarray, causal: bool) -> list[View]:
        squares = self._squared_errors(Z)
        # A spike spoils the forecasts that use it. They are trusted less, or it would echo.
        fresh = squares / self.limits[:, None]
        for batch in batches(np.flatnonzero(squares.max(axis=1) > _SURPRISE**2), Z.shape[1]):
            filters = self.filters[batch]
            echoes = (filters / filters[..., :1]) ** 2
            echoes[..., 0] = 0
            excess = np.maximum(squares[batch] - np.float32(_SURPRISE**2), 0)
            fresh[batch] /= 1 + weigh_past(excess, self.lags[batch], echoes)
        squares += self.slack[:, None]
        wide = [smoothed("error", squares, width, causal) for width in _WIDTHS]
        return [View("error 1", 1, fresh), *wide]

    def _squared_errors(self, Z: np.ndarray) -> np.ndarray:
        errors = weigh_past(Z, self.lags, self.filters)
        if len(self.cross):
            tame = errors.clip(-_SURPRISE, _SURPRISE).astype(np.float64)
            foretold = np.zeros(errors.shape)
            for lag, weights in enumerate(self.cross, 1):
                foretold[:, lag:] += weights @ tame[:, :-lag]
            errors -= foretold
        errors *= errors
        return errors


def _lags(order: int, periods: np.ndarray) -> list[int]:
    """The step itself, the last ``order``, and six more: around a cycle ago, or else the next."""
    lags = set(range(order + 1)) | {int(p) + side for p in periods if p for side in (-1, 0, 1)}
    spare = [lag for lag in range(order + 7) if lag not in lags]
    return sorted([*lags, *spare[: order + 7 - len(lags)]])


def _fit_filters(
    series: np.ndarray, lags: np.ndarray, steps: np.ndarray, mixed: bool
) -> np.ndarray:
    """A ridge autoregression of each length, scaled so that its errors have a spread of 1."""
    filters = np.zeros((len(lags), len(lags)))
    if not series.any():
        filters[:, 0] = 1
        return filters
    usable = min(int(np.searchsorted(lags, steps[-1] // 2, "right")), 1 + len(steps) // 8)
    rows = spread_sample(steps[np.searchsorted(steps, lags[usable - 1]) :], _FIT_STEPS)
    table = series[rows[:, None] - lags[:usable]].astype(np.float64)
    gram = table.T @ table
    weights = _nested_regressions(gram, len(table))
    if mixed:
        squares = (table @ weights[-1]) ** 2
        odd = table[squares > _SURPRISE**2 * squares.mean()]
        weights = _nested_regressions(gram - odd.T @ odd, len(table))
    spreads = np.sqrt(np.maximum(((weights @ gram) * weights).sum(axis=1), 0) / len(table))
    # New steps are forecast worse than the ones that were fitted.
    spreads *= 1 + np.arange(usable) / len(table)
    filters[:usable, :usable] = weights / np.maximum(spreads, _LEAST_SPREAD)[:, None]
    filters[usable:] = filters[usable - 1]
    return filters


def _nested_regressions(gram: np.ndarray, rows: int) -> np.ndarray:
    """Row k is 1, then minus the weights that predict column 0 from columns 1 to k."""
    size = len(gram)
    weights = np.zeros((size, size))
    weights[:, 0] = 1
    if size > 1:
        ridge = (1e-4 * rows + 1) * np.eye(size - 1)
        # With orthogonal inputs, each longer regression only adds a term to the one before.
        basis = np.linalg.inv(np.linalg.cholesky(gram[1:, 1:] + ridge))
        weights[1:, 1:] = -np.cumsum((basis @ gram[1:, 0])[:, None] * basis, axis=0)
    return weights


def _fit_cross(errors: np.ndarray, rows: np.ndarray, depth: int) -> np.ndarray:
    tame = errors.clip(-_SURPRISE, _SURPRISE)
    past = np.concatenate([tame[:, np.maximum(rows - lag, 0)] for lag in range(1, depth + 1)])
    past = past.astype(np.float64)
    gram = past @ past.T + (0.01 * len(rows) + len(past)) * np.eye(len(past))
    weights: np.ndarray = np.linalg.solve(gram, past @ tame[:, rows].T)
    return weights.reshape(depth, len(errors), len(errors)).transpose(0, 2, 1)

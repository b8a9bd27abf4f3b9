"""Views of the error of a linear forecast."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ad_core.numerics import spread_sample

from ._channels import Channels
from ._kernels import weigh_past
from ._limits import FAINT, OFTEN
from ._periods import STRETCH
from ._views import View, batches, smoothed

_WIDTHS = (32, 128)
_FIT_STEPS = 2048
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
        lags = np.array([_lags(order, periods) for periods in channels.periods.tolist()], np.int64)
        filters = _fit_filters(Z, lags, steps, mixed)
        count = len(Z)
        depth = min(order, min(_MOST_CROSS_INPUTS, affordable) // count) if count > 1 else 0
        fit = cls(lags, filters, np.zeros((depth, count, count)), *np.ones((2, count), np.float32))
        if depth:
            errors = weigh_past(Z, lags, filters)
            fit.cross[:] = _fit_cross(errors, spread_sample(steps, _FIT_STEPS), depth)
        squares = fit._squared_errors(Z)[:, spread_sample(steps, STRETCH)]
        fit.limits[:] = channels.limits(squares, mixed)
        fit.slack[:] = np.where(channels.is_constant, 0, np.maximum(1 - squares.mean(axis=1), 0))
        return fit

    def checked(self, count: int) -> Forecaster:
        """Refuse a damaged state: the compiled loops check no bounds."""
        size = self.lags.shape[-1]
        shapes = self.lags.shape, self.filters.shape
        if shapes != ((count, size), (count, size, size)) or self.lags[:, 0].any():
            raise ValueError("its filters do not match its lags")
        if self.lags.dtype.kind != "i" or (self.lags[:, 1:] <= self.lags[:, :-1]).any():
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
            echoes = self.filters[batch]
            echoes /= echoes[..., :1].copy()
            echoes *= echoes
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


def _lags(order: int, periods: list[int]) -> list[int]:
    """The step itself, the last ``order``, and six more: around a cycle ago, or else the next."""
    lags = set(range(order + 1)) | {p + side for p in periods if p for side in (-1, 0, 1)}
    spare = [lag for lag in range(order + 7) if lag not in lags]
    return sorted([*lags, *spare[: order + 7 - len(lags)]])


def _fit_filters(Z: np.ndarray, lags: np.ndarray, steps: np.ndarray, mixed: bool) -> np.ndarray:
    """For each channel, a ridge autoregression of each length, whose errors have a spread of 1."""
    count, size = lags.shape
    filters = np.zeros((count, size, size), np.float32)
    filters[..., 0] = 1
    usable = np.minimum((lags <= steps[-1] // 2).sum(axis=1), 1 + len(steps) // OFTEN)
    moves = Z.any(axis=1)
    # A channel's table holds each step once for each lag, so long filters get smaller batches.
    length = min(len(steps), _FIT_STEPS) * max(1, size // 32)
    for used in set(usable.tolist()):
        for batch in batches(np.flatnonzero(moves & (usable == used)), length):
            weights = _fit_alike(Z, batch, lags[batch, :used], steps, mixed)
            filters[batch, :used, :used] = weights
            filters[batch, used:, :used] = weights[:, -1:]
    return filters


def _fit_alike(
    Z: np.ndarray, batch: np.ndarray, lags: np.ndarray, steps: np.ndarray, mixed: bool
) -> np.ndarray:
    """The filters of a batch of channels that use equally many of their lags."""
    tables = []
    for channel, own in zip(batch, lags):
        rows = spread_sample(steps[steps.searchsorted(own[-1]) :], _FIT_STEPS)
        tables.append(Z[channel].take(rows - own[:, None]).astype(np.float64))
    grams = np.array([table @ table.T for table in tables])
    n = np.array([[table.shape[1]] for table in tables])
    ridge = np.eye(lags.shape[1] - 1)
    learned = grams.copy()
    if mixed:  # steps that a first forecast gets far wrong are left out
        longest = np.linalg.solve(grams[:, 1:, 1:] + ridge, grams[:, 1:, :1])[..., 0]
        for gram, table, own in zip(learned, tables, longest):
            squares = (table[0] - own @ table[1:]) ** 2
            odd = table[:, squares > _SURPRISE**2 * squares.sum() / len(squares)]
            gram -= odd @ odd.T
    learned[:, 1:, 1:] += ridge
    weights = _nested_regressions(learned)
    spreads = np.sqrt(np.maximum(((weights @ grams) * weights).sum(axis=2), 0) / n)
    # New steps are forecast worse than the ones that were fitted.
    spreads *= 1 + np.arange(lags.shape[1]) / n
    scaled: np.ndarray = weights / np.maximum(spreads, _LEAST_SPREAD)[..., None]
    return scaled


def _nested_regressions(grams: np.ndarray) -> np.ndarray:
    """Row k of each is 1, then minus the weights that predict input 0 from inputs 1 to k."""
    weights = np.zeros(grams.shape)
    weights[..., 0] = 1
    # With orthogonal inputs, each longer regression only adds a term to the one before.
    basis = np.linalg.inv(np.linalg.cholesky(grams[:, 1:, 1:]))
    weights[:, 1:, 1:] = -np.cumsum((basis @ grams[:, 1:, :1]) * basis, axis=1)
    return weights


def _fit_cross(errors: np.ndarray, rows: np.ndarray, depth: int) -> np.ndarray:
    tame = errors.clip(-_SURPRISE, _SURPRISE)
    past = np.concatenate([tame[:, np.maximum(rows - lag, 0)] for lag in range(1, depth + 1)])
    past = past.astype(np.float64)
    gram = past @ past.T + (FAINT * len(rows) + len(past)) * np.eye(len(past))
    weights: np.ndarray = np.linalg.solve(gram, past @ tame[:, rows].T)
    return weights.reshape(depth, len(errors), len(errors)).transpose(0, 2, 1)

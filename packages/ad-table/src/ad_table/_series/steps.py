"""Lay the rows of one series out as evenly spaced steps."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ad_table._series.clock import Clock, are_first
from ad_table._series.filling import fill_gaps

# Beyond these, repeated times are no accident: the clock is coarser than the readings.
_MOST_READINGS = 4
_MOST_REPEATED_SHARE = 0.2
_LONG_GAP = 64


@dataclass(frozen=True)
class Steps:
    """A series with its gaps filled and (``known``) left open, and the step of each row.

    Where a time has differing readings, ``series`` holds the likeliest. The others are in
    ``layers`` 1 and up, and each is scored in that one's place.
    """

    series: np.ndarray
    known: np.ndarray
    places: np.ndarray
    layers: np.ndarray
    readings: np.ndarray
    #: Each step's time on the wall clock, in seconds, where the times are dates.
    seconds: np.ndarray | None = None

    @classmethod
    def lay_out(
        cls, times: np.ndarray, values: np.ndarray, clock: Clock, fallback: np.ndarray
    ) -> "Steps":
        """``times`` are sorted, and ``values`` has NaN for gaps."""
        is_first = are_first(times)
        layers = _layers(is_first, values)
        if layers is None:
            places, layers = np.arange(len(times)), np.zeros(len(times), dtype=np.intp)
        else:
            strides = _affordable(clock.strides(times[is_first]), clock)
            places = np.concatenate([[0], strides.cumsum()])[is_first.cumsum() - 1]
        series = values
        if not (is_first.all() and places[-1] == len(times) - 1):
            series = np.full((places[-1] + 1, values.shape[1]), np.nan)
            series[places[layers == 0]] = values[layers == 0]
        return cls(fill_gaps(series, fallback), series, places, layers, values)

    def timed(self, wall_times: np.ndarray) -> "Steps":
        """``wall_times`` are the rows', in microseconds."""
        seconds = wall_times / 1e6
        if len(self.series) != len(seconds) or self.layers.any():
            seconds = np.interp(np.arange(len(self.series)), self.places, seconds)
        return replace(self, seconds=seconds)

    def per_row(
        self, compute: Callable[[np.ndarray], np.ndarray], of_series: np.ndarray | None = None
    ) -> np.ndarray:
        """``compute``'s result at each row. ``of_series`` is ``compute(series)``, if at hand."""
        result = (compute(self.series) if of_series is None else of_series)[self.places]
        for layer in range(1, int(self.layers.max()) + 1):
            rows = np.flatnonzero(self.layers == layer)
            places, readings = self.places[rows], self.readings[rows]
            series = self.series.copy()
            series[places] = np.where(np.isnan(readings), series[places], readings)
            result[rows] = compute(series)[places]
        return result


def _layers(is_first: np.ndarray, values: np.ndarray) -> np.ndarray | None:
    """Each row's rank among the distinct readings of its time; None if there are too many."""
    layers = np.zeros(len(values), dtype=np.intp)
    if is_first.all():
        return layers
    moments = np.cumsum(is_first) - 1
    rows = np.flatnonzero(np.bincount(moments)[moments] > 1)
    at, readings, firsts = moments[rows], values[rows], values[is_first]
    around = (firsts[np.maximum(at - 1, 0)] + firsts[np.minimum(at + 1, len(firsts) - 1)]) / 2
    oddness = np.nansum(np.abs(readings - around) / (np.abs(around) + np.abs(readings) + 1e-300), 1)
    order = np.lexsort((*readings.T, oddness, np.isnan(readings).sum(axis=1), at))
    rows, readings = rows[order], np.nan_to_num(readings[order], nan=np.inf)
    starts = np.diff(at, prepend=-1) > 0
    distinct = np.cumsum(starts | np.r_[True, (readings[1:] != readings[:-1]).any(axis=1)])
    layers[rows] = distinct - np.maximum.accumulate(np.where(starts, distinct, 0))
    disputed = len(np.unique(moments[layers > 0]))
    if layers.max() >= _MOST_READINGS or disputed > _MOST_REPEATED_SHARE * len(firsts):
        return None
    return layers


def _affordable(strides: np.ndarray, clock: Clock) -> np.ndarray:
    """Shorten the longest gaps until at most half of the series is filled in.

    A gap loses whole weeks if that is enough, which keeps the daily and weekly cycles in step.
    """
    budget = 2 * len(strides)
    if strides.sum(dtype=float) <= budget or clock.step is None:
        return strides
    week = clock.week or _LONG_GAP
    for shorter in ((strides - 1) % week + 1, np.minimum(strides, _LONG_GAP)):
        if shorter.sum(dtype=float) <= budget:
            return shorter
    return np.ones_like(strides)

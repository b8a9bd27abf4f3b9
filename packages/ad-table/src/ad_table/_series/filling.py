"""Bridge the gaps in a series with values that look like the rest of it.

A straight line across a long gap is itself an anomaly, and would get the rows on both sides
flagged. So a gap takes a copy of the nearby stretch whose two ends fit best.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

_FLANK = 16
REACH = 1024
# The search costs about 0.1 ms a gap, so only the longest gaps of a channel get it.
_MOST_SEARCHES = 2000


def fill_gaps(values: np.ndarray, fallback: np.ndarray) -> np.ndarray:
    """``values`` without NaN. A channel with no value at all takes its ``fallback``.

    >>> saw = np.tile([0.0, 1, 2, 3], 30)[:, None]
    >>> saw[61:66] = np.nan
    >>> fill_gaps(saw, np.zeros(1))[60:67, 0].tolist()
    [0.0, 1.0, 2.0, 3.0, 0.0, 1.0, 2.0]
    """
    missing = np.isnan(values)
    if not missing.any():
        return values
    filled = values.copy()
    for channel in np.flatnonzero(missing.any(axis=0)):
        gaps = missing[:, channel]
        filled[:, channel] = fallback[channel] if gaps.all() else _fill(values[:, channel], gaps)
    return filled


def _fill(values: np.ndarray, missing: np.ndarray) -> np.ndarray:
    known = np.flatnonzero(~missing)
    filled = values.copy()
    filled[missing] = np.interp(np.flatnonzero(missing), known, values[known])
    starts, stops = np.flatnonzero(np.diff(missing, prepend=False, append=False)).reshape(-1, 2).T
    missing_before = np.r_[0, np.cumsum(missing)]
    # Short gaps go first, so that a long one copies a stretch that is already mended.
    for gap in np.argsort(stops - starts, kind="stable")[-_MOST_SEARCHES:]:
        _copy_into(filled, int(starts[gap]), int(stops[gap]), missing_before)
    return filled


def _copy_into(series: np.ndarray, start: int, stop: int, missing_before: np.ndarray) -> None:
    length = stop - start
    left, right = min(_FLANK, start), min(_FLANK, len(series) - stop)
    first = max(left, start - length - REACH)
    last = min(len(series) - length - right, stop + REACH)
    if first > last:
        return
    donors = np.arange(first, last + 1)
    holes = missing_before[donors + length] - missing_before[donors]
    misfit, offsets = np.zeros(len(donors)), []
    for size, shift in ((left, -left), (right, length)):
        if size:
            theirs = sliding_window_view(series[first + shift : last + shift + size], size)
            differences = series[start + shift : start + shift + size] - theirs
            offsets.append(differences.mean(axis=1))
            # A trend shifts the level, so a difference in level counts less than one in shape.
            misfit += differences.var(axis=1) + 0.25 * offsets[-1] ** 2
    misfit[(holes > length // 4) | (np.abs(donors - start) < length)] = np.inf
    best = int(np.argmin(misfit))
    if np.isfinite(misfit[best]):
        ramp = np.linspace(offsets[0][best], offsets[-1][best], length)
        series[start:stop] = series[donors[best] : donors[best] + length] + ramp

"""Views of how far each channel is from the same point in its neighbouring cycles."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ._views import View, by_step, window_sums

_WIDTHS = (16, 64)
_CYCLES = 2


class Cycles(NamedTuple):
    """A one-step forecast soon follows a Monday that goes like a Sunday. These views do not.

    The closest cycle counts, so an odd cycle does not make its neighbours look odd too.
    """

    #: Each channel's strongest period; 0 for none.
    periods: np.ndarray

    @property
    def reach(self) -> int:
        """How many steps on either side the views can depend on."""
        return _CYCLES * int(self.periods.max()) + max(_WIDTHS)

    def views(self, Z: np.ndarray, causal: bool) -> list[View]:
        if not self.periods.any():
            return []
        views = [View(f"cycle {width}", width, np.zeros_like(Z)) for width in _WIDTHS]
        for channel in np.flatnonzero(self.periods):
            for _, width, values in views:
                closest = _closest_cycle(Z[channel], int(self.periods[channel]), width, causal)
                values[channel] = by_step(closest, width, Z.shape[1], causal)
        return views


def _closest_cycle(series: np.ndarray, period: int, width: int, causal: bool) -> np.ndarray:
    """Each window's least mean squared difference from another cycle; 0 if it has none."""
    least = np.full(max(0, len(series) - width + 1), np.inf, np.float32)
    for lag in range(period, min(_CYCLES * period + 1, len(least)), period):
        sums = window_sums((series[lag:] - series[:-lag]) ** 2, width)
        np.minimum(least[lag:], sums, out=least[lag:])
        if not causal:
            np.minimum(least[:-lag], sums, out=least[:-lag])
    least[np.isinf(least)] = 0
    means: np.ndarray = least / np.float32(width)
    return means

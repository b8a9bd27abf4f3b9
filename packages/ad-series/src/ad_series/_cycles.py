"""Views of how far each channel is from the same point in its neighbouring cycles."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ._views import View, batches, by_step, window_sums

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
        for period in np.unique(self.periods[self.periods > 0]).tolist():
            for batch in batches(np.flatnonzero(self.periods == period), Z.shape[1]):
                for _, width, values in views:
                    closest = _closest_cycle(Z[batch], period, width, causal)
                    values[batch] = by_step(closest, width, Z.shape[1], causal)
        return views


def _closest_cycle(Z: np.ndarray, period: int, width: int, causal: bool) -> np.ndarray:
    """Each window's least mean squared difference from another cycle; 0 if it has none."""
    count = max(0, Z.shape[1] - width + 1)
    least = np.full((len(Z), count), np.inf, np.float32)
    for lag in range(period, min(_CYCLES * period + 1, count), period):
        sums = window_sums((Z[:, lag:] - Z[:, :-lag]) ** 2, width)
        np.minimum(least[:, lag:], sums, out=least[:, lag:])
        if not causal:
            np.minimum(least[:, :-lag], sums, out=least[:, :-lag])
    least[np.isinf(least)] = 0
    means: np.ndarray = least / np.float32(width)
    return means

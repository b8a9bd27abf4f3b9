"""Views of how far each channel is from the same point in its neighbouring cycles."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided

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
        n = Z.shape[1]
        for batch in batches(np.flatnonzero((self.periods > 0) & (self.periods < n)), n):
            own, lags = Z[batch], np.arange(1, _CYCLES + 1)[:, None] * self.periods[batch]
            squares = _shifted(own, lags)
            squares -= own
            squares *= squares
            for _, width, values in views:
                if width < n:
                    values[batch] = by_step(
                        _closest(squares, lags, width, causal), width, n, causal
                    )
        return views


def _closest(squares: np.ndarray, lags: np.ndarray, width: int, causal: bool) -> np.ndarray:
    """Each window's least mean squared difference from another cycle; 0 if it has none.

    ``squares`` is (cycles, channels, steps): each step against the one ``lags`` before it.
    """
    sums = window_sums(squares, width)
    least: np.ndarray = sums.min(axis=0)
    if not causal:
        np.minimum(least, _shifted(sums, -lags).min(axis=0), out=least)
    least[np.isinf(least)] = 0
    least /= np.float32(width)
    return least


def _shifted(values: np.ndarray, lags: np.ndarray) -> np.ndarray:
    """Each row of ``values`` as it was its own lag earlier; infinite where it has no such step.

    >>> _shifted(np.array([[1.0, 2, 3], [4, 5, 6]]), np.array([1, -2]))
    array([[inf,  1.,  2.],
           [ 6., inf, inf]])
    """
    *rows, n = values.shape
    margin = min(n, int(np.abs(lags).max()))
    padded = np.empty((values.size // n, n + 2 * margin), values.dtype)
    padded[:, :margin] = padded[:, margin + n :] = np.inf
    padded[:, margin : margin + n] = values.reshape(-1, n)
    stretches = as_strided(padded, (padded.size - n + 1, n), (padded.itemsize,) * 2)
    origins = np.arange(margin, padded.size, n + 2 * margin).reshape(rows)
    shifted: np.ndarray = stretches[origins - np.minimum(np.maximum(lags, -n), n)]
    return shifted

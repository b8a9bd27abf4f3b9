"""Decide which steps are flagged, and put their scores above all the others'.

The views rank well, but their windows smear and their levels drift. So a flag needs evidence at
the step itself that stands out both from training and from the steps around it. The weights were
set on the series studies of docs/benchmarks/series.md.
"""

from __future__ import annotations

import math
from typing import Callable, NamedTuple, Sequence

import numpy as np
from scipy.ndimage import maximum_filter1d

from ._blend import Blend, eroded, shares
from ._expectation import Faults
from ._limits import FAINT, FEW, MARGIN, SIGMAS, SPANS
from ._medians import levels_of
from ._rules import BRIEF
from ._views import View, window_sums

# In a fast signal, a fault shows in one view or two. So evidence beyond what training seldom passed
# counts this many times more, and so does the view of discords.
_STANDOUT = 8
# In the ranking, the band counts this much beside the views' mean.
_BAND_WEIGHT = 0.8
# Peaks are compared with the highest ranks in the stretches of this length around them.
_APART = 2 * SPANS[-1]
# A step is in a pattern if the windows on both sides of it show this share of its evidence.
_OWN_SHARE = 1 / 3


class Verdict(NamedTuple):
    #: For each wide view, the evidence that training seldom passed; None but for a fast signal.
    tops: np.ndarray | None
    #: How many channels have a band.
    banded: int

    @classmethod
    def learn(cls, views: Sequence[View], blend: Blend, banded: int) -> Verdict:
        if views[0].name != "discord":
            return cls(None, banded)
        return cls(np.quantile(blend.evidence(views), 1 - FAINT, axis=1), banded)

    @staticmethod
    def reach(blend: Blend) -> int:
        """How many steps on either side a score can look in the views."""
        return max(int(blend.widths.max()), 2 * _APART) + _APART // 2

    def score(
        self, blend: Blend, views: Sequence[View], faults: Faults, mended: Callable[[], list[View]]
    ) -> np.ndarray:
        """``mended`` gives the views of the series with its faults replaced by expected values."""
        evidence, size = blend.evidence(views), faults.size.max(axis=0).astype(np.float64)
        mean, surprise = evidence.mean(axis=0), _surprise(blend, views, faults)
        # On these scales, 1 is what training would flag. The surroundings may ask for more.
        least_mean = np.maximum(MARGIN * levels_of(mean, SPANS[2:])[-1], 0.5)
        least_surprise = np.maximum(MARGIN**2 * _nearby(surprise), 1) if surprise.max() > 1 else 1
        is_high, is_surprise = mean > np.maximum(least_mean, 1), surprise > least_surprise

        is_off, flags = faults.is_off.max(axis=0), faults.is_stuck.max(axis=0)
        if self.banded > FEW:  # among many channels, one is often idle for a while
            flags &= (mean > least_mean) | faults.is_frozen.max(axis=0)
        if is_off.any():
            flags |= is_off & (is_high | is_surprise | (np.maximum(size, 1) >= self._limit))

        found = _patterns(evidence, blend.widths, is_high & ~flags) | (is_surprise & ~flags)
        ranks = self._ranks(evidence, mean, len(faults.size), size, blend.cut)
        alone = math.log1p(SIGMAS**2) / blend.cut
        is_peak = _peaks(ranks, is_high | (evidence.max(axis=0) > alone), flags | found)
        if (found | is_peak).any() and (faults.mended != faults.plain).any():
            # What a fault does to the windows and forecasts around it is no second finding.
            rest = mended()
            left = np.minimum(evidence, blend.evidence(rest))
            is_high &= left.mean(axis=0) > np.maximum(least_mean, 1)
            is_surprise &= _surprise(blend, rest, faults) > least_surprise
            is_surprise &= ~maximum_filter1d(flags, BRIEF)
            is_peak &= is_high | (left.max(axis=0) > alone)
            found &= is_surprise | _patterns(left, blend.widths, is_high) | _amid(flags)
        scores: np.ndarray = np.where(
            flags | found | is_peak, 1.001 + ranks, ranks / np.hypot(1, ranks)
        )
        return scores

    @property
    def _limit(self) -> float:
        """How far beyond its band a reading must be, if no view bears it out."""
        if self.tops is not None:  # a band misjudges a heartbeat
            return math.inf
        return float(self.banded**0.25)

    def _ranks(
        self, evidence: np.ndarray, mean: np.ndarray, count: int, size: np.ndarray, cut: float
    ) -> np.ndarray:
        # Among many channels, one is always near its band's edge.
        band_weight = _BAND_WEIGHT / count**0.5
        if self.tops is not None:
            stressed = evidence + _STANDOUT * np.maximum(evidence - self.tops[:, None], 0)
            stressed[0] *= _STANDOUT
            mean = stressed.sum(axis=0) / (len(evidence) - 1 + _STANDOUT)
            band_weight = _BAND_WEIGHT / _STANDOUT
        ranks: np.ndarray = cut * mean + band_weight * np.log1p(size * size)
        return ranks

    @staticmethod
    def explain(
        blend: Blend, faults: Faults, views: Sequence[View], scores: np.ndarray
    ) -> np.ndarray:
        """(steps, channels): the scores, shared out as the channels drive the views and bands."""
        parts = blend.parts(views, blend.evidence(views))
        # A channel that is plainly at fault leads, whatever it does to the others' forecasts.
        is_faulty = faults.is_off | faults.is_stuck
        parts += is_faulty * (1 + np.log1p(faults.size)) * (1 + parts.sum(axis=0))
        shared: np.ndarray = shares(parts) * scores
        return shared.T


def _nearby(values: np.ndarray) -> np.ndarray:
    peaks: np.ndarray = levels_of(maximum_filter1d(values, SPANS[3]), SPANS[2:])[-1]
    return peaks


def _surprise(blend: Blend, views: Sequence[View], faults: Faults) -> np.ndarray:
    surprise: np.ndarray = (blend.surprises(views) * faults.calm).max(axis=0)
    return surprise


def _peaks(ranks: np.ndarray, is_high: np.ndarray, flags: np.ndarray) -> np.ndarray:
    """The top of each high stretch without a flag, if it stands well above the tops around it.

    One odd beat is too brief for windows on both sides of a step, and few views may see it.
    """
    if not is_high.any():
        return is_high
    tops = maximum_filter1d(ranks, _APART + 1)
    peaks: np.ndarray = is_high & (ranks == tops) & ~maximum_filter1d(flags, _APART + 1)
    peaks &= ranks > MARGIN * levels_of(tops, [_APART])[1]
    return peaks


def _amid(flags: np.ndarray) -> np.ndarray:
    """The steps with several flags close by on each side, as where two waves cross."""
    span = SPANS[2]
    counts = window_sums(np.pad(flags.astype(np.int8), span), span)
    amid: np.ndarray = np.minimum(counts[: len(flags)], counts[span + 1 :]) > FEW
    return amid


def _patterns(evidence: np.ndarray, widths: np.ndarray, is_high: np.ndarray) -> np.ndarray:
    """Those of the high steps that are so on their own account, and not for a fault nearby."""
    if not is_high.any():
        return is_high
    own = sum(eroded(row, int(width)) for row, width in zip(evidence, widths))
    found: np.ndarray = is_high & (own > _OWN_SHARE * evidence.sum(axis=0))
    return found

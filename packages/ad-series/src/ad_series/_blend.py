"""Turn the views into one score for each step, on which 1 is the default threshold."""

from __future__ import annotations

from typing import NamedTuple, Sequence

import numpy as np
from scipy.ndimage import maximum_filter1d, minimum_filter1d

from ad_core.thresholds import auto_threshold

from ._limits import FAINT, OFTEN, RARE, SPANS
from ._views import View

# The lowest threshold on the mean evidence. After clean training it is twice this: a later series
# differs from its training in more harmless ways than the parts of one series do from each other.
_LEAST_CUT = 1.4
# The least that a view's total is taken to vary. One ordinary channel gives a total of 1.
_LEAST_SPREAD = 0.17
_SURPRISE_WEIGHT = 0.15
# An event is brief unless the steps' own evidence stays above this level for this many steps.
_LASTING, _BRIEF = 0.5, 17
_ACCOUNTS_FOR = 0.6
# What the steps around a brief event can reach: with any bonus short of a surprise, less than 1.
_CEILING = 0.9


class Blend(NamedTuple):
    """How large each view usually is. Views of width 1 need no such entry."""

    #: (views, channels): a channel's weight over its mean value in training.
    units: np.ndarray
    #: For each view, the median over time of the channels' total, and its spread above that.
    middles: np.ndarray
    spreads: np.ndarray
    weights: np.ndarray
    widths: np.ndarray
    cut: float

    @classmethod
    def learn(cls, views: Sequence[View], weights: np.ndarray, mixed: bool, n_steps: int) -> Blend:
        """The ``views`` are at some of the ``n_steps`` that they were fitted to."""
        wide = [view for view in views if view.width > 1]
        # A channel that repeats itself exactly gets no endless weight.
        means = np.array([view.values for view in wide]).mean(axis=2, dtype=np.float64)
        units = (weights / (means + FAINT)).astype(np.float32)
        totals = _totals(wide, units)
        n = totals.shape[1]
        middles, highs = np.sort(totals).T[[n // 2, int((1 - 2 * RARE) * n)]]
        # A later series misses by more than the fitted steps did: about by the share of them that
        # the fit used up, up to half. A total's square counts the channels that make it up.
        overfit = np.minimum(2 * (OFTEN + middles**2) / n_steps, 0.5)
        spreads = highs - middles + _LEAST_SPREAD + middles * overfit
        widths = np.array([view.width for view in wide], np.int64)
        # Training that is too short for a view says nothing of its usual size, not that it is 0.
        units[(highs == 0) & (n < 2 * widths)] = 0
        fit = cls(units, middles, spreads, weights.astype(np.float32), widths, 1.0)
        cut = auto_threshold(fit._evidence_of(totals).sum(axis=0) / len(wide))
        return fit._replace(cut=max(cut, _LEAST_CUT if mixed else 2 * _LEAST_CUT))

    @property
    def reach(self) -> int:
        """How many steps on either side a score can look in the views."""
        return 2 * int(self.widths.max()) + 2 * _BRIEF

    def evidence(self, views: Sequence[View]) -> np.ndarray:
        """(wide views, steps). It grows logarithmically, so that no view outvotes the others."""
        return self._evidence_of(_totals([view for view in views if view.width > 1], self.units))

    def _evidence_of(self, evidence: np.ndarray) -> np.ndarray:
        """It overwrites the totals: on a long series, fresh memory costs more than the sums."""
        evidence -= self.middles[:, None]
        np.maximum(evidence, 0, out=evidence)
        evidence /= self.spreads[:, None]
        evidence *= evidence
        np.log1p(evidence, out=evidence)
        evidence /= self.cut
        return evidence

    def surprises(self, views: Sequence[View]) -> np.ndarray:
        """(channels, steps): above 1 where a single step is beyond its channel's limit."""
        largest = np.maximum.reduce([view.values for view in views if view.width == 1])
        surprises: np.ndarray = largest * self.weights[:, None]
        return surprises

    def score(self, views: Sequence[View], causal: bool) -> np.ndarray:
        surprise = self.surprises(views).max(axis=0).astype(np.float64)
        return combine(self.evidence(views), self.widths, surprise, causal)

    def explain(self, views: Sequence[View], causal: bool) -> np.ndarray:
        """(steps, channels): the score, shared out as the channels drive each view."""
        surprise, evidence = self.surprises(views).max(axis=0), self.evidence(views)
        scores = combine(evidence, self.widths, surprise.astype(np.float64), causal)
        shared: np.ndarray = shares(self.parts(views, evidence)) * scores
        return shared.T

    def parts(self, views: Sequence[View], evidence: np.ndarray) -> np.ndarray:
        """(channels, steps): how much each channel adds to the ``evidence`` and the surprise."""
        surprises = self.surprises(views).astype(np.float64)
        parts: np.ndarray = shares(surprises**2) * np.log1p(surprises.max(axis=0) ** 2)
        wide = [view for view in views if view.width > 1]
        for view, units, own in zip(wide, self.units, evidence):
            parts += (
                shares((view.values * units[:, None].astype(np.float64)) ** 2) * own / len(wide)
            )
        return parts


def combine(
    evidence: np.ndarray, widths: np.ndarray, surprise: np.ndarray, causal: bool
) -> np.ndarray:
    """The mean of the evidence, plus the step's own surprise, which alone is enough for a flag."""
    scores = evidence.mean(axis=0)
    if (surprise > 1).any():
        scores = _sharpened(scores, evidence, widths, surprise, causal)
    squares = surprise * surprise
    # Bounded, so that it puts the peak on a spike and yet does not outrank a longer event.
    bonus = _SURPRISE_WEIGHT * squares / (1 + squares)
    least = np.minimum(squares, 1) ** 2 - _SURPRISE_WEIGHT / 2
    combined: np.ndarray = np.maximum(scores, least) + bonus
    return combined


def _sharpened(
    scores: np.ndarray, evidence: np.ndarray, widths: np.ndarray, surprise: np.ndarray, causal: bool
) -> np.ndarray:
    """Keep the steps around a brief event below the threshold, in the same order.

    Every window that holds a spike is unusual, so it would get hundreds of steps flagged.
    """
    if causal:
        narrow = widths <= max(SPANS[2], widths.min())
        own = np.minimum(scores, evidence[narrow].max(axis=0))
    else:
        own = sum(eroded(row, int(width)) for row, width in zip(evidence, widths)) / len(widths)
    # A causal window of narrow width holds a brief event for that much longer.
    size = 2 * _BRIEF - 1 if causal else _BRIEF
    lasting = minimum_filter1d(own > _LASTING, size, mode="constant", origin=causal * (size // 2))
    size = int(widths.max()) * (2 if causal else 1) + 1 + 2 * _BRIEF
    spike, near_lasting = (
        maximum_filter1d(values, size, mode="constant", origin=causal * ((size - 1) // 2))
        for values in (np.where(surprise > 1, np.inf if causal else own, 0), lasting)
    )
    # A weak spike does not account for much stronger evidence near it.
    brief = (spike > _ACCOUNTS_FOR * scores) & ~near_lasting
    if causal:  # no window can leave the spike out yet, so only the step itself can tell
        own = np.where(surprise > _LASTING, scores, 0)
    else:  # the errors that follow a spike are its echo
        own = np.where(own > _ACCOUNTS_FOR * spike, own, 0)
    high = scores[brief]
    sharp = scores.copy()
    sharp[brief] = np.maximum(own[brief], high / np.sqrt(np.sqrt(1 + (high / _CEILING) ** 4)))
    return sharp


def eroded(evidence: np.ndarray, width: int) -> np.ndarray:
    """The least of the windows that end at, lie around and start at each step."""
    least = np.zeros_like(evidence)
    first, stop, half = width - 1, len(evidence) - width + 1, width // 2
    if first < stop:
        ending, starting = evidence[half : stop - half + 1], evidence[first + half : stop + half]
        least[first:stop] = np.minimum(evidence[first:stop], np.minimum(ending, starting))
    return least


def _totals(views: Sequence[View], units: np.ndarray) -> np.ndarray:
    # Not a matrix product, whose rounding depends on a step's place in the array.
    totals = np.empty((len(views), views[0].values.shape[1]))
    for total, view, own in zip(totals, views, units):
        parts = view.values * own[:, None]
        total[:] = parts.sum(axis=0) if len(own) > 1 else parts[0]
    np.sqrt(totals, out=totals)
    return totals


def shares(parts: np.ndarray) -> np.ndarray:
    parts = parts + 1e-100  # where no channel has a part, all share alike
    each: np.ndarray = parts / parts.sum(axis=0)
    return each

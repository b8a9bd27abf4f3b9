"""The three detectors."""

from __future__ import annotations

from typing import Sequence

from ad_core import SeriesTooShortError, params

from ._base import BlendedDetector
from ._judged import JudgedDetector
from ._windows import check_widths, usual_widths

_MOST_LAGS = 512


class AutoSeries(JudgedDetector):
    """The default for time series: it finds spikes, shifts, bursts and stretches of odd shape.

    It learns each reading's expected value and band, and blends the views of ``Forecast`` and
    ``Window`` for what a band cannot see. Give ``times`` to ``fit`` and to the other methods, and
    it follows the calendar. It fails where an anomaly is as common as the normal patterns, or is
    a slow drift.

    The views, each a squared error or distance on standardised channels, are:

    - relation (widths 1, 8): the distance from what the other channels imply at that step;
    - error (1, 32, 128): that of a ridge autoregression, corrected by the other channels' recent
      errors for up to 64 channels;
    - cycle (16, 64): the distance from the closest of the two cycles before and after;
    - summary (``widths``): a window's mean, spread, extremes and roughness, against 64 to 256
      reference windows;
    - shape (``widths`` from 128): the means of its eight pieces, likewise;
    - discord (one cycle): the correlation with the most similar window within 768 steps, for up to
      3 channels of 4,096 steps or more whose rhythm varies.

    A view that is wider than the training series is left out. Of k two-valued channels that are
    rarely on, each weighs 1/k². Any move of a channel that was constant in training is flagged. A
    series of over about 260,000 steps is learned from evenly spread stretches, and it may have
    10,000 channels.

    Without bands, a very large anomaly makes mild ones harder to flag. In causal mode, a view
    counts only once its window is full. After a jump, the steps that are not extreme themselves are
    flagged only once the change has lasted 33 steps, and a curved trend can raise flags in the
    first 512.

    Parameters
    ----------
    training : "mixed" if the training series may hold anomalies, "clean" if it is all normal.
    causal : use no later step for a score, which allows ``stream``.
    lags : how many recent steps a forecast uses. It adds six more, around one cycle ago.
    widths : the window widths, as powers of two. "auto" takes those from 16 to 512 that fit.
    contamination : the share of steps to flag. "auto" flags scores above 1.
    n_jobs : how many threads to use.
    bands : False scores by the views alone, without the calendar, as ``causal`` does.

    ``explain`` gives parts that are at least 0 and add up to the score.

    Examples
    --------
    >>> import numpy as np
    >>> wave = np.sin(np.arange(2000) / 8) + np.random.RandomState(0).normal(0, 0.05, 2000)
    >>> wave[1234] += 1
    >>> np.flatnonzero(AutoSeries().fit_predict(wave[:, None]) == -1).tolist()
    [1234]
    """

    def __init__(
        self,
        training: str = "mixed",
        causal: bool = False,
        lags: int = 26,
        widths: str | Sequence[int] = "auto",
        contamination: float | str = "auto",
        n_jobs: int | None = -1,
        bands: bool = True,
    ) -> None:
        self.training = training
        self.causal = causal
        self.bands = bands
        self.lags = lags
        self.widths = widths
        self.contamination = contamination
        self.n_jobs = n_jobs

    def _own_lags(self) -> int:
        return _checked_lags(self.lags)

    def _own_widths(self, n_steps: int) -> Sequence[int]:
        return _checked_widths(self.widths, n_steps)


class Forecast(BlendedDetector):
    """Finds steps that a linear forecast gets wrong: spikes, jumps, bursts and broken relations.

    It is the faster half of ``AutoSeries``, whose parameters it shares. It misses what is easy to
    forecast, such as a sensor that sticks at an ordinary value.

    Examples
    --------
    >>> import numpy as np
    >>> walk = np.random.RandomState(0).normal(size=(1000, 2)).cumsum(axis=0)
    >>> walk[600:, 1] += 9
    >>> detector = Forecast().fit(walk)
    >>> int(detector.train_scores_.argmax()), int(detector.explain(walk)[600].argmax())
    (600, 1)
    """

    def __init__(
        self,
        training: str = "mixed",
        causal: bool = False,
        lags: int = 26,
        contamination: float | str = "auto",
        n_jobs: int | None = -1,
    ) -> None:
        self.training = training
        self.causal = causal
        self.lags = lags
        self.contamination = contamination
        self.n_jobs = n_jobs

    def _own_lags(self) -> int:
        return _checked_lags(self.lags)


class Window(BlendedDetector):
    """Finds stretches that are like no usual one: a stuck sensor, a new level, an odd heartbeat.

    It is the other half of ``AutoSeries``, whose parameters it shares. It misses a small spike
    that stays within the channel's range.

    Examples
    --------
    >>> import numpy as np
    >>> wave = np.sin(np.arange(3000) / 8)
    >>> wave[2000:2100] = 0
    >>> 2000 <= int(Window().fit(wave[:, None]).train_scores_.argmax()) < 2100
    True
    """

    def __init__(
        self,
        training: str = "mixed",
        causal: bool = False,
        widths: str | Sequence[int] = "auto",
        contamination: float | str = "auto",
        n_jobs: int | None = -1,
    ) -> None:
        self.training = training
        self.causal = causal
        self.widths = widths
        self.contamination = contamination
        self.n_jobs = n_jobs

    def _own_widths(self, n_steps: int) -> Sequence[int]:
        return _checked_widths(self.widths, n_steps)


def _checked_lags(lags: int) -> int:
    params.check_integer("lags", lags, maximum=_MOST_LAGS)
    return int(lags)


def _checked_widths(widths: str | Sequence[int], n_steps: int) -> list[int]:
    if isinstance(widths, str) and widths == "auto":
        return usual_widths(n_steps)
    check_widths(widths)
    chosen = sorted({int(width) for width in widths})
    if 2 * chosen[-1] > n_steps:
        raise SeriesTooShortError(
            f"The series is too short: it has {n_steps} sample(s), and a window of {chosen[-1]} "
            f"needs {2 * chosen[-1]}. Choose smaller widths."
        )
    return chosen

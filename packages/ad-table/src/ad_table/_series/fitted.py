"""The detector of one series: fit it, and score the series in stretches of bounded size."""

from collections import Counter
from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass
from functools import partial, reduce
from itertools import pairwise
from typing import Any

import numpy as np
from sklearn.base import clone

import ad_core
import ad_series
from ad_core.thresholds import auto_threshold
from ad_table._errors import InputError
from ad_table._saved import saved
from ad_table._schema.skipped_rows import FEWEST_ROWS
from ad_table._series.absences import longest_waits
from ad_table._series.clock import Clock, are_first, middle_of, usual_step
from ad_table._series.filling import REACH
from ad_table._series.steps import Steps
from ad_table._wording import counted, quoted

_STRETCH_CELLS, _FEWEST_STRETCH_ROWS, _MOST_STRETCH_ROWS = 1_000_000, 20_000, 500_000
# The filling of a longer gap after the model's last rows would lead gently up to any new level.
_LONGEST_LEAD = 128


@dataclass(frozen=True)
class Readings:
    """Rows of one series in time order. ``rows`` are their positions in the input."""

    group: str | None
    rows: np.ndarray
    times: np.ndarray
    values: np.ndarray
    #: How far the wall clock is ahead of each time, which is in UTC if it has a zone.
    offsets: np.ndarray

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, part: slice) -> "Readings":
        return Readings(
            self.group, self.rows[part], self.times[part], self.values[part], self.offsets[part]
        )


@dataclass(frozen=True)
class LaidOut:
    """A stretch as steps, which of their rows are its ``own``, and what had to be ``mended``."""

    steps: Steps
    own: slice
    mended: Counter[str]


def stretch_rows(channels: int) -> int:
    return min(max(_STRETCH_CELLS // channels, _FEWEST_STRETCH_ROWS), _MOST_STRETCH_ROWS)


def stretches(length: int, channels: int, fit: "FittedSeries | None") -> list[tuple[slice, slice]]:
    """The rows to read for each stretch of a series, and among those, the stretch's own.

    The cuts depend on nothing else, so a series scores the same however its file is read.
    """
    context = getattr(fit.detector, "context", None) if fit else None
    if context is None:  # it needs the whole series
        return [(slice(0, length), slice(0, length))]
    # Rows with repeated times share a step, and a gap is filled from the stretch around it.
    back, ahead = (2 * steps + 2 * REACH for steps in context)
    count = -(-length // stretch_rows(channels))
    cuts = [length * number // count for number in range(count + 1)]
    return [
        (slice(first, min(stop + ahead, length)), slice(start - first, stop - first))
        for start, stop in pairwise(cuts)
        for first in [max(start - back, 0)]
    ]


@saved(
    "fitted series",
    "detector",
    "clock",
    "zero",
    "unit",
    "absent",
    "last_times",
    "last_values",
    "last_offsets",
    "longest_waits",
    "expectation",
)
@dataclass(frozen=True)
class FittedSeries:
    """``(score - zero) / unit`` is comparable among series.

    The last rows lead into a later file. A channel that was ``absent`` in training is not judged.
    """

    detector: ad_core.Detector
    clock: Clock
    zero: float
    unit: float
    absent: np.ndarray
    last_times: np.ndarray
    last_values: np.ndarray
    last_offsets: np.ndarray | float = 0.0
    #: For each channel; see ``absences``. The files of 0.1.0 lack it.
    longest_waits: np.ndarray | None = None
    #: For a detector without expected values, the state of an ``ad_series.Expectation``.
    expectation: dict[str, Any] | None = None

    def lay_out(self, read: Readings, own: slice, steps: Steps | None = None) -> LaidOut:
        """``steps`` are those of ``read``, if they are at hand."""
        times, values, lead = read.times, np.where(self.absent, np.nan, read.values), own.start
        wall = times + read.offsets
        if self._leads_into(times[0]):
            wall = np.r_[self.last_times + self.last_offsets, wall]
            lead += len(self.last_times)
            times, values = np.r_[self.last_times, times], np.r_[self.last_values, values]
        if steps is None:
            steps = Steps.lay_out(times, values, self.clock, self.detector.typical_row_)
            steps = steps.timed(wall) if self.clock.are_dates else steps
        # From the row before, if the stretch goes on from one.
        since = slice(own.start - bool(own.start), own.stop)
        places, moments, rows = (
            steps.places[lead - own.start :][since],
            read.times[since],
            read.rows[since],
        )
        strides, repeats = places[1:] - places[:-1], moments[1:] == moments[:-1]
        mended = Counter(
            unsorted=int(((rows[1:] < rows[:-1]) & ~repeats).any()),
            irregular=int(self.clock.step is None),
            gaps=int(np.count_nonzero(strides > 1)),
            cells=int(np.isnan(read.values[own]).sum(axis=0)[~self.absent].sum()),
            absent=int(self.absent.any()),
            shared=int(np.count_nonzero(repeats & (strides == 0))),
            queued=int(np.count_nonzero(repeats & (strides > 0))),
        )
        return LaidOut(steps, slice(lead, lead + own.stop - own.start), mended)

    def score(self, series: LaidOut, of_steps: np.ndarray | None = None) -> np.ndarray:
        """``of_steps`` are the detector's scores for the steps, if they are at hand."""
        compute = self._timed(self.detector.anomaly_score, series.steps.seconds)
        raw = series.steps.per_row(compute, of_steps)[series.own]
        return (raw - self.zero) / self.unit

    def parts(self, series: LaidOut, wanted: np.ndarray) -> np.ndarray:
        """Each channel's part in the scores of the ``wanted`` rows; other rows may have none.

        Nor has a filled gap, which is our guess.
        """
        if len(self.absent) == 1:  # no need to ask
            return np.ones((len(wanted), 1))
        seconds, steps = series.steps.seconds, series.steps.places[series.own][wanted]
        back, ahead = getattr(self.detector, "context", None) or (len(series.steps.series),) * 2

        def explain(values: np.ndarray) -> np.ndarray:
            parts = np.zeros(values.shape)
            for near in np.split(steps, np.flatnonzero(np.diff(steps) > back + ahead) + 1):
                read = slice(max(near[0] - back, 0), near[-1] + 1 + ahead)
                timed = self._timed(
                    self.detector.explain, None if seconds is None else seconds[read]
                )
                parts[near] = timed(values[read])[near - read.start]
            return parts

        with ad_core.progress_to(None):
            parts = series.steps.per_row(explain)
        parts[np.isnan(series.steps.readings)] = -np.inf
        return parts[series.own]

    def band(self, series: LaidOut) -> "ad_series.Band":
        """By step. A model of 0.1.0 has no expected values, so the stretch must show them."""
        values, seconds = series.steps.series, series.steps.seconds
        if self.expectation:
            return ad_series.Expectation.from_state(self.expectation, len(self.absent)).band(
                values, seconds
            )
        if isinstance(self.detector, ad_series.AutoSeries):
            return self.detector.band(values, seconds)
        return ad_series.Expectation.learn(values, seconds).band(values, seconds)

    def _timed(
        self, method: Callable[..., np.ndarray], seconds: np.ndarray | None
    ) -> Callable[..., np.ndarray]:
        return partial(method, times=seconds) if _has_bands(self.detector) else method

    def wait_limits(self) -> np.ndarray:
        """For each channel, the longest wait for a reading that is no outage."""
        if self.longest_waits is not None:
            return self.longest_waits
        return longest_waits(self.last_times, self.last_values, self.clock)

    def check_spacing(self, read: Readings) -> None:
        step = usual_step(_distinct(read.times)) if len(read) >= 4 * FEWEST_ROWS else None
        if step and self.clock.step and not 0.75 < step / self.clock.step < 1.5:
            whose = "the rows" if read.group is None else f"the rows of {quoted(read.group)}"
            raise InputError(
                f"{whose} are {step / self.clock.step:.3g} times as far apart in time as the "
                "model's; resample them, or fit a new model"
            )

    def _leads_into(self, time: float) -> bool:
        if not len(self.last_times) or time <= self.last_times[-1]:
            return False
        gap = self.clock.strides(np.r_[self.last_times[-1], time])[0]
        if gap > _LONGEST_LEAD and _has_bands(self.detector):
            return False
        return bool(gap <= len(self.last_times))


@dataclass(frozen=True)
class Fitter:
    """How to fit a series that has no fit yet."""

    template: ad_core.Detector
    are_dates: bool
    train_rows: int | None

    @property
    def can_cut(self) -> bool:
        """Some detectors can tell how far they look only once they are fitted."""
        try:
            return getattr(self.template, "context", ()) is not None
        except ValueError:
            return True

    def fit_and_score(self, read: Readings) -> tuple[FittedSeries, LaidOut, np.ndarray]:
        if len(read) < FEWEST_ROWS:
            raise ad_core.SeriesTooShortError(
                f"found only {counted(len(read), 'row')} with a time and a number; it takes at "
                f"least {FEWEST_ROWS} to tell what is usual"
            )
        # Laid out apart, so that no gap in the training rows is filled from the later ones.
        training = read[: self.train_rows]
        fit, (steps,) = self.fit([training], read.times, read)
        if len(training) < len(read):
            series = fit.lay_out(read, slice(0, len(read)))
            return fit, series, fit.score(series)
        series = fit.lay_out(read, slice(0, len(read)), steps)
        return fit, series, fit.score(series, fit.detector.train_scores_)

    def fit(
        self, blocks: Sequence[Readings], times: np.ndarray, ending: Readings
    ) -> tuple[FittedSeries, list[Steps]]:
        """Fit on the ``blocks``, joined end to end. ``times`` are those of unbroken rows."""
        clock = Clock.learn(_distinct(times), self.are_dates)
        absent = np.all([np.isnan(block.values).all(axis=0) for block in blocks], axis=0)
        usual = _usual_values(blocks, absent) if len(blocks) > 1 else np.zeros(len(absent))
        steps = [Steps.lay_out(block.times, block.values, clock, usual) for block in blocks]
        joined = steps[0].series if len(steps) == 1 else np.vstack([s.series for s in steps])
        seconds, expectation = None, None
        if clock.are_dates:
            steps = [s.timed(b.times + b.offsets) for s, b in zip(steps, blocks, strict=True)]
            seconds = np.concatenate([s.seconds for s in steps if s.seconds is not None])
        if isinstance(self.template, ad_series.AutoSeries) and _has_bands(self.template):
            # Its parameters are plain, and a clone would cost a short series a twentieth more.
            detector: ad_core.Detector = copy(self.template).fit(joined, times=seconds)
        else:
            detector = clone(self.template).fit(joined)
            expectation = ad_series.Expectation.learn(joined, seconds).state()

        zero, unit = 0.0, 1.0
        if ending.group is not None:
            zero = middle_of(detector.train_scores_)
            unit = max(default_threshold(detector) - zero, 1e-9 * abs(zero)) or 1e-9
        context = getattr(detector, "context", None)
        last = ending[max(0, len(ending) - context[0]) if context else len(ending) :]
        values = np.where(absent, np.nan, last.values)
        history = last.times.copy(), values, last.offsets.copy() if last.offsets.any() else 0.0
        waits = reduce(np.minimum, (longest_waits(b.times, b.values, clock) for b in blocks))
        return FittedSeries(
            detector, clock, zero, unit, absent, *history, waits, expectation
        ), steps


@saved("series model", "fits", "threshold", "are_dates", "share", "ceiling")
@dataclass(frozen=True)
class SeriesModel:
    """The fit of every series. Without groups there is one, under the key None."""

    fits: dict[str | None, FittedSeries]
    threshold: float
    are_dates: bool
    #: If a share set the threshold, a later file raises it to keep to that, up to the ``ceiling``
    #: of the default threshold. One fault lifts the scores of hundreds of steps around it.
    share: float | None = None
    ceiling: float = 1.0

    def fitter_for(self, are_dates: bool) -> Fitter:
        """A series that the model has not seen is fitted on its own rows."""
        if are_dates != self.are_dates:
            kind = "dates" if self.are_dates else "numbers"
            raise InputError(f"the model's times are {kind}, so this file's must be too")
        template = clone(next(iter(self.fits.values())).detector)
        if "training" in template.get_params(deep=False):  # nobody vouches for those rows
            template.set_params(training="mixed")
        return Fitter(template, are_dates, None)


def default_threshold(detector: ad_core.Detector) -> float:
    """What the fitted detector would flag above, if it had been given no share."""
    if isinstance(detector, ad_series.AutoSeries | ad_series.Forecast | ad_series.Window):
        return 1.0
    is_auto = isinstance(getattr(detector, "contamination", "auto"), str)
    return detector.threshold_ if is_auto else auto_threshold(detector.train_scores_)


def _has_bands(detector: ad_core.Detector) -> bool:
    return isinstance(detector, ad_series.AutoSeries) and detector.bands and not detector.causal


def _usual_values(blocks: Sequence[Readings], absent: np.ndarray) -> np.ndarray:
    """For a channel that is empty throughout one block."""
    values = np.vstack([block.values for block in blocks])
    medians: np.ndarray = np.nanmedian(np.where(absent, 0, values), axis=0)
    return medians


def _distinct(times: np.ndarray) -> np.ndarray:
    distinct: np.ndarray = times[are_first(times)]
    return distinct

"""The detector of one series: fit it, and score the series in stretches of bounded size."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from sklearn.base import clone

import ad_core
from ad_core.thresholds import auto_threshold
from ad_table.errors import InputError
from ad_table.rows import FEWEST_ROWS
from ad_table.series.clock import Clock, usual_step
from ad_table.series.filling import REACH
from ad_table.series.findings import ScoredSeries
from ad_table.series.steps import Steps
from ad_table.wording import counted, quoted

_STRETCH_CELLS, _FEWEST_STRETCH_ROWS, _MOST_STRETCH_ROWS = 2_000_000, 20_000, 500_000


class TooShortError(InputError):
    """One short series among many is passed over; alone, it is the user's mistake."""


@contextmanager
def refusals() -> Iterator[None]:
    """A detector refuses a parameter or a series with a ValueError."""
    try:
        yield
    except InputError:
        raise
    except ValueError as error:
        kind = TooShortError if "too short" in str(error) else InputError
        raise kind(" ".join(str(error).split())) from error


@dataclass(frozen=True)
class Readings:
    """Rows of one series in time order. ``rows`` are their positions in the input."""

    group: str | None
    rows: np.ndarray
    times: np.ndarray
    values: np.ndarray

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, part: slice) -> "Readings":
        return Readings(self.group, self.rows[part], self.times[part], self.values[part])


def stretch_rows(channels: int) -> int:
    return min(max(_STRETCH_CELLS // channels, _FEWEST_STRETCH_ROWS), _MOST_STRETCH_ROWS)


def stretches(length: int, channels: int, detector: ad_core.Detector) -> list[tuple[slice, slice]]:
    """The rows to read for each stretch of a series, and among those, the stretch's own.

    The cuts depend on nothing else, so a series scores the same however its file is read.
    """
    context = getattr(detector, "context", None)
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

    def lay_out(self, read: Readings, own: slice, steps: Steps | None = None) -> ScoredSeries:
        """``steps`` are those of ``read``, if they are at hand."""
        times, values, lead = read.times, np.where(self.absent, np.nan, read.values), own.start
        if self._leads_into(times[0]):
            lead += len(self.last_times)
            times, values = np.r_[self.last_times, times], np.r_[self.last_values, values]
        steps = steps or Steps.lay_out(times, values, self.clock, self.detector.typical_row_)
        rows = read.rows[own]
        # From the row before, if the stretch goes on from one.
        since = slice(own.start - bool(own.start), own.stop)
        strides = np.diff(steps.places[lead - own.start :][since])
        repeats = np.diff(read.times[since]) == 0
        tally = Counter(
            unsorted=int((np.diff(read.rows[since])[~repeats] < 0).any()),
            irregular=int(self.clock.step is None),
            gaps=int(np.count_nonzero(strides > 1)),
            cells=int(np.isnan(read.values[own]).sum(axis=0)[~self.absent].sum()),
            absent=int(self.absent.any()),
            shared=int(np.count_nonzero(repeats & (strides == 0))),
            queued=int(np.count_nonzero(repeats & (strides > 0))),
        )
        return ScoredSeries(
            read.group, rows, steps, lead, self.detector, self.clock.cycles(), tally
        )

    def score(self, series: ScoredSeries, of_steps: np.ndarray | None = None) -> np.ndarray:
        """``of_steps`` are the detector's scores for the steps, if they are at hand."""
        raw = series.steps.per_row(self.detector.anomaly_score, of_steps)[series.own]
        return (raw - self.zero) / self.unit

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
        return bool(self.clock.strides(np.r_[self.last_times[-1], time])[0] <= len(self.last_times))


@dataclass(frozen=True)
class Fitter:
    """How to fit a series that has no fit yet."""

    template: ad_core.Detector
    are_dates: bool
    train_rows: int | None

    def fit_and_score(self, read: Readings) -> tuple[FittedSeries, ScoredSeries, np.ndarray]:
        if len(read) < FEWEST_ROWS:
            raise TooShortError(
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
        detector = clone(self.template).fit(joined)

        zero, unit = 0.0, 1.0
        if ending.group is not None:
            zero = float(np.median(detector.train_scores_))
            is_auto = isinstance(getattr(detector, "contamination", "auto"), str)
            cut = detector.threshold_ if is_auto else auto_threshold(detector.train_scores_)
            unit = max(cut - zero, 1e-9 * abs(zero)) or 1e-9
        context = getattr(detector, "context", None)
        last = ending[max(0, len(ending) - context[0]) if context else len(ending) :]
        values = np.where(absent, np.nan, last.values)
        return FittedSeries(detector, clock, zero, unit, absent, last.times.copy(), values), steps


def _usual_values(blocks: Sequence[Readings], absent: np.ndarray) -> np.ndarray:
    """For a channel that is empty throughout one block."""
    values = np.vstack([block.values for block in blocks])
    medians: np.ndarray = np.nanmedian(np.where(absent, 0, values), axis=0)
    return medians


def _distinct(times: np.ndarray) -> np.ndarray:
    distinct: np.ndarray = times[np.diff(times, prepend=-np.inf) > 0]
    return distinct

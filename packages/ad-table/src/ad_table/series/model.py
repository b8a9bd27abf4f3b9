"""One fitted detector for each series, and how to use them on a later file."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import polars as pl
from sklearn.base import clone

import ad_core
from ad_core.thresholds import auto_threshold, share_threshold
from ad_table.errors import InputError
from ad_table.series.clock import Clock, usual_step
from ad_table.series.findings import Findings, ScoredSeries
from ad_table.series.steps import Steps
from ad_table.wording import counted, listed, quoted

NO_TIME = "not judged: it has no usable time"
TOO_SHORT = "not judged: its series is too short"
_FEWEST_ROWS = 5
_STATE_VERSION = 1


@dataclass(frozen=True)
class SeriesRows:
    """The input, in its own order.

    ``values`` is (rows, channels), with NaN for gaps. ``times`` holds dates, datetimes or numbers,
    with null for a row without a time; None takes the rows as they come. ``groups`` names each
    row's series. Rows outside the mask ``judged`` are passed over.
    """

    values: np.ndarray
    times: pl.Series | None = None
    groups: pl.Series | None = None
    judged: np.ndarray | None = None

    @property
    def are_dates(self) -> bool:
        return self.times is not None and self.times.dtype in (pl.Date, pl.Datetime)

    def time_numbers(self) -> np.ndarray:
        if self.times is None:
            return np.arange(len(self.values), dtype=np.float64)
        times = self.times.dt.epoch("us") if self.are_dates else self.times.to_physical()
        return times.cast(pl.Float64).to_numpy()

    def by_series(self, times: np.ndarray) -> Iterator[tuple[str | None, np.ndarray]]:
        """Each series' name, and the positions of its usable rows in time order."""
        usable = np.isfinite(times) & (True if self.judged is None else self.judged)
        rows = np.flatnonzero(usable)
        rows = rows[np.argsort(times[rows], kind="stable")]
        if self.groups is None:
            yield None, rows
            return
        names = self.groups.cast(pl.String).fill_null("").gather(rows)
        grouped = pl.DataFrame({"name": names, "row": rows}).group_by("name").agg("row")
        grouped = grouped.sort("name")
        for name, members in zip(grouped["name"], grouped["row"], strict=True):
            yield name, members.to_numpy()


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

    def lay_out(self, times: np.ndarray, values: np.ndarray) -> tuple[Steps, int]:
        """The steps of a later file, and how many saved rows were put before its own."""
        lead, values = len(self.last_times), np.where(self.absent, np.nan, values)
        follows = lead and times[0] > self.last_times[-1]
        if follows and self.clock.strides(np.r_[self.last_times[-1], times[0]])[0] <= lead:
            times, values = np.r_[self.last_times, times], np.r_[self.last_values, values]
        else:
            lead = 0
        return Steps.lay_out(times, values, self.clock, self.detector.typical_row_), lead


@dataclass(frozen=True)
class SeriesModel:
    """The fit of every series. Without groups there is one, under the key None."""

    fits: dict[str | None, FittedSeries]
    threshold: float
    are_dates: bool

    @property
    def detector(self) -> ad_core.Detector:
        """The first series' detector."""
        return next(iter(self.fits.values())).detector

    def score(self, rows: SeriesRows) -> Findings:
        """Score a later file. A series that the model has not seen is fitted on its own rows."""
        if (rows.groups is None) != (None in self.fits):
            raise InputError("the model and this file must both have a --by column, or neither")
        if rows.are_dates != self.are_dates:
            kind = "dates" if self.are_dates else "numbers"
            raise InputError(f"the model's times are {kind}, so this file's must be too")
        return _run(_with_training(self.detector, "mixed"), rows, None, self)[1]

    def export_state(self) -> dict[str, Any]:
        """Plain values, arrays and detector states; ``from_state`` reverses it."""
        fits = [
            vars(fit)
            | {"group": group, "detector": fit.detector.export_state(), "clock": asdict(fit.clock)}
            for group, fit in self.fits.items()
        ]
        return vars(self) | {"version": _STATE_VERSION, "fits": fits}

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> "SeriesModel":
        if state["version"] > _STATE_VERSION:
            raise InputError("this series model was saved by a newer ad-table; upgrade it")
        fits = {
            fit["group"]: FittedSeries(
                ad_core.restore(fit["detector"]),
                Clock(**fit["clock"]),
                *(fit[name] for name in ("zero", "unit", "absent", "last_times", "last_values")),
            )
            for fit in state["fits"]
        }
        return cls(fits, state["threshold"], state["are_dates"])


def fit_series(
    detector: ad_core.Detector, rows: SeriesRows, train_rows: int | None = None
) -> tuple[SeriesModel, Findings]:
    """Fit a copy of ``detector`` to each series, and score every row.

    With ``train_rows``, each series is fitted on its earliest rows, which are taken as normal.
    """
    if train_rows is None:
        return _run(detector, rows, None, None)
    if train_rows < _FEWEST_ROWS:
        raise InputError(f"--train-rows must be at least {_FEWEST_ROWS}, not {train_rows}")
    return _run(_with_training(detector, "clean"), rows, train_rows, None)


def _with_training(detector: ad_core.Detector, training: str) -> ad_core.Detector:
    copy: ad_core.Detector = clone(detector)
    if "training" in copy.get_params(deep=False):
        copy.set_params(training=training)
    return copy


class _TooShortError(InputError):
    """One short series among many is passed over; alone, it is the user's mistake."""


def _run(
    template: ad_core.Detector, rows: SeriesRows, train_rows: int | None, saved: SeriesModel | None
) -> tuple[SeriesModel, Findings]:
    times = rows.time_numbers()
    members = dict(rows.by_series(times))
    longest = max(map(len, members.values()), default=0)
    if not longest:
        raise InputError("no row has both a usable time and a number; check the --time column")
    if train_rows is not None and train_rows > longest:
        whose = "the series" if rows.groups is None else "the longest series"
        raise InputError(f"--train-rows is {train_rows:,}, but {whose} has {longest:,} rows")

    scores = np.full(len(times), np.nan)
    fits, scored, short = {}, [], {}
    for done, (group, own) in enumerate(members.items()):
        fit = saved.fits.get(group) if saved else None
        values = rows.values[own]
        try:
            if fit is None:
                fit, steps, raw = _fit_one(template, times[own], values, rows, train_rows)
                lead = 0
            else:
                _check_spacing(fit.clock, times[own], group)
                steps, lead = fit.lay_out(times[own], values)
                raw = steps.per_row(fit.detector.anomaly_score)[lead:]
        except ValueError as error:  # how a detector refuses a parameter or a series
            if not isinstance(error, _TooShortError) and "too short" not in str(error):
                raise InputError(" ".join(str(error).split())) from error
            short[group] = error
            continue
        scores[own] = (raw - fit.zero) / fit.unit
        fits[group] = fit
        scored.append(ScoredSeries(group, own, steps, lead, fit.detector, fit.clock.cycles()))
        if len(members) > 1:
            ad_core.report_progress("series", done + 1, len(members))
    if not fits:
        where = "" if rows.groups is None else "every --by group is too short: "
        raise InputError(where + " ".join(str(next(iter(short.values()))).split()))

    threshold = saved.threshold if saved else _threshold(template, fits, scores)
    notes = _notes(scored, fits, times)
    skipped = {}
    timeless = np.flatnonzero(~np.isfinite(times) & (True if rows.judged is None else rows.judged))
    if len(timeless):
        skipped[NO_TIME] = timeless
        notes.append(
            f"did not judge {counted(len(timeless), 'row')} without a usable time, "
            f"first row {timeless[0] + 1:,}"
        )
    if short:
        skipped[TOO_SHORT] = np.concatenate([members[group] for group in short])
        notes.append(f"too short to judge: {listed([str(group) for group in short])}")
    if saved and (unseen := [str(group) for group in fits if group not in saved.fits]):
        notes.append(f"not in the model, so judged by their own rows alone: {listed(unseen)}")
    findings = Findings(scores, threshold, skipped, notes, scored)
    return SeriesModel(fits, threshold, rows.are_dates), findings


def _fit_one(
    template: ad_core.Detector,
    times: np.ndarray,
    values: np.ndarray,
    rows: SeriesRows,
    train_rows: int | None,
) -> tuple[FittedSeries, Steps, np.ndarray]:
    if len(times) < _FEWEST_ROWS:
        raise _TooShortError(
            f"found only {counted(len(times), 'row')} with a time and a number; it takes at "
            f"least {_FEWEST_ROWS} to tell what is usual"
        )
    clock = Clock.learn(_distinct(times), rows.are_dates)
    nothing, absent = np.zeros(values.shape[1]), np.isnan(values[:train_rows]).all(axis=0)
    if absent.any():
        values = np.where(absent, np.nan, values)
    steps = Steps.lay_out(times, values, clock, nothing)
    detector = clone(template)
    if train_rows is None or train_rows >= len(times):
        raw = steps.per_row(detector.fit(steps.series).anomaly_score, detector.train_scores_)
    else:
        # Laid out apart, so that no gap in the training rows is filled from the later ones.
        training = Steps.lay_out(times[:train_rows], values[:train_rows], clock, nothing)
        raw = steps.per_row(detector.fit(training.series).anomaly_score)

    zero, unit = 0.0, 1.0
    if rows.groups is not None:
        zero = float(np.median(detector.train_scores_))
        is_auto = isinstance(getattr(detector, "contamination", "auto"), str)
        cut = detector.threshold_ if is_auto else auto_threshold(detector.train_scores_)
        unit = max(cut - zero, 1e-9 * abs(zero)) or 1e-9
    context = getattr(detector, "context", None)
    kept = max(0, len(times) - context[0]) if context else len(times)
    last = times[kept:].copy(), values[kept:].copy()
    return FittedSeries(detector, clock, zero, unit, absent, *last), steps, raw


def _distinct(times: np.ndarray) -> np.ndarray:
    distinct: np.ndarray = times[np.diff(times, prepend=-np.inf) > 0]
    return distinct


def _check_spacing(clock: Clock, times: np.ndarray, group: str | None) -> None:
    step = usual_step(_distinct(times)) if len(times) >= 4 * _FEWEST_ROWS else None
    if step and clock.step and not 0.75 < step / clock.step < 1.5:
        whose = "the rows" if group is None else f"the rows of {quoted(group)}"
        raise InputError(
            f"{whose} are {step / clock.step:.3g} times as far apart in time as the model's; "
            "resample them, or fit a new model"
        )


def _threshold(
    template: ad_core.Detector, fits: dict[str | None, FittedSeries], scores: np.ndarray
) -> float:
    share = getattr(template, "contamination", "auto")
    if not isinstance(share, str):  # a share is of all the rows, not of the training steps
        return share_threshold(scores[~np.isnan(scores)], share)
    return fits[None].detector.threshold_ if None in fits else 1.0


def _notes(
    scored: list[ScoredSeries], fits: dict[str | None, FittedSeries], times: np.ndarray
) -> list[str]:
    tally: Counter[str] = Counter()
    for series in scored:
        strides = np.diff(series.steps.places[series.lead :])
        repeats = np.diff(times[series.rows]) == 0
        tally["unsorted"] += bool((np.diff(series.rows)[~repeats] < 0).any())
        tally["gaps"] += int(np.count_nonzero(strides > 1))
        absent = fits[series.group].absent
        tally["cells"] += int(np.isnan(series.steps.readings[series.lead :, ~absent]).sum())
        tally["absent"] += int(absent.any())
        tally["shared"] += int(np.count_nonzero(repeats & (strides == 0)))
        tally["queued"] += int(np.count_nonzero(repeats & (strides > 0)))
        tally["irregular"] += fits[series.group].clock.step is None
    remarks = {
        "unsorted": "the rows are not in time order: they were sorted for scoring only",
        "irregular": "the times are not evenly spaced: each row is taken as one step",
        "gaps": f"bridged {counted(tally['gaps'], 'gap')} in time",
        "cells": f"filled {counted(tally['cells'], 'missing value')} for scoring only",
        "absent": "a column with no value in a series' training rows is not judged in that series",
        "shared": f"{counted(tally['shared'], 'row')} with a repeated time: each reading is "
        "judged at that time",
        "queued": f"{counted(tally['queued'], 'row')} with a repeated time, taken as successive "
        "steps; if the file holds several series, name their column with --by",
    }
    return [remark for name, remark in remarks.items() if tally[name]]

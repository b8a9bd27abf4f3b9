"""One fitted detector for each series, and how to use them on a later file."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import polars as pl
from sklearn.base import clone

import ad_core
from ad_core.thresholds import share_threshold
from ad_table.errors import InputError
from ad_table.rows import NO_TIME, TOO_SHORT, skip_note
from ad_table.series.account import Account, check_longest, own_threshold
from ad_table.series.clock import Clock
from ad_table.series.findings import Findings, ScoredSeries
from ad_table.series.fitted import (
    FittedSeries,
    Fitter,
    Readings,
    TooShortError,
    refusals,
    stretches,
)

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

    def timeless(self, times: np.ndarray) -> np.ndarray:
        return np.flatnonzero(~np.isfinite(times) & (True if self.judged is None else self.judged))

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
        """Score a later file."""
        return _run(self.fitter_for(rows), rows, self)[1]

    def fitter_for(self, rows: SeriesRows) -> Fitter:
        """A series that the model has not seen is fitted on its own rows."""
        if (rows.groups is None) != (None in self.fits):
            raise InputError("the model and this file must both have a --by column, or neither")
        if rows.are_dates != self.are_dates:
            kind = "dates" if self.are_dates else "numbers"
            raise InputError(f"the model's times are {kind}, so this file's must be too")
        template = clone(self.detector)
        if "training" in template.get_params(deep=False):  # nobody vouches for those rows
            template.set_params(training="mixed")
        return Fitter(template, rows.are_dates, None)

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

    With ``train_rows``, each series is fitted on its earliest rows.
    """
    return _run(Fitter(detector, rows.are_dates, train_rows), rows, None)


def judge_series(
    fitter: Fitter, fit: FittedSeries | None, read: Readings
) -> tuple[FittedSeries, list[ScoredSeries], np.ndarray]:
    """Score a whole series with ``fit``, or with a new one. It may be a ``TooShortError``."""
    with refusals():
        if fit is None:
            fit, series, scores = fitter.fit_and_score(read)
            return fit, [series], scores
        cuts = stretches(len(read), read.values.shape[1], fit.detector)
        fit.check_spacing(read[cuts[0][0]])
        parts = [fit.lay_out(read[rows], own) for rows, own in cuts]
        return fit, parts, np.concatenate([fit.score(part) for part in parts])


def _run(
    fitter: Fitter, rows: SeriesRows, saved: SeriesModel | None
) -> tuple[SeriesModel, Findings]:
    times, is_grouped = rows.time_numbers(), rows.groups is not None
    members = dict(rows.by_series(times))
    check_longest(max(map(len, members.values()), default=0), fitter.train_rows, is_grouped)

    scores = np.full(len(times), np.nan)
    fits, scored, account = {}, [], Account()
    for done, (group, own) in enumerate(members.items()):
        fit = saved.fits.get(group) if saved else None
        read = Readings(group, own, times[own], rows.values[own])
        try:
            fits[group], parts, scores[own] = judge_series(fitter, fit, read)
        except TooShortError as error:
            account.short[group] = str(error)
            continue
        scored += parts
        for part in parts:
            account.tally.update(part.tally)
        if saved and fit is None:
            account.unseen.append(str(group))
        if len(members) > 1:
            ad_core.report_progress("series", done + 1, len(members))
    account.check_some_are_judged(len(members))

    share = getattr(fitter.template, "contamination", "auto")
    if saved:
        threshold = saved.threshold
    elif isinstance(share, str):
        threshold = own_threshold(scored[0].detector, is_grouped)
    else:  # a share is of all the rows, not of the training steps
        threshold = share_threshold(scores[~np.isnan(scores)], share)
    notes, skipped = account.notes(), {}
    if len(timeless := rows.timeless(times)):
        skipped[NO_TIME] = timeless
        notes.append(skip_note(NO_TIME, len(timeless), timeless[0] + 1))
    if account.short:
        skipped[TOO_SHORT] = np.concatenate([members[group] for group in account.short])
    findings = Findings(scores, threshold, skipped, notes, scored)
    return SeriesModel(fits, threshold, rows.are_dates), findings

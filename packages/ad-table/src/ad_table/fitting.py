"""Choose the training rows and the view of their columns, and fit."""

from dataclasses import replace

import numpy as np

import ad_core
from ad_table.columns.features import NumberFeature
from ad_table.encoding.encoder import Population, choose_view
from ad_table.errors import InputError
from ad_table.intake import Intake
from ad_table.model import Model, TableFit, fit_table
from ad_table.oddities import alone_notes, count_alone
from ad_table.outcomes import SeriesOutcome, TableOutcome, series_rows
from ad_table.rows import FEWEST_ROWS
from ad_table.series import fit_series
from ad_table.wording import counted, quoted


def fit_whole(
    detector: ad_core.Detector, intake: Intake, train_rows: int | None
) -> TableOutcome | SeriesOutcome:
    """Fit on an input that is in memory, and score it."""
    if detector.kind == "series":
        intake = intake.viewed_as(intake.cells)
        return SeriesOutcome.of(
            intake, *fit_series(detector, series_rows(intake), train_rows), train_rows
        )
    check_train_rows(train_rows, len(intake.judged), intake.table.name)
    drawn = np.arange(len(intake.judged)) < (train_rows or len(intake.judged))
    intake, training = choose_training(detector, intake, drawn, clean=train_rows is not None)
    outcome = fit_rows(detector, intake, training)
    _note_alone(intake, outcome.fit)
    _suggest_time(intake)
    return outcome


def score_whole(model: Model, intake: Intake) -> TableOutcome | SeriesOutcome:
    check_some_row_is_judged(int(intake.judged.sum()))
    if not isinstance(model.fit, TableFit):
        return SeriesOutcome.of(intake, model.fit, model.fit.score(series_rows(intake)))
    _note_alone(intake, model.fit)
    return TableOutcome(intake, model.fit, model.fit.score(intake.cells.take(intake.judged)))


def check_some_row_is_judged(count: int) -> None:
    if not count:
        raise InputError("no row has a value in any column that the model uses")


def check_train_rows(count: int | None, rows: int, name: str) -> None:
    if count is not None and count > rows:
        raise InputError(f"--train-rows is {count:,}, but {name} has {rows:,} rows")


def choose_training(
    detector: ad_core.Detector, intake: Intake, drawn: np.ndarray, clean: bool
) -> tuple[Intake, np.ndarray]:
    """The ``drawn`` rows, normal if ``clean``, and for a labelled detector the known ones."""
    training = intake.judged & drawn & ~(intake.known & clean)
    if clean and training.sum() < FEWEST_ROWS:
        raise InputError(
            f"--train-rows leaves {counted(int(training.sum()), 'usable row')} to learn from; "
            f"it takes at least {FEWEST_ROWS}"
        )
    if detector.kind == "labelled":
        training |= intake.judged & intake.known
    return with_view(_typical_of(intake, training) if clean else intake, training), training


def fit_rows(
    detector: ad_core.Detector,
    intake: Intake,
    training: np.ndarray,
    population: Population | None = None,
) -> TableOutcome:
    judged = intake.judged
    fit, scores = fit_table(
        detector, intake.cells.take(judged), training[judged], intake.known[judged], population
    )
    if not getattr(detector, "has_pattern_", True):
        intake.notes.append("the --known rows show no common pattern, so few rows are flagged")
    return TableOutcome(intake, fit, scores, training)


def _typical_of(intake: Intake, training: np.ndarray) -> Intake:
    """What a reason calls typical must be what the detector was shown."""
    features = []
    for feature, column in zip(intake.cells.schema.numbers, intake.cells.numbers.T, strict=True):
        present = column[training & ~np.isnan(column)]
        if not len(present):
            raise InputError(
                f"column {quoted(feature.name)} is empty in the --train-rows; "
                "train on more rows, or --ignore it"
            )
        typical = NumberFeature.learn(feature.name, feature.format, present)
        features.append(replace(typical, decimals=max(typical.decimals, feature.decimals)))
    return intake.viewed_as(intake.cells.with_numbers_as(features))


def with_view(intake: Intake, training: np.ndarray) -> Intake:
    cells = choose_view(intake.cells, training, intake.free_categories)
    if cells.schema.by and not intake.cells.schema.by:
        name = cells.schema.by[0]
        intake.notes.append(
            f"judged each row against others with its {quoted(name)}, which explains much of how "
            f"the numbers vary; --use {quoted(f'{name}=category', 200)} turns that off"
        )
    return intake.viewed_as(cells)


def _note_alone(intake: Intake, fit: TableFit) -> None:
    intake.notes.extend(alone_notes(count_alone(fit.encoder.context, intake.cells, intake.judged)))


def _suggest_time(intake: Intake) -> None:
    cells = intake.cells
    for date, seconds in zip(cells.schema.dates, cells.dates.T, strict=True):
        steps = np.diff(seconds[:1000])
        if (
            cells.schema.numbers
            and len(steps) >= 100
            and np.mean((steps == steps[0]) & (steps != 0)) > 0.9
        ):
            intake.notes.append(
                f"the rows were judged one by one; if they are a time series, "
                f"add --time {quoted(date.name, 200)}"
            )
            return


def check_rows(intake: Intake) -> None:
    judged, known = intake.judged, intake.known
    count = int(judged.sum())
    if count < FEWEST_ROWS:
        raise InputError(
            f"found only {counted(count, 'row')} with values; it takes at least {FEWEST_ROWS} "
            "to tell what is usual"
        )
    if known[judged].all():
        raise InputError("--known marks every row, which leaves none to judge")
    if known.any() and not known[judged].any():
        raise InputError("none of the --known rows has a value in any column used")

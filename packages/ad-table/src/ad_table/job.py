"""The whole job: read, survey the columns, fit or load, rank, explain, grade and write."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

import ad_core
from ad_core import report_progress
from ad_table.columns.features import NumberFeature
from ad_table.columns.labels import Labels
from ad_table.columns.roles import Names
from ad_table.columns.survey import ColumnUse
from ad_table.destinations import Destinations, FileName
from ad_table.detectors import choose_detector, refusals_of
from ad_table.encoding.encoder import choose_view
from ad_table.errors import InputError
from ad_table.files.reading import source_path
from ad_table.intake import Intake, read, take_in, take_in_for
from ad_table.model import Model, TableFit, fit_table, learn_encoder
from ad_table.outcomes import SeriesOutcome, TableOutcome, series_rows
from ad_table.result import Result
from ad_table.series import fit_series
from ad_table.storage.model_file import load_model
from ad_table.wording import counted, quoted

_FEWEST_ROWS = 5


def detect(
    frame_or_path: Any,
    *,
    output: FileName = None,
    detector: str | None = None,
    set: Mapping[str, Any] | None = None,
    contamination: float | str | None = None,
    id: str | None = None,
    ignore: Names = (),
    use: Names = (),
    by: Names = (),
    known: str | None = None,
    truth: str | None = None,
    time: str | None = None,
    train_rows: int | None = None,
    save: FileName = None,
    report: FileName = None,
    encoding: str = "utf-8",
    separator: str | None = None,
    header_line: int | None = None,
    sheet: str | None = None,
    decimal: str | None = None,
    date_order: str | None = None,
) -> Result:
    """Score every row of a file, a pandas frame or a polars frame.

    It finds rows whose numbers, categories or dates are rare or do not fit together. It sees
    nothing in ids and free text; ``Result.columns`` says how each column was used.

    The keywords are the options of ``ad detect``. A mistake in them or in the data raises
    ``InputError``.

    Parameters
    ----------
    output, save, report : where to write the rows with their verdicts, the model, and a web page.
    detector : a name from ``ad_core.list_detectors()``.
    set : parameters for the detector.
    contamination : the share of rows to flag. By default, whatever stands out.
    id : the column that names the rows.
    ignore : columns to leave out.
    use : ``"COL"`` to use a column that was left out, or ``"COL=number"``, ``"COL=category"``
        or ``"COL=date"`` to say how.
    by : columns that name a row's group, against which it is judged.
    known : ``"COL"`` or ``"COL=VALUE"``, which marks confirmed anomalies to learn from.
    truth : likewise, for labels that only grade the result.
    time : the column that makes the rows a time series.
    train_rows : fit on this many first rows, which are taken as normal.
    encoding, separator, header_line, sheet : how to read a file. Line 0 means no header.
    decimal, date_order : ``"point"`` or ``"comma"``, and ``"dmy"`` or ``"mdy"``, where the cells
        leave that in doubt.

    Examples
    --------
    >>> import polars as pl
    >>> amounts = [20 + i % 7 for i in range(50)] + [900]
    >>> detect(pl.DataFrame({"id": range(51), "amount": amounts})).suspects[0].reason
    'amount 900 is high (typically 20 to 26)'
    """
    destinations = Destinations.checked(output, save, report, source_path(frame_or_path))
    clean = train_rows is not None
    if clean and (not isinstance(train_rows, int | np.integer) or train_rows < _FEWEST_ROWS):
        raise InputError(
            f"--train-rows takes a whole number from {_FEWEST_ROWS} up, not {train_rows}"
        )
    name, settings, estimator = choose_detector(
        detector, set or {}, contamination, known=bool(known), timed=time is not None, clean=clean
    )
    table, spelling = read(
        frame_or_path, encoding, separator, header_line, sheet, decimal, date_order
    )
    destinations.check_fit(table)
    intake = take_in(
        table,
        spelling,
        id=id,
        ignore=ignore,
        use=use,
        by=by,
        known=known,
        truth=truth,
        time=time,
        for_series=estimator.kind == "series",
        keep_constants=clean,
    )
    _check_rows(intake)
    if known and estimator.kind != "labelled":
        intake.notes.append(
            f"{name} does not learn from the --known rows; they are only left unlisted"
        )

    report_progress("fitting", 0, 1)
    with refusals_of(name):
        outcome = _fit(estimator, intake, train_rows)
        intake = outcome.intake
        model = Model(
            name, settings, intake.cells.schema, intake.id_column, intake.time, outcome.fit
        )
        result = Result.of(model, outcome)
    destinations.write(result)
    return result


def score(
    model: str | os.PathLike[str],
    frame_or_path: Any,
    *,
    output: FileName = None,
    report: FileName = None,
    id: str | None = None,
    truth: str | None = None,
    allow: str | Iterable[str] = (),
    encoding: str = "utf-8",
    separator: str | None = None,
    header_line: int | None = None,
    sheet: str | None = None,
    decimal: str | None = None,
    date_order: str | None = None,
) -> Result:
    """Score a file or frame with the model file that ``detect(save=...)`` wrote.

    It works while the new rows are of the same kind as the training rows. After a general change,
    such as new prices, it flags the change: fit again.

    Columns are matched by name. ``allow`` names the types of another library, such as a PyOD
    model, that the file may build. The other keywords are those of ``detect``.
    """
    path = Path(model).expanduser()
    destinations = Destinations.checked(output, None, report, source_path(frame_or_path), path)
    saved = load_model(path, [allow] if isinstance(allow, str) else list(allow))
    table, spelling = read(
        frame_or_path, encoding, separator, header_line, sheet, decimal, date_order
    )
    destinations.check_fit(table)
    intake = take_in_for(saved, table, spelling, id, truth)
    if not intake.judged.any():
        raise InputError("no row has a value in any column that the model uses")
    with refusals_of(saved.detector_name):
        outcome: TableOutcome | SeriesOutcome
        if isinstance(saved.fit, TableFit):
            _note_borrowing(intake, saved.fit)
            scores = saved.fit.score(intake.cells.take(intake.judged))
            outcome = TableOutcome(intake, saved.fit, scores)
        else:
            outcome = SeriesOutcome.of(intake, saved.fit, saved.fit.score(series_rows(intake)))
        result = Result.of(saved, outcome)
    destinations.write(result)
    return result


@dataclass(frozen=True)
class Prepared:
    """``matrix`` has the ``judged`` rows, as ``detect`` would fit a detector on them."""

    matrix: np.ndarray
    judged: np.ndarray
    truth: Labels | None
    columns: list[ColumnUse]
    notes: list[str]


def prepare(
    frame_or_path: Any,
    *,
    id: str | None = None,
    ignore: Names = (),
    use: Names = (),
    by: Names = (),
    truth: str | None = None,
    **reading: Any,
) -> Prepared:
    """The first half of ``detect``, with the same keywords."""
    intake = take_in(
        *read(frame_or_path, **reading), id=id, ignore=ignore, use=use, by=by, truth=truth
    )
    _check_rows(intake)
    intake = _with_view(intake, intake.judged)
    encoder = learn_encoder(intake.cells, intake.judged, None)
    matrix = encoder.encode(intake.cells.take(intake.judged), np.random.default_rng(0))
    return Prepared(matrix, intake.judged, intake.truth, intake.survey.uses, intake.notes)


def _fit(
    detector: ad_core.Detector, intake: Intake, train_rows: int | None
) -> TableOutcome | SeriesOutcome:
    if detector.kind == "series":
        intake = intake.viewed_as(intake.cells)
        return SeriesOutcome.of(
            intake, *fit_series(detector, series_rows(intake), train_rows), train_rows
        )
    training = judged = intake.judged
    if train_rows is not None:
        training = _first_rows(intake, train_rows, with_known=detector.kind == "labelled")
        intake = _typical_of(intake, training)
    intake = _with_view(intake, training)
    fit, scores = fit_table(
        detector, intake.cells.take(judged), training[judged], intake.known[judged]
    )
    _note_borrowing(intake, fit)
    _suggest_time(intake)
    if not getattr(detector, "has_pattern_", True):
        intake.notes.append("the --known rows show no common pattern, so few rows are flagged")
    return TableOutcome(intake, fit, scores, training)


def _first_rows(intake: Intake, count: int, with_known: bool) -> np.ndarray:
    if count > len(intake.judged):
        raise InputError(
            f"--train-rows is {count:,}, but {intake.table.name} has {len(intake.judged):,} rows"
        )
    normal = intake.judged & ~intake.known & (np.arange(len(intake.judged)) < count)
    if normal.sum() < _FEWEST_ROWS:
        raise InputError(
            f"--train-rows leaves {counted(int(normal.sum()), 'usable row')} to learn from; "
            f"it takes at least {_FEWEST_ROWS}"
        )
    training: np.ndarray = normal | (intake.judged & intake.known & with_known)
    return training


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


def _with_view(intake: Intake, training: np.ndarray) -> Intake:
    cells = choose_view(intake.cells, training, intake.free_categories)
    if cells.schema.by and not intake.cells.schema.by:
        name = cells.schema.by[0]
        intake.notes.append(
            f"judged each row against others with its {quoted(name)}, which explains much of how "
            f"the numbers vary; --use {quoted(f'{name}=category', 200)} turns that off"
        )
    return intake.viewed_as(cells)


def _note_borrowing(intake: Intake, fit: TableFit) -> None:
    if context := fit.encoder.context:
        alone = int(np.count_nonzero(context.known(intake.cells.groups[intake.judged]) < 0))
        if alone:
            intake.notes.append(
                f"judged {counted(alone, 'row')} against the whole table: "
                "their group is too small, new or not given"
            )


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


def _check_rows(intake: Intake) -> None:
    judged, known = intake.judged, intake.known
    count = int(judged.sum())
    if count < _FEWEST_ROWS:
        raise InputError(
            f"found only {counted(count, 'row')} with values; it takes at least {_FEWEST_ROWS} "
            "to tell what is usual"
        )
    if known[judged].all():
        raise InputError("--known marks every row, which leaves none to judge")
    if known.any() and not known[judged].any():
        raise InputError("none of the --known rows has a value in any column used")

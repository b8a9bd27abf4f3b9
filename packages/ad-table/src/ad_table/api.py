"""``detect``, ``score`` and ``load``: check the options, run the pipeline, and write."""

import os
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from ad_core import report_progress
from ad_table._checks.cleared import Cleared
from ad_table._engine.detector_choice import choose_detector, refusals_of
from ad_table._engine.feedback import Feedback
from ad_table._engine.pipeline import fit_and_score, score_with
from ad_table._errors import InputError, check_count
from ad_table._io.atomic import together
from ad_table._io.destinations import Destinations, FileName
from ad_table._io.listing import Listing
from ad_table._io.opening import Batching, opened_input
from ad_table._io.options import TextOptions
from ad_table._io.places import Place, place_of
from ad_table._persist.model import Model
from ad_table._persist.model_file import load_model
from ad_table._schema.inference import ColumnOptions, infer
from ad_table._schema.roles import Names
from ad_table._schema.skipped_rows import FEWEST_ROWS
from ad_table._schema.survey import Spelling
from ad_table._series.fitted import SeriesModel
from ad_table.result import Result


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
    rules: str | Iterable[str] = (),
    known: str | None = None,
    truth: str | None = None,
    time: str | None = None,
    train_rows: int | None = None,
    feedback: Any = None,
    accept: str | Iterable[str] | None = None,
    save: FileName = None,
    report: FileName = None,
    findings: FileName = None,
    events: FileName = None,
    top: int | None = None,
    flagged_only: bool = False,
    scheduler: Any = None,
    batch_rows: int | None = None,
    sample_rows: int | None = None,
    encoding: str = "utf-8",
    separator: str | None = None,
    header_line: int | None = None,
    sheet: str | None = None,
    table: str | None = None,
    query: str | None = None,
    decimal: str | None = None,
    date_order: str | None = None,
) -> Result:
    """Score every row of a file, a folder, a glob, a database, a list of dicts, or a data frame.

    It finds rows whose numbers, categories or dates are rare or do not fit together, and broken
    rules, misspellings, odd formats, blanks, placeholders and duplicates. ``Result.columns`` says
    how the detector used each column.

    The keywords are the options of ``ad detect``. A mistake in them or in the data raises
    ``InputError``. The input and the outputs may be in an object store, as ``s3://BUCKET/KEY``.

    An input that is read in batches is fitted on a sample of at most 4 million cells, drawn from
    the ``train_rows`` if those are given. A group of over 100,000 rows is then measured on 100,000
    of its own, and a category of over 500,000 values is counted in the sample. A series is fitted
    whole up to 500,000 rows or a million cells, whatever ``sample_rows`` says.

    Parameters
    ----------
    output, save, report : where to write the rows with their verdicts, the model, and a web page.
        An output of ``"-"`` is CSV on standard output.
    findings, events : where to write ``Result.findings``, and a series' ``Result.events``.
    detector : a name from ``ad_core.list_detectors()``.
    set : parameters for the detector.
    contamination : the share of rows to flag, as 0.01 or ``"1%"``. By default, whatever stands out.
    id : the column that names the rows.
    ignore : columns to leave out.
    use : ``"COL"`` to use a column that was left out, or ``"COL=number"``, ``"COL=category"``
        or ``"COL=date"`` to say how.
    by : columns that name a row's group, against which it is judged.
    rules : SQL expressions that each row must keep, such as ``"total = net + tax"``.
    known : ``"COL"`` or ``"COL=VALUE"``, which marks confirmed anomalies to learn from.
    truth : likewise, for labels that only grade the result.
    time : the column that makes the rows a time series.
    train_rows : fit on this many first rows, which are taken as normal.
    feedback : a file or frame, or a list of them, with a ``verdict`` of yes or no for some rows.
    accept : problems that are not to be flagged, each as ``"KIND:COLUMN"`` or ``"KIND"``.
    top, flagged_only : write only this many of the highest rows, or only the flagged ones.
    scheduler : the address of a Dask scheduler, or a client, whose workers do the work.
    batch_rows : read about this many rows at a time. By default only a large input is batched.
    sample_rows : fit on this many random rows of an input that is read in batches.
    encoding, separator, header_line, sheet : how to read a file. Line 0 means no header.
    table, query : what to read of a ``postgresql://`` URL, or of an SQLite or DuckDB file.
    decimal, date_order : ``"point"`` or ``"comma"``, and ``"dmy"`` or ``"mdy"``, where the cells
        leave that in doubt.

    Examples
    --------
    >>> import polars as pl
    >>> amounts = [20 + i % 7 for i in range(50)] + [900]
    >>> detect(pl.DataFrame({"id": range(51), "amount": amounts})).suspects[0].reason
    'amount 900 is high (typically 20 to 26)'
    """
    listing, verdicts = Listing.of(frame_or_path), Feedback.of(feedback, accept)
    kept = verdicts.among(listing)
    destinations = Destinations.checked(
        kept, output, top, flagged_only, report, findings, events, save
    )
    clean = train_rows is not None
    if clean:
        check_count("--train-rows", train_rows, FEWEST_ROWS)
    choose = partial(
        choose_detector, detector, set or {}, contamination, timed=time is not None, clean=clean
    )
    name, settings, estimator = choose(known=bool(known or (detector and verdicts.sources)))
    if estimator.kind == "series":
        verdicts.refuse_for_series()
    destinations.check_kind(estimator.kind == "series")
    spelling = Spelling.checked(decimal, date_order)
    columns = ColumnOptions(spelling, id, ignore, use, by, known, truth, time)
    text = TextOptions(encoding, separator, header_line, sheet, table, query)
    batching = Batching(scheduler, batch_rows, sample_rows)
    opening = opened_input(frame_or_path, listing, text, batching)
    with opening as dataset, ExitStack() as refusals:
        destinations.check_fit(dataset.like, dataset.rows)
        review, notes = verdicts.review(
            dataset, lambda: infer(dataset, columns).id_column, Cleared()
        )
        if len(review.real):
            name, settings, estimator = choose(known=True)
        refusals.enter_context(refusals_of(name))
        columns = replace(columns, reviewed=review)
        sample = infer(dataset, columns, estimator.kind == "series", train_rows, sample_rows)
        sample.notes.extend(notes)
        if known and estimator.kind != "labelled":
            note = f"{name} does not learn from the --known rows; they are only left unlisted"
            sample.notes.append(note)
        declared = [rules] if isinstance(rules, str) else list(rules)
        scorer = fit_and_score(sample, estimator, train_rows, review, declared)
        return _written(Result(name, settings, scorer, kept), destinations)


def score(
    model: str | os.PathLike[str],
    frame_or_path: Any,
    *,
    allow: str | Iterable[str] = (),
    **options: Any,
) -> Result:
    """Score an input with a model file: ``load(model, allow).score(frame_or_path, **options)``."""
    return load(model, allow).score(frame_or_path, **options)


def load(path: str | os.PathLike[str], allow: str | Iterable[str] = ()) -> "SavedModel":
    """Open the model file that ``detect(save=...)`` wrote. No code in the file is run.

    ``allow`` names the types of another library, such as a PyOD model, that the file may build.
    """
    place = place_of(path)
    model = load_model(place, [allow] if isinstance(allow, str) else list(allow))
    return SavedModel(model, place.absolute())


@dataclass(frozen=True, repr=False)
class SavedModel:
    """What ``load`` returns. It can score any number of inputs."""

    _model: Model
    _path: Place | None

    def __repr__(self) -> str:
        return f"<SavedModel of {self._model.detector_name} from {self._path}>"

    @property
    def tells_drift(self) -> bool:
        """False for a model of a series, and for one that version 0.1.0 saved."""
        return self._model.profile is not None

    def score(
        self,
        frame_or_path: Any,
        *,
        output: FileName = None,
        report: FileName = None,
        findings: FileName = None,
        events: FileName = None,
        save: FileName = None,
        feedback: Any = None,
        accept: str | Iterable[str] | None = None,
        id: str | None = None,
        truth: str | None = None,
        top: int | None = None,
        flagged_only: bool = False,
        scheduler: Any = None,
        batch_rows: int | None = None,
        encoding: str = "utf-8",
        separator: str | None = None,
        header_line: int | None = None,
        sheet: str | None = None,
        table: str | None = None,
        query: str | None = None,
        decimal: str | None = None,
        date_order: str | None = None,
    ) -> Result:
        """Score whatever ``detect`` takes, with the same keywords. Columns are matched by name.

        It works while the new rows are of the same kind as the training rows. After a general
        change, such as new prices, it reports drift in ``Result.problems``: fit again. ``save``
        writes the model with what ``feedback`` and ``accept`` have cleared, and may name the
        model's own file.
        """
        model, listing = self._model, Listing.of(frame_or_path)
        verdicts = Feedback.of(feedback, accept)
        if isinstance(model.fit, SeriesModel):
            verdicts.refuse_for_series()
        kept = verdicts.among(listing)
        destinations = Destinations.checked(
            kept, output, top, flagged_only, report, findings, events, save, loaded_model=self._path
        )
        destinations.check_kind(isinstance(model.fit, SeriesModel))
        columns = ColumnOptions(Spelling.checked(decimal, date_order), id, truth=truth)
        text = TextOptions(encoding, separator, header_line, sheet, table, query)
        batching = Batching(scheduler, batch_rows)
        opening = opened_input(frame_or_path, listing, text, batching)
        with opening as dataset, refusals_of(model.detector_name):
            destinations.check_fit(dataset.like, dataset.rows)
            ids = dataset.like.matches(id or model.id_column or "\0")
            review, notes = verdicts.review(dataset, lambda: next(iter(ids), None), model.cleared)
            scorer = score_with(model, dataset, replace(columns, reviewed=review), review)
            scorer.notes += notes
            result = Result(model.detector_name, model.settings, scorer, kept, model)
            return _written(result, destinations)


def _written(result: Result, destinations: Destinations) -> Result:
    """If one of the files fails, none is replaced."""
    try:
        with together():
            if rows := destinations.output:
                name = f"{rows.path}{'/' * rows.is_folder}"
                result.write(name, top=rows.top, flagged_only=rows.flagged_only)
            if destinations.findings:
                result.write_findings(destinations.findings)
            if destinations.events:
                result.write_events(destinations.events)
            if destinations.report:
                result.write_report(destinations.report)
            if destinations.model:
                report_progress("saving the model", 0, 1)
                result.save(destinations.model)
    except OSError as error:
        name = error.filename2 or error.filename or "the output"
        raise InputError(f"cannot write {name}: {error.strerror or error}") from error
    return result

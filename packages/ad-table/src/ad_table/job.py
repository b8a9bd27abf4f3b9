"""The whole job: read, survey the columns, fit or load, rank, explain, grade and write."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ad_core import report_progress
from ad_table.batched.jobs import detect_in_batches, score_in_batches
from ad_table.batched.opening import Batching, opened_input
from ad_table.columns.roles import Names
from ad_table.columns.survey import Spelling
from ad_table.destinations import Destinations, FileName
from ad_table.detectors import choose_detector, refusals_of
from ad_table.errors import check_count
from ad_table.files.listing import Listing
from ad_table.files.options import TextOptions
from ad_table.fitting import check_rows, fit_whole, score_whole
from ad_table.in_memory import InMemoryResult
from ad_table.intake import Intake, take_in, take_in_for
from ad_table.model import Model
from ad_table.result import Result
from ad_table.rows import FEWEST_ROWS
from ad_table.storage.model_file import load_model
from ad_table.table import Table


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
    top: int | None = None,
    flagged_only: bool = False,
    scheduler: Any = None,
    batch_rows: int | None = None,
    sample_rows: int | None = None,
    encoding: str = "utf-8",
    separator: str | None = None,
    header_line: int | None = None,
    sheet: str | None = None,
    decimal: str | None = None,
    date_order: str | None = None,
) -> Result:
    """Score every row of a file, a folder, a glob, or a pandas, polars or Dask frame.

    It finds rows whose numbers, categories or dates are rare or do not fit together. It sees
    nothing in ids and free text; ``Result.columns`` says how each column was used.

    The keywords are the options of ``ad detect``. A mistake in them or in the data raises
    ``InputError``.

    Parameters
    ----------
    output, save, report : where to write the rows with their verdicts, the model, and a web page.
    detector : a name from ``ad_core.list_detectors()``.
    set : parameters for the detector.
    contamination : the share of rows to flag, as 0.01 or ``"1%"``. By default, whatever stands out.
    id : the column that names the rows.
    ignore : columns to leave out.
    use : ``"COL"`` to use a column that was left out, or ``"COL=number"``, ``"COL=category"``
        or ``"COL=date"`` to say how.
    by : columns that name a row's group, against which it is judged.
    known : ``"COL"`` or ``"COL=VALUE"``, which marks confirmed anomalies to learn from.
    truth : likewise, for labels that only grade the result.
    time : the column that makes the rows a time series.
    train_rows : fit on this many first rows, which are taken as normal.
    top, flagged_only : write only this many of the highest rows, or only the flagged ones.
    scheduler : the address of a Dask scheduler, or a client, whose workers do the work.
    batch_rows : read about this many rows at a time. By default only a large input is batched.
    sample_rows : fit on this many random rows of an input that is read in batches.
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
    listing = Listing.of(frame_or_path)
    destinations = Destinations.checked(listing, output, top, flagged_only, report, save)
    clean = train_rows is not None
    if clean:
        check_count("--train-rows", train_rows, FEWEST_ROWS)
    name, settings, estimator = choose_detector(
        detector, set or {}, contamination, known=bool(known), timed=time is not None, clean=clean
    )
    spelling = Spelling.checked(decimal, date_order)
    options = TextOptions(encoding, separator, header_line, sheet)
    batching = Batching(scheduler, batch_rows, sample_rows)

    def survey(table: Table) -> Intake:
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
            # What is constant in the training rows, or in a sample, need not be so elsewhere.
            keep_constants=clean or table.positions is not None,
        )
        check_rows(intake)
        if known and estimator.kind != "labelled":
            intake.notes.append(
                f"{name} does not learn from the --known rows; they are only left unlisted"
            )
        report_progress("fitting", 0, 1)
        return intake

    with opened_input(frame_or_path, listing, options, batching) as source, refusals_of(name):
        destinations.check_fit(source)
        result: Result
        if isinstance(source, Table):
            outcome = fit_whole(estimator, survey(source), train_rows)
            model = outcome.intake.model_of(name, settings, outcome.fit)
            result = InMemoryResult(model, outcome, listing)
        else:
            result = detect_in_batches(
                source, survey, (name, settings, estimator), known, truth, train_rows, sample_rows
            )
        destinations.write(result)
    return result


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
    path = Path(path).expanduser()
    model = load_model(path, [allow] if isinstance(allow, str) else list(allow))
    return SavedModel(model, path.absolute())


@dataclass(frozen=True, repr=False)
class SavedModel:
    """What ``load`` returns. It can score any number of inputs."""

    _model: Model
    _path: Path

    def __repr__(self) -> str:
        return f"<SavedModel of {self._model.detector_name} from {self._path}>"

    def score(
        self,
        frame_or_path: Any,
        *,
        output: FileName = None,
        report: FileName = None,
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
        decimal: str | None = None,
        date_order: str | None = None,
    ) -> Result:
        """Score whatever ``detect`` takes, with the same keywords. Columns are matched by name.

        It works while the new rows are of the same kind as the training rows. After a general
        change, such as new prices, it flags the change: fit again.
        """
        model, listing = self._model, Listing.of(frame_or_path)
        destinations = Destinations.checked(
            listing, output, top, flagged_only, report, loaded_model=self._path
        )
        spelling = Spelling.checked(decimal, date_order)
        options = TextOptions(encoding, separator, header_line, sheet)

        def survey(table: Table) -> Intake:
            return take_in_for(model, table, spelling, id, truth)

        with (
            opened_input(
                frame_or_path, listing, options, Batching(scheduler, batch_rows)
            ) as source,
            refusals_of(model.detector_name),
        ):
            destinations.check_fit(source)
            result: Result
            if isinstance(source, Table):
                result = InMemoryResult(model, score_whole(model, survey(source)), listing)
            else:
                result = score_in_batches(source, survey, model, truth)
            destinations.write(result)
        return result

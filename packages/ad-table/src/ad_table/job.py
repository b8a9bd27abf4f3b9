"""The whole job: read, survey the columns, fit, rank, explain, grade and write."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ad_core import report_progress
from ad_table.columns import roles
from ad_table.columns.labels import read_labels
from ad_table.columns.survey import survey
from ad_table.detectors import choose_detector
from ad_table.errors import InputError
from ad_table.files.delimited import TextOptions
from ad_table.files.reading import read_table, source_path
from ad_table.files.writing import check_destination
from ad_table.grading import check_gradable, grade
from ad_table.model import fit_model
from ad_table.result import Result
from ad_table.rows import rows_not_to_judge
from ad_table.verdicts import Ranking, build_verdicts, list_suspects
from ad_table.wording import counted

_TOP_ROWS = 10
_FEWEST_ROWS = 5
_DECIMAL_MARKS = {"point": ".", ".": ".", "comma": ",", ",": ",", None: None}
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t"}


def detect(
    frame_or_path: Any,
    *,
    output: str | os.PathLike[str] | None = None,
    detector: str | None = None,
    set: Mapping[str, Any] | None = None,
    contamination: float | str | None = None,
    ignore: str | Iterable[str] = (),
    use: str | Iterable[str] = (),
    known: str | None = None,
    truth: str | None = None,
    encoding: str = "utf-8",
    separator: str | None = None,
    decimal: str | None = None,
    header_line: int | None = None,
) -> Result:
    """Score every row of a CSV, TSV or Parquet file, a pandas frame or a polars frame.

    It finds rows whose numbers are extreme or do not fit together. It sees nothing in text,
    categories or dates; ``Result.columns`` says which columns were left out, and why.

    The keywords are the options of ``ad detect``. A mistake in them or in the data raises
    ``InputError``.

    Parameters
    ----------
    output : where to write the rows and their verdicts: .csv, .tsv or .parquet.
    detector : a name from ``ad_core.list_detectors()``.
    set : parameters for the detector.
    contamination : the share of rows to flag. By default, whatever stands out.
    ignore, use : columns to leave out, and columns to use although they look like ids.
    known : ``"COL"`` or ``"COL=VALUE"``, which marks confirmed anomalies to learn from.
    truth : likewise, for labels that only grade the result.
    encoding, separator, header_line : how to read a text file. Line 0 means no header.
    decimal : ``"point"`` or ``"comma"``, for numbers that are given as text.

    Examples
    --------
    >>> import polars as pl
    >>> amounts = [20 + i % 7 for i in range(50)] + [900]
    >>> detect(pl.DataFrame({"id": range(51), "amount": amounts})).suspects[0].reason
    'amount 900 is high (typically 20 to 26)'
    """
    if decimal not in _DECIMAL_MARKS:
        raise InputError(f"--decimal takes point or comma, not {decimal!r}")
    options = TextOptions(encoding, _SEPARATOR_NAMES.get(separator or "", separator), header_line)
    path = source_path(frame_or_path)
    if output is not None:
        check_destination(Path(output).expanduser(), path)
    name, settings, estimator = choose_detector(detector, set or {}, contamination, bool(known))

    report_progress("reading", 0, 1)
    table = read_table(frame_or_path, options)
    known_labels = None if known is None else read_labels(table, known, "--known")
    truth_labels = None if truth is None else read_labels(table, truth, "--truth")
    reserved = roles.reserve(
        table, roles.find_all(table, ignore, "--ignore"), known_labels, truth_labels
    )
    columns = survey(table, reserved, roles.find_all(table, use, "--use"), _DECIMAL_MARKS[decimal])
    roles.check_some_column_is_used(columns)

    notes = [*table.notes, *roles.column_notes(table, columns)]
    skipped = rows_not_to_judge(table.frame, columns.values, notes)
    judged = np.ones(table.frame.height, dtype=bool)
    for rows in skipped.values():
        judged[rows] = False
    is_known = np.zeros_like(judged) if known_labels is None else known_labels.anomalous
    _check_rows(judged, is_known)
    if truth_labels is not None:
        graded = truth_labels.labelled & ~is_known
        check_gradable(truth_labels.anomalous[graded], known_labels is not None)
    if known_labels is not None and estimator.kind != "labelled":
        notes.append(f"{name} does not learn from the --known rows; they are only left unlisted")

    report_progress("fitting", 0, 1)
    values = columns.values if judged.all() else columns.values[judged]
    try:
        model, scores = fit_model(estimator, columns.features, values, is_known[judged])
    except ValueError as error:  # how a detector refuses a parameter or a table
        raise InputError(f"{name}: {' '.join(str(error).split())}") from error

    ranking = Ranking.of(scores, judged, model.threshold)
    top_rows = ranking.order[~is_known[ranking.order]][:_TOP_ROWS]
    verdicts = build_verdicts(ranking, top_rows, skipped, model, columns, table.frame)
    marks = None
    if truth_labels is not None:
        marks = grade(truth_labels.anomalous[graded], ranking.scores[graded], ranking.flags[graded])
    id_column = next((column.name for column in columns.uses if column.role == "id"), None)
    result = Result(
        detector_name=name,
        settings=settings,
        grade=marks,
        verdicts=verdicts,
        known=is_known,
        suspects=list_suspects(verdicts, top_rows, table.frame[id_column] if id_column else None),
        columns=columns.uses,
        id_column=id_column,
        notes=notes,
        _model=model,
        _table=table,
        _decimal=columns.decimal,
    )
    if output is not None:
        report_progress("writing", 0, 1)
        result.write(output)
    return result


def _check_rows(judged: np.ndarray, known: np.ndarray) -> None:
    count = int(judged.sum())
    if count < _FEWEST_ROWS:
        raise InputError(
            f"found only {counted(count, 'row')} with numbers; it takes at least {_FEWEST_ROWS} "
            "to tell what is usual"
        )
    if known[judged].all():
        raise InputError("--known marks every row, which leaves none to judge")
    if known.any() and not known[judged].any():
        raise InputError("none of the --known rows has a number in any column used")

"""The first half of ``detect``: from an input to the matrix that a detector would be fitted on."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ad_table.batched.opening import Batching, opened_input
from ad_table.batched.sampling import draw, usual_sample_rows
from ad_table.columns.labels import LabelColumn, Labels
from ad_table.columns.survey import ColumnUse, Spelling
from ad_table.files.listing import Listing
from ad_table.files.options import TextOptions
from ad_table.fitting import check_rows, with_view
from ad_table.intake import take_in
from ad_table.model import learn_encoder
from ad_table.table import Table


@dataclass(frozen=True)
class Prepared:
    """``matrix`` has the ``judged`` rows of the input, or of a sample of its ``rows``."""

    matrix: np.ndarray
    judged: np.ndarray
    truth: Labels | None
    rows: int
    columns: list[ColumnUse]
    notes: list[str]


def prepare(
    frame_or_path: Any,
    *,
    truth: str | None = None,
    scheduler: Any = None,
    encoding: str = "utf-8",
    separator: str | None = None,
    header_line: int | None = None,
    sheet: str | None = None,
    decimal: str | None = None,
    date_order: str | None = None,
    **columns: Any,
) -> Prepared:
    """``columns`` are ``id``, ``ignore``, ``use`` and ``by``."""
    if unknown := columns.keys() - {"id", "ignore", "use", "by"}:
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    spelling, listing = Spelling.checked(decimal, date_order), Listing.of(frame_or_path)
    options = TextOptions(encoding, separator, header_line, sheet)
    with opened_input(frame_or_path, listing, options, Batching(scheduler)) as source:
        if isinstance(source, Table):
            table, rows = source, source.frame.height
        elif source.rows <= usual_sample_rows(source):
            table, rows = source.whole(), source.rows
        else:
            table, rows = source.take(draw(source.rows, usual_sample_rows(source))), source.rows
    intake = take_in(table, spelling, truth=truth, **columns)
    check_rows(intake)
    labels = intake.truth
    if table.frame.height < rows:
        intake.notes.append(f"used a random sample of {table.frame.height:,} rows")
        labels = None if truth is None else LabelColumn.find(table, truth, "--truth").read(table)
    intake = with_view(intake, intake.judged)
    encoder = learn_encoder(intake.cells, intake.judged, None)
    matrix = encoder.encode(intake.cells.take(intake.judged), np.random.default_rng(0))
    return Prepared(matrix, intake.judged, labels, rows, intake.survey.uses, intake.notes)

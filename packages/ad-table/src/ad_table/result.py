"""What a job found."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

import ad_core
from ad_table.columns.survey import ColumnUse
from ad_table.files.frames import extend_pandas
from ad_table.files.writing import check_destination, exact_names, write_table
from ad_table.grading import Grade
from ad_table.model import Model
from ad_table.table import Table

VERDICT_COLUMNS = ("anomaly_score", "anomaly_rank", "is_anomaly", "reason")


@dataclass(frozen=True)
class Suspect:
    """One of the top rows. ``row`` counts the data rows from 1; ``id`` is as given."""

    rank: int
    row: int
    id: str | None
    score: float
    flagged: bool
    reason: str


@dataclass(frozen=True)
class Result:
    """The verdict on every row, and an account of how it was reached.

    ``verdicts`` has the four result columns, one row per input row. ``suspects`` are the top
    rows that are not ``known``. ``columns`` says how each input column was used, and ``notes``
    tells of whatever was skipped, mended or renamed.
    """

    detector_name: str
    settings: dict[str, Any]
    grade: Grade | None
    verdicts: pl.DataFrame = field(repr=False)
    known: np.ndarray = field(repr=False)
    suspects: list[Suspect] = field(repr=False)
    columns: list[ColumnUse] = field(repr=False)
    id_column: str | None = field(repr=False)
    notes: list[str]
    _model: Model = field(repr=False)
    _table: Table = field(repr=False)
    _decimal: str = field(repr=False)

    @property
    def detector(self) -> ad_core.Detector:
        """The fitted detector. Its columns are the used ones, in the input's order."""
        return self._model.detector

    @property
    def threshold(self) -> float:
        return self._model.threshold

    @property
    def scores(self) -> np.ndarray:
        return self.verdicts.get_column("anomaly_score").to_numpy()

    @property
    def flags(self) -> np.ndarray:
        return self.verdicts.get_column("is_anomaly").to_numpy()

    @property
    def frame(self) -> Any:
        """The input's rows, then the verdicts: pandas for a pandas input, otherwise polars."""
        joined, theirs = self._joined(), self._table.pandas_frame
        if theirs is None:
            return joined.frame.rename(exact_names(joined))
        return extend_pandas(theirs, joined.header[: -self.verdicts.width], self.verdicts)

    def write(self, path: str | os.PathLike[str]) -> None:
        """Write the rows and verdicts as .csv, .tsv or .parquet: atomically, never on the input."""
        path = Path(path).expanduser()
        check_destination(path, self._table.path)
        all_numbers = {use.name for use in self.columns if use.used and not use.strays}
        write_table(self._joined(), path, self._decimal, all_numbers)

    def _joined(self) -> Table:
        table, renamed = self._table, names_to_free(self._table)
        header = [
            renamed.get(name, given)
            for name, given in zip(table.frame.columns, table.header, strict=True)
        ]
        frame = table.frame.rename(renamed).hstack(self.verdicts)
        return Table(frame, [*header, *VERDICT_COLUMNS], table.dialect)


def names_to_free(table: Table) -> dict[str, str]:
    """New names for the input columns that are called like ours."""
    renamed = {}
    for name, given in zip(table.frame.columns, table.header, strict=True):
        if given.strip() in VERDICT_COLUMNS:
            new = f"input_{name}"
            while new in table.frame.columns:
                new = f"input_{new}"
            renamed[name] = new
    return renamed

"""What a job found."""

import os
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

import ad_core
from ad_table.columns.labels import Labels
from ad_table.columns.survey import ColumnUse
from ad_table.files.frames import extend_pandas
from ad_table.files.pages import write_page
from ad_table.files.writing import check_destination, exact_names, write_table
from ad_table.grading import Grade, grade
from ad_table.model import Model
from ad_table.outcomes import Event, SeriesOutcome, TableOutcome, Timeline
from ad_table.storage.model_file import save_model
from ad_table.table import Table
from ad_table.verdicts import (
    VERDICT_COLUMNS,
    Ranking,
    Suspect,
    build_verdicts,
    list_suspects,
    names_to_free,
)

_LISTED_ROWS = 10
# An explanation can cost many scorings, so only these and the flagged rows get one.
_EXPLAINED_ROWS = 100


@dataclass(frozen=True)
class Result:
    """The verdict on every row, and an account of how it was reached.

    ``verdicts`` has the four result columns, one row per input row. ``suspects`` are the top
    rows that are not ``known``. ``columns`` says how each input column was used, and ``notes``
    tells of whatever was skipped, mended or renamed. ``truth`` has the labels that were graded.
    """

    detector_name: str
    settings: dict[str, Any]
    grade: Grade | None
    notes: list[str]
    verdicts: pl.DataFrame = field(repr=False)
    judged: np.ndarray = field(repr=False)
    known: np.ndarray = field(repr=False)
    truth: Labels | None = field(repr=False)
    suspects: list[Suspect] = field(repr=False)
    columns: list[ColumnUse] = field(repr=False)
    id_column: str | None = field(repr=False)
    _model: Model = field(repr=False)
    _outcome: TableOutcome | SeriesOutcome = field(repr=False)

    @classmethod
    def of(cls, model: Model, outcome: TableOutcome | SeriesOutcome) -> "Result":
        intake, frame, truth = outcome.intake, outcome.intake.table.frame, outcome.intake.truth
        ranking = Ranking.of(outcome.scores, intake.judged, outcome.threshold)
        top = ranking.order[~intake.known[ranking.order]][:_EXPLAINED_ROWS]
        # In a small table, the hundredth row is no suspect.
        top = top[: max(_LISTED_ROWS, len(ranking.order) // 10)]
        explained = np.union1d(np.flatnonzero(ranking.flags), top)
        texts = dict(zip(explained.tolist(), outcome.reasons(explained), strict=True))
        for reason, rows in intake.skipped.items():
            texts |= dict.fromkeys(rows.tolist(), reason)
        verdicts = build_verdicts(ranking, texts, frame, intake.survey.strays)
        marks = None
        if truth is not None:
            graded = truth.labelled
            marks = grade(truth.anomalous[graded], ranking.scores[graded], ranking.flags[graded])
        ids = frame[intake.id_column] if intake.id_column else None
        return cls(
            detector_name=model.detector_name,
            settings=model.settings,
            grade=marks,
            notes=intake.notes,
            verdicts=verdicts,
            judged=intake.judged,
            known=intake.known,
            truth=truth,
            suspects=list_suspects(verdicts, top[:_LISTED_ROWS], ids),
            columns=intake.survey.uses,
            id_column=intake.id_column,
            _model=model,
            _outcome=outcome,
        )

    @property
    def source(self) -> str:
        """The input's name, for people."""
        return self._table.name

    @property
    def by(self) -> list[str]:
        """The columns that name a row's group, whether they were asked for or found."""
        return [use.name for use in self.columns if use.role == "group"]

    @property
    def detector(self) -> ad_core.Detector:
        """The fitted detector; it takes the rows of ``matrix``. Of several series, the first's."""
        return self._outcome.fit.detector

    @property
    def threshold(self) -> float:
        return self._outcome.threshold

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

    @property
    def series(self) -> Timeline | None:
        """The rows in time order, or None for a table."""
        return self._outcome.timeline if isinstance(self._outcome, SeriesOutcome) else None

    @property
    def events(self) -> list[Event]:
        """The runs of flagged steps in a series, the highest first. A table has none."""
        return self.series.events if self.series else []

    def cells(self, rows: np.ndarray) -> pl.DataFrame:
        """The input's rows at these positions, as given."""
        return self._table.frame[rows]

    def numbers(self, rows: np.ndarray) -> dict[str, np.ndarray]:
        """Those rows' used numbers and dates (as seconds since 1970), with NaN for gaps."""
        cells = self._outcome.intake.cells.take(rows)
        numbers = zip(cells.schema.given_numbers, cells.numbers.T, strict=False)
        dates = zip(cells.schema.dates, cells.dates.T, strict=True)
        return {f.name: column for f, column in numbers} | {f.name: column for f, column in dates}

    def matrix(self, rows: np.ndarray) -> np.ndarray:
        """What the detector sees of the judged rows at these positions."""
        return self._outcome.matrix(rows)

    def parts(self, rows: np.ndarray) -> dict[str, np.ndarray]:
        """Each used column's part in the scores of the judged rows at these positions."""
        return self._outcome.parts(rows)

    def write(self, path: str | os.PathLike[str]) -> None:
        """Write the rows and verdicts, in the format of the path's ending.

        Like ``save`` and ``write_report``, it writes atomically and never over the input.
        """
        path = Path(path).expanduser()
        check_destination(path, self._table.path)
        all_numbers = {use.name for use in self.columns if use.role == "number" and not use.strays}
        write_table(self._joined(), path, self._outcome.intake.survey.decimal, all_numbers)

    def write_report(self, path: str | os.PathLike[str]) -> None:
        """Write a web page about the result. It needs ad-cli."""
        write_page(self, Path(path).expanduser(), self._table.path)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model, for ``ad_table.score``."""
        path = Path(path).expanduser()
        check_destination(path, self._table.path, None)
        save_model(replace(self._model, fit=self._outcome.lasting_fit()), path)

    @property
    def _table(self) -> Table:
        return self._outcome.intake.table

    def _joined(self) -> Table:
        table, renamed = self._table, names_to_free(self._table)
        header = [
            renamed.get(name, given)
            for name, given in zip(table.frame.columns, table.header, strict=True)
        ]
        frame = table.frame.rename(renamed).hstack(self.verdicts)
        return Table(frame, [*header, *VERDICT_COLUMNS], table.dialect)

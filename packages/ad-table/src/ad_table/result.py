"""What a job found. ``in_memory`` and ``batched.result`` hold the rows in their own ways."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

import ad_core
from ad_table.columns.survey import ColumnUse
from ad_table.detectors import refusals_of
from ad_table.files.frames import extend_pandas
from ad_table.files.listing import Listing
from ad_table.files.pages import write_page
from ad_table.files.places import Output, check_destination
from ad_table.files.writing import Writer, check_fits, exact_names
from ad_table.grading import Grade, grade
from ad_table.intake import Intake
from ad_table.model import Model
from ad_table.outcomes import Event, Outcome, Timeline, reasons_by_row
from ad_table.storage.model_file import save_model
from ad_table.table import Table
from ad_table.verdicts import VERDICT_COLUMNS, Standing

_LISTED_ROWS = 10
_EXPLAINED_ROWS = 100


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
class Counts:
    """Of the whole input. ``flagged`` leaves out the ``known`` anomalies."""

    rows: int
    judged: int
    known: int
    flagged: int


class Result(ABC):
    """The verdict on every row, and an account of how it was reached.

    For an input that was read in batches, ``frame``, ``verdicts``, ``scores``, ``flags``,
    ``judged`` and ``known`` load every row into memory when they are asked for. Nothing else does.

    Attributes
    ----------
    detector_name, settings : the detector, and the parameters that were given for it.
    threshold : a row that scores above it is flagged.
    columns : how each input column was used.
    id_column : the column that names the rows, if there is one.
    source : the input's name, for people.
    notes : whatever was skipped, mended or renamed.
    sampled : how many rows the detector was fitted on, if they were a sample, or else None.
    """

    def __init__(self, model: Model, intake: Intake, threshold: float, source: Listing) -> None:
        self.detector_name, self.settings = model.detector_name, model.settings
        self.threshold = threshold
        self.columns: list[ColumnUse] = intake.survey.uses
        self.id_column, self.source, self.notes = intake.id_column, intake.table.name, intake.notes
        self.sampled: int | None = None
        self._model, self._listing, self._decimal = model, source.absolute(), intake.survey.decimal
        self._like = intake.table

    def __repr__(self) -> str:
        return f"<Result of {self.detector_name} on {self.source}: {self.counts}>"

    @abstractmethod
    def batches(self) -> Iterator[Standing]:
        """Every row's score, rank and flag, in the input's order, a bounded run at a time."""

    @property
    @abstractmethod
    def detector(self) -> ad_core.Detector:
        """The fitted detector; it takes the rows of ``matrix``. Of several series, the first's."""

    @property
    @abstractmethod
    def verdicts(self) -> pl.DataFrame:
        """The four result columns, with one row per input row."""

    @property
    @abstractmethod
    def series(self) -> Timeline | None:
        """The rows in time order, or None for a table."""

    @property
    @abstractmethod
    def events(self) -> list[Event]:
        """The runs of flagged steps in a series, the highest first. A table has none."""

    @abstractmethod
    def flags_by_group(self) -> pl.DataFrame:
        """For each group, in order of appearance: its values in ``by``, its rows and its flags."""

    @abstractmethod
    def _outcome_at(self, rows: np.ndarray) -> tuple[Outcome, np.ndarray]:
        """An outcome that has these rows of the input, and where it has them."""

    @abstractmethod
    def _all_rows(self) -> Table:
        """With their verdicts."""

    @abstractmethod
    def _write(self, output: Output, writer: Writer) -> None: ...

    @abstractmethod
    def _lasting_model(self) -> Model: ...

    @cached_property
    def counts(self) -> Counts:
        """How many rows there are, and how many are judged, known and flagged."""
        each = [
            (len(b.flags), b.judged.sum(), b.known.sum(), (b.flags & ~b.known).sum())
            for b in self.batches()
        ]
        return Counts(*np.sum(each, axis=0).tolist())

    @cached_property
    def grade(self) -> Grade | None:
        """Against ``truth``, if that was given."""
        if next(self.batches()).truth is None:
            return None
        return grade(
            lambda: (
                (b.truth.anomalous[rows], b.scores[rows], b.flags[rows])
                for b in self.batches()
                if b.truth is not None
                for rows in [b.truth.labelled]
            )
        )

    @cached_property
    def suspects(self) -> list[Suspect]:
        """The top ten."""
        return self.top(_LISTED_ROWS)

    def top(self, count: int) -> list[Suspect]:
        """The highest-ranking rows that are not known anomalies."""
        leaders = self._leaders(count)
        outcome, rows = self._outcome_at(leaders["position"].to_numpy())
        wanted = np.zeros(len(outcome.intake.judged), dtype=bool)
        wanted[rows] = True
        with refusals_of(self.detector_name):
            reasons = reasons_by_row(outcome, wanted, wanted)
        ids = outcome.intake.table.frame[self.id_column] if self.id_column else None
        suspects = []
        for row, (position, rank, score, flagged) in zip(
            rows.tolist(), leaders.rows(), strict=True
        ):
            label = None if ids is None or ids[row] is None else str(ids[row])
            suspects.append(Suspect(rank, position + 1, label, score, flagged, reasons[row]))
        return suspects

    def _leaders(self, count: int) -> pl.DataFrame:
        parts, last_rank = [], count + self.counts.known
        for b in self.batches():
            rows = np.flatnonzero((b.ranks <= last_rank) & b.judged & ~b.known)
            columns = {"rank": b.ranks[rows], "score": b.scores[rows], "flagged": b.flags[rows]}
            parts.append(pl.DataFrame({"position": b.start + rows, **columns}))
        return pl.concat(parts).sort("rank").head(count)

    def _last_explained_rank(self, output: Output | None) -> int:
        # In a small table, the hundredth row is no suspect.
        count = min(max(_LISTED_ROWS, self.counts.judged // 10), _EXPLAINED_ROWS)
        return max([*self._leaders(count)["rank"], (output and output.top) or 0])

    @property
    def by(self) -> list[str]:
        """The columns that name a row's group, whether they were asked for or found."""
        return [use.name for use in self.columns if use.role == "group"]

    @cached_property
    def scores(self) -> np.ndarray:
        """One for each input row."""
        return np.concatenate([batch.scores for batch in self.batches()])

    @cached_property
    def flags(self) -> np.ndarray:
        """Whether each row is flagged."""
        return np.concatenate([batch.flags for batch in self.batches()])

    @cached_property
    def judged(self) -> np.ndarray:
        """False for a row that was passed over, such as an empty one."""
        return np.concatenate([batch.judged for batch in self.batches()])

    @cached_property
    def known(self) -> np.ndarray:
        """Whether each row was given as a known anomaly."""
        return np.concatenate([batch.known for batch in self.batches()])

    @property
    def frame(self) -> Any:
        """The input's rows, then the verdicts: pandas or Dask for such an input, else polars."""
        joined, theirs = self._all_rows().as_given(), self._like.pandas_frame
        if theirs is None:
            return joined.frame.rename(exact_names(joined))
        return extend_pandas(theirs, joined, len(VERDICT_COLUMNS))

    def cells(self, rows: np.ndarray) -> pl.DataFrame:
        """The input's rows at these positions, as given."""
        outcome, rows = self._outcome_at(rows)
        return outcome.intake.table.frame[rows]

    def numbers(self, rows: np.ndarray) -> dict[str, np.ndarray]:
        """Those rows' used numbers and dates (as seconds since 1970), with NaN for gaps."""
        outcome, rows = self._outcome_at(rows)
        cells = outcome.intake.cells.take(rows)
        numbers = zip(cells.schema.given_numbers, cells.numbers.T, strict=False)
        dates = zip(cells.schema.dates, cells.dates.T, strict=True)
        return {f.name: column for f, column in numbers} | {f.name: column for f, column in dates}

    def matrix(self, rows: np.ndarray) -> np.ndarray:
        """What the detector sees of the judged rows at these positions."""
        outcome, rows = self._outcome_at(rows)
        return outcome.matrix(rows)

    def parts(self, rows: np.ndarray) -> dict[str, np.ndarray]:
        """Each used column's part in the scores of the judged rows at these positions."""
        outcome, rows = self._outcome_at(rows)
        return outcome.parts(rows)

    def write(
        self, path: str | os.PathLike[str], *, top: int | None = None, flagged_only: bool = False
    ) -> None:
        """Write the rows and verdicts, in the format of the path's ending, or as a folder.

        Like ``save`` and ``write_report``, it writes atomically and never over the input.
        """
        output = Output.checked(path, self._listing, top, flagged_only)
        check_fits(output, self._like, sum(int(b.chosen_for(output).sum()) for b in self.batches()))
        all_numbers = {use.name for use in self.columns if use.role == "number" and not use.strays}
        with refusals_of(self.detector_name):
            self._write(output, Writer(output.ending, self._decimal, all_numbers))

    def write_report(self, path: str | os.PathLike[str]) -> None:
        """Write a web page about the result. It needs ad-cli."""
        write_page(self, Path(path).expanduser(), self._listing)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model, for ``ad_table.score``."""
        path = Path(path).expanduser()
        check_destination(path, self._listing, None)
        save_model(self._lasting_model(), path)


def count_by_group(frame: pl.DataFrame, by: list[str], flags: np.ndarray) -> pl.DataFrame:
    keys = {f"key {at}": frame.get_column(name) for at, name in enumerate(by)}
    groups = pl.DataFrame({**keys, "flagged": flags}).group_by(list(keys), maintain_order=True)
    return groups.agg(rows=pl.len().cast(pl.Int64), flagged=pl.sum("flagged").cast(pl.Int64))

"""What a job found."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

import ad_core
from ad_table._checks.findings import COUNTS, examples_of, strongest_rows
from ad_table._engine import writing
from ad_table._engine.detector_choice import refusals_of
from ad_table._engine.findings_table import findings_by_partition
from ad_table._engine.grading import Grade, grade
from ad_table._engine.score_store import Standing
from ad_table._engine.scorer import Scorer
from ad_table._engine.series_scorer import SeriesScorer
from ad_table._io.fingerprints import row_fingerprints
from ad_table._io.frames import extend_pandas, is_dask
from ad_table._io.listing import Listing
from ad_table._io.notebook import notebook_html
from ad_table._io.output_paths import MODEL, Output, check_file
from ad_table._io.places import Name, place_of
from ad_table._io.report_file import write_page
from ad_table._io.result_columns import RESULT_COLUMNS
from ad_table._io.side_tables import EVENTS, FINDINGS
from ad_table._io.table import Table
from ad_table._io.writing import Writer, check_fits, exact_names
from ad_table._persist.model import Model
from ad_table._persist.model_file import save_model
from ad_table._schema.partition import Partition
from ad_table._schema.survey import ColumnUse
from ad_table._series.events import Event, events_frame
from ad_table._series.timeline import Timeline

_OUTLINE_SLICES = 1_000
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


class Result:
    """The verdict on every row, and an account of how it was reached.

    For an input that was read in batches, ``frame``, ``verdicts``, ``scores``, ``flags``,
    ``judged`` and ``known`` load every row into memory when they are asked for, and ``findings``
    loads every finding. Nothing else does.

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

    def __init__(
        self,
        detector_name: str,
        settings: dict[str, Any],
        scorer: Scorer,
        source: Listing,
        loaded: Model | None = None,
    ) -> None:
        self.detector_name, self.settings = detector_name, settings
        self.threshold: float = scorer.threshold
        self.columns: list[ColumnUse] = scorer.columns
        self.id_column, self.source = scorer.id_column, scorer.dataset.like.name
        self.notes, self.sampled = scorer.notes, scorer.sampled
        self._scorer, self._dataset, self._loaded = scorer, scorer.dataset, loaded
        self._listing = source.absolute()
        self._fetched: Partition | None = None

    def __repr__(self) -> str:
        return f"<Result of {self.detector_name} on {self.source}: {self.counts}>"

    def _repr_html_(self) -> str:
        """A notebook shows the problems and the top rows."""
        counts = self.counts
        headline = f"{self.source}: {counts.flagged:,} of {counts.rows:,} rows flagged"
        return notebook_html(headline, self.problems, self.suspects, self.notes)

    def batches(self) -> Iterator[Standing]:
        """Every row's score, rank and flag, in the input's order, a bounded run at a time."""
        return self._scorer.standings()

    @property
    def detector(self) -> ad_core.Detector:
        """The fitted detector; it takes the rows of ``matrix``. Of several series, the first's."""
        return self._scorer.detector

    @cached_property
    def verdicts(self) -> pl.DataFrame:
        """The four result columns, with one row per input row."""
        with refusals_of(self.detector_name):
            each = writing.results(self._scorer, self._last_explained_rank(None), None)
            return pl.concat(own.columns() for own in each)

    @cached_property
    def findings(self) -> pl.DataFrame:
        """A line for each suspect cell, with weaker ones that earn no flag; in the rows' order.

        Its columns are row (from 1), column (null for a whole row), kind, value (as given),
        expected (the likely right value, or the usual range), score (above 1 earns a flag), flagged
        and message. The known anomalies are left out. A cell has one line, for its strongest
        finding, and the detector's findings are listed for flagged rows only.
        """
        with refusals_of(self.detector_name):
            return pl.concat(findings_by_partition(self._scorer))

    @cached_property
    def problems(self) -> pl.DataFrame:
        """The flagged findings by kind and column, over every row, the most serious first.

        Its columns are kind, column, rows, and the score and message (example) of the strongest.
        A saved model puts drift first. There, rows estimates how many would have to change back.
        """
        first = self.examples.unique(["kind", "column"], keep="first", maintain_order=True)
        return first.select("kind", "column", "rows", "score", example="message")

    @cached_property
    def examples(self) -> pl.DataFrame:
        """Up to three different findings for each of the ``problems``, in their order.

        Its columns are kind, column, rows (of the problem), row, expected, score and message.
        Drift has no row.
        """
        with refusals_of(self.detector_name):
            each = self._scorer.findings(self._scorer.flagged())
            found = examples_of(findings.filter(COUNTS) for findings in each)
        row = (pl.col("position") + 1).alias("row")
        found = found.select("kind", "column", "rows", row, "expected", "score", "message")
        return found if self._scorer.drift is None else pl.concat([self._scorer.drift, found])

    @property
    def has_drifted(self) -> bool | None:
        """Whether ``problems`` has any of kind ``drift``. None unless a saved model could tell."""
        return None if self._scorer.drift is None else not self._scorer.drift.is_empty()

    def problem_rows(self, count: int) -> pl.DataFrame:
        """Kind, column, row and message of up to ``count`` findings a problem, strongest first."""
        with refusals_of(self.detector_name):
            each = self._scorer.findings(self._scorer.flagged())
            found = strongest_rows((findings.filter(COUNTS) for findings in each), count)
        return found.select("kind", "column", row=pl.col("position") + 1, message="message")

    def findings_of(self, rows: np.ndarray) -> pl.DataFrame:
        """The same columns, for all the findings of the judged rows at these positions."""
        with refusals_of(self.detector_name):
            found = pl.concat(self._scorer.findings(np.unique(rows)))
        return found.select("kind", "column", row=pl.col("position") + 1, message="message")

    @cached_property
    def series(self) -> Timeline | None:
        """The rows in time order, or None for a table."""
        slices = np.linspace(0, self.counts.rows, _OUTLINE_SLICES, endpoint=False).astype(int)
        return self.outline(lambda spans: np.r_[slices, [span.start for span in spans.values()]])

    def outline(self, edges: Callable[[dict[str | None, range]], np.ndarray]) -> Timeline | None:
        """``series``, but if it is thinned, in slices that begin at the places ``edges(spans)``."""
        scorer = self._scorer
        return scorer.timeline(edges(scorer.spans)) if isinstance(scorer, SeriesScorer) else None

    @property
    def events(self) -> list[Event]:
        """A series' runs of flagged steps, and its outages, the highest first. A table has none."""
        return self._scorer.events() if isinstance(self._scorer, SeriesScorer) else []

    def flags_by_group(self) -> pl.DataFrame:
        """For each group, in order of appearance: its values in ``by``, its rows and its flags."""
        flags = (batch.flags for batch in self.batches())
        parts = self._dataset.map(_count_by_group, "counting groups", self.by, each=flags)
        keys, total = pl.exclude("rows", "flagged"), next(parts)
        for part in parts:
            total = pl.concat([total, part]).group_by(keys, maintain_order=True).sum()
        return total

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

    def top(self, count: int, also: Sequence[int] = ()) -> list[Suspect]:
        """The highest-ranking rows that are not known anomalies, then those at ``also``."""
        leaders = self._leaders(count, also)
        positions = leaders["position"].to_numpy()
        with refusals_of(self.detector_name):
            each = self._scorer.reasons(np.sort(positions))
            reasons = {row: own[row] for own in each for row in own.keys() & positions.tolist()}
        ids = self.cells(positions)[self.id_column] if self.id_column else [None] * len(positions)
        return [
            Suspect(rank, row + 1, None if id is None else str(id), score, flagged, reasons[row])
            for (row, rank, score, flagged), id in zip(leaders.rows(), ids, strict=True)
        ]

    def _leaders(self, count: int, also: Sequence[int] = ()) -> pl.DataFrame:
        parts, last_rank = [], count + self.counts.known
        for b in self.batches():
            wanted = b.ranks <= last_rank
            wanted[[at - b.start for at in also if 0 <= at - b.start < len(wanted)]] = True
            rows = np.flatnonzero(wanted & b.judged & ~b.known)
            columns = {"rank": b.ranks[rows], "score": b.scores[rows], "flagged": b.flags[rows]}
            parts.append(pl.DataFrame({"position": b.start + rows, **columns}))
        is_asked_for = pl.col("position").is_in(list(also))
        return pl.concat(parts).sort("rank").filter((pl.int_range(pl.len()) < count) | is_asked_for)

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
        theirs, last_rank = self._dataset.frame, self._last_explained_rank(None)
        with refusals_of(self.detector_name):
            if is_dask(theirs):
                return writing.dask_frame(self._scorer, last_rank)
            each = writing.results(self._scorer, last_rank, None)
            tables = list(self._dataset.map(writing.finished_rows, "reading", each=each))
        joined = replace(tables[0], frame=pl.concat(table.frame for table in tables)).as_given()
        if theirs is None:
            return joined.frame.rename(exact_names(joined))
        return extend_pandas(theirs, joined, len(RESULT_COLUMNS))

    def cells(self, rows: np.ndarray) -> pl.DataFrame:
        """The input's rows at these positions, as given."""
        return self._at(rows).table.frame

    def fingerprints(self, rows: np.ndarray) -> list[str]:
        """For a file of verdicts: a short text by which each row is known until it changes."""
        hidden = {use.name for use in self.columns if use.role in ("ignored", "other")}
        return row_fingerprints(self._at(rows).table, hidden)

    def numbers(self, rows: np.ndarray) -> dict[str, np.ndarray]:
        """Those rows' used numbers and dates (as seconds since 1970), with NaN for gaps."""
        cells = self._at(rows).cells
        numbers = zip(cells.schema.given_numbers, cells.numbers.T, strict=False)
        dates = zip(cells.schema.dates, cells.dates.T, strict=True)
        return {f.name: column for f, column in numbers} | {f.name: column for f, column in dates}

    def matrix(self, rows: np.ndarray) -> np.ndarray:
        """What the detector sees of the judged rows at these positions."""
        return self._scorer.matrix(self._at(rows))

    def parts(self, rows: np.ndarray) -> dict[str, np.ndarray]:
        """Each used column's part in the scores of the judged rows at these positions."""
        return self._scorer.parts(self._at(rows)) if len(rows) else {}

    def _at(self, rows: np.ndarray) -> Partition:
        """The rows that were fetched last are kept, since questions come about the same ones."""
        rows, count = np.asarray(rows), self._dataset.rows
        rows = np.flatnonzero(rows) if rows.dtype == bool else rows.astype(int)
        if len(rows) and not -count <= rows.min() <= rows.max() < count:
            raise IndexError(f"{self.source} has {count:,} rows")
        rows = rows % count
        if self._fetched is None or not np.isin(rows, self._fetched.positions).all():
            self._fetched = self._scorer.partitions.take(np.unique(rows if len(rows) else [0]))
        return self._fetched.take(np.searchsorted(self._fetched.positions, rows))

    def write(self, path: Name, *, top: int | None = None, flagged_only: bool = False) -> None:
        """Write the rows and verdicts, in the format of the path's ending, or as a folder.

        Like ``save`` and ``write_report``, it writes atomically and never over the input.

        CSV gets a byte-order mark if the input had one, or had another encoding. In ``.xlsx``,
        numbers from a text file become numbers that look the same, while its dates and numbers with
        units stay text. So does a column with dates before March 1900, or times finer than a
        millisecond. Parquet is compressed with Snappy and keeps structs. Elsewhere bytes are
        written in hexadecimal, and 16 of them as a UUID, and a duration in a text file as
        ``26:03:04``.
        """
        output = Output.checked(path, self._listing, top, flagged_only)
        count = sum(int(b.chosen_for(output).sum()) for b in self.batches())
        check_fits(output, self._dataset.like, count)
        all_numbers = {use.name for use in self.columns if use.role == "number" and not use.strays}
        writer = Writer(output.ending, self._scorer.decimal, all_numbers)
        with refusals_of(self.detector_name):
            writing.write(self._scorer, self._last_explained_rank(output), output, writer)

    def write_findings(self, path: Name) -> None:
        """Write ``findings``, in the format of the path's ending."""
        like = self._dataset.like.dialect, self._scorer.decimal
        with refusals_of(self.detector_name):
            each = findings_by_partition(self._scorer)
            FINDINGS.write(each, place_of(path), self._listing, *like)

    def write_events(self, path: Name) -> None:
        """Write ``events``, in the format of the path's ending."""
        like = self._dataset.like.dialect, self._scorer.decimal
        with refusals_of(self.detector_name):
            EVENTS.write([events_frame(self.events)], place_of(path), self._listing, *like)

    def write_report(self, path: Name) -> None:
        """Write a web page about the result. It needs ad-cli.

        The page lists up to 200 problems, 100 events, 10 groups and 20 columns of each row. A long
        series is cut into 1,000 slices, each drawn from its lowest to its highest value, so no
        spike is lost. A search finds the listed rows that hold all its words, in their values or in
        one finding. Without scripts, as in a mail preview, all parts show but nothing can be
        marked, sorted or searched. Printing takes the first 100 of the rows on the screen. The
        page's content security policy forbids any request, and any script but its own.
        """
        write_page(self, place_of(path), self._listing)

    def save(self, path: Name) -> None:
        """Write the model, for ``ad_table.score``."""
        path = place_of(path)
        check_file(path, self._listing, MODEL)
        save_model(self._model(), path)

    def _model(self) -> Model:
        scorer = self._scorer
        columns = scorer.schema, scorer.id_column, scorer.time
        model = self._loaded or Model(
            self.detector_name, self.settings, *columns, scorer.model(), profile=scorer.profile()
        )
        return replace(model, cleared=scorer.cleared)


def _count_by_group(table: Table, by: list[str], flags: np.ndarray) -> pl.DataFrame:
    keys = {f"key {at}": table.frame.get_column(name) for at, name in enumerate(by)}
    groups = pl.DataFrame({**keys, "flagged": flags}).group_by(list(keys), maintain_order=True)
    return groups.agg(rows=pl.len().cast(pl.Int64), flagged=pl.sum("flagged").cast(pl.Int64))

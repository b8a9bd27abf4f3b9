"""Read any rows of an input just as its sample was read."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ad_table.batched.dataset import Dataset
from ad_table.batched.sampling import Labelling, Sample
from ad_table.columns.cells import Schema
from ad_table.columns.kinds import Style
from ad_table.columns.labels import Labels
from ad_table.columns.survey import ColumnUse, Plan, Spelling, survey
from ad_table.columns.times import times_in_style
from ad_table.intake import Intake, sort_out
from ad_table.rows import (
    CLOSING_ROWS,
    EMPTY,
    NO_TIME,
    add_up,
    closing_hint,
    closing_rows,
    empty_rows,
    given_numbers,
)
from ad_table.table import Table


@dataclass(frozen=True)
class Rereader:
    """It draws no conclusion from the rows in hand, so a row reads the same in any batch."""

    schema: Schema
    styles: dict[str, Style]
    time: tuple[str, Style] | None
    labelling: Labelling
    closing: dict[str, np.ndarray] = field(default_factory=dict)

    @classmethod
    def like(cls, intake: Intake, sample: Sample, schema: Schema, dataset: Dataset) -> "Rereader":
        """``schema`` is the model's, under this input's names."""
        moments = intake.cells.dates[sample.period_rows].T
        dates = [date.widened(own) for date, own in zip(schema.dates, moments, strict=True)]
        time = (intake.times.column.name, intake.times.style) if intake.times else None
        reader = cls(replace(schema, dates=dates), intake.survey.styles, time, sample.labelling)

        def sums() -> Iterator[np.ndarray]:
            return dataset.map(_add_up, "reading", reader, dataset.rows - CLOSING_ROWS)

        values = given_numbers(intake.cells)
        if not closing_hint(intake.table.frame, values, len(values) - 1):
            return reader
        last = np.arange(max(dataset.rows - 10 * CLOSING_ROWS, 0), dataset.rows)
        tail = reader.read(dataset.take(last))
        found = closing_rows(tail.table.frame, given_numbers(tail.cells), sums)
        return replace(reader, closing={why: last[rows] for why, rows in found.items()})

    def read(self, table: Table) -> Intake:
        schema = self.schema
        features: list[Any] = [*schema.given_numbers, *schema.categories, *schema.dates]
        saved = {feature.name: feature for feature in features}
        others = {n: ColumnUse(n, "other") for n in table.frame.columns if n not in saved}
        plan = Plan(others, dict.fromkeys(saved, "any"), schema.by, saved, styles=self.styles)
        columns = survey(table, plan, Spelling(), schema)
        skipped = {EMPTY: empty_rows(columns.cells)}
        for why, rows in self.closing.items():
            skipped[why] = np.flatnonzero(np.isin(table.input_rows, rows))
        times = self.time and times_in_style(table.frame[self.time[0]], self.time[1])
        if times:
            skipped[NO_TIME] = np.flatnonzero(times.values.is_null().to_numpy())
        skipped, judged = sort_out(skipped, table.frame.height)
        known, truth = self.labelling.is_known(table), None
        if self.labelling.truth:
            answers = self.labelling.truth.answers(table)
            truth = Labels.of(answers, self.labelling.some_say_normal).without(known)
        return Intake(table, columns, judged, skipped, known, truth, times=times)


def _add_up(table: Table, reader: Rereader, stop: int) -> np.ndarray:
    return add_up(given_numbers(reader.read(table).cells)[table.input_rows < stop])

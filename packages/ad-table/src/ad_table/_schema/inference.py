"""Settle on a sample what each column is: by what it holds, or as a saved model has it."""

from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import polars as pl

from ad_table._errors import InputError
from ad_table._io.dataset import Dataset
from ad_table._io.result_columns import names_to_free
from ad_table._io.table import Table
from ad_table._schema import roles
from ad_table._schema.cells import Cells, Schema
from ad_table._schema.labels import LabelColumns, Reviewed
from ad_table._schema.partition import Parser, Partition, Partitions
from ad_table._schema.roles import Names
from ad_table._schema.sampling import Draw
from ad_table._schema.skipped_rows import (
    CLOSING_ROWS,
    Skip,
    add_up,
    closing_hint,
    closing_rows,
    given_numbers,
)
from ad_table._schema.survey import ColumnUse, Plan, Spelling, Survey, survey
from ad_table._schema.times import TimeColumn, Times, read_times
from ad_table._wording import counted, listed, quoted


@dataclass(frozen=True)
class ColumnOptions:
    """What the user says about the columns."""

    spelling: Spelling
    id: str | None = None
    ignore: Names = ()
    use: Names = ()
    by: Names = ()
    known: str | None = None
    truth: str | None = None
    time: str | None = None
    reviewed: Reviewed = field(default_factory=Reviewed)


@dataclass(frozen=True)
class Sample:
    """The ``rows`` that were looked at, and how to parse the rest. A fit takes the ``drawn`` ones.

    ``free_categories`` are the category columns that the user has said nothing about.
    """

    rows: Partition
    drawn: np.ndarray
    dataset: Dataset
    parser: Parser
    id_column: str | None
    time: TimeColumn | None
    decimal: str
    notes: list[str]
    free_categories: list[int] = field(default_factory=list)

    @property
    def cells(self) -> Cells:
        return self.rows.cells

    @property
    def partitions(self) -> Partitions:
        whole = None if self.dataset.whole is None else self.rows
        return Partitions(self.dataset, self.parser, whole, self.rows)

    def viewed_as(self, cells: Cells) -> "Sample":
        """With the log scales and the group that were chosen for the cells, and saying so."""
        schema = cells.schema
        details = {f.name: "log scale" for f in schema.given_numbers if f.knee}
        details |= {f.name: counted(len(f.keys), "value") for f in schema.categories}
        uses = []
        for use in self.rows.uses:
            if schema.group and (use.role == "group" or use.name in schema.by):
                use = replace(use, role="group", why=counted(len(schema.group.keys), "group"))
            elif use.role in ("number", "category") and use.why != details.get(use.name, ""):
                use = replace(use, why=details.get(use.name, ""))
            uses.append(use)
        parser = replace(self.parser, schema=replace(schema, dates=self.parser.schema.dates))
        return replace(self, rows=replace(self.rows, cells=cells, uses=uses), parser=parser)


def infer(
    dataset: Dataset,
    options: ColumnOptions,
    for_series: bool = False,
    train_rows: int | None = None,
    sample_rows: int | None = None,
) -> Sample:
    """For a new fit: every column that no option names is judged by what it holds."""
    like, spelling = dataset.like, options.spelling
    labels = LabelColumns.find(like, options.known, options.truth, options.reviewed)
    given = {"--ignore": options.ignore, "--id": options.id, "--by": options.by}
    given["--time"] = options.time
    named = {option: roles.find_all(like, names, option) for option, names in given.items()}
    reserved = roles.reserve(like, named, labels.known, labels.truth)
    wanted = roles.wanted_kinds(like, options.use)
    stop = dataset.rows if for_series else min(train_rows or dataset.rows, dataset.rows)
    draw = Draw.of(dataset, labels, stop, sample_rows)
    table = draw.table
    times = read_times(table, named["--time"][0], spelling) if named["--time"] else None
    # What is constant in the training rows, or in a sample, need not be so elsewhere.
    keep_constants = for_series or train_rows is not None or table.positions is not None
    plan = Plan(reserved, wanted, named["--by"], {}, for_series, keep_constants)
    columns = survey(table, plan, spelling)
    roles.check_some_column_is_used(columns, for_series)
    ids = named["--id"] or sorted(
        (use.name for use in columns.uses if use.role == "id"),
        key=lambda name: not _tells_rows_apart(table.frame[name]),
    )
    schema = columns.cells.schema
    free = [j for j, feature in enumerate(schema.categories) if feature.name not in wanted]
    return replace(_sample(dataset, draw, columns, schema, times, ids), free_categories=free)


def infer_like(
    dataset: Dataset,
    options: ColumnOptions,
    schema: Schema,
    time: TimeColumn | None,
    time_kind: str | None,
) -> Sample:
    """For a saved model: its columns are found by name, and read as it read them.

    The sample only settles how the cells are spelt, and where to cut a series, which has a
    ``time_kind``: "any" or "number".
    """
    like, spelling = dataset.like, options.spelling
    here = match_columns(like, [*schema.sources, *([time.name] if time else [])])
    schema = schema.renamed(here)
    labels = LabelColumns.find(like, None, options.truth, options.reviewed)
    if labels.truth and labels.truth.columns[0] in schema.features:
        raise InputError(
            f"--truth: the model judges rows by column {quoted(labels.truth.columns[0])}, so that "
            "cannot grade it; fit it again with --truth"
        )
    ids = roles.find_all(like, options.id, "--id")
    named = {"--id": ids, "--by": schema.by, "--time": [here[time.name]] if time else []}
    uses = {name: ColumnUse(name, "other", "not in the model") for name in like.frame.columns}
    uses |= roles.reserve(like, named, None, labels.truth)
    uses |= {n: ColumnUse(n, "id", "names the rows") for n in ids if uses[n].role == "id"}
    reserved = {name: use for name, use in uses.items() if name not in schema.features}
    draw = Draw.of(dataset, labels, dataset.rows if time_kind else 0, None)
    times = None
    if time and time_kind:
        times = read_times(draw.table, here[time.name], spelling, time.order, time_kind)
    plan = Plan(reserved, schema.kinds, schema.by, schema.features)
    columns = survey(draw.table, plan, spelling, schema)
    return _sample(dataset, draw, columns, schema, times, ids).viewed_as(columns.cells)


def _sample(
    dataset: Dataset,
    draw: Draw,
    columns: Survey,
    schema: Schema,
    times: Times | None,
    ids: list[str],
) -> Sample:
    table, moments = draw.table, columns.cells.dates[draw.period_rows].T
    dates = [date.widened(own) for date, own in zip(schema.dates, moments, strict=True)]
    time = (times.column.name, times.style) if times else None
    parser = Parser(replace(schema, dates=dates), columns.styles, time, draw.labels)
    values = given_numbers(columns.cells)
    if table.positions is None:
        closing = closing_rows(table.frame, values, lambda: [add_up(values[:-CLOSING_ROWS])])
        parser = replace(parser, closing=closing)
    elif any(closing_hint(table.frame, values, len(values) - back) for back in (1, 2)):
        parser = replace(parser, closing=_closing_rows(Partitions(dataset, parser, None)))
    rows = parser.complete(table, columns, times)
    notes = table.notes + [
        f"the input's column {quoted(old)} is called {quoted(new)} in the output"
        for old, new in names_to_free(table).items()
    ]
    id_column, time_column = next(iter(ids), None), times.column if times else None
    return Sample(rows, draw.drawn, dataset, parser, id_column, time_column, columns.decimal, notes)


def _closing_rows(partitions: Partitions) -> dict[Skip, np.ndarray]:
    count = partitions.dataset.rows
    tail = partitions.take(np.arange(max(count - 10 * CLOSING_ROWS, 0), count))
    sums = partial(partitions.map, _add_up, "reading", count - CLOSING_ROWS)
    found = closing_rows(tail.table.frame, given_numbers(tail.cells), sums)
    return {skip: tail.positions[rows] for skip, rows in found.items()}


def _add_up(rows: Partition, stop: int) -> np.ndarray:
    return add_up(given_numbers(rows.cells)[rows.positions < stop])


def match_columns(table: Table, names: list[str]) -> dict[str, str]:
    """The column of this table that each of the model's names means."""
    found = {name: table.matches(name) for name in names}
    for name, columns in found.items():
        if len(columns) > 1 and name not in columns:
            raise InputError(f"the model needs one column {quoted(name)}, and there are several")
    here = {
        name: name if name in columns else columns[0] for name, columns in found.items() if columns
    }
    # "a" and "A" may both be the model's, and one column cannot stand for the two.
    missing = [
        name for name in found if name not in here or (here[name] != name and here[name] in found)
    ]
    if missing:
        raise InputError(
            f"{table.name} lacks {'a column' if len(missing) == 1 else 'columns'} that the model "
            f"needs: {listed(missing)}; add or rename {'it' if len(missing) == 1 else 'them'}"
        )
    return here


def _tells_rows_apart(column: pl.Series) -> bool:
    head = column.head(1000)
    return head.n_unique() > 0.9 * len(head)

"""From a source and the options to parsed cells, labels, and the rows to judge."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from ad_table.columns import roles
from ad_table.columns.cells import Cells
from ad_table.columns.labels import LabelColumn, Labels
from ad_table.columns.roles import Names
from ad_table.columns.survey import ColumnUse, Plan, Spelling, Survey, survey
from ad_table.columns.times import TimeColumn, Times, read_times
from ad_table.errors import InputError
from ad_table.grading import check_gradable
from ad_table.model import Model, TableFit
from ad_table.oddities import Oddities
from ad_table.rows import CLOSING_ROWS, EMPTY, add_up, closing_rows, empty_rows, given_numbers
from ad_table.series import SeriesModel
from ad_table.table import Table
from ad_table.verdicts import names_to_free
from ad_table.wording import counted, listed, quoted


@dataclass(frozen=True)
class Intake:
    """``skipped`` has the rows outside ``judged``, by reason.

    ``free_categories`` are the category columns that the user has said nothing about. If the table
    is only some of the input's rows, there is no ``truth``, and no note counts rows.
    """

    table: Table
    survey: Survey
    judged: np.ndarray
    skipped: dict[str, np.ndarray]
    known: np.ndarray
    truth: Labels | None = None
    id_column: str | None = None
    times: Times | None = None
    free_categories: list[int] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def cells(self) -> Cells:
        return self.survey.cells

    @property
    def time(self) -> TimeColumn | None:
        return self.times.column if self.times else None

    def model_of(self, name: str, settings: dict[str, Any], fit: TableFit | SeriesModel) -> Model:
        return Model(name, settings, self.cells.schema, self.id_column, self.time, fit)

    def viewed_as(self, cells: Cells) -> "Intake":
        """With the log scales and the group that were chosen for the cells, and saying so."""
        schema = cells.schema
        details = {f.name: "log scale" for f in schema.given_numbers if f.knee}
        details |= {f.name: counted(len(f.keys), "value") for f in schema.categories}
        uses = []
        for use in self.survey.uses:
            if schema.group and (use.role == "group" or use.name in schema.by):
                use = replace(use, role="group", why=counted(len(schema.group.keys), "group"))
            elif use.role in ("number", "category") and use.why != details.get(use.name, ""):
                use = replace(use, why=details.get(use.name, ""))
            uses.append(use)
        return replace(self, survey=replace(self.survey, cells=cells, uses=uses))


def take_in(
    table: Table,
    spelling: Spelling,
    *,
    id: str | None = None,
    ignore: Names = (),
    use: Names = (),
    by: Names = (),
    known: str | None = None,
    truth: str | None = None,
    time: str | None = None,
    for_series: bool = False,
    keep_constants: bool = False,
) -> Intake:
    """For a new fit: every column that no option names is judged by what it holds."""
    known_column = None if known is None else LabelColumn.find(table, known, "--known")
    truth_column = None if truth is None else LabelColumn.find(table, truth, "--truth")
    options = {"--ignore": ignore, "--id": id, "--by": by, "--time": time}
    named = {option: roles.find_all(table, names, option) for option, names in options.items()}
    reserved = roles.reserve(table, named, known_column, truth_column)
    wanted = roles.wanted_kinds(table, use)
    times = read_times(table, named["--time"][0], spelling) if named["--time"] else None
    plan = Plan(reserved, wanted, named["--by"], {}, for_series, keep_constants or for_series)
    columns = survey(table, plan, spelling)
    roles.check_some_column_is_used(columns, for_series)
    ids = named["--id"] or sorted(
        (use.name for use in columns.uses if use.role == "id"),
        key=lambda name: not _tells_rows_apart(table.frame[name]),
    )
    free = [j for j, f in enumerate(columns.cells.schema.categories) if f.name not in wanted]
    return _complete(table, columns, known_column, truth_column, ids, times, free)


def take_in_for(
    model: Model, table: Table, spelling: Spelling, id: str | None, truth: str | None
) -> Intake:
    """For a saved model: its columns are found by name, and read as it read them."""
    here = _match(table, [*model.schema.sources, *([model.time.name] if model.time else [])])
    schema = model.schema.renamed(here)
    by_kind: dict[str, list[Any]] = {
        "number": schema.given_numbers,
        "category": schema.categories,
        "date": schema.dates,
    }
    saved = {f.name: f for features in by_kind.values() for f in features}
    wanted = {f.name: kind for kind, features in by_kind.items() for f in features}

    truth_column = None if truth is None else LabelColumn.find(table, truth, "--truth")
    if truth_column and truth_column.columns[0] in saved:
        raise InputError(
            f"--truth: the model judges rows by column {quoted(truth_column.columns[0])}, so that "
            "cannot grade it; fit it again with --truth"
        )
    ids = roles.find_all(table, id, "--id") or table.matches(model.id_column or "\0")
    named = {"--id": ids, "--by": schema.by}
    times = None
    if model.time:
        named["--time"] = [here[model.time.name]]
        are_dates = isinstance(model.fit, SeriesModel) and model.fit.are_dates
        kind = "any" if are_dates else "number"
        times = read_times(table, here[model.time.name], spelling, model.time.order, kind)
    uses = {name: ColumnUse(name, "other", "not in the model") for name in table.frame.columns}
    uses |= roles.reserve(table, named, None, truth_column)
    uses |= {
        name: ColumnUse(name, "id", "names the rows") for name in ids if uses[name].role == "id"
    }
    reserved = {name: use for name, use in uses.items() if name not in saved}
    columns = survey(table, Plan(reserved, wanted, named["--by"], saved), spelling, schema)
    intake = _complete(table, columns, None, truth_column, ids, times, [])
    return intake.viewed_as(columns.cells)


def _match(table: Table, names: list[str]) -> dict[str, str]:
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


def _complete(
    table: Table,
    columns: Survey,
    known: LabelColumn | None,
    truth: LabelColumn | None,
    ids: list[str],
    times: Times | None,
    free_categories: list[int],
) -> Intake:
    skipped, notes = {EMPTY: empty_rows(columns.cells)}, list(table.notes)
    values, is_whole = given_numbers(columns.cells), table.positions is None
    if is_whole:
        skipped |= closing_rows(table.frame, values, lambda: [add_up(values[:-CLOSING_ROWS])])
    skipped, judged = sort_out(skipped, len(values))
    is_known = np.zeros_like(judged) if known is None else known.read(table).anomalous
    labels = None
    if is_whole:
        notes += Oddities.of(table, columns, skipped).notes()
        if truth is not None:
            labels = truth.read(table).without(is_known)
            graded = labels.anomalous[labels.labelled]
            check_gradable(int(graded.sum()), len(graded), known is not None)
    notes += [
        f"the input's column {quoted(old)} is called {quoted(new)} in the output"
        for old, new in names_to_free(table).items()
    ]
    id_column = ids[0] if ids else None
    return Intake(
        table, columns, judged, skipped, is_known, labels, id_column, times, free_categories, notes
    )


def sort_out(
    skipped: dict[str, np.ndarray], height: int
) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """Each skipped row under the first reason that has it, and the mask of the other rows."""
    judged, kept = np.ones(height, dtype=bool), {}
    for reason, rows in skipped.items():
        if len(rows := rows[judged[rows]]):
            judged[rows], kept[reason] = False, rows
    return kept, judged

"""The problems, and the rows that a reviewer goes through: the top ones, and each problem's own."""

import re
from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from ad_cli.report.listings import Cell, Column, Line, Listing, Row, count_cell, cut, given_cell
from ad_cli.summary import format_score
from ad_table import ColumnUse, Result, Suspect, counted

_FEWEST_ROWS, _TOP_ROWS = 25, 500
_MOST_PROBLEMS = 200
_ROWS_OF_A_PROBLEM, _ROWS_OF_ALL_PROBLEMS = 100, 1_000
_COLUMNS_IN_SIGHT, _MOST_COLUMNS = 6, 20
_ROWS_THAT_CHOOSE_COLUMNS = 3
# The characters of a printed line that are left for values, and those that part two of them.
_PRINTED_WIDTH, _PRINTED_GAP = 48, 2


@dataclass(frozen=True)
class Selection:
    """What is listed. ``lines`` has each row's reason, a finding a line, by the row's number."""

    problems: pl.DataFrame
    suspects: list[Suspect]
    lines: dict[int, list[Line]]

    @property
    def positions(self) -> np.ndarray:
        return np.array([suspect.row - 1 for suspect in self.suspects], dtype=int)


def select(result: Result, problems: pl.DataFrame, room: float) -> Selection:
    """The flagged rows and a few of the next. ``room`` is the share of the usual caps to use."""
    problems = problems.head(_MOST_PROBLEMS)
    numbers = {key: at for at, key in enumerate(problems.select("kind", "column").iter_rows())}
    own = _rows_of_problems(result, problems, room)
    flagged = result.counts.flagged
    # In a small table, the twentieth row is no suspect.
    worth_listing = max(flagged, 10, result.counts.judged // 10)
    count = min(max(flagged + 10, _FEWEST_ROWS), max(int(room * _TOP_ROWS), 1), worth_listing)
    suspects = result.top(count, (own["row"].unique() - 1).to_list())
    selection = Selection(problems, suspects, {})

    by_row, lines = {suspect.row: suspect for suspect in suspects}, defaultdict(list)
    promised = set(own.select("kind", "column", "row").iter_rows())
    for kind, column, row, message in result.findings_of(selection.positions).iter_rows():
        is_named = message in by_row[row].reason
        if is_named or (kind, column, row) in promised:
            problem = numbers.get((kind, column)) if by_row[row].flagged else None
            lines[row].append(Line(message, problem, column, "" if is_named else "more"))
    return replace(selection, lines={s.row: _with_remarks(s, lines[s.row]) for s in suspects})


def _rows_of_problems(result: Result, problems: pl.DataFrame, room: float) -> pl.DataFrame:
    """The problems take turns, so a small one is whole and a large one cannot crowd it out."""
    key = ["kind", "column"]
    rows = result.problem_rows(_ROWS_OF_A_PROBLEM if problems.height else 0)
    rows = rows.join(problems, key, "semi", nulls_equal=True, maintain_order="left")
    in_turn = rows.sort(pl.int_range(pl.len()).over(key), maintain_order=True)
    return in_turn.head(int(room * _ROWS_OF_ALL_PROBLEMS))


def _with_remarks(suspect: Suspect, lines: list[Line]) -> list[Line]:
    """A reason can say more than its findings do, such as that a cell is unreadable."""
    rest = suspect.reason
    for line in lines:
        rest = rest.replace(line.text, "", 1)
    return [Line(rest), *lines] if (rest := rest.strip("; ")) else lines


def problem_listing(result: Result, selection: Selection, total: int) -> Listing | None:
    first_rows: dict[int | None, int] = {}
    for row, lines in selection.lines.items():
        for line in lines:
            first_rows.setdefault(line.problem, row)
    examples, rows = result.examples.partition_by("kind", "column", as_dict=True), []
    for at, problem in enumerate(selection.problems.iter_rows(named=True)):
        kind, column = problem["kind"], problem["column"]
        own = examples.get((kind, column), result.examples.clear()).drop_nulls("row")
        lines = [Line(f"Row {row:,}: {text}") for row, text in own["row", "message"].iter_rows()]
        name = kind if column is None else f"{kind}: {cut(column, 40)}"
        cells = [
            Cell(name, link=f"row-{first_rows[at]}" if at in first_rows else ""),
            count_cell(problem["rows"]) if lines else Cell(""),
            Cell("", lines=tuple(lines or [Line(problem["example"])])),
            given_cell(own["expected"].first()),
        ]
        rows.append(Row(cells, f"problem-{at}", flagged=True))
    columns = [Column("Problem", "name"), Column("Rows", "number"), Column("Examples", "reason")]
    columns.append(Column("Expected in the first", "prose unprinted"))
    caption = f"{counted(total, 'problem')} in all rows, the most serious first."
    if len(rows) < total:
        caption += f" Shown are the first {len(rows)}."
    return Listing(caption, columns, rows) if rows else None


def row_listing(result: Result, selection: Selection, importance: list[str]) -> Listing:
    by_weight = _columns_by_weight(result, selection, importance)
    uses = by_weight[:_MOST_COLUMNS]
    if len(uses) <= _COLUMNS_IN_SIGHT:
        uses = [use for use in result.columns if use in uses]
    given, numbers = result.cells(selection.positions), result.numbers(selection.positions)
    blamed = [{line.column for line in lines} for lines in selection.lines.values()]
    values: dict[str, list[Cell]] = {}
    for name in (use.name for use in by_weight[:_MOST_COLUMNS]):
        keys = numbers[name].tolist() if name in numbers else [None] * len(blamed)
        each = zip(given.get_column(name).to_list(), keys, blamed, strict=True)
        values[name] = [given_cell(value, key, name in names) for value, key, names in each]

    rows = []
    for at, row in enumerate(selection.suspects):
        cells = [count_cell(row.row), Cell("", lines=tuple(selection.lines[row.row]))]
        cells += [Cell(format_score(row.score), row.score), count_cell(row.rank)]
        cells += [values[use.name][at] for use in uses]
        rows.append(Row(cells, f"row-{row.row}", row.flagged))
    columns = [Column("Row", "number"), Column("Reason", "reason")]
    columns += [Column("Score", "number score"), Column("Rank", "number unprinted")]
    printed = _fitting_on_paper(values)
    for use in uses:
        styles = ["number"] * (use.role == "number") + ["unprinted"] * (use.name not in printed)
        columns.append(Column(use.name, " ".join(["given", *styles])))
    return Listing(_row_caption(result, selection.suspects, len(uses)), columns, rows)


def _columns_by_weight(
    result: Result, selection: Selection, importance: list[str]
) -> list[ColumnUse]:
    """The id, then those that the top reasons name, then those that matter most."""
    uses = {use.name: use for use in result.columns if _may_be_shown(use)}
    names = [result.id_column]
    for lines in list(selection.lines.values())[:_ROWS_THAT_CHOOSE_COLUMNS]:
        names += [line.column for line in lines]
        names += [name for line in lines for name in uses if _is_named(name, line.text)]
    names += [name for name, use in uses.items() if use.role in ("group", "time", "truth")]
    return [uses[name] for name in dict.fromkeys([*names, *importance, *uses]) if name in uses]


def _is_named(name: str, text: str) -> bool:
    """
    >>> [_is_named(name, "tax 4 is low for net 9 (typically 2)") for name in ("net", "y")]
    [True, False]
    """
    return name in text and bool(re.search(rf"(?<!\w){re.escape(name)}(?!\w)", text))


def _may_be_shown(use: ColumnUse) -> bool:
    """An ignored column stays out of the page. A model's other columns may have been ignored."""
    return use.role != "ignored" and use.why != "not in the model"


def _fitting_on_paper(values: dict[str, list[Cell]]) -> set[str]:
    """Paper does not scroll, so it gets the first columns that fit with no value broken."""
    names, left = set(), _PRINTED_WIDTH
    for name, cells in values.items():
        texts = [*cut(name, 40).split(), *(cell.text for cell in cells)]
        width = max(map(len, texts), default=0) + _PRINTED_GAP
        if width <= left:
            names.add(name)
            left -= width
    return names


def _row_caption(result: Result, listed: list[Suspect], columns: int) -> str:
    flagged = result.counts.flagged
    shown = sum(row.flagged for row in listed)
    if shown < flagged:
        caption = f"{shown:,} of the {flagged:,} flagged rows: the top ones"
        caption += "." if result.events else ", and the strongest of each problem."
    elif flagged:
        rest = f", then the next {len(listed) - shown:,} in grey" if len(listed) > shown else ""
        caption = f"The {counted(flagged, 'flagged row')}{rest}."
    else:
        caption = f"None is flagged; these {len(listed):,} came nearest."
    if result.counts.known:
        caption += " The known anomalies are not listed."
    if columns < sum(map(_may_be_shown, result.columns)):
        caption += f" Shown are {columns} of {len(result.columns):,} columns."
    return caption

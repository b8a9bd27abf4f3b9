"""The page's tables. Each has a cap on its rows, its columns and the length of a cell."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from ad_cli.summary import format_score, problems_of
from ad_cli.terminal import inert
from ad_table import ColumnUse, Result, Suspect, counted

_FEWEST_ROWS, _MOST_ROWS = 25, 500
_COLUMNS_IN_SIGHT, _MOST_COLUMNS = 10, 20
_MOST_GROUPS = 10
_MOST_PROBLEMS = 200
_MOST_USES = 300
_LONGEST_CELL = 40
# In words, since whoever the page is forwarded to may never have seen the options.
_USES = {
    "group": "groups the rows",
    "time": "orders the rows",
    "boolean": "used as yes or no",
    "ignored": "left out on request",
    "known": "marks known anomalies",
    "truth": "only grades the result",
}


@dataclass(frozen=True)
class Column:
    name: str
    style: str = ""


@dataclass(frozen=True)
class Cell:
    """``key`` sorts it, if its text would not. A ``blamed`` cell is one that the reason names."""

    text: str
    key: float | None = None
    blamed: bool = False
    lines: tuple[str, ...] = ()


@dataclass(frozen=True)
class Row:
    cells: list[Cell]
    anchor: str = ""
    flagged: bool = False


@dataclass(frozen=True)
class Listing:
    caption: str
    columns: list[Column]
    rows: list[Row]


def anchor_of(suspect: Suspect) -> str:
    return f"row-{suspect.row}"


def positions_of(suspects: list[Suspect]) -> np.ndarray:
    return np.array([suspect.row - 1 for suspect in suspects], dtype=int)


def cut(text: str, limit: int) -> str:
    r"""A user's text on one line, with nothing that could reorder or hide its neighbours.

    >>> cut("two\nlines", 40), cut("a long name", 7)
    ('two lines', 'a long…')
    """
    text = " ".join(text[: 4 * limit].split())
    text = text if text.isprintable() else inert(text)
    return text if len(text) <= limit else f"{text[: limit - 1]}…"


def share_of(share: float) -> str:
    """
    >>> share_of(0.314), share_of(0.031), share_of(0.00001), share_of(0)
    ('31%', '3.1%', '<0.1%', '0%')
    """
    if 0 < share < 0.001:
        return "<0.1%"
    return f"{share:.1%}" if 0 < share < 0.1 else f"{share:.0%}"


def count_cell(count: int) -> Cell:
    return Cell(f"{count:,}", count)


def given_cell(value: Any, key: float | None = None, blamed: bool = False) -> Cell:
    """A value of the input, as it was given, but without the noise in a float's last digits."""
    if isinstance(value, float) and abs(value) < 1e8:
        value = float(f"{value:.10g}")
    if isinstance(value, int | float) and key is None:
        key = float(value)
    key = key if key is not None and math.isfinite(key) else None
    return Cell("" if value is None else cut(str(value), _LONGEST_CELL), key, blamed)


def top_rows(result: Result) -> list[Suspect]:
    """The flagged rows that are not known already, then a few of the next."""
    flagged = result.counts.flagged
    # In a small table, the twentieth row is no suspect.
    worth_listing = max(flagged, 10, result.counts.judged // 10)
    return result.top(min(max(flagged + 10, _FEWEST_ROWS), _MOST_ROWS, worth_listing))


def problem_listing(result: Result) -> Listing | None:
    problems, rows = problems_of(result), []
    for examples in problems[:_MOST_PROBLEMS]:
        first = examples[0]
        lines = tuple(f"Row {each['row']:,}: {each['message']}" for each in examples)
        cells = [
            count_cell(first["rows"]),
            Cell(first["kind"]),
            given_cell(first["column"] or "whole row"),
        ]
        rows.append(
            Row([*cells, Cell("", lines=lines), given_cell(first["expected"])], flagged=True)
        )
    columns = [Column("Rows", "number"), Column("Kind"), Column("Column")]
    columns += [Column("Examples", "reason"), Column("Expected in the first")]
    caption = "The flagged findings of all rows, by kind and column, the most serious first."
    if len(rows) < len(problems):
        caption += f" Shown are {len(rows)} of {len(problems):,}."
    return Listing(caption, columns, rows) if rows else None


def row_listing(result: Result, listed: list[Suspect], importance: list[str]) -> Listing:
    positions = positions_of(listed)
    uses = _shown_columns(result, importance)
    cells, numbers = result.cells(positions), result.numbers(positions)
    values = {use.name: cells.get_column(use.name).to_list() for use in uses}
    rows = []
    for at, row in enumerate(listed):
        score = Cell(format_score(row.score), row.score)
        line = [count_cell(row.rank), score, Cell(row.reason), count_cell(row.row)]
        for name in values:
            key = float(numbers[name][at]) if name in numbers else None
            line.append(given_cell(values[name][at], key, f"; {name} " in f"; {row.reason}"))
        rows.append(Row(line, anchor_of(row), row.flagged))

    columns = [Column("Rank", "number"), Column("Score", "number score")]
    columns += [Column("Reason", "reason"), Column("Row", "number")]
    columns += [Column(use.name, "number" if use.role == "number" else "") for use in uses]
    return Listing(_row_caption(result, listed, len(uses)), columns, rows)


def _shown_columns(result: Result, importance: list[str]) -> list[ColumnUse]:
    """Those that matter most. If they are too many to see at once, the weightiest come first."""
    uses = [use for use in result.columns if _may_be_shown(use)]
    first = [use.name for use in uses if use.role in ("group", "time", "truth")]
    names = [result.id_column, *first, *importance, *(use.name for use in uses)]
    if len(uses) <= _COLUMNS_IN_SIGHT:
        return uses
    by_name = {use.name: use for use in uses}
    return [by_name[name] for name in dict.fromkeys(names) if name in by_name][:_MOST_COLUMNS]


def _may_be_shown(use: ColumnUse) -> bool:
    """An ignored column stays out of the page. A model's other columns may have been ignored."""
    return use.role != "ignored" and use.why != "not in the model"


def _row_caption(result: Result, listed: list[Suspect], columns: int) -> str:
    flagged = result.counts.flagged
    shown = sum(row.flagged for row in listed)
    if shown < flagged:
        caption = f"The top {shown:,} of the {flagged:,} flagged rows."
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


def group_listing(result: Result) -> Listing | None:
    if not result.by or not (result.counts.flagged or result.counts.known):
        return None
    groups = result.flags_by_group().sort(
        "flagged", "rows", descending=[True, False], maintain_order=True
    )
    affected = groups.filter(pl.col("flagged") > 0)
    if affected.is_empty():
        return None
    rows = []
    for *names, size, flagged in affected.head(_MOST_GROUPS).iter_rows():
        share = Cell(share_of(flagged / size), flagged / size)
        rows.append(Row([*map(given_cell, names), count_cell(size), count_cell(flagged), share]))
    return Listing(
        f"Flags fall in {affected.height:,} of {counted(groups.height, 'group')}.",
        [*map(Column, result.by), *(Column(n, "number") for n in ("Rows", "Flagged", "Share"))],
        rows,
    )


def use_listing(uses: list[ColumnUse]) -> Listing:
    caption = f"{sum(use.used for use in uses):,} of {counted(len(uses), 'column')} were used."
    if len(uses) > _MOST_USES:
        caption += f" Shown are {_MOST_USES}, those left out first."
        uses = sorted(uses, key=lambda use: use.used)[:_MOST_USES]
    columns = [Column("Column"), Column("Use"), Column("Detail", "prose")]
    rows = []
    for use in uses:
        how = _USES.get(use.role, f"used as a {use.role}" if use.used else "left out")
        why = "" if use.why.startswith("--") else use.why
        counts = ((use.gaps, "gap"), (use.strays, "unreadable cell"))
        details = [why, *(counted(count, noun) for count, noun in counts if count)]
        detail = Cell(cut("; ".join(filter(None, details)), 120))
        rows.append(Row([given_cell(use.name), Cell(how), detail]))
    return Listing(caption, columns, rows)

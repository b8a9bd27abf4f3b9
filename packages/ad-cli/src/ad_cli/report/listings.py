"""The page's tables. Each has a cap on its rows, its columns and the length of a cell."""

import math
from dataclasses import dataclass
from typing import Any

import polars as pl

from ad_cli.terminal import inert
from ad_table import ColumnUse, Result, counted

_MOST_GROUPS = 10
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
class Line:
    """A paragraph of a cell. A finding has its ``column``, and its listed ``problem``'s number."""

    text: str
    problem: int | None = None
    column: str | None = None
    style: str = ""


@dataclass(frozen=True)
class Cell:
    """``key`` sorts it, if its text would not. A ``blamed`` cell is one that the reason names."""

    text: str
    key: float | None = None
    blamed: bool = False
    lines: tuple[Line, ...] = ()
    link: str = ""


@dataclass(frozen=True)
class Row:
    """One that can be marked has its line of the verdicts file, up to the ``verdict`` itself."""

    cells: list[Cell]
    anchor: str = ""
    flagged: bool = False
    verdict: str = ""


@dataclass(frozen=True)
class Listing:
    caption: str
    columns: list[Column]
    rows: list[Row]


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

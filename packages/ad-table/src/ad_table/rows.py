"""Rows that are not records to judge. They stay in the output, last in rank, and say why."""

import re
from collections.abc import Callable, Iterable

import numpy as np
import polars as pl

from ad_table.columns.categories import GAP
from ad_table.columns.cells import Cells
from ad_table.wording import counted

#: It takes this many judged rows to tell what is usual.
FEWEST_ROWS = 5

EMPTY = "not judged: no value in any column used"
TOTALS = "not judged: the total of the rows above"
NO_TIME = "not judged: it has no usable time"
TOO_SHORT = "not judged: its series is too short"

_TOTAL_LABEL = re.compile(r"\b(total[es]?|totaal|sum|summ[ae]|gesamt)\b", re.IGNORECASE)
# Without such a label, fewer terms than this may add up by chance.
_FEWEST_TERMS = 5


def skip_note(reason: str, count: int, first_row: int) -> str:
    if reason == TOTALS:
        return f"did not judge row {first_row:,}, which is the total of the rows above"
    lack = {EMPTY: "with no value in any column used", NO_TIME: "without a usable time"}[reason]
    return f"did not judge {counted(count, 'row')} {lack}, first row {first_row:,}"


def given_numbers(cells: Cells) -> np.ndarray:
    return cells.numbers[:, : len(cells.schema.given_numbers)]


def empty_rows(cells: Cells) -> np.ndarray:
    candidates = np.flatnonzero(np.isnan(given_numbers(cells)[:, :1]).all(axis=1))
    rest = cells.take(candidates)
    gaps = np.column_stack([np.isnan(rest.numbers), rest.codes == GAP, np.isnan(rest.dates)])
    return candidates[gaps.all(axis=1)]


def add_up(values: np.ndarray) -> np.ndarray:
    """Each column's sum, and its number of terms."""
    present = ~np.isnan(values)
    return np.array([values.sum(axis=0, where=present), (present & (values != 0)).sum(axis=0)])


def ends_with_totals(
    frame: pl.DataFrame, values: np.ndarray, above: Callable[[], Iterable[np.ndarray]]
) -> bool:
    """Whether at least half of the last row's numbers are the sums of their columns.

    The rows may be a sample that ends with the input's last row. ``above`` gives ``add_up`` of all
    the other rows, in parts, and is called only if the sample leaves the question open.
    """
    words = frame.select(pl.col(pl.String)).tail(1)
    labelled = any(_TOTAL_LABEL.search(column[0] or "") for column in words)
    last = np.nan_to_num(values[-1])
    needed, matching = max(1, int(np.count_nonzero(last))) / 2, last != 0
    if not labelled:  # the nearest rows settle it for nearly every table
        for rows in (values[-100:-1], values[:-1]):
            matching &= np.abs(last) > np.fmax.reduce(np.abs(rows), axis=0, initial=0)
            if matching.sum() < needed:
                return False
    sums, terms = np.sum(list(above()), axis=0)
    matching &= np.isclose(sums, last, rtol=1e-5, atol=0) & (labelled | (terms >= _FEWEST_TERMS))
    return bool(matching.sum() >= needed)

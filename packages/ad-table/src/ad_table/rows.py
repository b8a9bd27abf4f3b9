"""Rows that are not records to judge. They stay in the output, last in rank, and say why."""

import re

import numpy as np
import polars as pl

from ad_table.columns.categories import GAP
from ad_table.columns.cells import Cells
from ad_table.wording import counted

EMPTY = "not judged: no value in any column used"
TOTALS = "not judged: the total of the rows above"

_TOTAL_LABEL = re.compile(r"\b(total[es]?|totaal|sum|summ[ae]|gesamt)\b", re.IGNORECASE)
# Without such a label, fewer terms than this may add up by chance.
_FEWEST_TERMS = 5


def rows_not_to_judge(frame: pl.DataFrame, cells: Cells, notes: list[str]) -> dict[str, np.ndarray]:
    """The positions of such rows, by reason."""
    values = cells.numbers[:, : len(cells.schema.given_numbers)]
    candidates = np.flatnonzero(np.isnan(values[:, :1]).all(axis=1))
    rest = cells.take(candidates)
    gaps = np.column_stack([np.isnan(rest.numbers), rest.codes == GAP, np.isnan(rest.dates)])
    empty = candidates[gaps.all(axis=1)]
    skipped = {}
    if len(empty):
        skipped[EMPTY] = empty
        notes.append(
            f"did not judge {counted(len(empty), 'row')} with no value in any column used, "
            f"first row {empty[0] + 1:,}"
        )
    if _ends_with_totals(frame, values):
        skipped[TOTALS] = np.array([len(values) - 1])
        notes.append(f"did not judge row {len(values):,}, which is the total of the rows above")
    return skipped


def _ends_with_totals(frame: pl.DataFrame, values: np.ndarray) -> bool:
    """Whether at least half of the last row's numbers are the sums of their columns."""
    words = frame.select(pl.col(pl.String)).tail(1)
    labelled = any(_TOTAL_LABEL.search(column[0] or "") for column in words)
    last = np.nan_to_num(values[-1])
    sums = values[:-1].sum(axis=0, where=~np.isnan(values[:-1]))
    matching = np.flatnonzero((last != 0) & np.isclose(sums, last, rtol=1e-5, atol=0))
    if not labelled:
        terms = np.count_nonzero(np.nan_to_num(values[:-1, matching]), axis=0)
        largest = np.nan_to_num(np.abs(values[:-1, matching])).max(axis=0, initial=0)
        matching = matching[(terms >= _FEWEST_TERMS) & (np.abs(last[matching]) > largest)]
    return 2 * len(matching) >= max(1, int(np.count_nonzero(last)))

"""Rows that are not records to judge. They stay in the output, last in rank, and say why."""

import re
from collections.abc import Callable, Iterable
from enum import IntEnum
from itertools import takewhile

import numpy as np
import polars as pl

from ad_table._schema.categories import GAP
from ad_table._schema.cells import Cells
from ad_table._wording import counted

#: It takes this many judged rows to tell what is usual.
FEWEST_ROWS = 5

_TOTAL_LABEL = re.compile(r"\b(total[es]?|totaal|sum|summ[ae]|gesamt)\b", re.IGNORECASE)
_SUMMARY_LABEL = re.compile(
    r"^\W*(average|avg|mean|median|min(imum)?|max(imum)?|count|st(d|dev|andard dev\w*)|subtotal"
    r"|durchschnitt|mittelwert|anzahl|moyenne|promedio|media|gemiddelde)\b",
    re.IGNORECASE,
)
#: Totals, other summaries and notes are looked for in this many last rows.
CLOSING_ROWS = 12
# Without such a label, fewer terms than this may add up by chance.
_FEWEST_TERMS = 5


class Skip(IntEnum):
    """Why a row is not judged."""

    EMPTY, TOTALS, FOOTER, NO_TIME, TOO_SHORT = 1, 2, 3, 4, 5

    @property
    def reason(self) -> str:
        return f"not judged: {_REASONS[self]}"

    def note(self, count: int, first_row: str) -> str:
        return "did not judge " + _NOTES[self].format(rows=counted(count, "row"), first=first_row)


_REASONS = {
    Skip.EMPTY: "no value in any column used",
    Skip.TOTALS: "the total of the rows above",
    Skip.FOOTER: "a summary or a note below the table",
    Skip.NO_TIME: "it has no usable time",
    Skip.TOO_SHORT: "its series is too short",
}
_NOTES = {
    Skip.EMPTY: "{rows} with no value in any column used, first row {first}",
    Skip.TOTALS: "row {first}, which is the total of the rows above",
    Skip.FOOTER: "{rows} of summaries or notes below the table, first row {first}",
    Skip.NO_TIME: "{rows} without a usable time, first row {first}",
    Skip.TOO_SHORT: "{rows} of series that are too short",
}


def given_numbers(cells: Cells) -> np.ndarray:
    return cells.numbers[:, : len(cells.schema.given_numbers)]


def empty_rows(cells: Cells) -> np.ndarray:
    candidates = np.flatnonzero(np.isnan(given_numbers(cells)[:, :1]).all(axis=1))
    rest = cells.take(candidates)
    values = rest.numbers, rest.dates, *(vectors[:, 0] for vectors in rest.vectors)
    gaps = np.column_stack([rest.codes == GAP, *map(np.isnan, values)])
    return candidates[gaps.all(axis=1)]


def add_up(values: np.ndarray) -> np.ndarray:
    """Each column's sum, and its number of terms."""
    present = ~np.isnan(values)
    return np.array([values.sum(axis=0, where=present), (present & (values != 0)).sum(axis=0)])


def closing_hint(frame: pl.DataFrame, values: np.ndarray, row: int) -> str | None:
    """What a row near the end looks like, if not like a record: "total", "large" and so on."""
    cells = [text for column in frame[row].select(pl.col(pl.String)) if (text := column[0])]
    if any(map(_TOTAL_LABEL.search, cells)):
        return "total"
    if any(map(_SUMMARY_LABEL.search, cells)):
        return "summary"
    own = np.abs(np.nan_to_num(values[row]))
    # The nearest rows settle it for nearly every table.
    if all(
        _most_of(own > np.fmax.reduce(np.abs(rows), axis=0, initial=0), own)
        for rows in (values[max(row - 100, 0) : row], values[:row])
    ):
        return "large"
    filled, has_numbers = frame.width - sum(frame[row].null_count().row(0)), own.any()
    if filled == len(cells) == 1 and " " in cells[0].strip() and own.size > 1 and not has_numbers:
        return "note"
    return "sparse" if 2 * filled <= frame.width or (own.size and not has_numbers) else None


def _most_of(matching: np.ndarray, numbers: np.ndarray) -> bool:
    return 2 * int(np.sum(matching & (numbers != 0))) >= max(1, int(np.sum(numbers != 0)))


def closing_rows(
    frame: pl.DataFrame, values: np.ndarray, sums: Callable[[], Iterable[np.ndarray]]
) -> dict[Skip, np.ndarray]:
    """The row of totals that ends a table and the summaries and notes around it, by reason.

    A total has the sums of the rows above in at least half of its numbers. ``frame`` has the
    input's last rows, or all. ``sums`` gives ``add_up`` of the rows above the ``CLOSING_ROWS``, in
    parts, and is called only if some row looks like a total.
    """
    end, hints = len(values), {}
    first = max(end - CLOSING_ROWS, 0)
    for row in reversed(range(first, end)):
        # The very last row may look like any record: an average without a label does.
        if not (hint := closing_hint(frame, values, row) or "record" * (row == end - 1)):
            break
        hints[row] = hint
    totals = [row for row in sorted(hints) if hints[row] in ("total", "large")]
    above = np.sum(list(sums()), axis=0) if totals else 0
    for start in sorted(hints) if totals else ():
        added, terms = above + add_up(values[first:start])
        for row in totals if hints[start] not in ("sparse", "note") else ():
            matching = np.isclose(added, own := np.nan_to_num(values[row]), rtol=1e-5, atol=0)
            is_labelled = hints[row] == "total"
            if row >= start and _most_of(matching & (is_labelled | (terms >= _FEWEST_TERMS)), own):
                # A record that was added below the total is still judged, however large.
                if _most_of(np.isclose(values[-1] * terms, added, rtol=0.01), added):
                    hints[end - 1] = "summary"
                others = [
                    r for r in range(start, end) if r != row and hints[r] not in ("large", "record")
                ]
                return {Skip.TOTALS: np.array([row]), Skip.FOOTER: np.array(others, dtype=int)}
    notes = list(takewhile(lambda row: hints[row] == "note", hints))
    return {Skip.FOOTER: np.array(notes[::-1], dtype=int)}

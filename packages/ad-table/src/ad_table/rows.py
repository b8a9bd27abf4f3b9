"""Rows that are not records to judge. They stay in the output, last in rank, and say why."""

import numpy as np

from ad_table.wording import counted

NO_NUMBERS = "not judged: no number in any column used"
TOTALS = "not judged: the total of the rows above"


def rows_not_to_judge(values: np.ndarray, notes: list[str]) -> dict[str, np.ndarray]:
    """The positions of such rows, by reason."""
    suspects = np.flatnonzero(np.isnan(values[:, 0]))
    empty = suspects[np.isnan(values[suspects]).all(axis=1)]
    skipped = {}
    if len(empty):
        skipped[NO_NUMBERS] = empty
        notes.append(
            f"did not judge {counted(len(empty), 'row')} with no number in any column used, "
            f"first row {empty[0] + 1}"
        )
    if _ends_with_totals(values):
        skipped[TOTALS] = np.array([len(values) - 1])
        notes.append(f"did not judge row {len(values)}, which is the total of the rows above")
    return skipped


def _ends_with_totals(values: np.ndarray) -> bool:
    """Whether at least half of the last row's numbers are the sums of their columns."""
    last = values[-1]
    # A total outgrows its terms, which settles most tables from their first rows.
    could_be = np.flatnonzero(
        np.abs(last) > np.nan_to_num(np.abs(values[:-1][:100])).max(0, initial=0)
    )
    present = np.count_nonzero(~np.isnan(last))
    if len(could_be) == 0 or 2 * len(could_be) < present:
        return False
    above = np.nan_to_num(values[:-1, could_be])
    is_sum = np.isclose(above.sum(axis=0), last[could_be], rtol=1e-5, atol=0)
    # Small counts add up by chance.
    is_sum &= np.count_nonzero(above, axis=0) >= 5
    return bool(2 * is_sum.sum() >= present)

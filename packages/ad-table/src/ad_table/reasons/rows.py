"""One reason per row: its largest parts, in words, the largest first."""

import numpy as np

from ad_core import report_progress
from ad_table.columns.cells import Cells
from ad_table.encoding.relations import largest_in_rows
from ad_table.model import TableFit
from ad_table.reasons.blame import blame
from ad_table.reasons.groups import GroupWords
from ad_table.reasons.numbers import word_numbers
from ad_table.reasons.rare import RareWords

_MOST_FINDINGS = 3
# A finding is named only if its part is at least this share of the largest part.
_WORTH_NAMING = 0.25
_BLOCK_CELLS = 1 << 20
_NOTHING = "no single value stands out"


def explain_rows(fit: TableFit, cells: Cells, rows: np.ndarray) -> list[str]:
    """One reason for each of ``rows``."""
    reasons: list[str] = []
    step = max(1, _BLOCK_CELLS // (cells.numbers.shape[1] + cells.codes.shape[1] + 1))
    for start in range(0, len(rows), step):
        reasons += _explain_block(fit, cells.take(rows[start : start + step]))
        report_progress("explaining", len(reasons), len(rows))
    return reasons


def _explain_block(fit: TableFit, cells: Cells) -> list[str]:
    parts = blame(fit, cells)
    order = largest_in_rows(parts, _MOST_FINDINGS)
    leading = np.take_along_axis(parts, order, axis=1)
    worthy = (leading[:, 1:] > 0) & (leading[:, 1:] >= _WORTH_NAMING * leading[:, :1])
    counts = np.isfinite(leading[:, 0]) + worthy.sum(axis=1)

    features, context = cells.schema.numbers, fit.encoder.context
    in_groups = GroupWords(context, cells) if context else None
    rare = RareWords(fit.encoder, cells)
    reasons = []
    for row, (values, ranked) in enumerate(
        zip(cells.numbers.tolist(), order.tolist(), strict=True)
    ):
        findings = ranked[: counts[row]]
        numbers = [finding for finding in findings if finding < len(features)]
        if in_groups:
            clauses = in_groups.word(row, numbers)
        else:
            clauses = word_numbers(features, fit.relations, values, numbers)
        clauses |= rare.word(row, [f for f in findings if f >= len(features)], len(features))
        reasons.append("; ".join(clauses[f] for f in findings if f in clauses) or _NOTHING)
    return reasons

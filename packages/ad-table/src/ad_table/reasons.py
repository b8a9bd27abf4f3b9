"""Put the detector's explanation of a row into the user's columns and units."""

import numpy as np
import polars as pl

from ad_core import progress_to, report_progress
from ad_table.columns.relations import Relation
from ad_table.model import Model
from ad_table.wording import quoted

_MOST_COLUMNS = 3
# A column is named only if its part is at least this share of the largest part.
_WORTH_NAMING = 0.25
_BLOCK_CELLS = 1 << 20


def explain_rows(model: Model, values: np.ndarray, rows: np.ndarray) -> list[str]:
    """One reason for each of ``rows``."""
    reasons = []
    step = max(1, _BLOCK_CELLS // values.shape[1])
    for start in range(0, len(rows), step):
        block = values[rows[start : start + step]]
        with progress_to(None):  # one bar for all blocks, not one each
            parts = _net_parts(model.explain(block), model.relations)
        # A filled gap is our guess, not the user's value, so it is never a reason.
        parts = np.where(np.isnan(block), -np.inf, parts)
        order = np.argsort(-parts, axis=1, kind="stable")[:, :_MOST_COLUMNS]
        leading = np.take_along_axis(parts, order, axis=1)
        worthy = (leading[:, 1:] > 0) & (leading[:, 1:] >= _WORTH_NAMING * leading[:, :1])
        counts = 1 + worthy.sum(axis=1)
        for row, columns, count in zip(block.tolist(), order.tolist(), counts, strict=True):
            reasons.append(_phrase(model, row, columns[:count]))
        report_progress("explaining", len(reasons), len(rows))
    return reasons


def _net_parts(parts: np.ndarray, relations: list[list[Relation]]) -> np.ndarray:
    """Set each negative part against the positive parts of the columns that move with it.

    In an exact explanation, two closely tied columns can have huge parts of opposite sign that
    add up to little. Left alone, the positive one would crowd out the row's real fault.
    """
    net = parts.copy()
    for column in np.flatnonzero((parts < 0).any(axis=0)):
        partners = [relation.partner for relation in relations[column]]
        credit = np.maximum(parts[:, partners], 0)
        total = credit.sum(axis=1, keepdims=True)
        shares = np.divide(credit, total, out=np.zeros_like(credit), where=total > 0)
        net[:, partners] += shares * np.minimum(parts[:, [column]], 0)
    return net


def _phrase(model: Model, row: list[float], columns: list[int]) -> str:
    """Word the columns that the detector blames, given with the largest part first."""
    features = model.features
    extreme = [column for column in columns if features[column].is_extreme(row[column])]
    clauses: list[str] = []
    covered: set[int] = set()
    for column in columns:
        feature, value = features[column], row[column]
        if column in extreme:
            clauses.append(feature.describe(value))
        elif column in covered:
            continue
        elif broken := [line for line in model.relations[column] if line.miss(value, row) > 1]:
            line = max(broken, key=lambda line: line.miss(value, row))
            # Beside an extreme value that is named anyway, its partner is no second finding.
            if line.partner not in extreme:
                given = row[line.partner]
                context = features[line.partner].cite(given)
                clauses.append(feature.describe_beside(value, line.expected(given), context))
                covered.update(line.partner for line in broken)
        elif not feature.is_typical(value):
            clauses.append(feature.describe(value))
        elif column == columns[0]:
            others = [other for other in columns[1:] if other not in extreme]
            company = " and ".join(features[other].cite(row[other]) for other in others)
            ending = f"together with {company}" if others else "for this row"
            clauses.append(f"{feature.cite(value)} is unusual {ending}")
            covered.update(others)
    return "; ".join(clauses)


def stray_reasons(frame: pl.DataFrame, strays: dict[str, np.ndarray]) -> dict[int, list[str]]:
    """By row, a remark on each cell of a number column that holds something else."""
    remarks: dict[int, list[str]] = {}
    for name, rows in strays.items():
        cells = frame.get_column(name).gather(rows).cast(pl.String)
        for row, cell in zip(rows.tolist(), cells, strict=True):
            remarks.setdefault(row, []).append(f"{name} {quoted(cell)} is not a usable number")
    return remarks

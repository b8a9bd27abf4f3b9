"""Put the detector's explanation of a row into the user's columns and units."""

import numpy as np
import polars as pl

from ad_core import progress_to, report_progress
from ad_table.columns.features import NumberFeature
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
            parts = model.explain(block)
        # A filled gap is our guess, not the user's value, so it is never a reason.
        parts = np.where(np.isnan(block), -np.inf, parts)
        order = np.argsort(-parts, axis=1, kind="stable")[:, :_MOST_COLUMNS]
        leading = (np.take_along_axis(a, order, axis=1).tolist() for a in (block, parts))
        for columns, cells, weights in zip(order.tolist(), *leading, strict=True):
            features = [model.features[column] for column in columns]
            reasons.append(phrase(features, cells, weights))
        report_progress("explaining", len(reasons), len(rows))
    return reasons


def phrase(features: list[NumberFeature], values: list[float], parts: list[float]) -> str:
    """Word one row's leading columns, given with the largest part first."""
    cells = [(f, v) for f, v, part in zip(features, values, parts, strict=True) if part > -np.inf]
    named = cells[: 1 + sum(part > 0 and part >= _WORTH_NAMING * parts[0] for part in parts[1:])]
    feature, value = named[0]
    if not feature.is_typical(value):
        return "; ".join(f.describe(v) for f, v in named if not f.is_typical(v))
    # An ordinary value can only be at odds with other values, so those are named with it.
    partners = named[1:] or cells[1:2]
    if not partners:
        return f"{feature.cite(value)} is the row's most unusual value"
    others = " and ".join(f.cite(v) if f.is_typical(v) else f.describe(v) for f, v in partners)
    if all(f.is_typical(v) for f, v in partners):
        return f"{feature.cite(value)} is unusual together with {others}"
    return f"{feature.cite(value)} is unusual given that {others}"


def stray_reasons(frame: pl.DataFrame, strays: dict[str, np.ndarray]) -> dict[int, list[str]]:
    """By row, a remark on each cell of a number column that holds something else."""
    remarks: dict[int, list[str]] = {}
    for name, rows in strays.items():
        cells = frame.get_column(name).gather(rows).cast(pl.String)
        for row, cell in zip(rows.tolist(), cells, strict=True):
            remarks.setdefault(row, []).append(f"{name} {quoted(cell)} is not a usable number")
    return remarks

"""Which column usually moves with which, to word a reason: "tax 50 is low for amount 726".

The detector alone decides which columns a reason is about. It cannot always name the other
side of a broken relation, because a value in the middle of its range has no part in a score.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from ad_table._saved import saved
from ad_table._schema.number_feature import NumberFeature, on_their_scales, sample_rows

_SAMPLE_ROWS = 2_000
_FEWEST_ROWS = 20
_WEAKEST_CORRELATION = 0.6
_MOST_PARTNERS = 3
_PAIRS_AT_ONCE = 200


@saved("relation", "partner", "slope", "intercept", "tolerance")
@dataclass(frozen=True)
class Relation:
    """A column is usually within ``tolerance`` of a line through column number ``partner``.

    Both are on the scales that they are judged on.
    """

    partner: int
    slope: float
    intercept: float
    tolerance: float

    def expected(self, partner_value: Any) -> Any:
        return self.intercept + self.slope * partner_value

    def miss(self, value: float, partner_value: float) -> float:
        """How far off the line ``value`` is: above 1 the relation is broken. NaN beside a gap."""
        return float(abs(value - self.expected(partner_value)) / self.tolerance)


def clipped(values: np.ndarray) -> np.ndarray:
    """Each column cut to its central nine tenths, so that no anomaly counts, and centred.

    Gaps become 0.
    """
    ordered, counts = np.sort(values, axis=0), (~np.isnan(values)).sum(axis=0)
    places = np.rint(np.outer([0.05, 0.95], np.maximum(counts - 1, 0))).astype(int)
    low, high = np.take_along_axis(ordered, places, axis=0) if len(values) else (0, 0)
    central = np.clip(values, low, high) - low
    result: np.ndarray = np.nan_to_num(central - np.nansum(central, axis=0) / np.maximum(counts, 1))
    return result


def correlations(centred: np.ndarray) -> np.ndarray:
    norms = np.linalg.norm(centred, axis=0)
    unit = np.divide(centred, norms, out=np.zeros_like(centred), where=norms > 0)
    products: np.ndarray = unit.T @ unit
    return products


def learn_relations(features: list[NumberFeature], values: np.ndarray) -> list[list[Relation]]:
    """For each column, its lines on the few columns that are strongly correlated with it."""
    if not features:
        return []
    values = on_their_scales(features, values[sample_rows(len(values), _SAMPLE_ROWS)])
    strength = np.abs(correlations(clipped(values)))
    np.fill_diagonal(strength, 0)
    partners = largest_in_rows(strength, _MOST_PARTNERS)
    is_strong = np.take_along_axis(strength, partners, axis=1) >= _WEAKEST_CORRELATION
    pairs = np.column_stack([np.nonzero(is_strong)[0], partners[is_strong]])
    relations: list[list[Relation]] = [[] for _ in features]
    by_column, roundings = np.ascontiguousarray(values.T), [_rounding(f) for f in features]
    for start in range(0, len(pairs), _PAIRS_AT_ONCE):
        some = pairs[start : start + _PAIRS_AT_ONCE]
        lines = _fit_lines(by_column[some[:, 1]], by_column[some[:, 0]])
        for (column, partner), (slope, intercept, scatter) in zip(
            some.tolist(), lines, strict=True
        ):
            if not math.isnan(slope):
                tolerance = max(2 * scatter, roundings[column]) or 1e-300
                relations[column].append(Relation(partner, slope, intercept, tolerance))
    return relations


def largest_in_rows(values: np.ndarray, count: int) -> np.ndarray:
    """The places of each row's ``count`` largest values; of two that tie, the earlier first.

    >>> largest_in_rows(np.array([[1.0, 5.0, -np.inf, 5.0], [-np.inf, -np.inf, 0.0, -np.inf]]), 3)
    array([[1, 3, 0],
           [2, 0, 1]])
    """
    left, rows = np.maximum(values, np.finfo(float).min), np.arange(len(values))
    places = np.empty((len(values), min(count, values.shape[1])), dtype=np.intp)
    for turn in places.T:
        turn[:] = left.argmax(axis=1)
        left[rows, turn] = -np.inf
    return places


def _fit_lines(x: np.ndarray, y: np.ndarray) -> list[list[float]]:
    """For each pair of rows, the slope, the intercept and the scatter; NaN if there is no line."""
    gaps = np.isnan(x + y)
    counts = (~gaps).sum(axis=1, keepdims=True)
    # The median slope between points half a table apart: Theil and Sen's, on n pairs, not n².
    if gaps.any():  # each pair's complete points go first
        order = np.argsort(gaps, axis=1, kind="stable")
        x, y = (np.take_along_axis(np.where(gaps, np.nan, each), order, axis=1) for each in (x, y))
        others = (np.arange(x.shape[1]) - counts // 2) % np.maximum(counts, 1)
        run, rise = (each - np.take_along_axis(each, others, axis=1) for each in (x, y))
    else:
        run, rise = (each - np.roll(each, x.shape[1] // 2, axis=1) for each in (x, y))
    slope = row_quantiles(rise / np.where((run != 0) & (counts >= _FEWEST_ROWS), run, np.nan), 0.5)
    intercept = row_quantiles(y - slope * x, 0.5)
    scatter = row_quantiles(np.abs(y - intercept - slope * x), 0.9)
    lines: list[list[float]] = np.hstack([slope, intercept, scatter]).tolist()
    return lines


def row_quantiles(rows: np.ndarray, share: float | list[float]) -> np.ndarray:
    """A column for each share. numpy's ``nanquantile`` would loop over the rows in Python."""
    rows = np.sort(rows, axis=1)
    place = np.array(share) * np.maximum((~np.isnan(rows)).sum(axis=1, keepdims=True) - 1, 0)
    starts = np.arange(len(rows))[:, None] * rows.shape[1]
    low, high = (rows.take(starts + at(place).astype(int)) for at in (np.floor, np.ceil))
    quantiles: np.ndarray = low + (high - low) * (place % 1)
    return quantiles


def _rounding(feature: NumberFeature) -> float:
    """An exact relation still differs by this, which the reason could not even show."""
    return float(
        feature.scaled(feature.high + 10.0**-feature.decimals) - feature.scaled(feature.high)
    )

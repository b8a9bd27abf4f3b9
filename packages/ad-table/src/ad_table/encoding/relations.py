"""Which column usually moves with which, to word a reason: "tax 50 is low for amount 726".

The detector alone decides which columns a reason is about. It cannot always name the other
side of a broken relation, because a value in the middle of its range has no part in a score.
"""

from dataclasses import dataclass

import numpy as np

from ad_table.columns.features import NumberFeature, on_their_scales, sample_rows

_SAMPLE_ROWS = 2_000
_FEWEST_ROWS = 20
_WEAKEST_CORRELATION = 0.6
_MOST_PARTNERS = 3


@dataclass(frozen=True)
class Relation:
    """A column is usually within ``tolerance`` of a line through column number ``partner``.

    Both are on the scales that they are judged on.
    """

    partner: int
    slope: float
    intercept: float
    tolerance: float

    def expected(self, partner_value: float) -> float:
        return self.intercept + self.slope * partner_value

    def miss(self, value: float, partner_value: float) -> float:
        """How far off the line ``value`` is: above 1 the relation is broken. NaN beside a gap."""
        return abs(value - self.expected(partner_value)) / self.tolerance


def clipped(values: np.ndarray) -> np.ndarray:
    """Each column cut to its central nine tenths, so that no anomaly counts, and centred.

    Gaps become 0.
    """
    result = np.zeros_like(values)
    for j, column in enumerate(values.T):
        present = ~np.isnan(column)
        if present.any():
            low, high = np.quantile(column[present], [0.05, 0.95], method="nearest")
            central = np.clip(column[present], low, high) - low
            result[present, j] = central - central.mean()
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
    relations = []
    for column, strengths in enumerate(strength):
        strong = np.flatnonzero(strengths >= _WEAKEST_CORRELATION)
        partners = strong[np.argsort(-strengths[strong], kind="stable")][:_MOST_PARTNERS]
        lines = (_fit_line(values, column, int(partner), features) for partner in partners)
        relations.append([line for line in lines if line])
    return relations


def _fit_line(
    values: np.ndarray, column: int, partner: int, features: list[NumberFeature]
) -> Relation | None:
    pairs = values[:, [partner, column]]
    x, y = pairs[~np.isnan(pairs).any(axis=1)].T
    # The median slope between rows half a table apart: Theil and Sen's, on n pairs, not n².
    run, rise = x - np.roll(x, len(x) // 2), y - np.roll(y, len(y) // 2)
    if len(x) < _FEWEST_ROWS or not run.any():
        return None
    slope = float(np.median(rise[run != 0] / run[run != 0]))
    intercept = float(np.median(y - slope * x))
    scatter = float(np.quantile(np.abs(y - intercept - slope * x), 0.9))
    # An exact relation still differs by rounding, which the reason could not even show.
    feature = features[column]
    rounding = feature.scaled(feature.high + 10.0**-feature.decimals) - feature.scaled(feature.high)
    tolerance = max(2 * scatter, float(rounding)) or 1e-300
    return Relation(partner, slope, intercept, tolerance)

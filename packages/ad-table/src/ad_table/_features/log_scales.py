"""Choose the number columns to judge on a log scale.

An amount ten times the usual is as odd as one a tenth of it, and a long tail is no anomaly. But
logs also hide real outliers in a tail, and bend exact sums, so a column has to earn them.
"""

from dataclasses import replace

import numpy as np

from ad_table._features.gaps import GapFiller
from ad_table._schema.number_feature import NumberFeature, on_their_scales, sample_rows

_SAMPLE_ROWS = 5_000
_FEWEST_VALUES = 20
# How lopsided a column must be, where 0 is symmetric and 1 has nothing below its median. Between
# groups, sizes differ by factors, so there a little is enough.
_LEAST_SKEW, _LEAST_SKEW_IN_GROUPS = 0.4, 0.25
_MOST_SKEW_LEFT = 0.2
_MOST_COLUMNS_TO_COMPARE = 100


def with_log_scales(
    features: list[NumberFeature], values: np.ndarray, in_groups: bool
) -> list[NumberFeature]:
    values = values[sample_rows(len(values), _SAMPLE_ROWS)]
    chosen = [
        replace(feature, knee=_knee(column[~np.isnan(column)], in_groups))
        for feature, column in zip(features, values.T, strict=True)
    ]
    if not any(f.knee for f in chosen) or not 2 <= len(features) <= _MOST_COLUMNS_TO_COMPARE:
        return chosen
    # A column that the others predict far better as it is, like net + tax = gross, stays so.
    plain, logged = _unexplained(values), _unexplained(on_their_scales(chosen, values))
    keep_plain = 20 * plain < logged
    return [features[j] if keep_plain[j] else feature for j, feature in enumerate(chosen)]


def _knee(values: np.ndarray, in_groups: bool) -> float:
    """Where the log scale turns linear, or 0 if the column is better off without one."""
    positive = values[values > 0]
    is_positive = len(positive) >= 0.98 * len(values)  # a zero or less is then itself far out
    if not (is_positive or (in_groups and np.mean(values < 0) < 0.02)):
        return 0.0
    if len(np.unique(positive)) < _FEWEST_VALUES:
        return 0.0
    before = _skew(values)
    if before < (_LEAST_SKEW_IN_GROUPS if in_groups else _LEAST_SKEW):
        return 0.0
    low, above_zeros = np.quantile(positive, [0.02, 0.05]).tolist()
    knee: float = low / 100 if is_positive else above_zeros
    after = abs(_skew(np.arcsinh(values / knee)))
    return knee if (after < before if in_groups else after <= _MOST_SKEW_LEFT) else 0.0


def _skew(values: np.ndarray) -> float:
    low, middle, high = np.quantile(values, [0.05, 0.5, 0.95])
    return float((high + low - 2 * middle) / (high - low)) if high > low else 0.0


def _unexplained(values: np.ndarray) -> np.ndarray:
    """The share of each column's variance that the other columns leave, among the usual rows."""
    return 1 / GapFiller.learn(values).precision.diagonal()

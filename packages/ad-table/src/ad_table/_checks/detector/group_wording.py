"""Word numbers against their group: "Val 48,200 is high for Prod p17 (typically 900 to 2,100)"."""

import math

import numpy as np

from ad_table._checks.base import Explanation, Wording
from ad_table._checks.detector.number_wording import word_combination, word_extreme
from ad_table._features.groups import Context
from ad_table._schema.cells import Cells
from ad_table._schema.number_feature import on_their_scales

# Nine in ten Gaussian values lie within this many standard deviations.
_TYPICAL = 1.645
_FAR_OUT, _SLACK = 5, 0.05


class GroupWords:
    """For one block of rows."""

    def __init__(self, context: Context, cells: Cells) -> None:
        self._context, self._cells, self._features = context, cells, cells.schema.numbers
        self._groups = context.known(cells.groups)
        self._scaled = on_their_scales(self._features, cells.numbers)

    def explain(self, parts: np.ndarray) -> Explanation:
        """A broken proportion is the fault of the column that is farther out for its group."""
        context, parts, partners = self._context, parts.copy(), np.full(parts.shape, -1)
        alone = abs(context.plain.standardise(self._scaled, self._groups))
        net = abs(context.standardise(self._scaled, self._cells.groups))
        for follower in context.followers:  # beside a gap the distance is NaN, so nothing is broken
            leader, broken = context.leaders[follower], net[:, follower] > _TYPICAL
            # Far out, the line is less sure than its spread says, and both values are just extreme.
            miss = net[:, follower] * context.net.spreads[self._groups, follower]
            distance = alone[:, follower] * context.plain.spreads[self._groups, follower]
            broken &= ~((alone[:, leader] > _FAR_OUT) & (miss < _SLACK * distance))
            moved = broken & (alone[:, leader] > alone[:, follower])
            partners[broken & ~moved, follower] = leader
            partners[
                moved & ((parts[:, follower] > parts[:, leader]) | (partners[:, leader] < 0)),
                leader,
            ] = follower
            parts[moved, leader] = np.maximum(parts[moved, leader], parts[moved, follower])
            parts[moved, follower] = -np.inf

        def describe(row: int, columns: list[int]) -> dict[int, Wording]:
            words, covered, values = {}, set(), self._cells.numbers[row]
            for column in columns:
                if column in covered:
                    continue
                if (partner := int(partners[row, column])) >= 0:
                    words[column] = self._out_of_proportion(row, column, partner)
                    covered.add(partner)
                elif extreme := self.out_of_range(row, column):
                    words[column] = extreme
                elif column == columns[0]:
                    where = self._where(row)
                    words[column] = word_combination(
                        self._features, values, parts[row], column, where
                    )
                    covered.update(columns)
            return words

        return Explanation([*self._cells.schema.number_sources], parts, describe)

    def out_of_range(self, row: int, column: int) -> Wording | None:
        """Against the group's typical values, or the table's if the group has none."""
        feature, group, where = self._features[column], self._groups[row], self._where(row)
        low, high = (
            feature.unscaled(end[group, column]) for end in (self._context.low, self._context.high)
        )
        if group < 0 or math.isnan(self._context.low[group, column]):
            low, high, where = feature.low, feature.high, ""
        value = float(self._cells.numbers[row, column])
        return None if low <= value <= high else word_extreme(feature, value, low, high, where)

    def _where(self, row: int) -> str:
        names, group = self._cells.schema.group, int(self._groups[row])
        return names.cite(group) if names and group >= 0 else ""

    def _out_of_proportion(self, row: int, subject: int, other: int) -> Wording:
        context, scaled, group = self._context, self._scaled[row], self._groups[row]
        follower = subject if context.leaders[subject] == other else other
        centre, slope = context.net.centres[group, follower], context.slopes[follower]
        expected, margin = (
            centre + slope * scaled[other],
            _TYPICAL * context.net.spreads[group, follower],
        )
        if subject != follower:
            expected, margin = (scaled[other] - centre) / slope, margin / abs(slope)
        feature, values = self._features[subject], self._cells.numbers[row]
        low, high = feature.unscaled(expected - margin), feature.unscaled(expected + margin)
        if feature.low >= 0 and high > 0:  # the line runs on below zero; the column does not
            low = max(low, 0)
        beside = " and ".join(
            filter(None, [self._where(row), self._features[other].cite(values[other])])
        )
        return word_extreme(feature, values[subject], low, high, beside)._replace(kind="relation")

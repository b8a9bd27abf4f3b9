"""Word numbers against their group: "Val 48,200 is high for Prod p17 (typically 900 to 2,100)"."""

import math

from ad_table._checks.base import Wording
from ad_table._checks.detector.number_wording import word_combination, word_extreme
from ad_table._features.groups import NO_LEADER, Context
from ad_table._schema.cells import Cells
from ad_table._schema.number_feature import on_their_scales

# Nine in ten Gaussian values lie within this many standard deviations.
_TYPICAL = 1.645


class GroupWords:
    """For one block of rows."""

    def __init__(self, context: Context, cells: Cells) -> None:
        self._context, self._cells, self._features = context, cells, cells.schema.numbers
        self._groups = context.known(cells.groups)
        self._scaled = on_their_scales(self._features, cells.numbers)
        self._alone = abs(context.plain.standardise(self._scaled, self._groups))
        self._net = abs(context.standardise(self._scaled, cells.groups))

    def word(self, row: int, columns: list[int]) -> dict[int, Wording]:
        """A clause for those of the blamed ``columns``, largest part first, that add something."""
        values, group = self._cells.numbers[row].tolist(), int(self._groups[row])
        names = self._cells.schema.group
        where = names.cite(group) if names and group >= 0 else ""
        clauses: dict[int, Wording] = {}
        covered: set[int] = set()
        leaders = self._context.leaders
        broken = [  # beside a gap the distance is NaN, so nothing is broken
            (column, int(leaders[column]))
            for column in columns
            if leaders[column] != NO_LEADER and self._net[row, column] > _TYPICAL
        ]
        for column in columns:
            if column in covered:
                continue
            if pair := next((pair for pair in broken if column in pair), None):
                clause = self._out_of_proportion(row, *pair, where)
                # A wrong leader is out of proportion to all its followers, and is one finding.
                if self._subject(row, *pair) not in covered:
                    clauses[column] = clause
                covered.update(pair)
                continue
            low, high, own = self._range(group, column)
            if not low <= values[column] <= high:
                feature = self._features[column]
                clauses[column] = word_extreme(feature, values[column], low, high, where * own)
            elif column == columns[0]:
                clauses[column] = word_combination(
                    self._features, values, column, columns[1:], where
                )
                covered.update(columns)
        return clauses

    def _range(self, group: int, column: int) -> tuple[float, float, bool]:
        """The typical values, and whether they are the group's own."""
        feature = self._features[column]
        ends = self._context.low[group, column], self._context.high[group, column]
        if group < 0 or math.isnan(ends[0]):
            return feature.low, feature.high, False
        return feature.unscaled(ends[0]), feature.unscaled(ends[1]), True

    def _subject(self, row: int, follower: int, leader: int) -> int:
        """The one that is farther out for its group."""
        return leader if self._alone[row, leader] > self._alone[row, follower] else follower

    def _out_of_proportion(self, row: int, follower: int, leader: int, where: str) -> Wording:
        context, scaled, group = self._context, self._scaled[row], self._groups[row]
        centre, slope = context.net.centres[group, follower], context.slopes[follower]
        margin = _TYPICAL * context.net.spreads[group, follower]
        subject, other, expected = follower, leader, centre + slope * scaled[leader]
        if self._subject(row, follower, leader) == leader:
            subject, other = leader, follower
            expected, margin = (scaled[follower] - centre) / slope, margin / abs(slope)
        feature, values = self._features[subject], self._cells.numbers[row]
        low, high = feature.unscaled(expected - margin), feature.unscaled(expected + margin)
        if feature.low >= 0 and high > 0:  # the line runs on below zero; the column does not
            low = max(low, 0)
        beside = " and ".join(filter(None, [where, self._features[other].cite(values[other])]))
        return word_extreme(feature, values[subject], low, high, beside)._replace(kind="relation")

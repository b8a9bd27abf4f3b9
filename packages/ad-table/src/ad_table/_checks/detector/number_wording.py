"""Word numbers against the whole table: "tax 50 is low for amount 726"."""

from dataclasses import dataclass

import numpy as np

from ad_table._checks.base import Wording
from ad_table._features.relations import Relation
from ad_table._features.similar_rows import SimilarRows
from ad_table._schema.number_feature import NumberFeature


@dataclass(frozen=True)
class NumberWords:
    """For one block of rows, which has these ``values`` and each one's part in the score."""

    features: list[NumberFeature]
    relations: list[list[Relation]]
    similar: SimilarRows | None
    values: np.ndarray
    parts: np.ndarray

    def word(self, row: int, columns: list[int]) -> dict[int, Wording]:
        """Words for those of the blamed ``columns``, largest part first, that add something."""
        values, words, covered = self.values[row], {}, set[int]()
        extreme = [column for column in columns if self.features[column].is_extreme(values[column])]
        for column in columns:
            feature, value = self.features[column], float(values[column])
            if column in extreme:
                words[column] = word_extreme(feature, value, feature.low, feature.high)
            elif column in covered:
                continue
            elif broken := self._broken(values, column):
                # Beside an extreme value that is named anyway, its partner is no second finding.
                if (partner := next(iter(broken))) not in extreme:
                    words[column] = broken[partner]
                    covered.update(broken)
            elif not feature.is_typical(value):
                words[column] = word_extreme(feature, value, feature.low, feature.high)
            elif column == columns[0]:
                words[column] = word_combination(self.features, values, self.parts[row], column, "")
                covered.update(columns)
        return words

    def _broken(self, values: np.ndarray, column: int) -> dict[int, Wording]:
        """By partner, the relations that the value breaks, the worst first."""
        feature, value, found = self.features[column], float(values[column]), []
        scaled = float(feature.scaled(value))
        for line in self.relations[column]:
            partner = self.features[line.partner]
            at = float(partner.scaled(values[line.partner]))
            if not (miss := line.miss(scaled, at)) > 1:
                continue
            near = self.similar.near(column, line, at) if self.similar else None
            if near and near[0] <= scaled <= near[2]:
                continue  # the line is wrong there, not the value
            side = "high" if scaled > (near[1] if near else line.expected(at)) else "low"
            message = f"{feature.cite(value)} is {side} for {partner.cite(values[line.partner])}"
            expected = feature.spell(feature.unscaled(near[1])) if near else None
            message += f" (typically about {expected})" if near else ""
            found.append((-miss, line.partner, Wording("relation", expected, message)))
        return {partner: words for _, partner, words in sorted(found)}


def word_extreme(
    feature: NumberFeature, value: float, low: float, high: float, context: str = ""
) -> Wording:
    message = feature.describe_against(value, low, high, context)
    return Wording("extreme", feature.span(low, high), message)


def word_combination(
    features: list[NumberFeature], values: np.ndarray, parts: np.ndarray, column: int, group: str
) -> Wording:
    """For an ordinary value, with the one or two others that have the largest ``parts``."""
    feature, where = features[column], f" for {group}" if group else ""
    others = [
        at for at in np.argsort(-parts, kind="stable") if at != column and not np.isnan(values[at])
    ]
    named = others[:1] + [at for at in others[1:2] if parts[at] > 0.25 * parts[column]]
    company = " and ".join(features[at].cite(values[at]) for at in named)
    how = (
        f"unusual{where} together with {company}"
        if named
        else f"an uncommon value{where}, though not an extreme one"
    )
    return Wording("combination", None, f"{feature.cite(values[column])} is {how}")

"""Word numbers against the whole table: "tax 50 is low for amount 726"."""

from ad_table._checks.base import Wording
from ad_table._features.relations import Relation
from ad_table._schema.number_feature import NumberFeature


def word_numbers(
    features: list[NumberFeature],
    relations: list[list[Relation]],
    row: list[float],
    columns: list[int],
) -> dict[int, Wording]:
    """A clause for those of the blamed ``columns``, largest part first, that add something."""
    extreme = [column for column in columns if features[column].is_extreme(row[column])]
    clauses: dict[int, Wording] = {}
    covered: set[int] = set()

    def scaled(column: int) -> float:
        return float(features[column].scaled(row[column]))

    for column in columns:
        feature, value = features[column], row[column]
        if column in extreme:
            clauses[column] = word_extreme(feature, value, feature.low, feature.high)
            continue
        if column in covered:
            continue
        misses = {
            line: line.miss(scaled(column), scaled(line.partner)) for line in relations[column]
        }
        if broken := [line for line, miss in misses.items() if miss > 1]:
            line = max(broken, key=misses.__getitem__)
            # Beside an extreme value that is named anyway, its partner is no second finding.
            if line.partner not in extreme:
                expected = feature.unscaled(line.expected(scaled(line.partner)))
                context = features[line.partner].cite(row[line.partner])
                message = feature.describe_beside(value, expected, context)
                clauses[column] = Wording("relation", feature.span(expected, expected), message)
                covered.update(line.partner for line in broken)
        elif not feature.is_typical(value):
            clauses[column] = word_extreme(feature, value, feature.low, feature.high)
        elif column == columns[0]:
            others = [other for other in columns[1:] if other not in extreme]
            clauses[column] = word_combination(features, row, column, others, "")
            covered.update(others)
    return clauses


def word_extreme(
    feature: NumberFeature, value: float, low: float, high: float, context: str = ""
) -> Wording:
    message = feature.describe_against(value, low, high, context)
    return Wording("extreme", feature.span(low, high), message)


def word_combination(
    features: list[NumberFeature], row: list[float], column: int, others: list[int], group: str
) -> Wording:
    """For ordinary values that are rare together."""
    company = " and ".join(features[other].cite(row[other]) for other in others)
    where = f" for {group or 'this row'}" if group or not company else ""
    ending = f" together with {company}" if company else ""
    message = f"{features[column].cite(row[column])} is unusual{where}{ending}"
    return Wording("combination", None, message)

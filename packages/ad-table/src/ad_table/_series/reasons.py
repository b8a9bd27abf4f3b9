"""Say what is odd about a reading, by comparing it with readings that a user can look up."""

from collections.abc import Mapping

import numpy as np

from ad_table._schema.number_feature import NumberFeature

_NEARBY = 5
_CYCLES_EACH_WAY = 3
_FEWEST_TO_COMPARE = 3


def describe(
    value: float, step: int, known: np.ndarray, cycles: Mapping[str, int], words: NumberFeature
) -> str:
    """``known`` holds the channel's readings by step, with NaN where the file has none.

    ``cycles`` has the steps in a "week" and a "day", where the times are dates.
    """
    before = _present(known[max(0, step - _NEARBY) : step])
    after = _present(known[step + 1 : step + 1 + _NEARBY])
    comparisons = {"the readings around it": before + after}
    for name, length in cycles.items():
        back = min(_CYCLES_EACH_WAY, step // length)
        same_time = known[step - back * length :: length][: back + 1 + _CYCLES_EACH_WAY]
        comparisons[f"this time of {name}"] = _present(np.delete(same_time, back))
    comparisons["the readings before it"] = before
    for context, others in comparisons.items():
        if len(others) >= _FEWEST_TO_COMPARE:
            low, high = min(others), max(others)
            if not 2 * low - high <= value <= 2 * high - low:
                return words.describe_against(value, low, high, context)
    if words.is_extreme(value):
        return words.describe(value)
    if any(len(side) == _NEARBY and set(side) == {value} for side in (before, after)):
        return f"{words.cite(value)} stays unchanged in an unusual stretch"
    return f"{words.cite(value)} is part of an unusual stretch"


def _present(values: np.ndarray) -> list[float]:
    present: list[float] = values[~np.isnan(values)].tolist()
    return present

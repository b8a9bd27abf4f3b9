"""Extreme values: a wide gap parts them from the rest of their column, whatever else the row holds.

The whole column is the measure, so a group whose values are all far out is found too. In a tail
that thins out evenly nothing is extreme, however long it is.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np

from ad_table._checks.base import CellCheck, Findings, Training
from ad_table._checks.scale import by_share
from ad_table._saved import saved
from ad_table._schema.columns import Column
from ad_table._schema.number_feature import NumberFeature
from ad_table._schema.partition import Partition
from ad_table._schema.row import Row

# More rows than this beyond a gap are a segment of the table.
_MOST_BEYOND = 0.05
_FEWEST_WITHIN, _MOST_WITHIN = 12, 100
# A value beyond a gap lies at least this many times as far out as the last one within.
_LEAST_GAP = 3.0
# By chance, a step is this many times its expected size in one tail of e**5, about 150.
_SURPRISE = 5.0
_LEAST_POSITIVE = 1e-200
_SAMPLE_ROWS = 20_000


def edge_and_fence(distances: np.ndarray, rows: int) -> tuple[float, float]:
    """Of the positive ``distances`` from the centre: the last within, and where extreme begins.

    In a long tail, the step from the largest log distance to the next is exponential, with the
    tail's index as its mean. That index is Hill's estimate from the values within.

    >>> [round(each) for each in edge_and_fence(np.r_[1:101, 5000.0], 200)]
    [100, 300]
    """
    most = min(max(int(_MOST_BEYOND * rows), 1), len(distances) - _FEWEST_WITHIN)
    if most < 0:
        return np.inf, np.inf
    window = min(max(_FEWEST_WITHIN, len(distances) // 4), _MOST_WITHIN, len(distances) - most) - 1
    count = most + window + 1
    logs = np.log(np.sort(np.partition(distances, -count)[-count:])[::-1])
    sums = np.cumsum(logs)

    def needed(beyond: int) -> float:
        """The step that parts so many values from the rest."""
        end = beyond + window
        index = (sums[end - 1] - (sums[beyond - 1] if beyond else 0)) / window - logs[end]
        # Steps shrink further in, so a gap behind many values is the more telling. But the more
        # rows lie beyond, the wider it must be for them not to be a segment.
        least = math.log(_LEAST_GAP * max(beyond / max(0.015 * rows, 5), 1))
        return float(max(least, _SURPRISE * index / math.sqrt(max(beyond, 1))))

    steps = logs[:most] - logs[1 : most + 1]
    wide = (steps > math.log(_LEAST_GAP)).nonzero()[0].tolist()
    within = max((at + 1 for at in wide if steps[at] > needed(at + 1)), default=0)
    return math.exp(logs[within]), math.exp(min(logs[within] + needed(within), 700))


@saved("fence", "column", "side", "centre", "edge", "limit")
@dataclass(frozen=True)
class Fence:
    """On one ``side`` of a column's median: "above", "below", or "tiny" for how many times less.

    The ordinary distances end at ``edge``, and those beyond ``limit`` are extreme.
    """

    column: str
    side: str
    centre: float
    edge: float
    limit: float

    def is_beyond(self, values: Any) -> Any:
        """For one number, or an array of them."""
        if self.side == "tiny":
            return (values < self.centre / self.limit) & (values > _LEAST_POSITIVE)
        if self.side == "above":
            return values > self.centre + self.limit
        return values < self.centre - self.limit

    def cuts(self, low: float, high: float) -> bool:
        """Whether a value between these two may be beyond it."""
        if self.side == "tiny":
            low = max(low, 2 * _LEAST_POSITIVE)
        return bool(self.is_beyond(high if self.side == "above" else low))


def _distances(values: np.ndarray, side: str, centre: float) -> np.ndarray:
    if side == "tiny":
        return np.divide(centre, values, out=np.zeros(len(values)), where=values > _LEAST_POSITIVE)
    return values - centre if side == "above" else centre - values


def _fences(feature: NumberFeature, column: Column, sample: np.ndarray) -> Iterator[Fence]:
    """``sample`` is sorted, and has no gaps."""
    values, centre, found = column.numbers, float(sample[len(sample) // 2]), {}
    rows = int(np.count_nonzero(values == values))
    if len(sample) > 10_000:  # only the tails matter, and picking them out is quicker than sorting
        outer = int(1.5 * _MOST_BEYOND * len(sample))
        zeros = int(np.searchsorted(sample, 0, "right")) if feature.knee else 0
        low = sample[min(zeros + outer, len(sample) - 1)]
        values = values.compress((values <= low) | (values >= sample[-outer]))
    for side in ("above", "below", "tiny") if feature.knee and centre > 0 else ("above", "below"):
        distances = _distances(values, side, centre)
        found[side] = edge_and_fence(distances[distances > (side == "tiny")], rows)
    for side, other in (("above", "below"), ("below", "above")):
        # A short side is no reason to call a step extreme that is ordinary on the other.
        if np.isinf(found[side][0]):
            found[side] = found[other]
        elif found[side][1] < found[other][0] < np.inf and not feature.knee:
            found[side] = found[other][0] / _LEAST_GAP, found[other][0]
    for side, (edge, limit) in found.items():
        if np.isfinite(limit):
            yield Fence(feature.name, side, centre, edge, limit)


@saved("extremes", "fences")
@dataclass(frozen=True)
class Extremes(CellCheck):
    fences: list[Fence]

    @classmethod
    def learn(cls, training: Training) -> Self | None:
        fences: list[Fence] = []
        for feature in training.sample.cells.schema.given_numbers:
            drawn = training.sample.columns.sample(_SAMPLE_ROWS)[feature.name]
            if len(sample := drawn.ordered):
                fences += _fences(feature, training.sample.columns[feature.name], sample)
        return cls(fences) if fences else None

    def score_one(self, row: Row) -> float | None:
        return None if any(f.is_beyond(row.number_of(f.column)) for f in self.fences) else 0.0

    def find(self, rows: Partition) -> Iterator[Findings]:
        for fence in self.fences:
            if not fence.cuts(*rows.columns.span_of(fence.column)):
                continue
            column = rows.columns[fence.column]
            if len(at := np.flatnonzero(fence.is_beyond(column.numbers))):
                distances = _distances(column.numbers[at], fence.side, fence.centre)
                most = 2.0 if fence.side == "tiny" else 3.0
                scores = by_share(fence.edge / distances, 1.01 / _LEAST_GAP, most)
                assert isinstance(column.feature, NumberFeature)
                describe = partial(_describe, column.feature, column.numbers)
                yield Findings("extreme", column.name, at, scores, describe, [column.name])


def _describe(feature: NumberFeature, values: np.ndarray, row: int) -> tuple[str, str]:
    low, high = (feature.format.spell(end, feature.decimals) for end in (feature.low, feature.high))
    return low if low == high else f"{low} to {high}", feature.describe(values[row])

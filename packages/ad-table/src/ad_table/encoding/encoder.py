"""The detector's matrix: the numbers, then one column of rarity, then any indicators."""

from dataclasses import dataclass, replace

import numpy as np

from ad_table.columns.cells import Cells
from ad_table.columns.features import on_their_scales, sample_rows
from ad_table.encoding.context import Context, find_context
from ad_table.encoding.gaps import GapFiller
from ad_table.encoding.rarity import Rarity
from ad_table.encoding.skew import with_log_scales

# Detectors measure a column against its own spread, so a column cannot be given less weight by
# scaling it. Noise in the training rows does that; rows are always scored without it.
_RARITY_BLUR = 0.75  # without it, a column that is mostly 0 makes every minority an anomaly
_SIZE_BLUR = 2.0  # within a group, a row's size says less than its proportions
_MOST_INDICATORS = 32


def choose_view(cells: Cells, training: np.ndarray, free_categories: list[int]) -> Cells:
    """The cells with their log scales, and grouped by one of ``free_categories`` if that pays."""
    rows = cells.take(training)
    features = cells.schema.numbers
    if cells.schema.group is None and not (free_categories and features):
        return cells.with_numbers_as(with_log_scales(features, rows.numbers, in_groups=False))
    in_groups = with_log_scales(features, rows.numbers, in_groups=True)
    if cells.schema.group is None:
        values = on_their_scales(in_groups, rows.numbers)
        found = find_context(values, rows.codes[:, free_categories])
        if found is None:
            return choose_view(cells, training, [])
        cells = cells.grouped_by(free_categories[found])
    return cells.with_numbers_as(in_groups)


@dataclass(frozen=True)
class Encoder:
    """Each of ``indicators`` is a category column and a code of it, for a column of 0 and 1.

    ``blur`` has, for each column of the matrix, the deviation of the noise to train with.
    """

    context: Context | None
    gap_filler: GapFiller | None
    rarity: Rarity | None
    indicators: list[tuple[int, int]]
    blur: np.ndarray

    @classmethod
    def learn(cls, cells: Cells, known: np.ndarray | None) -> "Encoder":
        """``known`` marks the anomalies that a labelled detector will learn from."""
        schema, context = cells.schema, None
        blur = np.zeros(len(schema.numbers))
        if schema.group and schema.numbers:
            values = on_their_scales(schema.numbers, cells.numbers)
            context = Context.learn(values, cells.groups, len(schema.group.keys))
            if known is None:  # labels say for themselves what matters
                blur[context.leaders[context.followers]] = _SIZE_BLUR
        rarity = Rarity.learn(cells)
        indicators = [] if known is None else _choose_indicators(cells.codes, known)
        blur = np.r_[blur, [_RARITY_BLUR] * (rarity is not None), np.zeros(len(indicators))]
        return cls(context, None, rarity, indicators, blur)

    def ready_for_gaps(self, cells: Cells) -> "Encoder":
        """It costs a covariance matrix, so it is put off until there are gaps, or may be."""
        if self.gap_filler or not cells.schema.numbers:
            return self
        sample = cells.take(sample_rows(len(cells), 200_000))
        return replace(self, gap_filler=GapFiller.learn(self._numbers(sample)))

    def encode(self, cells: Cells, noise: np.random.Generator | None = None) -> np.ndarray:
        """Finite floats. With ``noise`` they are for training: blurred, and gaps scattered."""
        matrix = self._numbers(cells)
        if self.gap_filler and (incomplete := np.isnan(matrix).any(axis=1)).any():
            matrix = matrix.copy()
            matrix[incomplete] = self.gap_filler.fill(matrix[incomplete], noise)
        extra = [self.rarity.encode(cells)] if self.rarity else []
        extra += [cells.codes[:, column] == code for column, code in self.indicators]
        if extra:
            matrix = np.column_stack([matrix, *extra])
        if noise is not None:  # a blurred matrix is never the cells' own array
            for column in np.flatnonzero(self.blur):
                matrix[:, column] += self.blur[column] * noise.standard_normal(len(matrix))
        return matrix

    def _numbers(self, cells: Cells) -> np.ndarray:
        values = on_their_scales(cells.schema.numbers, cells.numbers)
        return self.context.standardise(values, cells.groups) if self.context else values


def _choose_indicators(codes: np.ndarray, known: np.ndarray) -> list[tuple[int, int]]:
    """The values that the known anomalies share more often than chance would have them."""
    found = []
    for column, values in enumerate(codes.T):
        everywhere = np.bincount(values + 1) / len(values)
        among_known = np.bincount(values[known] + 1, minlength=len(everywhere))
        expected = known.sum() * everywhere
        excess = (among_known - expected) / np.sqrt(expected * (1 - everywhere) + 0.25)
        for code in np.flatnonzero((excess[1:] >= 2) & (among_known[1:] >= 2)):
            found.append((-excess[code + 1], column, int(code)))
    return [(column, code) for _, column, code in sorted(found)[:_MOST_INDICATORS]]

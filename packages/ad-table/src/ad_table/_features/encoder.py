"""The matrix that the detector sees."""

from dataclasses import dataclass, replace

import numpy as np

from ad_table._features.counts import ValueCounts
from ad_table._features.gaps import GapFiller
from ad_table._features.group_measures import measurer_of
from ad_table._features.groups import Context, find_context
from ad_table._features.log_scales import with_log_scales
from ad_table._features.rarity import Rarity
from ad_table._saved import saved
from ad_table._schema.cells import Cells
from ad_table._schema.number_feature import on_their_scales, sample_rows

# With no numbers, rarity is the detector's column after all. Noise in the training rows then
# gives it the spread that its scale stands for.
_RARITY_BLUR = 0.15
_MOST_INDICATORS = 32
_GAP_SAMPLE_ROWS = 200_000


def choose_view(cells: Cells, rows: Cells, free_categories: list[int]) -> Cells:
    """The cells with their log scales, and grouped by one of ``free_categories`` if that pays.

    ``rows`` are the training rows among them.
    """
    features = cells.schema.numbers
    if cells.schema.group is None and not (free_categories and features):
        return cells.with_numbers_as(with_log_scales(features, rows.numbers, in_groups=False))
    in_groups = with_log_scales(features, rows.numbers, in_groups=True)
    if cells.schema.group is None:
        values = on_their_scales(in_groups, rows.numbers)
        found = find_context(values, rows.codes[:, free_categories])
        if found is None:
            return choose_view(cells, rows, [])
        cells = cells.grouped_by(free_categories[found])
    return cells.with_numbers_as(in_groups)


@saved("encoder", "context", "gap_filler", "rarity", "sizes", "indicators")
@dataclass(frozen=True)
class Encoder:
    """The matrix has the numbers but for the ``sizes``, then the ``indicators``.

    Each of those is a category column and a code of it, for a column of 0 and 1. In a table without
    numbers, ``rarity`` takes their place, which is 0 if it has only vectors.
    """

    context: Context | None
    gap_filler: GapFiller | None
    rarity: Rarity | None
    sizes: list[int]
    indicators: list[tuple[int, int]]

    @classmethod
    def learn(cls, cells: Cells, known: np.ndarray | None, counts: ValueCounts | None) -> "Encoder":
        """``known`` marks the anomalies that a labelled detector will learn from."""
        schema, context, sizes = cells.schema, None, []
        if schema.group and schema.numbers:
            values = on_their_scales(schema.numbers, cells.numbers)
            measurer = measurer_of(counts) if counts else None
            context = Context.learn(values, cells.groups, len(schema.group.keys), measurer)
            if known is None:  # labels say for themselves what matters
                sizes = np.unique(context.leaders[context.followers]).tolist()
        indicators = [] if known is None else _choose_indicators(cells.codes, known)
        rarity = None if schema.numbers else Rarity.learn(cells, counts)
        return cls(context, None, rarity, sizes, indicators)

    def ready_for_gaps(self, cells: Cells) -> "Encoder":
        """It costs a covariance matrix, so it is put off until there are gaps, or may be."""
        if self.gap_filler or not cells.schema.numbers:
            return self
        sample = cells.take(sample_rows(len(cells), _GAP_SAMPLE_ROWS))
        return replace(self, gap_filler=GapFiller.learn(self._numbers(sample)))

    def encode(self, cells: Cells, noise: np.random.Generator | None = None) -> np.ndarray:
        """Finite floats. With ``noise`` they are for training, and the fills are scattered."""
        matrix = self._numbers(cells)
        if self.gap_filler and (incomplete := np.isnan(matrix).any(axis=1)).any():
            matrix = matrix.copy()
            matrix[incomplete] = self.gap_filler.fill(matrix[incomplete], noise)
        if self.sizes:
            matrix = np.delete(matrix, self.sizes, axis=1)
        if not cells.schema.numbers:
            blur = 0 if noise is None else noise.normal(0, _RARITY_BLUR, len(cells))
            rarity = self.rarity.encode(cells) if self.rarity else np.zeros(len(cells))
            matrix = (rarity + blur)[:, None]
        indicators = [cells.codes[:, column] == code for column, code in self.indicators]
        return np.column_stack([matrix, *indicators]) if indicators else matrix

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

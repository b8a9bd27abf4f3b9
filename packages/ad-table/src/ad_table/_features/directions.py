"""How far a vector's direction lies from those of the training rows.

They stay out of the detector's matrix, where hundreds of columns would bury the table's own.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ad_core.thresholds import auto_threshold, tail_threshold
from ad_table._saved import saved
from ad_table._schema.number_feature import sample_rows
from ad_table._schema.skipped_rows import FEWEST_ROWS

# The few nearest rows show a lone vector among many small topics. A small group hides from those,
# but not from the nearest twentieth of the rows: a group that large is a segment.
_FEW, _SEGMENT_SHARE = 10, 0.05
# The vectors kept to compare with. They set the time for each row, and the size of a model file.
_MOST_NUMBERS, _FEWEST_KEPT, _MOST_KEPT = 1_500_000, 2_000, 4_096
_BLOCK_ROWS = 256
_SAME, _LEAST_SPREAD = 1e-12, 1e-4
# In more dimensions, distances crowd together and have no long tail that might be ordinary.
_MOST_WITH_TAILS = 32


@saved("directions", "kept", "counts", "usual", "flagged")
@dataclass(frozen=True)
class Directions:
    """A row's distances are the mean cosine distances to its ``counts`` nearest of the ``kept``.

    ``usual`` has their 5th, 50th, 90th and 95th percentiles. A row is ``flagged`` from that many
    times as far above the median as the 90th.
    """

    kept: np.ndarray
    counts: list[int]
    usual: np.ndarray
    flagged: float

    @classmethod
    def learn(cls, vectors: np.ndarray, rows: np.ndarray) -> "Directions":
        """From those ``rows``, of which none is all zeros."""
        size = vectors.shape[1]
        most = min(max(_MOST_NUMBERS // size, _FEWEST_KEPT), _MOST_KEPT)
        kept = vectors[rows[sample_rows(len(rows), most)]]
        few = min(_FEW, len(kept) // 2)
        blank = cls(kept, [few, max(few, int(_SEGMENT_SHARE * len(kept)))], np.empty(0), 1.0)
        distances = blank.distances(kept)
        # A text that recurs is near itself, which must not make every other text look far.
        is_single = distances[:, 0] > _SAME
        if is_single.sum() >= max(FEWEST_ROWS, _SEGMENT_SHARE * len(kept)):
            distances = distances[is_single]
        fitted = replace(blank, usual=np.percentile(distances, [5, 50, 90, 95], axis=0))
        scores = fitted.scores(distances).max(axis=1)
        fence = auto_threshold(scores, reach=3 * (1 + len(scores) ** -0.5))
        tail = tail_threshold(scores) if size <= _MOST_WITH_TAILS else 0
        return replace(fitted, flagged=max(fence, tail, 3.0))

    def distances(self, vectors: np.ndarray) -> np.ndarray:
        """A column for each of the ``counts``. One copy is skipped: no row is its own neighbour."""
        found, most = np.empty((len(vectors), len(self.counts))), max(self.counts)
        for start in range(0, len(vectors), _BLOCK_ROWS):
            rows = slice(start, start + _BLOCK_ROWS)
            opposites = -_at_length_one(vectors[rows]) @ self._units.T
            opposites.partition(most, axis=1)
            nearest = 1 + np.sort(opposites[:, : most + 1], axis=1)
            nearest = np.where(nearest[:, :1] < _SAME, nearest[:, 1:], nearest[:, :-1])
            found[rows] = np.column_stack([nearest[:, :n].mean(axis=1) for n in self.counts])
        return found

    def scores(self, distances: np.ndarray) -> np.ndarray:
        """0 at the median distance, and 1 where a row is flagged."""
        _, middle, high, _ = self.usual
        spread = np.maximum(high - middle, _LEAST_SPREAD)
        return np.asarray((distances - middle) / spread / self.flagged)

    @cached_property
    def _units(self) -> np.ndarray:
        return _at_length_one(self.kept)


def _at_length_one(vectors: np.ndarray) -> np.ndarray:
    vectors = vectors.astype(np.float64)
    return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True))

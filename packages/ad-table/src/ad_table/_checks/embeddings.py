"""A vector, such as a text's embedding, that points away from all others, or that is faulty."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ad_table._checks.base import Check, Explanation, Training, Wording
from ad_table._checks.missing import has_drifted
from ad_table._checks.scale import CERTAIN, WEAKEST, by_share
from ad_table._features.directions import Directions
from ad_table._features.rarity import soft_maximum
from ad_table._saved import saved
from ad_table._schema.cells import Schema
from ad_table._schema.partition import Partition, Partitions
from ad_table._schema.skipped_rows import FEWEST_ROWS

_SOUND, _MISSING, _STRAY, _ZEROS = range(4)
_FAULTS_FLAGGED_BELOW = 0.01
_SHARPNESS = 10
# In logarithms, a length is extreme this many times as far from the median as nine in ten lie.
_LENGTH_REACH, _LEAST_FACTOR = 5.0, 1.5


@saved("vector column", "place", "directions", "fault_scores", "lengths")
@dataclass(frozen=True)
class VectorColumn:
    """``place`` is its position among the vectors. A fault scores by its share in training.

    ``lengths`` has the 5th, 50th and 95th percentiles of the vectors' lengths.
    """

    place: int
    directions: Directions
    fault_scores: np.ndarray
    lengths: np.ndarray

    @classmethod
    def learn(cls, training: Training, place: int) -> Self | None:
        sample, order = training.sample, training.order
        faults = _faults(sample, place)
        rows = order[(faults[order] == _SOUND) & ~sample.known[order]]
        if len(rows) < FEWEST_ROWS:
            return None
        shares = np.maximum(np.bincount(faults, minlength=_ZEROS + 1), 1) / len(faults)
        scores = by_share(shares, _FAULTS_FLAGGED_BELOW, CERTAIN)
        scores[_STRAY] = CERTAIN
        directions = Directions.learn(sample.cells.vectors[place], rows)
        lengths = np.percentile(_lengths(directions.kept), [5, 50, 95])
        return cls(place, directions, np.where(scores < WEAKEST, 0, scores), lengths)

    def bind(self, partitions: Partitions) -> Self:
        if not has_drifted(_faults(partitions.some_rows, self.place) == _MISSING):
            return self
        scores = self.fault_scores.copy()
        scores[_MISSING] = 0
        return replace(self, fault_scores=scores)

    def score(self, rows: Partition) -> np.ndarray:
        faults = _faults(rows, self.place)
        scores, sound = self.fault_scores[faults], faults == _SOUND
        vectors = rows.cells.vectors[self.place][sound]
        far = self.directions.scores(self.directions.distances(vectors)).max(axis=1)
        far = np.maximum(far, self._score_lengths(vectors))
        # Rows nearer than the median are next to 0, but still ranked.
        scores[sound] = np.logaddexp(0, _SHARPNESS * far) / _SHARPNESS
        return np.asarray(scores)

    def _score_lengths(self, vectors: np.ndarray) -> np.ndarray:
        """Only an extreme one counts, as of coordinates in a wrong unit or a vector not scaled."""
        low, middle, high = np.log(self.lengths)
        reach = max(_LENGTH_REACH * max(high - middle, middle - low), np.log(_LEAST_FACTOR))
        times = np.abs(np.log(_lengths(vectors)) - middle) / reach
        return np.where(times > 1, times, -np.inf)

    def word(self, rows: Partition, row: int, fault: int) -> Wording:
        feature, directions = rows.cells.schema.vectors[self.place], self.directions
        if fault == _STRAY:
            expected = f"a list of {feature.size:,} numbers"
            return Wording("format", expected, f"{feature.name} is not {expected}")
        if fault == _ZEROS:
            return Wording("placeholder", None, f"{feature.name} is all zeros")
        if fault == _MISSING:
            return Wording("missing", None, f"{feature.name} is empty")
        if self._score_lengths(vector := rows.cells.vectors[self.place][[row]])[0] > 1:
            usual = " to ".join(dict.fromkeys(f"{end:.3g}" for end in self.lengths[::2]))
            message = f"{feature.name} has length {_lengths(vector)[0]:.3g} (typically {usual})"
            return Wording("vector", usual, message)
        distances = directions.distances(vector)
        at = int(directions.scores(distances).argmax())
        own, (near, _, _, far) = distances[0, at], directions.usual[:, at]
        digits = int(np.clip(2 - np.log10(max(own, far, 1e-9)), 2, 6))
        usual = f"{1 - far:.{digits}f} to {1 - near:.{digits}f}"
        how = "is unlike the other rows" if own > far else "is ordinary"
        facts = f"cosine similarity {1 - own:.{digits}f} to its {directions.counts[at]} nearest"
        return Wording("vector", usual, f"{feature.name} {how}: {facts} (typically {usual})")


@saved("embeddings", "columns")
@dataclass(frozen=True)
class Embeddings(Check):
    columns: list[VectorColumn]

    @classmethod
    def learn(cls, training: Training) -> Self | None:
        places = range(len(training.cells.vectors))
        columns = [own for place in places if (own := VectorColumn.learn(training, place))]
        return cls(columns) if columns else None

    def alone(self, schema: Schema) -> Check:
        return self

    def bind(self, partitions: Partitions) -> Check:
        return Embeddings([column.bind(partitions) for column in self.columns])

    def score(self, rows: Partition) -> np.ndarray:
        return soft_maximum(np.column_stack([column.score(rows) for column in self.columns]))

    def explain(self, rows: Partition) -> Explanation:
        scores = np.column_stack([column.score(rows) for column in self.columns])
        faults = [_faults(rows, column.place) for column in self.columns]
        return Explanation(
            [rows.cells.schema.vectors[column.place].name for column in self.columns],
            np.where(scores > 0, scores, -np.inf),
            lambda row, chosen: {
                n: self.columns[n].word(rows, row, faults[n][row]) for n in chosen
            },
        )


def _lengths(vectors: np.ndarray) -> np.ndarray:
    return np.asarray(np.sqrt(np.einsum("ij,ij->i", vectors, vectors, dtype=np.float64)))


def _faults(rows: Partition, place: int) -> np.ndarray:
    """For each row, whether its vector has a direction, or why not."""
    vectors = rows.cells.vectors[place]
    faults = np.where(np.isnan(vectors[:, 0]), _MISSING, _ZEROS * ~vectors.any(axis=1))
    if strays := rows.strays.get(rows.cells.schema.vectors[place].name):
        faults[strays.rows] = _STRAY
    return faults

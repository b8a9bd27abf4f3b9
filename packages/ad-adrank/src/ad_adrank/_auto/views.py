"""The views by distance to other rows.

Each view's fields are plain arrays and numbers, and are its saved state.
"""

from __future__ import annotations

from dataclasses import dataclass, fields
from typing import Any, NamedTuple

import numpy as np

from ad_adrank._auto.columns import medians_of, rounding_steps
from ad_adrank._auto.neighbours import References, single
from ad_core import numerics

# One absurd value must not set the scale, and so silence its column. Deviations stop at this many
# times that quantile of them.
_CLIP, _CLIP_QUANTILE = 10.0, 0.99
# One reference in this many is tried first, where only a long distance would count.
_FIRST_LOOK = 8


class Sample(NamedTuple):
    """Rows, their columns' medians, each cell's clipped distance from it, and their steps."""

    rows: np.ndarray
    centre: np.ndarray
    deviations: np.ndarray
    steps: np.ndarray

    @classmethod
    def of(cls, rows: np.ndarray, ordered: np.ndarray) -> Sample:
        """``ordered`` holds each column's sorted values as a row."""
        n, centre = len(rows), medians_of(ordered)
        # The largest deviations are at the two ends, so the rest need not be searched.
        place = _CLIP_QUANTILE * (n - 1)
        top = n - int(place)
        ends = np.hstack([ordered[:, :top], ordered[:, max(top, n - top) :]])
        low, high = np.sort(np.abs(ends - centre[:, None])).T[[-top, -max(top - 1, 1)]]
        limit = _CLIP * (low + (high - low) * (place % 1))
        deviations = numerics.centre(rows, centre)
        np.abs(deviations, out=deviations)
        np.minimum(deviations, np.where(limit > 0, limit, np.inf), out=deviations)
        return cls(rows, centre, deviations, rounding_steps(ordered))


@dataclass
class Neighbours:
    """Mean Manhattan distance to the nearest k references, in units of the columns' spread.

    It follows any shape. Untrusted rows are no references, so they cannot vouch for each other.
    """

    centre: np.ndarray
    scale: np.ndarray
    references: np.ndarray
    k: int

    def state(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @classmethod
    def fit(cls, sample: Sample, trusted: np.ndarray, n_references: int, k: int) -> Neighbours:
        rows, centre, deviations, steps = sample
        spread = deviations[trusted].mean(axis=0)
        # A flag or a mostly zero amount can be constant among the trusted rows alone.
        spread = np.where(spread > 0, spread, deviations.mean(axis=0))
        # Rounding alone moves a value by a quarter of its step on average.
        scale = numerics.usable_scale(np.maximum(spread, steps / 4), centre)
        references = rows[np.flatnonzero(trusted)[:n_references]]
        return cls(centre, scale, single(numerics.standardise(references, centre, scale)), k)

    @classmethod
    def unscaled(cls, references: np.ndarray, k: int) -> Neighbours:
        """For columns that are on one scale already."""
        width = references.shape[1]
        return cls(np.zeros(width), np.ones(width), single(references), k)

    def __post_init__(self) -> None:
        settings, few = (self.k, self.centre, self.scale), self.references[::_FIRST_LOOK]
        self._search = References(self.references, *settings)
        self._first_look = References(few, *settings) if len(few) > self.k else self._search

    def distances(self, X: np.ndarray) -> np.ndarray:
        return self._search.mean_distance(X)

    def distances_beyond(self, X: np.ndarray, limit: float, bounds: np.ndarray) -> np.ndarray:
        """The distances over ``limit``. The others may be too long, but are still within it.

        Only the rows whose known upper ``bounds`` pass the limit are searched.
        """
        distances = bounds.copy()
        for search in (self._first_look, self._search):
            unsettled = np.flatnonzero(distances > limit)
            distances[unsettled] = search.mean_distance(X[unsettled])
        return distances

    def bounds_from(self, part: Neighbours, distances: np.ndarray) -> np.ndarray:
        """Upper bounds on the distances, from those of a view of part of the same references."""
        if len(part.references) <= self.k:
            return np.full(len(distances), np.inf)
        return distances * float(np.max(part.scale / self.scale))

    def blame(self, X: np.ndarray) -> np.ndarray:
        return self._search.mean_gaps(X) ** 2

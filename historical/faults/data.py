"""The data that the faults are measured on."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ad_bench import DataFolder

# The re-creations loop over rows and refit for each column, so the tables are kept small.
MOST_ROWS, MOST_COLUMNS = 1000, 64


class Sample(NamedTuple):
    X: np.ndarray
    y: np.ndarray
    known: np.ndarray  # positions of ten anomalies, or none


@dataclass(frozen=True, eq=False)  # hashed by identity, so that fits on it can be cached
class Data:
    samples: list[Sample]
    series: list[tuple[np.ndarray, np.ndarray, int]]  # values, labels, length of the normal start
    shrink: int = 1  # divides the synthetic sizes and the epochs, for quick runs

    @classmethod
    def read(cls, root: Path) -> Data:
        folder = DataFolder(root)
        samples = [Sample(*t.sample()) for t in folder.all_tables()]
        return cls(
            [sample for sample in samples if sample.X.shape[1] <= MOST_COLUMNS],
            [series.load() for series in folder.series() if "_MSL_" in series.name],
        )

    def tables(self, rows: int = MOST_ROWS) -> list[tuple[np.ndarray, np.ndarray]]:
        """The first rows of each sample, if they hold five anomalies and five normal rows."""
        cut = [(X[:rows], y[:rows]) for X, y, _ in self.samples]
        return [(X, y) for X, y in cut if 5 <= y.sum() <= len(y) - 5]

    def labelled(self) -> list[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """The known anomalies, the other rows, and the truth about those."""
        return [
            (X[known], np.delete(X, known, axis=0), np.delete(y, known))
            for X, y, known in self.samples
            if len(known)
        ]

    def noise(self, rows: int, columns: int) -> np.ndarray:
        return np.random.default_rng(0).standard_normal((rows // self.shrink, columns))

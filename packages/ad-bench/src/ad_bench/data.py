"""The evaluation data, read from a folder that the user supplies."""

from __future__ import annotations

import csv
from dataclasses import dataclass
from pathlib import Path

import numpy as np

CORPORA = {"adbench": "ADBench", "oddbench": "OddBench"}
SAMPLE_ROWS = 3000
KNOWN_ANOMALIES = 10


@dataclass(frozen=True)
class Table:
    corpus: str
    name: str
    path: Path

    @property
    def key(self) -> str:
        """Its part of a job's key."""
        return f"{self.corpus}/{self.name}"

    def key_for(self, detector: str, protocol: str) -> str:
        """The key of a detector's grade on it: a job's, or a row's in ``peers.csv``."""
        return f"{detector}/{protocol}/{self.key}"

    @property
    def n_rows(self) -> int:
        with np.load(self.path) as file:
            return len(file["y"])

    def whole(self) -> tuple[np.ndarray, np.ndarray]:
        """All the rows, as C-ordered floats, and their labels: what speed is measured on."""
        with np.load(self.path) as file:
            return np.ascontiguousarray(file["X"], dtype=np.float64), file["y"].astype(int)

    def sample(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Up to 3,000 shuffled rows, their labels, and the positions of the known anomalies.

        A sample with under 20 anomalies has no known ones.
        """
        random = np.random.default_rng(0)
        with np.load(self.path) as file:
            y = file["y"].astype(int)
            rows = file["sample"] if "sample" in file else random.permutation(len(y))[:SAMPLE_ROWS]
            anomalies = np.flatnonzero(y[rows])
            count = KNOWN_ANOMALIES if len(anomalies) >= 2 * KNOWN_ANOMALIES else 0
            known = file["known"] if "known" in file else anomalies[:count]
            X = np.ascontiguousarray(file["X"][rows], dtype=np.float64)
        return X, y[rows], known.astype(np.intp)


@dataclass(frozen=True)
class Series:
    name: str
    path: Path

    def load(self) -> tuple[np.ndarray, np.ndarray, int]:
        """The (time, channels) values, their labels, and the length of the normal prefix."""
        with np.load(self.path) as file:
            X = np.ascontiguousarray(file["X"], dtype=np.float64)
            return X.reshape(len(X), -1), file["y"].astype(int), int(file["n_train"])


@dataclass(frozen=True)
class DataFolder:
    root: Path

    def tables(self, corpus: str, min_rows: int = 0) -> list[Table]:
        found = [Table(corpus, path.stem, path) for path in self._files(corpus)]
        return [table for table in found if not min_rows or table.n_rows >= min_rows]

    def all_tables(self) -> list[Table]:
        return [table for corpus in CORPORA for table in self.tables(corpus)]

    def series(self, folder: str = "series") -> list[Series]:
        return [Series(path.stem, path) for path in self._files(folder)]

    def records(self, file_name: str) -> list[dict[str, str]]:
        """The rows of ``peers.csv`` or ``series.csv``; none if the folder lacks the file."""
        path = self.root / file_name
        if not path.exists():
            return []
        with path.open(newline="", encoding="utf-8-sig") as file:
            return list(csv.DictReader(file))

    def peer_records(self) -> dict[str, dict[str, str]]:
        """The rows of ``peers.csv`` by ``Table.key_for``. Blank figures mean a crash."""
        fields = ("detector", "protocol", "corpus", "table")
        return {"/".join(row[field] for field in fields): row for row in self.records("peers.csv")}

    def _files(self, folder: str) -> list[Path]:
        return sorted((self.root / folder).glob("*.npz"), key=lambda path: path.name.lower())

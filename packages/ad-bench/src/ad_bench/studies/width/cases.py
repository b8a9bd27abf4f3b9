"""The sizes, and seeded data that no detector was tuned to."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

import ad_core

#: Narrow, then wide, at each length. What counts as wide shrinks so that the study stays short.
SHAPES = ((500, 5), (500, 1000), (50_000, 5), (50_000, 100), (1_000_000, 5), (1_000_000, 20))
DEFAULTS = ("auto", "auto-labelled", "auto-series")
#: An exact search of these takes minutes, for ad and for its peers.
LEFT_OUT = (("lof", SHAPES[-1]), ("knn", SHAPES[-1]))
#: Their peers take time with the square of the rows, and are not started on a million.
KERNEL_METHODS = ("ocsvm", "kernel-pca", "kadoa")
KNOWN = 20
#: The most new rows that are scored at once, and how many are explained.
MANY, FEW = 10_000, 10
#: A series cannot be scored one step at a time, so this many stand for "one row" and for "few".
STRETCH = 100


class Data(NamedTuple):
    X: np.ndarray
    #: The mask of known anomalies, for a labelled detector.
    known: np.ndarray | None
    one: np.ndarray
    few: np.ndarray
    many: np.ndarray

    def to_warm_up(self) -> Data:
        """Just enough to import and compile everything."""
        X = np.ascontiguousarray(self.X[:300, :5])
        return Data(X, None if self.known is None else self.known[:300], X, X, X)


@dataclass(frozen=True)
class Case:
    name: str
    rows: int
    columns: int

    def __str__(self) -> str:
        return f"{self.name}/{self.rows}x{self.columns}"

    @property
    def kind(self) -> str:
        return ad_core.get_spec(self.name).kind

    @property
    def takes_every_interface(self) -> bool:
        return self.name == "auto" or (self.name in DEFAULTS and self.columns == SHAPES[0][1])

    def data(self) -> Data:
        make = series if self.kind == "series" else table
        values = make(self.rows + min(self.rows, MANY), self.columns)
        X, new = values[: self.rows], values[self.rows :]
        if self.kind == "series":
            return Data(X, None, new[:STRETCH], new[:STRETCH], new)
        known = np.arange(self.rows) < KNOWN if self.kind == "labelled" else None
        return Data(X, known, new[:1], new[:FEW], new)

    def as_frame(self, X: np.ndarray, known: np.ndarray | None = None) -> Any:
        """A polars frame, with the columns that `options` names."""
        import polars as pl

        frame = pl.DataFrame(X, schema=[f"x{j}" for j in range(X.shape[1])], orient="row")
        if self.kind == "series":
            return frame.with_columns(step=pl.int_range(len(X)))
        return frame if known is None else frame.with_columns(known=pl.Series(known.astype(int)))

    @property
    def options(self) -> dict[str, Any]:
        """For `ad_table.detect`, and with dashes for the command."""
        by_kind = {"labelled": {"known": "known"}, "series": {"time": "step"}}
        return {"detector": self.name, **by_kind.get(self.kind, {})}


@functools.lru_cache(maxsize=1)
def table(rows: int, columns: int) -> np.ndarray:
    """Six clusters of unequal size, each a few correlated factors plus heavy-tailed noise.

    The first `KNOWN` rows and a hundredth of the others are moved away, and another hundredth
    repeat the row before them.
    """
    random = np.random.default_rng(10)
    X = 0.3 * random.standard_t(4, (rows, columns))
    clusters = random.choice(6, rows, p=[0.4, 0.25, 0.15, 0.1, 0.06, 0.04])
    for cluster in range(6):
        members, factors = np.flatnonzero(clusters == cluster), 1 + int(columns**0.5)
        loadings = random.normal(size=(factors, columns)) / factors**0.5
        X[members] += random.normal(size=(len(members), factors)) @ loadings
        X[members] += 2 * random.normal(size=columns)
    moved = np.r_[:KNOWN, KNOWN + 25 : rows : 100]
    X[moved] += 3 * random.normal(size=columns) + 2 * random.normal(size=(len(moved), columns))
    X[99::100] = X[98::100][: len(X[99::100])]
    X *= random.lognormal(0, 0.5, columns)
    return X.round(6, out=X)


@functools.lru_cache(maxsize=1)
def series(steps: int, channels: int) -> np.ndarray:
    """Each channel has a cycle of its own, one that all share, and heavy-tailed noise."""
    random, time = np.random.default_rng(11), np.arange(steps)
    X = 0.3 * random.standard_t(4, (steps, channels))
    X += np.sin(time * 2 * np.pi / 96)[:, None] * random.normal(size=channels)
    X += np.sin(time[:, None] * 2 * np.pi / random.uniform(10, 150, channels))
    return X.round(6, out=X)

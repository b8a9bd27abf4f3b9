"""What the studies of time series share."""

from __future__ import annotations

from typing import Any

import numpy as np

import ad_core

from .. import Series

PROTOCOLS = ("prefix", "whole")
NAB = "NAB"


def family_of(series: Series) -> str:
    """TSB-AD's files are named like 001_Genesis_..., and NAB's like NAB_nyc_taxi."""
    first, *rest = series.name.split("_")
    return rest[0] if first.isdigit() and rest else first


def noisy_sines(steps: int, channels: int) -> np.ndarray:
    X = 0.1 * np.random.default_rng(0).standard_normal((steps, channels))
    for channel in range(channels):
        X[:, channel] += np.sin(np.arange(steps) / (4 + channel))
    return X


def fit_under(protocol: str, name: str, X: np.ndarray, n_train: int, **params: Any) -> Any:
    if protocol == "prefix":
        return ad_core.create(name, training="clean", **params).fit(X[:n_train])
    return ad_core.create(name, **params).fit(X)


def flag_marks(y: np.ndarray, flags: np.ndarray) -> dict[str, float]:
    """The shares that are flagged: of normal steps, of anomalous ones, and of labelled events."""
    events = np.flatnonzero(np.diff(y > 0, prepend=False, append=False)).reshape(-1, 2)
    return {
        "false": float(flags[y == 0].mean()),
        "recall": float(flags[y == 1].mean()),
        "events": float(np.mean([flags[start:stop].any() for start, stop in events])),
    }

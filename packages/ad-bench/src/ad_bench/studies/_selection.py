"""Judging a choice made over tables: agreement with the truth, intervals, cross-validation."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.stats import kendalltau, spearmanr

FOLDS = 5


def agreement(scores: Mapping[str, float], truth: Mapping[str, float]) -> dict[str, float]:
    """How well ``scores`` order the detectors that have a true AUROC.

    All ties count as a correlation of 0, and a tied first place as a random pick among those tied.

    >>> agreement({"a": 3, "b": 2, "c": 1}, {"a": 0.75, "b": 1.0, "c": 0.5})["regret"]
    0.25
    """
    true = np.array(list(truth.values()))
    given = np.array([scores[name] for name in truth])
    ordered = len(set(given)) > 1 and len(set(true)) > 1
    picks = true[given == given.max()]
    return {
        "rho": float(spearmanr(given, true)[0]) if ordered else 0.0,
        "tau": float(kendalltau(given, true)[0]) if ordered else 0.0,
        "top1": float(np.mean(picks == true.max())),
        "top3": float(np.mean(picks >= np.sort(true)[-3:][0])),
        "regret": float(true.max() - picks.mean()),
        "pick": float(picks.mean()),
    }


def mean_with_interval(values: Sequence[float] | np.ndarray, style: str = ".3f") -> str:
    """The mean, and its 95% interval from resampling the tables."""
    means = np.random.default_rng(0).choice(values, (2000, len(values))).mean(axis=1)
    low, high = np.percentile(means, [2.5, 97.5])
    return f"{np.mean(values):{style}} ({low:{style}} to {high:{style}})"


def cross_validated(figures: np.ndarray, corpora: Sequence[str]) -> np.ndarray:
    """Each table's figure for the candidate that is best on the other folds' tables.

    ``figures`` is (tables, candidates), higher being better. The corpora count equally.

    >>> cross_validated(np.array([[9.0, 0.0], [1.0, 2.0], [1.0, 2.0]]), ["a", "a", "a"])
    array([0., 1., 1.])
    """
    _, members, sizes = np.unique(corpora, return_inverse=True, return_counts=True)
    folds = np.arange(len(figures)) % FOLDS
    held_out = np.empty(len(figures))
    for fold in range(FOLDS):
        choice = np.argmax(((folds != fold) / sizes[members]) @ figures)
        held_out[folds == fold] = figures[folds == fold, choice]
    return held_out

"""The spy technique (Liu et al., 2002), as Ma Xiao scripted it in 2018.

A re-creation from the method's description, not the author's file.

Faults kept, each marked where it happens:
- With under 7 positives there is no spy, and it fails.
- One odd spy leaves no reliable negative, and it fails.
"""

from __future__ import annotations

from typing import Any

import numpy as np


def draw_spies(n_positives: int, share: float = 0.15, seed: int = 0) -> np.ndarray:
    # Fault: this rounds down to none.
    return np.random.RandomState(seed).permutation(n_positives)[: int(share * n_positives)]


def reliable_negatives(
    positives: np.ndarray, unlabelled: np.ndarray, spies: np.ndarray, classifier: Any
) -> np.ndarray:
    """The numbers of the unlabelled rows that score no higher than the lowest spy."""
    remaining = np.delete(positives, spies, axis=0)
    X = np.vstack([remaining, positives[spies], unlabelled])
    classifier.fit(X, np.arange(len(X)) < len(remaining))
    lowest = classifier.predict_proba(positives[spies])[:, 1].min()  # Fault: one spy decides.
    return np.flatnonzero(classifier.predict_proba(unlabelled)[:, 1] <= lowest)


def spy_probabilities(
    positives: np.ndarray,
    unlabelled: np.ndarray,
    spies: np.ndarray,
    first: Any,
    second: Any,
    positive_cost: float = 1.0,
    negative_cost: float = 1.0,
) -> np.ndarray:
    """Each unlabelled row's probability of being positive, from two classifiers in turn."""
    X = np.vstack([positives, unlabelled[reliable_negatives(positives, unlabelled, spies, first)]])
    y = np.arange(len(X)) < len(positives)
    second.fit(X, y, sample_weight=np.where(y, positive_cost, negative_cost))
    return second.predict_proba(unlabelled)[:, 1]

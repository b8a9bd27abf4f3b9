"""What the known anomalies show when each is hidden from the forest and has to be found again."""

from __future__ import annotations

from typing import Sequence

import numpy as np
from scipy.special import bdtrc, ndtr, ndtri

from ad_classic.trees import CompleteTrees
from ad_core import numerics
from ad_core.classifiers import SHORTLIST, SIGNIFICANCE
from ad_core.thresholds import auto_threshold, share_threshold

from .forest import grow_forest

_FOLDS = 5
_TREES_PER_VIEW = 6
_UNLABELLED_ROWS = 2048
# Rows are flagged from this share of the known anomalies' mean score. F1 is flat from 0.35 to 0.45.
_LIKE_ENOUGH = 0.4
# More than this share of the rows is flagged only on proof: known rows that are found again as
# chance would hardly ever have it. The level is low since it is tried once for each known row.
_UNPROVEN_SHARE, _PROOF = 0.02, 1e-5


def held_out_ranks(
    known: np.ndarray,
    unlabelled: np.ndarray,
    views: Sequence[np.ndarray],
    random: np.random.RandomState,
) -> np.ndarray:
    """For each known row, the share of unlabelled ones that outscore it in a forest without it."""
    if len(known) < 2:
        return np.empty(0)
    unlabelled = numerics.spread_sample(unlabelled, _UNLABELLED_ROWS)
    folds = random.permutation(len(known)) % _FOLDS
    ranks = np.empty(len(known))
    for fold in np.unique(folds):
        hidden = folds == fold
        rows = np.vstack([known[~hidden], unlabelled])
        trees = grow_forest(rows, len(rows) - len(unlabelled), views, _TREES_PER_VIEW, random, 1)
        forest = CompleteTrees(*trees)
        others, scores = np.sort(forest.total(unlabelled)), forest.total(known[hidden])
        below = len(others) * numerics.rank_normalise(scores[:, None], others[None])[:, 0]
        ranks[hidden] = 1 - (below + 0.5) / (len(others) + 1)
    return ranks


def beats_chance(ranks: np.ndarray) -> bool:
    """Stouffer's test: were the known rows a random pick, their ranks would be uniform.

    >>> beats_chance(np.array([0.01, 0.02, 0.3])), beats_chance(np.array([0.1, 0.5, 0.9]))
    (True, False)
    """
    return len(ranks) > 0 and bool(ndtr(ndtri(ranks).sum() / len(ranks) ** 0.5) < SIGNIFICANCE)


def likeness_cut(known: np.ndarray, unlabelled: np.ndarray, has_pattern: bool) -> float:
    """The forest's score from which rows are flagged, given its scores for both groups."""
    # At 1, known anomalies are no denser than other rows.
    cut = max(1.0, _LIKE_ENOUGH * known.mean())
    if not has_pattern:
        cut = max(cut, _short_list_cut(unlabelled, SHORTLIST))
    return float(cut * (1 + 1e-9))  # rounding must not lift a row over the cut


def is_proven(ranks: np.ndarray) -> bool:
    """Whether some top share of the rows holds far more of the hidden known ones than by chance.

    >>> is_proven(np.array([0.001, 0.002, 0.003, 0.9])), is_proven(np.linspace(0.05, 0.5, 10))
    (True, False)
    """
    chances = bdtrc(np.arange(len(ranks)), len(ranks), np.sort(ranks))
    return bool(chances.min(initial=1) < _PROOF)


def doubt(unlabelled: np.ndarray, cut: float, ranks: np.ndarray) -> float:
    """By what factor the likeness must pass its ``cut`` for a flag; 1 for a proven pattern."""
    if is_proven(ranks):
        return 1.0
    return max(1.0, _short_list_cut(unlabelled, _UNPROVEN_SHARE) * (1 + 1e-9) / cut)


def _short_list_cut(unlabelled: np.ndarray, share: float) -> float:
    """Any rows at all have look-alikes. This flags those that stand out, or else a short list."""
    stands_out = float(np.exp(auto_threshold(np.log(unlabelled), reach=5)))
    return min(stands_out, share_threshold(unlabelled, share))


def anomaly_share(ranks: np.ndarray) -> float:
    """The share of anomalies among the unlabelled rows, by the best bin of Garg et al. (2021).

    If the top q of the unlabelled rows are all anomalies and hold r of the known ones, the share is
    q / r. Any normal rows there make that too high, so the lowest well-supported ratio is taken.

    >>> round(anomaly_share(np.linspace(0.01, 0.09, 9)), 2)
    0.1
    """
    found, tops = np.arange(1, len(ranks) + 1), np.sort(ranks)
    # A bin with few known rows has a low ratio by luck, so it is judged by a pessimistic one.
    pessimistic = (tops + np.median(ranks) / 4) / found * (1 + 3 / np.sqrt(found)) ** 2
    ratios = tops * (len(ranks) + 1) / found
    return min(float(ratios[pessimistic.argmin()]), 1.0)

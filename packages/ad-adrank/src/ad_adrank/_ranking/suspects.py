"""The default method: `auto` says which rows look like anomalies, and the detectors must agree.

A table with anomalies in it supplies its own suspects. A clean one has few, so held-out rows are
also damaged, and `auto` says which of those came out unusual.
"""

from __future__ import annotations

from itertools import cycle, islice

import numpy as np
from scipy.stats import rankdata

from ad_adrank._auto.detector import AutoDetector, Recipe
from ad_adrank._auto.neighbours import References
from ad_adrank._ranking.draws import Draw, Trial

N_DRAWS = 240

_DRAWN_SHARE, _FEWEST_DRAWN = 0.05, 10
# A row's odds of being drawn are its percentile of suspicion to this power.
_SHARPNESS = 3
# The kinds of draw on a table with anomalies, each with its weight on the second opinion.
_FOCUS = {"suspects": 0.0, "partly focused suspects": 0.4, "focused suspects": 0.8}
_N_REFERENCES = 1024
_HELD_OUT_SHARE = 0.2
_N_DAMAGED = 300


class _Judge(AutoDetector):
    """`auto` for ordering all of a small table's rows, rather than finding a large one's worst.

    More references make that order steadier. The views that convict a row alone are left out: they
    reorder only the very top, and the draws go by percentile.
    """

    def _recipe(self) -> Recipe:
        recipe = super()._recipe()
        counts = {view: max(count, _N_REFERENCES) for view, count in recipe.n_references.items()}
        weights = {v: w for v, w in recipe.weights.items() if v not in ("overwhelming", "holes")}
        return recipe._replace(n_references=counts, weights=weights, nested=False)


def trial(X: np.ndarray, training: str, n_draws: int, seed: int, n_jobs: int | None) -> Trial:
    """The one fit that each detector needs, and the draws that grade it."""
    judge = _Judge(training, contamination=0.1, n_jobs=n_jobs, random_state=seed)
    make = _mixed_trial if training == "mixed" else _clean_trial
    return make(X, judge, n_draws, np.random.RandomState(seed))


def _draw(percentiles: np.ndarray, random: np.random.RandomState) -> np.ndarray:
    """A few positions, without replacement, with odds that rise with the percentile."""
    size = min(max(_FEWEST_DRAWN, int(_DRAWN_SHARE * len(percentiles))), len(percentiles) // 4)
    arrivals = random.standard_exponential(len(percentiles)) / percentiles**_SHARPNESS
    return np.argpartition(arrivals, size)[:size]


def _mixed_trial(
    X: np.ndarray, judge: AutoDetector, n_draws: int, random: np.random.RandomState
) -> Trial:
    # Suspects stay in the training rows, as the real anomalies will: a detector that they can
    # blind is meant to lose for it.
    overall = judge.fit(X).train_scores_
    focused = _focused_scores(X, overall >= np.percentile(overall, 90), random)
    opinions = [
        (kind, rankdata(overall + weight * focused) / len(X)) for kind, weight in _FOCUS.items()
    ]
    turns = islice(cycle(opinions), n_draws)
    draws = [Draw(kind, _draw(percentiles, random)) for kind, percentiles in turns]
    return Trial(X, np.arange(len(X)), None, draws)


def _focused_scores(
    X: np.ndarray, suspect: np.ndarray, random: np.random.RandomState
) -> np.ndarray:
    """A second opinion: distance to nearby rows, mainly in the columns that set suspects apart.

    `auto` looks at the whole table, so alone it underrates the detectors that look nearby.
    """
    ranks = rankdata(X[:, np.ptp(X, axis=0) > 0], axis=0)
    ranks = (ranks - np.median(ranks, axis=0)) / ranks.std(axis=0)
    ranks *= (np.abs(ranks[suspect]).mean(axis=0) / np.abs(ranks).mean(axis=0)) ** 2
    references = ranks[random.permutation(len(X))[:_N_REFERENCES]]
    distances = References(references, len(references) // 10).mean_distance(ranks)
    scores: np.ndarray = (distances - np.median(distances)) / (distances.std() or 1.0)
    return scores


def _clean_trial(
    X: np.ndarray, judge: AutoDetector, n_draws: int, random: np.random.RandomState
) -> Trial:
    held_out, training = np.split(random.permutation(X), [int(_HELD_OUT_SHARE * len(X))])
    n, d = training.shape
    shape = (_N_DAMAGED, d)
    others_values = training[random.randint(n, size=shape), np.arange(d)]
    any_values = random.uniform(training.min(axis=0), training.max(axis=0), shape)
    groups = {
        "suspects": held_out,
        "swapped cells": _damage(held_out, others_values, 0.3, random),
        "random cells": _damage(held_out, any_values, 0.1, random),
    }
    scored = np.concatenate(list(groups.values()))
    suspicion = judge.fit(training).anomaly_score(scored)
    normals = np.arange(len(held_out))
    # Damage can leave a row ordinary, so each is placed among the undamaged ones.
    percentiles = (np.sort(suspicion[normals]).searchsorted(suspicion) + 1) / (len(normals) + 1)
    ends = np.cumsum([len(rows) for rows in groups.values()])
    members = zip(groups, np.split(np.arange(len(scored)), ends[:-1]))
    draws = []
    for kind, rows in islice(cycle(members), n_draws):
        drawn = rows[_draw(percentiles[rows], random)]
        draws.append(Draw(kind, drawn, np.setdiff1d(normals, drawn)))
    table = np.concatenate([training, scored])
    return Trial(table, np.arange(n), np.arange(n, len(table)), draws)


def _damage(
    rows: np.ndarray, values: np.ndarray, share: float, random: np.random.RandomState
) -> np.ndarray:
    """Random rows, each with one cell and a share of its others taken from ``values``."""
    n, d = values.shape
    changed = random.random_sample((n, d)) < share
    changed[np.arange(n), random.randint(d, size=n)] = True
    return np.where(changed, values, rows[random.randint(len(rows), size=n)])

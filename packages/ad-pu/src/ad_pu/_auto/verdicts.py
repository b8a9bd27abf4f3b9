"""What rows that were looked at and found normal say about the others."""

from __future__ import annotations

from typing import Any, Sequence

import numpy as np
from scipy.spatial.distance import cdist

from ad_classic.trees import CompleteTrees
from ad_core import numerics

from .forest import grow_forest

#: Each row is compared with at most this many known rows, and as many cleared ones.
MOST_REVIEWED = 256
_RANK_STEPS = 512
_TREES_PER_VIEW = 24
# The Gaussian process: its mean, its noise, and how fast its kernel falls over a typical distance.
_PRIOR, _NOISE, _DECAY = 0.1, 0.1, 0.7
# In the log of a score, the forest of known against all rows has the remaining third.
_CONTRAST_WEIGHT, _NEARNESS_WEIGHT = 2 / 3, 2.0
_SHORT_LIST = 15
_LEADS = 16
# A lead's promise grows with this power of its distance from what has been looked at.
_DISTANCE_POWER = 2
_NEAREST, _FARTHEST = 0.05, 3.0
_ROUNDING = 1e-9


def learn_ranks(Z: np.ndarray) -> dict[str, Any]:
    """A space where each value is its rank, so that no column or tail decides a distance."""
    reference = numerics.rank_reference(Z, _RANK_STEPS)
    some = numerics.rank_normalise(numerics.spread_sample(Z, 64), reference)
    return {"reference": reference, "unit": float(cdist(some, some, "cityblock").mean()) or 1.0}


def place(space: dict[str, Any], Z: np.ndarray) -> np.ndarray:
    """Rows in that space, where two of them are about 1 apart."""
    return np.asarray(numerics.rank_normalise(Z, space["reference"]) / space["unit"])


def _kernel(places: np.ndarray, others: np.ndarray) -> np.ndarray:
    return np.asarray(np.exp(-_DECAY * cdist(places, others, "cityblock")))


class Contrast:
    """Tells known anomalies from cleared rows, in two ways that make different mistakes.

    Trees find the few features in which the two groups differ. A Gaussian process goes by all the
    columns at once, and counts ten verdicts on alike rows as hardly more than one.
    """

    def __init__(self, learned: dict[str, Any]) -> None:
        self._learned, self._trees = learned, CompleteTrees(*learned["trees"])

    @staticmethod
    def learn(
        features: np.ndarray,
        places: np.ndarray,
        n_known: int,
        views: Sequence[np.ndarray],
        random: np.random.RandomState,
    ) -> dict[str, Any]:
        """From the reviewed rows, of which the first ``n_known`` are anomalies."""
        # A tree is shaped by half of the other rows at most, and here there are none to spare.
        rows = np.vstack([features, features[n_known:]])
        trees = grow_forest(rows, n_known, views, _TREES_PER_VIEW, random, 1)
        covariance = _kernel(places, places) + _NOISE * np.eye(len(places))
        weights = np.linalg.solve(covariance, (np.arange(len(places)) < n_known) - _PRIOR)
        return {"trees": list(trees), "places": places, "weights": weights}

    def votes(self, features: np.ndarray) -> np.ndarray:
        """Above 1 where known rows are denser than cleared ones."""
        return self._trees.total(features) / self._trees.n_trees

    def weigh(self, likeness: np.ndarray, votes: np.ndarray, places: np.ndarray) -> np.ndarray:
        """The rows' ``likeness`` to the known anomalies, in the light of all the verdicts."""
        nearness = _kernel(places, self._learned["places"]) @ self._learned["weights"]
        by_trees = likeness ** (1 - _CONTRAST_WEIGHT) * votes**_CONTRAST_WEIGHT
        # Being unlike the cleared rows must not lift a row that is unlike the known ones too.
        return np.asarray(by_trees * np.exp(_NEARNESS_WEIGHT * nearness) * np.minimum(likeness, 1))


def agreed_cut(scores: np.ndarray, is_wanted: np.ndarray, n_novel: int = 0) -> float:
    """The cut that flags the most wanted rows, where each other row costs as much as three.

    Weak evidence agrees on few rows, so it still flags a short list, as far as rows are wanted or
    mildly novel. Otherwise those, which are flagged anyway, would outrank every look-alike.

    >>> round(agreed_cut(np.array([6.0, 5, 4, 3, 2, 1]), np.array([1, 1, 0, 1, 0, 0]) == 1))
    3
    """
    order = np.argsort(-scores, kind="stable")
    lead = np.r_[0, np.cumsum(np.where(is_wanted[order], 1, -3))[:-1]]
    count = max(
        int(lead.argmax()), min(int(is_wanted.sum()) + n_novel, _SHORT_LIST, len(scores) - 1)
    )
    return float(scores[order[count]] * (1 + _ROUNDING))


class Search:
    """Where to look while no anomaly is known: at unusual rows that are unlike the cleared ones.

    The most promising rows tend to be alike, and a look at one tells about all. So a few of them,
    the leads, stand for the others: a row near a better lead counts as if that one were cleared.

    ``outlying`` is each row's quantile by its distance from the bulk. Its score is below 1, plus
    its ``novel`` score.
    """

    def __init__(
        self, outlying: np.ndarray, novel: np.ndarray, places: np.ndarray, cleared: np.ndarray
    ) -> None:
        self._weights, self._novel, self._places = np.exp(2 * outlying - 2), novel, places
        self._distances = cdist(places, cleared, "cityblock").min(axis=1, initial=_FARTHEST)
        self._is_open = np.ones(len(places), dtype=bool)  # it ranks below every lead so far
        self.scores = self._promise()

    def choose_leads(self) -> list[tuple[np.ndarray, float]]:
        """Each one's place and score, from the best down."""
        leads: list[tuple[np.ndarray, float]] = []
        while len(leads) < _LEADS and self._is_open.any():
            best = int(np.argmax(np.where(self._is_open, self.scores, -1)))
            leads.append((self._places[best].copy(), float(self.scores[best])))
            self.follow(leads[-1:])
        return leads

    def follow(self, leads: Sequence[tuple[np.ndarray, float]]) -> np.ndarray:
        """The scores, given these leads."""
        for lead, score in leads:
            self._is_open &= self.scores < score - _ROUNDING
            distances = cdist(self._places, lead[None], "cityblock")[:, 0]
            self._distances = np.minimum(self._distances, distances)
            self.scores = np.where(self._is_open, self._promise(), self.scores)
        return self.scores

    def _promise(self) -> np.ndarray:
        odds = self._weights * (self._distances + _NEAREST) ** _DISTANCE_POWER
        return np.asarray(odds / (1 + odds) + self._novel)

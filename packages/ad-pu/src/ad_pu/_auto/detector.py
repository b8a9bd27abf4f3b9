"""The default detector when some anomalies are known."""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from ad_classic.trees import CompleteTrees
from ad_core import LabelledDetector, numerics, params, report_progress
from ad_core.classifiers import stand_apart
from ad_core.parallel import map_threads, row_blocks

from . import evidence
from .features import Features, Parts, learn_features
from .forest import grow_forest
from .novelty import PLAINLY_NOVEL, learn_novelty, novelty

# The forest is grown from at most this many rows of each group.
_KNOWN_ROWS = 2048
_UNLABELLED_ROWS = 4096


class AutoLabelled(LabelledDetector):
    """Finds rows like a few known anomalies, and rows unlike anything. There is nothing to tune.

    It works from a single known anomaly up, on columns in any units, coded categories included. It
    fails on a kind of anomaly that is neither like a known one nor far from the other rows. If the
    known rows share something irrelevant, such as a range of ids or dates, it learns that.

    A row's score is the larger of its likeness to the known anomalies and its novelty. Each is
    scaled so that rows above 1 are flagged.

    Parameters
    ----------
    n_estimators : the number of trees, rounded up to a multiple of five.
    contamination : the share of unlabelled rows to flag, or "auto" for those that score above 1.
    n_jobs, random_state : as for every detector.

    Attributes
    ----------
    held_out_ranks_ : for each known anomaly (up to 2,048), the share of unlabelled rows that
        outscore it when it is hidden from the fit. Empty with only one.
    has_pattern_ : whether the known anomalies differ from a random pick, by those ranks or column
        by column. If not, few rows are flagged.
    doubt_ : what the scores were divided by, so that at most 2% of the rows are flagged for their
        likeness; 1 if those ranks prove a pattern, or if its look-alikes stand apart.
    anomaly_share_ : the estimated share of anomalies among the unlabelled rows; None unless those
        ranks beat chance.

    Examples
    --------
    >>> X = np.random.RandomState(0).normal(size=(1000, 4))
    >>> X[:30, 0] += 6  # thirty anomalies, of which five are known
    >>> y = np.arange(1000) < 5
    >>> detector = AutoLabelled(random_state=0).fit(X, y)
    >>> detector.is_anomaly([[0, 0, 0, 0], [6, 0, 0, 0], [0, 0, 0, -9]]).tolist()
    [False, True, True]
    """

    state_version = 2
    max_block_rows = 2048  # a block's features then stay in cache

    def __init__(
        self,
        n_estimators: int = 400,
        contamination: float | str = "auto",
        n_jobs: int | None = -1,
        random_state: Any = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.contamination = contamination
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _check_parameters(self) -> None:
        params.check_integer("n_estimators", self.n_estimators)

    def _fit(self, X: np.ndarray, known: np.ndarray) -> np.ndarray | None:
        random = check_random_state(self.random_state)
        self.features_ = learn_features(X, random, self.n_jobs)
        self._features = Features(self.features_)
        known_rows, other_rows = (
            rows[numerics.landmarks(len(rows), most, random)]
            for rows, most in (
                (np.flatnonzero(known), _KNOWN_ROWS),
                (np.flatnonzero(~known), _UNLABELLED_ROWS),
            )
        )
        rows, n_known = np.r_[known_rows, other_rows], len(known_rows)
        blocks = row_blocks(len(rows), self.max_block_rows // 2)
        features = np.vstack(
            map_threads(lambda block: self._features(X[rows[block]]), blocks, self.n_jobs)
        )

        report_progress("growing trees", 0, 1)
        views = _views(self._features.places)
        per_view = -(-int(self.n_estimators) // len(views))
        self.columns_, self.cuts_, self.leaves_ = grow_forest(
            features, n_known, views, per_view, random, self.n_jobs
        )
        self._trees = CompleteTrees(self.columns_, self.cuts_, self.leaves_)
        ranks = evidence.held_out_ranks(features[:n_known], features[n_known:], views, random)
        are_found = evidence.beats_chance(ranks)
        self.held_out_ranks_ = ranks
        self.has_pattern_ = are_found or stand_apart(X, known, self.n_jobs)
        self.anomaly_share_ = evidence.anomaly_share(ranks) if are_found else None
        report_progress("growing trees", 1, 1)

        likeness = self._likeness(features)
        self.likeness_cut_ = evidence.likeness_cut(
            likeness[:n_known], likeness[n_known:], self.has_pattern_
        )
        self.doubt_ = evidence.doubt(likeness[n_known:], self.likeness_cut_, ranks)
        places, unlabelled = self._features.places, features[n_known:]
        self.novelty_ = learn_novelty(
            unlabelled[:, places.columns], unlabelled[:, places.whitened], random
        )
        if len(rows) < len(X):
            return None
        return self._combine(likeness, features)[np.argsort(rows)]

    def _prepare(self) -> None:
        self._features = Features(self.features_)
        self._trees = CompleteTrees(self.columns_, self.cuts_, self.leaves_)

    def _likeness(self, features: np.ndarray) -> np.ndarray:
        return self._trees.total(features) / self._trees.n_trees

    def _combine(self, likeness: np.ndarray, features: np.ndarray) -> np.ndarray:
        unusual = novelty(self.novelty_, features[:, : self.n_features_in_])
        scores = np.maximum(likeness / self.likeness_cut_, unusual) / self.doubt_
        # Doubt about the known rows keeps the ranking, but must not excuse a plainly novel row.
        return np.where(unusual > PLAINLY_NOVEL, np.maximum(scores, unusual), scores)

    def _score(self, X: np.ndarray) -> np.ndarray:
        features = self._features(X)
        return self._combine(self._likeness(features), features)

    def _auto_threshold(self, scores: np.ndarray) -> float:
        return 1.0

    @classmethod
    def _migrate_state(cls, state: dict[str, Any]) -> dict[str, Any]:
        """Version 1 had no doubt."""
        return {**state, "fit": {**state["fit"], "doubt": 1.0} if state["fit"] else {}}


def _views(places: Parts) -> list[np.ndarray]:
    """The sets of features that a tree may cut.

    With ten examples, a tree that may cut anything often picks a feature that fits them by luck.
    Trees that are each held to one view make different mistakes, which average out.
    """
    columns, frequencies, distances, components, whitened = places
    return [
        columns,
        np.r_[columns, frequencies],
        np.r_[columns, frequencies, distances],
        np.r_[components, distances],
        whitened,
    ]

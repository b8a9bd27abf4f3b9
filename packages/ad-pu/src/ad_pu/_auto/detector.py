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
from .novelty import PLAINLY_NOVEL, distances_from_bulk, learn_novelty, novelty, unexcused_novelty
from .verdicts import MOST_REVIEWED, Contrast, Search, agreed_cut, learn_ranks, place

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

    ``fit(X, y, cleared=mask)`` also learns from rows that were found normal: rows like them fall.
    ``y`` may then be all 0, and the top rows are unusual, unlike the cleared ones and each other.

    Likeness is the mean vote of the trees. Each is shaped by the known rows and 15 to 100
    unlabelled ones (more if many are known), with the purest of eight random cuts at each node. A
    leaf votes the square root of how much denser known rows are in it than unlabelled ones. A fifth
    of the trees see each of five sets of features, and the sets that fit the known rows better
    count for more. Rows are flagged from 0.4 of the known anomalies' mean likeness.

    Novelty flags about 1% of the rows at most, unless more stand far apart. A change in a constant
    column, or between two identical ones, is novel. A new kind that makes up more than about 5% of
    the table starts to count as bulk.

    Over 2% of the rows are flagged for their likeness only if they stand apart, or on proof: the
    known rows, each hidden in turn, crowd the top of the ranking as chance would have it once in
    100,000 times. Without proof the ranking stays, but a novel row is sure of a flag only from
    twice as far out.

    The fit uses samples of a few thousand rows. Its time grows with the square of the number of
    columns, which is limited to 10,000.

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
    verdicts_ : what was learned from cleared rows, including up to 256 of them; else empty.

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
    learns_from_cleared = True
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

    def _fit(
        self, X: np.ndarray, known: np.ndarray, cleared: np.ndarray | None = None
    ) -> np.ndarray | None:
        random = check_random_state(self.random_state)
        self.features_ = learn_features(X, random, self.n_jobs)
        self._features = Features(self.features_)
        known_rows, other_rows = (
            _some(known, _KNOWN_ROWS, random),
            _some(~known, _UNLABELLED_ROWS, random),
        )
        rows, n_known = np.r_[known_rows, other_rows], len(known_rows)
        blocks = row_blocks(len(rows), self.max_block_rows // 2)
        features = np.vstack(
            map_threads(lambda block: self._features(X[rows[block]]), blocks, self.n_jobs)
        )
        self.held_out_ranks_, self.has_pattern_ = np.empty(0), False
        self.anomaly_share_: float | None = None
        self.doubt_ = 1.0
        likeness = self._learn_likeness(X, known, features, n_known, random) if n_known else None
        places, unlabelled = self._features.places, features[n_known:]
        self.novelty_ = learn_novelty(
            unlabelled[:, places.columns], unlabelled[:, places.whitened], random
        )
        self.verdicts_: dict[str, Any] = {}
        scores = None
        if cleared is not None and (cleared.any() or not n_known):
            fine = _some(cleared, MOST_REVIEWED, random)
            fine = self._features(X[fine]) if len(fine) else features[:0]
            self.verdicts_ = {
                "space": learn_ranks(unlabelled[:, places.columns]),
                "cleared": fine[:, places.columns],
            }
            if likeness is None:
                self._learn_search(unlabelled[:, places.columns])
            else:
                masks = known[rows], cleared[rows]
                scores = self._learn_contrast(features, likeness, *masks, fine, random)
        if len(rows) < len(X):
            return None
        return (self._combine(likeness, features) if scores is None else scores)[np.argsort(rows)]

    def _learn_likeness(
        self,
        X: np.ndarray,
        known: np.ndarray,
        features: np.ndarray,
        n_known: int,
        random: np.random.RandomState,
    ) -> np.ndarray:
        """Grow the forest on ``features``, whose first rows are known. Return their likeness."""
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
        return likeness

    def _learn_contrast(
        self,
        features: np.ndarray,
        likeness: np.ndarray,
        known: np.ndarray,
        cleared: np.ndarray,
        fine: np.ndarray,
        random: np.random.RandomState,
    ) -> np.ndarray:
        """Score ``features``, whose rows the masks mark. ``fine`` has those of cleared rows."""
        learned, width = self.verdicts_, self.n_features_in_
        real = numerics.spread_sample(features[known], MOST_REVIEWED)
        reviewed, views = np.vstack([real, fine]), _views(self._features.places)
        places = place(learned["space"], reviewed[:, :width])
        learned["contrast"] = Contrast.learn(reviewed, places, len(real), views, random)
        self._contrast = Contrast(learned["contrast"])
        Z, votes = features[:, :width], self._contrast.votes(features)
        weighed = self._contrast.weigh(likeness, votes, place(learned["space"], Z))
        # A flag is for a row that the forest would flag, unless the verdicts speak against it.
        is_wanted = (likeness > self.likeness_cut_ * self.doubt_) & (votes > 1)
        unseen = ~known & ~cleared if (~known & ~cleared).any() else ~known
        novel = self._novel(Z)
        n_novel = int(np.count_nonzero(unseen & (novel > 0) & (novel <= PLAINLY_NOVEL)))
        learned["cut"] = agreed_cut(weighed[unseen], is_wanted[unseen], n_novel)
        return np.asarray(np.maximum(weighed / learned["cut"], novel))

    def _learn_search(self, Z: np.ndarray) -> None:
        distances = distances_from_bulk(self.novelty_, Z)
        self.verdicts_["distances"] = numerics.rank_reference(distances[:, None])[0]
        self.verdicts_["leads"] = self._search(Z).choose_leads()

    def _prepare(self) -> None:
        self._features = Features(self.features_)
        if "leads" not in self.verdicts_:
            self._trees = CompleteTrees(self.columns_, self.cuts_, self.leaves_)
        if "contrast" in self.verdicts_:
            self._contrast = Contrast(self.verdicts_["contrast"])

    def _likeness(self, features: np.ndarray) -> np.ndarray:
        return self._trees.total(features) / self._trees.n_trees

    def _search(self, Z: np.ndarray) -> Search:
        space, cleared, usual = (self.verdicts_[key] for key in ("space", "cleared", "distances"))
        distances = distances_from_bulk(self.novelty_, Z)
        outlying = np.interp(distances, usual, np.linspace(0, 1, len(usual)))
        return Search(outlying, self._novel(Z), place(space, Z), place(space, cleared))

    def _novel(self, Z: np.ndarray) -> np.ndarray:
        """The novelty of the rows that keep their flag whatever the verdicts say; else 0."""
        is_sure = "contrast" in self.verdicts_ and self.has_pattern_ and self.doubt_ == 1
        least = 1.0 if is_sure else PLAINLY_NOVEL
        return unexcused_novelty(self.novelty_, Z, self.verdicts_["cleared"], least)

    def _combine(self, likeness: np.ndarray | None, features: np.ndarray) -> np.ndarray:
        Z, learned = features[:, : self.n_features_in_], self.verdicts_
        if likeness is None:
            return self._search(Z).follow(learned["leads"])
        if learned:
            votes = self._contrast.votes(features)
            scores = self._contrast.weigh(likeness, votes, place(learned["space"], Z))
            return np.asarray(np.maximum(scores / learned["cut"], self._novel(Z)))
        unusual = novelty(self.novelty_, Z)
        scores = np.maximum(likeness / self.likeness_cut_, unusual) / self.doubt_
        # Doubt about the known rows keeps the ranking, but must not excuse a plainly novel row.
        return np.where(unusual > PLAINLY_NOVEL, np.maximum(scores, unusual), scores)

    def _score(self, X: np.ndarray) -> np.ndarray:
        features = self._features(X)
        likeness = None if "leads" in self.verdicts_ else self._likeness(features)
        return self._combine(likeness, features)

    def _auto_threshold(self, scores: np.ndarray) -> float:
        return 1.0

    @classmethod
    def _migrate_state(cls, state: dict[str, Any]) -> dict[str, Any]:
        """Version 1 had no doubt and no cleared rows."""
        added: dict[str, Any] = {"doubt": 1.0, "verdicts": {}}
        return {**state, "fit": {**added, **state["fit"]} if state["fit"] else {}}


def _some(mask: np.ndarray, most: int, random: np.random.RandomState) -> np.ndarray:
    rows = np.flatnonzero(mask)
    return np.asarray(rows[numerics.landmarks(len(rows), most, random)])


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

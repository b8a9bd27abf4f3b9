"""The default detector: several distances, put on one scale and added."""

from __future__ import annotations

from dataclasses import asdict
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import check_random_state

from ad_adrank._auto.threshold import threshold, unexplained_share
from ad_adrank._auto.views import Correlations, Neighbours, Ranks
from ad_core import UnsupervisedDetector, numerics, params
from ad_core.parallel import map_threads, row_blocks

TRAININGS = ("mixed", "clean")

_VIEWS = {
    "correlations": Correlations,
    "ranks": Ranks,
    "neighbours": Neighbours,
    "isolation": Neighbours,
}


class _Recipe(NamedTuple):
    n_references: int
    #: The share of the references that the view of ranks averages over, if that is more than _K.
    rank_reach: float
    #: The view of neighbours trusts rows that both other views put in this least suspect share.
    trusted_share: float
    weights: dict[str, float]


# Among anomalies, a row's nearest neighbours may be anomalies too, so `mixed` looks far and leaves
# suspects out. On clean data the nearest rows are the best evidence, and more of them is better.
_RECIPES = {
    "mixed": _Recipe(1024, 0.2, 0.75, {**dict.fromkeys(_VIEWS, 1 / 3), "isolation": 0.5}),
    "clean": _Recipe(4096, 0.0, 1.0, {"correlations": 0.2, "ranks": 0.4, "neighbours": 0.4}),
}
_K = 3
_SAMPLE_ROWS = 4096
# A view's score is linear up to about this many deviations and logarithmic beyond, so one view
# can convict a row alone, but not drown the others.
_LINEAR_UP_TO = 3.0
# Nor can one view acquit a row: a tight group of anomalies is dense, and a row between clusters is
# central. A distance below the median counts for at most this much.
_MOST_CREDIT = 0.25
# Among anomalies, mild isolation says little, so that view counts only from here up.
_ISOLATED_FROM = 3.0


class AutoDetector(UnsupervisedDetector):
    """The default detector for tables: robust distances combined, with nothing to tune.

    Works when anomalies are far from most rows, in single columns or in the relations between
    them, whatever the columns' units. Fails when they lie inside the bulk, or form one tight
    group of over a quarter of the rows, and weakens when most columns are noise.

    The score is a weighted sum over views of how many standard deviations a row's distance lies
    above the median one, so a typical row scores about 0:

    - correlations: the Mahalanobis distance;
    - ranks: the distance to other rows, with each value replaced by its rank;
    - neighbours: the distance to the nearest rows that those two views trust;
    - isolation (``mixed`` only): the distance to the nearest rows of all, when it is extreme.

    Parameters
    ----------
    training : "mixed" if the training rows may hold anomalies, "clean" if all are known normal.
    contamination : the share of rows to flag, or "auto" for those that stand out.
    n_jobs : threads; every core by default.
    random_state : seeds the choice of reference rows.

    Attributes
    ----------
    weights_ : each view's weight in the score.
    summary_ : what was combined, in words.
    views_ : each view's fitted arrays, which include a sample of the training rows.
    norms_ : the median and spread of each view's training distances.

    Examples
    --------
    >>> X = np.random.RandomState(0).normal(size=(500, 3))
    >>> detector = AutoDetector(random_state=0).fit(X)
    >>> detector.is_anomaly([[0, 1, 0], [0, 9, 0]]).tolist()
    [False, True]
    >>> int(detector.explain([[0, 9, 0]]).argmax())
    1
    """

    def __init__(
        self,
        training: str = "mixed",
        contamination: float | str = "auto",
        n_jobs: int | None = -1,
        random_state: Any = None,
    ) -> None:
        self.training = training
        self.contamination = contamination
        self.n_jobs = n_jobs
        self.random_state = random_state

    def view_scores(self, X: Any) -> dict[str, np.ndarray]:
        """Each view's score for each row. Their sum, by ``weights_``, is the anomaly score."""
        table = self._check_new_rows(X)
        scores = np.empty((len(table), len(self._views)))
        return dict(zip(self._views, self._in_blocks(self._by_view, table, scores, "scoring").T))

    def _check_parameters(self) -> None:
        params.check_choice("training", self.training, TRAININGS)

    def _fit(self, X: np.ndarray) -> np.ndarray | None:
        recipe, random = _RECIPES[self.training], check_random_state(self.random_state)
        # Shuffled, so that its first rows are a sample too.
        rows = random.permutation(numerics.landmarks(len(X), _SAMPLE_ROWS, random))
        sample = X[rows]
        self.weights_ = dict(recipe.weights)
        self.views_: dict[str, dict[str, Any]] = {}
        self.norms_: dict[str, tuple[float, float]] = {}

        def add(name: str, view: Any) -> np.ndarray:
            blocks = [sample[block] for block in row_blocks(len(sample), 1024)]
            distances = np.concatenate(map_threads(view.distances, blocks, self.n_jobs))
            self.views_[name], self.norms_[name] = asdict(view), _median_and_spread(distances)
            if isinstance(view, Correlations):
                self._unexplained = unexplained_share(distances, X.shape[1])
            return self.weights_[name] * self._standing(name, distances)

        references = sample[: recipe.n_references]
        reach = max(_K, int(recipe.rank_reach * len(references)))
        mixed = self.training == "mixed"
        first = add("correlations", Correlations.fit(X, robust=mixed))
        second = add("ranks", Ranks.fit(sample, references, reach))
        trusted = _lowest(first, recipe.trusted_share) & _lowest(second, recipe.trusted_share)
        scores = first + second
        scores += add("neighbours", Neighbours.fit(sample, trusted, recipe.n_references, _K))
        if mixed:  # on clean data, the view of neighbours is this one already
            everyone = np.ones(len(sample), dtype=bool)
            scores += add("isolation", Neighbours.fit(sample, everyone, recipe.n_references, _K))

        self.summary_ = (
            f"combined {'robust ' * mixed}Mahalanobis distance with distances, by rank and by "
            f"value, to the nearest of {len(references):,} rows"
        )
        if len(sample) < len(X):
            return None
        self._prepare()
        in_order: np.ndarray = scores[np.argsort(rows)]
        return in_order

    def _prepare(self) -> None:
        self._views = {name: _VIEWS[name](**arrays) for name, arrays in self.views_.items()}

    def _standing(self, name: str, distances: np.ndarray) -> np.ndarray:
        median, spread = self.norms_[name]
        deviations = (distances - median) / spread
        above = _LINEAR_UP_TO * np.arcsinh(deviations / _LINEAR_UP_TO)
        if name == "isolation":
            return np.where(above > _ISOLATED_FROM, above - _ISOLATED_FROM, 0)
        return np.where(deviations > 0, above, _MOST_CREDIT * np.tanh(deviations / _MOST_CREDIT))

    def _by_view(self, X: np.ndarray) -> np.ndarray:
        views = self._views.items()
        return np.column_stack([self._standing(name, view.distances(X)) for name, view in views])

    def _score(self, X: np.ndarray) -> np.ndarray:
        weights = [self.weights_[name] for name in self._views]
        scores: np.ndarray = (self._by_view(X) * weights).sum(axis=1)
        return scores

    def _explain(self, X: np.ndarray) -> np.ndarray:
        """Share the score above the lowest: among views by their excess, then among columns."""
        parts, scores = np.zeros(X.shape), np.zeros(len(X))
        for (name, view), standing in zip(self._views.items(), self._by_view(X).T):
            scores += self.weights_[name] * standing
            # The small constant gives a row that no view suspects some columns to name as well.
            excess = self.weights_[name] * (np.maximum(standing, 0) + 1e-3)
            parts += excess[:, None] * _shares(view.blame(X))
        explained: np.ndarray = _shares(parts) * np.maximum(scores - self.lowest_score_, 0)[:, None]
        return explained

    def _auto_threshold(self, scores: np.ndarray) -> float:
        return threshold(scores, self._unexplained, self.training)


def _lowest(scores: np.ndarray, share: float) -> np.ndarray:
    """Which scores are in the lowest ``share``. Equal rows stay together, despite rounding."""
    cut = np.sort(scores)[int(np.ceil(share * len(scores))) - 1]
    lowest: np.ndarray = scores <= cut + 1e-9
    return lowest


def _median_and_spread(distances: np.ndarray) -> tuple[float, float]:
    """The median, and a standard deviation that a few absurd distances cannot inflate.

    A long tail is meant to widen it: such a view has found its suspects, and the order of the
    remaining rows is better left to the other views.
    """
    low, median, high = np.percentile(distances, [5, 50, 95])
    spread = np.minimum(distances, median + 10 * (high - low)).std()
    if high - low <= 1e-9 * high:  # nearly all rows are alike
        spread = distances.std()
    # When every row is equally far, what differs is rounding.
    return float(median), float(max(spread, 1e-3 * median)) or 1.0


def _shares(weights: np.ndarray) -> np.ndarray:
    """Each row divided by its sum; a row of zeros is shared evenly."""
    weights = np.where(weights.any(axis=1, keepdims=True), weights, 1.0)
    shares: np.ndarray = weights / weights.sum(axis=1, keepdims=True)
    return shares

"""The default detector: several distances, put on one scale and added."""

from __future__ import annotations

from functools import partial
from typing import Any, Callable, NamedTuple

import numpy as np
from sklearn.utils import check_random_state

from ad_adrank._auto.chance import score_of_chance
from ad_adrank._auto.columns import has_few_levels, telling_cells
from ad_adrank._auto.correlations import Correlations, fit_correlations
from ad_adrank._auto.new_rows import ROWS_PER_COLUMN, as_if_seen
from ad_adrank._auto.overwhelming import Overwhelming
from ad_adrank._auto.ranks import NormalScores
from ad_adrank._auto.threshold import Tail, clean_threshold, mixed_threshold
from ad_adrank._auto.views import Neighbours, Sample
from ad_core import UnsupervisedDetector, numerics, params
from ad_core.parallel import map_threads, row_blocks, single_threaded_blas, thread_count

TRAININGS = ("mixed", "clean")


class Recipe(NamedTuple):
    """What differs between the kinds of training."""

    #: How many reference rows each view searches. Scoring takes time in proportion.
    n_references: dict[str, int]
    #: The share of the references that the view of ranks averages over, if that is more than _K.
    rank_reach: float
    #: The view of neighbours trusts rows that both correlations and ranks put in this lowest share.
    trusted_share: float
    weights: dict[str, float]
    #: The references of neighbours are among those of isolation, whose distances they then bound.
    nested: bool = False


# Among anomalies, a row's nearest neighbours may be anomalies too, so `mixed` looks far and leaves
# suspects out. On clean data the nearest rows are the best evidence, and more of them is better.
_RECIPES = {
    "mixed": Recipe(
        n_references={"ranks": 256, "neighbours": 512, "isolation": 1024},
        rank_reach=0.2,
        trusted_share=0.75,
        weights={
            "correlations": 1 / 3,
            "ranks": 1 / 3,
            "neighbours": 1 / 3,
            "isolation": 0.5,
            "holes": 3.0,
            "overwhelming": 6.0,
        },
        nested=True,
    ),
    "clean": Recipe(
        n_references={"ranks": 4096, "neighbours": 4096},
        rank_reach=0.0,
        trusted_share=1.0,
        weights={"correlations": 0.2, "ranks": 0.4, "neighbours": 0.4, "overwhelming": 6.0},
    ),
}
_K = 3
_SAMPLE_ROWS = 4096
# The fit has two independent halves, which get a thread each on a sample of this many cells. A
# smaller one does not repay a thread, and a larger one keeps all cores busy within each half.
_SIDE_BY_SIDE_CELLS = range(2**16, 2**20)
# A view's score is linear up to about this many deviations and logarithmic beyond, so that a
# long tail in one view does not drown the others.
_LINEAR_UP_TO = 3.0
# Nor can one view acquit a row: a tight group of anomalies is dense, and a row between clusters is
# central. A distance below the median counts for at most this much.
_MOST_CREDIT = 0.25
# Among anomalies, mild isolation says little, so that view counts only from here up.
_ISOLATED_FROM = 3.0
_ISOLATED_DEVIATIONS = _LINEAR_UP_TO * float(np.sinh(_ISOLATED_FROM / _LINEAR_UP_TO))
# Any row in a tail is isolated. In a hole, only this view can tell, so there it counts for more.
# Each unit of score by correlations or by ranks takes this much of that away.
_TAIL_DISCOUNT = 3.0


class AutoDetector(UnsupervisedDetector):
    """The default detector for tables: robust distances combined, with nothing to tune.

    Works when anomalies are far from most rows, in single columns or in the relations between
    them, whatever the columns' units. Fails when they lie inside the bulk, or form one tight
    group of over a quarter of the rows, and weakens when most columns are noise.

    The score is a weighted sum over views. Most say how many standard deviations a row's
    distance lies above the median one, so a typical row scores about 0:

    - correlations: the Mahalanobis distance;
    - ranks: the distance to other rows, with each value replaced by its rank;
    - neighbours: the distance to the nearest rows that correlations and ranks both trust;
    - isolation (``mixed`` only): the distance to the nearest rows of all, when it is extreme.

    Two more are 0 for nearly all rows, but soon outweigh the others, so that a mean cannot hide
    what only one view sees:

    - overwhelming: the row, or one cell, breaks the correlations twice as badly as the bulk does;
    - holes (``mixed`` only): the row is isolated, though it is central.

    Distances to other rows are mean Manhattan distances to a few reference rows. Under "mixed",
    ranks takes the nearest fifth of 256, neighbours the nearest 3 of 512, and isolation the nearest
    3 of 1,024, which counts only by what it has above 3 deviations. Under "clean", correlations is
    not robust, and ranks and neighbours take the nearest 3 of 4,096. No column counts as narrower
    than its own rounding, so a 2 among counts of 0 and 1 is not far out. Within a hole in the data,
    the middle can score lower than the rim.

    With up to 5 rows for each column (20 under "clean"), a new row is given the Mahalanobis
    distance that it would have had as a training row, so that one threshold serves both.

    The default threshold is ``ad_core.thresholds.tail_threshold``, with the tail tested on the
    Mahalanobis distance, and a fence at ``fence_reach``, which ``ad_table`` sets to 3. Rows that
    only a flag or a mostly zero column sets apart are ordinary if they are 1% of the table or more.
    So are rows with several flags or high counts, if shuffling the columns gives as many of them.
    Under "clean" the threshold lies at the end of the tail.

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
    ordered_ : each column's sorted sample, which gives a value its rank.
    overwhelming_ : where evidence becomes overwhelming.
    seen_ : the training rows' squared Mahalanobis distances, if there are few for each column.

    Examples
    --------
    >>> X = np.random.RandomState(0).normal(size=(500, 3))
    >>> detector = AutoDetector(random_state=0).fit(X)
    >>> detector.is_anomaly([[0, 1, 0], [0, 9, 0]]).tolist()
    [False, True]
    >>> int(detector.explain([[0, 9, 0]]).argmax())
    1
    """

    #: The ``reach`` of the default threshold's fence. Other detectors' is 3, but these views have
    #: tamed their long tails already.
    fence_reach: float = 1.75
    max_refits = 0  # `as_if_seen` already puts later rows on the scale of the training rows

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
        scores = np.empty((len(table), len(self.weights_)))
        return dict(zip(self.weights_, self._in_blocks(self._by_view, table, scores, "scoring").T))

    def _check_parameters(self) -> None:
        params.check_choice("training", self.training, TRAININGS)

    def _recipe(self) -> Recipe:
        return _RECIPES[self.training]

    def _fit(self, X: np.ndarray) -> np.ndarray | None:
        random = check_random_state(self.random_state)
        # Shuffled, so that its first rows are a sample too.
        rows = random.permutation(numerics.landmarks(len(X), _SAMPLE_ROWS, random))
        if len(rows) * X.shape[1] not in _SIDE_BY_SIDE_CELLS:
            return self._fit_sample(X, rows, n_halves_at_once=1)
        with single_threaded_blas():  # its threads spin after each product, and hold up ours
            return self._fit_sample(X, rows, min(2, thread_count(self.n_jobs)))

    def _fit_sample(
        self, X: np.ndarray, rows: np.ndarray, n_halves_at_once: int
    ) -> np.ndarray | None:
        recipe, sample = self._recipe(), X[rows]
        counts, mixed = recipe.n_references, self.training == "mixed"
        self.weights_ = dict(recipe.weights)
        self.views_: dict[str, dict[str, Any]] = {}
        self.norms_: dict[str, tuple[float, float]] = {}
        self._views: dict[str, Any] = {}
        standings: dict[str, np.ndarray] = {}

        def add(name: str, view: Neighbours, seen: np.ndarray) -> None:
            standings[name] = self._keep(name, view, self._over_sample(view.distances, seen))

        self.ordered_ = sample.T.copy()
        self.ordered_.sort()
        about = Sample.of(sample, self.ordered_)

        def by_correlations() -> tuple[Any, ...]:
            view = fit_correlations(X, mixed, about.steps)
            return (view, *view.squares_and_errors(sample))

        def by_order() -> tuple[Any, ...]:
            self._normal_scores = NormalScores(self.ordered_, X.shape[1])
            ranks = self._over_sample(self._normal_scores, sample)
            references = ranks[: counts["ranks"]]
            reach = max(_K, int(recipe.rank_reach * len(references)))
            add("ranks", Neighbours.unscaled(references, reach), ranks)
            if mixed:
                everyone = np.ones(len(sample), dtype=bool)
                add("isolation", Neighbours.fit(about, everyone, counts["isolation"], _K), sample)
            return ()

        (correlations, squares, errors), _ = map_threads(
            lambda half: half(), [by_correlations, by_order], n_halves_at_once
        )
        mahalanobis = np.sqrt(squares)
        self.seen_ = np.empty(0)
        if 1 < len(X) <= ROWS_PER_COLUMN[self.training] * X.shape[1]:
            is_all = len(sample) == len(X)
            self.seen_ = np.sort(
                squares if is_all else self._over_sample(correlations.distances, X) ** 2
            )
        standings["correlations"] = self._keep("correlations", correlations, mahalanobis)
        trusted = _lowest(standings["correlations"], recipe.trusted_share)
        trusted &= _lowest(standings["ranks"], recipe.trusted_share)
        available = int(np.sum(trusted[: counts["isolation"]] if recipe.nested else trusted))
        n_references = min(counts["neighbours"], available)
        add("neighbours", Neighbours.fit(about, trusted, n_references, _K), sample)
        cells = telling_cells(sample.T, about.centre)
        self._overwhelming = Overwhelming.fit(squares, errors, cells, mixed)
        self.overwhelming_ = self._overwhelming.learned
        scores = self._total(self._with_convictions(standings, squares, errors))
        if mixed and self.contamination == "auto":
            discount = partial(self._overwhelming.distances, squares, errors)
            is_stepped = has_few_levels(self.ordered_, about.centre, about.steps)
            tested = self._standing("correlations", discount(is_stepped))
            by_chance = partial(
                score_of_chance, scores, sample, self.ordered_, about.steps, is_stepped
            )
            self._tail = Tail(scores, mahalanobis, discount(), tested, by_chance)

        self.summary_ = (
            f"combined {'robust ' * mixed}Mahalanobis distance with distances, by rank and by "
            f"value, to the nearest of {min(len(sample), max(counts.values())):,} rows"
        )
        return scores[np.argsort(rows)] if len(sample) == len(X) else None

    def _over_sample(
        self, compute: Callable[[np.ndarray], np.ndarray], rows: np.ndarray
    ) -> np.ndarray:
        blocks = [rows[block] for block in row_blocks(len(rows), numerics.block_rows(*rows.shape))]
        return np.concatenate(map_threads(compute, blocks, self.n_jobs))

    def _keep(self, name: str, view: Any, distances: np.ndarray) -> np.ndarray:
        """Make a view part of the fit, and turn the sample's distances by it into scores."""
        self._views[name], self.norms_[name] = view, _median_and_spread(distances)
        self.views_[name] = view.state()
        return self._standing(name, distances)

    def _prepare(self) -> None:
        self._normal_scores = NormalScores(self.ordered_, self.n_features_in_)
        self._views = {
            name: Correlations.from_state(**arrays)
            if name == "correlations"
            else Neighbours(**arrays)
            for name, arrays in self.views_.items()
        }
        self._overwhelming = Overwhelming(self.overwhelming_)

    def _standing(self, name: str, distances: np.ndarray) -> np.ndarray:
        median, spread = self.norms_[name]
        deviations = (distances - median) / spread
        ratios = np.clip(deviations / _LINEAR_UP_TO, 0, 1e150)
        above = _LINEAR_UP_TO * np.log(ratios + np.sqrt(ratios**2 + 1))  # np.arcsinh is slower
        if name == "isolation":
            return np.where(deviations > _ISOLATED_DEVIATIONS, above - _ISOLATED_FROM, 0)
        below = _MOST_CREDIT * np.tanh(np.minimum(deviations, 0) / _MOST_CREDIT)
        return np.asarray(above + below)

    def _standings(self, X: np.ndarray, ranks: np.ndarray) -> dict[str, np.ndarray]:
        """Each view's score for each row."""
        views = self._views
        squares, errors = views["correlations"].squares_and_errors(X)
        if len(self.seen_):
            squares, errors = as_if_seen(squares, errors, self.seen_)
        distances = {
            "correlations": np.sqrt(squares),
            "ranks": views["ranks"].distances(ranks),
            "neighbours": views["neighbours"].distances(X),
        }
        if "isolation" in views:  # it counts for few rows, and the neighbours rule out most others
            bounds = np.full(len(X), np.inf)
            if self._recipe().nested:
                bounds = views["isolation"].bounds_from(
                    views["neighbours"], distances["neighbours"]
                )
            median, spread = self.norms_["isolation"]
            limit = median + _ISOLATED_DEVIATIONS * spread
            distances["isolation"] = views["isolation"].distances_beyond(X, limit, bounds)
        standings = {name: self._standing(name, values) for name, values in distances.items()}
        return self._with_convictions(standings, squares, errors)

    def _with_convictions(
        self, standings: dict[str, np.ndarray], squares: np.ndarray, errors: np.ndarray
    ) -> dict[str, np.ndarray]:
        """Add the views that can convict a row alone."""
        standings["overwhelming"] = self._overwhelming.standing(squares, errors)
        if "isolation" in standings:
            in_tail = np.maximum(standings["correlations"], standings["ranks"]).clip(0)
            standings["holes"] = (standings["isolation"] - _TAIL_DISCOUNT * in_tail).clip(0)
        return standings

    def _total(self, standings: dict[str, np.ndarray]) -> np.ndarray:
        return np.asarray(sum(weight * standings[name] for name, weight in self.weights_.items()))

    def _by_view(self, X: np.ndarray) -> np.ndarray:
        standings = self._standings(X, self._normal_scores(X))
        return np.column_stack([standings[name] for name in self.weights_])

    def _score(self, X: np.ndarray) -> np.ndarray:
        return self._total(self._standings(X, self._normal_scores(X)))

    def _explain(self, X: np.ndarray) -> np.ndarray:
        """Share the score above the lowest: among views by their excess, then among columns."""
        ranks, parts = self._normal_scores(X), np.zeros(X.shape)
        standings = self._standings(X, ranks)
        excess = {name: self.weights_[name] * np.maximum(s, 0) for name, s in standings.items()}
        # The small constant gives a row that no view suspects some columns to name as well.
        excess["correlations"] += excess["overwhelming"] + 1e-3
        if "holes" in excess:
            excess["isolation"] += excess["holes"]
        for name, view in self._views.items():
            rows = np.flatnonzero(excess[name])
            seen = (ranks if name == "ranks" else X)[rows]
            parts[rows] += excess[name][rows, None] * _shares(view.blame(seen))
        above_lowest = np.maximum(self._total(standings) - self.lowest_score_, 0)
        explained: np.ndarray = _shares(parts) * above_lowest[:, None]
        return explained

    def _auto_threshold(self, scores: np.ndarray) -> float:
        if self.training == "clean":
            return clean_threshold(scores, self.fence_reach)
        return mixed_threshold(scores, self.__dict__.pop("_tail"), self.fence_reach)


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

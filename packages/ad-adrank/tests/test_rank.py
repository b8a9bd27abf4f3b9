"""`rank`: v1 against its plain re-creation, and the default method against known truths."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pyod.models.knn import KNN as PyODKNN
from pyod.models.pca import PCA as PyODPCA
from scipy.stats import sem
from sklearn.base import BaseEstimator
from sklearn.covariance import EllipticEnvelope
from sklearn.ensemble import IsolationForest
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import ad_core
from ad_adrank import DEFAULT_PANEL, Ranking, rank
from ad_adrank._ranking.draws import Draw, aurocs
from historical import adrank as historical

every_method = pytest.mark.parametrize(
    "options", [{}, {"training": "clean"}, {"method": "v1", "n_draws": 4}], ids=str
)


class Distance(ad_core.UnsupervisedDetector):
    """An unregistered detector, which a negative ``sign`` makes as wrong as can be."""

    def __init__(self, sign=1.0):
        self.sign = sign

    def _fit(self, X):
        self.mean_, self.scale_ = X.mean(axis=0), X.std(axis=0)

    def _score(self, X):
        return self.sign * np.linalg.norm((X - self.mean_) / self.scale_, axis=1)


class Faulty(BaseEstimator):
    def __init__(self, fault="raises"):
        self.fault = fault

    def fit(self, X):
        X[:] = 0  # the other detectors must not see this
        if self.fault == "raises":
            raise RuntimeError("out of\nluck")
        return self

    def score_samples(self, X):
        return np.full(len(X), np.nan) if self.fault == "nan" else np.zeros(3)


def table(n_rows=400, seed=0):
    return np.random.RandomState(seed).standard_t(5, (n_rows, 4))


def small_pyod_panel(seed):
    return {"knn": PyODKNN(), "far": PyODKNN(n_neighbors=40), "pca": PyODPCA(random_state=seed)}


@pytest.mark.parametrize("selection", ["composite", "smallest", "random"])
def test_v1_matches_the_historical_one(selection):
    X = table(1100)  # enough rows for both 30 and 50 clusters
    expected = historical.pseudo_aurocs(X, selection, draws_per_k=2, seed=3, panel=small_pyod_panel)
    ranking = rank(X, small_pyod_panel(3), "v1", random_state=3, selection=selection, n_draws=4)
    assert ranking.draw_kinds == ["K=30", "K=30", "K=50", "K=50"]
    for name, values in expected.items():
        np.testing.assert_allclose(ranking.draws[name], values)
    for how in ("mean", "borda", "variance"):
        assert ranking.aggregated(how).scores == pytest.approx(historical.aggregate(expected, how))


def test_v1_makes_forty_draws_and_takes_an_aggregation():
    ranking = rank(table(), [Distance(-1), Distance()], "v1", random_state=0, aggregation="borda")
    assert len(ranking.draws["Distance"]) == 40
    assert ranking.best == "Distance"
    assert sum(ranking.scores.values()) == pytest.approx(1)


@settings(max_examples=30, deadline=None, derandomize=True, database=None)
@given(st.lists(st.integers(0, 4), min_size=4, max_size=30), st.integers(1, 2))
def test_auroc_matches_scikit_learn(values, size):
    scores, rows = np.array(values, dtype=float), np.arange(len(values))
    found = aurocs(scores, [Draw("", rows[:size]), Draw("", rows[:size], rows[size:-1])])
    expected = [roc_auc_score(rows[:end] < size, scores[:end]) for end in (None, -1)]
    np.testing.assert_allclose(found, expected)


@pytest.mark.parametrize("training", ["mixed", "clean"])
def test_the_default_method_picks_what_the_labels_would(training):
    random = np.random.RandomState(0)
    X = random.standard_normal((800, 1)) + 0.1 * random.standard_normal((800, 4))
    truth = np.arange(800) < 40
    X[truth] = 0.7 * random.standard_normal((40, 4))  # ordinary values, broken relations
    X[:, 0] *= 1000
    rows = X if training == "mixed" else X[~truth]
    ranking = rank(rows, ["ecod", "knn", "hbos", "mahalanobis"], training=training, random_state=0)
    true = {
        name: roc_auc_score(truth, detector.fit(rows).anomaly_score(X))
        for name, detector in ranking.detectors.items()
    }
    assert ranking.best == max(true, key=true.get) == "mahalanobis"


def test_it_tunes_a_parameter():
    X = np.random.RandomState(0).standard_normal((600, 4))
    X[:30] = 6 + 0.05 * X[:30]  # each anomaly has 29 close neighbours
    ranking = rank(X, [ad_core.create("knn", n_neighbors=k) for k in (2, 60)], random_state=0)
    assert ranking.order == ["knn(n_neighbors=60)", "knn(n_neighbors=2)"]


def test_the_default_panel_runs():
    ranking = rank(table(), random_state=0)
    assert sorted(ranking.draws) == sorted(DEFAULT_PANEL)
    assert list(ranking.scores.values()) == sorted(ranking.scores.values(), reverse=True)
    assert sum(ranking.chance_best.values()) == pytest.approx(1)


@every_method
def test_other_libraries_are_read_with_their_own_signs(options):
    pipeline = make_pipeline(StandardScaler(), IsolationForest(n_estimators=20))
    detectors = [EllipticEnvelope(), PyODKNN(), Distance(-1)]
    if hasattr(pipeline, "score_samples"):  # scikit-learn 0.20's pipelines lack it
        detectors.append(pipeline)
    ranking = rank(table(), detectors, random_state=0, **options)
    *sound, backwards = ranking.scores.items()
    assert backwards[0] == "Distance(sign=-1)"
    assert min(score for _, score in sound) > 0.55
    assert pipeline.steps[-1][1].random_state is None  # the caller's objects are left alone
    assert not hasattr(detectors[1], "decision_scores_")


@every_method
def test_failures_are_reported_and_ranked_last(options):
    X = table()
    faulty = [Faulty(), Faulty("nan"), Faulty("shape")]
    ranking = rank(X, [*faulty, Distance(-1)], random_state=0, **options)
    assert ranking.order[1:] == list(ranking.failures)
    assert ranking.failures["Faulty"] == "RuntimeError: out of luck"
    assert ranking.scores["Faulty(fault='nan')"] == -np.inf
    assert "failed: ValueError: it did not give one finite score" in str(ranking)
    alone = rank(X, Distance(-1), random_state=0, **options)
    assert ranking.scores[ranking.best] == alone.scores[alone.best]
    np.testing.assert_array_equal(X, table())


@every_method
def test_a_seed_fixes_the_result_at_any_thread_count(options):
    def scores(seed, n_jobs):
        return rank(
            table(), ["iforest", "loda"], random_state=seed, n_jobs=n_jobs, **options
        ).scores

    assert scores(1, 1) == scores(1, 3) != scores(2, 1)


@every_method
def test_the_smallest_table_may_have_ties_and_a_constant_column(options):
    X = np.c_[table(40).round(), np.ones(40)]
    assert not rank(X, ["iforest", "knn"], random_state=0, **options).failures


def test_a_large_table_is_sampled_and_progress_is_reported():
    sizes, reports = [], []

    class Spy(Distance):
        def _fit(self, X):
            sizes.append(len(X))
            super()._fit(X)

    with ad_core.progress_to(lambda *report: reports.append(report)):
        ranking = rank(table(50_000), [Spy(), Spy()], max_rows=300)
    assert sizes == [300, 300]
    assert ranking.order == ["Spy", "Spy #2"]
    assert reports == [("ranking", 1, 2), ("ranking", 2, 2)]


def test_sureness_follows_the_draws():
    steady, mixed = np.array([0.9, 0.8, 0.85, 0.95]), np.array([1.0, 0.8, 0.1, 0.2])
    sure = Ranking({"a": steady, "b": steady - 0.1}, [""] * 4, {}, {})
    unsure = Ranking({"b": mixed, "a": steady}, [""] * 4, {}, {})
    assert (sure.confidence, sure.stability) == pytest.approx((1, 1))
    assert (unsure.confidence, unsure.stability) == pytest.approx((2.5 / 4, 1 / 4))
    assert unsure.errors == pytest.approx({"a": sem(steady), "b": sem(mixed)})


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"X": table(39)}, "at least 40 rows"),
        ({"X": np.full((50, 2), np.nan)}, "NaN"),
        ({"X": np.ones((50, 2))}, "all the same"),
        ({"X": np.arange(50.0)}, "2D"),
        ({"detectors": []}, "empty"),
        ({"detectors": ["iforrest"]}, "did you mean 'iforest'"),
        ({"detectors": [Distance]}, "instance"),
        ({"detectors": [ad_core.LabelledDetector()]}, "labelled"),
        ({"detectors": [Faulty()]}, "Every detector failed.*out of luck"),
        ({"method": "v2"}, "method"),
        ({"training": "dirty"}, "training"),
        ({"aggregation": "median"}, "aggregation"),
        ({"selection": "smallest"}, "only to method='v1'"),
        ({"n_draws": 0}, "n_draws"),
        ({"X": np.arange(200).reshape(100, 2).astype("datetime64[D]")}, "dates or times"),
        ({"max_rows": 5}, "max_rows"),
    ],
)
def test_a_mistake_names_its_cause(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        rank(**{"X": table(), **arguments})

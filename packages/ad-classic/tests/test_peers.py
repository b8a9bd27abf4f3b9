"""The detectors against PyOD and scikit-learn."""

import importlib

import numpy as np
import pytest
from scipy.stats import spearmanr
from sklearn import cluster, ensemble, neighbors, svm

import ad_classic
import ad_core


def pyod(name, **params):
    return getattr(importlib.import_module(f"pyod.models.{name}"), name.upper())(**params)


def assert_close(ours, theirs):
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-6)


@pytest.mark.parametrize(
    ("name", "params"),
    [
        ("knn", {}),
        ("knn", {"method": "mean", "n_neighbors": 9}),
        ("knn", {"method": "median", "metric": "manhattan"}),
        ("lof", {}),
        ("lof", {"n_neighbors": 7, "metric": "manhattan"}),
        ("ocsvm", {}),
        ("ocsvm", {"nu": 0.1, "gamma": 0.7}),
        ("hbos", {}),
        ("hbos", {"n_bins": 23, "alpha": 0.3}),
    ],
)
def test_training_and_new_rows_score_as_in_pyod(name, params, table, new_rows):
    ours, theirs = ad_core.create(name, **params).fit(table), pyod(name, **params).fit(table)
    assert_close(ours.train_scores_, theirs.decision_scores_)
    assert_close(ours.anomaly_score(new_rows), theirs.decision_function(new_rows))


@pytest.mark.parametrize("name", ["ecod", "copod"])
def test_tail_scores_equal_pyods_with_ties_and_a_constant_column(name, table):
    X = np.column_stack([table, table[:, 1:3].round(), np.zeros(len(table))])
    assert_close(ad_core.create(name).fit(X).train_scores_, pyod(name).fit(X).decision_scores_)


def test_a_new_row_is_placed_in_the_training_ecdf_alone(table, new_rows):
    left = (table[None] <= new_rows[:, None]).mean(axis=1)
    right = (table[None] >= new_rows[:, None]).mean(axis=1)
    parts = ad_classic.ECOD().fit(table).explain(new_rows)
    assert_close(parts, -np.log(np.minimum(left, right)))


def test_lof_on_a_wide_table_equals_scikit_learns():
    X = np.random.RandomState(0).standard_normal((400, 80))
    expected = -neighbors.LocalOutlierFactor(contamination=0.1).fit(X).negative_outlier_factor_
    assert_close(ad_classic.LocalOutlierFactor().fit(X).train_scores_, expected)


def test_loda_equals_numpys_histograms_of_its_projections(table):
    X = np.r_[table, table[:100]]
    fitted, terms = ad_classic.LODA(random_state=3).fit(X), []
    assert fitted.columns_.shape == (100, 2)
    for columns, weights in zip(fitted.columns_, fitted.weights_):
        projected = X[:, columns] @ weights
        counts, edges = np.histogram(projected, 10)
        terms.append(-np.log(counts[np.digitize(projected, edges[1:-1])] / len(X)))
    assert_close(fitted.train_scores_, np.mean(terms, axis=0))


def test_cblof_equals_pyods_from_the_same_centres(table):
    ours = ad_classic.CBLOF(random_state=0).fit(table)
    # Our centres must be a fixed point of scikit-learn's k-means, to within its tolerance.
    k_means = cluster.KMeans(8, init=ours.cluster_centers_, n_init=1)
    theirs = pyod("cblof", clustering_estimator=k_means).fit(table)
    assert ours.n_large_clusters_ == len(theirs.large_cluster_labels_) < 8
    assert_close(ours.train_scores_, theirs.decision_scores_)


def test_k_means_is_as_tight_as_scikit_learns(table):
    def inertia(centres):
        return ((table[:, None] - centres) ** 2).sum(axis=2).min(axis=1).sum()

    ours = [ad_classic.CBLOF(random_state=seed).fit(table) for seed in range(8)]
    theirs = [cluster.KMeans(8, n_init=1, random_state=seed).fit(table) for seed in range(8)]
    means = [np.mean([inertia(fit.cluster_centers_) for fit in fits]) for fits in (ours, theirs)]
    assert means[0] < 1.03 * means[1]


def test_a_large_forest_converges_on_scikit_learns(table):
    X = np.column_stack([table, table[:, 0] > 1, np.ones(len(table))])
    ours = ad_classic.IsolationForest(n_estimators=3000, random_state=0).fit(X).train_scores_
    theirs = -ensemble.IsolationForest(n_estimators=300, random_state=0).fit(X).score_samples(X)
    assert np.corrcoef(ours, theirs)[0, 1] > 0.99


def test_forest_scores_follow_the_papers_formula():
    def c(n):
        return 2 * (np.log(n - 1) + np.euler_gamma) - 2 * (n - 1) / n

    # Every tree has one cut, which leaves 255 equal rows on one side.
    scores = ad_classic.IsolationForest().fit([[0, 7]] * 255 + [[1, 7]]).train_scores_
    assert_close(scores[-2:], 2 ** -(np.array([1 + c(255), 1]) / c(256)))


def test_the_sampled_svm_follows_the_exact_one():
    X = np.random.RandomState(0).gamma(2, size=(3000, 4))
    Z = (X - X.mean(axis=0)) / X.std(axis=0)
    exact = -svm.OneClassSVM(gamma=0.25).fit(Z).decision_function(Z).ravel()
    ours = ad_classic.OneClassSVM(max_samples=600).fit(X).train_scores_
    assert spearmanr(ours, exact)[0] > 0.97
    assert ours.std() == pytest.approx(exact.std(), rel=0.1)


def test_lof_near_a_very_tight_cluster_equals_scikit_learns(table):
    X = np.r_[table, 1e-6 * table[:30]]
    Z = (X - X.mean(axis=0)) / X.std(axis=0)
    expected = -neighbors.LocalOutlierFactor(contamination=0.1).fit(Z).negative_outlier_factor_
    np.testing.assert_allclose(ad_classic.LocalOutlierFactor().fit(Z).train_scores_, expected, 1e-8)


def test_one_wild_value_does_not_flatten_lof(table):
    usual = ad_classic.LocalOutlierFactor().fit(table).train_scores_
    with_wild = ad_classic.LocalOutlierFactor().fit(np.r_[table, [[3e38] * 6]]).train_scores_
    np.testing.assert_allclose(with_wild[:-1], usual, rtol=1e-3)


@pytest.mark.parametrize("width", [3, 80])
def test_cosine_neighbours_equal_scikit_learns(width):
    random = np.random.RandomState(0)
    X, new = (random.randn(n, width) * random.lognormal(0, 3, (n, 1)) for n in (400, 50))
    X[:, 0], new[0] = 0, 0  # a constant column that moves, and a row without a direction
    search = neighbors.NearestNeighbors(n_neighbors=5, metric="cosine").fit(X)
    knn = ad_core.restore(ad_classic.KNN(metric="cosine").fit(X).export_state())
    assert_close(knn.train_scores_, search.kneighbors()[0][:, -1])
    assert_close(knn.anomaly_score(new), search.kneighbors(new)[0][:, -1])

    theirs = neighbors.LocalOutlierFactor(metric="cosine", novelty=True, contamination=0.1).fit(X)
    lof = ad_classic.LocalOutlierFactor(metric="cosine").fit(X)
    assert_close(lof.train_scores_, -theirs.negative_outlier_factor_)
    assert_close(lof.anomaly_score(new[1:]), -theirs.score_samples(new[1:]))


@pytest.mark.parametrize("name", ["knn", "lof"])
@pytest.mark.parametrize("factor", [1, 3, 1e-200, 1e90])
def test_by_cosine_a_multiple_of_a_training_row_is_that_row(name, factor, table):
    detector = ad_core.create(name, metric="cosine").fit(table)
    assert_close(detector.anomaly_score(factor * table), detector.train_scores_)

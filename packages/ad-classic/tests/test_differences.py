"""Where the detectors knowingly differ from their peers."""

import numpy as np
import pytest
from scipy.stats import spearmanr

import ad_classic
import ad_core


@pytest.mark.parametrize("name", ["hbos", "loda", "ecod", "copod"])
def test_whole_numbered_and_symmetric_columns_score_alike_in_any_units(name):
    random = np.random.RandomState(0)
    X = np.column_stack([random.binomial(10, 0.5, 600) % 6, np.arange(600) % 3, np.arange(600) % 2])
    params = {"random_state": 0} if name == "loda" else {}
    expected = ad_core.create(name, **params).fit(X).train_scores_
    for changed in (X + 1e9, X * 1e-9, X / 3 + 0.1, X * 0.7 + 1e9):
        scores = ad_core.create(name, **params).fit(changed).train_scores_
        np.testing.assert_allclose(scores, expected, rtol=1e-5)


def test_hbos_looks_a_value_on_an_edge_up_in_the_bin_that_counted_it():
    scores = ad_classic.HBOS().fit([[0]] * 5 + [[1]] * 90 + [[2]] * 5).train_scores_
    assert scores[50] < scores[0] == scores[-1]


@pytest.mark.parametrize("name", ["ecod", "copod", "hbos"])
def test_exact_parts_add_up_to_the_score(name, table, new_rows):
    detector = ad_core.create(name).fit(table)
    new_rows[0, 2] = 50
    parts = detector.explain(new_rows)
    assert np.ptp(detector.anomaly_score(new_rows) - parts.sum(axis=1)) < 1e-8
    assert parts.min() >= 0
    assert parts[0].argmax() == 2


@pytest.mark.parametrize("name", ["iforest", "ecod", "copod", "hbos", "loda"])
def test_further_out_of_range_scores_higher(name, table):
    rows = np.zeros((4, 6))
    rows[:, 0] = [10, 100, 1e3, 1e4]
    assert np.all(np.diff(ad_core.create(name).fit(table).anomaly_score(rows)) > 0)


def test_only_columns_that_agree_in_every_row_are_twins(table):
    nearly = table[:, 0].copy()
    nearly[[20, 21]] = nearly[[21, 20]]
    X = np.column_stack([table[:, 0], nearly, table[:, 1], table[:, 0], np.ones((600, 2))])
    assert ad_classic.HBOS().fit(X).twins_.tolist() == [[0, 3]]


def test_rounding_in_a_constant_or_twin_column_is_no_departure(table):
    X = np.column_stack([table, table[:, 0], np.full(600, 0.3)])
    detector = ad_classic.IsolationForest(random_state=0).fit(X)
    X[:, -2] *= 1 + 1e-15
    X[:, -1] = 0.1 + 0.2
    np.testing.assert_allclose(detector.anomaly_score(X), detector.train_scores_, atol=1e-6)


def test_a_pile_of_copies_is_placed_between_itself_and_the_nearest_other_row():
    X = [[0]] * 10 + [[4]] * 2 + [[104]] * 5
    scores = ad_classic.KNN(n_neighbors=2).fit(X).train_scores_
    assert scores[[0, 10, 12]].tolist() == pytest.approx([4 * 2 / 10, 4, 100 * 2 / 5])


@pytest.mark.parametrize("name", ["knn", "lof"])
def test_neighbours_need_two_rows(name):
    with pytest.raises(ValueError, match="at least 2 rows"):
        ad_core.create(name).fit([[1.0, 2.0]])


def test_the_linear_svm_is_the_smallest_ball(table):
    detector = ad_classic.OneClassSVM(kernel="linear", nu=0.2).fit(table)
    centre = np.average(detector.support_vectors_, axis=0, weights=detector.weights_)
    squares = ((table - centre) ** 2).sum(axis=1)
    assert spearmanr(detector.train_scores_, squares)[0] > 0.9999
    assert np.mean(detector.train_scores_ > 0) == pytest.approx(0.2, abs=0.01)

    def cost(point):  # at the best radius, the mean of the largest fifth of the squared distances
        return np.sort(((table - point) ** 2).sum(axis=1))[-120:].mean()

    assert all(cost(centre) < cost(centre + step) for step in 0.02 * np.r_[np.eye(6), -np.eye(6)])


def test_cblof_takes_all_clusters_as_large_when_none_stands_apart():
    X = np.repeat([[0.0], [10.0], [20.0]], 20, axis=0)
    assert ad_classic.CBLOF(random_state=0).fit(X).n_large_clusters_ == 3


def test_cblof_fitted_on_a_sample_still_counts_and_finds_a_small_cluster():
    X = np.random.RandomState(0).standard_normal((5000, 3))
    X[:100] += 30
    detector = ad_classic.CBLOF(max_samples=500, random_state=0).fit(X)
    assert detector.cluster_sizes_.sum() == 5000
    assert detector.train_scores_[:100].min() > 5 * detector.train_scores_[100:].max()

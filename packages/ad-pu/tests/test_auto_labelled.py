import numpy as np
import pytest
from sklearn.metrics import average_precision_score, roc_auc_score

import ad_core
from ad_pu import AutoLabelled, estimate_anomaly_share


def fit(X, y, **params):
    return AutoLabelled(random_state=0, **params).fit(X, y)


def precision(detector, truth, y):
    return average_precision_score(truth[y == 0], detector.train_scores_[y == 0])


def test_it_waives_nothing():
    assert not AutoLabelled.waived_checks


def test_it_finds_anomalies_that_are_not_outliers():
    random = np.random.RandomState(0)
    X = random.uniform(-1, 1, size=(2000, 6))
    X[:100, :2] = random.normal(0, 0.05, size=(100, 2))
    truth, y = np.arange(2000) < 100, np.arange(2000) < 10
    assert precision(fit(X, y), truth, y) > 0.7


def test_it_learns_a_broken_relation_between_columns():
    random = np.random.RandomState(0)
    X = random.normal(size=(2000, 1)) + 0.05 * random.normal(size=(2000, 3))
    X[:200, 0] += 0.25
    truth, y = np.arange(2000) < 200, np.arange(2000) < 10
    plain_trees = ad_core.create("pu-bagging", random_state=0).fit(X, y)
    assert precision(fit(X, y), truth, y) > 0.75 > 2 * precision(plain_trees, truth, y)


def test_it_learns_that_rare_codes_are_suspect_even_if_no_known_row_has_them():
    random = np.random.RandomState(0)
    X = random.normal(size=(2000, 3))
    X[:, 0] = 10 * random.randint(50, size=2000)
    X[:100, 0] += random.randint(1, 10, size=100)
    truth, y = np.arange(2000) < 100, np.arange(2000) < 10
    assert precision(fit(X, y), truth, y) > 0.9


@pytest.mark.parametrize("known", [1, 10])
@pytest.mark.parametrize("group", [3, 60])
def test_it_flags_a_kind_that_no_known_anomaly_shows(planted, known, group):
    X, y, truth = planted(2000, 8, known=known)
    X[-group:, 5:7] -= 7
    detector = fit(X, y)
    flags = detector.train_scores_ > detector.threshold_
    assert flags[-group:].mean() > 0.9
    assert flags[:-group][~truth[:-group]].mean() < 0.01


def test_one_known_anomaly_beats_isolation_forest(planted):
    gains = []
    for seed in range(5):
        X, y, truth = planted(columns=10, known=1, shift=2.5, seed=seed)
        forest = ad_core.create("iforest", random_state=0).fit(X)
        gains.append(precision(fit(X, y), truth, y) - precision(forest, truth, y))
    assert np.mean(gains) > 0.1


def test_marking_random_rows_of_noise_seldom_flags_many(planted):
    flagged = []
    for seed in range(10):
        X, y, _ = planted(2000, anomalies=0, seed=seed)
        flagged.append(np.mean(fit(X, y).train_scores_[y == 0] > 1))
    assert np.sort(flagged)[-2] <= 0.01


@pytest.mark.parametrize("columns", [100, 400])
def test_ordinary_new_rows_of_a_wide_table_are_not_novel(planted, columns):
    X, y, _ = planted(300, columns, anomalies=20, shift=8)
    new, _, _ = planted(300, columns, anomalies=0, seed=1)
    assert fit(X, y).is_anomaly(new).mean() < 0.02


def test_a_wild_value_is_flagged_and_spoils_nothing(planted):
    X, y, truth = planted()
    X[-1, 0] = 1e12
    detector = fit(X, y)
    assert detector.is_anomaly([X[-1], [0, 0, 0, -1e100]]).all()
    assert roc_auc_score(truth[:-1], detector.train_scores_[:-1]) > 0.999


def test_tables_larger_than_the_samples(planted):
    X, y, truth = planted(12_000, anomalies=3000, known=2500)
    detector = fit(X, y, n_estimators=20)
    assert precision(detector, truth, y) > 0.98
    np.testing.assert_allclose(detector.anomaly_score(X[::50]), detector.train_scores_[::50])


def test_the_explanation_names_the_columns_that_matter(planted):
    X, y, _ = planted()
    parts = fit(X, y).explain([[4, 4, 0, 0], [0, 0, 0, 30]])
    assert parts[0, :2].sum() > 0.8 * parts[0].sum()
    assert parts[1].argmax() == 3


@pytest.mark.parametrize("anomalies", [100, 400])
def test_the_share_is_estimated(planted, anomalies):
    X, y, truth = planted(2000, anomalies=anomalies, known=40)
    assert estimate_anomaly_share(X, y, 0) == pytest.approx(truth[y == 0].mean(), rel=0.3)


def test_no_share_is_estimated_from_one_known_anomaly(planted):
    with pytest.raises(ValueError, match="too few"):
        estimate_anomaly_share(*planted(known=1)[:2])

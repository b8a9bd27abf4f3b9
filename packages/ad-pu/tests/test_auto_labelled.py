import pickle

import numpy as np
import pytest
from sklearn.metrics import average_precision_score, roc_auc_score

import ad_core
from ad_pu import AutoLabelled, estimate_anomaly_share
from ad_pu._auto.features import RIDGE, Features, learn_features
from ad_pu._auto.novelty import _distances, _ellipsoid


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


def wide_rows(n_rows, n_columns=150):
    random = np.random.RandomState(0)
    return random.normal(size=(n_rows, n_columns)) + random.normal(size=(n_rows, 1))


@pytest.mark.parametrize("n_rows", [30, 120])
def test_features_of_few_rows_equal_those_from_dense_matrices(n_rows):
    X, new = np.split(wide_rows(n_rows + 10), [n_rows])
    learned = learn_features(X, np.random.RandomState(0), 1)
    assert isinstance(learned["whitening"], dict) == (n_rows == 30)
    Z, Z_new = ((rows - X.mean(axis=0)) / X.std(axis=0) for rows in (X, new))
    values, vectors = np.linalg.eigh(np.cov(Z.T) + RIDGE * np.eye(150))
    features = Features(learned)
    found = features(new)
    expected = Z_new @ (vectors / np.sqrt(values)) @ vectors.T
    np.testing.assert_allclose(found[:, features.places.whitened], expected, atol=1e-4)
    np.testing.assert_allclose(learned["landmarks"], 2 * np.arcsinh(Z / 2), atol=1e-12)


@pytest.mark.parametrize("n_rows", [2, 40, 150])
def test_novelty_of_few_rows_is_the_distance_by_their_floored_covariance(n_rows):
    X, new = np.split(wide_rows(n_rows + 10), [n_rows])
    values, vectors = np.linalg.eigh(np.cov(X.T) + RIDGE * np.eye(150))
    values = np.maximum(values, values.sum() / (n_rows - 1))
    expected = np.linalg.norm((new - X.mean(axis=0)) @ vectors / np.sqrt(values), axis=1)
    np.testing.assert_allclose(_distances(new, *_ellipsoid(X)), expected)


def test_frequencies_are_kept_for_the_columns_with_uneven_repeats():
    X = (wide_rows(60, 40) * np.geomspace(0.1, 3000, 40)).round()
    X[:, 0], X[:, 1], X[:, 2] = 0, np.arange(60) < 9, np.arange(60) % 3
    found = {j: rest for j, *rest in learn_features(X, np.random.RandomState(0), 1)["repeats"]}
    assert 10 < len(found) < 37
    for j, column in enumerate(X.T):
        values, places, counts = np.unique(column, return_inverse=True, return_counts=True)
        assert (j in found) == (len(values) > 2 and np.log(counts)[places].std() > 0.1)
        if j in found:
            np.testing.assert_allclose(found[j], [values[counts > 1], np.log(counts[counts > 1])])


def test_a_wide_model_holds_no_square_matrix_and_scores_alike_when_restored():
    X = wide_rows(40, 600)
    detector = AutoLabelled(n_estimators=10, random_state=0).fit(X, np.arange(40) < 4)
    pickled = pickle.dumps(detector)
    assert len(pickled) < 8 * 600**2 / 2
    for other in (pickle.loads(pickled), ad_core.restore(detector.export_state())):
        np.testing.assert_allclose(other.anomaly_score(X), detector.train_scores_)


def test_a_pattern_that_chance_made_flags_few_rows_but_still_a_wild_one():
    """Ten rows that are all a little high in one column turn up among random picks."""
    random = np.random.RandomState(0)
    X = random.normal(size=(1000, 1)) + random.normal(size=(1000, 4))
    y = np.zeros(1000, dtype=bool)
    y[random.choice(np.flatnonzero(X[:, 0] > 0.3), 10, replace=False)] = True
    detector = fit(X, y)
    assert detector.has_pattern_
    assert detector.doubt_ > 1
    assert detector.is_anomaly(X[~y]).mean() <= 0.025
    assert detector.is_anomaly([[-9, 9, -9, 0]])[0]


def test_a_proven_pattern_flags_all_its_rows(planted):
    X, y, truth = planted(2000, anomalies=400, known=20)
    detector = fit(X, y)
    assert detector.doubt_ == 1
    assert detector.is_anomaly(X[truth]).mean() > 0.9


def test_a_state_of_version_1_keeps_its_scores(planted):
    X, y, _ = planted(known=20)
    detector = fit(X, y)
    state = {**detector.export_state(), "version": 1}
    assert state["fit"].pop("doubt") == 1
    assert state["fit"].pop("verdicts") == {}
    np.testing.assert_allclose(ad_core.restore(state).anomaly_score(X), detector.train_scores_)

"""The `auto` detector."""

import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from scipy.special import ndtri
from sklearn.ensemble import IsolationForest
from sklearn.metrics import roc_auc_score

import ad_core
from ad_adrank import AutoDetector
from ad_adrank._auto.neighbours import References
from ad_adrank._auto.views import _normal_scores
from ad_core import numerics
from ad_core.testing import check_names, run_check

both_trainings = pytest.mark.parametrize("training", ["mixed", "clean"])
quick = settings(max_examples=25, deadline=None, derandomize=True, database=None)


def noise(n_rows=1000, n_columns=5, seed=0):
    return np.random.RandomState(seed).standard_normal((n_rows, n_columns))


def fit(X, training="mixed"):
    return AutoDetector(training, random_state=0).fit(X)


@both_trainings
@pytest.mark.parametrize("check", check_names("unsupervised"))
def test_conformance_with_nothing_waived(check, training):
    detector = ad_core.create("auto", training=training)
    assert not detector.waived_checks
    run_check(detector, check)


def test_listing_it_imports_nothing_heavy():
    code = "import sys, ad_adrank._plugin; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@quick
@given(st.integers(2, 40), st.integers(1, 9), st.integers(1, 50), st.integers(0, 99))
def test_reference_distances_match_scipy(n_references, n_columns, k, seed):
    random = np.random.RandomState(seed)
    rows, X = (random.randint(3, size=(n, n_columns)) * 0.5 for n in (n_references, 30))
    ordered = np.sort(cdist(X, rows, "cityblock"), axis=1)
    ordered = np.where(ordered[:, :1] == 0, ordered[:, 1:], ordered[:, :-1])
    references = References(rows, k)
    np.testing.assert_allclose(references.mean_distance(X), ordered[:, :k].mean(axis=1))
    np.testing.assert_allclose(references.mean_gaps(X).sum(axis=1), ordered[:, :k].mean(axis=1))


@both_trainings
@quick
@given(st.integers(1, 30), st.integers(1, 6), st.integers(1, 4), st.integers(0, 99))
def test_small_tables_full_of_ties_score_and_explain(training, n_rows, n_columns, levels, seed):
    X = np.random.RandomState(seed).randint(levels, size=(n_rows, n_columns))
    detector = fit(X, training)
    np.testing.assert_allclose(detector.anomaly_score(X), detector.train_scores_, atol=1e-6)
    excess = detector.train_scores_ - detector.lowest_score_
    np.testing.assert_allclose(detector.explain(X).sum(axis=1), excess, atol=1e-6)
    assert detector.is_anomaly(X[:1] + 1e6)[0]


@both_trainings
def test_each_column_may_have_its_own_unit_offset_and_sign(training):
    X = np.exp(noise(601))
    changed = X * [1e-6, -3, 1, 1e7, -1e3] + [0, 50, -1e4, 0, 7]
    expected = fit(X, training).train_scores_
    np.testing.assert_allclose(fit(changed, training).train_scores_, expected, atol=1e-3)


@both_trainings
@pytest.mark.parametrize("sign", [1, -1])
def test_scores_keep_growing_beyond_the_training_range(training, sign):
    new = np.zeros((7, 5))
    new[:, 2] = sign * np.array([5, 10, 1e3, 1e6, 1e20, 1e50, 1e99])
    detector = fit(noise(), training)
    assert (np.diff(detector.anomaly_score(new)) > 0).all()
    assert (detector.explain(new).argmax(axis=1) == 2).all()


def test_a_tight_group_of_anomalies_cannot_hide_itself():
    X = noise()
    X[:200] = 5 + 0.1 * X[:200]
    detector, truth = fit(X), np.arange(1000) < 200
    forest = IsolationForest(n_estimators=30, random_state=0).fit(X)
    auroc = roc_auc_score(truth, detector.train_scores_)
    assert auroc > max(0.99, roc_auc_score(truth, -forest.score_samples(X)))
    assert detector.is_anomaly(X)[~truth].mean() < 0.01


def test_one_absurd_value_hides_no_other_anomaly():
    X = noise()
    X[:, 1] = X[:, 0] + 0.1 * X[:, 1]
    X[0, 0], X[1, :2], X[2, 0] = 1e12, [1.5, -1.5], 8
    detector = fit(X)
    assert set(np.argsort(-detector.train_scores_)[:3]) == {0, 1, 2}
    assert detector.is_anomaly(X[:3]).all()


def test_a_row_between_clusters_is_flagged_though_it_is_central():
    X = noise(1000, 2) + 20 * np.sign(noise(1000, 2, seed=1))
    X[0] = 0
    flags = fit(X).is_anomaly(X)
    assert flags[0]
    assert flags.mean() < 0.02


def test_clean_training_finds_a_hole_in_the_data():
    angles = np.random.RandomState(0).uniform(0, 2 * np.pi, 1000)
    ring = np.c_[np.cos(angles), np.sin(angles)] + 0.02 * noise(1000, 2)
    assert fit(ring, "clean").is_anomaly([[0, 0], [0.6, 0.8]]).tolist() == [True, False]


@both_trainings
@pytest.mark.parametrize("shape", [(2000, 1), (2000, 2), (1000, 40), (200, 30), (30, 100)])
def test_next_to_nothing_is_flagged_in_gaussian_noise(training, shape):
    X = noise(*shape)
    assert fit(X, training).is_anomaly(X).mean() <= 0.01


def test_next_to_nothing_is_flagged_in_coin_flips():
    """A fence grown from the lowest scores stops inside the bulk here, and flags 9%."""
    X = noise(2000, 8) > 0
    assert fit(X).is_anomaly(X).mean() <= 0.01


def test_a_broken_relation_is_blamed_on_its_two_columns():
    X = noise()
    X[:, 3] = X[:, 1] + 0.05 * X[:, 3]
    parts = fit(X).explain([[0, 1, 0, -1, 0]])[0]
    assert (parts >= 0).all()
    assert parts[[1, 3]].sum() > 0.9 * parts.sum()


@both_trainings
def test_it_says_what_it_combined(training):
    X = noise(300)
    detector = fit(X, training)
    views = detector.view_scores(X)
    total = sum(weight * views[name] for name, weight in detector.weights_.items())
    np.testing.assert_allclose(total, detector.train_scores_, atol=1e-9)
    assert "300 rows" in detector.summary_
    assert ("robust" in detector.summary_) == (training == "mixed")


def test_a_sampled_table_is_scored_whole_and_keeps_a_bounded_state():
    X = noise(20_000, 3)
    X[::2000, 1] += 10
    detector = fit(X)
    assert set(np.argsort(-detector.train_scores_)[:10]) == set(range(0, 20_000, 2000))
    state = detector.export_state()
    arrays = [value for view in state["fit"]["views"].values() for value in view.values()]
    assert sum(np.size(array) for array in arrays) < X.size / 2
    np.testing.assert_allclose(ad_core.restore(state).anomaly_score(X), detector.train_scores_)


def test_a_damaged_state_is_refused_before_the_kernel_reads_it():
    state = fit(noise(100)).export_state()
    view = state["fit"]["views"]["neighbours"]
    view["references"] = np.tile(view["references"], 2)
    with pytest.raises(ValueError, match="damaged"):
        ad_core.restore(state).anomaly_score(noise(3))


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.integers(1, 300), st.sampled_from([2, 10, 10**6]))
def test_the_compiled_rank_search_equals_numpys(size, distinct):
    random = np.random.RandomState(size)
    ordered = numerics.rank_reference(random.randint(distinct, size=(size, 3)), size)
    X = np.r_[ordered.T, random.randint(-1, distinct + 1, size=(50, 3))]
    expected = ndtri((2 * size * numerics.rank_normalise(X, ordered) + 1) / (2 * size + 2))
    np.testing.assert_allclose(_normal_scores(X, ordered), expected, atol=1e-9)

"""The `auto` detector."""

import pickle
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
from ad_adrank._auto.correlations import Correlations, fit_correlations
from ad_adrank._auto.neighbours import References
from ad_adrank._auto.ranks import NormalScores
from ad_adrank._auto.views import Neighbours, Sample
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
@given(st.integers(2, 40), st.integers(1, 12), st.integers(1, 50), st.integers(0, 99))
@pytest.mark.parametrize("levels", [3, 1000])
@pytest.mark.parametrize("most", [4, 50])
def test_reference_distances_match_scipy(most, levels, n_references, n_columns, k, seed):
    k = 1 + (k - 1) % most  # few neighbours and many are found in different ways
    random = np.random.RandomState(seed)
    rows, X = (random.randint(levels, size=(n, n_columns)) * 0.5 for n in (n_references, 30))
    X[:2] = rows[:2]
    ordered = np.sort(cdist(X, rows, "cityblock"), axis=1)
    ordered = np.where(ordered[:, :1] == 0, ordered[:, 1:], ordered[:, :-1])
    references = References(rows, k)
    np.testing.assert_allclose(references.mean_distance(X), ordered[:, :k].mean(axis=1))
    gaps = references.mean_gaps(X).sum(axis=1)
    np.testing.assert_allclose(gaps, ordered[:, :k].mean(axis=1), rtol=1e-6)


@pytest.mark.parametrize("k", [3, 20])
def test_gaps_are_those_to_the_nearest_references(k):
    rows, X = noise(100, 7), noise(30, 7, seed=1)
    nearest = cdist(X, rows, "cityblock").argsort(axis=1)[:, :k]
    expected = np.abs(rows[nearest] - X[:, None]).mean(axis=1)
    np.testing.assert_allclose(References(rows, k).mean_gaps(X), expected, atol=1e-5)


@pytest.mark.parametrize("k", [3, 4, 20])
def test_a_row_has_the_same_distance_in_any_company(k):
    references, X = References(noise(101, 7).round(1), k), noise(40, 7, seed=1).round(1)
    X[::7] *= 1e20
    alone = [references.mean_distance(row[None])[0] for row in X]
    assert references.mean_distance(X).tolist() == alone


def test_queries_are_standardised_and_absurd_ones_stay_finite():
    rows, X, centre, scale = noise(21, 7), noise(10, 7, seed=1), np.arange(7.0), np.arange(1.0, 8)
    references = References(rows, 1, centre, scale)
    expected = cdist((X - centre) / scale, rows, "cityblock").min(axis=1)
    np.testing.assert_allclose(references.mean_distance(X), expected, rtol=1e-6)
    assert np.isfinite(references.mean_distance(1e300 * X)).all()


@pytest.mark.parametrize("n_rows", [1, 2, 3, 101, 350])
def test_deviations_are_clipped_at_ten_times_their_99th_percentile(n_rows):
    X = noise(n_rows, 30) ** 9
    X[1:, 0] = 0
    deviations = np.abs(X - np.median(X, axis=0))
    limit = 10 * np.percentile(deviations, 99, axis=0)
    expected = np.minimum(deviations, np.where(limit > 0, limit, np.inf))
    np.testing.assert_allclose(Sample.of(X, np.sort(X.T)).deviations, expected)


@pytest.mark.parametrize("n_rows", [2, 20, 60])
def test_the_view_of_few_rows_equals_the_inverse_of_their_floored_covariance(n_rows):
    table = noise(n_rows + 9, 60) * np.arange(1, 61) + 30 * noise(n_rows + 9, 1, seed=1)
    X, new = table[:n_rows], table[-12:]
    values, vectors = np.linalg.eigh(np.cov((X / X.std(axis=0)).T))
    values = np.maximum(values, values.sum() / (n_rows - 1))
    dense = Correlations(X.mean(axis=0), vectors / np.sqrt(values) / X.std(axis=0)[:, None])
    thin = fit_correlations(X, robust=False)
    assert list(thin.state()) == ["location", "scale", "directions", "gains"]
    assert list(dense.state()) == ["location", "whitening"]
    for ours, expected in zip(thin.squares_and_errors(new), dense.squares_and_errors(new)):
        np.testing.assert_allclose(ours, expected, atol=1e-9)
    np.testing.assert_allclose(thin.distances(new), dense.distances(new))
    np.testing.assert_allclose(thin.blame(new), dense.blame(new), atol=1e-9)


@both_trainings
def test_a_wide_model_is_small_and_scores_alike_on_any_threads_pickled_or_restored(training):
    X = noise(90, 800) + noise(90, 1, seed=1)  # enough for the fit's halves to run side by side
    detector = AutoDetector(training, n_jobs=2, random_state=0).fit(X)
    alone = AutoDetector(training, n_jobs=1, random_state=0).fit(X)
    pickled = pickle.dumps(detector)
    assert len(pickled) < 4 * X.nbytes
    for other in (alone, pickle.loads(pickled), ad_core.restore(detector.export_state())):
        np.testing.assert_allclose(other.anomaly_score(X), detector.train_scores_, atol=1e-9)


@pytest.mark.parametrize("decimals", [0, 6])
def test_a_first_look_at_few_references_changes_no_distance_that_counts(decimals):
    X = noise(2000, 4).round(decimals)
    view = Neighbours.fit(Sample.of(X, np.sort(X.T)), np.ones(len(X), dtype=bool), 1024, 3)
    exact = view.distances(X)
    for limit in np.percentile(exact, [10, 90, 99]):
        quick = view.distances_beyond(X, limit, np.full(len(X), np.inf))
        np.testing.assert_array_equal(np.maximum(quick, limit), np.maximum(exact, limit))


@pytest.mark.parametrize("n_rows", [5, 900, 3000])
def test_the_shortcuts_in_scoring_give_the_scores_of_the_full_searches_in_the_fit(n_rows):
    X = noise(n_rows, 4) ** np.array([1, 1, 3, 5]) + 9 * (noise(n_rows, 4, seed=1) > 1)
    detector = fit(X)
    assert n_rows < 10 or detector.view_scores(X)["isolation"].any()
    np.testing.assert_allclose(detector.anomaly_score(X), detector.train_scores_, atol=1e-9)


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


def test_a_row_off_a_curve_ranks_above_the_tails():
    X = noise(2000, 3)
    X[:, 0] = np.linspace(-2, 2, 2000)
    X[:, 1] = X[:, 0] ** 2 + 0.03 * X[:, 1]
    X[0] = [0, 2, 0]
    detector = fit(X)
    assert detector.train_scores_.argmax() == 0
    assert detector.explain(X[:1])[0, :2].sum() > 0.8 * detector.explain(X[:1]).sum()


def invoices(seed):
    random = np.random.RandomState(seed)
    net, tax = random.normal(100, 20, 2000), random.normal(20, 2, 2000)
    return np.c_[net, tax, net + tax, net + random.normal(0, 2, 2000)]


OTHER_COLUMNS = {
    "none": lambda random: np.empty((2000, 0)),
    "noise": lambda random: random.standard_normal((2000, 40)),
    "skewed": lambda random: random.standard_exponential(2000),
    "mostly zero": lambda random: random.standard_exponential(2000) * (random.rand(2000) < 0.08),
    "a flag": lambda random: random.rand(2000) < 0.04,
}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("beside", OTHER_COLUMNS)
def test_a_broken_relation_ranks_above_every_plain_tail(beside, seed):
    X = invoices(seed)
    X = np.c_[X, OTHER_COLUMNS[beside](np.random.RandomState(seed + 10))]
    X[0, 3] += 40
    detector = fit(X)
    assert detector.train_scores_.argmax() == 0
    assert detector.is_anomaly(X[:1])[0]
    assert detector.is_anomaly(X).sum() <= 10


def test_a_broken_relation_in_a_new_row_ranks_above_every_clean_row():
    X = invoices(0)
    detector = fit(X, "clean")
    assert detector.anomaly_score(X[:1] + np.array([0, 0, 0, 40])) > detector.train_scores_.max()


def test_a_group_with_one_broken_relation_does_not_pass_for_a_tail():
    X = noise(2000, 3)
    X[:, 1] = X[:, 0] + 0.1 * X[:, 1]
    X[:100, 1] += 2
    scores = fit(X).train_scores_
    assert scores[:100].min() > scores[100:].max()


@pytest.mark.parametrize("n_rows", [50, 200])
def test_a_few_anomalies_in_a_small_table_are_flagged(n_rows):
    X = noise(n_rows, 3)
    X[:, 1] = X[:, 0] + 0.1 * X[:, 1]
    X[:3, 1] += 2
    assert fit(X).is_anomaly(X)[:3].all()


def test_in_a_large_table_the_planted_rows_rank_first_and_few_others_are_flagged():
    X = noise(100_000, 10)
    X[np.arange(5), np.arange(5)] = 8
    detector = fit(X)
    scores = detector.train_scores_
    assert scores[:5].min() > max(scores[5:].max(), detector.threshold_)
    assert np.sum(scores[5:] > detector.threshold_) <= 10


def test_clean_training_finds_a_hole_in_the_data():
    angles = np.random.RandomState(0).uniform(0, 2 * np.pi, 1000)
    ring = np.c_[np.cos(angles), np.sin(angles)] + 0.02 * noise(1000, 2)
    assert fit(ring, "clean").is_anomaly([[0, 0], [0.6, 0.8]]).tolist() == [True, False]


@both_trainings
@pytest.mark.parametrize("shape", [(2000, 1), (2000, 2), (1000, 40), (200, 30), (30, 100)])
def test_next_to_nothing_is_flagged_in_gaussian_noise(training, shape):
    X = noise(*shape)
    assert fit(X, training).is_anomaly(X).mean() <= 0.01


@both_trainings
@pytest.mark.parametrize("n_columns", [1, 4, 30])
@pytest.mark.parametrize("filled", [1, 0.1])
def test_next_to_nothing_is_flagged_in_skewed_or_mostly_zero_noise(training, n_columns, filled):
    random, shape = np.random.RandomState(0), (1500, n_columns)
    X = random.standard_exponential(shape) * (random.random_sample(shape) < filled)
    detector = fit(X, training)
    assert detector.is_anomaly(X).mean() <= 0.01
    assert detector.is_anomaly(X[:1] + 50)[0]


def test_a_shifted_group_is_not_taken_for_skew():
    X = noise(2000, 4)
    X[:40, 1] += 8
    assert fit(X).is_anomaly(X)[:40].mean() > 0.9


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


@pytest.mark.parametrize("damage", [lambda rows: rows[:0], lambda rows: rows[1:, 1:]])
@pytest.mark.parametrize("name", ["references", "ordered"])
def test_a_damaged_state_is_refused_before_a_kernel_reads_it(name, damage):
    state = fit(noise(100)).export_state()
    part = state["fit"] if name == "ordered" else state["fit"]["views"]["neighbours"]
    part[name] = damage(part[name])
    with pytest.raises(ValueError, match="damaged"):
        ad_core.restore(state).anomaly_score(noise(3))


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.integers(1, 300), st.sampled_from([2, 10, 10**6]))
def test_the_compiled_rank_search_equals_numpys(size, distinct):
    random = np.random.RandomState(size)
    ordered = numerics.rank_reference(random.randint(distinct, size=(size, 3)), size)
    X = np.r_[ordered.T, random.randint(-1, distinct + 1, size=(50, 3))]
    expected = ndtri((2 * size * numerics.rank_normalise(X, ordered) + 1) / (2 * size + 2))
    np.testing.assert_allclose(NormalScores(ordered, 3)(X), expected, atol=1e-9)


@pytest.mark.parametrize("towards", [-np.inf, np.inf])
def test_a_last_bit_does_not_break_a_tie_with_the_training_rows(towards):
    X = np.arcsinh(np.random.RandomState(0).poisson(3, (500, 3)) + 1.0)
    detector = fit(X)
    nudged = detector.view_scores(np.nextafter(X, towards))
    np.testing.assert_array_equal(nudged["ranks"], detector.view_scores(X)["ranks"])

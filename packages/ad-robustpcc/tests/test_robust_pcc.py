import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from ad_core.testing import check_detector
from ad_robustpcc import RobustPCC
from historical.robust_pcc import RobustPCC as Published


def correlated(n, seed=0):
    random = np.random.RandomState(seed)
    factors = random.standard_normal((n, 2)) @ [[1, 1, 0.5, 0, 2], [0, 0.3, 1, 1, -1]]
    return (factors + 0.2 * random.standard_normal((n, 5))) * [1, 50, 0.1, 3, 9] + 20


def test_conformance():
    check_detector("robust-pcc")


@settings(derandomize=True, deadline=None, max_examples=10)
@given(st.integers(50, 700), st.integers(0, 1000))
def test_equals_the_published_form_once_that_is_centred_again(n, seed):
    X, new = correlated(n, seed), correlated(30, seed + 1)
    ours, published = RobustPCC().fit(X), Published(X)
    assert_array_equal(ours.trimmed_rows_, np.sort(published.trimmed_rows))
    assert_allclose(ours.eigenvalues_, published.eigenvalues, rtol=0, atol=1e-8)
    assert (ours.n_major_, ours.n_minor_) == (published.n_major, published.n_minor)

    kept = np.delete(X, published.trimmed_rows, axis=0)
    shift = X.mean(axis=0) - kept.mean(axis=0)
    assert_allclose(ours.deviations(new), published.deviations(new + shift), rtol=0, atol=1e-8)
    thresholds = np.percentile(published.deviations(kept + shift), 98.99, axis=1)
    assert_allclose(ours.deviation_thresholds_, thresholds, rtol=0, atol=1e-8)


def test_without_trimming_it_flags_what_the_published_form_does():
    X, new = correlated(500), 20 + 1.5 * (correlated(300, 1) - 20)
    flags = RobustPCC(trim_fraction=0).fit(X).is_anomaly(new)
    assert 0 < flags.sum() < len(new)
    assert_array_equal(flags, Published(X, gamma=0).predict(new))


@pytest.mark.parametrize("n", [20, 40])
def test_few_rows_are_trimmed_by_their_floored_mahalanobis_distance(n):
    X = 5 + np.random.RandomState(0).standard_t(3, (n, 40)) * np.arange(1, 41)
    Z = (X - X.mean(axis=0)) / X.std(axis=0)
    values, vectors = np.linalg.eigh(np.cov(Z.T))
    distances = (Z @ vectors) ** 2 @ (1 / np.maximum(values, values.sum() / (n - 1)))
    expected = np.sort(distances.argsort()[-n // 4 :])
    assert_array_equal(RobustPCC(trim_fraction=0.25).fit(X).trimmed_rows_, expected)


def test_no_small_eigenvalue_means_no_minor_test():
    X = np.random.RandomState(0).standard_normal((500, 4))
    detector = RobustPCC().fit(X)
    major, minor = detector.deviations(X)
    assert not minor.any()
    assert_allclose(detector.train_scores_, major / detector.deviation_thresholds_[0])


@pytest.mark.parametrize(
    "X",
    [correlated(40_000), np.random.RandomState(0).standard_normal((40_000, 3))],
    ids=["two", "one"],
)
def test_the_false_alarm_rate_holds_with_two_tests_or_one(X):
    detector = RobustPCC(false_alarm_rate=0.05, trim_fraction=0).fit(X[:20_000])
    assert detector.is_anomaly(X[20_000:]).mean() == pytest.approx(0.05, abs=0.006)


def test_explanations_add_up_and_name_the_changed_column():
    X = correlated(500)
    detector = RobustPCC().fit(X)
    assert_allclose(detector.explain(X).sum(axis=1), detector.train_scores_)
    changed = X.mean(axis=0) + 5 * np.diag(X.std(axis=0))
    assert detector.explain(changed).argmax(axis=1).tolist() == [0, 1, 2, 3, 4]


def test_one_absurd_value_is_trimmed_and_flagged():
    X = correlated(1000)
    X[0, 0] = 1e12
    detector = RobustPCC().fit(X)
    assert detector.is_anomaly(X[:1]).all()
    assert detector.is_anomaly(X[1:]).mean() < 0.04


def test_a_narrow_fit_needs_less_than_one_copy():
    X = np.ascontiguousarray(correlated(250_000)[:, :3])
    detector = RobustPCC(n_jobs=2).fit(X)
    assert detector.n_minor_ > 0
    tracemalloc.start()
    detector.fit(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes


@pytest.mark.parametrize("share", [0.5, 1.0])
@pytest.mark.parametrize("width", [59, 150])
def test_the_order_of_few_rows_does_not_matter(share, width):
    random = np.random.RandomState(0)
    X, new = random.randn(60, width), random.randn(20, width)
    one, other = (RobustPCC(major_variance=share).fit(rows) for rows in (X, X[::-1]))
    assert_allclose(one.anomaly_score(new), other.anomaly_score(new), rtol=1e-6)


def test_with_few_rows_a_gross_move_in_an_unseen_direction_is_flagged():
    X = np.random.RandomState(0).randn(10, 30)
    X[:, 1] = X[:, 0]
    detector, row = RobustPCC().fit(X), X.mean(axis=0, keepdims=True)
    row[0, :2] += 1000, -1000
    assert detector.is_anomaly(row)[0]
    assert_allclose(detector.explain(row).sum(), detector.anomaly_score(row))


def test_after_few_rows_next_to_no_later_rows_are_flagged():
    random = np.random.RandomState(0)
    fits = [RobustPCC().fit(random.randn(30, 6)) for _ in range(100)]
    assert np.mean([fit.is_anomaly(random.randn(500, 6)) for fit in fits]) <= 0.007


@pytest.mark.parametrize("minor_eigenvalue", [0.2, 5])
def test_hidden_rows_of_a_thin_table_score_as_under_a_whole_refit(minor_eigenvalue):
    X, hidden = np.random.RandomState(0).lognormal(size=(40, 150)), np.arange(0, 40, 8)
    X[1] *= 3  # so that both fits trim this row
    detector = RobustPCC(minor_eigenvalue=minor_eigenvalue).fit(X)
    refit = RobustPCC(minor_eigenvalue=minor_eigenvalue).fit(np.delete(X, hidden, axis=0))
    np.testing.assert_allclose(detector._hidden_scores(X, hidden), refit.anomaly_score(X[hidden]))


@pytest.mark.parametrize(("wild", "offset"), [(5, 0), (1e9, 0), (5, 1e8)])
def test_the_kept_rows_moments_are_precise_whatever_was_trimmed(wild, offset):
    X = np.random.RandomState(0).standard_normal((1000, 4)) + offset
    X[0, 0] += wild
    detector = RobustPCC().fit(X)
    kept = np.delete(X - offset, detector.trimmed_rows_, axis=0)
    expected = np.linalg.eigvalsh(np.cov((kept / detector.scale_).T))[::-1]
    np.testing.assert_allclose(detector.eigenvalues_[:3], expected[:3], rtol=1e-11)
    np.testing.assert_allclose(detector.location_, kept.mean(axis=0) + offset, rtol=1e-11)


@pytest.mark.parametrize("shape", [(2, 2), (3, 3), (2, 5), (3, 30)])
def test_with_two_rows_kept_the_order_of_the_columns_does_not_matter(shape):
    for seed in range(20):
        X, later = np.split(np.random.RandomState(seed).randn(shape[0] + 5, shape[1]), [shape[0]])
        scores = RobustPCC().fit(X).anomaly_score(later)
        mirrored = RobustPCC().fit(X[:, ::-1]).anomaly_score(later[:, ::-1])
        assert_allclose(mirrored, scores, rtol=1e-6)

import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from scipy.stats import rankdata

from ad_core import numerics


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.integers(3, 3000), st.integers(1, 70), st.sampled_from("CF"), st.sampled_from([0, 1e9]))
def test_moments_equal_numpys(n, d, order, offset):
    X = np.asarray(np.random.RandomState(n).standard_normal((n, d)) + offset, order=order)
    plain = X - offset
    mean, scale, covariance = numerics.standardised_moments(X)
    assert_allclose(mean - offset, plain.mean(axis=0), atol=1e-6)
    assert_allclose(scale, plain.std(axis=0), rtol=1e-9)
    assert_allclose(covariance, np.atleast_2d(np.cov((plain / scale).T)), atol=1e-9)
    assert_allclose(numerics.mean_and_scale(X)[1], scale)


def test_moments_of_kept_rows_are_untouched_by_the_rest(X):
    X[:30] = 1e12
    mean, covariance = numerics.moments_in_units(X, np.ones(4), np.arange(300) >= 30)
    assert_allclose(mean, X[30:].mean(axis=0))
    assert_allclose(covariance, np.cov(X[30:].T))


def test_threads_change_nothing_and_copy_no_table():
    X = np.random.RandomState(0).standard_normal((200_000, 8))
    alone = numerics.standardised_moments(X, n_jobs=1)
    numerics.standardised_moments(X, n_jobs=2)  # its imports would count below
    tracemalloc.start()
    shared = numerics.standardised_moments(X, n_jobs=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_allclose(shared.covariance, alone.covariance, rtol=0, atol=1e-14)
    assert peak < X.nbytes / 2


def test_small_integer_types_do_not_wrap():
    X = np.tile(np.array([[0], [255]], dtype=np.uint8), (300, 1))
    assert_allclose(numerics.mean_and_scale(X), [[127.5], [127.5]])


def test_a_column_that_varies_by_rounding_is_constant(X):
    X[:, 0] = np.where(X[:, 0] > 0, 0.3, 0.1 + 0.2)
    Z = numerics.standardise(X, *numerics.mean_and_scale(X))
    assert np.abs(Z[:, 0]).max() < 1e-10


def test_too_wide_a_table_is_refused():
    with pytest.raises(ValueError, match="10,001 columns"):
        numerics.standardised_moments(np.zeros((2, 10_001)))


def test_floored_eigh():
    eigenvalues, eigenvectors = numerics.floored_eigh(np.diag([0.0, 4.0, 1.0]))
    assert_allclose(eigenvalues, [4, 1, 4e-10])
    assert_array_equal(np.abs(eigenvectors).argmax(axis=0), [1, 2, 0])
    assert_allclose(numerics.floored_eigh(np.diag([0.0, 4.0, 1.0]), n_rows=3)[0], [4, 2.5, 2.5])


@pytest.mark.parametrize("ridge", [0, 0.1])
@pytest.mark.parametrize("n_rows", [2, 10, 28, 39])
def test_whitening_few_rows_inverts_the_floored_covariance(n_rows, ridge):
    X = np.random.RandomState(0).standard_t(2, (n_rows, 40))
    X[:, 3] = 0
    covariance = np.cov(X.T) + ridge * np.eye(40)
    values, vectors = numerics.floored_eigh(covariance, n_rows)
    matrix = numerics.whitening(covariance, n_rows)
    assert_allclose(matrix @ matrix.T, vectors / values @ vectors.T, atol=1e-12)
    assert np.isfinite(numerics.whitening(0 * covariance, n_rows)).all()


@pytest.mark.parametrize("ridge", [0, 0.1])
@pytest.mark.parametrize("spread", [0, 1])
@pytest.mark.parametrize("n_rows", [2, 10, 40])
def test_thin_whitening_inverts_the_floored_covariance(n_rows, spread, ridge):
    X = spread * np.random.RandomState(0).standard_t(2, (n_rows, 40))
    X[:, 3] = 0
    values, vectors = numerics.floored_eigh(np.cov(X.T) + ridge * np.eye(40), n_rows)
    thin = numerics.thin_whitening(X - X.mean(axis=0), ridge)
    expected = vectors / np.sqrt(values) @ vectors.T
    assert_allclose(thin.dense(), expected, atol=1e-12 * expected.max())
    assert_allclose(thin.apply(X), X @ expected, atol=1e-10)
    held = numerics.matrix_from_state(numerics.matrix_to_state(thin))
    assert_allclose(numerics.times(X, held), X @ expected, atol=1e-10)
    assert_allclose(held.apply_and_transpose(X), X @ expected @ expected.T, atol=1e-10)
    assert_allclose(held.row_lengths(), np.linalg.norm(expected, axis=1))


@pytest.mark.parametrize("n_rows", [1, 50])
def test_the_rbf_kernel_equals_its_definition(X, n_rows):
    expected = np.exp(-0.3 * cdist(X[:n_rows], X, "sqeuclidean"))
    assert_allclose(numerics.rbf_kernel(X[:n_rows], X, 0.3), expected)


def test_rank_normalise_gives_scipys_ranks(X):
    X = X.round(1)
    ranks = numerics.rank_normalise(X, numerics.rank_reference(X))
    assert_allclose(ranks, (rankdata(X, axis=0) - 0.5) / len(X))
    assert_allclose(numerics.rank_normalise(X), ranks)
    assert_array_equal(numerics.rank_normalise(np.ones((4, 3))), 0.5)
    coarse = numerics.rank_normalise(X, numerics.rank_reference(X, size=50))
    assert_allclose(coarse, ranks, atol=0.03)


def test_spread_sample_does_not_alias_a_period():
    counts = np.bincount(numerics.spread_sample(np.arange(100_000) % 10, 1000))
    assert counts.min() > 90


def test_landmarks_are_distinct_and_seeded():
    chosen = numerics.landmarks(1000, 100, 0)
    assert len(set(chosen)) == 100
    assert_array_equal(chosen, numerics.landmarks(1000, 100, 0))
    assert_array_equal(numerics.landmarks(5, 100, 0), range(5))


def test_inverse_root_rebuilds_a_low_rank_kernel(X):
    features = X @ X[:20].T @ numerics.inverse_root(X[:20] @ X[:20].T)
    assert features.shape == (300, 4)
    assert_allclose(features @ features.T, X @ X.T, atol=1e-9)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.integers(1, 20_000), st.floats(0, 1), st.sampled_from([2, 50, 10**9]))
def test_largest_equals_a_stable_sort(n, share, distinct):
    values = np.random.RandomState(n).randint(distinct, size=n)
    count = max(1, int(share**4 * n))
    assert_array_equal(numerics.largest(values, count), np.argsort(-values, kind="stable")[:count])


def test_largest_when_the_sample_holds_all_the_large_values():
    values = np.zeros(50_000)
    values[numerics.spread_sample(np.arange(50_000), 1024)] = 1
    assert values[numerics.largest(values, 2000)].tolist() == [1] * 1024 + [0] * 976


@pytest.mark.parametrize("d", range(1, 8))
@pytest.mark.parametrize("order", "CF")
def test_the_covariance_of_a_long_narrow_table_is_numpys(d, order):
    X = np.asarray(np.random.RandomState(d).lognormal(size=(40_007, d)), order=order)
    _, covariance = numerics.moments_in_units(X, np.ones(d))
    np.testing.assert_allclose(covariance, np.atleast_2d(np.cov(X.T)), atol=1e-12)


@pytest.mark.parametrize("will_divide", [False, True])
@pytest.mark.parametrize("rank", [0, 1, 5, 20])
def test_the_span_of_few_rows_decomposes_their_covariance(rank, will_divide):
    random = np.random.RandomState(0)
    Z, new = random.randn(20, rank) @ random.randn(rank, 50), random.randn(3, 50)
    Z -= Z.mean(axis=0)
    values, vectors = numerics.floored_eigh(np.cov(Z.T), 20 if will_divide else None)
    span = numerics.RowSpan(Z, will_divide)
    found = span.eigenvectors()
    np.testing.assert_allclose(span.eigenvalues, values)
    np.testing.assert_allclose(found * values @ found.T, vectors * values @ vectors.T, atol=1e-10)
    np.testing.assert_allclose(
        1 / values @ span.squared_projections(new), (new @ vectors) ** 2 @ (1 / values)
    )


def test_the_typical_row_of_a_short_wide_table_is_its_medians():
    X = np.random.RandomState(0).standard_normal((51, 300))
    np.testing.assert_array_equal(numerics.typical_row(X), np.median(X, axis=0))

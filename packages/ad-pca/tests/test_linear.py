import pickle
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist
from sklearn.decomposition import PCA
from sklearn.ensemble import IsolationForest
from sklearn.preprocessing import StandardScaler

from ad_pca import (
    KernelPCAReconstruction,
    Mahalanobis,
    PCAReconstruction,
    eigenvalue_decrease,
    ellipsoid,
)
from historical.mahalanobis import mahalanobis_distances, pca_space_scores
from historical.pca import pca_scores


@settings(derandomize=True, deadline=None, max_examples=15)
@given(st.integers(70, 300), st.sampled_from([2, 3, 7, 55]), st.integers(0, 1000))
def test_scores_equal_the_published_ones(n, d, seed):
    random = np.random.RandomState(seed)
    X = random.standard_t(4, (n, d)) @ (np.eye(d) + 0.1 * random.standard_normal((d, d)))
    assert_allclose(PCAReconstruction().fit(X).train_scores_, pca_scores(X), rtol=0, atol=1e-8)
    distances = Mahalanobis().fit(X).train_scores_
    assert_allclose(distances, mahalanobis_distances(X), rtol=0, atol=1e-8)
    assert_allclose(distances**2, pca_space_scores(X), rtol=1e-8)


def test_new_rows_against_other_libraries(X):
    train, new = X[:100], X[100:]
    expected = cdist(new, [train.mean(axis=0)], "mahalanobis", VI=np.linalg.inv(np.cov(train.T)))
    assert_allclose(Mahalanobis().fit(train).anomaly_score(new), expected[:, 0])

    scaler, expected = StandardScaler().fit(train), 0
    for k in range(1, 6):
        pca, Z = PCA(k).fit(scaler.transform(train)), scaler.transform(new)
        errors = np.linalg.norm(Z - pca.inverse_transform(pca.transform(Z)), axis=1)
        expected += pca.explained_variance_ratio_.sum() * errors
    assert_allclose(PCAReconstruction().fit(train).anomaly_score(new), expected)


def test_one_column_scores_its_standardised_size(X):
    column = X[:, :1]
    expected = np.abs(StandardScaler().fit_transform(column))[:, 0]
    assert_allclose(PCAReconstruction().fit(column).train_scores_, expected)


def test_a_redundant_column_changes_no_distance(X):
    singular = np.c_[X, X[:, 0] + X[:, 1], np.ones(len(X))]
    assert_allclose(Mahalanobis().fit(singular).train_scores_, mahalanobis_distances(X), rtol=1e-6)


@pytest.mark.parametrize("robust", [False, True])
def test_fewer_rows_than_columns_still_ranks(robust):
    X = np.random.RandomState(0).standard_normal((30, 50))
    X[0] *= 4
    detector = Mahalanobis(robust=robust).fit(X[:20])
    assert detector.train_scores_.argmax() == 0
    assert detector.anomaly_score(X[20:]).max() < 20


@pytest.mark.parametrize("robust", [False, True])
@pytest.mark.parametrize("n", [3, 30, 40])
def test_the_ellipsoid_of_few_rows_inverts_their_floored_covariance(n, robust):
    random = np.random.RandomState(0)
    # Evenly spaced values, so that the robust fit clips none.
    X = 7 + np.argsort(random.rand(n + 5, 40), axis=0) * random.lognormal(size=40)
    Z = StandardScaler().fit(X[:n]).transform(X)
    values, vectors = np.linalg.eigh(np.cov(Z[:n].T))
    expected = np.sqrt((Z @ vectors) ** 2 @ (1 / np.maximum(values, values.sum() / (n - 1))))
    location, whitening = ellipsoid(X[:n], robust)
    assert_allclose(np.linalg.norm(whitening.apply(X - location), axis=1), expected)
    assert_allclose(Mahalanobis(robust=robust).fit(X[:n]).anomaly_score(X), expected)


def test_a_pickle_holds_the_components_once():
    fitted = PCAReconstruction().fit(np.random.RandomState(0).standard_normal((50, 100)))
    assert len(pickle.dumps(fitted)) < 1.2 * fitted.eigenvectors_.nbytes


def test_robust_sees_a_group_that_masks_itself():
    X = np.random.RandomState(0).standard_normal((1000, 5))
    X[:150] = 5 + 0.3 * X[:150]
    assert not Mahalanobis(contamination=0.15).fit(X).is_anomaly(X)[:150].all()
    assert Mahalanobis(robust=True, contamination=0.15).fit(X).is_anomaly(X)[:150].all()
    assert Mahalanobis(robust=True).fit(X).is_anomaly(X).sum() <= 3  # so many are a segment


def test_one_absurd_value_hides_no_other_anomaly():
    X = np.random.RandomState(0).standard_normal((1000, 3))
    X[0, 0], X[1, 0] = 1e12, 10
    assert Mahalanobis(robust=True).fit(X).is_anomaly(X[:2]).all()


def test_robust_distances_of_a_gaussian_are_on_the_usual_scale():
    X = np.random.RandomState(0).standard_normal((30_000, 4))
    assert np.mean(Mahalanobis(robust=True).fit(X).train_scores_ ** 2) == pytest.approx(4, rel=0.05)


@pytest.mark.parametrize("detector", [PCAReconstruction(), Mahalanobis(), Mahalanobis(robust=True)])
@pytest.mark.parametrize(("dtype", "order"), [("float64", "C"), ("float32", "F")])
def test_a_fit_needs_less_than_one_copy(detector, dtype, order):
    X = np.random.RandomState(0).standard_normal((200_000, 10)).astype(dtype, order=order)
    detector.set_params(n_jobs=1).fit(X[:100])
    tracemalloc.start()
    detector.fit(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes


def test_eigenvalue_decrease_finds_the_2018_result():
    random = np.random.RandomState(0)
    outliers = np.c_[random.gamma(1, size=(50, 10)), random.exponential(5, (50, 10))]
    X = np.r_[random.standard_normal((4950, 20)), outliers]
    scores = IsolationForest(contamination=0.01, random_state=0).fit(X).score_samples(X)
    flags = scores <= np.sort(scores)[49]
    decrease = eigenvalue_decrease(X, flags)
    Z = StandardScaler().fit_transform(X)
    assert_allclose(decrease.before, PCA().fit(Z).explained_variance_)
    assert_allclose(decrease.after, PCA().fit(Z[~flags]).explained_variance_)
    assert decrease.largest()[0] == 0


def test_eigenvalue_decrease_refuses_scikit_learns_signs(X):
    with pytest.raises(ValueError, match="True or False"):
        eigenvalue_decrease(X, np.where(X[:, 0] > 0, -1, 1))


@pytest.mark.parametrize(("n", "d", "rank"), [(30, 80, 80), (300, 12, 7)])
def test_directions_without_variance_count_alike_in_any_order_of_the_rows(n, d, rank):
    random = np.random.RandomState(0)
    X, new = random.randn(n, rank) @ random.randn(rank, d), random.randn(20, d)
    detector = PCAReconstruction().fit(X)
    scores = detector.anomaly_score(new)
    assert_allclose(PCAReconstruction().fit(X[::-1]).anomaly_score(new), scores)
    assert_allclose(detector.explain(new).sum(axis=1), scores)
    assert_allclose(detector.train_scores_, pca_scores(X), rtol=0, atol=1e-6)


@pytest.mark.parametrize("shape", [(3, 9), (40, 150), (60, 70), (200, 40)])
@pytest.mark.parametrize("kind", [PCAReconstruction, KernelPCAReconstruction])
def test_hidden_rows_score_as_under_a_whole_refit(kind, shape):
    X, hidden = np.random.RandomState(0).lognormal(size=shape), np.arange(0, shape[0], 8)
    detector = kind().fit(X)
    expected = kind().fit(np.delete(X, hidden, axis=0)).anomaly_score(X[hidden])
    assert_allclose(detector._hidden_scores(X, hidden), expected)
    assert_allclose(detector.anomaly_score(X), detector.train_scores_, atol=1e-9)

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import spearmanr

from ad_pca import KernelPCAReconstruction
from historical.kernel_pca import kernel_pca_scores

KERNELS = ["rbf", "linear", "poly", "sigmoid", "cosine"]


@pytest.mark.parametrize("kernel", KERNELS)
def test_exact_scores_equal_the_published_ones(kernel, X):
    scores = KernelPCAReconstruction(kernel).fit(X).train_scores_
    assert_allclose(scores, kernel_pca_scores(X, kernel), rtol=0, atol=1e-8)


@pytest.mark.parametrize("kernel", KERNELS)
def test_landmarks_keep_the_ranking_of_old_and_new_rows(kernel):
    random = np.random.RandomState(0)
    X = np.tanh(random.standard_normal((700, 4)) @ random.standard_normal((4, 12)))
    X += 0.2 * random.standard_normal(X.shape)
    exact = KernelPCAReconstruction(kernel, exact=True).fit(X[:600])
    approximate = KernelPCAReconstruction(kernel, random_state=0).fit(X[:600])
    assert len(approximate.landmarks_) < len(exact.landmarks_)
    for rows in (X[:600], X[600:]):
        assert spearmanr(exact.anomaly_score(rows), approximate.anomaly_score(rows))[0] > 0.95


def test_the_fit_does_not_grow_with_the_rows():
    X = np.random.RandomState(0).standard_normal((40_000, 3))
    X[-1] = 8
    detector = KernelPCAReconstruction(random_state=0).fit(X)
    assert detector.landmarks_.shape == (256, 3)
    assert detector.train_scores_.argmax() == len(X) - 1


def test_exact_is_refused_on_a_large_table():
    with pytest.raises(ValueError, match="limited to 10,000 rows"):
        KernelPCAReconstruction(exact=True).fit(np.zeros((10_001, 2)))

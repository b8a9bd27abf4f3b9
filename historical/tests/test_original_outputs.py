"""The re-creations against what the 2018 scripts returned on a synthetic table."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from historical.kernel_pca import kernel_pca_scores
from historical.mahalanobis import mahalanobis_distances, pca_space_scores
from historical.pca import pca_scores, pca_scores_svd
from historical.robust_pcc import RobustPCC
from historical.steps import flag_top

ORIGINAL = json.loads(Path(__file__).with_name("original_outputs.json").read_text())
X, X_NEW = np.array(ORIGINAL["X"]), np.array(ORIGINAL["X_new"])


@pytest.mark.parametrize(
    ("key", "method"),
    [
        ("pca", pca_scores),
        ("pca", pca_scores_svd),
        ("mahalanobis", mahalanobis_distances),
        ("mahalanobis_pca_space", pca_space_scores),
    ],
)
def test_linear_scores(key, method):
    assert_allclose(method(X), ORIGINAL[key], rtol=0, atol=1e-8)


@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly"])
def test_kernel_pca_scores(kernel):
    assert_allclose(kernel_pca_scores(X, kernel), ORIGINAL[f"kernel_pca_{kernel}"], 0, 1e-8)


def test_robust_pcc():
    model, original = RobustPCC(X), ORIGINAL["robust_pcc"]
    assert model.trimmed_rows.tolist() == original["trimmed_rows"]
    assert (model.n_major, model.n_minor) == (original["n_major"], original["n_minor"])
    assert_allclose(model.eigenvalues, original["eigenvalues"], 0, 1e-8)
    assert_allclose(model.thresholds, original["thresholds"], 0, 1e-8)
    assert_allclose(
        model.deviations(X_NEW), [original["major_new"], original["minor_new"]], 0, 1e-8
    )
    assert model.predict(X_NEW).tolist() == original["flags_new"]


def test_flags_round_the_count_up():
    scores = np.array(ORIGINAL["pca"])
    assert set(np.flatnonzero(flag_top(scores))) == set(np.argsort(scores)[-2:])


def test_fault_one_column_scores_zero():
    assert pca_scores(X[:, :1]).max() < 1e-12


def test_fault_singular_covariance():
    with pytest.raises(np.linalg.LinAlgError):
        mahalanobis_distances(np.c_[X, np.ones(len(X))])


def test_fault_no_minor_component_means_all():
    noise = np.random.RandomState(0).standard_normal((300, 4))
    model = RobustPCC(noise)
    assert model.n_minor == 0
    major, minor = model.deviations(noise)
    assert np.all(minor > major)

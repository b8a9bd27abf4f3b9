import numpy as np
import pytest
from numpy.testing import assert_allclose

import ad_core
from ad_core.testing import check_detector

DETECTORS = [
    ("pca", {}),
    ("mahalanobis", {}),
    ("mahalanobis", {"robust": True}),
    ("kernel-pca", {}),
    ("kernel-pca", {"exact": False, "n_landmarks": 64}),
    ("kernel-pca", {"exact": False, "kernel": "linear"}),
]


@pytest.mark.parametrize(("name", "params"), DETECTORS, ids=str)
def test_conformance(name, params):
    check_detector(ad_core.create(name, **params))


@pytest.mark.parametrize(("name", "params"), DETECTORS, ids=str)
def test_explanations_add_up_and_name_the_changed_column(name, params, X):
    detector = ad_core.create(name, **params).fit(X)
    assert_allclose(detector.explain(X).sum(axis=1), detector.train_scores_)
    changed = X.mean(axis=0) + 20 * np.diag(X.std(axis=0))
    assert detector.explain(changed).argmax(axis=1).tolist() == [0, 1, 2, 3, 4]

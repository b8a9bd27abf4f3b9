import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import ad_core
from ad_core.testing import check_names, run_check

NAMES = [
    "auto-labelled",
    "pu-bagging",
    "pu-biased-svm",
    "pu-elkan-noto",
    "pu-spy",
    "pu-weighted-logistic",
]


def create(name):
    detector = ad_core.create(name, **({"n_estimators": 20} if name == "pu-bagging" else {}))
    return detector if name == "pu-weighted-logistic" else detector.set_params(random_state=0)


@pytest.mark.parametrize("check", check_names("labelled"))
@pytest.mark.parametrize("name", NAMES)
def test_conformance(name, check):
    run_check(create(name), check)


@pytest.mark.parametrize("name", NAMES)
def test_it_flags_the_unlabelled_anomalies_among_new_rows(name, planted):
    X, y, _ = planted()
    new, _, truth = planted(seed=1)
    flags = create(name).fit(X, y).is_anomaly(new)
    # Elkan and Noto's c is a mean, and a logistic model's g lies far below it for many anomalies.
    assert flags[truth].mean() > (0.4 if name == "pu-elkan-noto" else 0.75)
    assert flags[~truth].mean() < 0.03


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(("label", "cause"), [(0, "no known anomaly"), (1, "unlabelled")])
def test_labels_of_one_kind_are_refused(name, label, cause):
    with pytest.raises(ValueError, match=cause):
        create(name).fit(np.eye(5), np.full(5, label))


@pytest.mark.parametrize("name", NAMES)
def test_the_default_state_is_plain_arrays(name, planted):
    def holds_estimator(value):
        if isinstance(value, (dict, list, tuple)):
            return any(map(holds_estimator, value.values() if isinstance(value, dict) else value))
        return hasattr(value, "get_params")

    assert not holds_estimator(create(name).fit(*planted(200)[:2]).export_state())


@pytest.mark.parametrize("name", NAMES)
@settings(max_examples=25, deadline=None, derandomize=True, database=None)
@given(data=st.data())
def test_any_small_table_gets_repeatable_finite_scores(name, data):
    shape = data.draw(st.tuples(st.integers(2, 12), st.integers(1, 4)))
    X = data.draw(arrays(float, shape, elements=st.sampled_from([0, 1, 2, -3.5, 1e-8, 1e12])))
    y = np.arange(len(X)) < data.draw(st.integers(1, len(X) - 1))
    detector = create(name).fit(X, y)
    assert np.isfinite(detector.train_scores_).all()
    np.testing.assert_allclose(detector.anomaly_score(X), detector.train_scores_, 1e-6, 1e-9)

import pickle

import numpy as np
import pandas as pd
import pytest
from example_detectors import Labelled, Plain, Series
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from ad_core import Calibrated, UnsupervisedDetector


class FirstColumn(UnsupervisedDetector):
    def _fit(self, X):
        self.rows_ = X[:, 1].copy()

    def _score(self, X):
        return X[:, 0].copy()


def noise(n_rows, n_columns=4, seed=0):
    return np.random.RandomState(seed).standard_normal((n_rows, n_columns))


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.integers(40, 200), st.sampled_from([3, 1000]), st.sampled_from([0.05, 0.1, 0.29]))
def test_p_values_flags_and_discoveries_follow_their_definitions(n_rows, levels, rate):
    random = np.random.RandomState(n_rows)
    X = np.c_[random.randint(levels, size=n_rows), np.arange(n_rows)]
    new = np.c_[random.randint(1.3 * levels + 1, size=30), np.zeros(30)]
    calibrated = Calibrated(FirstColumn(), rate, random_state=0).fit(X)
    unseen = X[~np.isin(X[:, 1], calibrated.detector_.rows_), 0]
    expected = np.array([(1 + np.sum(unseen >= x)) / (len(unseen) + 1) for x in new[:, 0]])
    np.testing.assert_allclose(calibrated.p_values(new), expected)
    np.testing.assert_array_equal(calibrated.is_anomaly(new), expected <= rate + 1e-12)
    count = max(k for k in range(31) if np.sum(expected <= rate * k / 30 + 1e-12) >= k)
    found = calibrated.discoveries(new, fdr=rate)
    np.testing.assert_array_equal(found, expected <= rate * count / 30 + 1e-12)


@pytest.mark.parametrize("n_columns", [3, 100])
def test_the_false_alarm_rate_holds_even_where_the_detector_overfits(n_columns):
    shares = []
    for seed in range(60):
        X = np.exp(noise(378, n_columns, seed))
        calibrated = Calibrated(Plain(), 0.05, random_state=seed).fit(X[:78])
        shares.append(calibrated.is_anomaly(X[78:]).mean())
    assert np.mean(shares) == pytest.approx(0.05, abs=0.012)


def test_the_false_discovery_rate_holds_and_most_anomalies_are_found():
    false, found = [], []
    for seed in range(40):
        X = noise(1500, seed=seed)
        X[-50:, 0] += 5.5
        flags = Calibrated(Plain(), random_state=seed).fit(X[:1000]).discoveries(X[1000:], fdr=0.2)
        false.append(flags[:-50].sum() / max(flags.sum(), 1))
        found.append(flags[-50:].mean())
    assert np.mean(false) == pytest.approx(0.2 * 0.9, abs=0.035)
    assert np.mean(found) > 0.9


def test_rounding_does_not_lift_a_row_above_its_equals():
    calibrated = Calibrated(FirstColumn()).fit(np.full((200, 2), 0.3))
    assert calibrated.p_values([[0.1 + 0.2, 0], [0.31, 0]]).tolist() == [1, 1 / 101]


def test_known_anomalies_teach_a_labelled_detector_and_never_calibrate():
    X, y = noise(410), np.arange(410) < 10
    X[y] += 50
    for detector in (Labelled(), Plain(), make_pipeline(StandardScaler(), Labelled())):
        if hasattr(detector, "score_samples"):  # older pipelines have none
            calibrated = Calibrated(detector, random_state=0).fit(X, y)
            assert len(calibrated.calibration_scores_) == 200
            assert calibrated.is_anomaly(X[y]).all()
    with pytest.raises(ValueError, match="requires y"):
        Calibrated(Labelled()).fit(X)


def test_frames_and_lists_give_what_arrays_do_and_frames_keep_their_names():
    X = noise(300)
    frame = pd.DataFrame(X, columns=list("abcd"), index=np.arange(300)[::-1])
    calibrated = Calibrated(Plain(), random_state=0)
    expected = clone(calibrated).fit(X).p_values(X)
    for form in (X.tolist(), frame):
        np.testing.assert_allclose(calibrated.fit(form).p_values(form), expected)
    np.testing.assert_allclose(pickle.loads(pickle.dumps(calibrated)).p_values(frame), expected)
    np.testing.assert_array_equal(calibrated.predict(X) < 0, calibrated.decision_function(X) < 0)
    assert not hasattr(calibrated.detector, "threshold_")
    with pytest.raises(ValueError, match="order"):
        calibrated.p_values(frame[list("bacd")])


def test_too_few_rows_for_the_rate_give_a_warning_and_no_flags():
    with pytest.warns(UserWarning, match="takes 99 calibration rows"):
        calibrated = Calibrated(Plain()).fit(noise(60))
    assert not calibrated.is_anomaly(noise(3) + 1e6).any()
    assert calibrated.p_values(noise(1) + 1e6) == 1 / 31


@pytest.mark.parametrize(
    ("params", "n_rows", "complaint"),
    [
        ({"detector": Series()}, 300, "not exchangeable"),
        ({"detector": Plain}, 300, "detector must be"),
        ({"false_alarm_rate": 5}, 300, "false_alarm_rate"),
        ({"calibration_share": 1}, 300, "calibration_share"),
        ({}, 1, "at least 2"),
    ],
)
def test_mistakes_are_named(params, n_rows, complaint):
    calibrated = Calibrated(**{"detector": Plain(), **params})
    with pytest.raises(ValueError, match=complaint):
        calibrated.fit(noise(n_rows))
    with pytest.raises(NotFittedError):
        calibrated.p_values(noise(3))

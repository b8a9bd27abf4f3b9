import pickle

import numpy as np
import pytest

import ad_core
from ad_pu import AutoLabelled

ROW = np.arange(1500)
NONE = np.zeros(1500, dtype=bool)


def fit(X, y, cleared, **params):
    return AutoLabelled(random_state=0, **params).fit(X, y, cleared=cleared)


def top(detector, seen, count=20):
    return np.argsort(np.where(seen, np.inf, -detector.train_scores_))[:count]


def decoys(seed):
    """Rows 0 to 59 are anomalies. Rows 60 to 179 are harmless, and differ only in one column."""
    X = np.random.RandomState(seed).normal(size=(1500, 6))
    X[:180, :2] += 5
    X[:60, 2] += 1.5
    X[60:180, 2] -= 1.5
    return X


@pytest.mark.parametrize("seed", range(4))
def test_cleared_look_alikes_take_their_kind_down(seed):
    X, y, cleared = decoys(seed), ROW < 10, (ROW >= 60) & (ROW < 70)
    before, after = (fit(X, y, mask).is_anomaly(X) for mask in (None, cleared))
    assert after[70:].sum() < before[70:].sum() / 4
    assert after[10:60].mean() > 0.7


@pytest.mark.parametrize("seed", range(3))
def test_with_no_known_anomaly_the_search_moves_on(seed):
    X = np.random.RandomState(seed).normal(size=(1500, 4))
    X[:30, 0] += 30
    X[30:40, 1:3] += 6
    cleared = np.isin(ROW, top(fit(X, NONE, NONE), NONE, 1))
    assert cleared[:30].any()
    detector = fit(X, NONE, cleared)
    assert 30 <= top(detector, cleared)[0] < 40
    assert not detector.is_anomaly(X[:30]).any()


def test_the_first_rows_of_a_search_are_of_different_kinds():
    X = np.random.RandomState(0).normal(size=(1500, 3))
    for kind in range(3):
        X[10 * kind : 10 * kind + 10] = 40 * np.eye(3)[kind] + 0.1 * X[:10].clip(-1, 1)
    assert set(top(fit(X, NONE, NONE), NONE, 3) // 10) == {0, 1, 2}


@pytest.mark.parametrize("known", [0, 5])
def test_a_cleared_outlier_does_not_excuse_a_grosser_one(known):
    X = decoys(0)
    X[-1, 5] = 40
    detector = fit(X, np.arange(1500) < known, ROW == 1499)
    later = np.zeros((4, 6))
    later[:, 5], later[3, 4] = (44, 4000, -40, 40), 40
    assert detector.is_anomaly(later).tolist() == [False, True, True, True]


def test_an_empty_mask_changes_nothing():
    X, y = decoys(0), ROW < 5
    np.testing.assert_array_equal(fit(X, y, NONE).train_scores_, fit(X, y, None).train_scores_)


@pytest.mark.parametrize("known", [0, 1, 5])
@pytest.mark.parametrize("shape", [(6, 1), (40, 90), (1500, 3), (5000, 2)])
def test_a_row_scores_alike_alone_and_after_saving(known, shape):
    X, row = np.random.RandomState(0).poisson(3, shape), np.arange(shape[0])
    detector = fit(X, row < known, (row >= 5) & (row % 2 == 1), n_estimators=20)
    restored = ad_core.restore(detector.export_state(train_scores=False))
    for other in (restored, pickle.loads(pickle.dumps(detector))):
        np.testing.assert_allclose(other.anomaly_score(X[::-1]), detector.train_scores_[::-1])
        np.testing.assert_allclose(other.anomaly_score(X[:1]), detector.train_scores_[:1])
    assert np.isfinite(detector.explain(X[:2])).all()


@pytest.mark.parametrize("known", [0, 2])
def test_equal_rows_are_not_flagged(known):
    assert not fit(np.ones((1500, 2)), np.arange(1500) < known, ROW > 1490).is_anomaly([[1, 1]])[0]


def test_a_share_is_of_the_rows_without_a_verdict():
    detector = AutoLabelled(contamination=0.01, random_state=0)
    flags = detector.fit_predict(decoys(0), ROW < 5, cleared=ROW >= 505) == -1
    assert flags[5:505].sum() == 5


@pytest.mark.parametrize(
    ("name", "cleared", "message"),
    [
        ("auto-labelled", [70, 71], "must be a mask"),
        ("auto-labelled", ROW, "must be a mask"),
        ("auto-labelled", ROW == 2, "Row 2 is both"),
        ("pu-spy", ROW == 70, "cannot learn from cleared rows"),
    ],
)
def test_mistakes_are_named(name, cleared, message):
    with pytest.raises(ValueError, match=message):
        ad_core.create(name).fit(decoys(0), ROW < 5, cleared=cleared)


@pytest.mark.parametrize("seed", range(3))
def test_gross_errors_bring_no_flags_on_ordinary_rows(seed):
    X = np.random.RandomState(seed).uniform(50, 60, (1500, 3))
    X[:9][np.arange(9), np.arange(9) // 3] = np.linspace(500, 900, 9)
    flags = fit(X, ROW == 0, ROW == 3).is_anomaly(X)
    assert np.flatnonzero(flags).tolist() == [0, 1, 2, 6, 7, 8]

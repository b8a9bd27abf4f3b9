"""What holds for all nine detectors."""

import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

import ad_core
from ad_core._later_rows import refitted_scores
from ad_core.testing import check_detector

NAMES = ["iforest", "lof", "knn", "ocsvm", "ecod", "copod", "hbos", "loda", "cblof"]
VARIANTS = [
    ("knn", {"metric": "manhattan", "method": "mean"}),
    ("lof", {"metric": "manhattan"}),
    ("ocsvm", {"kernel": "linear"}),
    ("ocsvm", {"max_samples": 150}),
]


def make(name, **params):
    detector = ad_core.create(name, **params)
    return detector.set_params(random_state=0) if hasattr(detector, "random_state") else detector


@pytest.mark.parametrize(("name", "params"), [(name, {}) for name in NAMES] + VARIANTS)
def test_conformance(name, params):
    check_detector(make(name, **params))


def test_listing_loads_no_heavy_library():
    code = (
        "import sys, ad_core;"
        "print(*(s.name for s in ad_core.list_detectors() if s.distribution == 'ad-classic'));"
        "assert not {'numpy', 'numba', 'sklearn'} & set(sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == sorted(NAMES)


@pytest.mark.parametrize("name", NAMES)
def test_a_large_table_with_repeats_scores_alike_on_any_threads_and_after_restoring(name):
    random = np.random.RandomState(0)
    X = random.standard_normal((15_000, 5))[random.randint(15_000, size=40_000)]
    X[:50] = X[0]
    params = {"max_samples": 300} if name == "ocsvm" else {}
    one, three = (make(name, n_jobs=n_jobs, **params).fit(X) for n_jobs in (1, 3))
    np.testing.assert_allclose(one.train_scores_, three.train_scores_, rtol=1e-9, atol=1e-9)
    again = ad_core.restore(three.export_state()).anomaly_score(X[::7])
    np.testing.assert_allclose(again, one.train_scores_[::7], rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("name", NAMES)
@given(
    X=arrays(
        float,
        array_shapes(min_dims=2, max_dims=2, min_side=2, max_side=40),
        elements=st.sampled_from([0.0, -0.0, 1.0, 2.0, -3.5, 1e-7, 1e12]),
    )
)
def test_odd_tables_get_their_training_scores_again(name, X):
    detector = make(name).fit(X)
    scale = np.abs(detector.train_scores_).max() + 1
    np.testing.assert_allclose(detector.anomaly_score(X), detector.train_scores_, atol=1e-9 * scale)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("factor", [2.0**-400, 2.0**300])
def test_extreme_units_keep_the_ranking(name, factor, table):
    usual, scaled = (make(name).fit(X).train_scores_ for X in (table, table * factor))
    assert np.corrcoef(usual, scaled / np.abs(scaled).max())[0, 1] > 1 - 1e-9


@pytest.mark.parametrize("name", NAMES)
def test_a_new_value_of_any_size_is_flagged(name, table):
    rows = np.zeros((3, 6))
    rows[:, 4] = [1e6, 3.4e38, -1e100]
    assert make(name).fit(table).is_anomaly(rows).all()


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("width", [1, 2, 30])
def test_noise_of_any_width_is_hardly_flagged(name, width):
    detector = make(name).fit(np.random.RandomState(1).standard_normal((1500, width)))
    assert np.mean(detector.train_scores_ > detector.threshold_) <= 0.025


@pytest.mark.parametrize(
    ("name", "field", "damage"),
    [
        ("iforest", "columns", lambda array: array + 1000),
        ("iforest", "path_lengths", lambda array: array[:, :-1]),
        ("iforest", "twins", lambda array: np.array([[0, 99]])),
        ("knn", "counts", lambda array: array[:-1]),
        ("ecod", "counts", lambda array: array + 1),
        ("ecod", "sizes", lambda array: array * 0),
        ("hbos", "low", lambda array: array[:-1]),
        ("hbos", "densities", lambda array: array[:-1]),
        ("loda", "columns", lambda array: array - 1000),
        ("cblof", "cluster_offsets", lambda array: array[:, :-1]),
    ],
)
def test_a_damaged_state_never_reaches_a_kernel(name, field, damage, table):
    state = make(name).fit(table).export_state()
    state["fit"][field] = damage(state["fit"][field])
    with pytest.raises(ValueError, match=r"damaged|trees|counts"):
        ad_core.restore(state).anomaly_score(table)


@pytest.mark.parametrize("name", ["ecod", "copod"])
def test_counts_in_a_state_cannot_ask_for_any_amount_of_memory(name, table):
    state = make(name).fit(table).export_state(train_scores=False)
    state["fit"]["counts"] = state["fit"]["counts"].astype(np.int64) * 10**12
    with pytest.raises(ValueError, match="damaged"):
        ad_core.restore(state)


@pytest.mark.parametrize("name", ["iforest", "hbos"])
def test_a_large_wide_table_is_fitted_once_and_its_threshold_holds(name, monkeypatch):
    monkeypatch.setattr("ad_core._kinds.for_later_rows", pytest.fail)
    X = np.random.RandomState(0).standard_normal((6000, 200))
    assert make(name).fit(X[:4200]).is_anomaly(X[4200:]).mean() <= 0.005


def sparse_and_twinned(n_rows, n_columns):
    """Row 0 alone moves a constant column, and row 1 alone parts two equal ones."""
    X = np.random.RandomState(0).standard_normal((n_rows, n_columns))
    X[:, 0], X[:, 1] = 0, X[:, 2]
    X[0, 0], X[1, 1] = 1, X[1, 1] + 0.5
    return X


@pytest.mark.parametrize("name", ["iforest", "knn", "lof", "ecod", "copod", "loda", "cblof"])
def test_hidden_rows_score_as_under_a_refit_without_one(name, monkeypatch):
    X, hidden = sparse_and_twinned(300, 80), np.arange(0, 300, 8)
    hidden[1] = 1
    monkeypatch.setattr("ad_core._kinds.refitted_scores", pytest.fail)
    detector = make(name).fit(X)
    quick, refitted = detector._hidden_scores(X, hidden), refitted_scores(detector, X, hidden)
    assert quick[:2].min() > quick[2:].max()
    assert abs(np.mean(quick[2:] - refitted[2:])) < 0.5 * refitted[2:].std()


@pytest.mark.parametrize("name", ["ecod", "copod"])
@pytest.mark.parametrize("rounded", [slice(None, None, 2), slice(None)])
def test_training_scores_are_those_of_the_rows_as_new_ones(name, rounded, monkeypatch):
    monkeypatch.setattr("ad_classic._tails._HELD_CELLS", 1)
    X = np.random.RandomState(0).lognormal(size=(40_000, 7))
    X[:, rounded] = X[:, rounded].round(1)
    detector = make(name).fit(X)
    np.testing.assert_array_equal(detector.train_scores_, detector.anomaly_score(X))

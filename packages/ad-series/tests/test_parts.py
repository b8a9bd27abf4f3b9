"""The fast parts against plain definitions."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist
from sklearn.linear_model import Ridge

from ad_series import AutoSeries, _views
from ad_series._forecast import _nested_regressions
from ad_series._kernels import nearest, weigh_past
from ad_series._periods import find_periods
from ad_series._views import window_sums
from ad_series._windows import _features


def noise(*shape):
    return np.random.RandomState(sum(shape)).standard_normal(shape).astype(np.float32)


def test_nearest_matches_all_distances():
    features, references, penalties = noise(2, 8, 700), noise(2, 20, 8), noise(2, 20) ** 2
    barred = np.array([30 * np.arange(20), 30 * np.arange(20) + 200], np.int64)
    counts = np.array([20, 12], np.int64)
    found = nearest(features, references, penalties, counts, barred)
    for channel, count in enumerate(counts):
        table = cdist(references[channel], features[channel].T, "sqeuclidean")
        table += penalties[channel, :, None]
        for row, (start, stop) in zip(table, barred.T):
            row[start:stop] = np.inf
        assert_allclose(found[channel], table[:count].min(0), rtol=1e-4)


def test_features_match_their_definitions():
    Z = noise(3, 400)
    series = Z[1]
    windows = np.array([series[start : start + 128] for start in range(1, 273)])
    roughness = [np.abs(np.diff(series[start : start + 129])).mean() for start in range(272)]
    summary, shape = (features[1, :, 1:] for features in _features(Z, [128]))
    expected = [windows.mean(1), windows.std(1), windows.min(1), windows.max(1)]
    assert_allclose(summary[:5], [*expected, 3 * np.array(roughness)], atol=1e-5)
    assert_allclose(shape, windows.reshape(-1, 8, 16).mean(2).T - windows.mean(1), atol=1e-5)


@pytest.mark.parametrize("causal", [False, True])
def test_channels_taken_together_score_as_they_do_alone(make_series, monkeypatch, causal):
    X = np.hstack([make_series(kind, 500, 2) for kind in ("daily", "exact cycle", "walk")])
    X[:, 4], X[300, :2] = 1, 9
    together = AutoSeries(causal=causal).fit(X)
    expected = together.explain(X), together.explain(X[:70])
    monkeypatch.setattr(_views, "_BATCH_CELLS", 1)
    alone = AutoSeries(causal=causal).fit(X)
    assert_allclose(alone.explain(X), expected[0], atol=1e-6)
    assert_allclose(alone.explain(X[:70]), expected[1], atol=1e-6)


def test_each_step_uses_the_longest_filter_that_it_can():
    series, lags, weights = noise(3000), np.array([0, 1, 2, 24], np.int64), noise(4, 4)
    expected = [
        weights[len(used) - 1, : len(used)] @ series[step - used]
        for step in range(3000)
        for used in [lags[lags <= step]]
    ]
    assert_allclose(weigh_past(series[None], lags[None], weights[None])[0], expected, atol=1e-5)


def test_nested_regressions_match_ridge():
    table = noise(500, 5).astype(float).cumsum(axis=1)
    weights = _nested_regressions(table.T @ table, 500)
    for size in range(2, 6):
        ridge = Ridge(alpha=1.05, fit_intercept=False).fit(table[:, 1:size], table[:, 0])
        assert_allclose(-weights[size - 1, 1:size], ridge.coef_, atol=1e-9)


@pytest.mark.parametrize("width", [1, 7, 32, 100])
def test_window_sums(width):
    values = noise(100).astype(float)
    assert_allclose(window_sums(values, width), np.convolve(values, np.ones(width), "valid"))


@pytest.mark.parametrize(
    ("kind", "periods"),
    [
        ("noise", (0, 0)),
        ("exact line", (0, 0)),
        ("trend and cycle", (24, 24)),
        ("weekly", (24, 168)),
    ],
)
def test_periods(make_series, kind, periods):
    assert find_periods(make_series(kind, 4000)[:, 0]) == periods

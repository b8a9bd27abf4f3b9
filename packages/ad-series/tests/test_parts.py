"""The fast parts against plain definitions."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist
from sklearn.linear_model import Ridge

from ad_series import AutoSeries, _base, _views
from ad_series._channels import Channels, _steady_slope
from ad_series._cycles import Cycles
from ad_series._forecast import _nested_regressions
from ad_series._kernels import nearest, weigh_past
from ad_series._periods import find_periods
from ad_series._relations import _precision
from ad_series._views import window_sums
from ad_series._windows import _features


def noise(*shape):
    return np.random.RandomState(sum(shape)).standard_normal(shape).astype(np.float32)


@pytest.mark.parametrize("windows", [3, 37, 512, 1101])
def test_nearest_matches_all_distances(windows):
    features, references, penalties = noise(2, 8, windows), noise(2, 20, 8), noise(2, 20) ** 2
    references[0, ::2, 5:] = 0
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
    X = np.hstack(
        [make_series(kind, 500, 2) for kind in ("daily", "exact cycle", "walk", "trend and cycle")]
    )
    X[:, 4], X[300, :2] = 1, 9
    together = AutoSeries(causal=causal).fit(X)
    expected = together.explain(X), together.explain(X[:70])
    monkeypatch.setattr(_views, "_BATCH_CELLS", 1)
    alone = AutoSeries(causal=causal).fit(X)
    assert_allclose(alone.explain(X), expected[0], atol=1e-6)
    assert_allclose(alone.explain(X[:70]), expected[1], atol=1e-6)


@pytest.mark.parametrize("most_side_by_side", [1, 1024])
def test_threads_do_not_change_the_scores(make_series, monkeypatch, most_side_by_side):
    X = make_series("daily", 300, 80)
    expected = AutoSeries(n_jobs=1).fit(X).view_scores(X)
    monkeypatch.setattr(_base, "_MOST_CHANNELS_SIDE_BY_SIDE", most_side_by_side)
    found = AutoSeries(n_jobs=3).fit(X).view_scores(X)
    assert list(found) == list(expected)
    assert_allclose(list(found.values()), list(expected.values()), atol=1e-6)


@pytest.mark.parametrize("causal", [False, True])
def test_cycles_match_their_definition(causal):
    Z, periods = noise(5, 150), np.array([7, 0, 60, 140, 400])
    narrow = Cycles(periods).views(Z, causal)[0].values[:, 15 if causal else 8 :]
    for series, period, found in zip(Z, periods, narrow):
        for start in range(135):
            others = start + period * np.array([-2, -1] if causal else [-2, -1, 1, 2])
            distances = [
                np.mean((series[start : start + 16] - series[other : other + 16]) ** 2)
                for other in others
                if 0 <= other < 135
            ]
            assert found[start] == pytest.approx(min(distances, default=0), rel=1e-5)


def test_a_few_cycles_that_happen_to_rise_are_no_trend():
    wave = np.sin(np.arange(800) * np.pi / 100)
    for means, slope in (([0, 0.02, 0.04, 0.6], 0), ([0, 0.2, 0.4, 0.6], 0.001)):
        values = wave + np.repeat(means, 200)
        assert _steady_slope(np.arange(800), values, 200) == pytest.approx(slope)


def test_a_limit_climbs_a_tail_only_up_to_its_gap():
    X = noise(1000, 4).astype(float)
    X[:, 2] = X[:, 2] > 0  # a switch, whose errors are all of one size
    channels = Channels.learn(X, 1)
    squares = np.full((4, 100_000), 0.1)
    squares[0, -900:], squares[1:3, -400:] = np.geomspace(10, 1000, 900), 1000
    limits = channels.limits(squares, mixed=True)
    assert_allclose(limits, [3 * squares[0, -100], 5.5**2, 3000, 5.5**2], rtol=0.04)


@pytest.mark.parametrize("steps", [10, 100])
def test_precision_is_the_inverse_of_the_covariance(steps):
    sample, ridge = noise(40, steps).astype(float), np.linspace(0.5, 3, 40)
    precision, product = _precision(sample, ridge)
    assert_allclose(precision @ (sample @ sample.T / steps + np.diag(ridge)), np.eye(40), atol=1e-9)
    assert_allclose(product, precision @ sample, atol=1e-9)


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
    weights = _nested_regressions((table.T @ table + 1.05 * np.eye(5))[None])[0]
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
    assert find_periods(make_series(kind, 4000).T).tolist() == [list(periods)]

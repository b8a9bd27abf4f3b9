"""What is flagged, and what is not."""

from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose

from ad_series import AutoSeries, Forecast, Window

CLEAN = ["noise", "exact cycle", "daily", "weekly", "exact line", "trend", "trend and cycle"]


def flagged(detector, X):
    return np.flatnonzero(detector.is_anomaly(X))


# A causal fit cannot know a curved trend's slope at the start, and its docstring says so.
@pytest.mark.parametrize(("kind", "causal"), [*product(CLEAN, [False, True]), ("growth", False)])
def test_clean_series_are_left_alone(make_series, kind, causal):
    for steps, channels in ((1400, 3), (4000, 1)):
        X = make_series(kind, steps, channels)
        assert AutoSeries(causal=causal).fit(X).is_anomaly(X).mean() <= 0.01
        on_prefix = AutoSeries(training="clean", causal=causal).fit(X[: steps // 2])
        assert on_prefix.is_anomaly(X).mean() <= 0.01


@pytest.mark.parametrize("detector", [AutoSeries(), AutoSeries(causal=True), Forecast()], ids=str)
@pytest.mark.parametrize("size", [10, 40])
@pytest.mark.parametrize(("kind", "sigma"), [("noise", 1), ("walk", 1), ("trend and cycle", 0.1)])
def test_lone_spikes_stay_sharp(make_series, detector, kind, sigma, size):
    X = make_series(kind)
    X[[700, 1900]] += size * sigma
    flags = set(flagged(detector.fit(X), X))
    # To a forecast alone, the way back from a spike is an error too.
    assert flags - ({701, 1901} if isinstance(detector, Forecast) else set()) == {700, 1900}
    assert set(np.argsort(detector.train_scores_)[-2:]) == {700, 1900}


@pytest.mark.parametrize("steps", [12, 30, 72])
def test_a_short_series_shows_its_spike_and_little_else(make_series, steps):
    series = [make_series("noise", steps, seed=seed) for seed in range(20)]
    assert np.mean([AutoSeries().fit_predict(X) == -1 for X in series]) <= 0.01
    X = series[0]
    X[steps // 2] += 30
    assert flagged(AutoSeries().fit(X), X).tolist() == [steps // 2]


def test_many_equal_spikes_do_not_excuse_each_other(make_series):
    X = make_series("daily", 4000)
    spikes = np.sort(np.random.RandomState(1).choice(np.arange(50, 3950, 37), 25, replace=False))
    X[spikes] += 2
    assert flagged(AutoSeries().fit(X), X).tolist() == spikes.tolist()


@pytest.mark.parametrize("detector", [AutoSeries(), Window()], ids=str)
@pytest.mark.parametrize("change", ["stuck", "shifted", "noisy", "faster"])
def test_a_changed_stretch_is_found_and_its_channel_named(make_series, detector, change):
    X = make_series("daily", 4000, 3)
    stretch = X[2000:2100, 1]
    stretch[:] = {
        "stuck": 0,
        "shifted": stretch + 1,
        "noisy": stretch + make_series("noise", 100)[:, 0] / 2,
        "faster": np.sin(np.arange(100) / 2),
    }[change]
    flags = flagged(detector.fit(X), X)
    assert np.isin(np.arange(2000, 2100), flags).mean() > 0.8
    assert np.abs(flags - 2050).max() < 200
    parts = detector.explain(X)
    assert parts[2000:2100].sum(axis=0).argmax() == 1
    assert parts.min() >= 0
    assert_allclose(parts.sum(axis=1), detector.train_scores_, atol=1e-12)


def test_a_weekday_that_goes_like_a_weekend(make_series):
    X = make_series("weekly", 20 * 168)
    wednesday = 10 * 168 + 48
    X[wednesday : wednesday + 24] = X[5 * 24 : 6 * 24]
    assert wednesday - 6 <= AutoSeries().fit(X).train_scores_.argmax() < wednesday + 30


def test_a_weak_spike_does_not_hide_the_event_beside_it(make_series):
    X = make_series("daily", 4000)
    X[2000:2024] *= 0.2
    X[1960] += 0.7
    assert np.isin(np.arange(2000, 2024), flagged(AutoSeries().fit(X), X)).mean() > 0.5


def test_a_follower_that_stops_following(make_series):
    X = make_series("noise", 3000, 2)
    X[5:, 1] = X[:-5, 0] + 0.1 * X[5:, 1]
    X[2000:2060, 1] = make_series("noise", 60, seed=5)[:, 0]
    assert 2000 <= Forecast().fit(X).train_scores_.argmax() < 2060


@pytest.mark.parametrize("move", [1e-6, 1e6])
def test_a_constant_channel_that_moves_among_hundreds(make_series, move):
    X = make_series("noise", 600, 200)
    X[:, 77] = 3
    X[500, 77] += move
    detector = AutoSeries(training="clean").fit(X[:400])
    assert detector.is_anomaly(X)[500]
    assert detector.explain(X)[500].argmax() == 77


def test_one_switch_that_fires_is_flagged_but_one_of_many_commands_is_not(make_series):
    X = np.c_[make_series("daily", 2000), np.zeros((2000, 12))]
    X[1000, 1] = 1
    assert flagged(AutoSeries().fit(X), X).tolist() == [1000]
    X[100 + 150 * np.arange(11), 2 + np.arange(11)] = 1
    assert not len(flagged(AutoSeries().fit(X), X))

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import ad_core
from ad_core.testing import check_detector
from ad_series import AutoSeries, _base


@pytest.mark.parametrize(
    ("name", "params"),
    [
        ("auto-series", {}),
        ("auto-series", {"training": "clean", "causal": True}),
        ("forecast", {}),
        ("window", {}),
    ],
    ids=str,
)
def test_conformance_without_waivers(name, params):
    detector = ad_core.create(name, **params)
    assert not detector.waived_checks
    check_detector(detector)


def eventful(make_series, steps):
    kinds = ("trend and cycle", "weekly", "walk")
    X = np.hstack([*(make_series(kind, steps) for kind in kinds), np.ones((steps, 1))])
    X[700::900, 0] += 1e6
    X[1300:1400, 1] = 0
    X[2500:2504, 3] = 2
    return X


@settings(max_examples=8, deadline=None, derandomize=True)
@given(st.lists(st.integers(1, 5999), min_size=1, max_size=8))
def test_a_stream_gets_the_scores_of_the_whole(cuts):
    random = np.random.RandomState(0)
    time = np.arange(6000)
    X = np.c_[0.01 * time + np.sin(time / 4), np.sin(time / 9)] + random.normal(0, 0.1, (6000, 2))
    X[[900, 4000], 0] += 50
    X[3000:3080, 1] = 0
    detector = AutoSeries(causal=True, training="clean").fit(X[:800])
    stream = detector.stream()
    chunks = np.split(X, sorted({1, 2, 4000, 4001, *cuts}))
    scores = np.concatenate([stream.score(chunk) for chunk in chunks])
    assert_allclose(scores, detector.anomaly_score(X), rtol=1e-6, atol=1e-9)


def test_causal_scores_ignore_the_future_and_others_do_not(make_series):
    X = eventful(make_series, 3000)
    changed = X.copy()
    changed[2000:] += 5
    for causal in (True, False):
        detector = AutoSeries(causal=causal).fit(X)
        before, after = (detector.anomaly_score(series)[:2000] for series in (X, changed))
        assert np.allclose(before, after) == causal


def test_a_stream_refuses_what_it_cannot_score(make_series):
    X = make_series("daily", 500, 2)
    with pytest.raises(ValueError, match="causal=True"):
        AutoSeries().fit(X).stream()
    detector = AutoSeries(causal=True).fit(X)
    stream = detector.stream()
    stream.score(X[:300])
    with pytest.raises(ValueError, match="inf"):
        stream.score([[np.inf, np.nan]])
    assert_allclose(stream.score(X[300:]), detector.train_scores_[300:], rtol=1e-6)


@pytest.mark.parametrize("causal", [False, True])
def test_blocks_and_threads_do_not_change_the_scores(make_series, monkeypatch, causal):
    X = eventful(make_series, 80_000)
    detector = AutoSeries(causal=causal, n_jobs=1).fit(X)
    monkeypatch.setattr(_base, "_BLOCK_STEPS", 1)
    assert detector._block_steps(X.shape[1]) < len(X)
    in_blocks = detector.set_params(n_jobs=3).anomaly_score(X)
    assert_allclose(in_blocks, detector.train_scores_, rtol=1e-6, atol=1e-9)


def test_a_long_series_is_learned_from_stretches(make_series, monkeypatch):
    monkeypatch.setattr(_base, "_MOST_TRAINING_STEPS", 1)
    X = make_series("trend and cycle", 80_000)
    X[61_234] += 2
    assert np.flatnonzero(AutoSeries().fit_predict(X) == -1).tolist() == [61_234]


@pytest.mark.parametrize("causal", [False, True])
def test_any_length_fits_and_scores(make_series, causal):
    X = make_series("trend and cycle", 2000, 2)
    long = AutoSeries(causal=causal).fit(X)
    for steps in (1, 2, 3, 5, 16, 17, 48, 200):
        assert long.anomaly_score(X[:steps]).shape == (steps,)
        assert AutoSeries(causal=causal).fit(X[:steps]).anomaly_score(X).shape == (2000,)


@pytest.mark.parametrize(
    ("params", "complaint"),
    [
        ({"widths": [24]}, "powers of two"),
        ({"widths": []}, "powers of two"),
        ({"widths": [512]}, "too short"),
        ({"lags": 0}, "lags"),
    ],
)
def test_bad_parameters(make_series, params, complaint):
    with pytest.raises(ValueError, match=complaint):
        AutoSeries(**params).fit(make_series("noise", 600))


@pytest.mark.parametrize(("part", "field"), [("forecaster", "lags"), ("references", "penalties")])
def test_a_damaged_state_is_refused(make_series, part, field):
    state = AutoSeries().fit(make_series("daily", 500)).export_state()
    state["fit"][part][field] = state["fit"][part][field][..., :-1]
    with pytest.raises(ValueError, match="damaged"):
        ad_core.restore(state)


def test_lags_that_only_seem_to_rise_are_refused(make_series):
    state = AutoSeries().fit(make_series("daily", 500)).export_state()
    lags = state["fit"]["forecaster"]["lags"].astype(np.uint8)
    lags[:, 1] = 200  # the difference from the next wraps round
    state["fit"]["forecaster"]["lags"] = lags
    with pytest.raises(ValueError, match="damaged"):
        ad_core.restore(state)


@pytest.mark.parametrize("training", ["mixed", "clean"])
@pytest.mark.parametrize("steps", [30, 100, 200])
def test_a_short_training_series_does_not_condemn_a_later_one(training, steps):
    random = np.random.RandomState(0)
    X = random.randn(steps + 500, 4) @ random.randn(4, 40) + 0.5 * random.randn(steps + 500, 40)
    detector = AutoSeries(training=training).fit(X[:steps])
    later = X[steps:]
    assert detector.is_anomaly(later).mean() <= 0.03
    later[300:340, :10] += 10
    assert detector.is_anomaly(later)[300:340].all()


@pytest.mark.parametrize(
    ("steps", "channels", "params"),
    [(10, 4, {}), (20, 1, {}), (60, 30, {"causal": True}), (200, 30, {"bands": False})],
    ids=str,
)
def test_what_little_training_cannot_tell_is_not_flagged(steps, channels, params):
    shares = []
    for random in map(np.random.RandomState, range(4)):
        X = random.randn(steps + 400, channels)
        for series in (X, X @ random.randn(channels, channels)):
            shares.append(
                AutoSeries(**params).fit(series[:steps]).is_anomaly(series)[steps:].mean()
            )
    assert np.mean(shares) <= 0.01


def test_a_short_series_has_an_error_of_its_own():
    with pytest.raises(ad_core.SeriesTooShortError, match="needs 128"):
        ad_core.create("window", widths=[64]).fit(np.arange(100.0))

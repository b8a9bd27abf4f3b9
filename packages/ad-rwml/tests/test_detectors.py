"""The four detectors as their users meet them."""

import random
import subprocess
import sys

import numpy as np
import pytest
import torch

import ad_core
from ad_core import SeriesTooShortError
from ad_core.testing import check_names, run_check
from ad_rwml import RW, RW1, AutoCEGAR, DeepAnT

pytestmark = pytest.mark.usefixtures("on_each_device")

CORRECTING = [RW, RW1, AutoCEGAR]
ALL = [DeepAnT, *CORRECTING]
QUICK = {"window": 12, "epochs": 5, "random_state": 0}
# These checks ask what is found, so they run at the defaults; for the rest a few epochs do.
ON_DETECTION = {"gaussian_noise", "extreme_value", "constant_column", "twin_columns", "spike"}


@pytest.mark.parametrize("check", check_names("series"))
@pytest.mark.parametrize("detector", ALL)
def test_the_contract(detector, check):
    run_check(detector() if check in ON_DETECTION else detector(epochs=5), check)


def test_they_are_listed_without_importing_torch():
    code = (
        "import sys, ad_core, ad_rwml;"
        "print([s.name for s in ad_core.list_detectors() if s.distribution == 'ad-rwml'],"
        "'torch' in sys.modules)"
    )
    printed = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert printed.strip() == "['autocegar', 'deepant', 'rw', 'rw1'] False"
    assert [type(ad_core.create(name)) for name in ("deepant", "rw", "rw1", "autocegar")] == ALL


@pytest.mark.parametrize("detector", ALL)
def test_a_spike_in_new_data_is_found_and_explained_by_its_channel(cycles, detector):
    fitted = detector(epochs=60, random_state=0).fit(cycles(600, 3))
    before = fitted.export_state()["fit"]["weights"]
    new = cycles(300, 3, seed=1, spike=200)
    scores, parts = fitted.anomaly_score(new), fitted.explain(new)
    assert np.unravel_index(parts.argmax(), parts.shape) == (200, 0)
    assert scores.argmax() == 200
    assert scores[200] > fitted.threshold_
    assert np.mean(scores > fitted.threshold_) < 0.05
    np.testing.assert_allclose(parts.sum(axis=1), scores)
    assert all(np.array_equal(fitted.weights_[name], before[name]) for name in before)


@pytest.mark.parametrize("detector", CORRECTING)
def test_the_corrected_series_is_in_the_users_units(cycles, detector):
    def in_units(X):
        return X * [1000, 0.01] + [5000, -3]

    X, new = in_units(cycles(spike=300)), in_units(cycles(seed=1, spike=100))
    fitted = detector(random_state=0).fit(X)
    for series, spike in ((X, 300), (new, 100)):
        corrected = fitted.correct(series)
        assert series[spike, 0] > 11_000
        assert 3000 < corrected[spike, 0] < 7000
        moved = np.abs(corrected - series) / X.std(axis=0)
        np.testing.assert_allclose(moved.mean(axis=1), fitted.anomaly_score(series), atol=1e-6)


@pytest.mark.parametrize("detector", CORRECTING)
def test_the_training_series_keeps_its_scores_and_only_it(cycles, detector):
    X = cycles()
    fitted = ad_core.restore(detector(**QUICK).fit(X).export_state())
    assert np.array_equal(fitted.anomaly_score(np.asfortranarray(X)), fitted.train_scores_)
    X[-1, -1] += 50
    assert fitted.anomaly_score(X)[-1] > fitted.train_scores_[-1] + 0.1


def test_a_short_new_series_is_scored_on_the_scale_of_a_long_one(cycles):
    fitted = RW1(window=12, epochs=60, l1_weight=0.004, random_state=0).fit(cycles(1000))
    new = cycles(1000, seed=1)
    long, short = fitted.anomaly_score(new)[12:40], fitted.anomaly_score(new[:40])[12:]
    assert short.mean() == pytest.approx(long.mean(), rel=0.4)


@pytest.mark.parametrize("detector", ALL)
@pytest.mark.parametrize(("window", "horizon", "channels"), [(1, 1, 1), (7, 5, 2), (133, 2, 210)])
def test_any_window_horizon_and_width(cycles, detector, window, horizon, channels):
    X = cycles(200, channels)
    X[180] += 20
    fitted = detector(window=window, horizon=horizon, epochs=2, random_state=0).fit(X)
    assert fitted.train_scores_.shape == (200,)
    assert np.ptp(fitted.train_scores_) > 0
    assert len(fitted.history_["loss"]) == 2


def test_a_longer_horizon_forecasts_each_step_on_its_own():
    X = np.sin(np.arange(2000) * np.pi / 3)[:, None]
    fitted = DeepAnT(window=10, horizon=6, random_state=0).fit(X)
    assert fitted.train_scores_.mean() < 0.1  # one forecast for a whole period would give 1


def test_deepant_stops_when_validation_stalls():
    X = np.random.RandomState(0).standard_normal((400, 2))
    history = DeepAnT(patience=2, random_state=0).fit(X).history_
    assert len(history["loss"]) == history["validation_loss"].argmin() + 3 < 50
    history = DeepAnT(validation_share=0, random_state=0).fit(X).history_
    assert {name: len(values) for name, values in history.items()} == {"loss": 50}


@pytest.mark.parametrize("detector", ALL)
def test_a_seed_repeats_a_run_and_leaves_global_state_alone(cycles, detector):
    def global_state():
        legacy = np.random.get_state()  # noqa: NPY002
        return (
            random.getstate(),
            (legacy[1].tolist(), legacy[2]),
            [state.tolist() for state in (torch.get_rng_state(), *torch.cuda.get_rng_state_all())],
            (torch.get_num_threads(), torch.is_grad_enabled()),
        )

    def run(seed):
        fitted = detector(**{**QUICK, "random_state": seed}).fit(cycles())
        return np.r_[fitted.train_scores_, fitted.anomaly_score(cycles(seed=1))]

    torch.set_num_threads(2)
    try:
        before = global_state()
        assert np.array_equal(run(3), run(3))
        assert not np.array_equal(run(3), run(4))
        assert global_state() == before
    finally:
        torch.set_num_threads(1)


def test_progress_counts_epochs(cycles):
    reports = []
    with ad_core.progress_to(lambda *report: reports.append(report)):
        RW(**QUICK).fit(cycles()).anomaly_score(cycles(seed=1))
        stages = ("training", "correcting")
        assert reports == [(stage, done, 5) for stage in stages for done in range(1, 6)]
        stopped_early = DeepAnT(patience=1, learning_rate=0.1, random_state=0).fit(cycles())
    assert len(stopped_early.history_["loss"]) < 50
    assert reports[-1] == ("training", 50, 50)


@pytest.mark.parametrize(
    ("detector", "to_fit", "to_score"), [(DeepAnT, 65, 51), (RW, 52, 52), (AutoCEGAR, 52, 52)]
)
def test_a_series_that_is_too_short_is_told_how_long_it_must_be(cycles, detector, to_fit, to_score):
    detector = detector(horizon=2, epochs=2, random_state=0)
    with pytest.raises(SeriesTooShortError, match=f"too short.* needs {to_fit} for window=50"):
        detector.fit(cycles(to_fit - 1))
    detector.fit(cycles(to_fit))
    with pytest.raises(SeriesTooShortError, match=f"too short.* needs {to_score} for window=50"):
        detector.anomaly_score(cycles(to_score - 1))
    assert detector.anomaly_score(cycles(to_score, seed=1)).shape == (to_score,)


@pytest.mark.parametrize("detector", ALL)
@pytest.mark.parametrize(("rate", "epochs"), [(1e3, 5), (1e30, 5), (1e3, 1)])
def test_a_diverging_loss_is_an_error(cycles, detector, rate, epochs):
    with pytest.raises(ValueError, match=r"loss diverged.* Lower learning_rate"):
        detector(learning_rate=rate, epochs=epochs, random_state=0).fit(cycles())


@pytest.mark.parametrize("detector", ALL)
def test_a_constant_series_and_values_beyond_single_precision_score_finitely(cycles, detector):
    assert np.isfinite(detector(**QUICK).fit(np.full((80, 2), 3.0)).train_scores_).all()
    new = cycles(seed=1)
    new[200, 1] = 1e90
    assert np.isfinite(detector(**QUICK).fit(cycles()).anomaly_score(new)).all()


def test_divergence_in_deepants_only_step_shows_in_validation(cycles):
    with pytest.raises(ValueError, match="loss diverged"):
        DeepAnT(learning_rate=1e3, epochs=1, random_state=0).fit(cycles(100))


@pytest.mark.parametrize("name", ["gpu", "cuda:01", "cuda:300", 0, None])
def test_a_device_that_torch_would_misread_is_refused(cycles, name):
    with pytest.raises(ValueError, match="device must be"):
        RW(device=name).fit(cycles())


def test_damaged_weights_are_refused_as_they_load(cycles):
    state = DeepAnT(**QUICK).fit(cycles()).export_state()
    state["fit"]["weights"]["conv2_bias"] = np.zeros(1)
    with pytest.raises(ValueError, match="stored weights 'conv2_bias'"):
        ad_core.restore(state)


def test_chunks_give_the_scores_of_the_whole_with_a_longer_horizon():
    run_check(DeepAnT(horizon=7, epochs=1), "chunks")

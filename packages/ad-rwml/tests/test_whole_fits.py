"""Whole fits against historical/, from the same weights and on the same batches."""

import numpy as np
import pytest
import torch

from ad_rwml import RW, RW1, AutoCEGAR, DeepAnT
from ad_rwml._engine import optimisers
from ad_rwml._engine.architecture import Architecture
from ad_rwml._engine.batches import Batches
from historical import autocegar, deepant, rw, rw1

pytestmark = pytest.mark.usefixtures("on_each_device")

SETTINGS = {"window": 14, "epochs": 4, "batch_size": 64}
PUBLISHED_OPTIMISER = rw.series_optimiser


@pytest.fixture
def same_start(monkeypatch, as_published, device):
    """Make historical/ start as a detector with `random_state=0, dropout=0` does."""

    def patch(steps, channels, batch_size=64):
        random = np.random.RandomState(0)
        architecture = Architecture(channels, 14, 1)
        weights = torch.from_numpy(architecture.initial_weights(random))
        network = as_published(architecture.to_arrays(weights))
        # Our one hidden matrix gets both halves' gradients, which to Adam is half the epsilon.
        network.hidden.weight.register_hook(lambda gradient: 2 * gradient)
        batches = Batches(steps - 14, batch_size)
        windows = torch.from_numpy(batches.windows_of(batches.deal(random)))
        starts = [row[row < batches.windows] for row in windows]
        for module in (rw, rw1):
            monkeypatch.setattr(module, "batches_of", lambda *_, **__: starts)
        for module in (deepant, rw, rw1):
            monkeypatch.setattr(module, "Network", lambda *_: network)

        # RMSprop's first step has one size for all, so RW-1's second epoch sees only 1 and -1, and
        # rounding settles the ties in its pools: historical/ then differs from itself under another
        # convolution kernel. An epsilon for each value, the same on both sides, keeps them apart.
        epsilon = torch.from_numpy(random.uniform(0, 1e-3, (steps, channels))).float()
        monkeypatch.setattr(optimisers, "_RMSPROP_EPSILON", epsilon.to(device))

        def with_epsilon(parameter):
            optimiser = PUBLISHED_OPTIMISER(parameter)
            optimiser.param_groups[0]["eps"] = epsilon
            return optimiser

        for module in (rw, rw1):
            monkeypatch.setattr(module, "series_optimiser", with_epsilon)

    return patch


@pytest.mark.parametrize(
    ("detector", "published", "options"),
    [
        (RW, rw, {}),
        (RW1, rw1, {}),
        (RW1, rw1, {"l1_weight": 0.02}),
        (RW1, rw1, {"activation": "relu"}),
        (RW1, rw1, {"activation": "sigmoid"}),
        (AutoCEGAR, autocegar, {"lam": 0}),
    ],
)
def test_the_rw_family_scores_as_published(same_start, cycles, detector, published, options):
    X = cycles(200)
    same_start(*X.shape)
    ours = detector(dropout=0, random_state=0, **SETTINGS, **options).fit(X).train_scores_
    np.testing.assert_allclose(ours, published.score(X, **SETTINGS, **options), atol=1e-4)


def test_the_published_gate_scores_as_published(same_start, cycles):
    X = cycles(200)
    same_start(*X.shape)
    options = {"lam": 1.2, "tau": 0.4, "warmup": 1, "auto_lambda": True, **SETTINGS}
    theirs = autocegar.score(X, **options)

    def gap(**changes):
        detector = AutoCEGAR(gate="published", dropout=0, random_state=0, **{**options, **changes})
        return np.abs(detector.fit(X).train_scores_ - theirs).mean()

    # Not to rounding: our percentile is the nearest rank, and theirs is interpolated.
    assert gap() < 4e-3
    assert gap(lam=0, auto_lambda=False) > 10 * gap()


def test_deepant_trains_as_published(same_start, cycles):
    # One channel, so reshaping is transposing. One batch, so the order does not matter.
    # Both parts are standardised already, so it does not matter by whose statistics.
    X = np.concatenate([deepant.standardise(cycles(steps, 1)).numpy() for steps in (160, 40)])
    same_start(160, 1)
    settings = {"window": 14, "epochs": 12, "batch_size": 256, "patience": 12}
    ours = DeepAnT(dropout=0, random_state=0, **settings).fit(X)
    theirs = deepant.score(deepant.fit(X, **settings), X, window=14)
    np.testing.assert_allclose(ours.train_scores_, theirs, atol=1e-4)


def test_a_shift_after_training_is_seen_though_the_published_form_misses_it(cycles):
    X = cycles()
    network = deepant.fit(X, epochs=1)
    np.testing.assert_allclose(deepant.score(network, X + 9), deepant.score(network, X), atol=1e-5)
    assert DeepAnT(random_state=0).fit(X).is_anomaly(X + 9).all()


def test_a_relu_on_the_gradient_freezes_the_correction(cycles):
    X = cycles(spike=300)
    Z = (X - X.mean(axis=0)) / X.std(axis=0)
    settings = {"epochs": 30, "l1_weight": 0.1, "random_state": 0}
    frozen = RW1(activation="relu", **settings).fit(X).correction_
    np.testing.assert_allclose(frozen[Z > 0], -Z[Z > 0], atol=1e-5)
    free = RW1(**settings).fit(X).correction_
    assert np.abs(free[Z > 0]).mean() < 0.3 * Z[Z > 0].mean()


def test_an_l1_weight_of_one_crushes_the_correction(cycles):
    X = cycles(spike=300)
    assert RW1(l1_weight=1, random_state=0).fit(X).train_scores_.max() < 0.15
    kept = RW1(random_state=0).fit(X).train_scores_
    assert kept.argmax() == 300
    assert kept.max() > 3

"""The shared convolutions and the hand-written backward pass, against autograd window by window."""

import numpy as np
import pytest
import torch
from hypothesis import example, given, settings
from hypothesis import strategies as st

from ad_rwml._engine.architecture import Architecture
from ad_rwml._engine.batches import Batches
from ad_rwml._engine.forecasting import Forecaster
from ad_rwml._engine.losses import BatchRMSE, MeanSquaredError, MeanWindowRMSE
from ad_rwml._engine.optimisers import Adam, RMSprop
from ad_rwml._engine.training import Trainer
from historical import autocegar, deepant, rw

PUBLISHED_LOSSES = {
    MeanSquaredError: lambda residual: residual.square().mean(),
    BatchRMSE: rw.batch_rmse,
    MeanWindowRMSE: lambda residual: autocegar.window_rmse(residual).mean(),
}


def make_trainer(architecture, Z, batch_size, loss=BatchRMSE, dropout=0.0, device="cpu"):
    """A trainer whose weights stay put, so that every step's gradient can be read."""
    random = np.random.RandomState(0)
    weights = torch.from_numpy(architecture.initial_weights(random)).to(device)
    trainer = Trainer(
        architecture,
        weights,
        len(Z),
        batch_size,
        loss,
        random,
        learn_weights=True,
        learn_series=True,
        dropout=dropout,
    )
    trainer.series.copy_(Z)
    trainer._adam.step = lambda: None
    return trainer, architecture.to_arrays(weights)


def noise(steps, channels):
    return torch.from_numpy(np.random.RandomState(1).randn(steps, channels).astype(np.float32))


def assert_close(ours, theirs):
    """Equal to 1e-5 of the largest value: gradients are small, so an absolute 1e-5 says little."""
    ours, theirs = (torch.as_tensor(x).detach().cpu().numpy() for x in (ours, theirs))
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-5 * np.abs(theirs).max())


def assert_same_epoch(trainer, forecast_of, loss, Z, check_weights=lambda: None):
    architecture, series = trainer.architecture, Z.clone().requires_grad_()
    for windows in trainer.batches.windows_of(trainer.dealt):
        real = windows < trainer.batches.windows
        inputs, targets = deepant.cut_windows(
            series, torch.from_numpy(windows[real]), architecture.window, architecture.horizon
        )
        forecast = forecast_of(inputs.transpose(1, 2)).flatten(1)
        value = PUBLISHED_LOSSES[loss](forecast - targets.flatten(1))
        value.backward()

        trainer._total_loss.zero_()
        trainer.step()
        assert_close(trainer.network.forecast.cpu()[torch.from_numpy(real)], forecast)
        assert_close(trainer._total_loss, value)
        check_weights()
    assert_close(trainer.series_gradient, series.grad)


@pytest.mark.parametrize("loss", PUBLISHED_LOSSES)
@settings(max_examples=12)
@given(
    channels=st.integers(1, 20),
    window=st.integers(10, 70),
    horizon=st.integers(1, 4),
    windows=st.integers(1, 150),
    batch_size=st.integers(20, 300),
)
@example(channels=55, window=50, horizon=1, windows=600, batch_size=256)
@example(channels=1, window=10, horizon=40, windows=3, batch_size=1)
def test_outputs_and_gradients_equal_the_window_by_window_form(
    as_published, device, loss, channels, window, horizon, windows, batch_size
):
    architecture = Architecture(channels, window, horizon)
    Z = noise(windows + window + horizon - 1, channels)
    trainer, arrays = make_trainer(architecture, Z, batch_size, loss, device=device)
    network = as_published(arrays)

    def check_weights():
        # Converting repeats the hidden layer's gradient, which ours holds summed over both halves.
        gradients = architecture.to_arrays(trainer._adam.gradient)
        gradients["hidden_weight"] /= 2
        for ours, theirs in zip(as_published(gradients).parameters(), network.parameters()):
            assert_close(ours, theirs.grad)
        network.zero_grad()

    assert_same_epoch(trainer, network, loss, Z, check_weights)


def test_ties_in_a_pool_send_the_gradient_where_torch_does(as_published):
    Z = noise(12, 1).round().repeat_interleave(10, dim=0)
    trainer, arrays = make_trainer(Architecture(1, 50, 1), Z, 32)
    assert_same_epoch(trainer, as_published(arrays), BatchRMSE, Z)


@pytest.mark.parametrize("window", range(1, 10))
def test_a_short_window_loses_its_pools_and_then_taps(window):
    Z = noise(60, 3)
    trainer, arrays = make_trainer(Architecture(3, window, 2), Z, 32)
    w = {name: torch.from_numpy(array) for name, array in arrays.items()}

    def forecast_of(x):
        for name in ("conv1", "conv2"):
            x = torch.conv1d(x, w[f"{name}_weight"].permute(2, 1, 0), w[f"{name}_bias"]).relu()
        x = (2 * x.mean(dim=2) @ w["hidden_weight"] + w["hidden_bias"]).relu()
        return x @ w["output_weight"] + w["output_bias"]

    assert_same_epoch(trainer, forecast_of, BatchRMSE, Z)


def test_dropout_drops_its_share_anew_in_each_step_and_is_differentiated(as_published):
    Z = noise(306, 2)
    trainer, arrays = make_trainer(Architecture(2, 50, 1), Z, 256, dropout=0.25)
    trainer.run_epoch(1e-3)
    earlier = trainer.network.dropout_mask.clone()
    trainer.run_epoch(1e-3)
    mask = trainer.network.dropout_mask
    assert mask.unique().tolist() == pytest.approx([0, 4 / 3])
    assert (mask == 0).float().mean().item() == pytest.approx(0.25, abs=0.02)
    assert (mask == earlier).float().mean().item() == pytest.approx(0.25**2 + 0.75**2, abs=0.02)

    network, series = as_published(arrays), Z.clone().requires_grad_()
    network.dropout.forward = lambda x: x * mask
    rw.batch_rmse(rw.residuals(network, series, trainer.batch.windows, 50)).backward()
    assert_close(trainer.series_gradient, series.grad)


@pytest.mark.parametrize(("steps", "horizon"), [(51, 1), (52, 3), (2400, 1), (2400, 3)])
def test_forecast_errors_equal_the_window_by_window_form(as_published, device, steps, horizon):
    architecture, Z = Architecture(2, 50, horizon), noise(steps, 2)
    weights = torch.from_numpy(architecture.initial_weights(np.random.RandomState(0)))
    network = as_published(architecture.to_arrays(weights))
    forecasts = network(Z[:-1].unfold(0, 50, 1)).view(-1, horizon, 2).detach().numpy()
    expected = [
        np.mean(
            [(Z[50 + t].numpy() - forecasts[t - k, k]) ** 2 for k in range(min(t + 1, horizon))], 0
        )
        for t in range(steps - 50)
    ]
    errors = Forecaster(architecture, weights.to(device), Z.numpy()).squared_errors()
    assert_close(errors, np.array(expected))


@given(windows=st.integers(1, 3000), batch_size=st.integers(1, 600))
def test_an_epoch_takes_each_window_once_and_no_more_steps_than_published(windows, batch_size):
    batches = Batches(windows, batch_size)
    dealt = batches.deal(np.random.RandomState(0))
    by_batch, shares = batches.windows_of(dealt), batches.shares(dealt)
    assert sorted(by_batch.ravel()) == list(range(batches.slots))
    assert np.flatnonzero(shares).tolist() == list(range(windows))
    np.testing.assert_allclose(shares[by_batch].sum(axis=1), 1, rtol=1e-5)
    assert np.ptp((by_batch < windows).sum(axis=1)) < 2 * batches.length
    assert batches.count <= np.ceil(windows / batch_size)


@pytest.mark.parametrize("batch_size", [128, 256])
def test_the_published_batch_sizes_take_the_published_number_of_steps(batch_size):
    for windows in range(1, 1100):
        assert Batches(windows, batch_size).count == np.ceil(windows / batch_size)


def test_the_optimisers_equal_torch():
    gradients = noise(30, 50) * torch.logspace(-6, 1, 50)
    ours, theirs = torch.zeros(2, 50), [torch.zeros(50, requires_grad=True) for _ in range(2)]
    adam, rmsprop = Adam(ours[0]), RMSprop(ours[1], 0.1)
    references = torch.optim.Adam(theirs[:1], lr=0.01), torch.optim.RMSprop(theirs[1:], lr=0.1)
    schedule = np.concatenate([adam.schedule(10, 0.01), adam.schedule(20, 0.01)])
    for gradient, coefficients in zip(gradients, schedule):
        adam.gradient.copy_(gradient)
        adam.coefficients.copy_(torch.from_numpy(coefficients))
        adam.step()
        rmsprop.step(gradient)
        for values, reference in zip(theirs, references):
            values.grad = gradient.clone()
            reference.step()
    assert_close(ours[0], theirs[0])
    assert_close(ours[1], theirs[1])


def test_first_weights_are_spread_as_torch_spreads_them():
    architecture = Architecture(30, 50, 1)
    flat = torch.from_numpy(architecture.initial_weights(np.random.RandomState(0)))
    ours = architecture.to_arrays(flat)
    torch.manual_seed(0)
    theirs = {name: p.detach() for name, p in deepant.Network(30).named_parameters()}
    theirs["hidden.weight"] = theirs["hidden.weight"].view(40, 2, 40).mean(dim=1)
    for name, values in theirs.items():
        tolerance = 0.3 if "bias" in name else 0.06
        assert ours[name.replace(".", "_")].std() == pytest.approx(values.std().item(), tolerance)

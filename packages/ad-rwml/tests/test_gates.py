"""AutoCEGAR's gates and controllers."""

import numpy as np
import pytest
import torch
from scipy.special import expit

from ad_rwml import RW1, AutoCEGAR
from ad_rwml._engine.architecture import Architecture
from ad_rwml._engine.losses import MeanWindowRMSE
from ad_rwml._engine.training import Trainer
from ad_rwml._gating import controllers, gates
from historical import autocegar

pytestmark = pytest.mark.usefixtures("on_each_device")

QUICK = {"window": 12, "epochs": 15, "batch_size": 64, "random_state": 0}


class Ungated(RW1):
    _loss = MeanWindowRMSE


def feed(make_gate, errors_by_epoch, device):
    """Run a gate over given errors; yield each batch's real windows, errors and gate."""
    random, architecture = np.random.RandomState(0), Architecture(1, 10, 1)
    count = errors_by_epoch.shape[1]
    weights = torch.from_numpy(architecture.initial_weights(random)).to(device)
    options = {"learn_weights": False, "learn_series": False, "dropout": 0}
    trainer = Trainer(architecture, weights, count + 10, 256, MeanWindowRMSE, random, **options)
    gate = make_gate(trainer)
    for errors in errors_by_epoch.astype(np.float32):
        padded = np.full(trainer.batches.slots, 1e6, np.float32)  # padding must count for nothing
        padded[:count] = errors
        gate.begin_epoch()
        for number, windows in enumerate(trainer.batches.windows_of(trainer.dealt)):
            trainer._cursor.fill_(number)
            trainer._load_batch()
            real = windows < count
            values = gate.values(torch.from_numpy(padded[windows]).to(device)).cpu().numpy()
            yield windows[real], errors[windows[real]], values[real]
        gate.end_epoch(errors, True)


def drifting_errors(epochs, windows):
    errors = np.random.RandomState(0).uniform(size=(epochs, windows))
    return errors * np.linspace(2, 0.3, epochs)[:, None]


@pytest.mark.parametrize("windows", [300, 2100, 5300])
def test_the_published_gate_equals_the_published_one(device, windows):
    theirs = autocegar.GatedLoss(k=7, tau=0.6)
    errors = drifting_errors(6, windows)
    for _, r, ours in feed(lambda trainer: gates.PublishedGate(trainer, 7, 0.6), errors, device):
        np.testing.assert_allclose(ours, theirs.gate(torch.from_numpy(r)[:, None]), rtol=0.02)


def test_the_per_step_gate_keeps_a_running_mean_for_each_step(device):
    level, seen = np.full(300, np.nan), []
    errors = drifting_errors(5, 300)
    batches = feed(lambda trainer: gates.PerStepGate(trainer, 7, 0.6, None), errors, device)
    for windows, r, ours in batches:
        level[windows] = np.where(np.isnan(level[windows]), r, 0.9 * level[windows] + 0.1 * r)
        seen.extend(r)
        wrongness = np.minimum(r / np.percentile(seen, 95), 1)
        np.testing.assert_allclose(ours, wrongness * expit(7 * (0.6 - level[windows])), rtol=0.02)


def test_the_persistence_gate_follows_its_formula_an_epoch_behind(device):
    def formula(e):
        cut = np.percentile(e, 80)
        share = np.array([np.mean(e[max(t - 5, 0) : t + 6] > cut) for t in range(len(e))])
        return expit(5 * (e - cut) / e.std()) * expit(5 * (share - 0.5))

    errors = drifting_errors(3, 200)
    expected = [np.zeros(200), formula(errors[0])]
    expected.append(0.9 * expected[1] + 0.1 * formula(errors[1]))
    for (windows, _, ours), wanted in zip(feed(gates.PersistenceGate, errors, device), expected):
        np.testing.assert_allclose(ours, wanted[windows], atol=1e-5)


@pytest.mark.parametrize("gate", ["per-step", "published", "persistence"])
def test_with_lambda_zero_or_in_warm_up_it_equals_its_ungated_loss(cycles, gate):
    X = cycles(200)
    ungated = Ungated(**QUICK).fit(X).train_scores_
    for off in ({"lam": 0}, {"warmup": 15}):
        assert np.array_equal(AutoCEGAR(gate=gate, **off, **QUICK).fit(X).train_scores_, ungated)
    assert np.abs(AutoCEGAR(gate=gate, **QUICK).fit(X).train_scores_ - ungated).max() > 0.01


@pytest.mark.parametrize(
    ("options", "first"),
    [({}, 0), ({"warmup": 4}, 4), ({"gate": "persistence"}, 10)],
)
def test_the_gate_opens_after_the_warm_up(cycles, options, first):
    detector = AutoCEGAR(horizon=3, **options, **QUICK).fit(cycles(200))
    assert np.flatnonzero(detector.history_["gate"]).tolist() == list(range(first, 15))
    assert np.flatnonzero(detector.gate_).tolist() == list(range(12, 198))
    assert detector.gate_.max() <= 1


def test_a_users_gate_sees_each_real_window_once_and_scales_its_gradient(cycles):
    X, calls = cycles(203), []

    def late_steps(residual, steps):
        calls.append(steps)
        assert residual.shape == (len(steps), 2)
        return 5.0 * (steps >= 100)  # clamped to 1

    detector = AutoCEGAR(gate=late_steps, **{**QUICK, "epochs": 1}).fit(X)
    assert sorted(torch.cat(calls).tolist()) == list(range(12, 203))
    assert detector.gate_.tolist() == [0] * 100 + [1] * 103

    class DoubledLate(MeanWindowRMSE):
        def evaluate(self):
            value = super().evaluate()
            self._batch.gradient.mul_(1 + (self._batch.windows[:, None] + 12 >= 100))
            return value

    by_hand = Ungated(**QUICK)
    by_hand._loss = DoubledLate
    gated = AutoCEGAR(gate=late_steps, **QUICK)
    assert np.array_equal(gated.fit(X).train_scores_, by_hand.fit(X).train_scores_)


@pytest.mark.parametrize(
    ("gate", "message"),
    [
        (lambda residual, steps: residual, r"gate must return .* not shape \(\d+, 2\)"),
        (lambda residual, steps: 0.5, "gate must return .*float"),
        (lambda residual, steps: steps * np.nan, "gate returned NaN"),
    ],
)
@pytest.mark.parametrize("warmup", [0, 3])
def test_a_faulty_gate_is_named(cycles, gate, message, warmup):
    with pytest.raises(ValueError, match=message):
        AutoCEGAR(gate=gate, warmup=warmup, **QUICK).fit(cycles(200))


@pytest.mark.parametrize(("open_share", "end"), [(0.05, 1.5), (0.9, 0.995**60)])
def test_auto_lambda_rises_to_its_cap_or_decays_as_published(open_share, end):
    ours, theirs, lam = controllers.LambdaController(), autocegar.GatedLoss(), 1.0
    random = np.random.RandomState(0)
    for _ in range(60):
        values = random.uniform(0.5, 1, 500) * (random.uniform(size=500) < open_share)
        lam = ours.next_lambda(lam, values)
        theirs.update_lambda(values)
        assert lam == pytest.approx(theirs.lam)
    assert lam == pytest.approx(end, abs=0.01)


def test_auto_tau_aims_at_the_share_of_confidences_below_the_valley():
    confidences, errors = np.repeat([0.2, 0.9], [300, 700]), np.linspace(0, 10, 1000)
    controller = controllers.TauController()
    assert controller.next_tau(0.5, errors, confidences) == pytest.approx(4.8)
    for _ in range(99):
        tau = controller.next_tau(0.5, errors, confidences)
    assert tau == pytest.approx(3, abs=0.01)
    assert autocegar.quantile_target(confidences) == pytest.approx(0.91)  # the published fault


def test_empty_bins_beside_one_mode_are_no_valley():
    confidences = np.full(100, 0.9)
    assert controllers.TauController().next_tau(0.7, np.arange(100), confidences) == 0.7
    assert autocegar.quantile_target(confidences) is not None  # the published fault


def test_a_shallow_dip_or_one_at_the_edge_is_no_valley():
    assert controllers.find_valley(np.repeat([0.41, 0.55], 100)) is None
    assert controllers.find_valley(np.repeat([0.41, 0.71], 100)) == pytest.approx(0.56, abs=0.011)
    assert controllers.find_valley(np.repeat([0.0, 0.19], [100, 250])) is None


def test_the_controllers_act_in_a_fit_and_only_when_asked(cycles):
    X = cycles(400) * np.where(np.arange(400) < 200, 0.05, 1)[:, None]  # easy steps, then hard ones
    settings = {**QUICK, "epochs": 30, "l1_weight": 0.1, "warmup": 2}
    fixed = AutoCEGAR(**settings).fit(X).history_
    assert set(fixed["lam"]) == {1.0}
    assert set(fixed["tau"]) == {0.5}
    moving = AutoCEGAR(auto_lambda=True, auto_tau=True, **settings).fit(X).history_
    for name in ("lam", "tau"):
        assert np.array_equal(moving[name][:3], fixed[name][:3])
        assert moving[name][-1] != fixed[name][-1]


def test_auto_tau_is_refused_for_a_gate_that_it_cannot_steer(cycles):
    with pytest.raises(ValueError, match=r"auto_tau .* needs gate='per-step'"):
        AutoCEGAR(gate="published", auto_tau=True).fit(cycles())

"""The choice of device, and the CUDA path as far as it can be tried without a GPU."""

import contextlib
import itertools
from unittest import mock

import numpy as np
import pytest
import torch
from scipy.stats import spearmanr

import ad_core
from ad_rwml import RW1, AutoCEGAR, DeepAnT
from ad_rwml._engine import devices, graphs, training

QUICK = {"window": 12, "epochs": 4, "batch_size": 64, "random_state": 0}
WAITS_FOR_THE_DEVICE = {"item", "tolist", "numpy", "cpu", "nonzero", "__bool__", "__float__"}
# From the documentation of torch.use_deterministic_algorithms, in one version or another.
NOT_DETERMINISTIC_ON_CUDA = {"bincount", "cumsum", "histc", "kthvalue", "median", "put"}


class FakeGraph:
    """A CUDA graph's rules on a CPU.

    Capture changes no tensor and may read none. Replay repeats the captured calls, with the
    captured numbers and on the captured memory, and runs no other Python.
    """

    replays = 0

    def __init__(self):
        self.calls = []

    def capture(self, function, args, kwargs):
        name = function.__name__
        assert name not in WAITS_FOR_THE_DEVICE, f"{name} inside a step"
        if "out" in kwargs or (name.endswith("_") and not name.endswith("__")):
            self.calls.append((function, args, kwargs, ()))
            return kwargs.get("out", args[0])
        result = function(*args, **kwargs)
        self.calls.append((function, args, kwargs, result))
        return result

    def replay(self):
        FakeGraph.replays += 1
        for function, args, kwargs, captured in self.calls:
            result = function(*args, **kwargs)
            if isinstance(captured, torch.Tensor):
                captured, result = [captured], [result]
            for memory, value in zip(captured, result if captured else ()):
                memory.copy_(value)


@contextlib.contextmanager
def fake_capture(graph, **options):
    class Capture(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            return graph.capture(function, args, kwargs or {})

    old_torch = torch.__version__.startswith("1.12")
    with torch.overrides.push_torch_function_mode(Capture) if old_torch else Capture():
        yield


@pytest.fixture
def use_fake_graphs(monkeypatch):
    def switch_on():
        for name in ("current_stream", "current_device"):
            monkeypatch.setattr(torch.cuda, name, mock.MagicMock())
        monkeypatch.setattr(torch.cuda, "stream", contextlib.nullcontext)
        monkeypatch.setattr(torch.cuda, "CUDAGraph", FakeGraph)
        monkeypatch.setattr(torch.cuda, "graph", fake_capture)
        monkeypatch.setattr(graphs, "_capture_stream", mock.MagicMock())
        monkeypatch.setattr(graphs, "_CAN_CAPTURE", True)
        monkeypatch.setattr(FakeGraph, "replays", 0)
        cuda = torch.device("cuda")
        monkeypatch.setattr(
            training, "Repeater", lambda _, replayable: graphs.Repeater(cuda, replayable)
        )

    return switch_on


def test_replaying_one_captured_step_gives_the_same_fit(use_fake_graphs, cycles, variant):
    def run():
        fitted = variant(device="cpu", **QUICK).fit(cycles(200))
        return np.r_[fitted.train_scores_, fitted.anomaly_score(cycles(100, seed=1))]

    plain = run()
    use_fake_graphs()
    assert np.array_equal(run(), plain)
    assert FakeGraph.replays >= 4 * 3 - 1


def fit_scores(detector, cycles):
    return detector(device="cpu", **QUICK).fit(cycles(200)).train_scores_


@pytest.mark.parametrize("fails_in", ["begin", "end"])
def test_a_failed_capture_falls_back_to_plain_steps_on_the_users_stream(
    use_fake_graphs, monkeypatch, cycles, fails_in
):
    current = ["the user's"]

    @contextlib.contextmanager
    def on_stream(stream):
        before, current[0] = current[0], stream
        try:
            yield
        finally:
            current[0] = before

    @contextlib.contextmanager
    def failing_capture(graph, stream, **options):
        current[0] = stream  # as in torch, which does not put it back after an error
        if fails_in == "end":
            with fake_capture(graph):
                yield
        raise RuntimeError("operation not permitted when stream is capturing\nand advice")

    plain = fit_scores(RW1, cycles)
    use_fake_graphs()
    monkeypatch.setattr(torch.cuda, "stream", on_stream)
    monkeypatch.setattr(torch.cuda, "graph", failing_capture)
    with pytest.warns(RuntimeWarning, match=r"without a CUDA graph.*is capturing\)") as warned:
        assert np.array_equal(fit_scores(RW1, cycles), plain)
    assert (len(warned), FakeGraph.replays, current) == (1, 0, ["the user's"])


def test_steps_go_on_while_another_threads_capture_makes_replays_raise(
    use_fake_graphs, monkeypatch, cycles
):
    replay, attempts = FakeGraph.replay, itertools.count()

    def replay_unless_capturing(graph):
        if next(attempts) in (3, 4):
            raise RuntimeError("Offset increment outside graph capture encountered unexpectedly.")
        replay(graph)

    plain = fit_scores(RW1, cycles)
    use_fake_graphs()
    monkeypatch.setattr(FakeGraph, "replay", replay_unless_capturing)
    assert np.array_equal(fit_scores(RW1, cycles), plain)
    assert FakeGraph.replays == 3 + 3  # until the refusal, and the whole of the last epoch


def test_no_step_uses_what_cuda_refuses_in_deterministic_mode(
    use_fake_graphs, monkeypatch, cycles, variant
):
    used, capture = set(), FakeGraph.capture

    def note(graph, function, args, kwargs):
        used.add(function.__name__.rstrip("_"))
        return capture(graph, function, args, kwargs)

    use_fake_graphs()
    monkeypatch.setattr(FakeGraph, "capture", note)
    fit_scores(variant, cycles)
    assert "index_select" in used
    assert not used & NOT_DETERMINISTIC_ON_CUDA


def test_a_users_gate_is_called_in_every_step_and_never_replayed(use_fake_graphs, cycles):
    use_fake_graphs()
    gate = mock.Mock(side_effect=lambda residual, steps: steps > 50)
    AutoCEGAR(gate=gate, device="cpu", **QUICK).fit(cycles(200))
    assert (gate.call_count, FakeGraph.replays) == (4 * 3, 0)


def test_a_fit_on_each_device_repeats_and_is_within_seed_noise_of_the_cpu(cycles, device, variant):
    def scores(**changes):
        return variant(**{**QUICK, **changes}).fit(cycles(200)).train_scores_

    here, cpu = scores(device=device), scores(device="cpu")
    assert np.array_equal(scores(device=device), here)
    assert spearmanr(here, cpu)[0] >= spearmanr(scores(device="cpu", random_state=1), cpu)[0]


@pytest.mark.parametrize("detector", [DeepAnT, RW1])
def test_a_model_fitted_on_a_gpu_loads_and_scores_without_one(monkeypatch, cycles, detector):
    fitted, new = detector(device="cpu", **QUICK).fit(cycles(200)), cycles(100, seed=1)
    state = fitted.export_state()
    assert all(type(array) is np.ndarray for array in state["fit"]["weights"].values())
    state["params"]["device"] = "cuda:1"
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 0)
    restored = ad_core.restore(state)
    assert np.array_equal(restored.anomaly_score(new), fitted.anomaly_score(new))
    with pytest.raises(ValueError, match="device is 'cuda:1', but torch sees no such GPU"):
        restored.fit(new)


@pytest.fixture
def two_gpus(monkeypatch):
    """Return the call with which a GPU is tried."""
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch, "ones", mock.Mock())
    return torch.ones


@pytest.mark.parametrize(
    ("windows", "expected"),
    [(10**4, ["cpu", "cpu", "cuda:1", "cpu"]), (10**7, ["cuda", "cpu", "cuda:1", "cuda"])],
)
def test_auto_takes_a_gpu_for_a_large_job(two_gpus, windows, expected):
    names = "auto", "cpu", "cuda:1", "cuda:2"
    assert [str(devices.choose(name, windows, 9)) for name in names] == expected


def test_a_small_job_does_not_start_cuda(two_gpus, cycles):
    RW1(**QUICK).fit(cycles()).anomaly_score(cycles(seed=1))
    assert not two_gpus.called


def test_a_gpu_that_cannot_be_used_is_passed_over_or_named(two_gpus, cycles):
    two_gpus.side_effect = RuntimeError("out of memory\nand advice on debugging")
    assert devices.choose("auto", 10**7, 9).type == "cpu"
    with pytest.raises(ValueError, match=r"torch cannot use it \(out of memory\): use 'auto'"):
        RW1(device="cuda").fit(cycles())

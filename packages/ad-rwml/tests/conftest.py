from functools import partial

import numpy as np
import pytest
import torch
from hypothesis import settings

from ad_rwml import RW, RW1, AutoCEGAR, DeepAnT
from ad_rwml._engine import devices
from historical import deepant

HAS_GPU = torch.cuda.is_available()
collect_ignore = [] if HAS_GPU else ["test_cuda.py"]

VARIANTS = {
    "deepant": partial(DeepAnT, horizon=2),
    "rw": RW,
    "rw1": RW1,
    "published": partial(AutoCEGAR, gate="published", warmup=1, auto_lambda=True),
    "per-step": partial(AutoCEGAR, gate="per-step", auto_tau=True, tau=0.1, sharpness=50),
    "persistence": partial(AutoCEGAR, gate="persistence", warmup=2),
}

settings.register_profile("rwml", derandomize=True, deadline=None, database=None)
settings.load_profile("rwml")


def pytest_terminal_summary(terminalreporter):
    if not HAS_GPU:
        terminalreporter.write_line(
            "ad-rwml: torch sees no GPU, so test_cuda.py and all other CUDA cases did not run.",
            yellow=True,
        )


@pytest.fixture(scope="session", autouse=True)
def one_thread():
    """The tests' tensors are tiny, and threads would only wait for each other."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(before)


@pytest.fixture(scope="session", params=["cpu", "cuda"] if HAS_GPU else ["cpu"])
def device(request):
    """Each device that this machine has."""
    return request.param


@pytest.fixture
def on_each_device(monkeypatch, device):
    """Have every detector run on that device, which "auto" would not for so little work."""
    monkeypatch.setattr(devices, "choose", lambda *_: torch.device(device))


@pytest.fixture(params=VARIANTS)
def variant(request):
    """Make each detector, and between them every gate and controller."""
    return VARIANTS[request.param]


@pytest.fixture(scope="session")
def cycles():
    """Return noisy sine waves, with a spike in channel 0 at step `spike` if that is given."""

    def make(steps=400, channels=2, seed=0, spike=None):
        noise = np.random.RandomState(seed).standard_normal((steps, channels))
        X = np.sin(np.arange(steps)[:, None] / (4 + np.arange(channels))) + 0.1 * noise
        if spike is not None:
            X[spike, 0] += 8
        return X

    return make


@pytest.fixture(scope="session")
def as_published():
    """Return historical/'s network, without dropout, holding a detector's `weights_`."""

    def convert(arrays):
        ours = {name: torch.from_numpy(array) for name, array in arrays.items()}
        network = deepant.Network(ours["conv1_weight"].shape[1])
        outputs = len(ours["output_bias"])  # a forecast for each step of the horizon, in one row
        network.output = torch.nn.Linear(40, outputs)
        network.dropout.p = 0
        network.load_state_dict(
            {
                "conv1.weight": ours["conv1_weight"].permute(2, 1, 0),
                "conv2.weight": ours["conv2_weight"].permute(2, 1, 0),
                "hidden.weight": ours["hidden_weight"].t().repeat(1, 2),
                "output.weight": ours["output_weight"].t(),
                **{f"{n}.bias": ours[f"{n}_bias"] for n in ("conv1", "conv2", "hidden", "output")},
            }
        )
        return network

    return convert

"""Which device does a piece of work."""

from __future__ import annotations

import re
from contextlib import ExitStack, contextmanager
from typing import Iterator

import torch

# A window costs a CPU about as much as this many further channels do.
_FIXED_CHANNELS = 110
# In windows times channels: about a second of training on a CPU. Starting CUDA is assumed, not
# measured, to take as long; the first fits of the rwml-gpu study show where the two cross.
_WORK_FOR_A_GPU = 5e7


def check_name(name: object) -> None:
    if not isinstance(name, str) or not re.fullmatch(r"auto|cpu|cuda(:(0|[1-9][0-9]?))?", name):
        raise ValueError(f"device must be 'auto', 'cpu', 'cuda' or 'cuda:N', not {name!r}")


def obstacle(name: str) -> str | None:
    """Say why the named device cannot be used, if it cannot."""
    if name in ("auto", "cpu"):
        return None
    if (torch.device(name).index or 0) >= torch.cuda.device_count():
        return "torch sees no such GPU"
    try:
        torch.ones(1, device=name)
    except RuntimeError as error:  # a forked process, a full card, a driver that is too old
        return f"torch cannot use it ({str(error).splitlines()[0]})"
    return None


def choose(name: str, windows: int, channels: int) -> torch.device:
    """Return the named device for a job of that many windows, counted over all epochs.

    For "auto", or a GPU that cannot be used, the job's size decides. Whether CUDA has started
    already does not, or a seed's result would depend on what ran before.
    """
    if name == "auto" or obstacle(name):
        is_large = windows * (channels + _FIXED_CHANNELS) >= _WORK_FOR_A_GPU
        name = "cuda" if is_large and not obstacle("cuda") else "cpu"
    return torch.device(name)


@contextmanager
def running_on(device: torch.device, threads: int) -> Iterator[torch.device]:
    """Set torch up for the engine, and leave it as it was found."""
    with ExitStack() as stack:
        stack.enter_context(torch.inference_mode())
        if device.type == "cuda":
            stack.enter_context(torch.cuda.device(device))
        if threads != torch.get_num_threads():
            stack.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(threads)
        yield device

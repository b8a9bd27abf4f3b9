"""Forecast errors over a whole series, in bounded memory."""

from __future__ import annotations

import numpy as np
import torch

from .architecture import Architecture
from .batches import ceil_divide
from .layers import Signal
from .network import StretchNetwork

_STRETCH_LENGTH = 256
# A block should stay in a CPU's cache, and should fill a GPU.
_MOST_STRETCHES = {"cpu": 8, "cuda": 256}


def squared_errors(architecture: Architecture, weights: torch.Tensor, Z: np.ndarray) -> np.ndarray:
    """Return the squared error per channel of each step that has a whole window before it.

    With a horizon above 1 a step is forecast from several windows, and their errors are averaged.
    """
    window, horizon, channels = architecture.window, architecture.horizon, architecture.channels
    windows = len(Z) - window
    length = min(_STRETCH_LENGTH, windows)
    stretches = min(_MOST_STRETCHES[weights.device.type], ceil_divide(windows, length))
    rows = (np.arange(length + window - 1)[:, None] + length * np.arange(stretches)).ravel()
    steps = weights.new_zeros(len(rows), channels)
    network = StretchNetwork(
        architecture, Signal(weights, None), Signal(steps, None), length, stretches
    )
    by_stretch = network.forecast.view(length, stretches, horizon, channels).transpose(0, 1)

    targets = Z[window:]
    errors = np.zeros(targets.shape)
    for start in range(0, windows, length * stretches):
        steps.copy_(torch.from_numpy(Z.take(rows + start, axis=0, mode="clip")))
        network.forward()
        forecast = by_stretch.reshape(-1, horizon, channels).cpu().numpy()
        for ahead in range(horizon):
            span = slice(start + ahead, start + ahead + len(forecast))
            actual = targets[span]
            errors[span] += np.square(actual - forecast[: len(actual), ahead])
    if horizon > 1:
        errors /= np.minimum(np.arange(1, windows + 1), horizon)[:, None]
    return errors

"""Forecast errors over a whole series, a block of windows at a time."""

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


class Forecaster:
    """Forecasts one series from `weights`, as they are at each call."""

    def __init__(self, architecture: Architecture, weights: torch.Tensor, Z: np.ndarray) -> None:
        window, horizon, channels = architecture.window, architecture.horizon, architecture.channels
        self._series = torch.from_numpy(Z).to(weights.device)
        self._targets = self._series[window:]
        length = min(_STRETCH_LENGTH, len(self._targets))
        needed = ceil_divide(len(self._targets), length)
        stretches = min(_MOST_STRETCHES[weights.device.type], needed)
        rows = np.arange(length + window - 1)[:, None] + length * np.arange(stretches)
        self._rows = torch.from_numpy(rows.ravel()).to(weights.device)
        self._steps = weights.new_zeros(rows.size, channels)
        self._network = StretchNetwork(
            architecture, Signal(weights, None), Signal(self._steps, None), length, stretches
        )
        by_time = self._network.forecast.view(length, stretches, horizon, channels)
        self._by_stretch = by_time.transpose(0, 1)

    def squared_errors(self) -> np.ndarray:
        """Return the squared error per channel of each step that has a whole window before it.

        With a horizon above 1 a step is forecast from several windows, whose errors are averaged.
        """
        stretches, length, horizon, channels = self._by_stretch.shape
        totals = torch.zeros_like(self._targets, dtype=torch.float64)
        for start in range(0, len(totals), length * stretches):
            rows = (self._rows + start).clamp_max_(len(self._series) - 1)
            torch.index_select(self._series, 0, rows, out=self._steps)
            self._network.forward()
            forecast = self._by_stretch.reshape(-1, horizon, channels)
            for ahead in range(horizon):
                span = slice(start + ahead, start + ahead + len(forecast))
                actual = self._targets[span]
                totals[span].add_((actual - forecast[: len(actual), ahead]).square_())
        errors: np.ndarray = totals.cpu().numpy()
        if horizon > 1:
            errors /= np.minimum(np.arange(1, len(errors) + 1), horizon)[:, None]
        return errors

"""The forecaster, run once over a stretch of windows in place of once for each of them."""

from __future__ import annotations

import torch

from .architecture import Architecture
from .layers import Convolution, DoubledMean, RectifiedDropout, RectifiedPool, Signal


class StretchNetwork:
    """Forecasts from `stretches` runs of `length` consecutive windows each.

    Neighbouring windows repeat almost all of each other's convolutions. Here the pools have a
    stride of 1 and the second convolution and pool are dilated to match, so each position is
    computed once, and each window picks the positions it would have computed alone.

    `steps` holds the stretches, one row per (time, stretch). `forecast` has one row per
    (window, stretch).
    """

    def __init__(
        self,
        architecture: Architecture,
        weights: Signal,
        steps: Signal,
        length: int,
        stretches: int,
    ) -> None:
        pool, count = architecture.pool, architecture.pooled_positions
        values = architecture.layers(weights.value)
        gradients = {} if weights.gradient is None else architecture.layers(weights.gradient)

        def convolve(source: Signal, name: str, dilation: int = 0) -> Convolution:
            weight, bias = map(Signal, values[name], gradients.get(name, (None, None)))
            return Convolution(source, weight, bias, dilation * stretches)

        receptive_field = (architecture.taps + pool - 2) * (1 + pool) + 1
        read = slice((length - 1 + pool**2 * (count - 1) + receptive_field) * stretches)
        inputs = Signal(steps.value[read], None if steps.gradient is None else steps.gradient[read])
        conv1 = convolve(inputs, "conv1", 1)
        pool1 = RectifiedPool(conv1, (pool - 1) * stretches)
        conv2 = convolve(pool1.output, "conv2", pool)
        pool2 = RectifiedPool(conv2, (pool - 1) * pool * stretches)
        mean = DoubledMean(pool2, length, stretches, count, stride=pool**2)
        hidden = convolve(mean.output, "hidden")
        dropout = RectifiedDropout(hidden)
        output = convolve(dropout.output, "output")

        self._layers = [conv1, pool1, conv2, pool2, mean, hidden, dropout, output]
        self._unread = None if steps.gradient is None else steps.gradient[read.stop :]
        self.dropout_mask: torch.Tensor = dropout.keep
        self.forecast: torch.Tensor = output.value
        self.forecast_gradient: torch.Tensor = output.gradient

    def forward(self) -> None:
        for layer in self._layers:
            layer.forward()

    def backward(self) -> None:
        """Overwrite the gradients of the weights and the steps, from `forecast_gradient`."""
        if self._unread is not None:
            self._unread.zero_()
        for layer in reversed(self._layers):
            layer.backward()

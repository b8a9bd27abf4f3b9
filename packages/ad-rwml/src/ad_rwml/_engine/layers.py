"""Layers with a hand-written backward pass, over buffers that are allocated once.

Activations are matrices with one row per (time, stretch), time first. A shift in time is then an
offset of whole rows, so a convolution is one matrix product per tap, on contiguous views.
Every view is made here, once: making one costs as much as the arithmetic on it.
"""

from __future__ import annotations

from math import gcd
from typing import NamedTuple

import torch


class Signal(NamedTuple):
    """A tensor and the loss's gradient for it; no gradient is computed where that is None."""

    value: torch.Tensor
    gradient: torch.Tensor | None


class Layer:
    """Reads the signal it was built on, and fills `value`; `backward` reads `gradient`."""

    def __init__(self, like: torch.Tensor, rows: int, width: int) -> None:
        self.value = like.new_zeros(rows, width)
        self.gradient = like.new_zeros(rows, width)
        self.output = Signal(self.value, self.gradient)

    def forward(self) -> None:
        raise NotImplementedError

    def backward(self) -> None:
        raise NotImplementedError


class Convolution(Layer):
    """A convolution whose taps lie `spacing` rows apart. With one tap, a linear layer."""

    def __init__(self, source: Signal, weight: Signal, bias: Signal, spacing: int = 0) -> None:
        shape = (-1, *weight.value.shape[-2:])
        kernels = weight.value.view(shape).unbind()
        rows = len(source.value) - spacing * (len(kernels) - 1)
        super().__init__(source.value, rows, len(bias.value))
        taps = [slice(k * spacing, k * spacing + rows) for k in range(len(kernels))]

        self._bias = bias
        self._first, *self._later = [(source.value[t], k) for t, k in zip(taps, kernels)]
        self._to_weight = []
        if weight.gradient is not None:
            gradients = weight.gradient.view(shape)
            self._to_weight = [(source.value[t].t(), g) for t, g in zip(taps, gradients)]
        self._to_source = []
        self._source_tail = None
        if source.gradient is not None:
            self._to_source = [(source.gradient[t], k.t()) for t, k in zip(taps, kernels)]
            if len(kernels) > 1:
                self._source_tail = source.gradient[rows:]

    def forward(self) -> None:
        torch.addmm(self._bias.value, *self._first, out=self.value)
        for inputs, kernel in self._later:
            self.value.addmm_(inputs, kernel)

    def backward(self) -> None:
        for inputs, out in self._to_weight:
            torch.mm(inputs, self.gradient, out=out)
        if self._bias.gradient is not None:
            torch.sum(self.gradient, 0, out=self._bias.gradient)
        if self._source_tail is not None:
            self._source_tail.zero_()
        for tap, (out, kernel) in enumerate(self._to_source):
            out.addmm_(self.gradient, kernel, beta=min(tap, 1))  # the first tap overwrites


class RectifiedPool(Layer):
    """ReLU, and the larger of two values `spacing` rows apart, at every position."""

    def __init__(self, source: Layer, spacing: int) -> None:
        rows, width = len(source.value) - spacing, source.value.shape[1]
        super().__init__(source.value, rows, width)
        self._earlier, self._later = source.value[:rows], source.value[spacing:]
        self._to_earlier, self._to_later = source.gradient[:rows], source.gradient[spacing:]
        self._source_tail = source.gradient[rows:]
        self._mask = torch.empty_like(self.value)

    def forward(self) -> None:
        torch.maximum(self._earlier, self._later, out=self.value).relu_()

    def backward(self) -> None:
        self.gradient.mul_(torch.sign(self.value, out=self._mask))
        # A tie goes to the earlier value, as in torch's max_pool1d.
        torch.ge(self._earlier, self._later, out=self._mask)
        torch.mul(self.gradient, self._mask, out=self._to_earlier)
        self._source_tail.zero_()
        self._to_later.add_(self.gradient.sub_(self._to_earlier))


class DoubledMean(Layer):
    """For each window, twice the mean of `count` positions `stride` apart: a banded product."""

    def __init__(self, source: Layer, length: int, stretches: int, count: int, stride: int) -> None:
        super().__init__(source.value, length * stretches, source.value.shape[1])
        # Windows that start less than a stride apart use the same band, so they share a row.
        shared = gcd(length, stride)
        rows, hop = length // shared, stride // shared
        band = torch.zeros(rows, rows + hop * (count - 1), dtype=self.value.dtype, device="cpu")
        for row in range(rows):
            band[row, row : row + hop * count : hop] = 2 / count
        self._band = band.to(self.value.device)
        self._band_transposed = self._band.t()
        self._source = source.value.view(band.shape[1], -1)
        self._to_source = source.gradient.view(band.shape[1], -1)
        self._mean, self._from_mean = self.value.view(rows, -1), self.gradient.view(rows, -1)

    def forward(self) -> None:
        torch.mm(self._band, self._source, out=self._mean)

    def backward(self) -> None:
        torch.mm(self._band_transposed, self._from_mean, out=self._to_source)


class RectifiedDropout(Layer):
    """ReLU, times `keep`: ones, until a training step writes a dropout mask there."""

    def __init__(self, source: Layer) -> None:
        super().__init__(source.value, *source.value.shape)
        self.keep = torch.ones_like(self.value)
        self._source = source

    def forward(self) -> None:
        torch.mul(self._source.value, self.keep, out=self.value).relu_()

    def backward(self) -> None:
        torch.sign(self.value, out=self._source.gradient).mul_(self.keep).mul_(self.gradient)

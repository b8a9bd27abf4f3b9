"""Layers with a hand-written backward pass, over buffers that are allocated once.

Activations are matrices with one row per (time, stretch), time first. A shift in time is then an
offset of whole rows, so a convolution is one matrix product per tap, on contiguous views.
Every view is made here, once: making one costs as much as the arithmetic on it.
"""

from __future__ import annotations

from functools import partial
from math import gcd
from typing import NamedTuple

import torch

from .graphs import Task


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
        #: Each of these tasks writes a part of the weights' gradient, from `gradient`.
        self.to_weights: list[Task] = []

    def forward(self) -> None:
        raise NotImplementedError

    def prepare_backward(self) -> None:
        """Do the part of going backward that needs no gradient yet."""

    def backward(self) -> None:
        """Write the source's gradient."""
        raise NotImplementedError


class Convolution(Layer):
    """A convolution whose taps lie `spacing` rows apart. With one tap, a linear layer."""

    def __init__(self, source: Signal, weight: Signal, bias: Signal, spacing: int = 0) -> None:
        shape = (-1, *weight.value.shape[-2:])
        kernels = weight.value.view(shape).unbind()
        rows = len(source.value) - spacing * (len(kernels) - 1)
        super().__init__(source.value, rows, len(bias.value))
        taps = [slice(k * spacing, k * spacing + rows) for k in range(len(kernels))]

        self._bias = bias.value
        self._first, *self._later = [(source.value[t], k) for t, k in zip(taps, kernels)]
        if weight.gradient is not None:
            for tap, out in zip(taps, weight.gradient.view(shape)):
                inputs = source.value[tap].t()
                self.to_weights.append(partial(torch.mm, inputs, self.gradient, out=out))
            self.to_weights.append(partial(torch.sum, self.gradient, 0, out=bias.gradient))
        self._to_source = []
        self._source_tail = None
        if source.gradient is not None:
            self._to_source = [(source.gradient[t], k.t()) for t, k in zip(taps, kernels)]
            if len(kernels) > 1:
                self._source_tail = source.gradient[rows:]

    def forward(self) -> None:
        torch.addmm(self._bias, *self._first, out=self.value)
        for inputs, kernel in self._later:
            self.value.addmm_(inputs, kernel)

    def prepare_backward(self) -> None:
        if self._source_tail is not None:
            self._source_tail.zero_()

    def backward(self) -> None:
        for tap, (out, kernel) in enumerate(self._to_source):
            out.addmm_(self.gradient, kernel, beta=min(tap, 1))  # the first tap overwrites


class RectifiedPool(Layer):
    """ReLU, and the larger of two values `spacing` rows apart, at every position."""

    def __init__(self, source: Layer, spacing: int) -> None:
        rows, width = len(source.value) - spacing, source.value.shape[1]
        super().__init__(source.value, rows, width)
        self._earlier, self._later = source.value[:rows], source.value[spacing:]
        self._to_earlier, self._to_later = source.gradient[:rows], source.gradient[spacing:]
        self._earlier_won, self._later_won = (torch.empty_like(self.value) for _ in range(2))
        self._source_tail = source.gradient[rows:]

    def forward(self) -> None:
        torch.maximum(self._earlier, self._later, out=self.value).relu_()

    def prepare_backward(self) -> None:
        positive = torch.sign(self.value, out=self._later_won)
        # A tie goes to the earlier value, as in torch's max_pool1d.
        torch.ge(self._earlier, self._later, out=self._earlier_won).mul_(positive)
        self._later_won.sub_(self._earlier_won)
        self._source_tail.zero_()

    def backward(self) -> None:
        torch.mul(self.gradient, self._earlier_won, out=self._to_earlier)
        self._to_later.addcmul_(self.gradient, self._later_won)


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

    def prepare_backward(self) -> None:
        torch.sign(self.value, out=self._source.gradient).mul_(self.keep)

    def backward(self) -> None:
        self._source.gradient.mul_(self.gradient)

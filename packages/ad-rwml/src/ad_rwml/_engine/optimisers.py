"""Adam for the flat vector of weights, and RMSprop for the series; both as torch defines them."""

from __future__ import annotations

import numpy as np
import torch

_ADAM_BETAS = 0.9, 0.999
_ADAM_EPSILON = 1e-8
_RMSPROP_ALPHA = 0.99
_RMSPROP_EPSILON = 1e-8
# A dead unit's moments would decay into denormal numbers, which are slow on most processors.
# This is 1e-7 of epsilon, so it moves no weight.
_DENORMAL_GUARD = 1e-15


class Adam:
    """What changes from step to step is in a tensor, so a step can be replayed as it is."""

    def __init__(self, weights: torch.Tensor) -> None:
        self.gradient = torch.zeros_like(weights)
        self.coefficients = weights.new_zeros(1, 2)  # one row of `schedule`
        self._slope, self._offset = self.coefficients[0]
        self._weights = weights
        self._mean = torch.zeros_like(weights)
        self._square = torch.zeros_like(weights)
        self._guard = weights.new_full((), _DENORMAL_GUARD)
        self._beta2 = weights.new_full((), _ADAM_BETAS[1])
        self._steps = 0

    def schedule(self, steps: int, rate: float) -> np.ndarray:
        """Fold the rate and the bias corrections of the next steps into two numbers for each."""
        numbers = np.arange(self._steps + 1, self._steps + steps + 1)
        self._steps += steps
        first, second = (1 - beta**numbers for beta in _ADAM_BETAS)
        return np.column_stack([first / np.sqrt(second), first * _ADAM_EPSILON]) / rate

    def step(self) -> None:
        """Move the weights. This uses `gradient` up."""
        gradient = self.gradient.add_(self._guard)
        self._mean.lerp_(gradient, 1 - _ADAM_BETAS[0])
        self._square.mul_(self._beta2).addcmul_(gradient, gradient, value=1 - _ADAM_BETAS[1])
        denominator = torch.sqrt(self._square, out=gradient).mul_(self._slope).add_(self._offset)
        self._weights.addcdiv_(self._mean, denominator, value=-1)


class RMSprop:
    def __init__(self, values: torch.Tensor, rate: float) -> None:
        self._values = values
        self._rate = rate
        self._square = torch.zeros_like(values)
        self._denominator = torch.empty_like(values)

    def step(self, gradient: torch.Tensor) -> None:
        self._square.mul_(_RMSPROP_ALPHA).addcmul_(gradient, gradient, value=1 - _RMSPROP_ALPHA)
        torch.sqrt(self._square, out=self._denominator).add_(_RMSPROP_EPSILON)
        self._values.addcdiv_(gradient, self._denominator, value=-self._rate)

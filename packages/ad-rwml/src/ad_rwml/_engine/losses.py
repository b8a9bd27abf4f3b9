"""The three losses. Each turns a batch's residuals into its gradient and returns its value."""

from __future__ import annotations

from typing import NamedTuple

import torch

# A perfect forecast has no direction to improve in; this keeps its gradient 0 and not NaN.
_SMALLEST_ERROR = 1e-12


class Batch(NamedTuple):
    """The buffers that describe the current batch, with one row per window."""

    residual: torch.Tensor  # forecast minus target
    gradient: torch.Tensor  # of the loss, for the forecast
    share: torch.Tensor  # the window's weight in a mean over the batch: 0 for padding
    windows: torch.Tensor  # the step at which the window starts


class Loss:
    def __init__(self, batch: Batch) -> None:
        self._batch = batch
        self._width = batch.residual.shape[1]
        self._norm = torch.empty_like(batch.share)
        self._scale = torch.empty_like(batch.share)
        self._scale_column = self._scale[:, None]

    def evaluate(self) -> torch.Tensor:
        torch.linalg.vector_norm(self._batch.residual, dim=1, out=self._norm)
        value = self._value_and_scale()
        torch.mul(self._batch.residual, self._scale_column, out=self._batch.gradient)
        return value

    def _value_and_scale(self) -> torch.Tensor:
        """Return the loss, and set each window's gradient per unit of residual, from its norm."""
        raise NotImplementedError

    def _mean_square(self) -> torch.Tensor:
        """Return the batch's mean squared residual, and leave each window's weight in the scale."""
        torch.div(self._batch.share, self._width, out=self._scale)
        return torch.dot(self._norm.square_(), self._scale)


class MeanSquaredError(Loss):
    def _value_and_scale(self) -> torch.Tensor:
        value = self._mean_square()
        self._scale.add_(self._scale)
        return value


class BatchRMSE(Loss):
    def _value_and_scale(self) -> torch.Tensor:
        value = self._mean_square().sqrt_()
        self._scale.div_(value.clamp_min(_SMALLEST_ERROR))
        return value


class MeanWindowRMSE(Loss):
    def _value_and_scale(self) -> torch.Tensor:
        torch.div(self._batch.share, self._width**0.5, out=self._scale)
        value = torch.dot(self._norm, self._scale)
        self._scale.div_(self._norm.clamp_min_(_SMALLEST_ERROR))
        return value

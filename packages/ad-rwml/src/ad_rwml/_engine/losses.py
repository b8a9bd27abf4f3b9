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
        self._value = batch.share.new_zeros(())

    def evaluate(self) -> torch.Tensor:
        torch.linalg.vector_norm(self._batch.residual, dim=1, out=self._norm)
        self._set_value_and_scale()
        torch.mul(self._batch.residual, self._scale_column, out=self._batch.gradient)
        return self._value

    def _set_value_and_scale(self) -> None:
        """From each window's residual norm, set the loss and the gradient per unit of residual."""
        raise NotImplementedError


class MeanSquaredError(Loss):
    def _set_value_and_scale(self) -> None:
        torch.div(self._batch.share, self._width, out=self._scale)
        torch.dot(self._norm.square_(), self._scale, out=self._value)
        self._scale.add_(self._scale)


class BatchRMSE(Loss):
    def _set_value_and_scale(self) -> None:
        torch.div(self._batch.share, self._width, out=self._scale)
        torch.dot(self._norm.square_(), self._scale, out=self._value)
        self._scale.div_(self._value.sqrt_().clamp_min_(_SMALLEST_ERROR))


class MeanWindowRMSE(Loss):
    def _set_value_and_scale(self) -> None:
        torch.div(self._batch.share, self._width**0.5, out=self._scale)
        torch.dot(self._norm, self._scale, out=self._value)
        self._scale.div_(self._norm.clamp_min_(_SMALLEST_ERROR))

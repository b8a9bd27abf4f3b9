"""Scales each window's gradient by 1 + lambda * gate, and leaves the loss's value alone."""

from __future__ import annotations

import numpy as np
import torch

from .._engine.training import Trainer
from .controllers import LambdaController
from .gates import Gate


class GatedGradient:
    def __init__(
        self,
        trainer: Trainer,
        gate: Gate,
        lam: float,
        warmup: int,
        controller: LambdaController | None,
    ) -> None:
        self._batch = batch = trainer.batch
        self._gate = gate
        self._lam = float(lam)
        self._warmup = warmup
        self._controller = controller
        self._active = False
        self._first_step = trainer.architecture.window
        self._count = trainer.batches.windows

        width = batch.residual.shape[1]
        self._averager = batch.share.new_full((width,), 1 / width)
        self._magnitudes = torch.zeros_like(batch.residual)
        self._errors = torch.zeros_like(batch.share)
        self._scale = torch.zeros_like(batch.share)
        self._scale_column = self._scale[:, None]
        self._one = batch.share.new_ones(())
        self._strength = batch.share.new_zeros(())
        self._epoch_errors = batch.share.new_zeros(trainer.batches.slots)
        self._epoch_gates = batch.share.new_zeros(trainer.batches.slots)
        trainer.scale_gradient_with(self._scale_gradient, gate.replayable)

    def begin_epoch(self, epoch: int) -> None:
        # In warm-up the gate has no effect, but it already gathers its statistics.
        self._active = epoch >= self._warmup
        self._strength.fill_(self._lam if self._active else 0)
        self._gate.begin_epoch()

    def end_epoch(self) -> dict[str, float]:
        """Run the controllers, and return the figures that the finished epoch ran with."""
        errors = self._epoch_errors[: self._count].cpu().numpy()
        gates = self._epoch_gates[: self._count].cpu().numpy()
        if (np.isnan(gates) & np.isfinite(errors)).any():
            raise ValueError("The gate returned NaN for a window whose error is finite.")
        if not np.isfinite(errors).all():
            return {}  # the caller reports the diverged loss
        self._last_gates = gates if self._active else np.zeros_like(gates)
        figures = {"gate": float(self._last_gates.mean()), "lam": self._lam}
        figures.update(self._gate.end_epoch(errors, self._active))
        if self._controller and self._active:
            self._lam = self._controller.next_lambda(self._lam, gates)
        return figures

    def by_step(self, n_steps: int) -> np.ndarray:
        """The last epoch's gates, each at the first step that its window forecasts."""
        after = n_steps - self._first_step - self._count
        return np.pad(self._last_gates, (self._first_step, after))

    def _scale_gradient(self) -> None:
        batch = self._batch
        torch.mv(torch.abs(batch.residual, out=self._magnitudes), self._averager, out=self._errors)
        gates = self._gate.values(self._errors)
        self._epoch_errors.index_copy_(0, batch.windows, self._errors)
        self._epoch_gates.index_copy_(0, batch.windows, gates)
        torch.addcmul(self._one, gates, self._strength, out=self._scale)
        batch.gradient.mul_(self._scale_column)

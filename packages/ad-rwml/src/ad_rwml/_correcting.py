"""What RW, RW-1 and AutoCEGAR share: the series is corrected until it can be forecast."""

from __future__ import annotations

import hashlib
from collections import defaultdict
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch

from ad_core import params, report_progress

from ._base import NetworkDetector
from ._engine.batches import Batches
from ._engine.losses import BatchRMSE, Loss
from ._engine.optimisers import RMSprop
from ._engine.training import Trainer
from ._gating.gradient import GatedGradient


class Correction(NamedTuple):
    values: np.ndarray  # in standard deviations
    history: dict[str, np.ndarray]
    gate: np.ndarray | None


class CorrectingDetector(NetworkDetector):
    """Learns a correction to the series beside the network; its size is the score."""

    correction_rate: float
    _loss: ClassVar[type[Loss]] = BatchRMSE

    def correct(self, X: Any) -> np.ndarray:
        """Return the corrected series, in the units of ``X``."""
        series = np.ascontiguousarray(self._check_new_rows(X), dtype=np.float64)
        corrected: np.ndarray = series + self._correction_of(series) * self.scale_
        return corrected

    def _initial_correction(self, series: torch.Tensor) -> torch.Tensor:
        return torch.zeros_like(series)

    def _adjust_gradient(self, gradient: torch.Tensor, correction: torch.Tensor) -> None:
        """Change an epoch's gradient in place, before the correction takes its step."""

    def _gated_gradient(self, trainer: Trainer) -> GatedGradient | None:
        return None

    def _check_parameters(self) -> None:
        super()._check_parameters()
        params.check_number("correction_rate", self.correction_rate, above=0)

    @property
    def _divergence_advice(self) -> str:
        return (
            f"Lower learning_rate (now {self.learning_rate:g}) "
            f"or correction_rate (now {self.correction_rate:g})."
        )

    def _train(
        self, X: np.ndarray, weights: torch.Tensor, random: np.random.RandomState
    ) -> np.ndarray:
        self.correction_, self.history_, gate = self._fit_correction(X, weights, random, True)
        if gate is not None:
            self.gate_ = gate
        self.train_digest_ = _digest(X)
        return self._score(X)

    def _explain(self, X: np.ndarray) -> np.ndarray:
        parts: np.ndarray = np.abs(self._correction_of(X), dtype=np.float64)
        parts /= X.shape[1]
        return parts

    def _correction_of(self, X: np.ndarray) -> np.ndarray:
        # The training series has its correction already, so `predict` agrees with `fit_predict`.
        if X.shape == self.correction_.shape and _digest(X) == self.train_digest_:
            return self.correction_
        self._check_length(X, self._architecture.extent)
        with self._running(len(X) * int(self.epochs)) as device:
            # Only the order of the batches is drawn here. One fixed order makes scores repeat.
            order = np.random.RandomState(0)
            return self._fit_correction(X, self._stored_weights(device), order, False).values

    def _fit_correction(
        self, X: np.ndarray, weights: torch.Tensor, random: np.random.RandomState, training: bool
    ) -> Correction:
        series = torch.from_numpy(self._standardise(X)).to(weights.device)
        trainer = Trainer(
            self._architecture,
            weights,
            len(X),
            self.batch_size,
            self._loss,
            random,
            learn_weights=training,
            learn_series=True,
            dropout=self.dropout,
        )
        correction = self._initial_correction(series)
        optimiser = RMSprop(correction, self.correction_rate)
        gated = self._gated_gradient(trainer)
        history = defaultdict(list)
        for epoch in range(self.epochs):
            torch.add(series, correction, out=trainer.series)
            if gated:
                gated.begin_epoch(epoch)
            loss = trainer.run_epoch(self.learning_rate)
            gate_figures = gated.end_epoch() if gated else {}
            self._check_loss(loss, epoch, training)
            if not training:
                trainer.series_gradient.mul_(self._relative_batch_fill(trainer.batches))
            self._adjust_gradient(trainer.series_gradient, correction)
            optimiser.step(trainer.series_gradient)

            size = torch.abs(correction, out=trainer.series_gradient).mean().item()
            self._check_loss(size, epoch, training=False)
            figures = {"loss": loss, "correction": size, **gate_figures}
            for name, value in figures.items():
                history[name].append(value)
            report_progress("training" if training else "correcting", epoch + 1, self.epochs)
        return Correction(
            correction.cpu().numpy(),
            {name: np.array(values) for name, values in history.items()},
            gated.by_step(len(X)) if gated else None,
        )

    def _relative_batch_fill(self, batches: Batches) -> float:
        """Windows per batch, over that in training.

        A loss is a mean over its batch, so in a short series each window would pull harder against
        the penalty than it did when the threshold was set.
        """
        trained = Batches(len(self.correction_) - self._architecture.extent + 1, self.batch_size)
        return (batches.windows / batches.count) / (trained.windows / trained.count)


def _digest(X: np.ndarray) -> str:
    return hashlib.sha256(X.data).hexdigest()

"""DeepAnT: the error of a forecast, by a network that has seen only normal data."""

from __future__ import annotations

import math

import numpy as np
import torch

from ad_core import params, report_progress

from ._base import NetworkDetector
from ._engine.forecasting import Forecaster
from ._engine.losses import MeanSquaredError
from ._engine.training import Trainer

_RATE_DECAY = 0.75
_EPOCHS_PER_DECAY = 5


class DeepAnT(NetworkDetector):
    """Works when a stretch of normal data is at hand and anomalies are hard to forecast.

    It fails on anomalies that are easier to forecast than normal data, such as a stuck sensor,
    and after a lasting change of regime, where it flags everything. The first ``window`` steps
    have no forecast, and take the first score.

    A step's score is its squared forecast error, as a mean over the standardised channels.
    ``explain`` gives each channel's term of that mean.

    With a horizon above 1, the score is the mean over all forecasts of the step.

    Parameters
    ----------
    window, horizon : the steps that a forecast reads, and the steps that it forecasts.
    epochs : the most passes over the training data.
    batch_size : windows per optimiser step, rounded up to whole stretches.
    learning_rate : Adam's first rate; it falls by a quarter every 5 epochs.
    dropout : the share of hidden units dropped in training.
    validation_share : the last part of the series, held out to decide when to stop; 0 for none.
    patience : training stops after this many epochs without a new lowest validation loss.
    device : "auto" (a GPU if there is one and the job is large), "cpu", "cuda" or "cuda:N".

    Attributes
    ----------
    history_ : "loss" and, with validation, "validation_loss", for each epoch.
    weights_, mean_, scale_ : the network, and how each channel is standardised.

    >>> X = np.sin(np.arange(900) / 5)[:, None]
    >>> X[800] += 4
    >>> int(DeepAnT(random_state=0).fit(X[:600]).anomaly_score(X).argmax())
    800
    """

    def __init__(
        self,
        window: int = 50,
        horizon: int = 1,
        epochs: int = 50,
        batch_size: int = 128,
        learning_rate: float = 8e-4,
        dropout: float = 0.25,
        validation_share: float = 0.2,
        patience: int = 3,
        device: str = "auto",
        contamination: float | str = "auto",
        n_jobs: int | None = -1,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        super().__init__(contamination, n_jobs)
        self.window = window
        self.horizon = horizon
        self.epochs = epochs
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.dropout = dropout
        self.validation_share = validation_share
        self.patience = patience
        self.device = device
        self.random_state = random_state

    @property
    def context(self) -> tuple[int, int]:
        # Ahead, only for the first steps, which take the score of step `window`.
        return self.window + self.horizon - 1, self.window

    def _check_parameters(self) -> None:
        super()._check_parameters()
        params.check_number("validation_share", self.validation_share, at_least=0, below=1)
        params.check_integer("patience", self.patience)

    @property
    def _fewest_training_steps(self) -> int:
        return math.ceil(round(self._architecture.extent / (1 - self.validation_share), 6))

    def _train(self, X: np.ndarray, weights: torch.Tensor, random: np.random.RandomState) -> None:
        Z = self._standardise(X)
        split = int(round(len(Z) * (1 - self.validation_share), 6))
        trainer = Trainer(
            self._architecture,
            weights,
            split,
            self.batch_size,
            MeanSquaredError,
            random,
            learn_weights=True,
            learn_series=False,
            dropout=self.dropout,
        )
        trainer.series.copy_(torch.from_numpy(Z[:split]))
        validation = None
        if split < len(Z):
            validation = Forecaster(self._architecture, weights, Z[split - self.window :])
        losses: list[float] = []
        validation_losses: list[float] = []
        for epoch in range(self.epochs):
            rate = self.learning_rate * _RATE_DECAY ** (epoch // _EPOCHS_PER_DECAY)
            losses.append(trainer.run_epoch(rate))
            self._check_loss(losses[-1], epoch)
            if validation:
                validation_losses.append(float(validation.squared_errors().mean()))
                self._check_loss(validation_losses[-1], epoch)
                if epoch - np.argmin(validation_losses) >= self.patience:
                    report_progress("training", self.epochs, self.epochs)
                    break
            report_progress("training", epoch + 1, self.epochs)
            trainer.shuffle()
        self.history_ = {"loss": np.array(losses)}
        if validation_losses:
            self.history_["validation_loss"] = np.array(validation_losses)

    def _explain(self, X: np.ndarray) -> np.ndarray:
        self._check_length(X, self.window + 1)
        with self._running(len(X)) as device:
            weights = self._stored_weights(device)
            errors = Forecaster(self._architecture, weights, self._standardise(X)).squared_errors()
        errors /= X.shape[1]
        return np.pad(errors, ((self.window, 0), (0, 0)), mode="edge")

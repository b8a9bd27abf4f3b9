"""RW and RW-1 (Baldo, 2025): the size of the correction that makes a series forecastable."""

from __future__ import annotations

from typing import Callable

import numpy as np
import torch

from ad_core import params

from ._correcting import CorrectingDetector

_ACTIVATIONS: dict[str, Callable[[torch.Tensor], torch.Tensor]] = {
    "linear": lambda gradient: gradient,
    "relu": torch.relu_,
    "sigmoid": torch.sigmoid_,
}


class RW(CorrectingDetector):
    """Works without any clean data, when anomalies lie far from the usual level of a series.

    It fails on anomalies of shape or timing at an ordinary level: with nothing to hold it back,
    the correction flattens the series, normal cycles included.

    The series is trained along with the network. A step's score is how far it moved, as a mean
    over the standardised channels, and ``explain`` gives each channel's term of that mean.
    A new series gets a correction of its own, with the network frozen.

    The correction starts at 0. Its gradient, through inputs and targets alike, adds up over an
    epoch and is applied once. Scoring the training series again reuses the correction from the fit.

    Parameters
    ----------
    window, horizon : the steps that a forecast reads, and the steps that it forecasts.
    epochs : passes over the series; the correction takes one step in each.
    batch_size : windows per step of the network, rounded up to whole stretches.
    learning_rate : Adam's rate, for the network.
    dropout : the share of hidden units dropped in training.
    correction_rate : RMSprop's rate, for the correction.
    device : "auto" (a GPU if there is one and the job is large), "cpu", "cuda" or "cuda:N".

    Attributes
    ----------
    correction_ : the training series' correction, in standard deviations. See also ``correct``.
    history_ : "loss" and "correction" (its mean size), for each epoch.
    weights_, mean_, scale_ : the network, and how each channel is standardised.

    >>> X = np.sin(np.arange(600) / 5)[:, None]
    >>> X[400] += 4
    >>> int(RW(epochs=50, random_state=0).fit(X).train_scores_.argmax())
    400
    """

    def __init__(
        self,
        window: int = 50,
        horizon: int = 1,
        epochs: int = 200,
        batch_size: int = 256,
        learning_rate: float = 8e-4,
        dropout: float = 0.25,
        correction_rate: float = 0.1,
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
        self.correction_rate = correction_rate
        self.device = device
        self.random_state = random_state


class RW1(CorrectingDetector):
    """Works without any clean data, when a few steps are far from what their past suggests.

    It fails when ``l1_weight`` does not suit the series, and the published figures chose that by
    the labels. Too large a weight crushes the correction to zero, and the scores are then noise.

    The correction starts as minus the series, and an L1 penalty shrinks it wherever the network
    can forecast the series without it. Scores, attributes and the other parameters are ``RW``'s.

    With too few epochs, the score is little more than the size of the standardised value.

    Parameters
    ----------
    l1_weight : the penalty on the sum of the correction's absolute values.
    activation : applied to the correction's gradient. "relu" and "sigmoid" are for ablation only:
        they let the correction move one way.

    >>> X = np.sin(np.arange(600) / 5)[:, None]
    >>> X[400] += 4
    >>> detector = RW1(l1_weight=0.005, random_state=0).fit(X)
    >>> np.flatnonzero(abs(detector.correct(X) - X) > 1).tolist()
    [400]
    """

    def __init__(
        self,
        window: int = 50,
        horizon: int = 1,
        epochs: int = 200,
        batch_size: int = 256,
        learning_rate: float = 8e-4,
        dropout: float = 0.25,
        correction_rate: float = 0.1,
        l1_weight: float = 0.001,
        activation: str = "linear",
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
        self.correction_rate = correction_rate
        self.l1_weight = l1_weight
        self.activation = activation
        self.device = device
        self.random_state = random_state

    def _check_parameters(self) -> None:
        super()._check_parameters()
        params.check_number("l1_weight", self.l1_weight, at_least=0)
        params.check_choice("activation", self.activation, _ACTIVATIONS)

    def _initial_correction(self, series: torch.Tensor) -> torch.Tensor:
        return -series

    def _adjust_gradient(self, gradient: torch.Tensor, correction: torch.Tensor) -> None:
        _ACTIVATIONS[self.activation](gradient.add_(correction.sign(), alpha=self.l1_weight))

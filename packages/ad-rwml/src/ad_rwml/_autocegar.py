"""AutoCEGAR: RW-1, with more gradient for the windows that a gate picks out."""

from __future__ import annotations

import numpy as np

from ad_core import params

from ._engine.losses import MeanWindowRMSE
from ._engine.training import Trainer
from ._gating.controllers import LambdaController, TauController
from ._gating.gates import Gate, GateFunction, PersistenceGate, PerStepGate, PublishedGate, UserGate
from ._gating.gradient import GatedGradient
from ._rw import RW1

_GATES = ("per-step", "published", "persistence")
_PERSISTENCE_WARMUP = 10


class AutoCEGAR(RW1):
    """Works where ``RW1`` does, and fails where it does. It is for research on gates.

    The loss is the mean of each window's RMSE, and a window's gradient is scaled by
    ``1 + lam * g``, where the gate ``g`` lies in [0, 1]. The other parameters are ``RW1``'s.

    Below, r is a window's mean absolute residual, and a running mean gives a new value 10%.

    - "per-step" is min(r / q, 1) * sigmoid(sharpness * (tau - m)). q is the 95th percentile of r
      over the last 5,000 windows, and m the running mean of this window's r over epochs. In
      "published", m is one running mean over batches.
    - "persistence" is a running mean of sigmoid(5 (r - c) / std r) * sigmoid(5 (p - 0.5)) from
      earlier epochs. c is the 80th percentile of r, and p the share of steps within 5 that exceed
      c.
    - ``auto_lambda`` moves λ towards 2 / (p99(g) - 3 mean(g)), capped at 1.5. As published, that is
      never below 2, so λ rises to the cap, or decays while the denominator is not positive.
    - ``auto_tau`` acts if the confidences have two modes. It moves τ towards the quantile of r
      given by the share of them below the valley.

    A gate of your own is called for each batch, also in scoring. It is code, so an exported state
    that holds it is no longer plain data.

    Parameters
    ----------
    gate : "per-step" or "published" (wrongness times confidence, with a confidence for each time
        step or one for each batch), "persistence" (errors that are large and last), or a function
        ``gate(residual, steps)``. That gets two tensors, forecast minus target as (windows,
        horizon * channels) and the first step that each window forecasts, and returns each
        window's ``g``, which is clamped to [0, 1].
    lam : the gate's strength, λ; with ``auto_lambda``, its first value.
    sharpness, tau : confidence is ``sigmoid(sharpness * (tau - running mean error))``.
    warmup : epochs with the gate off; None is 10 for "persistence", and otherwise 0.
    auto_lambda, auto_tau : adjust ``lam``, or ``tau`` ("per-step" only), after each epoch.

    Attributes
    ----------
    gate_ : the last epoch's ``g`` for each step of the training series; 0 where none is forecast.
    history_ : also holds "gate" (its mean), "lam" and, where the gate has one, "tau".

    >>> X = np.sin(np.arange(600) / 5)[:, None]
    >>> X[400] += 4
    >>> detector = AutoCEGAR(gate="persistence", random_state=0).fit(X)
    >>> int(detector.train_scores_.argmax()), detector.gate_.shape
    (400, (600,))
    """

    _loss = MeanWindowRMSE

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
        gate: str | GateFunction = "per-step",
        lam: float = 1.0,
        sharpness: float = 10.0,
        tau: float = 0.5,
        warmup: int | None = None,
        auto_lambda: bool = False,
        auto_tau: bool = False,
        device: str = "auto",
        contamination: float | str = "auto",
        n_jobs: int | None = -1,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        super().__init__(
            window=window,
            horizon=horizon,
            epochs=epochs,
            batch_size=batch_size,
            learning_rate=learning_rate,
            dropout=dropout,
            correction_rate=correction_rate,
            l1_weight=l1_weight,
            activation=activation,
            device=device,
            contamination=contamination,
            n_jobs=n_jobs,
            random_state=random_state,
        )
        self.gate = gate
        self.lam = lam
        self.sharpness = sharpness
        self.tau = tau
        self.warmup = warmup
        self.auto_lambda = auto_lambda
        self.auto_tau = auto_tau

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if not callable(self.gate):
            params.check_choice("gate", self.gate, _GATES)
        params.check_number("lam", self.lam, at_least=0)
        params.check_number("sharpness", self.sharpness, above=0)
        params.check_number("tau", self.tau, at_least=0)
        if self.warmup is not None:
            params.check_integer("warmup", self.warmup, minimum=0)
        params.check_flag("auto_lambda", self.auto_lambda)
        params.check_flag("auto_tau", self.auto_tau)
        if self.auto_tau and self.gate != "per-step":
            raise ValueError(
                "auto_tau reads a confidence for each step, so it needs gate='per-step', "
                f"not {self.gate!r}"
            )

    def _gated_gradient(self, trainer: Trainer) -> GatedGradient:
        warmup = self.warmup
        if warmup is None:
            warmup = _PERSISTENCE_WARMUP if self.gate == "persistence" else 0
        controller = LambdaController() if self.auto_lambda else None
        return GatedGradient(trainer, self._make_gate(trainer), self.lam, warmup, controller)

    def _make_gate(self, trainer: Trainer) -> Gate:
        if callable(self.gate):
            return UserGate(trainer, self.gate)
        if self.gate == "persistence":
            return PersistenceGate(trainer)
        if self.gate == "published":
            return PublishedGate(trainer, self.sharpness, self.tau)
        controller = TauController() if self.auto_tau else None
        return PerStepGate(trainer, self.sharpness, self.tau, controller)

"""AutoCEGAR as first published: RW-1, with more gradient for windows that are confidently wrong.

A re-creation from the method's description, not the authors' files. It is slow in the ways that
RW-1 is, and has its faults.

Faults kept:
- Confidence is one number per batch, so its histogram, which auto tau reads, says nothing.
- Auto tau aims at the bin centre at which the cumulative share reaches the valley. It should aim
  at the share of confidences below the valley.
- A run of empty bins counts as a valley.
- Since a gate is at most 1, auto lambda's formula gives at least 2: lambda can only rise to its
  cap or decay.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
from scipy.ndimage import gaussian_filter1d
from torch import Tensor

from historical import rw1


def moving_average(old: Any, new: Any) -> Any:
    return new if old is None else 0.9 * old + 0.1 * new


def window_rmse(residual: Tensor) -> Tensor:
    return residual.square().mean(dim=1).sqrt()


class ScaleGradient(torch.autograd.Function):
    """The identity going forward, a product with `scale` going backward."""

    @staticmethod
    def forward(ctx: Any, values: Tensor, scale: Tensor) -> Tensor:
        ctx.save_for_backward(scale)
        return values.clone()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return gradient * ctx.saved_tensors[0], None


def quantile_target(confidences: np.ndarray) -> float | None:
    """Return what auto tau's quantile should move to, or None if there is no valley."""
    counts, edges = np.histogram(confidences, bins=50, range=(0, 1))
    centres = (edges[:-1] + edges[1:]) / 2
    smooth = gaussian_filter1d(counts.astype(float), sigma=3)
    for i in range(1, 49):
        is_minimum = smooth[i] <= smooth[i - 1] and smooth[i] <= smooth[i + 1]  # fault: empty bins
        if centres[i] > 0.1 and is_minimum and smooth[i] < 0.8 * smooth.max():
            cumulative = np.cumsum(counts) / counts.sum()
            return centres[np.searchsorted(cumulative, centres[i])]  # fault: not a share
    return None


class GatedLoss:
    def __init__(
        self,
        lam: float = 1.0,
        k: float = 10.0,
        tau: float = 0.5,
        warmup: int = 0,
        auto_lambda: bool = False,
        auto_tau: bool = False,
    ) -> None:
        self.lam, self.k, self.tau, self.warmup = lam, k, tau, warmup
        self.auto_lambda, self.auto_tau = auto_lambda, auto_tau
        self.epoch = 0
        self.quantile = 0.5
        self.recent: Tensor | None = None
        self.level: Any = None
        self.gate_p99: Any = None
        self.gate_mean: Any = None
        self.seen: list[Tensor] = []

    def gate(self, residual: Tensor) -> Tensor:
        r = residual.detach().abs().mean(dim=1)
        self.recent = r if self.recent is None else torch.cat([self.recent, r])[-5000:]
        wrongness = (r / torch.quantile(self.recent, 0.95)).clamp(max=1)
        self.level = moving_average(self.level, r.mean())  # fault: one number per batch
        confidence = torch.sigmoid(self.k * (self.tau - self.level)).expand_as(r)
        gate = (wrongness * confidence).clamp(0, 1)
        self.seen.append(torch.stack([r, confidence, gate]))
        return gate

    def __call__(self, residual: Tensor) -> Tensor:
        gate = self.gate(residual)
        lam = self.lam if self.epoch >= self.warmup else 0.0
        return ScaleGradient.apply(window_rmse(residual), 1 + lam * gate).mean()

    def after_epoch(self) -> None:
        r, confidences, gates = torch.cat(self.seen, dim=1).cpu().numpy()
        self.seen = []
        if self.epoch >= self.warmup:
            if self.auto_lambda:
                self.update_lambda(gates)
            if self.auto_tau:
                self.update_tau(r, confidences)
        self.epoch += 1

    def update_lambda(self, gates: np.ndarray, ratio: float = 3.0) -> None:
        self.gate_p99 = moving_average(self.gate_p99, np.percentile(gates, 99))
        self.gate_mean = moving_average(self.gate_mean, gates.mean())
        denominator = self.gate_p99 - ratio * self.gate_mean
        target = (ratio - 1) / denominator if denominator > 0 else 0.95 * self.lam
        self.lam = float(moving_average(self.lam, np.clip(target, 0, 1.5)))

    def update_tau(self, r: np.ndarray, confidences: np.ndarray) -> None:
        target = quantile_target(confidences)
        if target is not None:
            self.quantile = np.clip(moving_average(self.quantile, target), 0.1, 0.99)
            self.tau = float(np.quantile(r, self.quantile))


def score(
    X: np.ndarray,
    lam: float = 1.0,
    k: float = 10.0,
    tau: float = 0.5,
    warmup: int = 0,
    auto_lambda: bool = False,
    auto_tau: bool = False,
    **settings: Any,
) -> np.ndarray:
    """Return the mean |C| of each step. `settings` are RW-1's."""
    loss = GatedLoss(lam, k, tau, warmup, auto_lambda, auto_tau)
    return rw1.score(X, loss=loss, after_epoch=loss.after_epoch, **settings)

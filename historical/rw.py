"""RW as first published: the series is itself a parameter, and its change is the score.

A re-creation from the method's description, not the authors' files. Every window goes through the
network on its own, and every batch writes a gradient as long as the whole series.

Faults kept:
- It scores only the series that it was trained on.
- For a horizon above 1, one forecast is repeated.
"""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor

from historical.deepant import LEARNING_RATE, Network, batches_of, cut_windows, standardise


def residuals(network: Network, series: Tensor, starts: Tensor, window: int) -> Tensor:
    """Return forecast minus target, one row per window."""
    inputs, targets = cut_windows(series, starts, window, network.horizon)
    return (network(inputs.transpose(1, 2)) - targets).flatten(1)


def batch_rmse(residual: Tensor) -> Tensor:
    return residual.square().mean().sqrt()


def series_optimiser(parameter: Tensor) -> torch.optim.RMSprop:
    return torch.optim.RMSprop([parameter], lr=0.1, alpha=0.99, eps=1e-8)


def score(
    X: np.ndarray,
    window: int = 50,
    horizon: int = 1,
    epochs: int = 200,
    batch_size: int = 256,
    seed: int = 0,
    device: str = "cpu",
) -> np.ndarray:
    torch.manual_seed(seed)
    original = standardise(X, device)
    series = original.clone().requires_grad_()
    network = Network(series.shape[1], horizon).to(device)
    optimiser = torch.optim.Adam(network.parameters(), lr=LEARNING_RATE)
    corrector = series_optimiser(series)
    batches = batches_of(series, window, horizon, batch_size, shuffle=True)

    for _ in range(epochs):
        corrector.zero_grad()
        for starts in batches:
            optimiser.zero_grad()
            batch_rmse(residuals(network, series, starts, window)).backward()
            optimiser.step()
        corrector.step()
    return (series.detach() - original).abs().mean(dim=1).cpu().numpy()

"""RW-1 as first published: a sparse correction C is learned with the network, and |C| is the score.

A re-creation from the method's description, not the authors' files. It is slow in the ways that RW
is, and has RW's faults.

Traps kept:
- `activation="relu"` drops every negative gradient, so a negative correction never shrinks.
- `l1_weight=1` can crush the whole correction to zero.
"""

from __future__ import annotations

from typing import Callable

import numpy as np
import torch
from torch import Tensor

from historical.deepant import LEARNING_RATE, Network, batches_of, standardise
from historical.rw import batch_rmse, residuals, series_optimiser

ACTIVATIONS: dict[str, Callable[..., Tensor]] = {
    "linear": lambda gradient: gradient,
    "relu": torch.relu,
    "sigmoid": torch.sigmoid,
}


def score(
    X: np.ndarray,
    window: int = 50,
    horizon: int = 1,
    epochs: int = 200,
    batch_size: int = 256,
    l1_weight: float = 0.001,
    activation: str = "linear",
    seed: int = 0,
    device: str = "cpu",
    loss: Callable[[Tensor], Tensor] = batch_rmse,
    after_epoch: Callable[[], None] | None = None,
) -> np.ndarray:
    """Return the mean |C| of each step. AutoCEGAR passes its own `loss` and `after_epoch`."""
    torch.manual_seed(seed)
    original = standardise(X, device)
    correction = (-original).requires_grad_()
    network = Network(original.shape[1], horizon).to(device)
    optimiser = torch.optim.Adam(network.parameters(), lr=LEARNING_RATE)
    corrector = series_optimiser(correction)
    batches = batches_of(original, window, horizon, batch_size, shuffle=True)

    for _ in range(epochs):
        corrector.zero_grad()
        for starts in batches:
            optimiser.zero_grad()
            loss(residuals(network, original + correction, starts, window)).backward()
            optimiser.step()
        (l1_weight * correction.abs().sum()).backward()
        correction.grad = ACTIVATIONS[activation](correction.grad)
        corrector.step()
        if after_epoch:
            after_epoch()
    return correction.detach().abs().mean(dim=1).cpu().numpy()

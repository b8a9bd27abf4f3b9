"""DeepAnT as first published, and the network that RW, RW-1 and AutoCEGAR take from it.

A re-creation from the method's description, not the authors' files. Every window goes through the
network on its own, so overlapping windows repeat each convolution about 48 times.

Faults kept:
- A window is reshaped to (channels, time) where it should be transposed, which mixes the channels.
- Every array is standardised by its own statistics, so a shift after training goes unseen.
- For a horizon above 1, one forecast is repeated.
"""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor, nn

LEARNING_RATE = 8e-4


class Network(nn.Module):
    def __init__(self, channels: int, horizon: int = 1) -> None:
        super().__init__()
        self.horizon = horizon
        self.conv1 = nn.Conv1d(channels, 32, kernel_size=3)
        self.conv2 = nn.Conv1d(32, 40, kernel_size=3)
        self.hidden = nn.Linear(80, 40)
        self.dropout = nn.Dropout(0.25)
        self.output = nn.Linear(40, channels)

    def forward(self, windows: Tensor) -> Tensor:
        """Map (batch, channels, time) to (batch, horizon, channels)."""
        x = nn.functional.max_pool1d(torch.relu(self.conv1(windows)), 2)
        x = nn.functional.max_pool1d(torch.relu(self.conv2(x)), 2)
        mean = x.mean(dim=2)
        x = self.dropout(torch.relu(self.hidden(torch.cat([mean, mean], dim=1))))
        return self.output(x).unsqueeze(1).expand(-1, self.horizon, -1)


def standardise(X: np.ndarray, device: str | torch.device = "cpu") -> Tensor:
    X = np.asarray(X, dtype=float)
    spread = X.std(axis=0)
    Z = (X - X.mean(axis=0)) / np.where(spread == 0, 1e-8, spread)
    return torch.tensor(Z, dtype=torch.float32, device=device)


def cut_windows(series: Tensor, starts: Tensor, window: int, horizon: int) -> tuple[Tensor, Tensor]:
    """Return the windows that begin at `starts` and their targets, as (batch, time, channels)."""
    steps = starts[:, None] + torch.arange(window + horizon, device=series.device)
    return series[steps[:, :window]], series[steps[:, window:]]


def batches_of(
    series: Tensor, window: int, horizon: int, batch_size: int, shuffle: bool
) -> tuple[Tensor, ...]:
    count = len(series) - window - horizon + 1
    starts = torch.randperm(count) if shuffle else torch.arange(count)
    return starts.to(series.device).split(batch_size)


def _squared_errors(network: Network, series: Tensor, starts: Tensor, window: int) -> Tensor:
    inputs, targets = cut_windows(series, starts, window, network.horizon)
    reshaped = inputs.reshape(len(starts), -1, window)  # fault: not transposed
    return (network(reshaped) - targets).square().mean(dim=(1, 2))


def _errors_in_order(network: Network, series: Tensor, window: int, batch_size: int) -> Tensor:
    network.eval()
    with torch.no_grad():
        batches = batches_of(series, window, network.horizon, batch_size, shuffle=False)
        return torch.cat([_squared_errors(network, series, starts, window) for starts in batches])


def fit(
    X: np.ndarray,
    window: int = 50,
    horizon: int = 1,
    epochs: int = 50,
    batch_size: int = 128,
    patience: int = 3,
    seed: int = 0,
    device: str = "cpu",
) -> Network:
    """Train on X, which is taken as normal, and return the network."""
    torch.manual_seed(seed)
    split = int(0.8 * len(X))
    train, validation = standardise(X[:split], device), standardise(X[split:], device)
    network = Network(train.shape[1], horizon).to(device)
    optimiser = torch.optim.Adam(network.parameters(), lr=LEARNING_RATE)
    schedule = torch.optim.lr_scheduler.StepLR(optimiser, step_size=5, gamma=0.75)

    best, stalled = np.inf, 0
    for _ in range(epochs):
        network.train()
        for starts in batches_of(train, window, horizon, batch_size, shuffle=True):
            optimiser.zero_grad()
            _squared_errors(network, train, starts, window).mean().backward()
            optimiser.step()
        schedule.step()
        loss = _errors_in_order(network, validation, window, batch_size).mean().item()
        best, stalled = (loss, 0) if loss < best else (best, stalled + 1)
        if stalled == patience:
            break
    return network


def score(network: Network, X: np.ndarray, window: int = 50, batch_size: int = 128) -> np.ndarray:
    """Return the mean squared error of each step; the first steps take the first score."""
    series = standardise(X, network.output.weight.device)  # fault: not by the training data
    errors = _errors_in_order(network, series, window, batch_size).cpu().numpy()
    return np.concatenate([np.full(len(X) - len(errors), errors[0]), errors])

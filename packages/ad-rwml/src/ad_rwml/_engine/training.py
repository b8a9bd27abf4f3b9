"""The training loop."""

from __future__ import annotations

from typing import Callable

import numpy as np
import torch

from .architecture import Architecture
from .batches import Batches, ceil_divide
from .graphs import Repeater
from .layers import Signal
from .losses import Batch, Loss
from .network import StretchNetwork
from .optimisers import Adam

_DROPOUT_PLACES = 8192


class Trainer:
    """Runs epochs over one series, for the weights, for the series' gradient, or for both.

    The caller fills `series`. With `learn_weights`, `weights` changes in place and dropout is on.
    With `learn_series`, an epoch leaves the sum of its batches' gradients in `series_gradient`.
    """

    def __init__(
        self,
        architecture: Architecture,
        weights: torch.Tensor,
        n_steps: int,
        batch_size: int,
        loss: type[Loss],
        random: np.random.RandomState,
        *,
        learn_weights: bool,
        learn_series: bool,
        dropout: float,
    ) -> None:
        self.architecture = architecture
        self.batches = batches = Batches(n_steps - architecture.extent + 1, batch_size)
        self._random = random
        self._device = device = weights.device
        channels, length, stretches = architecture.channels, batches.length, batches.stretches

        def integers(*shape: int) -> torch.Tensor:
            return torch.zeros(shape, dtype=torch.int64, device=device)

        # A stretch with its targets reaches over this many blocks of `length` steps.
        blocks = ceil_divide(length + architecture.extent - 1, length)
        self._padded = weights.new_zeros(batches.slots + (blocks - 1) * length, channels)
        self.series = self._padded[:n_steps]

        # An epoch's plan lies on the device, and each step reads its own row of it:
        # the batch's stretches, then its place in the dropout table.
        self._plan = integers(batches.count, stretches + 1)
        self._cursor = integers(1)
        self._one = integers(1) + 1
        self._planned = integers(1, stretches + 1)
        self._stretches = self._planned[0, :-1]
        self._offsets = torch.arange(blocks * length, device=device)[:, None]
        self._row_grid = integers(blocks * length, stretches)
        self._rows = self._row_grid.view(-1)
        self._shares = weights.new_zeros(batches.slots)
        self._total_loss = weights.new_zeros(())

        self._adam = Adam(weights) if learn_weights else None
        self._schedule = weights.new_zeros(batches.count, 2)
        self._steps = weights.new_zeros(len(self._rows), channels)
        steps_gradient = _gradient_buffer(self._steps) if learn_series else None
        self.network = StretchNetwork(
            architecture,
            Signal(weights, self._adam.gradient if self._adam else None),
            Signal(self._steps, steps_gradient),
            length,
            stretches,
        )
        self.batch = Batch(
            residual=torch.zeros_like(self.network.forecast),
            gradient=self.network.forecast_gradient,
            share=weights.new_zeros(batches.size),
            windows=self._rows[: batches.size],
        )
        self._loss = loss(self.batch)

        def targets_in(steps: torch.Tensor) -> torch.Tensor:
            rows = steps[architecture.window * stretches :].unfold(0, batches.size, stretches)
            return rows[: architecture.horizon].permute(2, 0, 1)

        by_horizon = (batches.size, architecture.horizon, channels)
        self._forecast = self.network.forecast.view(by_horizon)
        self._residual = self.batch.residual.view(by_horizon)
        self._targets = targets_in(self._steps)

        self._dropout = None
        if learn_weights and dropout:
            place = self._planned[0, -1]
            self._dropout = _DropoutTable(dropout, random, place, self.network.dropout_mask)

        self._learn_series = learn_series
        if steps_gradient is not None:
            self._padded_gradient = torch.zeros_like(self._padded)
            self.series_gradient = self._padded_gradient[:n_steps]
            self._to_targets = list(
                zip(
                    targets_in(steps_gradient).unbind(1),
                    self.batch.gradient.view(by_horizon).unbind(1),
                )
            )
            by_block = steps_gradient.view(blocks, length, stretches, channels)
            self._by_time = by_block.transpose(1, 2)
            self._by_stretch = weights.new_zeros(blocks, stretches, length, channels)
            series_blocks = self._padded_gradient.view(-1, length, channels)
            self._to_series = [(series_blocks[k:], self._by_stretch[k]) for k in range(blocks)]

        self._scale_gradient: Callable[[], None] | None = None
        self._repeater = Repeater(device, replayable=True)
        self.shuffle()

    def scale_gradient_with(self, scale: Callable[[], None], replayable: bool) -> None:
        """Have each step call `scale`, which may change `batch.gradient`, before going backward."""
        self._scale_gradient = scale
        self._repeater = Repeater(self._device, replayable)

    def shuffle(self) -> None:
        self.dealt = self.batches.deal(self._random)
        self._plan[:, :-1].copy_(torch.from_numpy(self.dealt))
        self._shares.copy_(torch.from_numpy(self.batches.shares(self.dealt)))

    def run_epoch(self, learning_rate: float) -> float:
        """Step through every batch, and return their mean loss."""
        count = self.batches.count
        if self._adam:
            self._schedule.copy_(torch.from_numpy(self._adam.schedule(count, learning_rate)))
            places = self._random.randint(_DROPOUT_PLACES, size=count)
            self._plan[:, -1].copy_(torch.from_numpy(places))
        if self._learn_series:
            self._padded_gradient.zero_()
        self._cursor.zero_()
        self._total_loss.zero_()
        self._repeater.run(self.step, count)
        return self._total_loss.item() / count

    def step(self) -> None:
        """Take the next batch. Nothing here may read a value back or depend on Python state."""
        self._load_batch()
        self.network.forward()
        torch.sub(self._forecast, self._targets, out=self._residual)
        self._total_loss.add_(self._loss.evaluate())
        if self._scale_gradient:
            self._scale_gradient()
        self.network.backward()
        if self._learn_series:
            self._add_to_series_gradient()
        if self._adam:
            torch.index_select(self._schedule, 0, self._cursor, out=self._adam.coefficients)
            self._adam.step()
        self._cursor.add_(self._one)

    def _load_batch(self) -> None:
        torch.index_select(self._plan, 0, self._cursor, out=self._planned)
        torch.add(self._offsets, self._stretches, alpha=self.batches.length, out=self._row_grid)
        torch.index_select(self._padded, 0, self._rows, out=self._steps)
        torch.index_select(self._shares, 0, self.batch.windows, out=self.batch.share)
        if self._dropout:
            self._dropout.load()

    def _add_to_series_gradient(self) -> None:
        for to_target, from_forecast in self._to_targets:
            to_target.sub_(from_forecast)
        # Stretches overlap, but their k-th blocks never do. Adding block by block means that no
        # two threads of a GPU race for one sum, so a seed gives the same result every time.
        self._by_stretch.copy_(self._by_time)
        for series_blocks, gradient in self._to_series:
            series_blocks.index_add_(0, self._stretches, gradient)


class _DropoutTable:
    """Masks that are drawn once. Each step reads its own from a random `place`.

    That is cheaper than drawing them, and leaves no random generator inside a CUDA graph.
    """

    def __init__(
        self, rate: float, random: np.random.RandomState, place: torch.Tensor, mask: torch.Tensor
    ) -> None:
        kept = random.random_sample((_DROPOUT_PLACES + len(mask), mask.shape[1])) >= rate
        self._table = torch.from_numpy(kept).to(mask) / (1 - rate)
        self._place, self._mask = place, mask
        self._offsets = torch.arange(len(mask), device=mask.device)
        self._rows = torch.zeros_like(self._offsets)

    def load(self) -> None:
        torch.add(self._offsets, self._place, out=self._rows)
        torch.index_select(self._table, 0, self._rows, out=self._mask)


def _gradient_buffer(steps: torch.Tensor) -> torch.Tensor:
    rows, channels = steps.shape
    # BLAS is three times slower to write very short rows, so those are stored as columns.
    return steps.new_zeros(channels, rows).t() if channels < 16 else torch.zeros_like(steps)

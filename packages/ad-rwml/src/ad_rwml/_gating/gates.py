"""Gates: a value in [0, 1] for each window of a batch.

`values` runs inside a training step, so in the built-in gates it touches only tensors on the
device, and changes them in place. What needs the host happens between epochs.
"""

from __future__ import annotations

import itertools
from typing import Callable

import numpy as np
import torch
from scipy.special import expit

from .._engine.training import Trainer
from .controllers import NEW_SHARE, TauController, running_mean

GateFunction = Callable[[torch.Tensor, torch.Tensor], torch.Tensor]

_TINY = 1e-12
_RECENT_WINDOWS = 5000
_ONE_IN = 20  # wrongness is measured against the error that one window in 20 exceeds

_PERSISTENT_PERCENTILE = 80
_PERSISTENT_REACH = 5
_PERSISTENT_SHARPNESS = 5


class Gate:
    #: Whether `values` may be recorded once and replayed, as a CUDA graph does.
    replayable = True

    def __init__(self, trainer: Trainer) -> None:
        self._batch = trainer.batch
        self._values = torch.zeros_like(trainer.batch.share)

    def begin_epoch(self) -> None:
        pass

    def values(self, errors: torch.Tensor) -> torch.Tensor:
        """Return the gate for the current batch, given each window's mean absolute residual."""
        raise NotImplementedError

    def end_epoch(self, errors: np.ndarray, active: bool) -> dict[str, float]:
        """Learn from every window's error, in time order; return figures for the history."""
        return {}


class Wrongness:
    """A window's error over the 95th percentile of the recent ones, and at most 1."""

    def __init__(self, trainer: Trainer) -> None:
        batches, share = trainer.batches, trainer.batch.share
        self._windows = trainer.batch.windows
        self._capacity = max(_RECENT_WINDOWS, batches.size)
        self._rank_from_top = self._capacity // _ONE_IN + 1
        # A ring of recent errors. A replayed step cannot change a shape, so the ring starts full:
        # 19 parts below every error to one above, which leaves the percentile to the real ones.
        # Padding windows write to a spare place after it.
        self._ring = share.new_full((self._capacity + 1,), -np.inf)
        self._ring[_ONE_IN - 1 :: _ONE_IN] = np.inf
        self._recent = self._ring[:-1]

        order = batches.windows_of(trainer.dealt).ravel()
        self._arrival = torch.from_numpy(order[order < batches.windows].argsort()).to(share.device)
        self._places = self._windows.new_full((batches.slots,), self._capacity)
        self._batch_places = torch.zeros_like(self._windows)
        self._values = torch.zeros_like(share)
        self._seen = 0

    def begin_epoch(self) -> None:
        count = len(self._arrival)
        torch.remainder(self._arrival + self._seen, self._capacity, out=self._places[:count])
        self._seen += count

    def values(self, errors: torch.Tensor) -> torch.Tensor:
        torch.index_select(self._places, 0, self._windows, out=self._batch_places)
        self._ring.index_copy_(0, self._batch_places, errors)
        # Not kthvalue, which older torch refuses on CUDA in deterministic mode.
        percentile = self._recent.topk(self._rank_from_top).values[-1].clamp_min_(_TINY)
        return torch.div(errors, percentile, out=self._values).clamp_max_(1)


class ConfidentlyWrongGate(Gate):
    """Wrongness times confidence. Confidence is high where the running mean error is below tau."""

    def __init__(self, trainer: Trainer, sharpness: float, tau: float) -> None:
        super().__init__(trainer)
        self._wrongness = Wrongness(trainer)
        self._sharpness = float(sharpness)
        self._tau = float(tau)
        self._intercept = self._values.new_zeros(())
        self._new_share = self._values.new_ones(())  # a running mean starts at its first value

    def begin_epoch(self) -> None:
        self._wrongness.begin_epoch()
        self._intercept.fill_(self._sharpness * self._tau)

    def values(self, errors: torch.Tensor) -> torch.Tensor:
        confidence = torch.sub(self._intercept, self._level(errors), alpha=self._sharpness)
        return self._wrongness.values(errors).mul_(confidence.sigmoid_())

    def end_epoch(self, errors: np.ndarray, active: bool) -> dict[str, float]:
        return {"tau": self._tau}

    def _level(self, errors: torch.Tensor) -> torch.Tensor:
        """Take the batch's errors into the running mean, and return it."""
        raise NotImplementedError


class PublishedGate(ConfidentlyWrongGate):
    """One running mean, over batches."""

    def __init__(self, trainer: Trainer, sharpness: float, tau: float) -> None:
        super().__init__(trainer, sharpness, tau)
        self._mean = self._values.new_zeros(())

    def _level(self, errors: torch.Tensor) -> torch.Tensor:
        self._mean.lerp_(torch.dot(errors, self._batch.share), self._new_share)
        self._new_share.fill_(NEW_SHARE)
        return self._mean


class PerStepGate(ConfidentlyWrongGate):
    """A running mean for each time step, over epochs."""

    def __init__(
        self, trainer: Trainer, sharpness: float, tau: float, controller: TauController | None
    ) -> None:
        super().__init__(trainer, sharpness, tau)
        self._means = self._values.new_zeros(trainer.batches.slots)
        self._controller = controller

    def _level(self, errors: torch.Tensor) -> torch.Tensor:
        torch.index_select(self._means, 0, self._batch.windows, out=self._values)
        self._values.lerp_(errors, self._new_share)
        self._means.index_copy_(0, self._batch.windows, self._values)
        return self._values

    def end_epoch(self, errors: np.ndarray, active: bool) -> dict[str, float]:
        figures = super().end_epoch(errors, active)
        self._new_share.fill_(NEW_SHARE)
        if self._controller and active:
            levels = self._means[: len(errors)].cpu().numpy()
            confidences = expit(self._sharpness * (self._tau - levels))
            self._tau = self._controller.next_tau(self._tau, errors, confidences)
        return figures


class PersistenceGate(Gate):
    """Opens where the last epochs' errors were large, and so were most of their neighbours'."""

    def __init__(self, trainer: Trainer) -> None:
        super().__init__(trainer)
        self._by_window = self._values.new_zeros(trainer.batches.slots)
        self._mean = None

    def values(self, errors: torch.Tensor) -> torch.Tensor:
        return torch.index_select(self._by_window, 0, self._batch.windows, out=self._values)

    def end_epoch(self, errors: np.ndarray, active: bool) -> dict[str, float]:
        mean = self._mean = running_mean(self._mean, persistence(errors))
        self._by_window[: len(errors)].copy_(torch.from_numpy(mean))
        return {}


def persistence(errors: np.ndarray) -> np.ndarray:
    cut = np.percentile(errors, _PERSISTENT_PERCENTILE)
    above_before = np.concatenate([[0], np.cumsum(errors > cut)])
    steps = np.arange(len(errors))
    first = np.maximum(steps - _PERSISTENT_REACH, 0)
    end = np.minimum(steps + _PERSISTENT_REACH + 1, len(errors))
    share_above = (above_before[end] - above_before[first]) / (end - first)
    size = (errors - cut) / max(errors.std(), _TINY)
    gate: np.ndarray = expit(_PERSISTENT_SHARPNESS * size)
    gate *= expit(_PERSISTENT_SHARPNESS * (share_above - 0.5))
    return gate


class UserGate(Gate):
    """Calls a user's function on the real windows of each batch."""

    replayable = False  # the function may keep state in Python

    def __init__(self, trainer: Trainer, function: GateFunction) -> None:
        super().__init__(trainer)
        self._function = function
        self._window = trainer.architecture.window
        is_real = trainer.batches.windows_of(trainer.dealt) < trainer.batches.windows
        self._real_rows = itertools.cycle(
            [torch.from_numpy(np.flatnonzero(row)).to(self._values.device) for row in is_real]
        )

    def values(self, errors: torch.Tensor) -> torch.Tensor:
        rows = next(self._real_rows)
        gate = self._function(self._batch.residual[rows], self._batch.windows[rows] + self._window)
        if not isinstance(gate, torch.Tensor) or gate.shape != rows.shape:
            got = f"shape {tuple(gate.shape)}" if isinstance(gate, torch.Tensor) else type(gate)
            raise ValueError(
                f"gate must return a tensor with a value for each of {len(rows)} windows, not {got}"
            )
        return self._values.index_copy_(0, rows, gate.to(self._values).clamp(0, 1))

"""The forecaster's shape, and where each layer lies in one flat vector of weights."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import torch

CONV1_WIDTH = 32
CONV2_WIDTH = 40
HIDDEN_WIDTH = 40

# Two rounds of a 3-tap convolution and a pool of 2 read this many steps.
_PUBLISHED_RECEPTIVE_FIELD = 10


@dataclass(frozen=True)
class Architecture:
    """DeepAnT's network: conv, ReLU, pool, twice; the mean over time; two linear layers.

    A window too short for the published layers loses its pools, and then taps.
    """

    channels: int
    window: int
    horizon: int

    @property
    def taps(self) -> int:
        return min(3, (self.window + 1) // 2)

    @property
    def pool(self) -> int:
        return 2 if self.window >= _PUBLISHED_RECEPTIVE_FIELD else 1

    @property
    def pooled_positions(self) -> int:
        """How many positions of one window are left for the mean over time."""
        after_first = (self.window - self.taps + 1) // self.pool
        return (after_first - self.taps + 1) // self.pool

    @property
    def extent(self) -> int:
        """The steps that a window and its targets cover."""
        return self.window + self.horizon

    @property
    def outputs(self) -> int:
        return self.horizon * self.channels

    def layers(self, flat: torch.Tensor) -> dict[str, tuple[torch.Tensor, torch.Tensor]]:
        """View a flat vector as each layer's (weight, bias). Weights end in (inputs, outputs)."""
        views = {}
        start = 0
        for name, shape in self._weight_shapes().items():
            bias_start = start + int(np.prod(shape))
            end = bias_start + shape[-1]
            views[name] = flat[start:bias_start].view(shape), flat[bias_start:end]
            start = end
        return views

    def initial_weights(self, random: np.random.RandomState) -> np.ndarray:
        """Draw what torch's own layers would: uniform within one over the root of the fan-in."""
        parts = []
        for name, shape in self._weight_shapes().items():
            # The published hidden layer reads the mean twice. Its two halves get the same
            # gradient, so one matrix, their mean, on twice the mean trains as they do.
            copies = 2 if name == "hidden" else 1
            bound = (copies * np.prod(shape[:-1])) ** -0.5
            parts.append(random.uniform(-bound, bound, (copies, *shape)).mean(axis=0).ravel())
            parts.append(random.uniform(-bound, bound, shape[-1]))
        return np.concatenate(parts).astype(np.float32)

    def to_arrays(self, flat: torch.Tensor) -> dict[str, np.ndarray]:
        return {name: view.cpu().numpy().copy() for name, view in self._named_views(flat).items()}

    def from_arrays(self, arrays: dict[str, np.ndarray]) -> torch.Tensor:
        size = sum(int(np.prod(shape)) + shape[-1] for shape in self._weight_shapes().values())
        flat = torch.zeros(size, dtype=torch.float32, device="cpu")
        for name, view in self._named_views(flat).items():
            if np.shape(arrays.get(name, ())) != view.shape:
                raise ValueError(f"The stored weights {name!r} do not suit {self}: fit again.")
            view.numpy()[...] = arrays[name]
        return flat

    def _named_views(self, flat: torch.Tensor) -> dict[str, torch.Tensor]:
        return {
            f"{layer}_{part}": view
            for layer, views in self.layers(flat).items()
            for part, view in zip(("weight", "bias"), views)
        }

    def _weight_shapes(self) -> dict[str, tuple[int, ...]]:
        return {
            "conv1": (self.taps, self.channels, CONV1_WIDTH),
            "conv2": (self.taps, CONV1_WIDTH, CONV2_WIDTH),
            "hidden": (CONV2_WIDTH, HIDDEN_WIDTH),
            "output": (HIDDEN_WIDTH, self.outputs),
        }

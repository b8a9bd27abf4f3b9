"""Which windows go into which batch."""

from __future__ import annotations

import numpy as np

# Longer stretches share more work; more of them make a batch more varied.
_LONGEST_STRETCH = 32
_FEWEST_STRETCHES = 8


def ceil_divide(numerator: int, denominator: int) -> int:
    return -(-numerator // denominator)


class Batches:
    """Cuts `windows` consecutive windows into stretches, and deals those into batches.

    Window i starts at step i. Every batch has the same shape, `stretches` by `length`; slots
    left over hold padding windows, numbered from `windows` up, that have no share in the loss.
    """

    def __init__(self, windows: int, batch_size: int) -> None:
        batch_size = min(int(batch_size), windows)
        self.windows = windows
        self.length = min(_LONGEST_STRETCH, ceil_divide(batch_size, _FEWEST_STRETCHES))
        self.stretches = ceil_divide(batch_size, self.length)
        self.size = self.length * self.stretches
        self.count = ceil_divide(windows, self.size)
        self.slots = self.count * self.size

    def deal(self, random: np.random.RandomState) -> np.ndarray:
        """Return the stretches of each batch, as (batches, stretches).

        They are dealt like cards, so the padding is spread out. A nearly empty last batch would
        give one run of windows a far larger gradient than the rest, and so a false alarm.
        """
        real = ceil_divide(self.windows, self.length)
        order = np.arange(self.count * self.stretches, dtype=np.int64)
        random.shuffle(order[:real])
        return order.reshape(self.stretches, self.count).T

    def windows_of(self, dealt: np.ndarray) -> np.ndarray:
        """Return the windows of each batch, in the network's row order."""
        offsets = np.arange(self.length)[:, None]
        return (dealt[:, None, :] * self.length + offsets).reshape(self.count, self.size)

    def shares(self, dealt: np.ndarray) -> np.ndarray:
        """Return each window's weight in the mean over its batch."""
        windows = self.windows_of(dealt)
        real = windows < self.windows
        shares = np.empty(self.slots, dtype=np.float32)
        shares[windows] = real / real.sum(axis=1, keepdims=True)
        return shares

"""Views of how far each channel is from what the other channels imply at the same step."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ad_core.numerics import spread_sample

from ._channels import Channels
from ._limits import FAINT
from ._views import View, smoothed

_WIDTH = 8
_FIT_STEPS = 8192
# With at most this many steps for each channel, it is faster to invert over the steps.
_FEW_STEPS_SHARE = 0.7


class Relations(NamedTuple):
    """``matrix`` turns a step into each channel's regression error, with a spread of at most 1.

    A channel that is alone, or unrelated to the others, is simply measured from its mean.
    """

    matrix: np.ndarray
    limits: np.ndarray

    @classmethod
    def learn(cls, Z: np.ndarray, steps: np.ndarray, channels: Channels, mixed: bool) -> Relations:
        sample = Z[:, spread_sample(steps, _FIT_STEPS)].astype(np.float64)
        count, n = sample.shape
        # With few steps for each channel, much of what looks like a relation is chance.
        ridge = np.where(channels.is_constant, 1, FAINT + (count / n) ** 2)
        precision, errors = _precision(sample, ridge)
        spreads = np.sqrt(np.diag(precision))[:, None]
        precision /= spreads
        limits = channels.limits((errors / spreads) ** 2, mixed)
        # Any move of a constant channel is at least 1, and is a surprise.
        limits[channels.is_constant] = 1 - FAINT
        return cls(precision, limits.astype(np.float32))

    @property
    def reach(self) -> int:
        """How many steps on either side the views can depend on."""
        return _WIDTH

    def views(self, Z: np.ndarray, causal: bool) -> list[View]:
        squares = (self.matrix @ Z.astype(np.float64)).astype(np.float32)
        squares *= squares
        return [
            View("relation 1", 1, squares / self.limits[:, None]),
            smoothed("relation", squares, _WIDTH, causal),
        ]


def _precision(sample: np.ndarray, ridge: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The inverse of the channels' covariance plus ``ridge``, and its product with ``sample``."""
    count, n = sample.shape
    if n > _FEW_STEPS_SHARE * count:
        covariance = sample @ sample.T / n + np.diag(ridge)
        precision = np.linalg.inv(covariance) if count > 1 else 1 / covariance
        return precision, precision @ sample
    # By Woodbury's identity, a matrix with a row for each step can be inverted instead.
    scaled = sample / ridge[:, None]
    product = scaled @ np.linalg.inv(sample.T @ scaled / n + np.eye(n))
    precision = product @ (scaled.T / -n)
    precision[np.diag_indices(count)] += 1 / ridge
    return precision, product

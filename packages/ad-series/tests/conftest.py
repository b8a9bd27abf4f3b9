import numpy as np
import pytest


@pytest.fixture
def make_series():
    """Clean series of several kinds, as (steps, channels)."""

    def make(kind, steps=3000, channels=1, seed=0):
        random = np.random.RandomState(seed)
        time = np.arange(steps)[:, None]
        noise = random.standard_normal((steps, channels))
        day = np.sin(2 * np.pi * time / 24 + 6 * random.rand(channels))
        return {
            "noise": noise,
            "exact cycle": day,
            "daily": day + 0.1 * noise,
            "weekly": day * np.where(time // 24 % 7 < 5, 1, 0.4) + 0.1 * noise,
            "exact line": 0.01 * time + 0 * noise,
            "trend": 0.05 * time + noise,
            "growth": (3 * time / steps) ** 2 + 0.05 * noise,
            "trend and cycle": 0.005 * time + day + 0.1 * noise,
            "walk": noise.cumsum(axis=0),
        }[kind]

    return make

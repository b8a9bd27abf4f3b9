"""Tables with nothing wrong in them."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ..protocols import detector_from_spec

NOISES: dict[str, Callable[[np.random.Generator, tuple[int, int]], np.ndarray]] = {
    "Gaussian": lambda random, shape: random.standard_normal(shape),
    "uniform": lambda random, shape: random.random(shape),
    "Student's t, 3 degrees": lambda random, shape: random.standard_t(3, shape),
    "lognormal, correlated": lambda random, shape: np.exp(
        0.6 * random.standard_normal(shape) + 0.8 * random.standard_normal((shape[0], 1))
    ),
    "exponential, 90% zeros": lambda random, shape: (
        random.standard_exponential(shape) * (random.random(shape) < 0.1)
    ),
    "low counts": lambda random, shape: random.poisson(np.geomspace(0.2, 5, shape[1]), shape),
    "a far tenth": lambda random, shape: (
        random.standard_normal(shape) + 8 * (random.random((shape[0], 1)) < 0.1)
    ),
    "eight Gaussian clusters": lambda random, shape: (
        random.standard_normal(shape) + random.choice(random.normal(0, 6, (8, shape[1])), shape[0])
    ),
}


def share_flagged(noise: str, shape: tuple[int, int], spec: str = "auto") -> float:
    """The share of 2,000 later rows that is flagged after a table of that shape; a mean of five."""
    shares = []
    for seed in range(5):
        X = NOISES[noise](np.random.default_rng(seed), (shape[0] + 2000, shape[1]))
        shares.append(detector_from_spec(spec).fit(X[: shape[0]]).is_anomaly(X[shape[0] :]).mean())
    return float(np.mean(shares))

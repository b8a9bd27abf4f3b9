import numpy as np
import pytest


@pytest.fixture
def X():
    """Correlated, skewed columns in very different units."""
    random = np.random.RandomState(0)
    mixed = random.standard_exponential((150, 5)) @ random.standard_normal((5, 5))
    return mixed * [1, 30, 0.01, 5, 1000] + [0, 100, 1, -40, 0]

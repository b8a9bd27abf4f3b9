import numpy as np
import pytest


@pytest.fixture
def two_kinds():
    """Rows, labels and truth. The first 12 of 60 anomalies are known; their kinds alternate."""
    X = np.random.RandomState(0).normal(size=(400, 4))
    X[0:60:2, :2] += [7, -7]
    X[1:60:2, :2] += [-7, 7]
    return X, (np.arange(400) < 12).astype(int), np.arange(400) < 60

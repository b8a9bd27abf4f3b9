import numpy as np
import pytest


@pytest.fixture(scope="session")
def planted():
    """Makes Gaussian rows whose first `anomalies` are moved; the first `known` are marked."""

    def make(rows=1000, columns=4, anomalies=50, known=10, shift=4.0, seed=0):
        X = np.random.RandomState(seed).normal(size=(rows, columns))
        X[:anomalies, :2] += shift
        return X, (np.arange(rows) < known).astype(int), np.arange(rows) < anomalies

    return make

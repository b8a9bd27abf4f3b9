import numpy as np
import pytest
from hypothesis import settings

# No deadline: the first example pays for compiling.
settings.register_profile("seeded", deadline=None, derandomize=True, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture
def table():
    """A standardised table with skewed, related and heavy-tailed columns, and no ties."""
    random = np.random.RandomState(0)
    X = random.standard_normal((600, 6))
    X[:, 1] = np.exp(X[:, 1])
    X[:, 2] = -random.gamma(2, size=600) + X[:, 0]
    X[:, 3] = random.standard_t(3, size=600)
    X[:12] += 4
    return (X - X.mean(axis=0)) / X.std(axis=0)


@pytest.fixture
def new_rows(table):
    """Rows that are not in `table`, but lie within its range."""
    return 0.7 * table[:200] + 0.3 * table[200:400]

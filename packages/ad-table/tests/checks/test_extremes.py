"""Values that are extreme for their column."""

import numpy as np
import polars as pl
import pytest

from ad_table import detect

from .tables import ROWS


@pytest.mark.parametrize("factor", [1e4, 1e-4])
def test_a_group_that_is_odd_as_a_whole(factor):
    rng = np.random.default_rng(0)
    supplier = np.r_[[4] * 15, rng.integers(0, 4, ROWS)]
    amount = rng.lognormal(8, 0.4, len(supplier)) * np.array([1, 3, 10, 30, factor])[supplier]
    result = detect(pl.DataFrame({"supplier": np.array(list("ABCDE"))[supplier], "sum": amount}))
    assert result.by == ["supplier"]
    assert sorted(np.argsort(-result.scores)[:15]) == list(range(15))
    assert result.flags[:15].all()

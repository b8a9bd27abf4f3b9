"""Duplicates and drift go by hashes, so different rows must not share one."""

from itertools import product

import numpy as np
import pytest

from ad_table._schema.hashing import hash_rows

LEVELS = {
    "counts": np.arange(24.0),
    "signs": np.r_[-12:12] + 0.5,
    "powers of two": 2.0 ** np.arange(-12, 12),
    "cents": 1e6 + np.arange(24) / 100,
}


@pytest.mark.parametrize("levels", LEVELS.values(), ids=LEVELS)
def test_the_rows_of_a_grid_get_distinct_and_even_hashes(levels):
    hashes = hash_rows(np.array(list(product(levels, repeat=4))))
    assert len(np.unique(hashes)) == len(hashes)
    shares = np.bincount((hashes >> np.uint64(60)).astype(int)) * 16 / len(hashes)
    assert np.abs(shares - 1).max() < 0.05


def test_a_hash_depends_on_neither_the_layout_nor_the_other_rows_and_columns():
    X = np.random.default_rng(0).normal(size=(5_000, 20))
    X[::3, 4], X[::5, 7] = np.nan, 0
    whole = hash_rows(X[:, [7, 4, 9]])
    X[::3, 4], X[::5, 7] = -np.nan, -0.0
    assert np.array_equal(hash_rows(np.asfortranarray(X), columns=[7, 4, 9]), whole)
    assert np.array_equal(hash_rows(X[100:103], columns=[7, 4, 9]), whole[100:103])

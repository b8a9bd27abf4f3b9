"""Numbers that name something are no quantities."""

import numpy as np
import polars as pl

from ad_table import detect


def test_codes_are_told_from_quantities_by_their_values():
    rng = np.random.default_rng(0)

    def drawn(values):
        return rng.choice(np.asarray(values).astype(np.int64), 3_000)

    codes = {
        "a": drawn(5_142_000_000 + rng.integers(0, 999_999, 200)),
        "b": drawn(rng.integers(10_000, 99_999, 200)),
        "c": drawn(rng.choice([20_100, 20_800, 38_100, 60_600], 200) + rng.integers(0, 99, 200)),
    }
    quantities = {
        "d": drawn(rng.lognormal(10.8, 0.25, 200)),  # each employee's salary, month after month
        "e": drawn(100 * rng.integers(100, 999, 200)),
        "f": rng.normal(50_000, 100, 3_000).round(),
        "g": drawn(rng.lognormal(12, 2, 200)),
    }
    roles = {use.name: use.role for use in detect(pl.DataFrame(codes | quantities)).columns}
    assert roles == dict.fromkeys(codes, "id") | dict.fromkeys(quantities, "number")


def test_long_numbers_named_like_codes_are_codes_at_any_length():
    rng = np.random.default_rng(0)
    numbers = (10 ** rng.uniform(8, 13, 400)).astype(np.int64)[np.r_[:400, :80]]
    frame = pl.DataFrame({"SHOPNUM": numbers, "bytes": numbers[::-1]})
    assert [use.role for use in detect(frame).columns] == ["id", "number"]


def test_long_numbers_of_one_length_are_codes_however_often_they_recur():
    rng = np.random.default_rng(0)
    tracts = 42_003_000_000 + 100 * rng.choice(6_000, 400, replace=False)
    frame = pl.DataFrame({"tract": np.r_[tracts, tracts[:80]], "visits": rng.poisson(9, 480)})
    assert [use.role for use in detect(frame).columns] == ["id", "number"]

"""Sums, differences, products and ratios that nearly all rows keep."""

import numpy as np
import polars as pl
import pytest

from ad_table import detect

from .tables import BAD, ROWS, C, flagged, invoices, leading, planted


@pytest.mark.parametrize("seed", range(12))
def test_any_short_formula_is_found_among_other_columns(seed):
    rng = np.random.default_rng(seed)
    values = rng.lognormal(3, 0.7, (600, 12)).round(2)
    terms = rng.choice(12, 2 + seed % 3 * (seed % 2 == 0) + (seed % 4 == 1), replace=False)
    signs = np.r_[1, rng.choice([1, 1, -1], len(terms) - 1)]
    result = np.prod(values[:, terms] ** signs, axis=1) if seed % 2 else values[:, terms] @ signs
    result[[5, 50, 500]] = 1.3 * result[[5, 50, 500]] + 1
    frame = pl.DataFrame(values).insert_column(seed, pl.Series("result", result.round(2)))
    assert flagged(detect(frame), "rule") == [5, 50, 500]


def test_a_sum_with_mostly_empty_terms_and_gaps():
    rng = np.random.default_rng(0)
    a, b = (rng.lognormal(6, 2, (2, 3_000)) * (rng.random((2, 3_000)) < [[0.3], [0.04]])).round()
    total = a + b
    total[7] += 50
    a[::20] = np.nan
    assert flagged(detect(pl.DataFrame({"a": a, "b": b, "total": total})), "rule") == [7]


@pytest.mark.parametrize("unit", [1, 100])
@pytest.mark.parametrize("share", [0.02, 0.4])
def test_a_discount_is_part_of_the_formula(share, unit):
    rng = np.random.default_rng(0)
    discount = rng.choice([0.1, 0.25], ROWS) * (rng.random(ROWS) < share)
    frame = invoices().select("quantity", "price", discount=pl.Series(discount) * unit)
    frame = frame.with_columns(due=(C("quantity") * C("price") * (1 - discount)).round(2))
    result = detect(planted(frame, "due", (C("due") + 2).round(2)))
    assert flagged(result, "rule") == BAD
    assert "quantity * price * (1 - discount" in leading(result, BAD[0])["message"]


def test_exceptions_that_another_column_explains_break_no_formula():
    is_export = pl.int_range(ROWS) % 40 == 0
    frame = invoices().select(
        "net",
        tax=pl.when(is_export).then(0).otherwise("tax"),
        market=pl.when(is_export).then(pl.lit("export")).otherwise(pl.lit("home")),
    )
    assert flagged(detect(frame), "rule") == []


@pytest.mark.parametrize(("blur", "found"), [("a cent", BAD), ("a long tail", [])])
def test_near_misses_break_no_formula(blur, found):
    rng = np.random.default_rng(0)
    off = 0.03 * (rng.random(ROWS) < 0.04) if blur == "a cent" else 0.005 * rng.standard_t(2, ROWS)
    off[BAD] = 0.9
    frame = invoices().select("price", "margin", due=(C("price") + C("margin") + off).round(2))
    assert flagged(detect(frame), "rule") == found


def test_columns_that_mostly_agree_keep_no_formula():
    rng = np.random.default_rng(0)
    ticked, booked = rng.random(ROWS) < 0.02, rng.integers(1, 15, ROWS)
    frame = pl.DataFrame(
        {
            "ticked": ticked * 1.0,
            "confirmed": (ticked ^ (rng.random(ROWS) < 0.007)) * 1.0,
            "booked": booked,
            "stayed": booked + (rng.random(ROWS) < 0.04),
        }
    )
    assert flagged(detect(frame), "rule") == []


@pytest.mark.parametrize("seed", range(3))
def test_two_columns_that_nearly_cancel_are_no_terms(seed):
    frame = invoices(seed, 300).with_columns(C(pl.Date).cast(pl.Int64) + 25_569, C("net") * 10)
    assert flagged(detect(frame.drop("total", "margin", "fee")), "rule") == []

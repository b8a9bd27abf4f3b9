"""A reason names the wrong column and no other, and what it says is true."""

import re

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from ad_table import detect


@pytest.mark.parametrize("detector", ["auto", "mahalanobis", "pca"])
@pytest.mark.parametrize("seed", range(3))
def test_closely_tied_columns_are_not_blamed_for_a_third(detector, seed):
    rng = np.random.default_rng(seed)
    net = rng.lognormal(6, 0.7, 1500).round(2)
    wait = rng.normal(30, 5, 1500).round()
    wait[:5] = 90, 130, 200, 400, 800
    frame = pl.DataFrame({"net": net, "vat": (net * 0.19).round(2), "wait": wait})
    for reason in detect(frame, detector=detector).verdicts["reason"][:5]:
        assert re.fullmatch(r"wait \d+ is high \(typically \d+ to \d+\)", reason)


def test_two_cells_that_are_wrong_together_are_both_named():
    values = np.random.default_rng(0).normal(size=(1000, 5))
    values[:, 1] += 2 * values[:, 0]
    values[0, :2] = 20, 40
    reason = detect(pl.DataFrame(values, list("abcde"))).verdicts["reason"][0]
    assert sorted(clause[0] for clause in reason.split("; ")) == ["a", "b"]


def test_what_is_called_typical_is_what_similar_rows_hold():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 100, 4000)
    y = x + 12 * np.sin(x / 8) + rng.normal(0, 1, 4000)  # far from any straight line
    y[:30] = np.where(x[:30] > 50, x[:30] - 45, x[:30] + 45)
    reasons = detect(pl.DataFrame({"x": x, "y": y}), contamination=0.01).verdicts["reason"]
    pattern = r"(\w) \S+ is \w+ for (\w) (\S+) \(typically about (\S+)\)"
    claims = re.findall(pattern, "\n".join(reasons.drop_nulls()))
    assert len(claims) >= 15
    for column, partner, at, typical in claims:
        values = {"x": x, "y": y}
        nearest = values[column][np.argsort(np.abs(values[partner] - float(at)))[:50]]
        assert np.quantile(nearest, 0.05) - 1 <= float(typical) <= np.quantile(nearest, 0.95) + 1


@pytest.mark.parametrize("width", [1, 2, 6])
def test_every_reason_says_something(width):
    values = np.random.default_rng(0).normal(size=(600, width))
    values += 12 * (np.arange(600) % 2)[:, None]
    values[0] = 6
    reasons = detect(pl.DataFrame(values), detector="knn", contamination=0.1).verdicts["reason"]
    assert re.search("together with" if width > 1 else "not an extreme one", reasons[0])
    assert not reasons.str.contains("for this row|stands out").any()


@pytest.mark.usefixtures("no_cell_checks")
def test_a_small_value_in_a_wide_column_keeps_its_digits():
    rng = np.random.default_rng(0)
    size = rng.lognormal(3, 3, 3000)
    cost = size / 10 * rng.lognormal(0, 0.05, 3000)
    size[0], cost[0] = 1.3, 1.466
    reason = detect(pl.DataFrame({"size": size * 10, "cost": cost * 10})).verdicts["reason"][0]
    numbers = sorted(map(float, re.findall(r"\d[\d.]*", reason)))
    expected = [1.3, 13, 14.66] if reason.startswith("cost") else [13, 14.66, 146.6]
    assert_allclose(numbers, expected, rtol=0.06)


def test_a_broken_proportion_is_filed_under_the_column_that_the_reason_names():
    rng = np.random.default_rng(0)
    shop, items = rng.integers(0, 5, 2000), rng.lognormal(4, 0.4, 2000).round()
    amount = (items * 3.0**shop * rng.lognormal(0, 0.05, 2000)).round(2)
    items[0], amount[1] = items[0] * 12, amount[1] * 12
    found = detect(
        pl.DataFrame({"shop": shop, "items": items, "amount": amount}), by="shop"
    ).findings
    assert found.filter(pl.col("row") <= 2, "flagged")["column"].to_list() == ["items", "amount"]
    assert all(
        m.startswith(f"{c} ") for c, m in found.drop_nulls("column")["column", "message"].rows()
    )


@pytest.mark.parametrize(
    "options", [{"ignore": "fraud"}, {"known": "fraud"}, {"detector": "iforest", "by": "shop"}]
)
def test_the_order_of_the_rows_changes_no_score(payments, options):
    days = pl.Series(np.datetime64("2024-01-01") + np.arange(9000) // 30).scatter(
        5, np.datetime64("2026-01-01").item()
    )
    frame = pl.concat([payments.with_columns(pl.col("items") + n) for n in range(3)])
    frame = frame.drop("id").with_columns(day=days)
    order = np.random.default_rng(0).permutation(frame.height)
    plain, shuffled = detect(frame, **options), detect(frame[order], **options)
    assert_allclose(shuffled.scores, plain.scores[order], rtol=1e-5, atol=1e-6)
    assert_array_equal(shuffled.flags, plain.flags[order])

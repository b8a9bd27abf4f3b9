import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

from ad_table import detect
from ad_table._features.groups import Measures

N = 3000


@pytest.fixture
def sales():
    """Thirty products whose prices span a factor of a thousand."""
    rng = np.random.default_rng(0)
    product = np.r_[0, rng.integers(0, 30, N - 1)]
    quantity = np.r_[50, rng.lognormal(4, 0.8, N - 1).round() + 1]
    value = quantity * np.geomspace(1, 1000, 30)[product] * rng.lognormal(0, 0.08, N)
    return {"product": [f"p{n}" for n in product], "quantity": quantity, "value": value.round(2)}


def test_an_ordinary_value_at_the_wrong_price_names_both_columns_and_the_group(sales):
    sales["value"][0] = 150
    frame = pl.DataFrame(sales)
    assert not detect(frame, ignore="product").flags[0]
    result = detect(frame, by="product")
    top = result.suspects[0]
    assert (top.row, top.flagged, result.by) == (1, True, ["product"])
    clause, typical = top.reason.rstrip(")").split(" (typically ")
    assert clause.replace(".00", "") == "value 150 is high for product p0 and quantity 50"
    assert_allclose([float(end) for end in typical.split(" to ")], [44, 57], rtol=0.08)
    assert result.flags.mean() < 0.01


def test_a_huge_order_at_the_right_price_is_still_seen(sales):
    sales["quantity"][0] = sales["value"][0] = 500_000
    top = detect(pl.DataFrame(sales), by="product").suspects[0]
    assert (top.row, top.flagged) == (1, True)
    assert top.reason.startswith("quantity 500,000 is high for product p0 (typically")


def test_the_wrong_one_of_the_pair_is_the_subject(sales):
    sales["quantity"][0] = 5000
    reason = detect(pl.DataFrame(sales), by="product").suspects[0].reason
    assert reason.startswith("quantity 5,000 is high for product p0 and value")


def test_the_group_is_found_without_being_told_and_can_be_refused(sales):
    sales["value"][0] = 150
    frame = pl.DataFrame(sales).with_columns(till=pl.Series(list("abc") * (N // 3)))
    result = detect(frame)
    assert (result.by, result.suspects[0].row) == (["product"], 1)
    assert '--use "product=category"' in result.notes[0]
    assert detect(frame, use="product=category").by == []
    assert detect(frame.drop("product")).by == []


def test_a_column_that_marks_the_anomalies_is_not_taken_for_their_group():
    bad = np.arange(1000) < 100
    frame = pl.DataFrame(
        {"x": np.random.default_rng(0).normal(30.0 * bad), "status": np.where(bad, "bad", "ok")}
    )
    result = detect(frame)
    assert result.by == []
    assert result.scores[bad].min() > np.quantile(result.scores[~bad], 0.9)


def test_each_group_has_its_own_spread():
    wide = np.arange(1000) % 2 == 1
    x = np.random.default_rng(0).normal(0, np.where(wide, 100, 1)).round(1)
    x[0] = 12
    result = detect(pl.DataFrame({"kind": np.where(wide, "wide", "narrow"), "x": x}), by="kind")
    low, high = (
        np.quantile(x[~wide], 0.05, method="higher"),
        np.quantile(x[~wide], 0.95, method="lower"),
    )
    assert (
        result.suspects[0].reason == f"x 12.0 is high for kind narrow (typically {low} to {high})"
    )
    assert result.flags.mean() < 0.01


def test_a_cent_off_a_fixed_price_is_no_anomaly(sales):
    fixed = np.array(sales["product"]) == "p0"
    sales["quantity"][fixed], sales["value"][fixed], sales["value"][0] = 50, 50, 50.01
    assert not detect(pl.DataFrame(sales), by="product").flags[fixed].any()


@pytest.mark.usefixtures("no_cell_checks")
def test_a_tiny_or_missing_group_is_judged_against_the_whole(sales):
    sales["product"][:3] = "new", "other", None
    sales["value"][1] = 1e12
    result = detect(pl.DataFrame(sales), by="product")
    assert result.flags[:3].tolist() == [False, True, False]
    assert "for product" not in result.frame["reason"][1]
    assert "judged 3 rows against the whole table" in result.notes[0]


def test_a_huge_value_is_seen_although_its_partner_is_missing(sales):
    sales["quantity"][:50], sales["value"][0] = np.nan, 1e8
    result = detect(pl.DataFrame(sales), by="product")
    assert result.suspects[0].reason.startswith("value 100,000,000")
    assert result.flags[:50].sum() == 1


def test_several_columns_name_one_group():
    rng = np.random.default_rng(0)
    shop, day = rng.integers(0, 2, (2, 800))
    x = rng.normal(20 * (shop ^ day))
    x[0] = 20 - x[0]
    result = detect(pl.DataFrame({"shop": shop, "day": day, "x": x}), by=["shop", "day"])
    assert result.suspects[0].row == 1
    assert f"for shop / day {shop[0]} / {day[0]}" in result.suspects[0].reason


def test_a_huge_row_that_keeps_its_sum_breaks_no_proportion():
    rng = np.random.default_rng(2)
    net, shipping = rng.lognormal(6, 0.5, 900).round(2), rng.choice([4.95, 9.9, 24.9], 900)
    net[7], shipping[7] = 21_439.82, 4.95
    frame = pl.DataFrame({"shop": list("abc") * 300, "net": net, "shipping": shipping})
    frame = frame.with_columns(total=(pl.col("net") + pl.col("shipping")).round(2))
    findings = detect(frame, by="shop").findings.filter(pl.col("row") == 8)
    assert set(findings["kind"]) == {"extreme"}


@pytest.mark.parametrize("batch_rows", [None, 700])
def test_a_tenfold_price_is_flagged_although_errors_of_all_sizes_form_one_tail(sales, batch_rows):
    factors = np.exp(0.25 * np.random.default_rng(1).standard_t(2.5, N))
    frame = pl.DataFrame(sales).with_columns((pl.col("value") * factors).round(2))
    result, off = detect(frame, by="product", batch_rows=batch_rows), np.abs(np.log10(factors))
    gross = np.flatnonzero(off > 1.15)
    assert len(gross) > 5
    assert result.flags[gross].all()
    assert not result.flags[off < 0.7].any()
    assert {"relation"} == set(result.findings.filter("flagged")["kind"])


def test_a_second_unit_that_a_group_often_sells_in_is_no_wrong_price(sales):
    by_the_dozen = np.arange(N) % 8 == 1
    sales["value"] *= np.where(by_the_dozen, 12, 1)
    sales["value"][0] *= 1000
    result = detect(pl.DataFrame(sales), by="product")
    assert result.flags[0]
    assert result.flags[by_the_dozen].mean() < 0.03


@pytest.mark.parametrize("seed", range(3))
def test_each_groups_measures_are_those_of_its_own_rows(seed):
    rng = np.random.default_rng(seed)
    groups = np.minimum(rng.zipf(1.3, 30_000), 300) - 2  # of all sizes, and some rows in none
    values = rng.normal(size=(len(groups), 3)).round(1)
    values[rng.random(values.shape) < [0, 0.3, 0.9]] = np.nan
    values[:, 0] *= rng.random(len(groups)) < 0.1
    found = Measures.of(values, groups, 310)
    for code, column in np.ndindex(311, 3):
        own = values[groups == code, column]
        own, expected = own[~np.isnan(own)], [np.nan, np.nan, np.nan, 0]
        if len(own):
            off = np.abs(own - np.median(own))
            spread = np.quantile(off, 0.75, method="lower") / 1.15 or 1.25 * off.mean()
            low, high = (
                np.quantile(own, 0.05, method="higher"),
                np.quantile(own, 0.95, method="lower"),
            )
            expected = [np.median(own), low, high, spread]
        stats = found.medians, found.low, found.high, found.spreads
        np.testing.assert_allclose([each[code, column] for each in stats], expected, atol=1e-12)
        assert np.nan_to_num(found.sizes[code, column]) == len(own)

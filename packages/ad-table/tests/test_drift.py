from dataclasses import asdict
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy.stats import chi2_contingency

import ad_table
from ad_table._drift import changes, distinct

STORED = Path(__file__).parent / "stored" / "0.1.0"
ROW = pl.int_range(pl.len())


def orders(rows, seed, first_day=0):
    rng = np.random.default_rng(seed)
    day = np.datetime64("2024-01-01") + first_day + rng.integers(0, 300, rows)
    return pl.DataFrame(
        {
            "price": rng.lognormal(4, 0.3, rows).round(2),
            "items": rng.poisson(3, rows),
            "card": rng.choice(["visa", "master", "cash"], rows, p=[0.6, 0.3, 0.1]),
            "product": [f"p{n}" for n in rng.zipf(1.4, rows) % 5000],
            "day": day,
            "day_number": day.astype(int) / 365,
            "secret": rng.choice(["alpha", "omega"], rows),
        }
    )


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("drift") / "orders.ad"
    ad_table.detect(orders(3000, 0), ignore="secret", detector="pca", save=path)
    return ad_table.load(path)


def drift_of(result):
    return result.problems.filter(kind="drift")


CHANGES = {
    "shift": (pl.col("price") * 1.3, "price", "price is higher: its median is about 7"),
    "fall": (pl.col("price") / 1000, "price", "price is lower: its median is about 0.05"),
    "spread": (pl.col("price") ** 3 / 54.6**2, "price", r"price is (at least|above|below|at most)"),
    "gaps": (pl.when(ROW % 5 < 2).then("price"), "price", r"price is 60% empty \(0% in training\)"),
    "no dates": (pl.when(ROW % 2 == 0).then("day"), "day", "day is 50% empty"),
    "no cards": (pl.lit(None, pl.String).alias("card"), "card", "card is 100% empty"),
    "collapse": (pl.lit(50).alias("price"), "price", "price is 50.00 in 100% of rows"),
    "one card": (pl.lit("visa").alias("card"), "card", "card is visa in 100% of rows"),
    "new card": (pl.col("card").replace("master", "amex"), "card", "new values, such as amex,"),
    "mix": (pl.col("card").replace("master", "cash"), "card", r"card is cash in \d\d% of rows"),
    "repeats": (pl.all().gather(ROW // 2), None, "50% of rows repeat an earlier row"),
}


@pytest.mark.parametrize("name", CHANGES)
def test_each_change_is_reported_with_its_column_and_no_other(model, name):
    change, column, message = CHANGES[name]
    result = model.score(orders(1000, 1).with_columns(change))
    found = drift_of(result)
    assert found["column"].to_list() == [column]
    assert found["example"].str.contains(message).all(), found["example"][0]
    assert result.has_drifted is True
    assert result.problems["kind"][0] == "drift"
    assert "drift" not in result.findings["kind"]


@pytest.mark.parametrize("rows", [1, 8, 200, 30_000])
def test_unchanged_rows_are_quiet_whatever_their_dates(model, rows):
    for seed in range(1, 11 if rows <= 200 else 2):
        assert model.score(orders(rows, seed, first_day=400 * seed)).has_drifted is False


def test_a_certain_but_small_change_is_quiet(model):
    later = orders(30_000, 1).with_columns(pl.when(ROW % 50 > 0).then(pl.col("price") * 1.02))
    assert model.score(later).has_drifted is False


def test_a_longer_file_may_repeat_more_by_chance(tmp_path):
    def dice(rows):
        return pl.DataFrame(np.random.default_rng(rows).integers(0, 12, (rows, 3)))

    ad_table.detect(dice(400), detector="pca", save=tmp_path / "m.ad")
    assert dice(5000).n_unique() < 2000
    assert ad_table.score(tmp_path / "m.ad", dice(5000)).has_drifted is False


def test_batches_count_as_memory_does(model, tmp_path, in_parts):
    later = orders(3000, 1).with_columns(pl.col("price") * 1.3, pl.col("card").str.reverse())
    later = pl.concat([later, later.reverse()]).rename(str.upper)
    whole = drift_of(model.score(later))
    assert set(whole["column"]) == {"PRICE", "CARD", None}
    assert_frame_equal(drift_of(model.score(in_parts(later), batch_rows=700)), whole)

    options = {"ignore": "secret", "detector": "pca", "batch_rows": 700, "sample_rows": 1500}
    ad_table.detect(orders(3000, 0), save=tmp_path / "m.ad", **options)
    sampled = drift_of(ad_table.score(tmp_path / "m.ad", later))
    assert_frame_equal(
        *(each.filter(pl.col("column").ne_missing("PRICE")) for each in (sampled, whole))
    )


def test_groups_and_the_days_between_dates_are_watched(tmp_path):
    def shipped(rows, seed, days):
        delay = pl.Series(np.random.default_rng(seed).poisson(days, rows))
        return orders(rows, seed).with_columns(sent=pl.col("day") + pl.duration(days=delay))

    ad_table.detect(shipped(2000, 0, 3), by="card", detector="pca", save=tmp_path / "m.ad")
    later = shipped(1000, 1, 9).filter(pl.col("card") != "master")
    assert set(drift_of(ad_table.score(tmp_path / "m.ad", later))["column"]) == {"card", "sent"}


def test_an_ignored_column_leaves_no_trace(model, tmp_path):
    other = orders(3000, 0).with_columns(secret=pl.lit("gamma"))
    ad_table.detect(other, ignore="secret", detector="pca", save=tmp_path / "m.ad")
    again = ad_table.load(tmp_path / "m.ad")._model.profile
    np.testing.assert_equal(asdict(again), asdict(model._model.profile))
    assert model.score(other).has_drifted is False


def test_only_a_saved_table_model_of_this_version_can_tell():
    old = ad_table.load(STORED / "jobs" / "plain.ad")
    result = old.score(STORED / "orders.csv")
    assert (old.tells_drift, result.has_drifted) == (False, None)
    assert any("cannot tell drift" in note for note in result.notes)
    assert ad_table.detect(orders(100, 0), detector="pca").has_drifted is None


def test_chance_is_judged_by_the_g_test():
    for before, after in [(30, 90), (5, 3), (200, 170)]:
        table = [[before, 1000 - before], [after, 400 - after]]
        ratio = chi2_contingency(table, correction=False, lambda_="log-likelihood")[0] / 2
        shares, edge = changes.Shares(before / 1000, 1000, after / 400, 400), 0.01 * np.exp(ratio)
        assert shares.beat_chance(0.99 * edge)
        assert not shares.beat_chance(1.01 * edge)


def test_distinct_rows_are_estimated_beyond_those_kept(model, monkeypatch):
    monkeypatch.setattr(distinct, "_KEPT", 2000)
    later = orders(9000, 1)
    result = model.score(pl.concat([later, later[np.zeros(3000, int)]]), batch_rows=5000)
    assert drift_of(result)["rows"].max() == pytest.approx(3000, rel=0.2)


def test_a_partner_shows_a_rise_that_a_short_file_would_hide(tmp_path):
    def goods(rows, seed, rise=1.0):
        rng = np.random.default_rng(seed)
        weight = rng.lognormal(3, 1, rows)
        price = weight * rng.lognormal(2, 0.2, rows) * rise
        return pl.DataFrame({"weight": weight.round(2), "price": price.round(2)})

    ad_table.detect(goods(3000, 0), detector="pca", save=tmp_path / "m.ad")
    model = ad_table.load(tmp_path / "m.ad")
    named = [drift_of(model.score(goods(200, n, 1.3)))["column"].to_list() for n in range(1, 21)]
    assert named.count(["price"]) >= 16
    assert not any(model.score(goods(200, seed)).has_drifted for seed in range(1, 21))


@pytest.mark.parametrize("rows", [1, 2])
def test_a_faulty_row_or_two_are_no_drift_in_a_short_file(model, rows):
    result = model.score(orders(rows, 1).with_columns(price=pl.lit("soon")))
    assert result.flags.all()
    assert result.has_drifted is False

"""``ad detect --time`` and ``ad score``, from file to file, with the real series detectors."""

import numpy as np
import polars as pl
import pytest

import ad_table
from ad_cli.main import main

WEEK = 168
SPIKE, HOLIDAY = 700, 6 * WEEK + 48


def shop(weeks, first_week=0, seed=0):
    hours = np.arange(first_week * WEEK, (first_week + weeks) * WEEK)
    noise = np.random.default_rng(seed).normal(0, 3, (2, len(hours)))
    day = 1 - np.cos(hours * np.pi / 12)
    return pl.DataFrame(
        {
            "when": np.datetime64("2024-01-01T00:00", "ms") + hours * np.timedelta64(1, "h"),
            "visits": (200 + 100 * day * np.where(hours // 24 % 7 < 5, 1, 0.4) + noise[0]).round(),
            "power": (500 + 40 * day + noise[1]).round(1),
        }
    ).with_columns(pl.col("when").dt.strftime("%Y-%m-%d %H:%M"))


def changed(frame, column, rows, values):
    return frame.with_columns(frame[column].clone().scatter(rows, values))


def run(*arguments):
    return main([str(argument) for argument in arguments])


@pytest.fixture
def eventful():
    frame = changed(shop(10), "power", SPIKE, 900)
    return changed(frame, "visits", range(HOLIDAY, HOLIDAY + 24), frame["visits"][120:144])


def test_an_untidy_file_keeps_its_order_and_gives_its_events(eventful, tmp_path, capsys):
    untidy = changed(eventful, "visits", [5, 300, 301], None)
    untidy = pl.concat([untidy[:400], untidy[430:], untidy[[20]]])
    untidy = untidy.sample(fraction=1, shuffle=True, seed=0)
    untidy.write_csv(tmp_path / "in.csv")
    assert run("detect", tmp_path / "in.csv", "--time", "when", "-o", tmp_path / "out.csv") == 0

    written = pl.read_csv(tmp_path / "out.csv")
    assert written.select(untidy.columns).equals(untidy)
    flagged = written.filter("is_anomaly")
    around_holiday = pl.col("when").is_between(pl.lit("2024-02-13"), pl.lit("2024-02-16"))
    assert flagged.filter(~around_holiday)["when"].to_list() == ["2024-01-30 04:00"]
    reasons = dict(zip(flagged["when"], flagged["reason"], strict=True))
    assert reasons["2024-01-30 04:00"].startswith("power 900 is above the expected 520")
    assert "is in a shift from about 32" in reasons["2024-02-14 12:00"]
    shown = capsys.readouterr()
    assert "2024-01-30 04:00" in shown.out
    assert "not in time order" in shown.err


def test_a_model_of_two_shops_scores_next_week(tmp_path):
    def two_shops(weeks, first_week):
        north = shop(weeks, first_week).with_columns(shop=pl.lit("north"))
        south = shop(weeks, first_week, seed=1).with_columns(shop=pl.lit("south"))
        return pl.concat([north, south.with_columns(pl.col("visits", "power") * 10)])

    old, new, model, out = (tmp_path / name for name in ("old.csv", "new.csv", "m.ad", "out.csv"))
    two_shops(8, 0).write_csv(old)
    changed(two_shops(1, 8), "power", 60, 800).write_csv(new)
    assert run("detect", old, "--time", "when", "--by", "shop", "--save", model) == 0
    assert run("score", model, new, "-o", out) == 0
    assert pl.read_csv(out)["is_anomaly"].arg_true().to_list() == [60]


def test_a_column_that_was_constant_in_the_training_rows():
    frame = changed(shop(6).with_columns(valve=pl.lit(2.0)), "valve", range(800, 806), 2.5)
    [event] = ad_table.detect(frame, time="when", train_rows=700).events
    assert event.channels[0] == "valve"
    assert 770 < event.first <= 800
    assert 805 <= event.last < 830


@pytest.mark.parametrize("detector", ["forecast", "window", "deepant", "rw", "rw1", "autocegar"])
def test_every_series_detector_runs(eventful, tmp_path, detector):
    eventful[::-1].write_csv(tmp_path / "in.csv")
    is_network = detector not in ("forecast", "window")
    options = ["--time", "when", "--detector", detector, *["--set", "epochs=3"] * is_network]
    assert run("detect", tmp_path / "in.csv", *options, "-o", tmp_path / "out.csv") == 0
    written = pl.read_csv(tmp_path / "out.csv")
    assert written["anomaly_score"].is_finite().all()
    assert written["anomaly_score"].n_unique() > 100
    if detector in ("forecast", "window", "deepant"):  # the others need many more epochs
        assert written.filter(anomaly_rank=1)["when"][0] == "2024-01-30 04:00"

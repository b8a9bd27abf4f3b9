"""Repeated rows and keys."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from ad_table import detect

from .tables import BAD, CITIES, ROWS, C, flagged, invoices, leading, planted


@pytest.mark.parametrize("batch_rows", [None, 300])
@pytest.mark.parametrize("repeat", ["row", "entry", "key"])
def test_every_copy_is_flagged_and_points_to_another(repeat, batch_rows):
    frame = invoices()
    again = {
        "row": frame[BAD],
        "entry": frame[BAD].with_columns(C("invoice").str.replace("-1", "-2")),
        "key": invoices(5)[BAD],
    }[repeat]
    result = detect(pl.concat([frame, again]), batch_rows=batch_rows)
    assert flagged(result, "duplicate") == [*BAD, *range(ROWS, ROWS + len(BAD))]
    assert leading(result, BAD[0])["message"].endswith(f"row {ROWS + 1:,}")
    assert leading(result, ROWS)["message"].endswith(f"row {BAD[0] + 1}")
    assert leading(result, ROWS)["message"].startswith("invoice IN-") == (repeat != "entry")
    assert leading(result, ROWS)["column"] == ("invoice" if repeat == "key" else None)


def test_a_repeated_entry_number_does_not_hide_an_entry_made_twice():
    frame = planted(invoices(), "invoice", "IN-100001", [2])
    again = frame[[50]].with_columns(invoice=pl.lit(f"IN-{100_000 + ROWS}"))
    assert flagged(detect(pl.concat([frame, again])), "duplicate") == [1, 2, 50, ROWS]


def test_a_saved_model_finds_repeats_within_the_later_file(model):
    later = invoices(3, 100)
    assert flagged(model.score(pl.concat([later, later[[4]]])), "duplicate") == [4, 100]


def test_repeats_that_are_normal():
    rng = np.random.default_rng(0)
    by_chance = invoices().select("city", "channel", "ordered", "quantity")
    assert 0 < by_chance.is_duplicated().mean() < 0.06
    common = invoices().drop("invoice")[rng.integers(0, ROWS, ROWS)]
    drawn = pl.Series([f"T{n}" for n in rng.integers(100_000, 300_000, ROWS)])
    assert drawn.is_duplicated().any()
    amounts = pl.DataFrame({"net": rng.uniform(0, 3_000, ROWS).round(2)})
    amounts = amounts.with_columns(tax=(C("net") / 5).round(2), is_large=C("net") > 1_000)
    assert amounts.is_duplicated().any()
    for frame in (by_chance, common, amounts, invoices().with_columns(invoice=drawn)):
        assert flagged(detect(frame), "duplicate") == []


@pytest.mark.parametrize("batch_rows", [None, 400])
@pytest.mark.parametrize("as_numbers", [False, True])
def test_rows_that_were_loaded_twice_are_flagged_however_many(as_numbers, batch_rows):
    frame = invoices()
    if as_numbers:
        frame = frame.select("price", "weight", "margin", entry=pl.int_range(ROWS) + 5_000)
        frame = frame.with_columns(pl.when(C("price") > 22).then("margin"))
    result = detect(pl.concat([frame, frame[:400]]), batch_rows=batch_rows)
    assert flagged(result, "duplicate") == [*range(400), *range(ROWS, ROWS + 400)]
    assert np.median(result.scores[:400]) < result.scores[ROWS:].min()


@pytest.mark.parametrize("again", [3, 30])
def test_a_customer_may_order_twice(again):
    people = [
        f"{a}.{b}{c}@example.com"
        for a in CITIES
        for b in "abcdefghijklmnop"
        for c in "abcdefghijklmnop"
    ]
    frame = invoices().with_columns(email=pl.Series(people[: ROWS - again] + people[:again]))
    assert flagged(detect(frame), "duplicate") == []


@pytest.mark.parametrize(("word", "step"), [("NA", 70), ("NULL", 20), ("-", 70)])
def test_a_word_for_a_gap_is_no_repeated_id_and_hides_none(word, step):
    frame = planted(invoices(), "invoice", word, list(range(0, ROWS, step)))
    assert flagged(detect(planted(frame, "invoice", "IN-100001", [2])), "duplicate") == [1, 2]


@pytest.mark.parametrize("contamination", [None, 0.01])
def test_batches_give_copies_the_results_of_memory(contamination, tmp_path, monkeypatch):
    """There they are found only once all rows are scored, and some have other findings already."""
    monkeypatch.setattr("ad_table._checks.repeats._BUCKET_ROWS", 300)
    frame = planted(invoices(), "weight", "9000000", [7])
    frame = pl.concat([frame, frame[[7, 400, 401]]])
    frame.write_parquet(path := tmp_path / "rows.parquet")
    whole = detect(frame, contamination=contamination)
    batched = detect(path, contamination=contamination, batch_rows=170)
    assert flagged(batched, "duplicate") == [7, 400, 401, ROWS, ROWS + 1, ROWS + 2]
    assert_frame_equal(batched.verdicts, whole.verdicts)
    assert_frame_equal(batched.findings, whole.findings)

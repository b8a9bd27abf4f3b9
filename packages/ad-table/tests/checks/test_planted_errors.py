"""Errors are planted in a table that is right by construction, and must be found and named."""

import zipfile
from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import ad_table
from ad_table import detect

from .tables import BAD, OWN_KINDS, ROWS, C, flagged, invoices, leading, planted

ERRORS = {
    "sum": ("total", (C("total") + 0.9).round(2), "rule", "is not net + tax + fee"),
    "term of two rules": ("tax", (C("tax") + 1).round(2), "rule", "tax"),
    "product and sum": ("net", (C("net") + 3).round(2), "rule", "net"),
    "order": ("ordered", C("shipped") + timedelta(days=9), "rule", "is after shipped"),
    "sign": ("margin", -C("margin") - 1.5, "rule", "is negative"),
    "dependency": (
        "state",
        C("state").replace_strict({"IL": "CA"}, default="IL"),
        "dependency",
        "city",
    ),
    "letter for digit": ("invoice", C("invoice").str.replace("1", "l"), "format", "AA-999999"),
    "lost digit": ("invoice", C("invoice").str.replace("0", ""), "format", "AA-999999"),
    "spelling": ("channel", C("channel").str.replace("e", ""), "spelling", "looks like"),
    "blank": ("channel", None, "missing", "is empty, as in 4 of 1,500 rows"),
    "stray": ("weight", "4o.5", "format", "is not a usable number"),
    "stray date": ("ordered", "2024-31-31", "format", "is not a usable date"),
    "minus one": ("weight", "-1", "placeholder", "-1 looks like a placeholder"),
    "zero": ("weight", "0", "placeholder", "0 looks like a placeholder"),
    "nines": ("weight", "-9999", "placeholder", "-9999 looks like a placeholder"),
    "date placeholder": ("ordered", "1900-01-01", "placeholder", "looks like a placeholder"),
    "text placeholder": ("invoice", "xxx", "placeholder", "looks like a placeholder"),
    "extreme": ("margin", C("margin") + 80_000, "extreme", "is high"),
}


@pytest.mark.parametrize("seed", range(3))
def test_a_right_table_has_no_faulty_cell(seed):
    assert flagged(detect(invoices(seed)), *OWN_KINDS) == []


@pytest.mark.parametrize("error", ERRORS)
def test_an_error_ranks_first_and_is_named(error):
    column, wrong, kind, words = ERRORS[error]
    result = detect(planted(invoices(), column, wrong))
    assert sorted(np.argsort(-result.scores)[: len(BAD)]) == BAD
    assert result.flags[BAD].all()
    for row in BAD:
        first = leading(result, row)
        assert (first["column"], first["kind"]) == (column, kind)
        assert words in first["message"]


@pytest.mark.parametrize("error", ERRORS)
def test_a_saved_model_finds_it_in_a_later_file(model, error):
    column, wrong, kind, _ = ERRORS[error]
    result = model.score(planted(invoices(n=50), column, wrong, [7]).rename(str.upper))
    assert result.flags[7]
    assert (leading(result, 7)["column"], leading(result, 7)["kind"]) == (column.upper(), kind)
    assert set(flagged(result, *OWN_KINDS)) <= {7}


def test_a_later_file_may_lack_ids_or_write_dates_another_way(model):
    later = invoices(n=200).drop("invoice").with_columns(C(pl.Date).dt.strftime("%d %b %Y"))
    assert flagged(model.score(later), *OWN_KINDS) == []


@pytest.mark.parametrize("error", ["sum", "spelling", "dependency"])
def test_the_right_value_is_suggested(error):
    column, wrong, _, _ = ERRORS[error]
    result, right = detect(planted(invoices(), column, wrong)), invoices()[column]
    for row in BAD:
        assert type(right[row])(leading(result, row)["expected"]) == right[row]


def all_errors():
    frame = invoices()
    for n, (column, wrong, _, _) in enumerate(ERRORS.values()):
        spoilt = planted(invoices(), column, wrong, [80 * n])[column][80 * n]
        frame = planted(frame, column, spoilt, [80 * n])
    return pl.concat([frame, frame[[5]]])


def test_batches_find_the_same():
    frame = all_errors()
    assert_frame_equal(detect(frame, batch_rows=400).findings, detect(frame).findings)


def test_the_order_of_the_rows_does_not_matter():
    frame = all_errors()
    order = np.random.default_rng(0).permutation(len(frame))
    shuffled = flagged(detect(frame[order]), *OWN_KINDS)
    assert sorted(order[shuffled]) == flagged(detect(frame), *OWN_KINDS) != []


def test_a_model_holds_nothing_of_ignored_columns(tmp_path):
    frame = invoices().with_columns(secret=C("city") + " hush", fixed=pl.lit("hush"))
    detect(frame, ignore=["secret", "fixed"], save=tmp_path / "m.ad")
    with zipfile.ZipFile(tmp_path / "m.ad") as archive:
        content = b"".join(map(archive.read, archive.namelist()))
    assert b"Springfield" in content
    assert not any(word in content for word in (b"hush", b"secret", b"fixed"))


def test_the_last_bits_of_a_float_break_no_rule(tmp_path):
    frame = invoices().with_columns(
        tariff=C("city").str.len_chars() * 1.1, rate=0.3, paid=C("net") - C("fee")
    )
    noisy = pl.int_range(ROWS) % 500 == 0
    frame = frame.with_columns(
        pl.when(noisy).then(C("tariff", "rate") * (1 + 4e-16)).otherwise(C("tariff", "rate")),
        margin=pl.when(noisy).then(0.3 - 0.2 - 0.1).otherwise("margin"),
    )
    assert flagged(detect(frame, save=tmp_path / "m.ad"), "rare", *OWN_KINDS) == []
    later = ad_table.score(tmp_path / "m.ad", frame[:15].cast({pl.Float64: pl.Float32}))
    assert flagged(later, "rare", *OWN_KINDS) == []

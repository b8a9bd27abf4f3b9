"""Blanks in a column that is full."""

import polars as pl

from ad_table import detect

from .tables import OWN_KINDS, ROWS, C, flagged, invoices, leading, planted


def test_a_blank_where_such_rows_are_full():
    frame = invoices().with_columns(weight=pl.when(C("channel") != "counter").then("weight"))
    row = frame["channel"].index_of("website")
    result = detect(planted(frame, "weight", None, [row]))
    assert flagged(result, "missing") == [row]
    assert "with channel website" in leading(result, row)["message"]


def test_common_blanks_and_set_phrases_are_not_flagged():
    frame = planted(invoices(), "weight", None, list(range(0, ROWS, 10)))
    frame = planted(frame, "margin", "withheld", list(range(3, ROWS, 10)))
    assert flagged(detect(frame), *OWN_KINDS) == []

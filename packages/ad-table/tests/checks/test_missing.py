"""Blanks in a column that is full."""

import polars as pl

import ad_table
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


def test_a_column_that_is_full_for_some_kinds_may_drift_as_a_whole(tmp_path):
    frame = invoices().with_columns(weight=pl.when(C("channel") != "counter").then("weight"))
    detect(frame, save=tmp_path / "m.ad")
    result = ad_table.score(tmp_path / "m.ad", frame.with_columns(weight=None))
    assert flagged(result, "missing") == []
    assert result.problems.filter(kind="drift")["column"].to_list() == ["weight"]

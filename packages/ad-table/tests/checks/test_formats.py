"""Cells that fit none of their column's patterns, and garbled text."""

import polars as pl
import pytest

from ad_table import detect

from .tables import ROWS, C, flagged, invoices, leading, planted


@pytest.mark.parametrize("start", [1, 990, 8_510])
def test_a_running_number_may_gain_a_digit(start):
    frame = invoices().with_columns(invoice=pl.format("A{}", pl.int_range(start, start + ROWS)))
    assert flagged(detect(frame), "format") == []


def test_garbled_text():
    frame = invoices().with_columns(note=pl.format("SÃO PAULO café {}", pl.int_range(ROWS)))
    frame = planted(frame, "note", C("note").str.replace("é", "\ufffd"), [9])
    result = detect(planted(frame, "note", "café 8".encode().decode("cp1252"), [8]))
    assert flagged(result, "format") == [8, 9]
    assert leading(result, 8)["expected"] == "café 8"

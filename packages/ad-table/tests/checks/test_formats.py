"""Cells that fit none of their column's patterns, and garbled text."""

import polars as pl
import pytest

from ad_table import detect, score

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


@pytest.mark.parametrize("batch_rows", [None, 400])
def test_ids_that_all_change_their_format_are_drift_and_flag_no_row(batch_rows, tmp_path):
    detect(invoices(), save=tmp_path / "m.ad")
    later = invoices(1).with_columns(C("invoice").str.replace("IN-", "2025/"))
    result = score(tmp_path / "m.ad", later, batch_rows=batch_rows)
    assert flagged(result, "format") == []
    assert result.flags.sum() < 10
    kind, column, rows, _, example = result.problems.row(0)
    assert (kind, column, rows) == ("drift", "invoice", ROWS)
    assert example.startswith('invoice has a new format, such as "2025/1')


@pytest.mark.parametrize("batch_rows", [None, 2_000])
@pytest.mark.parametrize(("wrong", "kind"), [(None, "missing"), ("2025/7", "format")])
def test_faults_that_are_sorted_to_the_top_do_not_pass_for_drift(wrong, kind, batch_rows, tmp_path):
    detect(invoices(), save=tmp_path / "m.ad")
    first = list(range(700))
    later = planted(invoices(1, n=6_000), "invoice", wrong, first)
    assert flagged(score(tmp_path / "m.ad", later, batch_rows=batch_rows), kind) == first

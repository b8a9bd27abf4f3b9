"""Columns that had one value in training."""

import polars as pl

import ad_table
from ad_table import detect

from .tables import C, invoices, planted


def test_a_saved_model_watches_constant_columns(tmp_path):
    frame = invoices().with_columns(refund=0, currency=pl.lit("EUR"), month=3)
    detect(frame, save=tmp_path / "m.ad")
    later = frame[:100].with_columns(refund=pl.lit("0.00"), month=4)
    later = planted(planted(later, "refund", "12", [5]), "currency", "RUB", [6])
    result = ad_table.score(tmp_path / "m.ad", later)
    found = result.findings.filter(C("column").is_in(["refund", "currency", "month"]))
    assert found.select("row", "expected", "flagged").rows() == [(6, "0", True), (7, "EUR", True)]

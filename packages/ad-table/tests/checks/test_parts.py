"""Text that holds another column's."""

import polars as pl

from ad_table import detect

from .tables import ROWS, flagged, invoices, planted


def test_text_that_is_part_of_another_column():
    frame = invoices().with_columns(path=pl.format("/scans/{}.pdf", "invoice"))
    result = detect(planted(frame, "path", "/scans/IN-999999.pdf", [50]))
    assert flagged(result, "rule") == [50]


def test_a_kind_of_row_may_be_exempt_from_holding_a_part():
    path = pl.when(pl.int_range(ROWS) % 50 > 0).then(pl.format("/scans/{}.pdf", "invoice"))
    frame = invoices().with_columns(path=path.otherwise(pl.lit("/scans/paper.pdf")))
    frame = frame.with_columns(
        channel=pl.when(path.is_null()).then(pl.lit("post")).otherwise("channel")
    )
    assert flagged(detect(planted(frame, "path", "/scans/IN-999999.pdf", [51])), "rule") == [51]

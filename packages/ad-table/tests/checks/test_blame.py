"""Which cell is named when several findings meet, and how they rank."""

import numpy as np
import polars as pl

from ad_table import detect

from .tables import BAD, C, invoices, leading, planted


def test_a_wrong_total_is_not_also_blamed_on_its_terms():
    frame = invoices().select("net", "fee", total=(C("net") + C("fee")).round(2))
    frame = pl.concat(
        [frame[:7], pl.DataFrame({"net": 251.0, "fee": 2.5, "total": 343.5}), frame[7:]]
    )
    found = detect(frame).findings.filter(row=8)
    assert found["message"].str.head(40).to_list() == ["total 343.50 is not net + fee (253.50), "]


def test_a_misspelling_is_not_blamed_on_the_column_that_depends_on_it():
    frame = invoices().with_columns(label=C("city") + " branch")
    result = detect(planted(frame, "city", C("city") + "x"))
    assert result.findings.filter(C("row") == BAD[0] + 1)["column"].to_list() == ["city"]


def test_a_gross_term_is_blamed_for_the_sum_that_it_breaks():
    result = detect(planted(invoices(), "fee", pl.col("fee") + 25_000))
    assert {leading(result, row)["column"] for row in BAD} == {"fee"}


def test_a_long_tail_does_not_lift_weak_findings_above_far_rows():
    rng = np.random.default_rng(0)
    frame = pl.DataFrame(rng.standard_t(1.5, (20_000, 2)), ["a", "b"])
    is_blank = np.arange(20_000) % 80 == 0  # a few too many for a flag
    result = detect(frame.with_columns(note=pl.Series(np.where(is_blank, "", "ok"))))
    assert result.findings.filter(kind="missing", flagged=False).height > 200
    assert np.median(result.verdicts["anomaly_rank"].to_numpy()[is_blank]) > 1_000

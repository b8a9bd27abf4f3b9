"""Values that stand where the real one is unknown."""

import numpy as np
import polars as pl
import pytest

from ad_table import detect

from .tables import ROWS, C, flagged, invoices, leading, planted


@pytest.mark.parametrize(("value", "step"), [("-999", 4), ("9999", 4), ("9999", 400)])
def test_placeholders_are_flagged_however_many(value, step):
    rows = list(range(0, ROWS, step))
    assert flagged(detect(planted(invoices(), "weight", value, rows)), "placeholder") == rows


@pytest.mark.parametrize(
    "values",
    [
        pl.when(C("channel") == "website").then(-999).otherwise("weight"),
        pl.when(C("quantity") > 2).then(-999).otherwise("weight"),
        C("quantity") % 3 - 1,
        pl.when(C("quantity") == 1).then(0).otherwise("weight"),
    ],
    ids=["marks a kind of row", "fills most rows", "a scale from -1", "a segment of zeros"],
)
def test_values_that_only_look_like_placeholders(values):
    assert flagged(detect(invoices().with_columns(weight=values)), "placeholder") == []


@pytest.mark.parametrize(("first", "expected"), [(99_700, []), (999_700, []), (20_000, [300])])
def test_nines_are_no_placeholder_in_a_running_number_that_passes_them(first, expected):
    ids = np.arange(first, first + 600)
    ids[299] = max(ids[299], 99_999)
    found = detect(pl.DataFrame({"id": ids, "n": np.arange(600) % 7})).findings
    assert found.filter(kind="placeholder")["row"].to_list() == expected


def test_na_is_a_placeholder_except_among_codes_like_it():
    result = detect(planted(planted(invoices(), "channel", "NA", [3]), "state", "NA", [4]))
    assert leading(result, 3)["message"] == 'channel "NA" looks like a placeholder'
    assert flagged(result, "placeholder") == [3]

"""Rules that the user declares."""

from datetime import date, timedelta

import polars as pl
import pytest

import ad_table
from ad_table import detect

from .tables import C, flagged, invoices, leading, planted

RULES = {
    "total = net + tax + fee": pl.lit(False),
    "tax = net * 0.07 AND net + tax <= total": pl.lit(False),
    "TOTAL <> net + tax": C("fee") == 0,
    '"price" between 21 and 59': ~C("price").is_between(21, 59),
    "state in ('IL', 'CA') or quantity > 1": ~C("state").is_in(["IL", "CA"]) & (C("quantity") < 2),
    "ordered >= '2024-01-05'": C("ordered") < date(2024, 1, 5),
    "shipped <= ordered + interval '7 days'": C("shipped") > C("ordered") + timedelta(days=7),
    "invoice not like '%77'": C("invoice").str.ends_with("77"),
    "case when fee = 0 then net + tax else 0 end = total": C("fee") != 0,
    "length(city) > 7 or city = 'select from'": C("city").str.len_chars() <= 7,
}


@pytest.mark.parametrize("rule", RULES)
def test_a_declared_rule(rule):
    frame = invoices(n=400)
    broken = frame.with_row_index().filter(RULES[rule])["index"].to_list()
    assert flagged(detect(frame, rules=[rule]), "rule") == broken


def test_a_declared_rule_is_saved_and_passes_blanks(tmp_path):
    frame = invoices(n=100).with_columns(refund=0)
    detect(frame, rules=["weight < 55", "refund = 0"], save=tmp_path / "m.ad")
    later = planted(planted(frame, "weight", "55.5", [3]), "weight", None, [4])
    result = ad_table.score(tmp_path / "m.ad", planted(later, "refund", "2", [8]), batch_rows=30)
    assert flagged(result, "rule") == [3, 8]
    assert leading(result, 3)["message"] == "weight 55.5 breaks the rule weight < 55"
    with pytest.raises(ad_table.InputError, match='no column "refund"'):
        ad_table.score(tmp_path / "m.ad", frame.drop("refund"))


@pytest.mark.parametrize(
    ("rule", "words"),
    [
        ("net in (select net from read_csv('{}'))", "select is not allowed"),
        ("net in (from read_csv('{}'))", 'no column "from"'),
        ("net > avg(net)", "avg is not allowed"),
        ("net > 0) AS a, (net", "brackets"),
        ("net > 0; drop table self", "cannot be read"),
        ("nett > 0", 'did you mean "net"'),
        ("net + tax", "true or false"),
        ("net >", "--rule"),
        ("city > 3 * net", "--rule"),
        ("1 = 1", "names no column"),
        ("margin > 0", "--ignore"),
    ],
)
def test_a_rule_that_cannot_be_used(rule, words, tmp_path):
    invoices(n=50).write_csv(tmp_path / "other.csv")
    with pytest.raises(ad_table.InputError, match=words):
        detect(invoices(n=50), rules=rule.format(tmp_path / "other.csv"), ignore="margin")

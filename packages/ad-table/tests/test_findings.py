"""Findings, the problems that group them, and the file that holds them."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import ad_core
import ad_table
from ad_table import InputError, detect

COLUMNS = ["row", "column", "kind", "value", "expected", "score", "flagged", "message"]


@pytest.fixture
def result(payments):
    return detect(payments, ignore="fraud", contamination=0.02)


def test_flags_and_reasons_come_from_the_findings(result, payments):
    findings = result.findings
    assert findings.columns == COLUMNS
    flagged = findings.filter("flagged")
    assert set(flagged["row"] - 1) == set(np.flatnonzero(result.flags))
    for row, message in flagged.unique("row", keep="first").select("row", "message").iter_rows():
        assert message in result.verdicts["reason"][row - 1]
    for row, column, value in findings.drop_nulls("column").select("row", "column", "value").rows():
        assert value == payments[column].cast(pl.String)[row - 1]
    assert not findings.drop_nulls("column").select("row", "column").is_duplicated().any()


def test_problems_count_every_flagged_finding(result):
    problems, flagged = result.problems, result.findings.filter("flagged")
    assert problems.columns == ["kind", "column", "rows", "score", "example"]
    counted = Counter(flagged.select("kind", "column").rows())
    assert {(kind, column): rows for kind, column, rows, *_ in problems.rows()} == counted
    assert problems["score"].is_sorted(descending=True)
    assert problems["score"][0] == flagged["score"].max()
    assert set(problems["example"]) <= set(flagged["message"])


@pytest.mark.parametrize(
    "options", [{"ignore": "fraud"}, {"known": "fraud", "contamination": 0.02}]
)
def test_batches_give_the_same_findings(payments, options):
    whole, batched = detect(payments, **options), detect(payments, batch_rows=700, **options)
    assert_frame_equal(batched.findings, whole.findings)
    assert_frame_equal(batched.problems, whole.problems)
    assert not whole.known[whole.findings["row"] - 1].any()


def test_a_series_has_findings(sensors):
    result = detect(sensors, time="at", by="machine")
    assert set(result.findings.filter("flagged")["row"] - 1) == set(np.flatnonzero(result.flags))
    assert result.problems["column"][0] == "a"


def test_without_findings_the_columns_are_still_there(tmp_path):
    result = detect(pl.DataFrame({"a": [1.5, 2.5] * 50}), findings=tmp_path / "found.csv")
    assert (result.findings.shape, result.problems.shape) == ((0, 8), (0, 5))
    assert (tmp_path / "found.csv").read_text() == ",".join(COLUMNS) + "\n"


@pytest.mark.parametrize("ending", ["csv", "tsv.gz", "parquet", "xlsx"])
def test_the_file_replaces_only_an_earlier_one(result, tmp_path, ending):
    path, scored = tmp_path / f"found.{ending}", tmp_path / f"scored.{ending}"
    result.write_findings(path)
    result.write_findings(path)
    written = detect(path, use="score").frame
    assert written["message"].equals(result.findings["message"])
    result.write(scored, top=3)
    with pytest.raises(InputError, match="is not a table of findings that ad wrote"):
        result.write_findings(scored)
    with pytest.raises(InputError, match="is not a scored table that ad wrote"):
        result.write(path)


def test_a_formula_in_a_cell_stays_text(tmp_path):
    frame = pl.DataFrame({"=a": ["x", "y"] * 300 + ["=1+1"], "b": np.sin(np.arange(601))})
    detect(frame, findings=tmp_path / "found.csv")
    line = pl.read_csv(tmp_path / "found.csv").filter(row=601).row(0, named=True)
    assert (line["column"], line["value"], line["message"][:3]) == ("'=a", "'=1+1", "'=a")


@ad_table.saved("test sevens", "score_of_one")
@dataclass(frozen=True)
class Sevens(ad_table.CellCheck):
    score_of_one: float

    @classmethod
    def learn(cls, training):
        return cls(0.4)

    def find(self, rows):
        for position, score in [(7, self.score_of_one), (17, 2.5)]:
            at = np.flatnonzero(rows.positions == position)
            yield ad_table.Findings("seven", "a", at, score, lambda row: ("8", "a is a seven"))


@pytest.mark.parametrize("batch_rows", [None, 10])
def test_a_weak_finding_is_listed_without_a_flag(monkeypatch, batch_rows):
    monkeypatch.setattr(ad_core, "plugin_checks", lambda: (Sevens,))
    result = detect(pl.DataFrame({"a": [1.5, 2.5] * 50}), batch_rows=batch_rows)
    assert result.findings.rows() == [
        (8, "a", "seven", "2.5", "8", 0.4, False, "a is a seven"),
        (18, "a", "seven", "2.5", "8", 2.5, True, "a is a seven"),
    ]
    assert result.problems.rows() == [("seven", "a", 1, 2.5, "a is a seven")]


def test_a_plugin_that_offers_no_check_is_named(monkeypatch, payments):
    monkeypatch.setattr(ad_core, "plugin_checks", lambda: (dict,))
    with pytest.raises(InputError, match=r"ad_checks\(\) gave <class 'dict'>"):
        detect(payments)

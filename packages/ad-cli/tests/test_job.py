import csv
import gzip
import io
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from ad_cli.main import main

DETECT = ["detect", "week1.csv", "--detector", "pca"]


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    price, items = rng.uniform(50, 100, (2, 600)).round(2)
    week = pl.DataFrame({"ref": [f"{i:04d}" for i in range(600)], "price": price, "items": items})
    week[:300].write_csv("calm.csv")
    week.with_columns(pl.col("price") * 0.4 + 45).write_csv("narrow.csv")
    week.with_columns(week["price"].scatter(7, 9000)).write_csv("week1.csv")


@pytest.fixture
def ad(capsys):
    def ad(*words, status=0):
        capsys.readouterr()
        ended, printed = main(words), capsys.readouterr()
        assert ended == status, printed.err
        return printed

    return ad


def test_json_is_all_that_standard_output_holds(ad):
    found = json.loads(ad(*DETECT, "--json", "--top", "3").out)
    assert found["summary"].items() >= {"rows": 600, "flagged": 1, "drift": None}.items()
    assert [(p["column"], p["rows"]) for p in found["problems"]] == [("price", 1)]
    assert (len(found["top"]), found["top"][0]["id"], found["events"]) == (3, "0007", [])


def test_json_has_the_events_of_a_series_which_cannot_tell_drift(ad):
    timed = ["--time", "ref", "--save", "m.ad", "--json", "--fail-on", "flags"]
    found = json.loads(ad("detect", "week1.csv", *timed, status=3).out)
    assert found["events"][0]["peak_time"] == "0007"
    refusal = ad("score", "m.ad", "calm.csv", "--fail-on", "drift", status=2)
    assert "cannot tell drift" in refusal.err


def test_a_job_fails_only_on_what_it_names_and_still_writes(ad):
    ad(*DETECT, "--save", "m.ad", "--fail-on", "flags", status=3)
    ad(*DETECT, "--fail-on", "drift", status=2)
    ad("score", "m.ad", "calm.csv", "--fail-on", "flags", "--fail-on", "drift")
    ad("score", "m.ad", "week1.csv", "--fail-on", "drift")
    ad("score", "m.ad", "narrow.csv", "--fail-on", "flags")
    shown = ad("score", "m.ad", "narrow.csv", "--fail-on", "drift", "--report", "r.html", status=3)
    assert "--fail-on drift" in shown.err
    (problem,) = json.loads(ad("score", "m.ad", "narrow.csv", "--json").out)["problems"]
    assert (problem["kind"], problem["column"]) == ("drift", "price")
    assert problem["example"][:30] in shown.out
    assert "None" not in shown.out
    assert problem["example"] in Path("r.html").read_text()


@pytest.mark.parametrize("options", [[], ["--batch-rows", "100"], ["--flagged-only"]])
def test_standard_output_gets_what_a_file_would(ad, options):
    ad(*DETECT, *options, "-o", "out.csv")
    printed = ad(*DETECT, *options, "-o", "-")
    assert printed.out == Path("out.csv").read_text()
    assert "flagged 1 row" in printed.err
    assert not Path("-").exists()
    assert "both need" in ad(*DETECT, "-o", "-", "--json", status=2).err


def test_a_reader_that_stops_early_changes_neither_files_nor_status():
    words = [sys.executable, "-m", "ad_cli", *DETECT, "--save=m.ad", "--fail-on=flags", "-o", "-"]
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as job:
        job.stdout.close()
        assert b"Traceback" not in job.stderr.read()
    assert job.returncode == 3
    assert Path("m.ad").exists()


@pytest.mark.parametrize("name", ["out.jsonl", "out.jsonl.gz"])
def test_json_lines_hold_the_rows_and_replace_only_an_earlier_output(ad, name):
    expected = list(csv.DictReader(io.StringIO(ad(*DETECT, "-o", "-").out)))
    for _ in range(2):
        ad(*DETECT, "-o", name, "--findings", f"found-{name}", "--batch-rows", "250")
    with (gzip.open if name.endswith("gz") else open)(name, "rt") as file:
        rows = [json.loads(line) for line in file]
    assert [row["ref"] for row in rows] == [row["ref"] for row in expected]
    assert [row["is_anomaly"] for row in rows] == [n == 7 for n in range(600)]
    assert rows[7]["reason"] == expected[7]["reason"]
    Path("data.jsonl").write_text('{"price": 1}\n')
    assert "not replaced" in ad(*DETECT, "-o", "data.jsonl", status=2).err


def test_json_lines_keep_nested_values_and_leave_formulas_alone(ad):
    extra = {"tags": pl.lit(["=a"]), "at": pl.struct(x="items"), "sum": pl.lit("=1+1")}
    given = pl.read_csv("week1.csv").with_columns(**extra)
    given.write_parquet("in.parquet")
    ad("detect", "in.parquet", "--detector", "pca", "-o", "out.jsonl")
    assert pl.read_ndjson("out.jsonl")[:, :-4].equals(given)


def test_a_config_gives_options_and_the_command_line_wins(ad):
    Path("ad.toml").write_text(
        'json = true\nflagged-only = false\nignore = ["items"]\ntop = 2\n'
        '[detect]\ndetector = "pca"\ncontamination = 0.05\nsave = "m.ad"\n'
        '[score]\nfail_on = "drift"\n'
    )
    found = json.loads(ad("detect", "week1.csv", "--config=ad.toml", "--top=4", "--ignore=ref").out)
    assert (found["summary"]["flagged"], len(found["top"])) == (30, 4)
    assert [column["role"] for column in found["columns"]] == ["ignored", "number", "ignored"]
    later = ad("score", "m.ad", "narrow.csv", "--config", "ad.toml", status=3)
    assert "does not take ignore; put it under [detect]" in later.err
    assert len(json.loads(later.out)["top"]) == 2


def test_a_config_sets_the_detectors_parameters(ad):
    Path("ad.toml").write_text('detector = "iforest"\nset = { n_estimators = 7 }')
    assert "iforest (n_estimators=7)" in ad("detect", "week1.csv", "--config", "ad.toml").out


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("ignroe = 'a'", "no option ignroe; did you mean ignore?"),
        ("[score]\nby = 'a'", "[score] there is no option by"),
        ("config = 'ad.toml'", "no option config"),
        ("top = 'many'", "invalid int value"),
        ("json = 'yes'", "json takes true or false"),
        ("id = ['a', 'b']", "id takes one text or number"),
        ("fail-on = 'rain'", "invalid choice"),
        ("top: 3", "not a TOML file"),
        (None, "cannot read"),
    ],
)
def test_a_mistake_in_a_config_is_named(ad, text, cause):
    if text:
        Path("ad.toml").write_text(text)
    error = ad(*DETECT, "--config", "ad.toml", status=2).err
    assert "ad.toml" in error
    assert cause in error


def test_accepted_problems_and_drift_do_not_fail_a_job(ad):
    Path("ad.toml").write_text('accept = ["extreme:price"]\nfail-on = ["flags"]')
    ad(*DETECT, "--config", "ad.toml", "--save", "m.ad")
    score = ["score", "m.ad", "narrow.csv", "--fail-on", "drift"]
    ad(*score, "--accept", "drift:items", status=3)
    Path("ad.toml").write_text('accept = ["drift:price"]')
    found = json.loads(ad(*score, "--config", "ad.toml", "--json", "--save", "m.ad").out)
    assert (found["summary"]["drift"], found["problems"]) == (False, [])
    ad(*score)


def test_feedback_can_be_repeated(ad):
    Path("yes.csv").write_text("row,verdict\n8,yes\n")
    Path("no.csv").write_text("ref,verdict\n0007,no\n")
    printed = ad(*DETECT, "--feedback", "yes.csv", "--feedback", "no.csv", "--json")
    assert json.loads(printed.out)["summary"].items() >= {"flagged": 0, "known": 0}.items()
    assert printed.err.count("used 1 verdict") == 2

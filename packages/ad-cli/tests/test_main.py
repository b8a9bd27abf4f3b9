import csv
import io
import os
import random
import subprocess
import sys
from datetime import date
from importlib.metadata import requires, version

import numba
import polars as pl
import pytest

import ad_core
from ad_cli import terminal
from ad_cli.main import main


@pytest.fixture
def orders(tmp_path):
    """Order 1007 is huge and is the known case; order 1030 is the one left to find."""
    rng = random.Random(0)
    rows = [["order_id", "shop", "amount", "days", "seen", "bad"]]
    for i in range(100):
        amount = {7: 9000, 30: 7000}.get(i, round(rng.gauss(100, 10), 2))
        rows.append([1000 + i, "north", amount, rng.randint(1, 9), int(i == 7), int(i in (7, 30))])

    def save(change=lambda rows: None):
        change(rows)
        with (tmp_path / "orders.csv").open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows(rows)
        return str(tmp_path / "orders.csv")

    return save


@pytest.fixture
def ad(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.delenv("FORCE_COLOR", raising=False)

    def run(*arguments):
        return main(arguments), *capsys.readouterr()

    return run


def listed_ids(out):
    return [line.split()[2] for line in out.splitlines() if line[:4].strip().isdigit()][1:]


def test_the_summary(ad, orders, tmp_path):
    target = str(tmp_path / "out.csv")
    status, out, err = ad("detect", orders(), "--ignore", "seen", "--truth", "bad", "-o", target)
    assert (status, err.splitlines()[-1]) == (0, f"ad: wrote: {target}")
    words = " ".join(out.split())
    for phrase in (
        "100 rows, 2 of 6 columns used numbers amount, days",
        "left out order_id (named like an id or a code)",
        "left out shop (one value throughout)",
        "left out seen (--ignore)",
        "flagged 2 rows (2.0%)",
        "* amount 9,000.00 is high (typically",
        "AUROC 1.000",
        "average precision 1.000 (chance 0.020)",
        "anomalies flagged 2 of 2",
    ):
        assert phrase in words
    assert listed_ids(out)[:2] == ["1007", "1030"]
    assert max(map(len, out.splitlines())) <= 80


def test_score_shows_what_detect_showed(ad, orders, tmp_path):
    model = str(tmp_path / "orders.ad")
    _, first, err = ad("detect", orders(), "--ignore", "seen", "--truth", "bad", "--save", model)
    assert f"wrote: {model}" in err
    status, again, _ = ad("score", model, orders(), "--truth", "bad")
    assert status == 0
    assert "shop, seen (not in the model)" in again
    shown, shown_again = (
        [part for part in out.split("\n\n") if "columns used" not in part] for out in (first, again)
    )
    assert shown_again == shown
    assert len(shown) == 4


def test_a_series_is_shown_as_events(ad, tmp_path):
    rng = random.Random(0)
    lines = [
        f"2024-03-{1 + hour // 24:02d} {hour % 24:02d}:00,{rng.gauss(50 + 40 * (hour == 300), 1)}"
        for hour in range(480)
    ]
    (tmp_path / "load.csv").write_text("\n".join(["when,load", *lines]))
    status, out, _ = ad("detect", str(tmp_path / "load.csv"), "--time", "when")
    assert status == 0
    assert "auto-series flagged" in out
    assert "2024-03-13 12:00" in out.partition("rows  kind")[2].partition("\n   2 ")[0]


def test_compiling_is_explained_once_and_only_when_it_happens(capsys):
    double, triple = numba.njit(lambda x: 2 * x), numba.njit(lambda x: 3 * x)
    for expected in (1, 0):
        with terminal.progress_bar():
            ad_core.report_progress("fitting", 0, 1)
            assert double(triple(1)) == 6
        assert capsys.readouterr().err.count("first run takes longer") == expected


def test_known_cases_are_not_listed(ad, orders):
    status, out, _ = ad("detect", orders(), "--known", "seen", "--truth", "bad")
    assert status == 0
    assert listed_ids(out)[0] == "1030"
    assert "1007" not in listed_ids(out)
    assert "Grade on 99 labelled rows, without the 1 known" in out


def test_settings_and_shares_are_typed(ad, orders):
    _, out, _ = ad(
        "detect",
        orders(),
        "--detector",
        "mahalanobis",
        "--set",
        "robust=false",
        "--contamination",
        "5%",
    )
    assert "mahalanobis (robust=False, contamination=0.05) flagged 5 rows" in out


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["detect"], "required: FILE"),
        (["find"], "invalid choice"),
        (["detect", "no\nfile.csv"], "no\\nfile.csv: it does not exist"),
        (["detect", "FILE", "--cont", "0.1"], "unrecognized"),
        (["detect", "FILE", "--set", "robust"], "expected KEY=VALUE"),
        (["detect", "FILE", "--set", "training=maybe"], "training must be"),
        (["detect", "FILE", "--set", "name=x"], "'name'"),
        (["detect", "FILE", "--contamination", "few"], "takes 0.01, 1% or auto"),
        (["detect", "FILE", "--contamination", "nan"], "contamination must be"),
        (["detect", "FILE", "--detector", "pcaa"], "did you mean 'pca'"),
        (["detect", "FILE", "--truth", "shop"], "--truth shop=VALUE"),
        (["detect", "FILE", "--known", "shop=north"], "--known marks every row"),
        (["detect", "FILE", "--known", "seen", "--known", "bad"], "only once"),
        (["detect", "FILE", "-o", "FILE"], "is the input file"),
        (["detect", "FILE", "--save", "FILE"], "is the input file"),
        (["detect", "FILE", "--train-rows", "many"], "invalid int"),
        (["score", "FILE"], "required: FILE"),
        (["score", "FILE", "FILE"], "is not a model file"),
    ],
)
def test_a_mistake_is_one_line_and_status_2(ad, orders, arguments, cause):
    path = orders()
    status, out, err = ad(*(path if word == "FILE" else word for word in arguments))
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert cause in err


def test_escapes_and_markup_stay_text(ad, orders):
    def change(rows):
        rows[0][1:3] = ["[red]:smile:", "\x1b[2J\u202esum"]
        rows[8][0], rows[3][2] = "\x1b]0;x\x07", "\x9b31m"

    status, out, err = ad("detect", orders(change))
    assert status == 0
    assert not set(out + err) & set("\x1b\x07\x9b\u202e")
    assert "[red]:smile:" in out
    assert "\\x1b[2J\\u202esum" in out
    assert "\\x9b31m" in err


@pytest.mark.parametrize("width", [40, 80])
def test_long_names_fit_the_terminal(ad, orders, monkeypatch, width):
    def change(rows):
        rows[0][0], rows[0][2] = "long " * 30 + "id", "金額" * 40

    monkeypatch.setenv("COLUMNS", str(width))
    _, out, _ = ad("detect", orders(change), "--ignore", "seen", "--ignore", "bad")
    assert (
        max(len(line) + line.count("金") + line.count("額") for line in out.splitlines()) <= width
    )
    assert "9,000.00" in out


def test_list_shows_every_detector(ad):
    status, out, _ = ad("list")
    rows = [tuple(line.split()[:3]) for line in out.splitlines()[1:] if line[0] != " "]
    assert status == 0
    assert rows == [(s.name, s.kind, s.distribution) for s in ad_core.list_detectors()]


def test_version_and_bare_command(ad, capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["--version"])
    assert capsys.readouterr().out == f"ad {version('ad-cli')}\n"
    assert "detect" in ad()[1]


def test_progress_is_drawn_on_a_terminal(monkeypatch):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    screen = Terminal()
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr("sys.stderr", screen)
    with terminal.progress_bar():
        ad_core.report_progress("scoring", 1, 4)
    assert "scoring" in screen.getvalue()


def test_a_report_replaces_a_report_and_needs_no_system_zones(tmp_path):
    """As on Windows, where only the tzdata package knows the zones."""
    assert any(line.startswith("tzdata") for line in requires("ad-table"))
    at = pl.datetime_range(
        date(2024, 1, 1), date(2024, 1, 9), "1h", time_zone="Asia/Tokyo", eager=True
    )
    pl.DataFrame({"at": at, "load": [n * 7 % 11 for n in range(len(at))]}).write_parquet(
        tmp_path / "in.pq"
    )
    command = [
        sys.executable,
        "-m",
        "ad_cli",
        "detect",
        "in.pq",
        "--time",
        "at",
        "--report",
        "a.html",
    ]
    for _ in range(2):
        subprocess.run(command, cwd=tmp_path, env=os.environ | {"PYTHONTZPATH": ""}, check=True)
    assert "2024-01" in (tmp_path / "a.html").read_text("utf-8")

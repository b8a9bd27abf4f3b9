"""``--report`` end to end, and the page's size on large tables."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest

import ad_table
from ad_cli.main import main

EXAMPLE = Path(__file__).parents[1] / "docs" / "example" / "synthetic_payments.csv"
LIMIT = 5_000_000


def test_the_command_python_and_a_saved_model_list_the_same_rows(tmp_path):
    pages = [tmp_path / f"{name}.html" for name in ("command", "python", "scored")]
    model = str(tmp_path / "model.ad")
    labels = ["confirmed", "truth", "planted"]
    options = [*(f"--ignore={name}" for name in labels), "--save", model]
    assert main(["detect", str(EXAMPLE), "--report", str(pages[0]), *options]) == 0
    ad_table.detect(EXAMPLE, report=pages[1], ignore=labels)
    assert main(["score", model, str(EXAMPLE), "--report", str(pages[2])]) == 0
    command, python, scored = (page.read_text("utf-8") for page in pages)
    assert command == python
    rows = [[r for r in text.splitlines() if '<tr id="row-' in r] for text in (command, scored)]
    assert rows[0] == rows[1] != []


@pytest.mark.parametrize(
    ("name", "message"), [("page.csv", "end its name in .html"), ("no/page.html", "does not exist")]
)
def test_a_bad_destination_is_refused_before_reading(tmp_path, capsys, name, message):
    assert main(["detect", str(tmp_path / "none.csv"), "--report", str(tmp_path / name)]) == 2
    error = capsys.readouterr().err
    assert "cannot write" in error
    assert message in error


def size_of_report(frame, tmp_path, **options):
    ad_table.detect(frame, report=tmp_path / "page.html", **options)
    page = (tmp_path / "page.html").read_bytes()
    assert b'<tr id="row-' in page, "it was made to fit by listing no row"
    return len(page)


def test_the_size_at_a_million_rows(tmp_path):
    frame = pl.DataFrame(np.random.default_rng(0).normal(size=(1_000_000, 3)))
    assert size_of_report(frame, tmp_path, detector="pca", contamination=0.005) < LIMIT


def test_the_size_of_a_wide_table(tmp_path):
    names = [f"{'<' * 200}{number}" for number in range(600)]
    frame = pl.DataFrame(np.random.default_rng(0).normal(size=(1200, 600)), schema=names)
    assert size_of_report(frame, tmp_path, detector="hbos", contamination=0.5) < LIMIT


def test_the_size_with_long_text_that_must_be_escaped(tmp_path):
    numbers = np.random.default_rng(0).normal(size=(1200, 3))
    frame = pl.DataFrame(numbers, schema=[mark * 1000 for mark in "&'\""]).with_columns(
        pl.format("{} {}", pl.lit("\"' " * 200), pl.int_range(1200)).alias(f"note {number}")
        for number in range(25)
    )
    assert size_of_report(frame, tmp_path, detector="pca", contamination=0.5) < LIMIT


def test_the_size_of_many_long_series(tmp_path):
    frame = pl.DataFrame(np.random.default_rng(0).normal(size=(30_000, 10))).with_columns(
        step=pl.int_range(30_000) // 6, site=pl.format("site {}", pl.int_range(30_000) % 6)
    )
    options = {"time": "step", "by": "site", "contamination": 0.05}
    assert size_of_report(frame, tmp_path, **options) < LIMIT

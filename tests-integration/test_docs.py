"""The manual's examples run, and its links lead somewhere. docs/development.md has the rules."""

import doctest
import gzip
import re
import shlex
import shutil
import sys
import types
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import ad_core
import ad_table
from ad_cli.main import main

ROOT = Path(__file__).parents[1]
PAGES = sorted(
    page
    for pattern in ("README.md", "docs/**/*.md", "historical/*.md", "packages/*/*.md")
    for page in ROOT.glob(pattern)
)
BLOCK = re.compile(r"^(<!-- not run: .+ -->\n)?```(\w*)\n((?s:.*?))^```", re.MULTILINE)
FILE_NAME = re.compile(r"(?<![\w/.*])\w+\.(?:csv|xlsx|parquet|jsonl\.gz|ad)\b")


def name_of(page):
    return str(page.relative_to(ROOT))


def examples_in(page):
    blocks = BLOCK.findall(page.read_text("utf-8"))
    return [(language, code) for exempt, language, code in blocks if not exempt]


def commands_in(code):
    lines = code.replace("\\\n", " ").splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("ad ")]


def has_examples(page):
    return any(kind == "python" or commands_in(code) for kind, code in examples_in(page))


@pytest.fixture(scope="module")
def stand_in(tmp_path_factory):
    """Make a file that an example names. One table has every column that they mention."""
    random, steps = np.random.default_rng(0), np.arange(600)
    fraud = steps % 50 == 7
    amount = (100 + 20 * np.sin(steps / 8) + random.normal(size=600) + 200 * fraud).round(2)
    table = pl.DataFrame(
        {
            "timestamp": [datetime(2024, 1, 1) + timedelta(hours=int(step)) for step in steps],
            "machine": np.where(steps % 2, "press", "lathe"),
            **{name: random.choice(["a", "b", "c"], 600) for name in ("supplier", "product")},
            **{name: random.integers(20, 40, 600) for name in ("items", "days_to_pay")},
            "amount": amount,
            "tax": (0.2 * amount + random.normal(size=600)).round(2),
            "note": [f"invoice {step}" for step in steps],
            "status": np.where(fraud, "fraud", "ok"),
            **{name: np.where(fraud, "yes", "no") for name in ("fraud", "confirmed")},
        }
    ).with_columns(date=pl.col("timestamp").dt.date())
    model = tmp_path_factory.mktemp("model") / "model.ad"
    ad_table.detect(table, save=model)
    writers = {
        ".csv": table.write_csv,
        ".xlsx": lambda path: table.write_excel(path, worksheet="March"),
        ".parquet": table.write_parquet,
        ".gz": lambda path: path.write_bytes(gzip.compress(table.write_ndjson().encode())),
        ".ad": lambda path: shutil.copy(model, path),
    }
    writers["verdicts.csv"] = pl.DataFrame({"row": [8, 9], "verdict": ["yes", "no"]}).write_csv
    return lambda path: path.exists() or writers.get(path.name, writers[path.suffix])(path)


def arrays():
    rows = np.random.default_rng(0).normal(size=(650, 4))
    rows[:20] += 4
    return {"X": rows[:600], "y": (np.arange(600) < 10).astype(int), "X_new": rows[600:]}


@pytest.mark.parametrize("page", list(filter(has_examples, PAGES)), ids=name_of)
def test_examples(page, stand_in, tmp_path, monkeypatch, capsys):
    shutil.copytree(ROOT / "docs" / "example", tmp_path / "docs" / "example")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "200")
    script = types.ModuleType("example")
    monkeypatch.setitem(sys.modules, "example", script)
    vars(script).update(arrays())
    printed = ""
    for language, code in examples_in(page):
        # An output would refuse to replace a stand-in.
        for name in FILE_NAME.findall(
            re.sub(r'(-o |--findings |--events |output="|\.write\(")[^\s"]+', "", code)
        ):
            stand_in(Path(name))
        if language == "sh":
            for arguments in commands_in(code):
                assert main(arguments) == 0, arguments
        elif language == "toml":
            Path("ad.toml").write_text(code)
        elif language == "text":
            printed += "".join(capsys.readouterr())
            assert [line for line in code.splitlines() if line not in printed] == []
        elif language == "python" and code.startswith(">>> "):
            example = doctest.DocTestParser().get_doctest(code, vars(script), page.name, None, 0)
            assert doctest.DocTestRunner().run(example, clear_globs=False).failed == 0
            vars(script).update(example.globs)
        elif language == "python":
            exec(compile(code, name_of(page), "exec"), vars(script))


def leads_somewhere(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    if not (anchor and target.exists()):
        return target.exists()
    headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
    return anchor in [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings]


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links(page):
    links = re.findall(r"\]\((?!https?:)([^)\s]+)", page.read_text("utf-8"))
    assert [link for link in links if not leads_somewhere(page, link)] == []


def test_the_manual_names_every_detector_of_our_own():
    manual = "".join(page.read_text("utf-8") for page in ROOT.glob("docs/*.md"))
    names = [spec.name for spec in ad_core.list_detectors() if spec.distribution != "ad-pyod"]
    assert len(names) > 20
    assert [name for name in names if f"`{name}`" not in manual] == []

"""The tutorial on checks, followed to the letter in a clean environment."""

import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from uv import find_uv_bin

PLUGIN = Path(__file__).with_name("tutorial-check")
TUTORIAL = (Path(__file__).parents[1] / "docs" / "writing-a-check.md").read_text("utf-8")


@pytest.fixture(scope="module")
def environment(new_environment, wheels_of):
    environment = new_environment()
    shutil.copytree(PLUGIN, environment.folder / "ad-round")
    environment.run(find_uv_bin(), "build", "-q", "--wheel", "ad-round", "-o", "dist")
    environment.install(*environment.folder.glob("dist/*.whl"), *wheels_of("ad-cli"))
    amounts = np.random.default_rng(0).uniform(100, 900, (2, 300)).round(2)
    amounts[0, 7], amounts[1, 11] = 500, 400
    for name, column, own in [("payments", "amount", 0), ("next_week", "Amount", 1)]:
        pl.DataFrame({column: amounts[own]}).write_csv(environment.folder / f"{name}.csv")
    return environment


def test_the_tutorial_shows_the_files_as_they_are():
    for name in ("pyproject.toml", "ad_round.py"):
        assert (PLUGIN / name).read_text("utf-8") in TUTORIAL


def test_its_commands_find_the_round_amounts_until_it_is_uninstalled(environment):
    detect, score = map(shlex.split, re.findall(r"^ad .*", TUTORIAL, re.MULTILINE))
    for command, found in [(detect, (8, "amount")), (score, (12, "Amount"))]:
        for batching in ([], ["--batch-rows", "100"]):
            assert "is a round amount" in environment.run(*command, *batching).stdout
            findings = pl.read_csv(environment.folder / "findings.csv").filter(kind="round")
            assert findings.select("row", "column", "flagged").rows() == [(*found, True)]
    environment.run(find_uv_bin(), "pip", "uninstall", "-q", "-p", "env", "ad-round")
    refusal = environment.run(*score, status=2).stderr
    assert 'needs a check that is not installed: "round amounts"' in refusal

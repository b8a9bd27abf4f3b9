import importlib
import subprocess
import sys

import pytest

from ad_cli.deferring import defer_import


@pytest.fixture
def runs(tmp_path, monkeypatch):
    """A package called ``slow``, and how often it has run."""
    (tmp_path / "slow").mkdir()
    (tmp_path / "slow" / "__init__.py").write_text(
        "import sys\nsys.slow_runs.append(1)\nfrom slow import part\nanswer = part.answer\n"
    )
    (tmp_path / "slow" / "part.py").write_text("answer = 42\n")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "slow_runs", [], raising=False)
    yield sys.slow_runs
    for name in ("slow", "slow.part"):
        sys.modules.pop(name, None)


@pytest.mark.parametrize(
    "use",
    [
        "from slow import answer",
        "from slow.part import answer",
        "import slow; answer = slow.answer",
    ],
)
def test_a_deferred_package_runs_once_on_first_use(runs, use):
    defer_import("slow", probed="answer")
    slow, names = importlib.import_module("slow"), {}
    assert not eval("hasattr(slow, 'answer')")
    assert not runs
    exec(use, names)
    assert names["answer"] == slow.answer == 42
    assert not hasattr(slow, "question")
    assert len(runs) == 1


def test_a_missing_package_stays_missing():
    defer_import("no_such_package")
    assert "no_such_package" not in sys.modules


def test_a_run_on_text_does_not_load_pandas(tmp_path):
    rows = (f"{'counter' if n else 'conuter'},{n % 7}.5\n" for n in range(100))
    (tmp_path / "in.csv").write_text("channel,amount\n" + "".join(rows))
    command = [sys.executable, "-X", "importtime", "-c", "from ad_cli.main import run; run()"]
    done = subprocess.run([*command, "detect", tmp_path / "in.csv"], capture_output=True, text=True)
    assert "looks like" in done.stdout
    assert "pandas.core" not in done.stderr

"""The installed ``ad`` command, end to end, with the real plugins."""

import csv
import os
import runpy
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import ad_core
import ad_table
from ad_cli.main import main

AD = str(Path(sys.executable).with_name("ad"))
EXAMPLE = Path(__file__).parents[1] / "docs" / "example" / "synthetic_payments.csv"
LABELS = ("--truth", "truth", "--ignore", "planted", "--ignore", "confirmed")


def ad(*arguments, **environment):
    return subprocess.run(
        [AD, *map(str, arguments)],
        capture_output=True,
        text=True,
        env={**os.environ, "COLUMNS": "80", **environment},
        timeout=300,
    )


def imported(run):
    lines = [line for line in run.stderr.splitlines() if line.startswith("import time:")]
    return {line.split("|")[-1].strip().split(".")[0] for line in lines}


def records(path):
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize("arguments", ["--help", "--version", "list", "detect --help"])
def test_light_commands_import_nothing_heavy(arguments):
    run = ad(*arguments.split(), PYTHONPROFILEIMPORTTIME="1")
    assert run.returncode == 0
    assert "ad_cli" in imported(run)
    assert not imported(run) & {"numpy", "sklearn", "torch", "scipy", "numba", "polars"}


@pytest.mark.parametrize(
    "name", [f"synthetic_{what}" for what in ("payments", "invoices", "metrics")]
)
def test_an_example_is_what_its_script_writes(name, tmp_path):
    runpy.run_path(str(EXAMPLE.with_name(f"make_{name}.py")))["main"](tmp_path / "a.csv")
    assert records(tmp_path / "a.csv") == records(EXAMPLE.with_stem(name))


def test_the_first_run_finds_and_explains_what_was_planted(tmp_path):
    run = ad(
        "detect",
        EXAMPLE,
        *LABELS,
        "-o",
        tmp_path / "out.csv",
        PYTHONPROFILEIMPORTTIME="1",
    )
    assert run.returncode == 0
    assert not imported(run) & {"torch", "skops"}

    given, written = records(EXAMPLE), records(tmp_path / "out.csv")
    assert [{name: row[name] for name in given[0]} for row in written] == given
    blamed = {
        "extra zero": ["amount"],
        "wrong tax": ["tax", "amount"],
        "padded invoice": ["items"],
        "paid very late": ["days_to_pay"],
    }
    flagged = [row for row in written if row["is_anomaly"] == "true"]
    caught = [row for row in flagged if row["planted"]]
    assert len(caught) == 12
    assert len(flagged) - len(caught) <= 1
    assert f"{len(caught)} of 12" in run.stdout
    for row in caught:
        assert all(name in row["reason"] for name in blamed.get(row["planted"], []))


def test_known_cases_lead_to_new_ones_and_a_run_repeats(tmp_path):
    first, again = (
        ad("detect", EXAMPLE, "--known", "confirmed", *LABELS, "-o", tmp_path / name)
        for name in ("first.csv", "again.csv")
    )
    assert (first.returncode, first.stdout) == (0, again.stdout)
    assert (tmp_path / "first.csv").read_bytes() == (tmp_path / "again.csv").read_bytes()
    assert "auto-labelled" in first.stdout
    assert "Grade on 397 labelled rows, without the 3 known" in first.stdout
    listed = [row for row in records(EXAMPLE) if row["payment_id"] in first.stdout]
    assert not any(row["confirmed"] for row in listed)
    assert sum(bool(row["planted"]) for row in listed) >= 5


@pytest.mark.parametrize(
    "spec",
    [s for s in ad_core.list_detectors() if s.kind != "series" and s.distribution != "ad-pyod"],
    ids=lambda spec: spec.name,
)
def test_every_table_detector_runs_and_is_saved(spec, tmp_path):
    known = ["--known", "confirmed"] if spec.kind == "labelled" else []
    out, again, model = (str(tmp_path / name) for name in ("out.parquet", "again.parquet", "m.ad"))
    options = ["--detector", spec.name, "-o", out, "--save", model, *LABELS, *known]
    assert main(["detect", str(EXAMPLE), *options]) == 0
    frame = pl.read_parquet(out)
    assert sorted(frame["anomaly_rank"]) == list(range(1, 401))
    assert frame.filter("is_anomaly")["reason"].str.len_chars().fill_null(0).gt(0).all()
    planted = frame.filter(pl.col("truth") == "yes")
    assert planted["anomaly_rank"].mean() < 130  # by chance it is 200, give or take 33

    reordered = tmp_path / "reordered.csv"
    frame.select(frame.columns[:-4][::-1]).write_csv(reordered)
    assert main(["score", model, str(reordered), "-o", again]) == 0
    scored = pl.read_parquet(again)
    np.testing.assert_allclose(scored["anomaly_score"], frame["anomaly_score"], atol=1e-9)
    assert scored["is_anomaly"].equals(frame["is_anomaly"])


@pytest.mark.parametrize(
    "name", [spec.name for spec in ad_core.list_detectors() if spec.kind == "series"]
)
def test_every_series_detector_runs_and_is_saved(name, tmp_path):
    steps = np.arange(300)
    load = np.sin(steps / 4) + np.random.default_rng(0).normal(0, 0.05, 300) + 9 * (steps == 200)
    frame = pl.DataFrame({"t": steps, "load": load}).reverse()
    quick = {"epochs": 2} if "epochs" in ad_core.create(name).get_params() else {}
    fitted = ad_table.detect(frame, time="t", detector=name, set=quick, save=tmp_path / "m.ad")
    again = ad_table.score(tmp_path / "m.ad", frame)
    np.testing.assert_allclose(again.scores, fitted.scores, rtol=1e-4, atol=1e-6)


def test_a_pyod_model_is_loaded_only_when_allowed(tmp_path):
    model = tmp_path / "m.ad"
    fitted = ad_table.detect(EXAMPLE, detector="pyod.PCA", save=model)
    with pytest.raises(ad_table.InputError, match=r"--allow .*pyod\.models\.pca\.PCA") as error:
        ad_table.score(model, EXAMPLE)
    again = ad_table.score(model, EXAMPLE, allow=str(error.value).rpartition(" ")[2])
    np.testing.assert_allclose(again.scores, fitted.scores)


def test_a_mistake_ends_with_one_line_and_status_2():
    run = ad("detect", EXAMPLE, "--ignore", "amont")
    assert (run.returncode, run.stdout) == (2, "")
    assert run.stderr == 'ad: error: --ignore: there is no column "amont"; did you mean "amount"?\n'


def test_an_ascii_terminal_is_no_obstacle(tmp_path):
    path = tmp_path / "in.csv"
    path.write_text(EXAMPLE.read_text().replace("amount", "金額"), encoding="utf-8")
    run = ad("detect", path, PYTHONIOENCODING="ascii")
    assert run.returncode == 0
    assert "\\u91d1\\u984d" in run.stdout


def test_a_closed_pipe_is_no_error():
    with subprocess.Popen([AD, "list"], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_stopping_in_mid_write_leaves_no_partial_file(tmp_path, stop):
    source, folder = tmp_path / "in.parquet", tmp_path / "results"
    values = np.random.default_rng(0).normal(size=(500_000, 10))
    pl.DataFrame(values).write_parquet(source, compression="uncompressed")
    folder.mkdir()
    (folder / "out.csv").write_text("anomaly_score,anomaly_rank,is_anomaly")
    with subprocess.Popen(
        [AD, "detect", source, "--detector", "pca", "-o", folder / "out.csv"],
        stderr=subprocess.PIPE,
        text=True,
        # A shell starts its background jobs with SIGINT ignored, and children inherit that.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        while len(os.listdir(folder)) == 1 and process.poll() is None:
            time.sleep(0.001)
        process.send_signal(stop)
        assert "Traceback" not in process.stderr.read()
    assert process.returncode == 128 + stop
    assert {path.name: path.read_text()[:50] for path in folder.iterdir()} == {
        "out.csv": "anomaly_score,anomaly_rank,is_anomaly"
    }

"""The runner, end to end, on a small data folder made here."""

import sys

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from ad_bench import DataFolder, Job, Study, cli, detector_from_spec, grade, race
from ad_bench.store import Store
from ad_bench.study import load_study, study_names
from ad_pca import Mahalanobis


@pytest.fixture
def data(tmp_path):
    random = np.random.default_rng(0)
    for corpus in ("adbench", "oddbench"):
        (tmp_path / "data" / corpus).mkdir(parents=True)
        y = np.arange(400) < 30
        X = random.normal(size=(400, 3)) * np.where(y, 3, 1)[:, None]
        np.savez(tmp_path / "data" / corpus / "table.npz", X=X, y=y)
    (tmp_path / "data" / "peers.csv").write_text(
        "corpus,table,protocol,detector,auroc,ap\n"
        "adbench,table,mixed,a peer,0.625,0.25\nadbench,table,mixed,crashed,,\n"
    )
    return tmp_path / "data"


@pytest.fixture
def run(data, tmp_path):
    places = ["--results", str(tmp_path / "results"), "--page", str(tmp_path / "page.md")]
    return lambda *arguments: cli.main([str(data), *arguments, *places])


def test_quality_writes_its_section_and_keeps_the_rest(run, data, tmp_path):
    page = tmp_path / "page.md"
    page.write_text("# Mine\n\n<!-- study: other -->\nKept.\n")
    for _ in range(2):
        assert run("quality", "--detector", "mahalanobis") == 0
    X, y, _ = DataFolder(data).tables("adbench")[0].sample()
    text = page.read_text()
    assert f"| `mahalanobis` | {roc_auc_score(y, Mahalanobis().fit(X).train_scores_):.3f} |" in text
    assert "| *a peer* | 0.625 | 0.250 |" in text
    assert "crashed*" not in text
    assert text.startswith("# Mine\n\n<!-- study: other -->\nKept.\n")
    assert text.count("<!-- study: quality -->") == 1
    assert (tmp_path / "charts" / "quality-mixed.png").stat().st_size > 0


def test_chosen_detectors_leave_the_projects_page_alone(data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert cli.main([str(data), "quality", "--detector", "mahalanobis"]) == 0
    assert "`mahalanobis`" in (tmp_path / ".bench" / "page.md").read_text()
    assert not (tmp_path / "docs").exists()


def test_a_section_goes_to_the_page_that_has_its_marker(data, tmp_path, monkeypatch):
    study = Study("Title", lambda setup: [Job("a", dict)], lambda results, charts: "Measured.")
    monkeypatch.setattr(cli, "load_study", lambda name: study)
    monkeypatch.chdir(tmp_path)
    pages = tmp_path / "docs" / "benchmarks"
    pages.mkdir(parents=True)
    (pages / "area.md").write_text("# Area\n\n<!-- study: quality -->\n")
    assert cli.main([str(data), "quality", "scale"]) == 0
    assert {page.name: page.read_text().count("Measured.") for page in pages.iterdir()} == {
        "area.md": 1,
        "scale.md": 1,
    }


def test_a_study_that_cannot_run_here_fails_only_when_it_is_named(run, monkeypatch, capsys):
    study = Study("Title", lambda setup: 1 / 0, lambda results, charts: "", lambda: "no GPU")
    monkeypatch.setattr(cli, "load_study", lambda name: study)
    assert (run(), run("quality", "--fresh")) == (0, 1)
    assert "no GPU" in capsys.readouterr().err


def test_the_clean_protocol_trains_on_normal_rows_and_grades_the_others():
    X, y = np.arange(12.0)[:, None], np.array([0] * 5 + [1] + [0] * 5 + [1])
    detector = detector_from_spec("mahalanobis")
    figures = grade(detector, "clean", X, y, known=np.array([], dtype=int))
    assert detector.location_ == pytest.approx(np.mean([0, 1, 2, 3, 4, 6, 7, 8]))
    assert figures["auroc"] == 0.5  # row 11 beats the normal rows 9 and 10; row 5 does not


@pytest.mark.parametrize(("trouble", "status"), [(KeyboardInterrupt, 130), (RuntimeError, 1)])
def test_a_stopped_or_failed_run_resumes(run, monkeypatch, tmp_path, trouble, status):
    calls, troubles = [], [trouble]

    def work(key):
        if key == "b" and troubles:
            raise troubles.pop()
        calls.append(key)
        return {"value": np.float32(1)}

    jobs = [Job(key, lambda key=key: work(key)) for key in "abc"]
    study = Study("Title", lambda setup: jobs, lambda results, charts: "".join(results))
    monkeypatch.setattr(cli, "load_study", lambda name: study)
    assert run("quality") == status
    assert not (tmp_path / "page.md").exists()
    assert run("quality") == 0
    assert sorted(calls) == ["a", "b", "c"]
    assert (tmp_path / "page.md").read_text().endswith("abc\n")
    assert run("quality", "--fresh", "--only", "c") == 0
    assert sorted(calls) == ["a", "b", "c", "c"]
    assert Store(tmp_path / "results", "quality").load()["a"] == {"value": 1}


@pytest.mark.parametrize("arguments", [["nonsense"], ["quality", "--detector", "nonsense"]])
def test_a_mistake_is_named(run, capsys, arguments):
    with pytest.raises(SystemExit, match="2"):
        run(*arguments)
    assert "'nonsense'" in capsys.readouterr().err


def test_a_race_warms_up_and_then_takes_turns():
    order = []
    contestants = {name: lambda name=name: order.append(name) for name in "ab"}
    results = race(contestants, {"a": lambda: order.append("w")}, rounds=2, seconds_each=np.inf)
    assert "".join(order) == "wababab"
    assert set(results["a"]) == {"seconds", "peak_mb"}


def test_peak_memory_belongs_to_each_contestant():
    results = race({"big": lambda: np.ones(10**7).sum(), "small": lambda: None}, rounds=0)
    big, small = (results[name]["peak_mb"] for name in ("big", "small"))
    if sys.platform == "linux":
        assert big >= 70
        assert small <= 10
    else:
        assert np.isnan([big, small]).all()


@pytest.mark.parametrize("name", study_names())
def test_every_study_loads_without_its_peers(name):
    assert isinstance(load_study(name), Study)

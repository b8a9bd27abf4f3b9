"""Every way of installing gives a product that works outside the checkout."""

import csv
import shutil
import subprocess
import sys
import tomllib
from importlib.metadata import version
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from uv import find_uv_bin

ROOT = Path(__file__).parents[1]
PROJECTS = {
    path.parent.name: tomllib.loads(path.read_text())["project"]
    for path in sorted(ROOT.glob("packages/*/pyproject.toml"))
}
PLUGINS = [name for name, project in PROJECTS.items() if "ad" in project.get("entry-points", {})]

USE_THE_PLUGIN = """
import importlib.util, sys
import ad_core

plugin, checkout = sys.argv[1:]
specs = [spec for spec in ad_core.list_detectors() if spec.distribution == plugin]
assert specs and not ad_core.broken_plugins()
assert not {"numpy", "sklearn", "torch"} & set(sys.modules), "listing imported too much"
assert not ad_core.__file__.startswith(checkout)
assert (importlib.util.find_spec("torch") is not None) == (plugin == "ad-rwml")

import numpy as np

X = np.random.default_rng(0).normal(size=(300, 3))
X[200] = 12
X[:3] += 6
# Its own tests try every detector; one is enough to show that the installation is whole.
spec = next((spec for spec in specs if spec.name == "pyod.KNN"), specs[0])
detector = ad_core.create(spec.name)
if "epochs" in detector.get_params():
    detector.set_params(epochs=5)
scores = detector.fit(X, np.arange(300) < 3).train_scores_
assert scores[200] > np.quantile(scores, 0.9), spec.name
"""


@pytest.mark.parametrize("plugin", PLUGINS)
def test_a_plugin_works_alone(plugin, new_environment, wheels_of):
    environment = new_environment()
    # The torch that is already in the installer's cache, if the plugin asks for one.
    (environment.folder / "pins.txt").write_text(f"torch=={version('torch')}")
    environment.install("-c", "pins.txt", *wheels_of(plugin))
    environment.run("python", "-I", "-c", USE_THE_PLUGIN, plugin, ROOT)


FIT_WITH_KNN = """
import ad_core

print(ad_core.create("knn", n_neighbors=1).fit([[0.0], [3.0], [7.0]]).train_scores_.tolist())
"""


def test_an_upgrade_that_changes_only_a_helper_of_a_kernel_takes_effect(new_environment, wheels_of):
    environment = new_environment()
    environment.install("pip", *wheels_of("ad-classic"))
    before = environment.run("python", "-c", FIT_WITH_KNN, NUMBA_CACHE_DIR="").stdout
    assert before.strip() == "[3.0, 3.0, 4.0]"

    source = environment.folder / "ad-classic"
    shutil.copytree(ROOT / "packages/ad-classic", source, ignore=shutil.ignore_patterns("__py*"))
    helper = source / "src/ad_classic/_scaling.py"
    helper.write_text(helper.read_text().replace("return scaled if", "return 2 * scaled if"))
    environment.run(find_uv_bin(), "build", "-q", "--wheel", source, "-o", "dist")
    (wheel,) = environment.folder.glob("dist/*.whl")
    environment.run("pip", "install", "-q", "--no-deps", "--force-reinstall", wheel)
    assert list(environment.folder.glob("env/**/ad_classic/**/*.nbc")), "no cache was left behind"

    after = environment.run("python", "-c", FIT_WITH_KNN, NUMBA_CACHE_DIR="").stdout
    assert after != before
    assert after == environment.run("python", "-c", FIT_WITH_KNN, NUMBA_CACHE_DIR="empty").stdout


def do_the_main_job(environment):
    """The README's first run, and next week's."""
    shutil.copy(ROOT / "docs/example/synthetic_payments.csv", environment.folder / "payments.csv")
    environment.run(
        *("ad", "detect", "payments.csv", "--truth", "truth"),
        *("--ignore", "planted", "--ignore", "confirmed"),
        *("-o", "scored.csv", "--report", "report.html", "--save", "model.ad"),
    )
    environment.run("ad", "score", "model.ad", "payments.csv", "-o", "again.csv")
    for name in ("scored.csv", "again.csv"):
        with (environment.folder / name).open(newline="", encoding="utf-8") as file:
            planted = [row for row in csv.DictReader(file) if row["truth"] == "yes"]
        assert sum(row["is_anomaly"] == "true" and bool(row["reason"]) for row in planted) >= 8
    assert planted[0]["payment_id"] in (environment.folder / "report.html").read_text("utf-8")
    installed = {path.name for path in environment.folder.glob("env/**/site-packages/*")}
    assert "ad_core" in installed, "it is a link to the source, not a copy"
    assert not installed & {"torch", "pyod", "dask"}
    assert not installed & {"adbc_driver_manager", "duckdb", "fsspec", "s3fs", "botocore"}
    for extra, *source in (
        ("postgres", "postgresql://127.0.0.1/shop", "--table", "payments"),
        ("s3", "s3://bucket/payments.csv"),
    ):
        refusal = environment.run("ad", "detect", *source, status=2).stderr
        assert f"install ad-table[{extra}]" in refusal


def test_the_main_job_runs_from_wheels(new_environment, wheels_of):
    environment = new_environment()
    environment.install(*wheels_of("ad-cli"))
    do_the_main_job(environment)


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    """A repository of the files as they are now, committed or not."""
    folder = tmp_path_factory.mktemp("repository")
    shutil.copytree(ROOT / "packages", folder / "packages")
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, folder)
    settings = ("-c", "user.name=test", "-c", "user.email=test@example.org")
    for step in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "All"]):
        subprocess.run(["git", *settings, *step], cwd=folder, check=True, capture_output=True)
    return folder


@pytest.fixture(scope="module")
def git_url(clone):
    return f"git+{clone.as_uri()}"


def test_the_main_job_runs_from_a_git_url(git_url, new_environment):
    environment = new_environment()
    # pip takes a minute to unpack numpy and the like, so uv links those in, and pip does the rest.
    theirs = [line for line in PROJECTS["ad-cli"]["dependencies"] if not line.startswith("ad-")]
    environment.install("pip", "numba", "scikit-learn", *theirs)
    environment.run("pip", "install", "-q", git_url)
    do_the_main_job(environment)


def test_uv_installs_from_a_git_url_with_an_extra(git_url, new_environment):
    environment = new_environment()
    environment.install(f"ad-toolkit[dask] @ {git_url}")
    assert (environment.programs / "dask").exists()
    assert "auto-series" in environment.run("ad", "list").stdout


@pytest.mark.parametrize("source", ["clone", "git_url"])
@pytest.mark.parametrize("installer", ["uv", "pipx"])
def test_the_command_installs_as_a_tool(installer, source, request, new_environment):
    environment = new_environment()
    tools, programs = environment.folder / "tools", environment.folder / "programs"
    places = {"UV_TOOL_DIR": tools, "UV_TOOL_BIN_DIR": programs, "PIPX_HOME": tools}
    places |= {"PIPX_BIN_DIR": programs, "PIPX_MAN_DIR": environment.folder / "man"}
    if installer == "uv":
        command = [find_uv_bin(), "tool", "install"]
    else:
        environment.install("pipx")
        # pipx would hand the work to a uv that it finds. Bytecode would double pip's time.
        command = ["pipx", "install", "--backend=pip", "--pip-args=--no-compile"]
    environment.run(*command, "--python", sys.executable, request.getfixturevalue(source), **places)
    assert [path.stem for path in programs.iterdir()] == ["ad"]
    assert list(tools.glob("**/ad-toolkit/pyvenv.cfg"))
    (environment.folder / "a.csv").write_text("x\n" + "1\n2\n3\n" * 20 + "500\n")
    environment.run(programs / "ad", "detect", "a.csv", "--detector", "mahalanobis", "-o", "b.csv")
    assert ",true," in (environment.folder / "b.csv").read_text().splitlines()[-1]


def test_the_metapackage_names_every_package():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = [line for lines in project["optional-dependencies"].values() for line in lines]
    named = {Requirement(line.split(" @ ")[0]).name for line in project["dependencies"] + extras}
    assert named == set(PROJECTS)
    # Without this ending, pip installs a stale wheel from its cache.
    assert all(line.endswith("/.") for line in project["dependencies"] + extras)

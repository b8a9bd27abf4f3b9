"""The plugin tutorial, followed to the letter in a clean environment; and plugins gone wrong."""

import csv
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
from uv import find_uv_bin

ROOT = Path(__file__).parents[1]
PLUGIN = Path(__file__).with_name("tutorial-plugin")
TUTORIAL = (ROOT / "docs" / "plugins.md").read_text("utf-8")
DETECT = "ad detect payments.csv --detector density --set bandwidth=0.8 -o scored.csv --save my.ad"


@pytest.fixture(scope="module")
def environment(new_environment, wheels_of):
    environment = new_environment()
    shutil.copytree(PLUGIN, environment.folder / "ad-density")
    environment.run(find_uv_bin(), "build", "-q", "--wheel", "ad-density", "-o", "dist")
    environment.install(*environment.folder.glob("dist/*.whl"), *wheels_of("ad-bench"))
    with (ROOT / "docs/example/synthetic_payments.csv").open(newline="") as file:
        without_labels = [",".join(row[:-3]) + "\n" for row in csv.reader(file)]
    (environment.folder / "payments.csv").write_text("".join(without_labels))
    return environment


@pytest.fixture(scope="module")
def follow(environment):
    """Run a line of the tutorial, with its placeholders filled in."""

    def run(line, status=0, **placeholders):
        assert re.search(rf"^{re.escape(line)}( +#.*)?$", TUTORIAL, re.MULTILINE), "not shown"
        words = [placeholders.get(word, word) for word in shlex.split(line)]
        return environment.run(*words, status=status)

    return run


def column(path, name):
    with path.open(newline="", encoding="utf-8") as file:
        return np.array([row[name] for row in csv.DictReader(file)])


@pytest.fixture(scope="module")
def scores(environment, follow):
    follow(DETECT)
    return column(environment.folder / "scored.csv", "anomaly_score").astype(float)


def test_the_tutorial_shows_exactly_the_two_files():
    files = [path for path in PLUGIN.iterdir() if path.is_file()]
    assert len(files) == 2
    for path in files:
        language = {".py": "python", ".toml": "toml"}[path.suffix]
        assert f"```{language}\n{path.read_text('utf-8')}```" in TUTORIAL


def test_it_passes_the_conformance_suite(follow):
    follow("python -c \"from ad_core.testing import check_detector; check_detector('density')\"")


def test_it_is_listed(follow):
    assert re.search(r"density +unsupervised +ad-density +Minus the log", follow("ad list").stdout)


def test_it_detects(scores):
    planted = column(ROOT / "docs/example/synthetic_payments.csv", "truth") == "yes"
    assert np.median(scores[planted]) > np.quantile(scores, 0.9)


def test_its_model_loads_only_once_its_types_are_allowed(environment, follow, scores):
    again = environment.folder / "again.csv"
    refusal = follow("ad score my.ad payments.csv -o again.csv", status=2).stderr
    types = re.search(r"--allow (\S+)", refusal).group(1)
    assert "KDTree" in types
    assert not again.exists()
    follow("ad score my.ad payments.csv -o again.csv --allow TYPES", TYPES=types)
    np.testing.assert_allclose(column(again, "anomaly_score").astype(float), scores)


def test_it_is_ranked(follow):
    shown = follow("ad rank payments.csv --detector density --detector mahalanobis").stdout
    assert re.search(r"[12] +density +0\.\d+", shown)


def test_it_is_benchmarked(environment, follow):
    X, y = np.random.default_rng(0).normal(size=(300, 3)), np.arange(300) < 6
    X[y] += 8 * np.vstack([np.eye(3), -np.eye(3)])
    (environment.folder / "data" / "adbench").mkdir(parents=True)
    np.savez(environment.folder / "data" / "adbench" / "blob.npz", X=X, y=y)
    follow("ad-bench DATA quality --detector density --page density.md", DATA="data")
    assert "| `density` | 1.000 | 1.000 |" in (environment.folder / "density.md").read_text("utf-8")


@pytest.fixture
def install_variant(environment):
    """Install the tutorial's plugin once more, as ad-other and with one mistake."""

    def install(right, wrong):
        folder = environment.folder / "ad-other"
        folder.mkdir()
        for name in ("pyproject.toml", "ad_density.py"):
            text = (PLUGIN / name).read_text("utf-8").replace(right, wrong)
            text = re.sub(r"(ad[-_])density", r"\1other", text)
            (folder / name.replace("density", "other")).write_text(text, "utf-8")
        environment.install("--no-deps", "--refresh-package", "ad-other", folder)

    yield install
    environment.run(find_uv_bin(), "pip", "uninstall", "-p", "env", "ad-other")
    shutil.rmtree(environment.folder / "ad-other")


def test_a_broken_plugin_is_reported_and_hides_no_other(environment, install_variant):
    install_variant("sklearn.neighbors", "not_installed")
    listing = environment.run("ad", "list")
    assert re.search("ad-other is broken: .*not_installed", listing.stderr)
    assert "ad-density" in listing.stdout
    assert "mahalanobis" in listing.stdout
    environment.run("ad", "detect", "payments.csv", "--detector", "density")
    refusal = environment.run("ad", "detect", "payments.csv", "--detector", "other", status=2)
    assert "ad-other is broken" in refusal.stderr


def test_a_name_clash_names_both_plugins(environment, install_variant):
    install_variant('name="density"', 'name="pca"')
    for command in (["list"], ["detect", "payments.csv", "--detector", "pca"]):
        (line,) = environment.run("ad", *command, status=2).stderr.splitlines()
        assert "'pca' is registered by both ad-other and ad-pca" in line
    environment.run("ad", "detect", "payments.csv", "--detector", "density")

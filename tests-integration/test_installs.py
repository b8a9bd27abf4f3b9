"""Each plugin installs with only what it declares, and works outside the checkout."""

import os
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


def wheels_of(name):
    """The package's wheel, and those of the siblings that it depends on."""
    folder = Path(os.environ["AD_WHEELS"])  # set by `nox -s integration`
    found = set(folder.glob(name.replace("-", "_") + "-*.whl"))
    for line in PROJECTS[name]["dependencies"]:
        if Requirement(line).name in PROJECTS:
            found |= wheels_of(Requirement(line).name)
    return found


@pytest.mark.parametrize("plugin", PLUGINS)
def test_a_plugin_works_alone(plugin, tmp_path):
    def run(*command):
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr

    # The torch that is already in the installer's cache, if the plugin asks for one.
    (tmp_path / "pins.txt").write_text(f"torch=={version('torch')}")
    run(find_uv_bin(), "venv", "-p", sys.executable, "env")
    run(find_uv_bin(), "pip", "install", "-p", "env", "-c", "pins.txt", *wheels_of(plugin))
    python = tmp_path / "env" / Path(sys.executable).parent.name / "python"
    run(python, "-I", "-c", USE_THE_PLUGIN, plugin, ROOT)


def test_the_metapackage_names_every_package():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = [line for lines in project["optional-dependencies"].values() for line in lines]
    assert {line.split()[0] for line in project["dependencies"] + extras} == set(PROJECTS)

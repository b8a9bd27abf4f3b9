"""The built wheels, and clean environments outside the checkout to install them in."""

import os
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from uv import find_uv_bin

ROOT = Path(__file__).parents[1]


class Environment:
    """An empty virtual environment. Its programs run in the folder beside it."""

    def __init__(self, folder):
        self.folder = folder
        self.programs = folder / "env" / Path(sys.executable).parent.name
        self.run(find_uv_bin(), "venv", "-q", "-p", sys.executable, "env")

    def run(self, program, *arguments, status=0, **variables):
        inherited = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        done = subprocess.run(
            [self.programs / program, *map(str, arguments)],  # an absolute program stays as it is
            cwd=self.folder,
            env={**inherited, "COLUMNS": "200", **variables},
            capture_output=True,
            text=True,
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done

    def install(self, *arguments):
        """With uv, which links files from its cache and so takes a second."""
        self.run(find_uv_bin(), "pip", "install", "-q", "-p", "env", *arguments)


@pytest.fixture(scope="session")
def new_environment(tmp_path_factory):
    return lambda: Environment(tmp_path_factory.mktemp("outside"))


@pytest.fixture(scope="session")
def wheels_of():
    """A package's wheel, and those of the siblings that it depends on."""
    if "AD_WHEELS" not in os.environ:
        pytest.fail("run `nox -s integration`, or set AD_WHEELS to a folder of the built wheels")

    def find(name):
        found = set(Path(os.environ["AD_WHEELS"]).glob(name.replace("-", "_") + "-*.whl"))
        pyproject = (ROOT / "packages" / name / "pyproject.toml").read_text("utf-8")
        for line in tomllib.loads(pyproject)["project"]["dependencies"]:
            if (ROOT / "packages" / Requirement(line).name).is_dir():
                found |= find(Requirement(line).name)
        return found

    return find

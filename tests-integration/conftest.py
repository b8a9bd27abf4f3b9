"""The built wheels, clean environments outside the checkout to install them in, and a cluster."""

import json
import os
import shlex
import subprocess
import sys
import time
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from uv import find_uv_bin

ROOT = Path(__file__).parents[1]
DASK = str(Path(sys.executable).with_name("dask"))
# All is on the loopback interface, unless these put the workers elsewhere, as with the prefix
# `ip netns exec NAME` and the addresses of a veth pair.
HOST = os.environ.get("AD_TEST_HOST", "127.0.0.1")
WORKERS = {
    "host": os.environ.get("AD_TEST_WORKER_HOST", HOST),
    "through": shlex.split(os.environ.get("AD_TEST_WORKER_PREFIX", "")),
}


class Cluster:
    """A Dask scheduler and its workers, each a process of its own."""

    def __init__(self, folder):
        import distributed

        self.folder, self.workers = folder, []
        self.scheduler = self.start(
            *("scheduler", "--port", "0", "--dashboard-address", "127.0.0.1:0"),
            *("--scheduler-file", folder / "scheduler.json"),
        )
        deadline = time.monotonic() + 120
        while not (folder / "scheduler.json").is_file() or not self._address():
            assert self.scheduler.poll() is None, (folder / "log").read_text()
            assert time.monotonic() < deadline
            time.sleep(0.1)
        self.address = self._address()
        self.client = distributed.Client(self.address, set_as_default=False)

    def _address(self):
        text = (self.folder / "scheduler.json").read_text()
        return text.endswith("}") and json.loads(text)["address"]

    def start(self, *arguments, host=HOST, through=()):
        with (self.folder / "log").open("a") as log:
            command = [*through, DASK, *map(str, arguments), "--host", host, "--no-dashboard"]
            return subprocess.Popen(command, cwd=self.folder, stdout=log, stderr=log)

    def have_two_workers(self):
        """Without a nanny, so that one that is killed stays dead."""
        self.workers = [worker for worker in self.workers if worker.poll() is None]
        while len(self.workers) < 2:
            options = ("--nthreads", "1", "--no-nanny", "--dashboard-address", "127.0.0.1:0")
            self.workers.append(self.start("worker", self.address, *options, **WORKERS))
        self.client.wait_for_workers(2, timeout=120)

    def tasks_run(self):
        import numpy as np

        counts = self.client.run(lambda dask_worker: dask_worker.state.executed_count)
        return np.array([counts[worker] for worker in sorted(counts)])

    def close(self):
        self.client.close()
        for process in (*self.workers, self.scheduler):
            process.kill()
            process.wait()


@pytest.fixture(scope="session")
def new_cluster(tmp_path_factory):
    return lambda: Cluster(tmp_path_factory.mktemp("cluster"))


@pytest.fixture(scope="session")
def host():
    return HOST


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

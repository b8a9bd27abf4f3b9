"""Lint, types, tests, the manual, the matrix and the benchmarks; see docs/development.md.

Every folder under packages/ joins by itself: its pyproject.toml says what it needs.
"""

from __future__ import annotations

import os
import shutil
import subprocess
import tomllib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import nox
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from uv import find_uv_bin

nox.needs_version = ">=2026.12.24"
nox.options.default_venv_backend = "uv"
nox.options.error_on_missing_interpreters = True
nox.options.allow_parallel = True

ROOT = Path(__file__).parent
WHEELS = ROOT / ".nox" / "dist"
SITE = ROOT / ".site"
UV = find_uv_bin()
PYTEST = ("-m", "pytest", "-q", "-p", "no:cacheprovider")
BROWSER_TESTS = "tests-integration/test_report_browser.py"
SERVER_TESTS = "tests-integration/servers"
RUFF, MYPY = "ruff==0.17.8", "mypy==2.5.0"
SPHINX = ("sphinx~=9.0", "myst-parser~=5.2", "furo==2025.12.19", "latex2mathml~=3.81")
# Pinned so that a local CPU build of it is taken, where PIP_FIND_LINKS offers one.
TORCH = "torch==2.13.0"

if "PIP_FIND_LINKS" in os.environ:
    os.environ.setdefault("UV_FIND_LINKS", ",".join(os.environ["PIP_FIND_LINKS"].split()))
# Without bytecode, every process that a test starts compiles scikit-learn again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
# Sessions run side by side, and idle BLAS threads would spin on each other's cores.
ONE_BLAS_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


@dataclass(frozen=True)
class Package:
    folder: Path
    pythons: SpecifierSet
    needs: frozenset[str]
    test_needs: frozenset[str]
    #: Each lower bound that it declares, for itself or for an extra, as "name==version".
    floors: frozenset[str]

    @classmethod
    def read(cls, pyproject: Path) -> Package:
        project = tomllib.loads(pyproject.read_text("utf-8"))["project"]
        test = project["optional-dependencies"]["test"]
        extras = [line for lines in project["optional-dependencies"].values() for line in lines]
        return cls(
            pyproject.parent,
            SpecifierSet(project["requires-python"]),
            frozenset(Requirement(line).name for line in project["dependencies"]),
            frozenset(Requirement(line).name for line in test),
            frozenset(
                f"{needed.name}=={bound.version}"
                for needed in map(Requirement, [*project["dependencies"], *extras])
                for bound in needed.specifier
                if bound.operator == ">="
            ),
        )


PACKAGES = {p.parent.name: Package.read(p) for p in sorted(ROOT.glob("packages/*/pyproject.toml"))}


@dataclass(frozen=True)
class Stack:
    python: str
    pins: dict[str, str]

    def with_torch(self, torch: str, python: str | None = None, **pins: str) -> Stack:
        return Stack(python or self.python, {**self.pins, **pins, "torch": torch})


OLDEST = Stack(
    "3.7",
    {"scikit-learn": "0.20.2", "numpy": "1.19.5", "scipy": "1.7.3", "pluggy": "1.2.0"}
    | {"numba": "0.56.4", "pandas": "1.3.5", "pyod": "1.1.0"},
)
MIDDLE = Stack(
    "3.10",
    {"scikit-learn": "1.2.0", "numpy": "1.23.5", "scipy": "1.10.1"}
    | {"numba": "0.58.1", "pandas": "1.5.3", "pyod": "2.0.5"},
)
NEWEST = Stack("3.15", {})
# The packages that need torch get rows of their own, since its CPU builds dictate other versions.
STACKS = {
    "2018": OLDEST,
    "2022": MIDDLE,
    "newest": NEWEST,
    "2018-torch": OLDEST.with_torch("1.12.1", numpy="1.21.6"),
    "2022-torch": MIDDLE.with_torch("2.0.0"),
    "newest-torch": NEWEST.with_torch("2.14.1", python="3.13"),
}


def with_siblings(names: Iterable[str]) -> list[str]:
    """These packages, and those of this repository that they depend on."""
    found = {name for name in names if name in PACKAGES}
    for name in list(found):
        found.update(with_siblings(PACKAGES[name].needs))
    return sorted(found)


def wheels_for(names: Sequence[str]) -> list[str]:
    """Installer arguments for these packages. None is on PyPI, so each sibling is named too."""
    needed = with_siblings([*names, *(n for name in names for n in PACKAGES[name].test_needs)])
    return [
        f"{next(WHEELS.glob(name.replace('-', '_') + '-*.whl'))}"
        + ("[test]" if name in names else "")
        for name in needed
    ]


def needs_torch(name: str) -> bool:
    needed = with_siblings([name, *PACKAGES[name].test_needs])
    return any("torch" in PACKAGES[other].needs for other in needed)


def run_tests(session: nox.Session, python: str, name: str) -> None:
    """One package's tests, and the doctests of its installed wheel."""
    module = name.replace("-", "_")
    session.run(
        *(python, *PYTEST, "--doctest-modules", f"packages/{name}/tests", "--pyargs", module),
        # Python 3.7's pytest cannot import an installed package in the root's importlib mode.
        *("--import-mode=prepend", *session.posargs),
        env=ONE_BLAS_THREAD,
    )


@nox.session
def lint(session: nox.Session) -> None:
    """Run ruff on all the code."""
    session.install(RUFF)
    session.run("ruff", "check", ".")
    session.run("ruff", "format", "--check", ".")


@nox.session(default=False)
def wheels(session: nox.Session) -> None:
    """Build every package once; all the other sessions install these wheels."""
    session.install("hatchling")
    shutil.rmtree(WHEELS, ignore_errors=True)
    for package in PACKAGES.values():
        with session.chdir(package.folder):
            session.run("hatchling", "build", "-t", "wheel", "-d", WHEELS, silent=True)


# It is the longest session, so it starts first.
@nox.session(requires=["wheels"])
def integration(session: nox.Session) -> None:
    """Test the wheels together, and historical/."""
    session.install(TORCH, "uv", *wheels_for(list(PACKAGES)))
    session.run(
        *("python", *PYTEST, "tests-integration", "historical", f"--ignore={BROWSER_TESTS}"),
        *(f"--ignore={SERVER_TESTS}", *session.posargs),
        env={**ONE_BLAS_THREAD, "AD_WHEELS": str(WHEELS)},
    )


@nox.session(requires=["wheels"])
def types(session: nox.Session) -> None:
    """Run mypy on the source."""
    session.install(MYPY, TORCH, *wheels_for(list(PACKAGES)))
    session.run("mypy", *(str(package.folder / "src") for package in PACKAGES.values()))


@nox.session(requires=["wheels"])
@nox.parametrize("name", [nox.param(name, id=name) for name in PACKAGES])
def tests(session: nox.Session, name: str) -> None:
    """Test a package's wheel, with nothing installed but what it declares."""
    session.install(*wheels_for([name]), *([TORCH] if needs_torch(name) else []))
    run_tests(session, "python", name)


@nox.session(default=False, requires=["wheels"])
def browser(session: nox.Session) -> None:
    """Test the report in Chromium and Firefox. They and their drivers must be on PATH."""
    session.install("selenium~=4.51", "pypdf", "uv", *wheels_for(["ad-cli"]))
    session.run("python", *PYTEST, BROWSER_TESTS, *session.posargs, env=ONE_BLAS_THREAD)


@nox.session(default=False, requires=["wheels"])
def docs(session: nox.Session) -> None:
    """Build the manual as a site in .site/. A broken link or reference fails."""
    session.install(*SPHINX, TORCH, *WHEELS.glob("*.whl"))
    shutil.rmtree(SITE, ignore_errors=True)
    session.run(
        *("sphinx-build", "--quiet", "--fail-on-warning", "--nitpicky", "--conf-dir", "docs/site"),
        *("--doctree-dir", Path(session.create_tmp()) / "doctrees", "--fresh-env", ROOT, SITE),
    )
    session.log(f"open {SITE / 'index.html'}")


@nox.session(default=False, requires=["wheels"])
def figures(session: nox.Session) -> None:
    """Draw the manual's figures again."""
    session.install(TORCH, *WHEELS.glob("*.whl"))
    session.run("python", "docs/figures/draw.py", *session.posargs)


def find_python(version: str) -> str | None:
    """A working interpreter of this version. A pyenv shim is on PATH even when it cannot run."""
    pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
    installed = sorted(pyenv.glob(f"versions/{version}.*/bin/python"))
    for candidate in filter(None, [shutil.which(f"python{version}"), *installed]):
        if subprocess.run([candidate, "-c", "import ssl"], capture_output=True).returncode == 0:
            return str(candidate)
    return None


def make_environment(session: nox.Session, folder: Path, stack: Stack) -> str:
    """Create an environment of the stack's Python and return its interpreter, or fail."""
    shutil.rmtree(folder, ignore_errors=True)
    python = find_python(stack.python)
    # PyPI's torch for Linux brings gigabytes of CUDA libraries, so conda-forge's comes first.
    if shutil.which("micromamba") and ("torch" in stack.pins or python is None):
        conda_names = {"torch": "pytorch-cpu", "numpy": "numpy"}
        session.run(
            *("micromamba", "create", "-q", "-y", "-p", folder, "--override-channels"),
            *("-c", "conda-forge", f"python={stack.python}"),
            *(
                f"{conda_names[name]}={pin}"
                for name, pin in stack.pins.items()
                if name in conda_names
            ),
        )
    else:  # given only a version, uv downloads that Python
        session.run(UV, "venv", "-q", "--python", python or stack.python, folder)
    places = os.pathsep.join(str(folder / place) for place in ("bin", "Scripts", ""))
    return shutil.which("python", path=places) or session.error(f"no interpreter in {folder}")


@nox.session(default=False, tags=["matrix"], requires=["wheels"], venv_backend="none")
@nox.parametrize("row", [nox.param(row, id=row) for row in STACKS])
def matrix(session: nox.Session, row: str) -> None:
    """Test the library packages on one stack."""
    stack, folder = STACKS[row], ROOT / ".nox" / f"stack-{row}"
    libraries = [
        name
        for name, package in PACKAGES.items()
        if OLDEST.python in package.pythons and needs_torch(name) == ("torch" in stack.pins)
    ]
    python = make_environment(session, folder, stack)
    pins = folder / "pins.txt"
    pins.write_text("".join(f"{name}=={pin}\n" for name, pin in stack.pins.items()))
    session.run(UV, "pip", "install", "-q", "--python", python, "-c", pins, *wheels_for(libraries))
    session.run(python, "-c", "import sys, sklearn; print(sys.version, sklearn.__version__)")
    if "torch" not in stack.pins:
        session.run(python, *PYTEST, "historical/tests/test_original_outputs.py")
    for name in libraries:
        run_tests(session, python, name)


def write_floors(name: str, folder: Path) -> Path:
    """A file of constraints. The command is tested on the lowest that ad-table admits too."""
    floors = PACKAGES[name].floors | PACKAGES["ad-table"].floors
    pins = folder / "pins.txt"
    pins.write_text("".join(f"{pin}\n" for pin in floors if pin.split("==")[0] not in PACKAGES))
    return pins


@nox.session(default=False, requires=["wheels"])
@nox.parametrize("versions", [nox.param(each, id=each) for each in ("newest", "lowest")])
def servers(session: nox.Session, versions: str) -> None:
    """Test against PostgreSQL, which must be installed, and an S3 server. The tests start both."""
    pins = ["-c", str(write_floors("ad-cli", Path(session.create_tmp())))] * (versions == "lowest")
    wheels = [w + "[dask,postgres,s3]" * ("ad_table-" in w) for w in wheels_for(["ad-cli"])]
    session.install(*pins, "moto[s3]", "flask", "flask-cors", "uv", *wheels)
    session.run("python", *PYTEST, SERVER_TESTS, *session.posargs, env=ONE_BLAS_THREAD)


@nox.session(default=False, tags=["matrix"], requires=["wheels"], venv_backend="none")
@nox.parametrize("name", [nox.param(name, id=name) for name in ("ad-table", "ad-cli")])
def lowest(session: nox.Session, name: str) -> None:
    """Test a package on the oldest Python and the lowest version of each library that it admits."""
    folder = ROOT / ".nox" / f"lowest-{name}"
    python = make_environment(session, folder, Stack("3.11", {}))
    pins = write_floors(name, folder)
    session.run(UV, "pip", "install", "-q", "--python", python, "-c", pins, *wheels_for([name]))
    run_tests(session, python, name)


@nox.session(default=False, requires=["wheels"], allow_parallel=False, reuse_venv=True)
def bench(session: nox.Session) -> None:
    """Run ad-bench: `nox -s bench -- DATA [STUDY ...] [--install PLUGIN]`."""
    arguments, plugins = list(session.posargs), []
    while "--install" in arguments:
        position = arguments.index("--install")
        plugins += arguments[position + 1 : position + 2]
        del arguments[position : position + 2]
    ours = [
        path + ("[peers]" if "ad_bench-" in path else "") for path in map(str, WHEELS.glob("*.whl"))
    ]
    session.install("--compile-bytecode", TORCH, *ours, *plugins)
    session.run("ad-bench", *arguments)

"""Imports run down the table in docs/architecture.md, as declared and through public names."""

import ast
import re
import sys
import tomllib
from graphlib import CycleError, TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import pytest
from packaging.requirements import Requirement

ROOT = Path(__file__).parents[1]
PACKAGES = sorted(path.parent.name for path in ROOT.glob("packages/*/pyproject.toml"))
ARCHITECTURE = (ROOT / "docs" / "architecture.md").read_text("utf-8")
BUILDS_ON = dict(re.findall(r"^\| `(ad-\w+)` \|.*\|(.*)\|$", ARCHITECTURE, re.MULTILINE))
HISTORICAL_SCRIPTS = {"experiments", "faults", "report"}
# Some versions of scikit-learn or pluggy bring these, and compat.py knows which.
BROUGHT_ALONG = {"ad_core/compat.py": {"importlib_metadata", "joblib", "threadpoolctl"}}


def declared_by(package):
    """The import names of its dependencies, with the extras but for the tests'."""
    pyproject = ROOT / "packages" / package / "pyproject.toml"
    project = tomllib.loads(pyproject.read_text("utf-8"))["project"]
    extras = [lines for extra, lines in project["optional-dependencies"].items() if extra != "test"]
    required = [Requirement(line) for group in (project["dependencies"], *extras) for line in group]
    # An extra such as dask[distributed] brings a module of its name.
    names = {name for each in required for name in (each.name, *each.extras)}
    return {name.replace("scikit-learn", "sklearn").replace("-", "_") for name in names}


def names_used(node):
    if isinstance(node, ast.Import):
        return [alias.name for alias in node.names]
    if isinstance(node, ast.ImportFrom) and node.level == 0:
        return [f"{node.module}.{alias.name}" for alias in node.names]
    is_sibling = isinstance(node, ast.Attribute) and re.fullmatch(r"ad_[\w.]+", ast.unparse(node))
    return [ast.unparse(node)] if is_sibling else []


def faults_in(source, package, declared):
    for node in ast.walk(ast.parse(source)):
        for name in names_used(node):
            top, *inner = name.split(".")
            if top == package.replace("-", "_") or top in sys.stdlib_module_names:
                continue
            is_ours = top.replace("_", "-") in PACKAGES
            if is_ours and any(re.match("_[^_]", part) for part in inner):
                yield f"{name} is private"
            if top == "historical":
                if package != "ad-bench":
                    yield f"{name} is not installed with any package"
                elif inner and inner[0] in HISTORICAL_SCRIPTS:
                    yield f"{name} builds on ad-bench"
            elif top not in declared:
                yield f"{top} is not declared"


@pytest.mark.parametrize("package", PACKAGES)
def test_imports_are_declared_and_public(package):
    declared, source = declared_by(package), ROOT / "packages" / package / "src"
    assert [
        f"{name}: {fault}"
        for path in source.rglob("*.py")
        for name in [path.relative_to(source).as_posix()]
        for fault in faults_in(
            path.read_text("utf-8"), package, declared | BROUGHT_ALONG.get(name, set())
        )
    ] == []


@pytest.mark.parametrize("package", PACKAGES)
def test_dependencies_run_down_the_table(package):
    below = list(BUILDS_ON)[list(BUILDS_ON).index(package) + 1 :]
    siblings = {name.replace("_", "-") for name in declared_by(package)} & set(PACKAGES)
    assert siblings <= set(below)
    if BUILDS_ON[package].strip() != "anything":
        listed = {f"ad-{word}" for word in re.findall(r"\w+", BUILDS_ON[package])}
        assert siblings == listed & set(PACKAGES)


@pytest.mark.parametrize(
    "source",
    [
        "def late():\n    import ad_table",
        "from ad_core._state import export",
        "import ad_core\nad_core._state.export",
        "from historical import pca",
        "import torch",
        "def late():\n    from scipy import stats",
    ],
)
def test_a_wrong_import_is_caught(source):
    assert list(faults_in(source, "ad-pca", {"ad_core"}))


def test_the_benchmarks_may_import_the_historical_methods_but_not_the_scripts():
    assert not list(faults_in("from historical import pca", "ad-bench", set()))
    assert list(faults_in("from historical.experiments import comparison", "ad-bench", set()))


def test_the_oracles_owe_nothing_to_the_packages():
    oracles = set(ROOT.glob("historical/*.py")) - {ROOT / "historical" / "report.py"}
    trees = [ast.parse(path.read_text("utf-8")) for path in oracles]
    names = {name for tree in trees for node in ast.walk(tree) for name in names_used(node)}
    assert "numpy" in names
    assert [name for name in names if name.startswith("ad_")] == []
    assert not {part for name in names for part in name.split(".")[1:2]} & HISTORICAL_SCRIPTS


def modules_used(source, module, modules):
    """Those of `modules` that it imports anywhere, even late or only for annotations."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.ImportFrom):
            base = resolve_name("." * node.level + (node.module or ""), module.rpartition(".")[0])
            named = [(f"{base}.{alias.name}", base) for alias in node.names]
        else:
            named = [(alias.name,) for alias in node.names] if isinstance(node, ast.Import) else []
        for names in named:
            found = [name + end for name in names for end in ("", ".__init__")]
            yield from [name for name in found if name in modules][:1]


def check_no_circle(sources):
    graph = {name: set(modules_used(source, name, sources)) for name, source in sources.items()}
    TopologicalSorter(graph).prepare()


@pytest.mark.parametrize("package", sorted(set(PACKAGES) - {"ad-cli", "ad-bench"}))
def test_no_modules_of_a_library_import_each_other_in_a_circle(package):
    source = ROOT / "packages" / package / "src"
    check_no_circle(
        {
            ".".join(path.relative_to(source).with_suffix("").parts): path.read_text("utf-8")
            for path in source.rglob("*.py")
        }
    )


def imports_from_below(source, place):
    inside = ARCHITECTURE.partition("## Inside ad-table")[2].partition("###")[0]
    rows = [re.findall(r"`(\w+)", row) for row in re.findall(r"^\| (`.*?) \|", inside, re.M)]
    levels = {name: level for level, row in enumerate(rows) for name in row}
    names = [name for node in ast.walk(ast.parse(source)) for name in names_used(node)]
    ours = [name.split(".")[1] for name in names if name.startswith("ad_table.")]
    return [name for name in ours if levels.get(name, len(rows)) > levels[place]]


def test_ad_tables_folders_import_only_those_above():
    source = ROOT / "packages" / "ad-table" / "src" / "ad_table"
    faults = {
        path: imports_from_below(
            path.read_text("utf-8"), path.relative_to(source).with_suffix("").parts[0]
        )
        for path in set(source.rglob("*.py")) - {source / "__init__.py"}
    }
    assert {path: names for path, names in faults.items() if names} == {}
    assert imports_from_below("def late():\n    from ad_table._engine import x", "_io") == [
        "_engine"
    ]
    assert imports_from_below("from ad_table import detect", "_engine") == ["detect"]


def test_the_files_that_the_architecture_names_for_each_step_exist():
    steps = ARCHITECTURE.partition("### The path")[2].partition("###")[0]
    names = re.findall(r"`([\w/]+(?:\.py|/))`", steps)
    assert len(names) > 50
    for name in names:
        if name.startswith("ad_cli/"):
            path = ROOT / "packages/ad-cli/src" / name
        elif name.startswith("_"):
            path = ROOT / "packages/ad-table/src/ad_table" / name
        else:
            path = path.parent / name
        assert path.exists(), name


def test_a_circle_is_caught():
    with pytest.raises(CycleError):
        check_no_circle({"p.a": "from . import b", "p.b": "if False:\n    from p.a import A"})

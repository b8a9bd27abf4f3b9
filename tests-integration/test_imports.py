"""Imports run one way: along declared dependencies, and only through public names."""

import ast
import re
import tomllib
from pathlib import Path

import pytest

PACKAGES = sorted(
    path.parent for path in Path(__file__).parents[1].glob("packages/*/pyproject.toml")
)


def imported_names(package):
    for path in package.glob("src/**/*.py"):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and node.level == 0:
                yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("package", PACKAGES, ids=lambda package: package.name)
def test_imports_follow_the_declared_dependencies(package):
    project = tomllib.loads((package / "pyproject.toml").read_text("utf-8"))["project"]
    extras = [lines for extra, lines in project["optional-dependencies"].items() if extra != "test"]
    lines = [line for group in (project["dependencies"], *extras) for line in group]
    declared = {re.match(r"[\w-]+", line).group().replace("-", "_") for line in lines}
    for name in imported_names(package):
        top, *inner = name.split(".")
        if top.startswith("ad_") and top != package.name.replace("-", "_"):
            assert not any(part.startswith("_") for part in inner), f"{name} is private"
            assert top in declared, f"{top} is not declared"
        assert top != "historical" or package.name == "ad-bench"

"""What a study is: jobs to run, and a way to write up their results."""

from __future__ import annotations

import importlib
import pkgutil
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from . import studies
from .charts import Charts
from .data import DataFolder

Result = dict[str, Any]
Results = Mapping[str, Result]


@dataclass(frozen=True)
class Setup:
    data: DataFolder
    #: The ``--detector`` specs, for the studies that take any detector.
    detectors: tuple[str, ...] = ()


@dataclass(frozen=True)
class Job:
    """The unit of resuming. ``run`` returns something that JSON can hold."""

    key: str
    run: Callable[[], Result]


@dataclass(frozen=True)
class Study:
    title: str
    jobs: Callable[[Setup], Iterable[Job]]
    render: Callable[[Results, Charts], str]
    #: Why this machine cannot run the study, if it cannot.
    obstacle: Callable[[], str | None] = lambda: None


def study_names() -> list[str]:
    modules = pkgutil.iter_modules(studies.__path__)
    return sorted(m.name.replace("_", "-") for m in modules if not m.name.startswith("_"))


def load_study(name: str) -> Study:
    study: Study = importlib.import_module(f"{studies.__name__}.{name.replace('-', '_')}").STUDY
    return study

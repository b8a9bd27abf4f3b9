"""A benchmark page: a preface that people write, then one generated section per study."""

from __future__ import annotations

import os
import platform
import re
from importlib import metadata
from pathlib import Path

from ad_core.parallel import thread_count

PAGES = Path("docs/benchmarks")
_MARKER = re.compile(r"^<!-- study: (\S+) -->\n", re.MULTILINE)
_PREFACE = "# Benchmarks\n"


def machine() -> str:
    """The processor and library versions that the figures depend on."""
    cpuinfo = Path("/proc/cpuinfo")
    models = re.findall(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else []
    versions = ", ".join(f"{name} {metadata.version(name)}" for name in ("numpy", "scikit-learn"))
    processor = models[0] if models else platform.machine()
    return (
        f"{thread_count(-1)} cores of {processor}, Python {platform.python_version()}, {versions}"
    )


def page_of(study: str) -> Path:
    """The page that holds the study's marker, or else a new page."""
    pages = sorted(PAGES.glob("*.md"))
    holding = (page for page in pages if study in _MARKER.findall(page.read_text("utf-8")))
    return next(holding, PAGES / f"{study}.md")


def write_section(page: Path, study: str, text: str) -> None:
    """Put ``text`` in the study's section, leaving the rest of the page as it is."""
    preface, *rest = _MARKER.split(page.read_text("utf-8") if page.exists() else _PREFACE)
    sections = {**dict(zip(rest[::2], rest[1::2], strict=True)), study: text}
    parts = [preface.strip()]
    parts += [f"<!-- study: {name} -->\n{body.strip()}" for name, body in sections.items()]
    page.parent.mkdir(parents=True, exist_ok=True)
    draft = page.with_name(f".{page.name}.{os.getpid()}")
    draft.write_text("\n\n".join(parts) + "\n", "utf-8")
    draft.replace(page)

"""What the experiments share as commands: the options, and where the table and figure go."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import Any, Callable

from matplotlib.figure import Figure

from historical.report import FOLDER, fill

GREY, BLUE, ORANGE = "#8b949e", "#1f6fb2", "#d9730d"
NOTICE = "A re-creation of an experiment in Ma Xiao's 2018 study, not the author's script."


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def parser(name: str, description: str | None) -> argparse.ArgumentParser:
    options = argparse.ArgumentParser(
        f"python -m historical.experiments.{name}", description=description
    )
    add = options.add_argument
    add("--tables", type=_positive, default=10, help="how many, with seeds from 0 (default 10)")
    add("--shrink", type=int, choices=range(1, 11), default=1, help="divide the rows by this")
    add("--out", type=Path, help="draw into this folder, and leave experiments.md as it is")
    return options


def _parse(options: argparse.ArgumentParser, arguments: list[str] | None) -> argparse.Namespace:
    """The page describes the default run, so any other must go elsewhere."""
    parsed = options.parse_args(arguments)
    if parsed.out is None and parsed != options.parse_args([]):
        options.error("a run with other settings needs --out FOLDER")
    return parsed


def panels(count: int, height: float = 3.6, **layout: object) -> tuple[Figure, list]:
    figure = Figure(figsize=(9, height), layout="constrained")
    axes = list(figure.subplots(1, count, **layout))
    for panel in axes:
        panel.spines[["top", "right"]].set_visible(False)
    return figure, axes


def run(
    name: str,
    options: argparse.ArgumentParser,
    arguments: list[str] | None,
    measure: Callable[..., Any],
    describe: Callable[[Any], str],
    draw: Callable[[Any], Figure],
) -> None:
    """Measure, with each option but `--out` as a keyword, and put out the table and the figure."""
    settings = vars(_parse(options, arguments))
    out = settings.pop("out")
    results = measure(**settings)
    text, figure = describe(results), draw(results)
    folder = out or FOLDER / "figures"
    folder.mkdir(parents=True, exist_ok=True)
    figure.supxlabel(NOTICE, fontsize=8, color="#57606a")
    figure.savefig(folder / f"{name}.png", dpi=100)
    if out is None:
        fill(FOLDER / "experiments.md", {name: f"\n\n{text}\n\n"})
    print(NOTICE, text, f"The figure is {folder / name}.png", sep="\n\n")

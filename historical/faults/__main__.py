"""Measure each published fault of the re-created methods, and rewrite the figures in faults.md."""

from __future__ import annotations

import argparse
from pathlib import Path

from threadpoolctl import threadpool_limits

from historical.report import FOLDER, fill

from . import labelled, neural, unsupervised
from .data import Data

MEASURES = {**unsupervised.MEASURES, **labelled.MEASURES, **neural.MEASURES}


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python -m historical.faults", description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that ad-bench's README describes")
    parser.add_argument("faults", nargs="*", help=f"all by default: {', '.join(MEASURES)}")
    options = parser.parse_args(arguments)
    for key in set(options.faults) - set(MEASURES):
        parser.error(f"no fault is called {key!r}; --help lists them")
    data = Data.read(options.data)
    if not data.samples or not data.series:
        parser.error(f"{options.data} must hold adbench/ or oddbench/, and series/ with MSL files")
    for key in options.faults or MEASURES:
        with threadpool_limits(1):  # a network's result depends on the number of threads
            text = MEASURES[key](data)
        fill(FOLDER / "faults.md", {key: text})
        print(f"{key}: {text}", flush=True)


if __name__ == "__main__":
    main()

"""Picking out and averaging a study's results, for its write-up."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from .. import Result, Results


def under(prefix: str, results: Results) -> dict[str, Result]:
    """The results whose keys begin with ``prefix/``, by the rest of the key. Empty ones are skips.

    >>> under("a", {"a/1": {"x": 1}, "a/2": {}, "ab/3": {"x": 3}})
    {'1': {'x': 1}}
    """
    start = f"{prefix}/"
    return {
        key.removeprefix(start): result
        for key, result in results.items()
        if result and key.startswith(start)
    }


def format_mean(results: Iterable[Result], figure: str, style: str = ".3f") -> str:
    """The mean over the results that have the figure; blank if none has.

    >>> format_mean([{"ap": 0.5}, {"ap": 1.0}, {}], "ap"), format_mean([{}], "ap")
    ('0.750', '')
    """
    values = [result[figure] for result in results if figure in result]
    return format(np.mean(values), style) if values else ""

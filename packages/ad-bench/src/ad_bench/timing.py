"""Time and peak memory, side by side in one process."""

from __future__ import annotations

import ctypes
import gc
import re
import statistics
import sys
import time
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

Contestants = Mapping[str, Callable[[], object]]


def _resident_megabytes(field: str) -> float:
    status = Path("/proc/self/status").read_text()
    return int(re.findall(rf"{field}:\s+(\d+)", status)[0]) * 1024 / 1e6


def _seconds(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def best_seconds(call: Callable[[], object], budget: float = 0.1) -> float:
    """The least time of as many calls as start within ``budget`` seconds, up to 16."""
    times = [_seconds(call)]
    while sum(times) < budget and len(times) < 16:
        times.append(_seconds(call))
    return min(times)


def measure(call: Callable[[], object]) -> dict[str, Any]:
    """One call's ``seconds``, and ``peak_mb`` of resident memory above what was held before it.

    The kernel's own high-water mark sees compiled code's allocations too. Only Linux lets it be
    reset, so elsewhere ``peak_mb`` is NaN.
    """
    if sys.platform != "linux":
        return {"seconds": _seconds(call), "peak_mb": float("nan")}
    gc.collect()
    # Memory that the allocator kept from earlier work would be reused unseen. musl has no trim.
    getattr(ctypes.CDLL(None), "malloc_trim", lambda pad: None)(0)
    Path("/proc/self/clear_refs").write_text("5")
    before = _resident_megabytes("VmRSS")
    seconds = _seconds(call)
    return {"seconds": seconds, "peak_mb": max(0.0, _resident_megabytes("VmHWM") - before)}


def held_megabytes() -> float:
    """The resident memory of this process, or NaN where that is not Linux."""
    return _resident_megabytes("VmRSS") if sys.platform == "linux" else float("nan")


def race(
    contestants: Contestants,
    warm_up: Contestants | None = None,
    rounds: int = 7,
    seconds_each: float = 1.0,
) -> dict[str, dict[str, Any]]:
    """Run the contestants in turn, round after round; give each one's ``seconds`` and ``peak_mb``.

    ``warm_up`` calls run first, untimed, to import and compile. A contestant drops out once it has
    used ``seconds_each``, so a slow one runs once. The first round measures memory, and counts
    for time only if it is the only one. The time is the median of the rounds.
    """
    for call in (warm_up or {}).values():
        call()
    first = {name: measure(call) for name, call in contestants.items()}
    times = {name: [result["seconds"]] for name, result in first.items()}
    for _ in range(rounds):
        for name, call in contestants.items():
            if sum(times[name]) < seconds_each:
                times[name].append(_seconds(call))
    return {
        name: {**first[name], "seconds": statistics.median(taken[1:] or taken)}
        for name, taken in times.items()
    }


def race_on(
    X: np.ndarray, contestants: Mapping[str, Callable[[np.ndarray], object]], **options: Any
) -> dict[str, dict[str, Any]]:
    """``race`` for functions of a table, each warmed up on 300 of its rows."""
    few = X[:: max(1, len(X) // 300)].copy()
    return race(
        {name: partial(call, X) for name, call in contestants.items()},
        {name: partial(call, few) for name, call in contestants.items()},
        **options,
    )


def geometric_mean(values: Iterable[float]) -> float:
    return statistics.geometric_mean(list(values))

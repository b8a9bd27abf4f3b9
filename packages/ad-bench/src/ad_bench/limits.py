"""Time a slow peer in a process of its own, which is the only way to stop compiled code."""

from __future__ import annotations

import multiprocessing
import subprocess
import time
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from multiprocessing.connection import Connection
from typing import Any

from .study import Result

Steps = Callable[[], Iterator[Result]]


def stopped_at(limit: float) -> Result:
    """The result of a call that did not finish: its time is a lower bound."""
    return {"seconds": limit, "peak_mb": None, "stopped": True}


def _report(steps: Steps, pipe: Connection) -> None:
    warnings.simplefilter("ignore")
    for result in steps():
        pipe.send(result)


def within_limits(
    steps: Steps, limits: Mapping[str, float], preload: Sequence[str] = ()
) -> dict[str, Result]:
    """Run the generator ``steps`` in a child process, and name its results after ``limits``.

    It yields once when it has warmed up, and then a result for each limit, in order. A step that
    takes longer than its limit is stopped, and the later ones are left out. The modules in
    ``preload`` are imported once, for this child and all later ones.
    """
    # A plain fork would hang in OpenMP, if this process has used it.
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(list(preload))
    ours, theirs = context.Pipe(duplex=False)
    process = context.Process(target=_report, args=(steps, theirs))
    process.start()
    theirs.close()  # so that a crash ends the wait
    results = {}
    try:
        ours.recv()
        for name, limit in limits.items():
            if not ours.poll(limit):
                results[name] = stopped_at(limit)
                break
            results[name] = ours.recv()
    finally:
        process.kill()
        process.join()
    return results


def time_process(command: Sequence[Any], limit: float | None = None, **options: Any) -> Result:
    """The ``seconds`` that a command takes from start to exit. ``options`` go to ``Popen``."""
    start = time.perf_counter()
    try:
        ended = subprocess.run(command, capture_output=True, timeout=limit, check=False, **options)
    except subprocess.TimeoutExpired as error:
        return stopped_at(error.timeout)
    if ended.returncode:
        raise RuntimeError(f"{command} failed: {ended.stderr.decode()}")
    return {"seconds": time.perf_counter() - start}

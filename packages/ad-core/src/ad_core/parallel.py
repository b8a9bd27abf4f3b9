"""Run work on threads, with results that do not depend on how many there are.

numpy and ``nogil`` numba kernels release the interpreter lock, so plain threads use every core,
copy nothing, and are safe after a fork.
"""

from __future__ import annotations

import functools
import threading
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from typing import Any, Callable, Iterator, Sequence, TypeVar

from . import compat
from ._progress import progress_to, report_progress

Item = TypeVar("Item")
Result = TypeVar("Result")

_this_thread = threading.local()
_blas_lock = threading.Lock()
_blas_limit = ExitStack()
_blas_users = 0


@functools.lru_cache(maxsize=None)
def _core_count() -> int:
    return int(compat.joblib().cpu_count())


def thread_count(n_jobs: int | None) -> int:
    """How many threads ``n_jobs`` means: -1 is every core, -2 all but one, None is joblib's."""
    if n_jobs is None:
        return int(compat.joblib().effective_n_jobs(None))
    return n_jobs if n_jobs > 0 else max(1, _core_count() + 1 + n_jobs)


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """Keep BLAS from starting threads of its own beside ours.

    The limit is process-wide, so it is counted: the last caller to leave lifts it.
    """
    global _blas_users
    with _blas_lock:
        if _blas_users == 0:
            _blas_limit.enter_context(compat.single_threaded_blas())
        _blas_users += 1
    try:
        yield
    finally:
        with _blas_lock:
            _blas_users -= 1
            if _blas_users == 0:
                _blas_limit.close()


def _mark_as_worker() -> None:
    _this_thread.is_worker = True


@contextmanager
def on_this_thread() -> Iterator[None]:
    """Start no threads inside the block, as when another scheduler has given out the cores."""
    before = getattr(_this_thread, "is_worker", False)
    _mark_as_worker()
    try:
        with single_threaded_blas():
            yield
    finally:
        _this_thread.is_worker = before


def map_threads(
    function: Callable[[Item], Result],
    items: Sequence[Item],
    n_jobs: int | None,
    stage: str | None = None,
) -> list[Result]:
    """``[function(item) for item in items]`` on ``n_jobs`` threads.

    A call from inside another runs on its caller's thread, since the cores are already busy.
    With a ``stage``, each finished item is reported as progress.

    >>> map_threads(abs, [-1, 2, -3], n_jobs=-1)
    [1, 2, 3]
    """

    is_alone = len(items) <= 1 or getattr(_this_thread, "is_worker", False)
    threads = 1 if is_alone else min(thread_count(n_jobs), len(items))
    if threads > 1:
        return _share_out(function, items, threads, stage)
    results = []
    for item in items:
        results.append(function(item))
        if stage is not None and len(items) > 1:
            report_progress(stage, len(results), len(items))
    return results


def _share_out(
    function: Callable[[Item], Result], items: Sequence[Item], threads: int, stage: str | None
) -> list[Result]:
    results: list[Any] = [None] * len(items)
    waiting = deque(range(len(items)))
    finished: list[int] = []
    errors: dict[int, Exception] = {}
    reported = 0

    def report() -> None:
        nonlocal reported
        while stage is not None and reported < len(finished):
            reported += 1
            report_progress(stage, reported, len(items))

    def work(between_items: Callable[[], None]) -> None:
        while not errors:
            try:
                position = waiting.popleft()
            except IndexError:
                return
            try:
                with progress_to(None):  # an item's own stages would interleave with the others'
                    results[position] = function(items[position])
            except Exception as error:
                errors[position] = error
            else:
                finished.append(position)
                between_items()

    # The caller works too: a new thread can take longer to start running than a small job takes.
    with on_this_thread(), ThreadPoolExecutor(threads - 1, initializer=_mark_as_worker) as pool:
        helpers = [pool.submit(work, lambda: None) for _ in range(threads - 1)]
        try:
            work(report)
        finally:  # after Ctrl-C, do not wait for the whole queue
            waiting.clear()
    for helper in helpers:
        helper.result()
    if errors:
        raise errors.pop(min(errors))
    report()
    return results


def row_blocks(n_rows: int, block_rows: int) -> list[slice]:
    """Cut ``range(n_rows)`` into slices of at most ``block_rows``.

    >>> row_blocks(5, 3)
    [slice(0, 3, None), slice(3, 5, None)]
    """
    return [slice(start, min(start + block_rows, n_rows)) for start in range(0, n_rows, block_rows)]

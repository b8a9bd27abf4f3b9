"""Run the tasks of a pass on this machine's threads, unless a cluster is asked for."""

import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from ad_core.parallel import single_threaded_blas, thread_count
from ad_table._io.frames import is_dask
from ad_table._io.runner import Runner, call
from ad_table._io.scratch import Scratch

# Each batch in hand costs memory, and each uses threads of its own.
_MOST_BATCHES_AT_ONCE = 4


def choose_runner(source: Any, scheduler: Any, scratch: Scratch) -> Runner:
    if scheduler is None and not (is_dask(source) and "distributed" in sys.modules):
        return Threads(scratch)
    from ad_table._engine.cluster import Cluster, current_client  # it loads Dask

    scheduler = current_client() if scheduler is None else scheduler
    return Threads(scratch) if scheduler is None else Cluster(scheduler, is_dask(source), scratch)


class Threads(Runner):
    def __init__(self, scratch: Scratch) -> None:
        super().__init__(scratch)
        threads = min(thread_count(-1), _MOST_BATCHES_AT_ONCE)
        self._pool, self._window = ThreadPoolExecutor(threads), threads + 1

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)

    def _submit(self, function: Callable[..., Any], task: tuple[Any, ...]) -> Any:
        return self._pool.submit(single_threaded_blas()(call), function, task)

    def _result(self, future: Any) -> Any:
        return future.result()

    def _abandon(self, futures: Sequence[Any]) -> None:
        # One that is running may be writing into a folder that is about to be removed.
        for future in [future for future in futures if not future.cancel()]:
            future.exception()

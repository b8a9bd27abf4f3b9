"""Run the tasks of a pass on this machine: one by one, or on threads."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any

from ad_core import report_progress
from ad_core.parallel import single_threaded_blas, thread_count
from ad_table._io.scratch import Scratch
from ad_table._io.spill import Spill

# Each batch in hand costs memory, and each uses threads of its own.
_MOST_BATCHES_AT_ONCE = 4


class Handle(partial[Any]):
    """Among a task's arguments, it stands for the value that calling it gives."""


def call(function: Callable[..., Any], task: tuple[Any, ...]) -> Any:
    return function(*(item() if isinstance(item, Handle) else item for item in task))


class Runner:
    """A task is a function's arguments. Any of them may be a handle that the runner gave."""

    is_remote = False
    #: Whether its tasks together keep every core busy.
    fills_cores = False
    _window = 1  # how many tasks to have under way

    def __init__(self, scratch: Scratch | None = None) -> None:
        self.scratch = scratch

    def share(self, value: Any) -> Any:
        """A handle, so that ``value`` reaches each worker once, however many tasks need it."""
        return value

    def derive(self, function: Callable[..., Any], *task: Any) -> Any:
        """Like ``share`` of the function's result, without sending what the workers have."""
        return call(function, task)

    def adopt(self, parts: Sequence[Any]) -> list[Any]:
        """Handles for the delayed partitions of a Dask frame.

        They are computed together and kept on disk. One by one, each could redo the work of all.
        """
        import dask

        stores = map(dask.delayed(self._set_aside, pure=False), parts)
        return list(dask.compute(*stores, scheduler="threads", num_workers=self._window - 1 or 1))

    def later(self, function: Callable[..., Any], task: tuple[Any, ...], bulky: Any) -> Any:
        """``function(*task, bulky)`` as a ``dask.delayed``; ``bulky`` waits outside memory."""
        import dask

        waiting = (*task, self._set_aside(bulky))
        return dask.delayed(lambda: call(function, waiting), pure=False)()

    def shuffle(
        self,
        split: Callable[..., dict[int, Any]],
        tasks: Sequence[tuple[Any, ...]],
        combine: Callable[[list[Any]], Any],
        buckets: int,
    ) -> list[Any]:
        """A handle for each bucket: ``combine`` of what the tasks put in it, if anything."""
        scattered = Spill(self.scratch)
        for pieces in self.map(split, tasks, "sorting", len(tasks)):
            for bucket, piece in pieces.items():
                scattered.add(bucket, piece)
        each = [(Handle(scattered.pop, bucket),) for bucket in range(buckets)]
        return [self._set_aside(value) for value in self.map(combine, each, "sorting", buckets)]

    def map(
        self, function: Callable[..., Any], tasks: Iterable[tuple[Any, ...]], stage: str, total: int
    ) -> Generator[Any, None, None]:
        """Each task's result, in order. Only a few tasks are drawn ahead, which bounds memory."""
        pending: deque[Any] = deque()
        waiting = iter(tasks)
        try:
            for done in range(total):
                report_progress(stage, done, total)
                while len(pending) < self._window and (task := next(waiting, None)) is not None:
                    pending.append(self._submit(function, task))
                result = self._result(pending[0])
                pending.popleft()
                yield result
        finally:
            self._abandon(pending)

    def close(self) -> None:
        """Give up the workers."""

    def _set_aside(self, value: Any) -> Handle:
        spill = Spill(self.scratch)
        spill.add(0, value)
        return Handle(spill.one, 0)

    def _submit(self, function: Callable[..., Any], task: tuple[Any, ...]) -> Any:
        done: Future[Any] = Future()
        done.set_result(call(function, task))
        return done

    def _result(self, future: Any) -> Any:
        return future.result()

    def _abandon(self, futures: Sequence[Any]) -> None:
        """Stop the tasks whose results are no longer wanted."""
        # One that is running may be writing into a folder that is about to be removed.
        for future in [future for future in futures if not future.cancel()]:
            future.exception()


class Threads(Runner):
    def __init__(self, scratch: Scratch) -> None:
        super().__init__(scratch)
        threads = min(thread_count(-1), _MOST_BATCHES_AT_ONCE)
        self._pool, self._window = ThreadPoolExecutor(threads), threads + 1
        self.fills_cores = threads == thread_count(-1)

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)

    def _submit(self, function: Callable[..., Any], task: tuple[Any, ...]) -> Any:
        return self._pool.submit(single_threaded_blas()(call), function, task)

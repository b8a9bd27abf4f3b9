"""Run the tasks of a pass. ``Threads`` does so on this machine."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any

from ad_core import report_progress
from ad_core.parallel import single_threaded_blas, thread_count
from ad_table.batched.shelf import Shelf
from ad_table.files.scratch import Scratch

#: A function's arguments. Any may be a handle from the runner, which stands for its value.
Task = tuple[Any, ...]
# Each batch in hand costs memory, and each uses threads of its own.
_MOST_BATCHES_AT_ONCE = 4


class Runner(ABC):
    is_remote = False

    @abstractmethod
    def share(self, value: Any) -> Any:
        """A handle, so that ``value`` reaches each worker once, however many tasks need it."""

    @abstractmethod
    def adopt(self, parts: Sequence[Any]) -> list[Any]:
        """Handles for the delayed partitions of a Dask frame."""

    @abstractmethod
    def later(self, function: Callable[..., Any], task: Task, bulky: Any) -> Any:
        """``function(*task, bulky)`` as a ``dask.delayed``, for the user to compute.

        ``bulky`` waits outside this process's memory until then.
        """

    @abstractmethod
    def shuffle(
        self,
        split: Callable[..., dict[int, Any]],
        tasks: Sequence[Task],
        combine: Callable[[list[Any]], Any],
        buckets: int,
    ) -> list[Any]:
        """A handle for each bucket: ``combine`` of what the tasks put in it, if anything."""

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def _submit(self, function: Callable[..., Any], task: Task) -> Any: ...

    @abstractmethod
    def _window(self) -> int:
        """How many tasks to have under way."""

    def _result(self, future: Any) -> Any:
        return future.result()

    def _abandon(self, futures: Sequence[Any]) -> None:
        for future in futures:
            future.cancel()

    def map(
        self, function: Callable[..., Any], tasks: Iterable[Task], stage: str, total: int
    ) -> Iterator[Any]:
        """Each task's result, in order. Only a few tasks are drawn ahead, which bounds memory."""
        pending: deque[Any] = deque()
        waiting = iter(tasks)
        try:
            for done in range(total):
                report_progress(stage, done, total)
                while len(pending) < self._window() and (task := next(waiting, None)) is not None:
                    pending.append(self._submit(function, task))
                result = self._result(pending[0])
                pending.popleft()
                yield result
        finally:
            self._abandon(pending)


@dataclass(frozen=True)
class _Deferred:
    get: Callable[[], Any]


def _call(function: Callable[..., Any], task: Task) -> Any:
    with single_threaded_blas():
        return function(*(item.get() if isinstance(item, _Deferred) else item for item in task))


class Threads(Runner):
    def __init__(self, scratch: Scratch) -> None:
        self._scratch = scratch
        self._threads = min(thread_count(-1), _MOST_BATCHES_AT_ONCE)
        self._pool = ThreadPoolExecutor(self._threads)

    def share(self, value: Any) -> Any:
        return value

    def adopt(self, parts: Sequence[Any]) -> list[Any]:
        """Computed together and kept on disk. One by one, each could redo the work of all."""
        import dask

        shelf = Shelf(self._scratch)
        keep = dask.delayed(lambda number, part: shelf.add(number, part), pure=False)
        stores = [keep(number, part) for number, part in enumerate(parts)]
        dask.compute(stores, scheduler="threads", num_workers=self._threads)
        return [_Deferred(partial(shelf.one, number)) for number in range(len(parts))]

    def later(self, function: Callable[..., Any], task: Task, bulky: Any) -> Any:
        import dask

        shelf = Shelf(self._scratch)
        shelf.add(0, bulky)
        waiting = (*task, _Deferred(partial(shelf.one, 0)))
        return dask.delayed(lambda: _call(function, waiting), pure=False)()

    def shuffle(
        self,
        split: Callable[..., dict[int, Any]],
        tasks: Sequence[Task],
        combine: Callable[[list[Any]], Any],
        buckets: int,
    ) -> list[Any]:
        scattered, gathered = Shelf(self._scratch), Shelf(self._scratch)
        for pieces in self.map(split, tasks, "sorting", len(tasks)):
            for bucket, piece in pieces.items():
                scattered.add(bucket, piece)
        each = [(_Deferred(partial(scattered.pop, bucket)),) for bucket in range(buckets)]
        for bucket, value in enumerate(self.map(combine, each, "sorting", buckets)):
            gathered.add(bucket, value)
        return [_Deferred(partial(gathered.one, bucket)) for bucket in range(buckets)]

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)

    def _submit(self, function: Callable[..., Any], task: Task) -> Any:
        return self._pool.submit(_call, function, task)

    def _window(self) -> int:
        return self._threads + 1

    def _abandon(self, futures: Sequence[Any]) -> None:
        # One that is running may be writing into a folder that is about to be removed.
        for future in [future for future in futures if not future.cancel()]:
            future.exception()

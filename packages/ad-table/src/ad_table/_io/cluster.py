"""Run the tasks of a pass on a Dask cluster. Dask schedules them, and reruns a lost worker's.

A task travels as bytes that only its worker unpacks, so the scheduler imports next to nothing.
"""

import pickle
import time
import uuid
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib.metadata import PackageNotFoundError, version
from typing import Any

from ad_core.parallel import on_this_thread
from ad_table._errors import InputError
from ad_table._io.extras import needing
from ad_table._io.runner import Runner
from ad_table._io.scratch import Scratch

with needing("dask", "a cluster"):
    import cloudpickle
    import dask
    import distributed

_CONNECT_SECONDS = 10
_SECONDS_WITHOUT_WORKERS = 60
_TASKS_PER_THREAD = 3


class Cluster(Runner):
    """With ``as_default``, a new connection stays open for the Dask frames that come of it."""

    is_remote = True

    def __init__(
        self, scheduler: Any, as_default: bool = False, scratch: Scratch | None = None
    ) -> None:
        super().__init__(scratch)
        is_client = isinstance(scheduler, distributed.Client)
        self.client = scheduler if is_client else _connect(scheduler, as_default)
        self._is_ours = not is_client and not as_default
        self._wait_for_workers()
        self._check_versions()

    def share(self, value: Any) -> Any:
        # As a task, not scattered data: the scheduler can then make it again for a new worker.
        return self.derive(_same, value)

    def derive(self, function: Callable[..., Any], *task: Any) -> Any:
        return self._submit(function, task)

    def adopt(self, parts: Sequence[Any]) -> list[Any]:
        return list(self.client.compute(list(parts)))

    def later(self, function: Callable[..., Any], task: tuple[Any, ...], bulky: Any) -> Any:
        return dask.delayed(_run, pure=False)(*_packed(function, (*task, self.share(bulky))))

    def shuffle(
        self,
        split: Callable[..., dict[int, Any]],
        tasks: Sequence[tuple[Any, ...]],
        combine: Callable[[list[Any]], Any],
        buckets: int,
    ) -> list[Any]:
        splits = [self._submit(split, task) for task in tasks]
        return [
            self._submit(_gather, (combine, *self.client.map(dict.get, splits, [n] * len(splits))))
            for n in range(buckets)
        ]

    def close(self) -> None:
        if self._is_ours:
            self.client.close()

    def _submit(self, function: Callable[..., Any], task: tuple[Any, ...]) -> Any:
        with warnings.catch_warnings():  # a model is large, and is sent only once
            warnings.filterwarnings("ignore", "Sending large graph")
            key = f"ad-{function.__name__.strip('_')}-{uuid.uuid4().hex}"
            return self.client.submit(_run, *_packed(function, task), key=key)

    def _result(self, future: Any) -> Any:
        with self._naming_failures():
            while True:
                try:
                    return future.result(timeout=5)
                except TimeoutError:
                    if future.status == "error":  # the task's own
                        raise
                    self._wait_for_workers()

    def _abandon(self, futures: Sequence[Any]) -> None:
        if futures and self.client.status == "running":
            self.client.cancel(list(futures))

    def _wait_for_workers(self) -> None:
        deadline = time.monotonic() + _SECONDS_WITHOUT_WORKERS
        with self._naming_failures():
            while not (threads := sum(self.client.nthreads().values())):
                if time.monotonic() > deadline:
                    raise InputError(
                        f"--scheduler: it has had no worker for {_SECONDS_WITHOUT_WORKERS} s; "
                        "start one with `dask worker ADDRESS`"
                    )
                time.sleep(0.2)
        self._window = _TASKS_PER_THREAD * threads

    def _check_versions(self) -> None:
        def installed() -> str:  # nested, so that it is sent whole to a worker without ad-table
            try:
                return version("ad-table")
            except PackageNotFoundError:
                return "none"

        for worker, theirs in self.client.run(installed, on_error="ignore").items():
            if theirs != installed():
                raise InputError(
                    f"--scheduler: the worker at {worker} has ad-table {theirs}, and this machine "
                    f"has {installed()}; install the same packages on every machine"
                )

    @contextmanager
    def _naming_failures(self) -> Iterator[None]:
        try:
            yield
        except distributed.KilledWorker as error:
            raise InputError(
                "several workers died on one batch, most likely for lack of memory; give them "
                "more, or give a smaller --batch-rows"
            ) from error
        except (distributed.CancelledError, distributed.comm.CommClosedError) as error:
            raise InputError("--scheduler: the connection was lost; run the job again") from error


def _connect(address: Any, as_default: bool) -> Any:
    if not address:  # Dask would start a cluster of its own
        raise InputError("--scheduler takes an address, such as tcp://10.0.0.5:8786")
    try:
        return distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=as_default)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise InputError(
            f"--scheduler: cannot connect to {address} ({' '.join(str(error).split())}); "
            "give the address that `dask scheduler` prints"
        ) from error


def _packed(function: Callable[..., Any], task: tuple[Any, ...]) -> list[Any]:
    """The call as bytes, then the handles among its arguments, for Dask to resolve."""
    places = [at for at, item in enumerate(task) if isinstance(item, distributed.Future)]
    plain = [None if isinstance(item, distributed.Future) else item for item in task]
    return [cloudpickle.dumps((function, plain, places)), *(task[at] for at in places)]


def _run(packed: bytes, *values: Any) -> Any:
    function, arguments, places = pickle.loads(packed)
    for at, value in zip(places, values, strict=True):
        arguments[at] = value
    with on_this_thread():  # Dask gives each task one core
        return function(*arguments)


def _same(value: Any) -> Any:
    return value


def _gather(combine: Callable[[list[Any]], Any], *pieces: Any) -> Any:
    return combine([piece for piece in pieces if piece is not None])

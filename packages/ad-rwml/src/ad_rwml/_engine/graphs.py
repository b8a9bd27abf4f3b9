"""Repeating a step: on CUDA, by capturing it once as a graph and replaying that."""

from __future__ import annotations

import functools
import inspect
import itertools
import threading
from typing import Callable, Sequence

import torch

Task = Callable[[], object]

# Before torch 2.1, any other thread's use of the GPU breaks a capture, so there is none.
_CAN_CAPTURE = "capture_error_mode" in inspect.signature(torch.cuda.graph).parameters
# torch allows a process one capture at a time.
_capture_lock = threading.Lock()
_SIDE_STREAMS = 4


class Branches:
    """Where a step puts work that may run beside what follows it. Outside a graph it runs at once.

    A step's kernels are tiny, so on a GPU its time is that of the longest chain of them. Between
    `fork` and the next `join`, nothing else may touch what a task writes, or write what it reads.
    """

    def fork(self, *tasks: Task) -> None:
        for task in tasks:
            task()

    def join(self) -> None:
        pass


class _StreamBranches(Branches):
    def __init__(self, main: torch.cuda.Stream, sides: Sequence[torch.cuda.Stream]) -> None:
        self._main = main
        self._sides = itertools.cycle(sides)
        self._open: list[torch.cuda.Stream] = []

    def fork(self, *tasks: Task) -> None:
        for task, side in zip(tasks, self._sides):
            side.wait_stream(self._main)
            if side not in self._open:
                self._open.append(side)
            with torch.cuda.stream(side):
                task()

    def join(self) -> None:
        while self._open:
            self._main.wait_stream(self._open.pop())


class Repeater:
    """Runs a step again and again: on CUDA, by replaying it as a graph if it is `replayable`."""

    def __init__(self, device: torch.device, replayable: bool) -> None:
        self._use_graph = replayable and device.type == "cuda" and _CAN_CAPTURE
        self._graph: torch.cuda.CUDAGraph | None = None

    def run(self, step: Callable[[Branches], None], times: int) -> None:
        repeat: Task = functools.partial(step, Branches())
        if self._use_graph:
            if self._graph is None:
                self._graph = _run_once_and_capture(step)
                times -= 1
            repeat = self._graph.replay
        for _ in range(times):
            repeat()


@functools.lru_cache(maxsize=None)
def _streams(device: int) -> list[torch.cuda.Stream]:
    # Always the same ones, because cuBLAS keeps up to 32 MB for each stream that it has seen.
    return [torch.cuda.Stream(device) for _ in range(1 + _SIDE_STREAMS)]


def _run_once_and_capture(step: Callable[[Branches], None]) -> torch.cuda.CUDAGraph:
    with _capture_lock:
        # cuBLAS sets itself up on a stream's first call, which cannot be captured. That call is a
        # real training step; capturing then records the step without running it.
        main, *sides = _streams(torch.cuda.current_device())
        main.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(main):
            step(_StreamBranches(main, sides))
        torch.cuda.current_stream().wait_stream(main)
        graph = torch.cuda.CUDAGraph()
        capture = torch.cuda.graph(graph, stream=main, capture_error_mode="thread_local")
        # A capture makes tensors that all graphs share, the user's too: not in inference mode.
        with torch.inference_mode(False), capture, torch.inference_mode():
            step(_StreamBranches(main, sides))
    return graph

"""All that differs between a CPU and a CUDA device."""

from __future__ import annotations

import re
from contextlib import ExitStack, contextmanager
from typing import Callable, Iterator

import torch


def check_name(name: object) -> None:
    if not isinstance(name, str) or not re.fullmatch(r"auto|cpu|cuda(:(0|[1-9][0-9]?))?", name):
        raise ValueError(f"device must be 'auto', 'cpu', 'cuda' or 'cuda:N', not {name!r}")


def is_present(name: str) -> bool:
    return name in ("auto", "cpu") or (torch.device(name).index or 0) < torch.cuda.device_count()


def choose(name: str) -> torch.device:
    """Return the named device; for "auto", or a GPU that this machine lacks, the best one here."""
    if name == "auto" or not is_present(name):
        name = "cuda" if torch.cuda.is_available() else "cpu"
    return torch.device(name)


@contextmanager
def running_on(name: str, threads: int) -> Iterator[torch.device]:
    """Set torch up for the engine, and leave it as it was found."""
    device = choose(name)
    with ExitStack() as stack:
        stack.enter_context(torch.inference_mode())
        if device.type == "cuda":
            stack.enter_context(torch.cuda.device(device))
        if threads != torch.get_num_threads():
            stack.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(threads)
        yield device


class Repeater:
    """Runs a step again and again: on CUDA, by replaying it as a graph if it is `replayable`."""

    def __init__(self, device: torch.device, replayable: bool) -> None:
        self._use_graph = replayable and device.type == "cuda"
        self._graph: torch.cuda.CUDAGraph | None = None

    def run(self, step: Callable[[], None], times: int) -> None:
        if self._use_graph:
            if self._graph is None:
                self._graph = _run_once_and_capture(step)
                times -= 1
            step = self._graph.replay
        for _ in range(times):
            step()


def _run_once_and_capture(step: Callable[[], None]) -> torch.cuda.CUDAGraph:
    # cuBLAS sets itself up on a stream's first call, which cannot be captured. That call is a
    # real training step; capturing then records the step without running it.
    stream = torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        step()
    torch.cuda.current_stream().wait_stream(stream)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=stream):
        step()
    return graph

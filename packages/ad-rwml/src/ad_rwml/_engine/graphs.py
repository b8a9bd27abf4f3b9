"""Repeating a step: on CUDA, by capturing it once as a graph and replaying that."""

from __future__ import annotations

import functools
import inspect
import threading
import warnings
from typing import Callable

import torch

# Before torch 2.1, any other thread's use of the GPU breaks a capture, so there is none.
_CAN_CAPTURE = "capture_error_mode" in inspect.signature(torch.cuda.graph).parameters
# torch allows a process one capture at a time.
_capture_lock = threading.Lock()


class Repeater:
    """Runs a step again and again: on CUDA, by replaying it as a graph if it is `replayable`."""

    def __init__(self, device: torch.device, replayable: bool) -> None:
        self._use_graph = replayable and device.type == "cuda" and _CAN_CAPTURE
        self._graph: torch.cuda.CUDAGraph | None = None

    def run(self, step: Callable[[], None], times: int) -> None:
        if self._use_graph:
            if self._graph is None:
                self._graph = _run_once_and_capture(step)
                self._use_graph = self._graph is not None
                times -= 1
            if self._graph is not None:
                times -= _replay(self._graph, times)
        for _ in range(times):
            step()


def _replay(graph: torch.cuda.CUDAGraph, times: int) -> int:
    """Replay the graph up to that many times, and return how many it was."""
    for done in range(times):
        # Older torch refuses, before it launches anything, while any thread is capturing: they
        # share a random generator. A fault of the GPU itself raises again in the plain step.
        try:
            graph.replay()
        except RuntimeError:
            return done
    return times


@functools.lru_cache(maxsize=None)
def _capture_stream(device: int) -> torch.cuda.Stream:
    # Always the same one, because cuBLAS keeps up to 32 MB for each stream that it has seen.
    return torch.cuda.Stream(device)


def _run_once_and_capture(step: Callable[[], None]) -> torch.cuda.CUDAGraph | None:
    """Take one step, and return its graph if it can be captured."""
    with _capture_lock:
        # cuBLAS sets itself up on a stream's first call, which cannot be captured. That call is a
        # real training step; capturing then records the step without running it.
        stream = _capture_stream(torch.cuda.current_device())
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            step()
        torch.cuda.current_stream().wait_stream(stream)
        try:
            return _capture(step, stream)
        except RuntimeError as error:
            cause = str(error).partition("\n")[0]
    warnings.warn(
        f"Training goes on without a CUDA graph, which is slower: the capture failed ({cause}).",
        RuntimeWarning,
        stacklevel=2,
    )
    return None


def _capture(step: Callable[[], None], stream: torch.cuda.Stream) -> torch.cuda.CUDAGraph:
    graph = torch.cuda.CUDAGraph()
    capture = torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local")
    # torch does not leave the capture's stream if the capture fails, so this does. And a capture
    # makes tensors that all graphs share, the user's too: not in inference mode.
    with torch.cuda.stream(stream), torch.inference_mode(False), capture, torch.inference_mode():
        step()
    return graph

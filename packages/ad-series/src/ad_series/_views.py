"""A view is one way to measure how unusual each channel is, in each window of one width."""

from __future__ import annotations

from typing import Callable, NamedTuple, Optional

import numpy as np

from ad_core.parallel import map_threads, thread_count

# The fewest cells that repay a thread, and the most that stay in its cache.
_THREAD_CELLS, _BATCH_CELLS = 2**13, 2**15


class View(NamedTuple):
    """``values`` is (channels, steps), at least 0, and grows like a squared error.

    A view of width 1 is in units of its channel's limit: above 1, the step is a surprise.
    """

    name: str
    width: int
    values: np.ndarray


#: A piece of work for one thread. It returns views, or fills in ones that were handed out blank.
Job = Callable[[], Optional["list[View]"]]


def run_jobs(
    jobs: list[Job], n_cells: int, n_jobs: int | None, stage: str | None = None
) -> list[View]:
    """Run the jobs side by side, if the series is large enough, and join the views they return."""
    found = map_threads(lambda job: job(), jobs, n_jobs if n_cells > _THREAD_CELLS else 1, stage)
    return [view for views in found for view in views or ()]


def batches(channels: np.ndarray, n_steps: int, n_jobs: int | None = 1) -> list[np.ndarray]:
    """Short channels are taken together, to share each call's cost, and long ones alone.

    >>> [batch.tolist() for batch in batches(np.arange(3), 16_000)]
    [[0, 1], [2]]
    """
    size = _THREAD_CELLS // n_steps
    if len(channels) > size:
        size = max(size, -(-len(channels) // thread_count(n_jobs)))
    size = max(1, min(size, _BATCH_CELLS // n_steps))
    return [channels[start : start + size] for start in range(0, len(channels), size)]


def window_sums(values: np.ndarray, width: int) -> np.ndarray:
    """The sum of each ``width`` successive steps, by doubling: a running sum would drift.

    >>> window_sums(np.arange(6), 3)
    array([ 3,  6,  9, 12])
    """
    count = max(0, values.shape[-1] - width + 1)
    parts, done = [], 0
    for level in range(width.bit_length()):
        size = 1 << level
        if width & size:
            parts.append(values[..., done : done + count])
            done += size
        if done < width:
            values = values[..., :-size] + values[..., size:]
    return sum(parts[1:], parts[0])


def window_starts(steps: np.ndarray, width: int, n: int, causal: bool) -> np.ndarray:
    """Where each step's window begins; negative where the series has none. See ``by_step``."""
    if causal:
        return steps + 1 - width
    starts: np.ndarray = np.minimum(np.maximum(steps - width // 2, 0), n - width)
    return starts


def by_step(by_window: np.ndarray, width: int, n: int, causal: bool) -> np.ndarray:
    """Give each of ``n`` steps the value of the window around it, or (causal) that ends at it.

    The first and last steps share the nearest whole window. A step with no window gets 0.

    >>> by_step(np.array([1, 2, 3]), 4, 6, causal=False)
    array([1, 1, 1, 2, 3, 3])
    """
    out = np.zeros((*by_window.shape[:-1], n), by_window.dtype)
    if n >= width:
        first = width - 1 if causal else width // 2
        stop = first + by_window.shape[-1]
        out[..., first:stop] = by_window
        if not causal:
            out[..., :first], out[..., stop:] = by_window[..., :1], by_window[..., -1:]
    return out


def smoothed(name: str, squares: np.ndarray, width: int, causal: bool) -> View:
    means = window_sums(squares, width) / np.float32(width)
    return View(f"{name} {width}", width, by_step(means, width, squares.shape[1], causal))

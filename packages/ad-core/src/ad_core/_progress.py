"""Progress reports from long work.

The listener lives in a context variable, not in a parameter, so that it reaches a detector inside
a pipeline or another detector, and never ends up in a clone or a saved state.
"""

from __future__ import annotations

from contextlib import contextmanager
from contextvars import ContextVar
from typing import Callable, Iterator

Listener = Callable[[str, int, int], None]

_listener: ContextVar[Listener | None] = ContextVar("ad_progress_listener", default=None)


@contextmanager
def progress_to(listener: Listener | None) -> Iterator[None]:
    """Call ``listener(stage, done, total)`` as the work inside the block advances.

    >>> with progress_to(print):
    ...     report_progress("training", 1, 200)
    training 1 200
    """
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def report_progress(stage: str, done: int, total: int) -> None:
    """Tell the listener, if there is one, that ``done`` of ``total`` steps are finished."""
    listener = _listener.get()
    if listener is not None:
        listener(stage, done, total)

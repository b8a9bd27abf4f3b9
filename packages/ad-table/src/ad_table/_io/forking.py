"""polars' threads do not survive a fork, and a job that waits for them never ends."""

import multiprocessing
import os
import threading

import polars as pl

from ad_table._errors import InputError

_PATIENCE_SECONDS = 3
_working_processes: set[int] = set()


def check_not_forked() -> None:
    if os.getpid() in _working_processes:
        return
    is_forked = multiprocessing.parent_process() and multiprocessing.get_start_method() == "fork"
    # If the parent ran no job, it may or may not have started those threads itself.
    if _working_processes or (is_forked and not _polars_answers()):
        raise InputError(
            "this process was forked from one that had used polars, so it would hang; "
            'start the workers with multiprocessing.get_context("spawn")'
        )
    _working_processes.add(os.getpid())


def _polars_answers() -> bool:
    query = threading.Thread(target=lambda: pl.read_csv(b"a\n2\n1").sort("a"), daemon=True)
    query.start()
    query.join(_PATIENCE_SECONDS)
    return not query.is_alive()

"""SQLite files, through Python's own driver. ADBC's fails when a column's cells change type."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

import polars as pl

from ad_table._errors import InputError
from ad_table._io.databases.columns import BATCH_CELLS, NOT_A_SELECT, Run, from_cells
from ad_table._io.scratch import Scratch

TABLES = r"""SELECT name FROM sqlite_master
    WHERE type IN ('table', 'view') AND name NOT LIKE 'sqlite\_%' ESCAPE '\'"""


@contextmanager
def connected(path: Path, _: Scratch) -> Iterator[Run]:
    try:
        with closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)) as opened:
            # ATTACH and VACUUM INTO could still make another file.
            opened.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)
            opened.set_progress_handler(lambda: 0, 100_000)  # Ctrl-C is noticed only in Python
            yield partial(_batches, opened)
    except sqlite3.Error as error:
        if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_INTERRUPT:
            raise KeyboardInterrupt from None
        raise InputError(str(error).partition("\n")[0]) from error


def _batches(connection: sqlite3.Connection, query: str) -> Iterator[list[pl.Series]]:
    cursor = connection.execute(query)
    if not (names := [column[0] for column in cursor.description or ()]):
        raise InputError(NOT_A_SELECT)
    while rows := cursor.fetchmany(BATCH_CELLS // len(names)):
        columns = zip(*rows, strict=True)
        yield [from_cells(cells).alias(name) for name, cells in zip(names, columns, strict=True)]

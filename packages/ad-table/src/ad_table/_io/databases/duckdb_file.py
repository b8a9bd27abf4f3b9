"""DuckDB files."""

from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from ad_table._errors import InputError
from ad_table._io.databases.columns import BATCH_CELLS, NOT_A_SELECT, Run, from_arrow
from ad_table._io.extras import needing
from ad_table._io.scratch import Scratch

TABLES = "SELECT table_name FROM information_schema.tables"
# polars cannot hold these, or would get their bytes.
_AS_TEXT = ("enum", "union", "bit", "bignum", "variant", "time with time zone", "geometry")


@contextmanager
def connected(path: Path, scratch: Scratch) -> Iterator[Run]:
    with needing("duckdb", "a DuckDB file"):
        import duckdb
    import pyarrow  # slow to load

    # A read-only connection can still write other files, and a view can read any file or URL.
    settings: dict[str, Any] = {
        "temp_directory": f"{scratch.new_path()}.spill",
        "memory_limit": "2GB",  # it would keep what it reads, up to 80% of the machine's
        "autoinstall_known_extensions": False,
    }
    try:
        with duckdb.connect(path.absolute(), read_only=True, config=settings) as connection:
            connection.execute("SET enable_progress_bar = false")
            connection.execute("SET enable_external_access = false")
            yield partial(_batches, connection)
    except (duckdb.Error, pyarrow.ArrowException, OSError) as error:
        raise InputError(str(error).partition("\n")[0]) from error


def _batches(connection: Any, query: str) -> Iterator[list[pl.Series]]:
    statements = connection.extract_statements(query)
    if [statement.type.name for statement in statements] != ["SELECT"]:
        raise InputError(NOT_A_SELECT)
    rows = connection.sql(query)
    wanted = (
        f"#{at}{'::VARCHAR' * (type.id in _AS_TEXT)}" for at, type in enumerate(rows.types, 1)
    )
    names, rows = rows.columns, rows.project(", ".join(wanted))
    # A thread that is at work on a query does not notice Ctrl-C, so this one only waits.
    with ThreadPoolExecutor(1) as worker:
        try:
            reader = _result(worker.submit(rows.to_arrow_reader, BATCH_CELLS // len(names)))
            while (batch := _result(worker.submit(next, reader, None))) is not None:
                columns = zip(names, batch.columns, strict=True)
                yield [from_arrow(column).alias(name) for name, column in columns]
        except (KeyboardInterrupt, SystemExit):
            connection.interrupt()
            raise


def _result(future: Future[Any]) -> Any:
    while not future.done():
        wait([future], 0.1)  # once polars has run, Ctrl-C no longer ends an endless wait
    return future.result()

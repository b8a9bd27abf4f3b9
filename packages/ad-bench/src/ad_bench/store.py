"""Finished jobs, kept so that a stopped run resumes."""

from __future__ import annotations

import json
import sqlite3
from contextlib import closing
from pathlib import Path

from .study import Result


class Store:
    """One study's results. SQLite keeps each write whole, whenever the run is stopped."""

    def __init__(self, folder: Path, study: str) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._path = folder / f"{study}.sqlite"
        self._execute("CREATE TABLE IF NOT EXISTS results (key TEXT PRIMARY KEY, result TEXT)")

    def load(self) -> dict[str, Result]:
        return {key: json.loads(text) for key, text in self._execute("SELECT * FROM results")}

    def save(self, key: str, result: Result) -> None:
        text = json.dumps(result, default=lambda value: value.tolist())  # numpy's types
        self._execute("INSERT OR REPLACE INTO results VALUES (?, ?)", [(key, text)])

    def forget(self, keys: list[str]) -> None:
        self._execute("DELETE FROM results WHERE key = ?", [(key,) for key in keys])

    def _execute(
        self, sql: str, rows: list[tuple[str, ...]] | None = None
    ) -> list[tuple[str, str]]:
        with closing(sqlite3.connect(self._path, timeout=60)) as database, database:
            cursor = database.execute(sql) if rows is None else database.executemany(sql, rows)
            return cursor.fetchall()

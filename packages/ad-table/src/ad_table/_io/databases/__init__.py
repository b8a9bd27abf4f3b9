"""Tables and queries of databases. Each kind has a file here, and a line in ``_KINDS``.

Such a file has ``TABLES``, a query for the names of tables, and ``connected``, which yields a
function from a query to batches of columns. That function never writes.
"""

import re
from collections.abc import Generator
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

import polars as pl

from ad_table._errors import InputError
from ad_table._io.databases import duckdb_file, postgres, sqlite_file
from ad_table._io.scratch import Scratch
from ad_table._wording import listed

# A server is known by its URL, and a file by its first bytes.
_KINDS: tuple[tuple[ModuleType, tuple[str, ...], bytes | None], ...] = (
    (postgres, ("postgresql", "postgres"), None),
    (sqlite_file, ("sqlite",), rb"SQLite format 3\0"),
    (duckdb_file, ("duckdb",), rb"(?s).{8}DUCK..\0{6}"),
)
# As SQLAlchemy spells it, with a driver's name that does not matter here.
_SCHEME = re.compile(r"(\w+)(?:\+\w+)?://")
# A query goes in brackets, where a closing semicolon cannot stand.
_CLOSING = re.compile(r";[;\s]*(--[^'\"\n]*\s*)*\Z")
_NAME_PART = r'"(?:[^"]|"")+"|[^".]+'


@dataclass(frozen=True, repr=False)  # its address may hold a password
class Database:
    kind: ModuleType
    address: str | Path
    name: str

    @classmethod
    def on_server(cls, url: object) -> "Database | None":
        scheme, rest = _split(url)
        for kind, schemes, start in _KINDS:
            if scheme in schemes and not start:
                return cls(kind, address := f"{schemes[0]}://{rest}", kind.name_of(address))
        return None

    def batches(
        self, table: str | None, query: str | None, scratch: Scratch
    ) -> Generator[list[pl.Series], None, None]:
        with self.kind.connected(self.address, scratch) as run:

            def tables() -> list[str]:
                return sorted({name for (names,) in run(self.kind.TABLES) for name in names})

            if table is not None:
                is_whole = "." in table and table in tables()
                yield from run(f"SELECT * FROM {_quoted(table) if is_whole else _qualified(table)}")
            elif query is not None:
                yield from run(_CLOSING.sub("", query))
            else:
                has = listed(tables()) or "no table"
                raise InputError(f"it is a database, so give --table or --query; it has {has}")


def kind_of(start: bytes) -> ModuleType | None:
    """Of the database file that starts with these bytes."""
    return next((kind for kind, _, mark in _KINDS if mark and re.match(mark, start)), None)


def file_in(url: str) -> str | None:
    """
    >>> file_in("sqlite:///shop.db"), file_in("duckdb:////data/shop.db"), file_in("shop.db")
    ('shop.db', '/data/shop.db', None)
    """
    scheme, rest = _split(url)
    is_file = any(scheme in schemes for _, schemes, start in _KINDS if start)
    return rest[1:] if is_file and rest.startswith("/") and "?" not in rest else None


def _split(url: object) -> tuple[str, str]:
    found = _SCHEME.match(url) if isinstance(url, str) else None
    return (found[1].lower(), found.string[found.end() :]) if found else ("", "")


def _qualified(name: str) -> str:
    """
    >>> print(_qualified('sales.Orders'), _qualified('"a.b".c'), _qualified('x"; drop'))
    "sales"."Orders" "a.b"."c" "x""; drop"
    """
    if not re.fullmatch(rf"({_NAME_PART})(\.({_NAME_PART}))*", name):
        return _quoted(name)
    return ".".join(p if p[0] == '"' else _quoted(p) for p in re.findall(_NAME_PART, name))


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'

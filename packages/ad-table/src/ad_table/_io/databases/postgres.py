"""PostgreSQL, through ADBC."""

import re
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from typing import Any
from urllib.parse import unquote

import polars as pl

from ad_table._errors import InputError
from ad_table._io.databases.columns import NOT_A_SELECT, Run, from_arrow, from_digits
from ad_table._io.extras import needing
from ad_table._io.scratch import Scratch

TABLES = """SELECT table_name FROM information_schema.tables
    WHERE table_schema NOT IN ('pg_catalog', 'information_schema')"""

# libpq quotes what it cannot parse, and takes the end of p@ssword for a host to look up. So it gets
# only a URL in which no part of a password can stand anywhere but in a password's place.
_ESCAPED = r"%(?!00)[0-9A-Fa-f]{2}"
_HOST = rf"(?:\[[\w:.%]+\]|(?:[\w.-]|{_ESCAPED})*)(?::[0-9]+)?"
_KEYS = (
    r"host|hostaddr|port|dbname|user|password|passfile|service|options|application_name|"
    r"connect_timeout|client_encoding|target_session_attrs|load_balance_hosts|channel_binding|"
    r"require_auth|requirepeer|krbsrvname|tcp_user_timeout|(?:ssl|gss|keepalives|oauth_)\w*"
)
_SETTING = rf"(?:{_KEYS})=(?:[^&=%\0]|{_ESCAPED})*"
_URL = re.compile(
    rf"postgresql://(?![^@/]*\?[^@/]*=[^/]*@)"
    rf"(?:(?:[^:@/?%=;\s\0]|{_ESCAPED})*(?::(?:[^@/% \0]|{_ESCAPED})*)?@|(?![^/]*@))"
    rf"{_HOST}(?:,{_HOST})*(?:/(?P<name>(?:[^?@:&=;%\s\0]|{_ESCAPED})*))?"
    rf"(?P<settings>\?{_SETTING}(?:&{_SETTING})*)?"
)
# Without these, a server that falls silent is waited for over two hours. The URL's own ones win.
_DEFAULTS = "connect_timeout=30&keepalives_idle=30&keepalives_interval=10&keepalives_count=3"
_LISTABLE = {"bool", "int2", "int4", "int8", "float4", "float8", "text", "varchar", "bpchar"}
_TIMES = {"date", "time", "timestamp", "timestamptz", "interval"}
_AS_THEY_ARE = {*_LISTABLE, *(f"_{name}" for name in _LISTABLE), *_TIMES, "numeric", "bytea"}
# Any other type is taken as the server spells it. The driver would give its bytes.
_CASTS = {"money": "numeric", "_numeric": "float8[]"}


def name_of(url: str) -> str:
    """The database's name, for people."""
    if not (parts := _URL.fullmatch(url)):
        raise InputError(
            "the database's URL is not like postgresql://USER:PASSWORD@HOST:PORT/NAME?KEY=VALUE; "
            "percent-encode any of @ / % & = or a space in the password, or set PGPASSWORD"
        )
    return unquote(parts["name"] or "PostgreSQL")


@contextmanager
def connected(url: str, _: Scratch) -> Iterator[Run]:
    with needing("postgres", "PostgreSQL"):
        from adbc_driver_postgresql import dbapi
    import pyarrow  # slow to load

    parts = _URL.fullmatch(url)
    assert parts is not None
    own = parts["settings"] or ""
    url = f"{url.removesuffix(own)}?{_DEFAULTS}{own.replace('?', '&', 1)}&client_encoding=UTF8"
    try:
        with closing(dbapi.connect(url, autocommit=True)) as connection:
            cursor = connection.cursor()
            try:
                cursor.execute("BEGIN READ ONLY")  # and never committed
                # Otherwise the scan of a large table starts where another one has got to.
                cursor.execute("SET LOCAL synchronize_seqscans = off")
                yield partial(_batches, cursor)
            finally:
                with suppress(dbapi.Error):
                    cursor.close()
    except (dbapi.Error, pyarrow.ArrowException, OSError) as error:
        raise InputError(_cause(str(error))) from None


def _batches(cursor: Any, query: str) -> Iterator[list[pl.Series]]:
    # This runs nothing, and refuses all but one whole statement, so it is safe in brackets below.
    fields = cursor.adbc_execute_schema(query)
    if not len(fields):
        raise InputError(NOT_A_SELECT)
    types = [field.metadata[b"POSTGRESQL:type"].decode() for field in fields]
    names = [f"c{at}" for at in range(len(fields))]  # its own may repeat
    wanted = [
        name if type in _AS_THEY_ARE else f"{name}::{_CASTS.get(type, 'text')}"
        for name, type in zip(names, types, strict=True)
    ]
    try:
        cursor.execute(f"SELECT {', '.join(wanted)} FROM ({query}\n) AS q({', '.join(names)})")
    except Exception as error:
        if getattr(error, "sqlstate", None) in ("42601", "0A000"):  # as for DELETE ... RETURNING
            raise InputError(f"{NOT_A_SELECT} ({_cause(str(error))})") from None
        raise
    for batch in cursor.fetch_record_batch():
        yield [
            (from_digits if type in ("numeric", "money") else from_arrow)(column).alias(field.name)
            for column, field, type in zip(batch.columns, fields, types, strict=True)
        ]


def _cause(message: str) -> str:
    """The server's own first line. The later ones quote the query."""
    line = message.strip().partition("\n")[0]
    return re.sub(r"^.*?(ERROR|FATAL):  |^[A-Z_]+: (\[libpq\] )?", "", line, count=1)

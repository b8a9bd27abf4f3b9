"""SQLite and DuckDB files. PostgreSQL is in tests-integration/servers."""

import gzip
import signal
import sqlite3
import subprocess
import sys
import time
import traceback
from contextlib import closing
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from pathlib import Path

import duckdb
import polars as pl
import pyarrow
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import ad_table
from ad_table import InputError
from ad_table._io.databases import columns, sqlite_file
from ad_table._io.options import TextOptions


def made(kind, path, *statements):
    with closing(sqlite3.connect(path) if kind == "sqlite" else duckdb.connect(path)) as database:
        for statement in statements:
            database.execute(statement)
        database.commit()
    return path


@pytest.fixture(params=["sqlite", "duckdb"])
def kind(request):
    return request.param


@pytest.fixture
def orders(rows):
    frame = pl.DataFrame(rows[1:], schema=rows[0], orient="row")
    return frame.cast({"items": pl.Int64, "amount": pl.Float64, "days": pl.Int64})


@pytest.fixture
def shop(kind, orders, tmp_path):
    return made(
        kind,
        tmp_path / "shop #1?.db" if kind == "sqlite" else tmp_path / "shop.db",
        "CREATE TABLE orders (ref text, shop text, items bigint, amount double, days bigint)",
        f"INSERT INTO orders VALUES {', '.join(map(str, orders.rows()))}",
    )


@pytest.mark.parametrize("batch_rows", [None, 25])
def test_a_table_gets_the_verdicts_of_the_same_frame(shop, orders, batch_rows):
    result = ad_table.detect(shop, table="orders", batch_rows=batch_rows)
    assert_frame_equal(result.frame, ad_table.detect(orders, batch_rows=batch_rows).frame)
    assert result.source == f"{shop.name}: orders"


def test_a_saved_model_scores_a_query(kind, shop, orders, tmp_path):
    ad_table.detect(orders, save=tmp_path / "m.ad")
    source = f"{kind}:///{shop.rename(tmp_path / 'plain')}"
    scored = ad_table.score(tmp_path / "m.ad", source, query="SELECT * FROM orders LIMIT 9; -- few")
    assert_frame_equal(scored.frame, ad_table.score(tmp_path / "m.ad", orders[:9]).frame)


def test_a_compressed_database_is_read(shop, orders, read_table, tmp_path):
    (packed := tmp_path / "shop.db.gz").write_bytes(gzip.compress(shop.read_bytes()))
    assert_frame_equal(read_table(packed, TextOptions(table="orders")).frame, orders)


@pytest.mark.parametrize("name", ['x"; DROP TABLE orders; --', "a.b", "order", "my table", "a'b."])
def test_a_name_is_only_a_name(kind, shop, read_table, name):
    made(kind, shop, 'CREATE TABLE "{}" AS SELECT 7 AS n'.format(name.replace('"', '""')))
    assert read_table(shop, TextOptions(table=name)).frame.rows() == [(7,)]
    for qualified in ("main.orders", '"main"."orders"'):
        assert read_table(shop, TextOptions(table=qualified)).frame.height == 60
    with pytest.raises(InputError, match=r"no such table|does not exist"):
        read_table(shop, TextOptions(table="orders WHERE 1"))


@pytest.mark.parametrize(
    "query",
    [
        "DELETE FROM orders RETURNING *",
        "DROP TABLE orders",
        "SELECT 1; DELETE FROM orders",
        "COMMIT; DELETE FROM orders; SELECT 1",
        "CREATE TEMP TABLE other AS SELECT 1",
        "ATTACH 'other.db' AS other",
        "VACUUM INTO 'other.db'",
        "COPY orders TO 'other.csv'",
        "PRAGMA user_version = 3",
    ],
)
def test_a_query_writes_nothing(shop, query, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    before = shop.read_bytes()
    with pytest.raises(InputError):
        ad_table.detect(shop, query=query)
    assert shop.read_bytes() == before
    assert list(tmp_path.iterdir()) == [shop]


def test_a_view_in_duckdb_reads_no_other_file(tmp_path):
    (tmp_path / "private.csv").write_text("a\n1\n")
    path = made("duckdb", tmp_path / "v.db", f"CREATE VIEW v AS FROM '{tmp_path}/private.csv'")
    with pytest.raises(InputError, match="disabled"):
        ad_table.detect(path, table="v")


@pytest.mark.parametrize("option", ["output", "save", "findings", "report"])
def test_no_output_replaces_the_database(kind, shop, option):
    path = shop.rename(shop.with_name("shop.html" if option == "report" else "shop.csv"))
    for source in (path, f"{kind}:///{path}"):
        with pytest.raises(InputError, match="is the input file"):
            ad_table.detect(source, table="orders", **{option: path})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, 'give --table or --query; it has "orders"'),
        ({"table": "orders", "query": "SELECT 1"}, "give one of them"),
        ({"table": ""}, "not empty"),
        ({"table": "orders", "sheet": "a"}, "a database has no"),
        ({"query": "SELECT * FROM orders WHERE days < 0"}, "no rows of data"),
        ({"query": "SELECT nothing FROM"}, "syntax error"),
    ],
)
def test_mistakes_are_named(shop, options, message):
    with pytest.raises(InputError, match=message):
        ad_table.detect(shop, **options)


def test_only_a_database_takes_a_table(shop, orders, rows, save):
    for source in (orders, save(rows), [shop, save(rows)]):
        with pytest.raises(InputError, match="--table and --query are for"):
            ad_table.detect(source, table="orders")
    with pytest.raises(InputError, match="it is a database, which is read alone"):
        ad_table.detect([shop, save(rows)])


def test_a_database_that_is_cut_short_gives_no_result(kind, tmp_path):
    counting = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 5000)"
    path = made(kind, tmp_path / "a.db", f"CREATE TABLE t AS {counting} SELECT i FROM n")
    path.write_bytes(path.read_bytes()[:20_000])
    with pytest.raises(InputError, match=r"a\.db: "):
        ad_table.detect(path, table="t")


_COUNTING = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT"


def test_a_query_that_fails_at_a_late_row_gives_no_result(kind, shop, monkeypatch):
    monkeypatch.setattr(sqlite_file, "BATCH_CELLS", 10)
    query = {
        "sqlite": f"{_COUNTING} abs(-9223372036854775708 - i) FROM n LIMIT 100",
        "duckdb": "SELECT (1000 * range)::INT FROM range(3000000)",
    }
    with pytest.raises(InputError, match=r"overflow|out of range"):
        ad_table.detect(shop, query=query[kind])


def test_ctrl_c_stops_a_long_query(shop):
    """In a process of its own, so that a query that cannot be stopped fails and does not hang."""
    script = (
        "import signal, sys, ad_table\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it\n"
        "ad_table.detect(sys.argv[1], query='SELECT 1 AS a' + ' UNION ALL SELECT 2' * 9)\n"
        "print(flush=True)\n"
        "ad_table.detect(sys.argv[1], query=f'{sys.argv[2]} max(i) FROM n')"
    )
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", script, shop, _COUNTING], **pipes) as job:
        try:
            assert job.stdout.readline() == "\n"
            time.sleep(0.5)
            job.send_signal(signal.SIGINT)
            assert job.communicate(timeout=60)[1].endswith("KeyboardInterrupt\n")
        finally:
            job.kill()


def test_sqlite_cells_may_change_type_in_any_batch(read_table, tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite_file, "BATCH_CELLS", 12)  # two rows
    path = made(
        "sqlite",
        tmp_path / "a.db",
        "CREATE TABLE t (late_float, late_text, late_start, long, blob, never)",
        """INSERT INTO t VALUES (1, 1, NULL, 9007199254740993, x'ff00', NULL),
            (2, 2.5, NULL, 1, NULL, NULL), (3.5, 'n/a', 4, 0.5, 'text', NULL)""",
    )
    assert read_table(path, TextOptions(table="t")).frame.to_dict(as_series=False) == {
        "late_float": [1.0, 2.0, 3.5],
        "late_text": ["1.0", "2.5", "n/a"],
        "late_start": [None, None, 4],
        "long": ["9007199254740993", "1", "0.5"],
        "blob": ["ff00", None, "text"],
        "never": [None, None, None],
    }


def test_duckdb_types_keep_their_values(read_table, tmp_path):
    uuid = "00000000-0000-4000-8000-000000000001"
    cells = {
        "1.234::DECIMAL(9, 3)": Decimal("1.234"),
        "TIMESTAMPTZ '2024-03-01 12:00:00+05:30'": datetime(2024, 3, 1, 6, 30, tzinfo=UTC),
        "DATE '9999-12-31'": date.max,
        "DATE 'infinity'": None,
        f"UUID '{uuid}'": uuid,
        "'[1]'::JSON": "[1]",
        "'b'::ENUM('a', 'b')": "b",
        "[1, NULL]": [1, None],
        "INTERVAL '13 months 2 days 3 seconds'": timedelta(365.25 + 30 + 2, 3),
        "union_value(n := 2)": "2",
        "'101'::BIT": "101",
    }
    query = (
        f"SELECT {', '.join(f'CASE WHEN range = 0 THEN {c} END AS c' for c in cells)} FROM range(2)"
    )
    table = read_table(made("duckdb", tmp_path / "a.db"), TextOptions(query=query))
    assert table.frame.rows() == [tuple(cells.values()), (None,) * len(cells)]
    assert "has 1 date beyond the years" in table.notes[-1]


_NUMBERS = st.from_regex(r"-?[1-9][0-9]{0,24}(\.[0-9]{1,20})?|0\.[0-9]{1,5}|NaN", fullmatch=True)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.lists(st.none() | _NUMBERS, min_size=1, max_size=3), min_size=1, max_size=3))
def test_no_digit_of_a_number_is_lost_across_batches(batches):
    common = columns.CommonType()
    read = [columns.from_digits(pyarrow.array(batch, pyarrow.string())) for batch in batches]
    for column in read:
        common.add(column)
    for batch, column in zip(batches, read, strict=True):
        for text, value in zip(batch, columns.converted(column, common.dtype), strict=True):
            assert str(value).lower() == str(text).lower() or Decimal(str(value)) == Decimal(text)


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://ann:hunter@two@127.0.0.1/shop",
        "postgresql://ann:hunter/two@127.0.0.1/shop",
        "postgresql://ann:hunter%two@127.0.0.1/shop",
        "postgresql://ann:hunter two@127.0.0.1/shop",
        "postgresql://ann:hunter/shop",
        "postgresql://127.0.0.1:1?password=two@hunter",
        "postgresql://127.0.0.1/shop?password=two&hunter=1",
        "postgresql://127.0.0.1/shop&password=hunter",
        "postgresql://127.0.0.1/shop?sslmode=disable?password=hunter",
        "postgresql://127.0.0.1/shop?pasword=hunter",
        "postgresql:/ann:hunter@127.0.0.1/shop",
        "postgresql//ann:hunter@127.0.0.1/shop",
        "postgersql://ann:hunter@127.0.0.1/shop",
        "jdbc:postgresql://127.0.0.1/shop?password=hunter",
        " postgresql://ann:hunter@127.0.0.1/shop",
        "ann:hunter*@127.0.0.1/shop",
        "host=127.0.0.1 password=hunter",
        "s3://ann:hunter@bucket/key.csv",
    ],
)
def test_a_mistyped_url_does_not_show_its_password(url, orders, monkeypatch):
    for module in ("adbc_driver_postgresql", "fsspec"):  # so that none can lead to a connection
        monkeypatch.setitem(sys.modules, module, None)
    for job in (
        lambda: ad_table.detect(url, table="orders"),
        lambda: ad_table.detect(Path(url)),
        lambda: ad_table.detect([url, url]),
        lambda: ad_table.detect(orders, output=url),
        lambda: ad_table.load(url),
    ):
        with pytest.raises(InputError, match="URL") as raised:
            job()
        assert "hunter" not in "".join(traceback.format_exception(raised.value))


def test_a_file_may_be_named_like_a_login(rows, save, tmp_path):
    ad_table.detect(save(rows, "at 10:00@eu.csv"), output=tmp_path / "at 11:00@eu.csv")
    assert (tmp_path / "at 11:00@eu.csv").is_file()


def test_a_missing_extra_is_named(tmp_path, monkeypatch):
    path = made("duckdb", tmp_path / "a.db")
    (tmp_path / "lake/_delta_log").mkdir(parents=True)
    for module, extra, source, table in (
        ("duckdb", "duckdb", path, "t"),
        ("adbc_driver_postgresql", "postgres", "postgres://127.0.0.1/shop", "t"),
        ("fsspec", "s3", "s3://bucket/a.csv", None),
        ("fsspec", "gcs", "gs://bucket/a.csv", None),
        ("deltalake", "delta", tmp_path / "lake", None),
    ):
        monkeypatch.setitem(sys.modules, module, None)
        with pytest.raises(InputError, match=rf"the {extra} extra: install ad-table\[{extra}\]"):
            ad_table.detect(source, table=table)

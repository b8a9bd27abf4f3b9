"""A real PostgreSQL server, which listens only on a socket in a private folder."""

import os
import shutil
import signal
import subprocess
import tempfile
import time
import traceback
import zipfile
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from pathlib import Path
from urllib.parse import quote

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import ad_core
import ad_table
from ad_cli.main import main

PASSWORD = "hunter@2/ %"
ENCODED = quote(PASSWORD, safe="")


class Server:
    def __init__(self, folder):
        found = shutil.which("initdb") or max(
            Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None
        )
        assert found, "install PostgreSQL, and put its initdb on the PATH"
        self.programs, self.folder = Path(found).resolve().parent, folder
        self.url = f"postgresql://ann:{ENCODED}@{quote(str(folder), safe='')}:5432/postgres"
        user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
        (folder / "password").write_text(PASSWORD)
        if user:
            shutil.chown(folder, user)
        options = {"user": user, "cwd": folder, "stdout": subprocess.DEVNULL}
        login = ("-U", "ann", "-A", "scram-sha-256", "--pwfile=password")
        initdb = [self.programs / "initdb", "-N", "-E", "UTF8", "--locale=C", *login, "data"]
        subprocess.run(initdb, check=True, **options)
        start = [
            self.programs / "postgres",
            "-D",
            "data",
            "-F",
            "-h",
            "",
            "-k",
            folder,
            "-p",
            "5432",
        ]
        self.process = subprocess.Popen(start, stderr=subprocess.DEVNULL, **options)

    def wait(self):
        deadline = time.monotonic() + 60
        while subprocess.run([self.programs / "pg_isready", "-q", "-d", self.url]).returncode:
            assert self.process.poll() is None
            assert time.monotonic() < deadline
            time.sleep(0.05)

    def run(self, statement, rows=""):
        command = [self.programs / "psql", "-XAt", "-d", self.url, "-c", statement]
        return subprocess.check_output(command, input=rows, text=True).strip()


@pytest.fixture(scope="module")
def server(orders):
    # pytest's folder is closed to other users, and may be too long for a socket.
    with tempfile.TemporaryDirectory() as folder:
        server = Server(Path(folder))
        try:
            server.wait()
            server.run("CREATE TABLE orders (id int8, shop text, items int8, amount numeric(9, 2))")
            server.run("COPY orders FROM STDIN CSV HEADER", orders.write_csv())
            yield server
        finally:
            server.process.send_signal(signal.SIGINT)
            server.process.wait()


def read(server, query):
    """The rows as ad gives them back, beside a column that it can judge."""
    padded = f"SELECT q.*, random() AS noise FROM ({query}) q, generate_series(1, 30)"
    result = ad_table.detect(server.url, query=padded, detector="mahalanobis")
    return result.frame[:, :-5].unique(maintain_order=True), result


@pytest.mark.parametrize("batch_rows", [None, 500])
def test_a_table_gets_the_verdicts_of_the_same_rows_in_parquet(
    server, orders, tmp_path, batch_rows
):
    orders.cast({"amount": pl.Decimal(38, 2)}).write_parquet(tmp_path / "orders.parquet")
    options = {"detector": "mahalanobis", "batch_rows": batch_rows}
    result = ad_table.detect(server.url, table="orders", **options)
    assert_frame_equal(result.frame, ad_table.detect(tmp_path / "orders.parquet", **options).frame)
    assert result.suspects[0].row == 8


def test_types_keep_their_values(server, tmp_path):
    server.run("CREATE TYPE mood AS ENUM ('sad', 'glad'); CREATE DOMAIN price AS numeric(9, 3)")
    uuid = "00000000-0000-4000-8000-000000000001"
    cells = {
        "1.234::price": Decimal("1.234"),
        "12345678901234567890.123456789": Decimal("12345678901234567890.123456789"),
        "1e40::numeric": str(10**40),
        "'Infinity'::numeric": float("inf"),
        "12.34::money": Decimal("12.34"),
        "timestamptz '2024-03-01 12:00+05:30'": datetime(2024, 3, 1, 6, 30, tzinfo=UTC),
        "timestamp '2024-03-01 12:00'": datetime(2024, 3, 1, 12),
        "date '9999-12-31'": date.max,
        "date 'infinity'": None,
        "timestamptz '-infinity'": None,
        "time '24:00'": datetime.max.time(),
        "timetz '10:00+02'": "10:00:00+02",
        "interval '-13 months 2 days 3 seconds'": timedelta(-365.25 - 30 + 2, 3),
        f"uuid '{uuid}'": uuid,
        """jsonb '{"a": 1}'""": '{"a": 1}',
        "'glad'::mood": "glad",
        "ARRAY['sad'::mood]": "{sad}",
        "inet '10.0.0.1'": "10.0.0.1/32",
        "ROW(1, 'a')": "(1,a)",
        "true": True,
        "ARRAY[1, NULL]": [1, None],
        "ARRAY[1.5]": [1.5],
        "bytea 'a'": b"a",
    }
    each = (f"CASE WHEN n = 1 THEN {cell} END AS c{at}" for at, cell in enumerate(cells))
    frame, result = read(server, f"SELECT {', '.join(each)} FROM generate_series(1, 2) n")
    assert frame.rows() == [tuple(cells.values()), (None,) * len(cells)]
    assert sum("30 dates beyond" in note for note in result.notes) == 2
    for name in ("out.parquet", "out.jsonl"):
        result.write(tmp_path / name)


def test_three_decimals_are_not_taken_for_thousands(server):
    query = "SELECT (1 + n / 1000.0)::numeric(9, 3) AS x FROM generate_series(1, 99) n"
    result = ad_table.detect(server.url, query=query + "; -- all", detector="mahalanobis")
    assert result.numbers([0])["x"] == pytest.approx([1.001])


def test_a_name_is_only_a_name(server):
    server.run(
        """CREATE SCHEMA "Sales"; CREATE VIEW "Sales"."a.b" AS TABLE orders;
        CREATE VIEW "x""; DROP TABLE orders; --" AS TABLE orders;
        CREATE MATERIALIZED VIEW "Sales".kept AS TABLE orders"""
    )
    for name in ('Sales."a.b"', "Sales.kept", 'x"; DROP TABLE orders; --'):
        assert ad_table.detect(server.url, table=name, detector="mahalanobis").counts.rows == 1200
    with pytest.raises(
        ad_table.InputError, match=r'^postgres: relation "orders x" does not exist$'
    ):
        ad_table.detect(server.url, table="orders x")
    with pytest.raises(ad_table.InputError, match=r'give --table or --query; it has .*"orders"'):
        ad_table.detect(server.url)
    with pytest.raises(ad_table.InputError, match="no rows of data"):
        ad_table.detect(server.url, query="SELECT * FROM orders WHERE false")


@pytest.mark.parametrize(
    "query",
    [
        "DELETE FROM orders",
        "DELETE FROM orders RETURNING *",
        "WITH gone AS (DELETE FROM orders RETURNING *) SELECT * FROM gone",
        "SELECT 1; COMMIT; DELETE FROM orders",
        "SELECT 1) AS q; COMMIT; DELETE FROM orders; SELECT * FROM (SELECT 1",
        "SELECT * INTO other FROM orders",
        "SELECT wipe()",
        "SELECT set_config('transaction_read_only', 'off', false), wipe()",
    ],
)
def test_a_query_writes_nothing(server, query):
    server.run(
        "CREATE OR REPLACE FUNCTION wipe() RETURNS int8 "
        "LANGUAGE sql AS 'DELETE FROM orders RETURNING id'"
    )
    with pytest.raises(ad_table.InputError, match=r"read-only|read-write|multiple commands|syntax"):
        ad_table.detect(server.url, query=query)
    assert server.run("SELECT count(*), to_regclass('other') FROM orders") == "1200|"


@pytest.mark.parametrize("loss", ["ended", "killed", "failing row"])
def test_a_connection_lost_midway_gives_no_result(server, tmp_path, loss):
    last = "1 / (n - 300000)" if loss == "failing row" else "0"
    query = f"SELECT n, repeat('x', 200), {last} FROM (SELECT generate_series(1, 900000) n) s"
    batches = []

    def cut(stage, *_):
        if stage == "reading the database" and not batches:
            reader = server.run("SELECT pid FROM pg_stat_activity WHERE query LIKE 'COPY%repeat%'")
            if loss != "failing row":
                os.kill(int(reader), signal.SIGTERM if loss == "ended" else signal.SIGKILL)
            batches.append(stage)

    cause = "division by zero" if loss == "failing row" else "connection"
    with ad_core.progress_to(cut), pytest.raises(ad_table.InputError, match=cause):
        ad_table.detect(server.url, query=query, output=tmp_path / "out.csv")
    assert batches
    assert not list(tmp_path.iterdir())
    server.wait()


@pytest.mark.parametrize("form", ["user info", "parameter", "variable"])
def test_the_password_is_in_nothing_that_a_job_leaves(server, tmp_path, monkeypatch, capfd, form):
    monkeypatch.chdir(tmp_path)
    url = f"postgres://ann@/postgres?host={server.folder}&port=5432"
    if form == "variable":
        monkeypatch.setenv("PGPASSWORD", PASSWORD)
    else:
        url = server.url if form == "user info" else f"{url}&password={ENCODED}"
    files = ["-o", "out.xlsx", "--report", "page.html", "--findings", "found.csv", "--json"]
    source = [url, "--table", "orders"]
    assert main(["detect", *source, *files, "--save", "m.ad", "--detector", "mahalanobis"]) == 0
    assert main(["score", "m.ad", *source]) == 0
    for mistake in (
        ["detect", url, "--table", "none"],
        ["detect", url.replace("ann", "bob"), "--table", "orders"],
        ["detect", url.replace("5432", "5433"), "--table", "orders"],
        ["detect", url, url],
        ["detect", "a.csv", "--table", "orders", url],
        ["detect", *source, "-o", url],
        ["detect", *source, "--config", url],
        ["score", url, "m.ad"],
        ["watch", url, "--time", "id"],
        [url],
    ):
        assert main(mistake) == 2, mistake
    left = ["".join(capfd.readouterr()).encode()]
    assert b'password authentication failed for user "bob"' in left[0]
    for path in tmp_path.iterdir():
        left.append(path.read_bytes())
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                left += map(archive.read, archive.namelist())
    with pytest.raises(ad_table.InputError) as raised:
        ad_table.detect(url.replace("ann", "bob"), table="orders")
    left.append("".join(traceback.format_exception(raised.value)).encode())
    assert not [content for content in left if b"hunter" in content]

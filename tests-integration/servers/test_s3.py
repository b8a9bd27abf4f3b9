"""An S3 server (moto) in this process. Nothing here can reach another host."""

import gzip
import io
import os
import uuid
from pathlib import Path

import boto3
import polars as pl
import pytest
from moto.server import ThreadedMotoServer
from polars.testing import assert_frame_equal

import ad_table
from ad_cli.main import main
from ad_table import InputError
from ad_table._io import cluster as cluster_module
from ad_table._io.objects import ObjectPath

QUICK = {"detector": "mahalanobis"}


@pytest.fixture(scope="module")
def client(host):
    server = ThreadedMotoServer(host, 0, verbose=False)
    server.start()
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(("AWS_", "FSSPEC_"))]:
            patch.delenv(name)
        for name, value in {
            "AWS_ENDPOINT_URL": f"http://{host}:{server.get_host_and_port()[1]}",
            "AWS_ACCESS_KEY_ID": "test",
            "AWS_SECRET_ACCESS_KEY": "test",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
            "no_proxy": "*",
        }.items():
            patch.setenv(name, value)
        yield boto3.client("s3")
    server.stop()


class Bucket:
    """Through boto3, so that nothing is checked by the code that wrote it."""

    def __init__(self, client):
        self.client, self.name = client, uuid.uuid4().hex
        client.create_bucket(Bucket=self.name)

    def __truediv__(self, key):
        return f"s3://{self.name}/{key}"

    def put(self, key, content):
        if isinstance(content, pl.DataFrame):
            frame, file = content, io.BytesIO()
            frame.write_csv(file) if ".csv" in key else frame.write_parquet(
                file, row_group_size=170
            )
            content = gzip.compress(file.getvalue()) if key.endswith(".gz") else file.getvalue()
        self.client.put_object(Bucket=self.name, Key=key, Body=content)
        return self / key

    def content(self, prefix=""):
        found = self.client.list_objects_v2(Bucket=self.name, Prefix=prefix).get("Contents", [])
        each = (entry["Key"] for entry in found)
        return {k: self.client.get_object(Bucket=self.name, Key=k)["Body"].read() for k in each}

    def rows(self, prefix):
        read = pl.read_csv if ".csv" in prefix else pl.read_parquet
        return pl.concat(read(part) for part in self.content(prefix).values() if part)


@pytest.fixture
def bucket(client, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Bucket(client)


def test_every_output_is_what_it_would_be_on_disk(bucket, orders):
    series = orders.drop("shop").write_csv().encode()
    Path("in.csv").write_bytes(series)
    bucket.put("a b/in.csv", series)
    names = {
        "-o": "out.parquet",
        "--findings": "found.csv",
        "--report": "page.html",
        "--save": "m.ad",
    }
    for place in ("", bucket / "a b/", bucket / "a b/"):  # the second run replaces the first's
        files = [word for option, name in names.items() for word in (option, place + name)]
        assert main(["detect", f"{place}in.csv", "--detector", "mahalanobis", *files]) == 0
        assert main(["score", f"{place}m.ad", f"{place}in.csv", "-o", f"{place}later.jsonl"]) == 0
        timed = ["--time", "id", "--detector", "forecast", "--events", f"{place}events.csv"]
        assert main(["detect", f"{place}in.csv", *timed]) == 0
    assert bucket.content() == {f"a b/{path}": path.read_bytes() for path in Path().iterdir()}


@pytest.mark.parametrize("source", ["in", "in/", "in/*/part-*", "in/**/*.parquet"])
def test_a_folder_is_read_as_on_disk(bucket, orders, source):
    for number, part in zip((2, 10, 11), orders.iter_slices(400), strict=True):
        bucket.put(f"in/day={number}/part-0.parquet", part)
    for key in ("in/", "in/_SUCCESS", "in/_temporary/x/part-0.parquet", "inner.csv"):
        bucket.put(key, b"")
    frame = ad_table.detect(bucket / source, **QUICK).frame
    assert_frame_equal(frame[:, :4], orders)
    assert frame["day"].unique(maintain_order=True).to_list() == ["2", "10", "11"]


def test_a_folder_of_parts_replaces_a_longer_one(bucket, orders):
    for rows in (300, 600):
        result = ad_table.detect(orders, output=bucket / "out/", batch_rows=rows, **QUICK)
    assert [*bucket.content()] == ["out/_SUCCESS", *(f"out/scored-00000{n}.parquet" for n in "01")]
    assert_frame_equal(bucket.rows("out/"), result.frame)


@pytest.mark.parametrize(
    ("source", "option", "key", "message"),
    [
        ("in/a.csv", "output", "in/a.csv", "is the input file"),
        ("in/a.csv", "save", "in/a.csv", "is the input file"),
        ("in/", "output", "in/scored.csv", "inside the input"),
        ("in/a.csv", "output", "in/", "holds other things"),
        ("in/a.csv", "output", "", "holds other things"),
        ("in/a.csv", "output", "b.parquet", "is not a scored table"),
        ("in/a.csv", "findings", "b.parquet", "is not a table of findings"),
        ("in/a.csv", "save", "b.parquet", "is not a model"),
        ("in/a.csv", "report", "c.html", "is not a report"),
    ],
)
def test_the_users_objects_are_not_replaced(bucket, orders, source, option, key, message):
    for name, content in {"in/a.csv": orders, "b.parquet": orders, "c.html": b"<p>"}.items():
        bucket.put(name, content)
    before = bucket.content()
    with pytest.raises(InputError, match=message):
        ad_table.detect((bucket / source).replace("s3:", "s3a:"), **{option: bucket / key})
    assert bucket.content() == before


@pytest.mark.parametrize(
    ("step", "failing", "earlier"),
    [("upload", 1, True), ("upload", 3, True), ("copy_to", 1, False), ("copy_to", 3, True)],
)
def test_a_failure_leaves_the_outputs_as_they_were(
    bucket, orders, monkeypatch, step, failing, earlier
):
    files = {"output": bucket / "out/", "save": bucket / "m.ad", "findings": "found.csv"}
    if earlier:
        ad_table.detect(orders[:400], batch_rows=200, **files, **QUICK)
    before, local = bucket.content(), {path: path.read_bytes() for path in Path().iterdir()}
    real, calls = getattr(ObjectPath, step), iter(range(100))

    def fail_once(*arguments):
        if next(calls) == failing:
            raise OSError("the store went away")
        real(*arguments)

    monkeypatch.setattr(ObjectPath, step, fail_once)
    with pytest.raises(InputError, match=r"cannot write .*went away"):
        ad_table.detect(orders, batch_rows=400, **files, **QUICK)
    assert bucket.content() == before
    assert {path: path.read_bytes() for path in Path().iterdir()} == local


def test_mistakes_are_named(bucket, orders):
    bucket.put("lake/part-0.parquet", orders)
    bucket.put("lake/_delta_log/0.json", b"{}")
    for source, options, message in (
        (bucket / "none.csv", {}, r"none\.csv: there is no such bucket or object"),
        (bucket / "none/*.csv", {}, "matches no file"),
        (bucket.put("cut.parquet", b"PAR1"), {}, "damaged"),
        (bucket / "lake", {}, "Delta Lake table .* may hold deleted rows"),
        ([bucket / "a.csv", "b.csv"], {}, "all in one bucket"),
        ("none.csv", {"output": "s3://none/out.csv"}, "cannot write s3://none/out.csv"),
    ):
        with pytest.raises(InputError, match=message):
            ad_table.detect(source, **options)
    with pytest.raises(InputError, match="--state takes a local file"):
        ad_table.Monitor("id", state=bucket / "state.ad")


@pytest.fixture(scope="module")
def cluster(client, new_cluster):
    cluster = new_cluster()
    try:
        cluster.have_two_workers()
        yield cluster
    finally:
        cluster.close()


@pytest.mark.parametrize(
    ("source", "out"),
    [
        ("in.parquet", "out/"),
        ("in.csv", "out.csv"),
        ("in.parquet.gz", "out.parquet"),
        ("in/", "out.csv/"),
    ],
)
def test_workers_need_no_shared_folder(cluster, bucket, orders, monkeypatch, source, out):
    if source == "in/":
        bucket.put("in/1.csv", orders[:700])
        bucket.put("in/2.csv.gz", orders[700:])
    else:
        bucket.put(source, orders)
    ad_table.detect(orders, save=bucket / "m.ad", **QUICK)
    sent, pack = [], cluster_module._packed
    monkeypatch.setattr(cluster_module, "_packed", lambda *a: sent.append(pack(*a)) or sent[-1])
    before = cluster.tasks_run()
    options = {"output": bucket / out, "scheduler": cluster.address, "batch_rows": 250}
    ad_table.score(bucket / "m.ad", bucket / source, **options)
    assert_frame_equal(bucket.rows(out), ad_table.score(bucket / "m.ad", orders).frame)
    assert (cluster.tasks_run() > before).any()
    assert not [task for task in sent if b"pathlib" in task[0]]
    assert not [key for key in bucket.content() if ".ad-" in key]

"""Which rows are written, where, and what a failure leaves."""

import gzip
import os
import resource
import signal
import subprocess
import sys
from contextlib import contextmanager

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import ad_core
from ad_table import InputError, detect


@pytest.fixture(params=[None, 700], ids=["whole", "batched"])
def result(request, payments):
    return detect(payments, batch_rows=request.param, ignore="fraud")


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@contextmanager
def no_room_beyond(size):
    """The kernel then refuses a write, as it does on a full disk."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)


@pytest.mark.parametrize("name", ["out.csv", "out.tsv.gz", "out.parquet", "out.xlsx"])
def test_batches_write_the_file_that_memory_does(payments, tmp_path, name):
    def written(**options):
        detect(payments[:900], output=tmp_path / name, detector="hbos", **options)
        if name.endswith("parquet"):
            return pl.read_parquet(tmp_path / name).rows()
        if name.endswith("xlsx"):
            return detect(tmp_path / name).frame.rows()
        content = (tmp_path / name).read_bytes()
        return gzip.decompress(content) if name.endswith("gz") else content

    assert written(batch_rows=250) == written()


def test_only_the_top_or_the_flagged_rows(result, tmp_path):
    out, everything = tmp_path / "out.parquet", result.frame
    result.write(out, flagged_only=True)
    assert_frame_equal(pl.read_parquet(out), everything.filter("is_anomaly"))
    result.write(out, top=400)
    top = pl.read_parquet(out)
    assert_frame_equal(
        top.drop("reason"), everything.filter(pl.col("anomaly_rank") <= 400).drop("reason")
    )
    assert top["reason"].null_count() == 0
    result.write(out, top=3, flagged_only=True)
    assert sorted(pl.read_parquet(out)["anomaly_rank"]) == [1, 2, 3]


@pytest.mark.parametrize("batch_rows", [None, 30])
@pytest.mark.parametrize("ending", ["csv", "parquet"])
def test_with_nothing_flagged_the_columns_are_still_written(tmp_path, batch_rows, ending):
    out = tmp_path / f"out.{ending}"
    detect(
        pl.DataFrame({"a": [1.5, 2.5] * 50}), output=out, flagged_only=True, batch_rows=batch_rows
    )
    assert getattr(pl, f"read_{ending}")(out).shape == (0, 5)


@pytest.mark.parametrize("option", [{"top": 5}, {"flagged_only": True}])
def test_choosing_rows_needs_an_output(payments, option):
    with pytest.raises(InputError, match="say where with -o"):
        detect(payments, **option)


def test_a_folder_of_parts_replaces_an_earlier_one(result, payments, tmp_path):
    detect(payments, output=f"{tmp_path}/out/", batch_rows=200, detector="pca")
    result.write(tmp_path / "out")
    assert_frame_equal(pl.read_parquet(tmp_path / "out" / "*"), result.frame)
    result.write(f"{tmp_path}/out.csv/")
    assert pl.read_csv(tmp_path / "out.csv" / "*.csv", infer_schema=False)["id"].equals(
        payments["id"]
    )
    assert sorted(path.name for path in tmp_path.iterdir()) == ["out", "out.csv"]


def test_no_folder_of_other_files_is_replaced(payments, in_parts, tmp_path):
    folder = in_parts(payments)
    detect(folder, output=f"{tmp_path}/out/")
    before = contents(tmp_path)
    for source, output, cause in [
        (payments, folder, 'holds other things, such as "part-0.parquet"'),
        (folder, folder / "part-1.parquet", "is the input file"),
        (folder / "*.parquet", folder / "part-1.parquet", "is the input file"),
        (folder, folder / "new.parquet", "is inside the input"),
        (tmp_path / "out", tmp_path / "out", "holds the input"),
    ]:
        with pytest.raises(InputError, match=cause):
            detect(source, output=output)
    with pytest.raises(InputError, match="two purposes"):
        detect(folder, output=tmp_path / "out", save=tmp_path / "out" / "model.ad")
    assert contents(tmp_path) == before


@pytest.mark.parametrize("name", ["out.csv", "out.csv.gz", "out.parquet", "out/"])
def test_a_full_disk_is_named_and_earlier_output_stays(result, tmp_path, name):
    result.write(f"{tmp_path}/{name}", top=3)
    before = contents(tmp_path)
    with no_room_beyond(10_000), pytest.raises(InputError, match=r"cannot write .*out.*too large"):
        result.write(f"{tmp_path}/{name}")
    assert contents(tmp_path) == before


def test_a_full_temporary_folder_is_named(payments):
    detect(payments)  # so that nothing remains to be compiled and cached
    with no_room_beyond(10_000), pytest.raises(InputError, match=r"temporary file /.*set TMPDIR"):
        detect(payments, batch_rows=700)


@pytest.mark.parametrize("name", ["out.csv", "out.parquet", "out/"])
def test_an_interrupt_between_batches_leaves_nothing(payments, tmp_path, name):
    def interrupt(stage, done, total):
        if stage == "writing" and done == 3:
            raise KeyboardInterrupt

    with ad_core.progress_to(interrupt), pytest.raises(KeyboardInterrupt):
        detect(payments, batch_rows=300, output=f"{tmp_path}/{name}")
    assert not contents(tmp_path)


@pytest.mark.parametrize("name", ["out.csv", "out/"])
def test_no_output_is_replaced_unless_all_are(payments, tmp_path, name):
    options = {"output": f"{tmp_path}/{name}", "save": tmp_path / "model.ad"}
    detect(payments[:50], top=2, **options)
    before = contents(tmp_path)
    with no_room_beyond(10_000), pytest.raises(InputError, match=r"cannot write .*model\.ad"):
        detect(payments, top=3, **options)
    assert contents(tmp_path) == before


def test_a_result_that_outlives_the_program_leaves_no_folder_and_no_warning(tmp_path):
    code = "from ad_table._io.scratch import Scratch; held = Scratch(); held.new_path()"
    environment = {**os.environ, "TMPDIR": str(tmp_path)}
    run = subprocess.run(
        [sys.executable, "-Werror", "-c", code], env=environment, capture_output=True
    )
    assert (run.returncode, run.stderr, list(tmp_path.iterdir())) == (0, b"", [])

"""Dask frames, without a cluster. tests-integration has the tests with one."""

import dask.dataframe as dd
import numpy as np
import polars as pl
import pytest
from pandas.testing import assert_frame_equal

import ad_table
from ad_table import InputError, detect
from ad_table._io.cutting import Piece
from ad_table._io.dataset import on_batch


def test_a_dask_frame_gets_a_dask_frame_of_the_same_scores(payments, assert_same, tmp_path):
    theirs = payments.to_pandas().set_axis(np.arange(3000) * 2)
    frame = dd.from_pandas(theirs, npartitions=5)
    # Dask's own copy, since it turns the text that older pyarrow gives as objects into strings.
    whole = detect(frame.compute(), by="shop", save=tmp_path / "m")
    assert_same(detect(frame, by="shop"), whole)
    scored = ad_table.load(tmp_path / "m").score(frame).frame
    assert isinstance(scored, dd.DataFrame)
    assert scored.divisions == frame.divisions
    assert_frame_equal(scored.compute(), whole.frame, check_dtype=False)
    assert scored["reason"].dropna().str.len().min().compute() > 10


def test_empty_partitions_are_passed_over(payments):
    frame = dd.from_pandas(payments.to_pandas(), npartitions=6)
    frame = frame[(frame["id"] >= "p00700") & (frame["id"] < "p02400")]
    scored = detect(frame).frame
    assert scored.loc[700:2399].compute()["id"].tolist() == payments["id"][700:2400].to_list()
    with pytest.raises(InputError, match="no rows"):
        detect(frame[frame["id"] == ""])


def test_a_series_may_be_spread_over_the_partitions(sensors, assert_same):
    options = {"time": "at", "by": "machine"}
    frame = dd.from_pandas(sensors.to_pandas(), npartitions=4)
    assert_same(detect(frame, **options), detect(sensors, **options))


def test_each_partition_is_computed_once(payments):
    theirs, orders, reads = payments.to_pandas(), np.random.default_rng(0), []

    def read(start):
        reads.append(start)
        return theirs[start : start + 500].sample(frac=1, random_state=orders)

    frame = dd.from_map(read, range(0, 3000, 500), meta=theirs[:0])
    scored = detect(frame.assign(items=frame["items"] - frame["items"].mean())).frame.compute()
    assert len(reads) <= 12  # once for the mean, once for the rows
    is_whole = scored["amount"].notna() & (scored["amount"] != "pending")
    assert scored[is_whole].nsmallest(3, "anomaly_rank")["fraud"].all()


def test_a_partition_that_comes_again_in_another_order_is_refused(payments):
    rows = payments.to_pandas()
    piece = Piece("partition 0 of the frame").counted(rows)
    batch = piece.like, 0, [piece]
    assert on_batch(lambda table: table.frame.height, batch, rows) == 3000
    with pytest.raises(InputError, match=r"partition 0 of the frame has changed.*persist"):
        on_batch(print, batch, rows[::-1])


@pytest.mark.parametrize("kind", ["parquet", "csv"])
def test_a_saved_index_is_not_judged(payments, tmp_path, kind):
    parts = [part.to_pandas() for part in payments.drop("id").iter_slices(500)]
    frame = dd.from_map(lambda part: part, parts, meta=parts[0][:0])
    getattr(frame, f"to_{kind}")(tmp_path / "in" / ("*.csv" if kind == "csv" else ""))
    assert [use.why for use in detect(tmp_path / "in").columns if not use.used] == ["a row counter"]


def test_parts_as_pandas_writes_them(payments, tmp_path):
    rows = payments.to_pandas().assign(month=lambda f: f["day"].dt.to_period("M"), note=np.nan)
    rows[:1000].to_parquet(tmp_path / "1.parquet")
    rows[1000:].sample(frac=1, random_state=0).assign(note="x").to_parquet(tmp_path / "2.parquet")
    result = detect(tmp_path)
    assert result.frame["note"].to_list() == [None] * 1000 + ["x"] * 2000
    assert {"month", "__index_level_0__"} <= {use.name for use in result.columns if not use.used}


@pytest.mark.parametrize("scan", [dd.read_parquet, pl.scan_parquet])
def test_a_lazy_frames_own_files_are_never_replaced(payments, tmp_path, scan):
    folder = tmp_path / "scored"
    folder.mkdir()
    payments.write_parquet(file := folder / "scored-000000.parquet")
    before, frame = file.read_bytes(), scan(folder)
    for option in ({"output": file, "top": 5}, {"output": folder, "top": 5}, {"save": file}):
        with pytest.raises(InputError, match="might be read from it"):
            detect(frame, **option)
    result = detect(frame, output=tmp_path / "new.csv", save=tmp_path / "m.ad")
    result.save(tmp_path / "m.ad")  # no frame is read from a model
    for write in (result.write, result.save):
        with pytest.raises(InputError, match="might be read from it"):
            write(file)
    assert file.read_bytes() == before

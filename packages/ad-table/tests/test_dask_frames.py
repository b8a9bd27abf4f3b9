"""Dask frames, without a cluster. tests-integration has the tests with one."""

import dask
import dask.dataframe as dd
import numpy as np
import pytest
from pandas.testing import assert_frame_equal

import ad_table
from ad_table import InputError, detect


def test_a_dask_frame_gets_a_dask_frame_of_the_same_scores(payments, assert_same, tmp_path):
    theirs = payments.to_pandas().set_axis(np.arange(3000) * 2)
    whole = detect(theirs, by="shop", save=tmp_path / "m")
    frame = dd.from_pandas(theirs, npartitions=5)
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


def test_rows_that_come_in_another_order_each_time_are_refused(payments):
    theirs, orders = payments.to_pandas(), np.random.default_rng(0)
    shuffled = dask.delayed(lambda: theirs.sample(frac=1, random_state=orders))()
    with pytest.raises(InputError, match=r"partition 0 of the frame has changed.*persist"):
        detect(dd.from_delayed([shuffled], meta=theirs[:0]))

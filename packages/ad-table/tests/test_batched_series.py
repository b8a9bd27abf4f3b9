"""Series in batches: sorted across the input, and split by group or by time."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import ad_core
from ad_table import InputError, detect, score
from ad_table._series import fitted


@pytest.fixture
def short_stretches(monkeypatch):
    def shorten(rows=600):
        monkeypatch.setattr(fitted, "_FEWEST_STRETCH_ROWS", rows)
        monkeypatch.setattr(fitted, "_MOST_STRETCH_ROWS", rows)

    return shorten


def waves(n, spikes=()):
    steps = np.arange(n)
    value = np.sin(steps * np.pi / 12) + np.random.default_rng(0).normal(0, 0.1, n)
    value[list(spikes)] += 3
    return pl.DataFrame({"step": steps, "value": value})


@pytest.mark.parametrize("options", [{}, {"train_rows": 500}, {"contamination": 0.02}])
def test_series_that_fit_in_a_task_get_what_they_would_in_memory(
    sensors, assert_same, tmp_path, options
):
    options = {"time": "at", "by": "machine", **options}
    whole = detect(sensors, save=tmp_path / "whole", **options)
    batched = detect(sensors, batch_rows=450, save=tmp_path / "batched", **options)
    assert_same(batched, whole)
    assert whole.events
    assert sorted(batched.notes) == sorted(whole.notes)
    assert (tmp_path / "batched").read_bytes() == (tmp_path / "whole").read_bytes()
    rows = np.array([suspect.row - 1 for suspect in whole.top(700)])
    assert_allclose(batched.parts(rows)["a"], whole.parts(rows)["a"])


def test_one_model_gives_the_same_scores_in_stretches(
    sensors, assert_same, short_stretches, tmp_path
):
    early = sensors.filter(pl.col("at").dt.ordinal_day() <= 20, pl.col("machine") != "short")
    detect(early, time="at", by="machine", save=tmp_path / "m")
    later = sensors.filter(pl.col("at").dt.ordinal_day() > 20)
    uncut = score(tmp_path / "m", later)
    short_stretches(500)
    batched = score(tmp_path / "m", later, batch_rows=333)
    assert_same(batched, score(tmp_path / "m", later))
    assert_same(batched, uncut)
    assert sorted(batched.notes) == sorted(uncut.notes)


def test_the_declared_overlap_is_enough_and_events_cross_the_cuts(
    assert_same, short_stretches, monkeypatch, tmp_path
):
    frame = waves(9000, spikes=range(2997, 3003))
    detect(frame[:2000], time="step", save=tmp_path / "m")
    uncut = score(tmp_path / "m", frame)
    short_stretches(3000)
    monkeypatch.setattr(fitted, "REACH", 0)
    batched = score(tmp_path / "m", frame, batch_rows=1700)
    assert_same(batched, uncut)
    assert batched.events[0].first < 3000 < batched.events[0].last


def test_a_long_series_is_fitted_on_blocks_from_all_of_it(short_stretches, tmp_path):
    short_stretches(8000)
    frame = waves(40_000, spikes=[500, 39_500])
    result = detect(frame, time="step", batch_rows=9000, save=tmp_path / "m")
    assert result.sampled == 8000
    assert {event.peak for event in result.events[:2]} == {500, 39_500}
    assert result.flags.mean() < 0.01
    assert_allclose(score(tmp_path / "m", frame).scores, result.scores, rtol=1e-9)

    outline = result.series
    assert len(outline.places) < 5000
    assert outline.channels["value"].max() == frame["value"].max()
    assert outline.scores.max() == result.scores.max()


class NeedsItAll(ad_core.SeriesDetector):
    def _fit(self, X):
        self.length_ = len(X)

    def _score(self, X):
        return np.abs(X[:, 0] - X[:, 0].mean()) + len(X)


def test_a_detector_that_needs_the_whole_series_gets_it(short_stretches, monkeypatch):
    short_stretches()
    monkeypatch.setattr(ad_core, "create", lambda name: NeedsItAll())
    result = detect(waves(5000), time="step", batch_rows=700)
    assert result.detector.length_ == 5000
    assert result.scores.min() >= 5000
    assert result.sampled is None


def test_rows_without_a_time_column_keep_their_order(assert_same):
    frame = waves(1500, spikes=[900]).drop("step")
    options = {"detector": "forecast"}
    assert_same(detect(frame, batch_rows=400, **options), detect(frame, **options))


def test_series_that_are_all_too_short_are_refused():
    frame = waves(60).with_columns(machine=pl.col("step") // 3)
    with pytest.raises(InputError, match="every --by group is too short"):
        detect(frame, time="step", by="machine", batch_rows=25)


def test_a_new_series_is_one_however_it_is_spelt(assert_same, tmp_path):
    detect(waves(300).with_columns(unit=pl.lit("fan")), time="step", by="unit", save=tmp_path / "m")
    later = waves(900).with_columns(unit=pl.Series(["Pump"] * 450 + ["pump"] * 450))
    assert_same(score(tmp_path / "m", later, batch_rows=450), score(tmp_path / "m", later))


@pytest.mark.parametrize("batch_rows", [None, 1000])
@pytest.mark.parametrize(("given", "used"), [({}, "clean"), ({"training": "mixed"}, "mixed")])
def test_train_rows_are_clean_unless_the_user_says_otherwise(sensors, batch_rows, given, used):
    one = sensors.filter(machine="short").drop("machine")
    result = detect(one, time="at", train_rows=300, set=given, batch_rows=batch_rows)
    assert result.detector.training == used

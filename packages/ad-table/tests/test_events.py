"""Events of a series: their kinds and words, outages, the calendar, and the events file."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest

from ad_table import InputError, detect, score

N = 24 * 50
START = datetime(2024, 3, 4)


def hourly(n=N, seed=0, **columns):
    wave = 50 + 10 * np.sin(np.arange(n) * np.pi / 12) + np.random.default_rng(seed).normal(size=n)
    times = pl.datetime_range(START, START + timedelta(hours=n - 1), "1h", eager=True)
    return pl.DataFrame({"at": times, "load": wave.round(2)}).with_columns(**columns)


def changed(frame, first, last, value, column="load"):
    inside = pl.int_range(pl.len()).is_between(first, last)
    return frame.with_columns(pl.when(inside).then(value).otherwise(column).alias(column))


def hour(number):
    return str(START + timedelta(hours=number))


def outages(result):
    return [(e.group, e.start, e.end, e.channels) for e in result.events if e.kind == "no data"]


@pytest.mark.parametrize("batch_rows", [None, 500])
def test_each_kind_is_written_with_its_bounds_and_band(tmp_path, batch_rows):
    frame = changed(hourly(), 100, 100, pl.col("load") + 20)
    frame = changed(frame, 300, 301, pl.col("load") - 20)
    frame = changed(frame, 500, 599, pl.col("load") + 12)
    frame = changed(frame, 800, 839, frame["load"][800])
    frame = changed(frame, 1000, 1011, None)
    result = detect(frame, time="at", events=tmp_path / "events.csv", batch_rows=batch_rows)
    lines = pl.read_csv(tmp_path / "events.csv").sort("start")
    assert lines.select("kind", "start", "end").rows() == [
        ("spike", hour(100), hour(100)),
        ("dip", hour(300), hour(301)),
        ("shift", hour(500), hour(599)),
        ("stuck", hour(800), hour(839)),
        ("no data", hour(1000), hour(1011)),
    ]
    spike, _, shift, stuck, gap = lines.rows(named=True)
    assert spike["value"] == frame["load"][100]
    assert spike["expected"] == pytest.approx(50 + 10 * np.sin(100 * np.pi / 12), abs=1.5)
    assert spike["low"] < spike["expected"] < spike["high"] < spike["value"]
    assert shift["after"] - shift["before"] == pytest.approx(12, abs=1.5)
    assert "for 40 readings" in stuck["reason"]
    assert gap["reason"] == "load has no data for 12 readings"
    reasons = result.verdicts["reason"].gather(np.flatnonzero(result.flags))
    assert reasons.str.contains(r"^load .*\d.*(expected|from about) \d").all()
    assert set(result.problems["kind"]) == {"spike", "dip", "shift", "stuck"}


def test_a_very_long_shift_and_its_recovery_are_one_event():
    frame = changed(hourly(9000), 2000, 4499, pl.col("load") + 15)
    [event] = detect(frame, time="at").events
    assert (event.kind, event.first) == ("shift", 2000)
    assert abs(event.last - 4499) <= 1
    assert not event.stays


@pytest.mark.parametrize(("up_to", "down_to"), [(2059, 6059), (8999, 6059), (2059, 8999)])
def test_a_shift_the_other_way_is_no_recovery_unless_both_stay(up_to, down_to):
    frame = changed(hourly(9000), 2000, up_to, pl.col("load") + 15)
    frame = changed(frame, 6000, down_to, pl.col("load") - 15)
    up, down = sorted(detect(frame, time="at").events, key=lambda event: event.first)
    assert (up.first, up.stays) == (2000, up_to == 8999)
    assert (down.first, down.stays) == (6000, down_to == 8999)


def test_another_detectors_events_say_what_was_expected(tmp_path):
    detect(hourly(), time="at", detector="forecast", save=tmp_path / "m")
    later = changed(hourly(N + 30), N + 6, N + 6, 99.0)[N:]
    event = score(tmp_path / "m", later).events[0]
    assert (event.kind, event.value, round(event.expected / 10)) == ("spike", 99, 6)


def test_a_high_row_without_a_flag_is_said_to_be_within_its_range():
    lines = detect(hourly(), time="at").frame.drop_nulls("reason")
    assert len(lines)
    assert not lines["is_anomaly"].any()
    assert lines["reason"].str.contains(r"^load [\d.]+ is within its usual range, ").all()


def test_rows_far_apart_are_explained_as_in_the_whole_series():
    frame = hourly(40_000, other=pl.col("load").reverse())
    frame = changed(changed(frame, 900, 900, 99), 39_000, 39_000, 99, "other")
    events = sorted(detect(frame, time="at").events, key=lambda event: event.first)
    assert [(e.first, e.channels) for e in events] == [(900, ("load",)), (39_000, ("other",))]


def test_a_counter_is_spoken_of_by_its_increase():
    added = np.random.default_rng(0).poisson(400, N)
    added[900] = 4000
    total = np.r_[added[:500].cumsum(), added[500:].cumsum()]
    [event] = detect(hourly(load=pl.Series(total)), time="at").events
    assert (event.first, event.value) == (900, 4000)
    assert event.reason.startswith("load's increase 4,000 is above")


def test_missing_rows_and_a_channel_that_stops():
    frame = changed(hourly(other=hourly(seed=1)["load"]), N - 20, N, None, "other")
    frame = frame.filter(~pl.int_range(pl.len()).is_between(200, 271))
    assert sorted(outages(detect(frame, time="at"))) == [
        (None, hour(200), hour(271), ("load", "other")),
        (None, hour(N - 20), hour(N - 1), ("other",)),
    ]


@pytest.mark.parametrize(
    "is_kept",
    [
        pl.col("at").dt.weekday() <= 5,
        pl.col("at").dt.hour().is_between(8, 17),
        pl.Series(np.random.default_rng(0).random(N) > 0.3),
    ],
    ids=["weekends", "nights", "dropouts"],
)
def test_gaps_that_recur_are_no_outage(is_kept):
    assert not detect(hourly().filter(is_kept), time="at").events


def test_the_hour_that_summer_time_skips_is_no_outage():
    ends = datetime(2024, 3, 28), datetime(2024, 4, 3)
    times = pl.datetime_range(*ends, "10m", time_zone="Europe/Berlin", eager=True)
    frame = hourly(len(times)).with_columns(at=times.dt.replace_time_zone(None))
    assert not outages(detect(frame, time="at"))


def test_series_that_fall_silent(tmp_path):
    hosts = pl.concat(hourly(seed=at, host=pl.lit(name)) for at, name in enumerate("abcd"))
    is_early, host = pl.col("at") < START + timedelta(hours=1000), pl.col("host")
    stopped = detect(hosts.filter(is_early | (host != "b")), time="at", by="host")
    assert outages(stopped) == [("b", hour(1000), hour(N - 1), ("load",))]
    detect(hosts.filter(is_early), time="at", by="host", save=tmp_path / "m")
    later = score(tmp_path / "m", hosts.filter(~is_early & (host != "c")))
    assert outages(later) == [("c", hour(1000), hour(N - 1), ("load",))]
    alone = score(tmp_path / "m", hosts.filter(~is_early & (host == "a")))
    assert not alone.events
    assert alone.notes == ['in the model, but without a row here: "b", "c", "d"']


def test_runs_that_follow_each_other_or_a_wrong_year_silence_nobody():
    runs = hourly(run=pl.int_range(pl.len()) // 300)
    assert not outages(detect(runs, time="at", by="run"))
    hosts = pl.concat(hourly(300, host=pl.lit(name)) for name in "abc")
    hosts = changed(hosts, 0, 0, datetime(2042, 1, 1), "at")
    assert [group for group, *_ in outages(detect(hosts, time="at", by="host"))] == ["a"]


@pytest.mark.parametrize("batch_rows", [None, 500])
def test_office_hours_keep_to_the_wall_clock(tmp_path, batch_rows):
    times = pl.datetime_range(START, datetime(2024, 4, 20), "30m", time_zone="CET", eager=True)
    busy = times.dt.hour().is_between(8, 17).to_numpy()
    load = np.random.default_rng(0).normal(100 + 400 * busy, 15)
    frame = pl.DataFrame({"at": times.dt.to_string("%F %T%:z"), "load": load})
    frame = frame.filter(~pl.int_range(pl.len()).is_between(2000, 2009))
    detect(frame[:1100], time="at", save=tmp_path / "m")
    result = score(tmp_path / "m", frame[1100:], batch_rows=batch_rows)
    assert [(e.kind, e.start) for e in result.events] == [("no data", str(times[2000]))]


@pytest.mark.parametrize(
    "times",
    [
        [f"{2020 + week // 52}-W{week % 52 + 1:02}" for week in range(52, 156)],
        [f"{2022 + quarter // 4}-Q{quarter % 4 + 1}" for quarter in range(9)],
        [f"Q{quarter % 4 + 1} {2022 + quarter // 4}" for quarter in range(7)],
    ],
    ids=lambda times: times[0],
)
def test_weeks_and_quarters(times):
    load = np.random.default_rng(0).normal(100, 5, len(times))
    load[5] = 900
    [event] = detect(pl.DataFrame({"at": times, "load": load}).reverse(), time="at").events
    assert (event.start, event.first) == (times[5], 5)


def test_an_events_file_needs_a_series_and_a_name_of_its_own(tmp_path):
    path = tmp_path / "events.csv"
    with pytest.raises(InputError, match="--time"):
        detect(hourly(), events=path)
    with pytest.raises(InputError, match="two purposes"):
        detect(hourly(), time="at", events=path, output=path)
    for _ in range(2):  # it replaces its own file, even one without an event
        detect(hourly(), time="at", events=path)
    assert pl.read_csv(path).is_empty()


@pytest.mark.parametrize("by", [None, "host"])
def test_a_saved_share_is_not_spent_on_the_rows_around_a_fault(tmp_path, by):
    frame = changed(hourly(340, host=pl.lit("a")), 290, 291, 200)
    options = {"time": "at", "by": by, "contamination": 0.02}
    fitted = detect(frame[:240], **options, save=tmp_path / "m")
    assert (score(tmp_path / "m", frame[:240]).flags == fitted.flags).all()
    flags = score(tmp_path / "m", frame[240:]).flags
    assert flags[50]
    assert flags.sum() <= 4


@pytest.mark.parametrize("start", [800, 830, 1100], ids=["follows on", "short gap", "long gap"])
def test_a_later_file_at_another_level_is_one_shift(tmp_path, start):
    frame = hourly()
    detect(frame[:800], time="at", save=tmp_path / "m")
    later = frame[start : start + 100]
    assert not score(tmp_path / "m", later).events
    [event] = score(tmp_path / "m", later.with_columns(pl.col("load") + 30)).events
    assert (event.kind, event.start) == ("shift", hour(start))
    assert event.before == pytest.approx(50, abs=3)


def test_uneven_times_follow_the_calendar_and_name_their_outages():
    random = np.random.default_rng(0)
    seconds = np.cumsum(1 + random.exponential(300, 4000).astype(int))
    seconds[3000:] += 200_000
    load = 50 + 10 * np.sin(seconds * np.pi / 43_200) + random.normal(size=4000)
    times = [START + timedelta(seconds=own) for own in seconds.tolist()]
    [event] = detect(pl.DataFrame({"at": times, "load": load}), time="at").events
    assert (event.kind, event.start, event.end) == ("no data", str(times[2999]), str(times[3000]))

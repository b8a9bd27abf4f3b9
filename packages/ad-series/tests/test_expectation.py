"""Expected values, the calendar, and flags that keep to a fault's own bounds."""

import re

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.signal import lfilter

import ad_core
from ad_series import AutoSeries, _base
from ad_series._clock import Clock
from ad_series._discords import _LAGS, _distances
from ad_series._medians import cycle_medians, levels_of
from ad_series._profile import _Trial
from ad_series._tolerance import _longer_side

HOUR, DAY = np.timedelta64(1, "h"), np.timedelta64(1, "D")
MONDAY = np.datetime64("2023-01-02T00:00")


@pytest.fixture(params=[0, 1])
def random(request):
    return np.random.RandomState(request.param)


def wave(random, n=2400):
    return 50 + 10 * np.sin(np.arange(n) * np.pi / 12) + random.randn(n)


def events(values, step=None):
    times = None if step is None else MONDAY + step * np.arange(len(values))
    found = AutoSeries().fit(values, times=times).events(values, times)
    return [(event.kind, event.first, event.last) for event in found]


@pytest.mark.parametrize("step", [None, HOUR])
def test_faults_neither_hide_each_other_nor_smear(random, step):
    values = wave(random)
    values[[0, 400, -1]] += 15
    values[420] = -1e7
    values[700:730] -= 12
    values[1200:1500] = values[1200]
    values[1900:1903] -= 20
    assert events(values, step) == [
        ("spike", 0, 0),
        ("spike", 400, 400),
        ("dip", 420, 420),
        ("shift", 700, 729),
        ("stuck", 1200, 1499),
        ("dip", 1900, 1902),
        ("spike", 2399, 2399),
    ]


def quarter_hours(random, days, growth=0, weekend=0):
    steps = np.arange(96 * days)
    course = growth * steps / len(steps) + weekend * (steps // 96 % 7 >= 5)
    return 200 + 40 * np.sin(steps * np.pi / 48) + course + random.randn(len(steps))


QUARTER = np.timedelta64(15, "m")


def test_a_lasting_shift_does_not_cost_the_calendar(random):
    values = quarter_hours(random, 60, growth=100)
    values[2634:2636] -= 20
    values[3924:] -= 25
    assert events(values, QUARTER) == [("dip", 2634, 2635), ("shift", 3924, 3931)]


def test_a_shift_on_a_trend_keeps_its_bounds(random):
    steps = np.arange(13_000)
    values = 200 + 40 * np.sin(steps * np.pi / 720) + steps / 130 + random.randn(len(steps))
    values[7855:7967] += 29
    assert events(values, np.timedelta64(1, "m")) == [("shift", 7855, 7966)]


def test_an_earlier_visit_to_a_level_does_not_excuse_a_move_there(random):
    values = 100 + random.randn(6000)
    values[3300:3450] += 24
    values[4300:] += 24
    assert events(values) == [("shift", 3300, 3449), ("shift", 4300, 4307)]


@pytest.mark.parametrize("seed", range(6))
def test_faults_on_a_few_weekends_leave_no_holes_in_their_pattern(seed):
    values = quarter_hours(np.random.RandomState(seed), 21, weekend=-30)
    values[324:327] -= 16
    values[852:881] -= 14
    values[1325:1415] = values[1325]
    assert [first for _, first, _ in events(values, QUARTER)] == [324, 852, 1325]


def test_a_table_that_suits_most_days_leaves_none_out(random):
    days, hours = np.divmod(np.arange(24 * 70), 24)
    rest = np.array([-9, -6, -3, 3, 6, 0, 9])[days % 7] + random.randn(len(days))
    _, table = _Trial.of(rest, days, hours, 24).table("weekday", days % 7 * 24 + hours)
    assert table[: 7 * 24].all()


def test_skewed_errors_are_measured_by_their_longer_side(random):
    errors = 3 * random.randn(20_000)
    rows = np.array([errors, np.minimum(errors, 0), np.maximum(errors, -1)])
    assert_allclose(_longer_side(rows), 3, rtol=0.04)


@pytest.mark.parametrize(("code", "share"), [(-999, 0.03), (-999, 0.25), (-1, 0.01), (-1, 0.1)])
def test_placeholders_are_flagged_however_many(random, code, share):
    values, is_bad = wave(random), random.rand(2400) < share
    values[is_bad] = code
    assert (AutoSeries().fit(values).is_anomaly(values) == is_bad).all()


@pytest.mark.parametrize(("stop", "last"), [(1500, 1499), (2400, 807)], ids=["ends", "stays"])
def test_a_long_shift_is_one_event(random, stop, last):
    values = wave(random)
    values[800:stop] += 12
    assert events(values) == [("shift", 800, last)]


def test_a_shift_is_put_beside_each_readings_own_band(random):
    values = wave(random)
    values[800:900] += 12
    [event] = AutoSeries().fit(values).events(values)
    expected, low, high = map(float, re.findall(r"[\d.]+", event.message.partition(";")[2]))
    assert_allclose([expected, low, high], [event.expected, event.low, event.high], atol=0.06)


def test_with_a_heavy_tail_the_band_is_still_the_usual_range(random):
    values = 500 + random.standard_t(3, 10_000)
    band = AutoSeries().fit(values).band(values)
    assert np.median(band.high - 500) < 1.5 * stats.t(3).isf(1 / 2000)
    assert np.mean((band.low <= band.values) & (band.values <= band.high)) > 0.997


def test_the_band_holds_the_truth_and_follows_the_noise(random):
    hours = np.arange(24 * 60)
    truth = 30 + 1500 * np.clip(np.sin((hours % 24 - 6) / 18 * np.pi), 0, None) ** 2
    values = random.poisson(truth).astype(float)
    values[24 * 30 + 3] = 150
    times = MONDAY + HOUR * hours
    detector = AutoSeries().fit(values, times=times)
    band = detector.band(values, times)
    assert np.median(np.abs(band.expected[:, 0] / truth - 1)) < 0.08
    widths = (band.high - band.low)[:, 0]
    assert np.median(widths[15::24]) > 4 * np.median(widths[3::24])
    assert np.flatnonzero(detector.train_scores_ > 1).tolist() == [24 * 30 + 3]


@pytest.mark.parametrize("roll", ["raise", "backward"], ids=["month end", "last working day"])
def test_month_ends_are_expected_and_missed(random, roll):
    days = np.arange("2022-01-01", "2024-01-01", dtype="datetime64[D]")
    ends = np.arange("2022-02", "2024-02", dtype="datetime64[M]").astype("datetime64[D]") - 1
    ends = ends if roll == "raise" else np.busday_offset(ends, 0, roll)
    values = random.normal(1000, 40, len(days)) * np.linspace(1, 2, len(days))
    values[np.isin(days, np.delete(ends, 15))] *= 3
    found = AutoSeries().fit(values, times=days).events(values, days)
    assert [(event.kind, days[event.first]) for event in found] == [("dip", ends[15])]


def test_working_days_match_numpys():
    days = np.arange("2023-01-01", "2025-01-01", dtype="datetime64[D]")
    clock, months = Clock(days.astype(float) * 86_400), days.astype("datetime64[M]")
    since = np.busday_count(months.astype(days.dtype), days)
    until = np.busday_count(days + 1, (months + 1).astype(days.dtype))
    for name, count in (("first working days", since), ("last working days", until)):
        assert (clock.kinds(name) == np.where(np.is_busday(days), count.clip(0, 3), 3)).all()


@pytest.mark.parametrize("busy", ["quarter ends", "a date", "the 15th and month ends"])
def test_rarer_days_are_expected(random, busy):
    days = np.arange("2020-01-01", "2024-01-01", dtype="datetime64[D]")
    firsts = np.arange("2020-01", "2024-02", dtype="datetime64[M]").astype(days.dtype)
    peaks = {"quarter ends": firsts[::3] - 1, "a date": firsts[11::12] + 23}.get(
        busy, np.r_[firsts - 1, firsts + 14]
    )
    values = random.normal(1000, 30, len(days)) * np.where(np.is_busday(days), 1, 0.6)
    values[np.isin(days, peaks)] *= 3
    values[400] *= 3
    assert [event.first for event in AutoSeries().fit(values, times=days).events(values, days)] == [
        400
    ]


@pytest.mark.parametrize(
    ("forward", "back", "sign", "seen"),
    [
        ("2024-03-31T01", "2024-10-27T01", 1, 5000),
        ("2024-03-10T07", "2024-11-03T06", 1, 5000),
        ("2024-04-06T16", "2024-10-05T16", -1, 5000),
        ("2024-04-06T14", "2024-09-28T14", -1, None),  # in April, it is as Sydney
    ],
    ids=["Berlin", "New York", "Sydney", "Auckland"],
)
def test_office_hours_in_utc_follow_their_own_clock(random, forward, back, sign, seen):
    times = np.arange("2024-02-01", "2024-12-01", 30, dtype="datetime64[m]")
    is_between = (times >= np.datetime64(forward)) & (times < np.datetime64(back))
    hours = (times + sign * HOUR * is_between).astype("datetime64[h]").astype(int) % 24
    values = random.normal(np.where((hours >= 9) & (hours < 18), 500, 100), 15)
    values[[3000, 14_000]] += 400
    # The second change is foreseen from the first.
    detector = AutoSeries().fit(values[:seen], times=times[:seen])
    assert np.flatnonzero(detector.is_anomaly(values, times)).tolist() == [3000, 14_000]


def test_a_pattern_that_keeps_its_hour_is_given_no_clock_change(random):
    clock = Clock(np.arange("2024-02", "2024-06", dtype="datetime64[h]").astype(float) * 3600)
    n = len(clock.seconds)
    for values in (wave(random, n), random.randn(n), random.randn(n).cumsum()):
        assert clock.zone_of(values) == 0


def test_three_years_of_months(random):
    months = np.arange("2021-01", "2024-01", dtype="datetime64[M]")
    values = np.resize([10, 9, 10, 10, 11, 11, 12, 12, 10, 10, 13, 20], 36) * random.normal(
        1, 0.02, 36
    )
    values[16] *= 2
    assert np.flatnonzero(AutoSeries().fit(values, times=months).train_scores_ > 1).tolist() == [16]


def test_a_busier_night_does_not_outrank_a_spike_at_noon(random):
    steps = np.arange(288 * 14)
    level = (
        1200
        - 1000 * np.cos(steps * np.pi / 144)
        + 30 * lfilter([0.2], [1, -0.98], random.randn(len(steps)))
    )
    values = level + np.sqrt(level) * random.randn(len(steps))
    values += 130 * np.exp(-(((steps - 288 * 5) / 40) ** 2))
    values[288 * 9 + 144] += 600
    assert events(values, HOUR.astype("timedelta64[m]") / 12) == [("spike", 2736, 2736)]


@pytest.mark.parametrize("jitter", [1, 4], ids=["on time", "late at times"])
def test_a_daily_batch_is_expected(random, jitter):
    values = random.poisson(5, 96 * 28).astype(float)
    values[32 + 96 * np.arange(28) + random.randint(jitter, size=28)] += random.poisson(300, 28)
    values[2000] += 300
    assert events(values, HOUR.astype("timedelta64[m]") / 4) == [("spike", 2000, 2000)]


def test_a_counter_is_judged_by_its_rate(random):
    added = random.poisson(400, 2400)
    added[1500:1512] = 0
    total = np.concatenate([part.cumsum() for part in np.split(added, [700, 2000])])
    assert events(total) == [("stuck", 1500, 1511)]
    assert events(random.poisson(4e6, 2400).cumsum() % 2**32) == []


def test_a_coarse_sensor_can_be_stuck(random):
    values = (20 + 3 * np.sin(np.arange(6000) * np.pi / 144) + 0.05 * random.randn(6000)).round(1)
    values[4000:4500] = values[4000]
    [(kind, first, last)] = events(values)
    assert kind == "stuck"
    assert 3995 <= first <= 4000
    assert last >= 4499


def test_one_frozen_sensor_among_many_is_one_event(random):
    X = np.column_stack([wave(random) for _ in range(6)])
    X[1000:1100, 1] = X[1000, 1]
    assert events(X) == [("stuck", 1000, 1099)]


def test_an_hourly_job_needs_no_three_days(random):
    values = random.normal(20, 1, 3200)
    values[::60] += 50
    values[2010] += 50
    assert events(values, np.timedelta64(1, "m")) == [("spike", 2010, 2010)]


def test_a_jump_is_found_whatever_the_level_drifted_through(random):
    values = (
        np.linspace(30, 0, 3000) + 0.2 * random.randn(3000).cumsum() / 10 + 0.1 * random.randn(3000)
    )
    values[1500:] += 10
    assert [event[:2] for event in events(values)] == [("shift", 1500)]


def test_the_band_of_a_count_stops_at_zero(random):
    values = random.poisson(3, 500)
    assert AutoSeries().fit(values).band(values).low.min() == 0
    assert AutoSeries().fit(values - 2).band(values - 2).low.max() < -2


def test_a_count_is_never_expected_below_zero(random):
    lull = np.interp(np.arange(2400), [800, 1400, 2000], [0, 9, 0])  # deeper than the troughs
    values = np.maximum(wave(random) - 38 - lull, 0)
    band = AutoSeries().fit(values).band(values)
    assert band.low.min() == band.expected.min() == 0
    assert (np.diff([band.low, band.expected, band.high], axis=0) >= 0).all()


@pytest.mark.parametrize("shape", ["walk", "growth", "on and off", "sparse counts"])
@pytest.mark.parametrize("training", ["mixed", "clean"])
def test_a_clean_series_goes_on(shape, training):
    shares = []
    for random in map(np.random.RandomState, range(4)):
        noise = random.randn(3000)
        values = {
            "walk": noise.cumsum(),
            "growth": np.exp(np.arange(3000) / 1500) * (1 + 0.05 * noise),
            "on and off": 50 * (np.cumsum(random.rand(3000) < 1 / 60) % 2) + noise,
            "sparse counts": random.poisson(0.05, 3000),
        }[shape]
        detector = AutoSeries(training=training).fit(values[:2000])
        shares.append(detector.is_anomaly(values)[2000:].mean())
    assert np.mean(shares) <= 0.005


def test_growth_that_speeds_up_goes_on(random):
    days = np.datetime64("2022-01-03") + np.arange(1000)
    values = np.exp(np.arange(1000) / 300) * np.where(np.is_busday(days), 1, 0.5)
    values *= random.lognormal(0, 0.04, 1000)
    assert AutoSeries().fit(values[:750], times=days[:750]).is_anomaly(values, days).sum() <= 2


def beats(random, delay):
    """A rhythm that varies, in whose beat 70 the second wave comes late; and each step's phase."""
    pace = 1 + 0.015 * lfilter([1], [1, -0.99], random.randn(12_000))
    phase = np.cumsum(pace / 90)
    late = np.where(phase.astype(int) == 70, delay, 0)
    values = np.exp(-(((phase % 1 - 0.3) / 0.04) ** 2)) + 0.02 * random.randn(12_000)
    return values + 0.4 * np.exp(-(((phase % 1 - 0.6 - late) / 0.08) ** 2)), phase


def test_an_odd_beat_in_a_rhythm_that_varies(random):
    values, phase = beats(random, 0.2)
    detector = AutoSeries().fit(values)
    assert "discord" in detector.view_scores(values)
    assert abs(phase[detector.train_scores_.argmax()] - 70.6) < 1


def test_a_beat_that_only_two_views_find_odd_gets_a_flag(random):
    values, phase = beats(random, 0.3)
    flags = AutoSeries().fit(values).train_scores_ > 1
    assert set(phase[flags].astype(int)) == {70}


def test_times_survive_blocks_and_saved_state(monkeypatch):
    values, times = wave(np.random.RandomState(0), 40_000), MONDAY + HOUR * np.arange(40_000)
    values[9000:9700] += 9
    values[20_000:21_500] = values[20_000]
    detector = AutoSeries().fit(values, times=times)
    monkeypatch.setattr(_base, "_BLOCK_STEPS", 1)
    assert detector._block_steps(1) < len(values)
    restored = ad_core.restore(detector.export_state())
    assert_allclose(restored.anomaly_score(values, times), detector.train_scores_, atol=1e-6)


def test_bad_times_are_refused():
    values, times = wave(np.random.RandomState(0), 500), MONDAY + HOUR * np.arange(500)
    detector = AutoSeries().fit(values, times=times)
    missing = np.where(np.arange(500) == 7, np.datetime64("NaT", "m"), times)
    for bad, complaint in ((None, "pass times"), (times[1:], "500 steps"), (missing, "missing")):
        with pytest.raises(ValueError, match=complaint):
            detector.anomaly_score(values, bad)


@pytest.mark.parametrize("n", [1, 3, 20, 101])
def test_the_medians_match_their_definitions(n):
    series = np.random.RandomState(n).randn(n)
    fine, coarse = levels_of(series, [1, 4])[1:]
    if n > 8:
        for found, source, gap in ((fine, series, 1), (coarse, fine, 4)):
            padded = np.pad(source, 2 * gap, "reflect")
            assert_allclose(found, np.median([padded[k * gap :][:n] for k in range(5)], axis=0))
    for step, found in enumerate(cycle_medians(series, 7)):
        votes = np.sort(series[step % 7 :: 7][max(step // 7 - 3, 0) : step // 7 + 4])
        assert found == np.clip(series[step], votes[(len(votes) - 1) // 2], votes[len(votes) // 2])


def test_discords_match_all_correlations():
    series = np.random.RandomState(0).randn(1200).cumsum() / 10
    windows = np.array([series[start : start + 40] for start in range(1161)])
    apart = np.abs(np.arange(1161)[:, None] - np.arange(1161))
    best = np.where((apart >= 20) & (apart < _LAGS), np.corrcoef(windows), 0).max(axis=1)
    assert_allclose(_distances(series, 40, 1e-9), 1 - best, atol=0.01)


def test_habits_are_no_faults(random):
    late_start = np.r_[np.zeros(1500), 100 + random.randn(1500)]
    assert np.count_nonzero(AutoSeries().fit(late_start).train_scores_[:1490] > 1) == 0
    set_points = np.repeat(random.uniform(0, 300, 30), 700) + random.randn(21_000)
    assert np.mean(AutoSeries().fit(set_points).train_scores_ > 1) < 0.01
    memory = np.concatenate([2.0 * np.arange(size) for size in random.randint(150, 250, 25)])
    assert events(memory + 2 * random.randn(len(memory))) == []
    bursts = random.randn(4000) + (random.rand(4000) < 0.04) * 10 ** random.uniform(2, 4, 4000)
    assert np.mean(AutoSeries().fit(bursts).train_scores_ > 1) < 0.005

import copy
import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ad_classic.compiling import kernel
from ad_core import NewerStateError, StateError
from ad_series import Watcher
from ad_series._medians import cycle_medians, levels_of, sort_seven

MONDAY, HOUR, DAY = 1_704_067_200, 3600, 86_400


def clock(count, step=300):
    return MONDAY + step * np.arange(count)


def noise(count, seed=0):
    return np.random.RandomState(seed).normal(size=count)


def wave(times, seed=0):
    return 50 + 10 * np.sin(2 * np.pi * times / DAY) + noise(len(times), seed)


def watch(times, values, offsets=0.0, **options):
    watcher = Watcher(**options)
    return watcher.update(watcher.add_series("cpu"), times, values, offsets)


def opened(alerts, times, since=0):
    """The steps at which alerts open, and their kinds."""
    steps = [(np.searchsorted(times, a.time), a.kind) for a in alerts if a.status == "open"]
    return [(step, kind) for step, kind in steps if step >= since]


def same(first, second):
    return repr(first) == repr(second)  # NaN equals NaN here


@pytest.mark.parametrize("step", [60, 300, HOUR])
@pytest.mark.parametrize(
    ("change", "kind", "side"), [(15, "spike", "above"), (-15, "dip", "below")]
)
def test_a_spike_opens_once_and_closes_once(step, change, kind, side):
    times = clock(6000, step)
    values = wave(times)
    truth = values[5000] - noise(6000)[5000]
    values[5000] += change
    first, last = [alert for alert in watch(times, values) if alert.time > times[4000]]
    assert (first.status, first.kind, first.time, first.value) == (
        "open",
        kind,
        times[5000],
        values[5000],
    )
    assert abs(first.expected - truth) < 2
    assert first.low < truth < first.high
    assert not first.low < first.value < first.high
    assert first.score > 1
    assert f"is {side} the expected" in first.message
    assert (last.status, last.start) == ("close", first.start)
    assert last.time < times[5030]


@pytest.mark.parametrize("size", [12, -40, 5000])
def test_a_new_level_is_one_alert_and_hides_nothing_after_it(size):
    times = clock(5000)
    values = wave(times)
    values[3000:] += size
    values[3400] += 15
    alerts = [alert for alert in watch(times, values) if alert.time > times[2000]]
    assert [step for step, _ in opened(alerts, times)] == [3000, 3400]
    assert alerts[1].kind == "shift"
    assert "has settled" in alerts[1].message


@pytest.mark.parametrize("size", [8, 30, -40])
def test_a_new_level_does_not_echo_when_the_earlier_days_catch_up(size):
    times = clock(3000, HOUR)
    for seed in range(5):
        values = wave(times, seed)
        values[2000:] += size
        assert [step for step, _ in opened(watch(times, values), times, 1000)] == [2000]


def test_a_fault_soon_after_a_new_level_has_its_own_alert():
    times = clock(5000)
    values = wave(times)
    values[3000:] += 20
    values[3060] += 20
    alerts = [alert for alert in watch(times, values) if alert.time > times[2000]]
    assert [(alert.status, alert.kind, alert.start) for alert in alerts[:3]] == [
        ("open", "spike", times[3000]),
        ("close", "shift", times[3000]),
        ("open", "spike", times[3060]),
    ]


def test_a_fault_that_lasts_and_ends_closes_as_a_shift():
    times = clock(5000)
    values = wave(times)
    values[3000:3030] += 20
    first, last = (alert for alert in watch(times, values) if alert.time > times[2000])
    assert (first.kind, last.kind) == ("spike", "shift")
    assert "back to normal" in last.message


def test_more_noise_is_one_alert_and_then_normal():
    times = clock(5000)
    values = wave(times)
    values[3000:] += 10 * noise(2000, seed=1)
    _, last = [alert for alert in watch(times, values) if alert.time > times[2000]]
    assert (last.kind, last.message[:15]) == ("pattern", "cpu still moves")


def test_less_noise_narrows_the_usual_range():
    times, values = clock(2000), 50 + noise(2000)
    values[:1000] += 20 * noise(1000, seed=1)
    values[1800] += 40  # within the earlier noise
    assert opened(watch(times, values), times, 1500) == [(1800, "spike")]


def test_an_outage_of_many_days_does_not_excuse_itself():
    times = clock(3000, HOUR)
    values = wave(times)
    values[2000:2200] = 0
    first, last = [alert for alert in watch(times, values) if alert.time > times[1000]]
    assert first.time == times[2000]
    assert last.time > times[2200]


def test_the_usual_range_is_not_negative_unless_the_series_has_been():
    times, values = clock(1000), np.random.RandomState(0).exponential(size=1000)
    values[900] = 99
    assert watch(times, values)[-2].low == 0
    assert watch(times, values - 0.01)[-2].low < -0.01


def test_the_end_of_a_long_outage_is_no_new_alert():
    times = clock(5000)
    values = wave(times)
    values[3000:3300] -= 30
    assert opened(watch(times, values), times, 2000) == [(3000, "dip")]


def test_a_brief_visit_to_the_old_level_does_not_make_the_new_one_a_fault():
    times = clock(5000)
    values = wave(times)
    values[3000:] -= 30
    values[3300] += 30
    assert opened(watch(times, values), times, 3301) == []


def test_noise_that_has_grown_raises_no_shifts():
    times, values = clock(4000), noise(4000)
    values[2000:] *= 10
    assert len(opened(watch(times, values), times, 1000)) == 1


@pytest.mark.parametrize(("length", "apart"), [(1, 373), (30, 373), (3, 50), (100, 311)])
def test_incidents_do_not_become_normal(length, apart):
    times, starts = clock(6000), 3000 + apart * np.arange(6)
    values = wave(times)
    values[starts[:, None] + np.arange(length)] += 20
    assert [step for step, _ in opened(watch(times, values), times, 2000)] == list(starts)


@pytest.mark.parametrize("placeholder", [-9999, 1e300])
def test_a_placeholder_hides_nothing(placeholder):
    times = clock(3000)
    values = wave(times)
    values[[0, 2000]] = placeholder
    values[2100] += 15
    assert [step for step, _ in opened(watch(times, values), times, 1000)] == [2000, 2100]


def test_a_frozen_sensor_is_stuck_until_it_moves():
    times, values = clock(3000), 50 + noise(3000)
    values[2000:2300] = values[2000]
    first, last = [alert for alert in watch(times, values) if alert.time > times[1000]]
    assert (first.kind, first.start) == ("stuck", times[2000])
    assert first.time < times[2015]
    assert times[2300] <= last.time < times[2320]


def test_a_counter_is_judged_by_its_rate():
    times, added = clock(3000), np.random.RandomState(0).poisson(400, 3000)
    added[2000:2012] = 0
    totals = added.cumsum()
    totals[1500:] -= totals[1499]
    alerts = watch(times, totals)
    assert opened(alerts, times, 300) == [(2000, "dip")]
    assert alerts[-2].message.startswith("cpu's increase 0 is below")


def test_a_flat_series_alerts_when_it_first_moves():
    times, values = clock(1000), np.ones(1000)
    values[600:605] = 0
    assert opened(watch(times, values), times) == [(600, "dip")]


def test_a_nightly_job_is_learned_although_it_is_not_punctual():
    times, values = clock(1440 * 12, 60), 50 + noise(1440 * 12)
    values[1440 * np.arange(12) + np.random.RandomState(0).randint(120, 140, 12)] += 60
    values[1440 * 10 + 700] += 60
    assert opened(watch(times, values), times, 1440 * 5) == [(1440 * 10 + 700, "spike")]


def test_month_ends_are_learned():
    times = clock(730, DAY)
    days = times.astype("datetime64[s]").astype("datetime64[D]")
    is_last = (days + 1).astype("datetime64[M]") != days.astype("datetime64[M]")
    values = (1000 + 40 * noise(730)) * np.where(is_last, 3, 1)
    assert opened(watch(times, values), times, 160) == []


def test_office_hours_follow_the_local_clock():
    times = clock(96 * 42, 900)
    offsets = np.where(times < MONDAY + 27 * DAY, HOUR, 2 * HOUR)
    hour = (times + offsets) % DAY / HOUR
    values = np.where((hour >= 8) & (hour < 18), 500, 100) + 15 * noise(len(times))
    assert opened(watch(times, values, offsets), times, 96 * 7) == []
    assert opened(watch(times, values), times, 96 * 7) != []


CLEAN = {
    "noise": lambda times, seed: noise(len(times), seed),
    "season": wave,
    "growth": lambda times, seed: np.geomspace(1, 4, len(times)) * (20 + noise(len(times), seed)),
    "random walk": lambda times, seed: noise(len(times), seed).cumsum(),
    "counts": lambda times, seed: np.random.RandomState(seed).poisson(0.3, len(times)),
    "rare counts": lambda times, seed: np.random.RandomState(seed).poisson(0.05, len(times)),
    "log-normal": lambda times, seed: np.exp(noise(len(times), seed)),
    "exponential": lambda times, seed: np.random.RandomState(seed).exponential(size=len(times)),
}


@pytest.mark.parametrize("shape", CLEAN)
@pytest.mark.parametrize("step", [300, HOUR])
def test_clean_series_raise_under_one_alert_in_10_000_readings(shape, step):
    week = 7 * DAY // step
    times = clock(week + 5000, step)
    false = [opened(watch(times, CLEAN[shape](times, seed)), times, week) for seed in range(60)]
    assert sum(map(len, false)) < 30


@pytest.mark.parametrize("fault", [[2000.0], [70.0, 70.0, 70.0]])
def test_heavy_tails_hide_neither_a_far_reading_nor_several_in_a_row(fault):
    times = clock(3000)
    for seed in range(5):
        values = np.exp(noise(3000, seed))
        values[2500 : 2500 + len(fault)] = fault
        assert opened(watch(times, values), times, 2500)[0][0] < 2503


@pytest.mark.parametrize(("step", "period"), [(1, 24), (60, 47), (300, 84), (HOUR, 17), (DAY, 10)])
def test_a_cycle_that_is_not_the_calendars_is_learned(step, period):
    times, steps = clock(6000, step), np.arange(6000)
    values = 50 + 20 * np.sin(2 * np.pi * steps / period) + noise(6000)
    trough = period * (5500 // period) + 3 * period // 4
    values[trough] += 15  # well within the cycle's range
    alerts = watch(times, values)
    assert opened(alerts, times, 300) == [(trough, "spike")]
    assert abs(alerts[-2].expected - 30) < 3


def test_the_level_and_the_season_are_the_medians_that_a_file_gets():
    times, watcher = clock(2500), Watcher()
    values = wave(times)
    watcher.update(watcher.add_series("cpu"), times, values)
    kept = {name: field[0] for name, field in watcher.export_state()["fields"].items()}
    assert kept["origin"] + kept["level"][0] == pytest.approx(levels_of(values, [1, 3])[-1, -9])
    day = cycle_medians(values, 288)[-1 - 4 * 288]
    assert kept["origin"] + kept["season"][1] == pytest.approx(day)


@kernel
def sort_in_place(x):
    return sort_seven(x[0], x[1], x[2], x[3], x[4], x[5], x[6], x)


def test_the_sorting_network_sorts():
    for votes in itertools.product([0, np.inf], repeat=7):  # if these are sorted, all are
        ordered = np.array(votes, float)
        assert (sort_in_place(ordered), list(ordered)) == (votes.count(0), sorted(votes))


def test_a_series_that_is_long_silent_is_forgotten_unless_it_is_a_slow_one():
    watcher, times = Watcher(), clock(24 * 70, HOUR)
    watcher.add_series("gone", "weekly", "busy")
    alerts = watcher.update(0, times[:100], 1.0) + watcher.update(
        1, times[0] - 7 * DAY * np.arange(9)[::-1], 1.0
    )
    for week in np.split(times, 10):
        alerts += watcher.update(2, week, 1.0) + watcher.check_silence()
    assert [(a.status, a.time) for a in alerts if a.series == 0] == [
        ("open", times[103]),
        ("close", times[99] + 30 * DAY),
    ]
    assert watcher.drop_forgotten() == [0]
    assert watcher.names == ["weekly", "busy"]
    assert watcher.update(1, times[-1] + HOUR, 9.0)[0].message.startswith("busy 9 is above")


@pytest.mark.parametrize(("scale", "shift"), [(1e-9, 0), (1e9, 0), (1, 1e12)])
def test_units_do_not_matter(scale, shift):
    times = clock(3000)
    values = wave(times)
    values[2000] += 15
    assert opened(watch(times, values * scale + shift), times, 600) == [(2000, "spike")]


def test_sensitivity_is_a_dial():
    times, values = clock(20_000), np.random.RandomState(0).standard_t(3, 20_000)
    few, usual, many = (len(watch(times, values, sensitivity=s)) for s in (0.5, 1, 2))
    assert few < usual < many
    for wrong in (0, -1, np.nan, np.inf):
        with pytest.raises(ValueError, match="above 0"):
            Watcher(wrong)


def test_silence_is_judged_by_the_other_series():
    watcher, times = Watcher(), clock(300)
    watcher.add_series("a", "b")
    alerts = []
    for step, time in enumerate(times):
        series = [0] if 200 <= step < 250 else [0, 1]
        alerts += [(step, a) for a in watcher.update(series, time, 1.0) + watcher.check_silence()]
    assert [(step, a.series, a.status, a.kind, a.start) for step, a in alerts] == [
        (204, 1, "open", "no data", times[200]),
        (250, 1, "close", "no data", times[200]),
    ]
    assert alerts[1][1].message == "b has data again after 50 missing readings"


def test_a_series_that_lags_is_not_silent():
    watcher = Watcher()
    watcher.add_series("prompt", "lagging")
    for time in clock(100):
        assert watcher.update([0, 1], [time, time - HOUR], 1.0) + watcher.check_silence() == []
    assert len(watcher.check_silence(time + HOUR)) == 2


def test_random_gaps_and_closed_nights_are_no_silence():
    times = MONDAY + np.random.RandomState(0).exponential(60, 5000).cumsum()
    assert watch(times, np.ones(5000)) == []
    times = clock(288 * 14)
    times = times[times % DAY < 10 * HOUR]
    assert max(alert.time for alert in watch(times, np.ones(len(times)))) < MONDAY + 4 * DAY


@pytest.mark.parametrize("count", [1, 50])
def test_wrong_dates_do_not_end_the_watch(count):
    times = clock(3000)
    values, given = wave(times), times.copy()
    given[1000 : 1000 + count] += 3650 * DAY
    values[2500] += 15
    alerts = [alert for alert in watch(given, values) if alert.time > times[2000]]
    assert (2500, "spike") in opened(alerts, times)


@pytest.mark.parametrize("count", [1, 200])
def test_a_new_series_with_a_wrong_date_neither_silences_the_others_nor_hides_a_silence(count):
    watcher, alerts = Watcher(), []
    watcher.add_series("steady", "stops", "wrong")
    for step, time in enumerate(clock(300)):
        alerts += watcher.update([0, 1][: 1 + (step < 200)], time, step % 7)
        if 100 <= step < 100 + count:
            alerts += watcher.update(2, time + 3650 * DAY, step % 7)
        alerts += watcher.check_silence()
        watcher = Watcher.from_state(watcher.export_state())
    assert [alert.series for alert in alerts if alert.kind == "no data"] == [1]


def troubled(seed):
    """Three series with every kind of event, and missing, repeated and late readings."""
    random, count = np.random.RandomState(seed), 1500
    times = np.repeat(clock(count, 1800), 3) + np.tile([0, 7, 7], count)
    series, values = np.tile([0, 1, 2], count), wave(times, seed)
    values[2::3] = values[2::3].cumsum()
    for at in random.randint(0, len(values), 12):
        stretch = slice(at, at + 3 * random.choice([1, 20, 200]), 3)
        values[stretch] = random.choice([np.nan, 0, 1]) * (values[stretch] + 40)
    order = np.arange(len(values))
    again = random.randint(30, len(order), 100)
    order = np.insert(order, again, again - random.randint(1, 30, 100))
    return series[order], times[order], values[order]


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(0, 1000), st.lists(st.tuples(st.integers(0, 4600), st.booleans()), max_size=30))
def test_chunks_and_restarts_change_nothing(seed, cuts):
    def run(cuts):
        watcher, alerts, start = Watcher(), [], 0
        watcher.add_series("a", "b", "c")
        for stop, restart in [*sorted(cuts), (None, False)]:
            series, times, values = (column[start:stop] for column in readings)
            alerts += watcher.update(series, times, values)
            alerts += watcher.check_silence(times.max(initial=0))
            start = stop
            if restart:
                watcher = Watcher.from_state(copy.deepcopy(watcher.export_state()))
        return sorted(alerts, key=lambda alert: alert.series)

    readings = troubled(seed)
    whole = run([])
    assert len(whole) > 6
    assert same(run(cuts), whole)
    for series in range(3):
        own = [alert for alert in whole if alert.series == series]
        assert {a.status for a in own[::2]} <= {"open"}
        assert {a.status for a in own[1::2]} <= {"close"}
        assert all(first.start == last.start for first, last in zip(own[::2], own[1::2]))


def test_more_lines_than_the_buffer_holds():
    watcher = Watcher()
    watcher.add_series(*map(str, range(700)))
    for time in clock(10):
        watcher.update(np.arange(700), time, 1.0)
    alerts = watcher.update(np.arange(700), time + DAY, 1.0)
    assert [alert.series for alert in alerts] == list(np.repeat(np.arange(700), 2))


def test_a_series_takes_under_50_kb():
    watcher = Watcher()
    watcher.update(watcher.add_series("cpu"), clock(20_000), noise(20_000))
    assert sum(field.nbytes for field in watcher.export_state()["fields"].values()) < 50_000


def test_bad_states_and_series_are_refused():
    watcher = Watcher()
    watcher.add_series("cpu")
    state = watcher.export_state()
    with pytest.raises(NewerStateError):
        Watcher.from_state({**state, "version": 99})
    with pytest.raises(StateError, match="damaged"):
        Watcher.from_state({**state, "names": ["cpu", "disk"]})
    for series in (1, -1, 0.5):
        with pytest.raises(ValueError, match="series must"):
            watcher.update(series, 0, 0)

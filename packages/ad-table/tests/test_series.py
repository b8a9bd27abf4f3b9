"""The time logic."""

from datetime import datetime

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import ad_core
from ad_table import InputError, detect, score
from ad_table._series.clock import Clock
from ad_table._series.steps import Steps

N = 24 * 7 * 8
SPIKE = 900


def hours(numbers):
    start = np.datetime64(datetime(2024, 1, 1))  # a Monday
    return pl.Series(start + np.asarray(numbers) * np.timedelta64(1, "h"))


def daily(numbers, seed=0):
    noise = np.random.default_rng(seed).normal(0, 0.1, (len(numbers), 2))
    return noise + np.c_[np.sin(numbers * np.pi / 12), np.cos(numbers * np.pi / 12) + numbers / 300]


def table(values, times, groups=None):
    frame = pl.DataFrame(values, ["a", "b"], orient="row").with_columns(at=times)
    return frame if groups is None else frame.with_columns(unit=groups)


def fit(values, times, groups=None, train_rows=None, save=None, **params):
    options = {"by": () if groups is None else "unit", "train_rows": train_rows, "save": save}
    return detect(table(values, times, groups), time="at", set={"n_jobs": 1, **params}, **options)


def flagged(found):
    return np.flatnonzero(found.flags).tolist()


@pytest.fixture
def model(tmp_path):
    return tmp_path / "model.ad"


@pytest.fixture
def values():
    values = daily(np.arange(N))
    values[SPIKE, 1] += 2
    return values


def test_even_rows_get_the_detectors_own_scores(values):
    found = fit(values, hours(range(N)))
    expected = ad_core.create("auto-series").fit(values, times=hours(range(N)))
    assert_allclose(found.scores, expected.train_scores_)
    assert not found.notes
    [event] = found.events
    assert (event.first, event.last, event.peak, event.channels) == (SPIKE, SPIKE, SPIKE, ("b",))


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.integers(0, 1000))
def test_the_order_of_the_rows_does_not_matter(seed):
    random = np.random.default_rng(seed)
    numbers = np.r_[np.delete(np.arange(400), random.integers(0, 400, 20)), [7, 7, 90]]
    values = daily(numbers, seed)
    values[random.integers(0, len(values), 9), 0] = np.nan
    order = random.permutation(len(numbers))
    plain, shuffled = fit(values, hours(numbers)), fit(values[order], hours(numbers[order]))
    assert_allclose(shuffled.scores, plain.scores[order])


@pytest.mark.parametrize(
    "is_kept",
    [
        lambda t: (t < 300) | (t >= 311),
        lambda t: (t < 300) | (t >= 533),
        lambda t: np.random.default_rng(0).random(len(t)) > 0.15,
        lambda t: t // 24 % 7 < 5,
        lambda t: (t % 24 >= 8) & (t % 24 < 18),
    ],
    ids=["short outage", "long outage", "dropouts", "no weekends", "no nights"],
)
def test_gaps_raise_no_alarm_and_hide_none(values, is_kept):
    numbers = np.flatnonzero(is_kept(np.arange(N)))
    assert numbers[flagged(fit(values[numbers], hours(numbers)))].tolist() == [SPIKE]


def test_missing_values_raise_no_alarm(values):
    values[:30, 0] = values[400:460, 1] = values[-9:, 1] = np.nan
    found = fit(values, hours(range(N)))
    assert flagged(found) == [SPIKE]
    assert found.notes == ["filled 99 missing values for scoring only"]


def test_a_mistyped_year_costs_no_memory(values):
    numbers = np.r_[np.arange(N - 1), 24 * 365 * 7000]
    found = fit(values, hours(numbers))
    times = numbers * 3600e6
    assert len(Steps.lay_out(times, values, Clock.learn(times, True), values[0]).series) < 2 * N
    assert SPIKE in flagged(found)


def test_of_two_readings_at_one_time_only_the_odd_one_is_flagged(values):
    extra = values[[200, 500]] + [[0, 0], [3, 0]]
    found = fit(np.r_[extra, values], hours([200, 500, *range(N)]))
    assert flagged(found) == [1, SPIKE + 2]
    assert found.scores[0] == found.scores[202]


def test_a_coarse_clock_or_uneven_times_take_the_rows_in_order(values):
    uneven = pl.Series(np.random.default_rng(0).exponential(size=N).cumsum())
    for times, note in ((hours(np.arange(N) // 6), "--by"), (uneven, "not evenly spaced")):
        found = fit(values, times)
        assert flagged(found) == [SPIKE]
        assert note in found.notes[0]


def test_a_note_does_not_advise_by_when_it_was_given(values):
    found = fit(values, hours(np.arange(N) // 6), pl.Series(["a"] * N))
    assert "repeated time" in found.notes[0]
    assert "--by" not in found.notes[0]


def test_each_group_is_its_own_series(values):
    other = 1000 + 50 * daily(np.arange(N), seed=1)
    other[300, 0] += 100
    both = np.r_[np.stack([values, other], axis=1).reshape(-1, 2), [[1, 1], [2, 2]]]
    times = hours([*np.repeat(np.arange(N), 2), 0, 0]).scatter(2 * N + 1, None)
    found = fit(both, times, pl.Series(["a", "b"] * N + ["c", "a"]))
    assert {(event.group, event.peak) for event in found.events} == {("a", SPIKE), ("b", N + 300)}
    assert found.verdicts["reason"][-2:].to_list() == [
        "not judged: its series is too short",
        "not judged: it has no usable time",
    ]
    assert np.flatnonzero(~found.judged).tolist() == [2 * N, 2 * N + 1]


def test_train_rows_are_the_earliest_and_nothing_later_is_learned(values):
    expected = ad_core.create("auto-series", training="clean")
    expected.fit(values[:600], times=hours(range(600)))
    found = fit(values[::-1], hours(range(N)[::-1]), train_rows=600, training="clean")
    assert_allclose(found.scores[::-1], expected.anomaly_score(values, hours(range(N))))


def test_a_channel_that_starts_after_training_is_not_judged(values, model):
    values[:700, 0] = np.nan
    found = fit(values, hours(range(N)), train_rows=600, save=model, training="clean")
    assert flagged(found) == [SPIKE]
    assert "not judged" in found.notes[0]
    assert not flagged(score(model, table(daily(np.arange(N)), hours(range(N)))))


def test_a_share_is_of_all_the_rows(values):
    found = fit(values, hours(range(N)), train_rows=600, contamination=0.25)
    assert len(flagged(found)) == N // 4


def test_a_saved_model_carries_on_into_the_next_file(values, model):
    fitted = fit(values[:SPIKE], hours(range(SPIKE)), save=model, causal=True)
    later = table(values[SPIKE : SPIKE + 10], hours(range(SPIKE, SPIKE + 10)))
    found = score(model, later)
    assert_allclose(found.scores, fitted.detector.anomaly_score(values)[SPIKE : SPIKE + 10])
    assert found.events[0].peak == 0


def test_a_new_group_is_judged_by_itself(values, model):
    fit(values, hours(range(N)), pl.Series(["old"] * N), save=model)
    found = score(model, table(100 * values, hours(range(N)), pl.Series(["new"] * N)))
    assert flagged(found) == [SPIKE]
    assert '"new"' in found.notes[0]


def test_mistakes_are_named(values, model):
    times = hours(range(N))
    fit(values, times, save=model)
    for mistake, complaint in (
        (lambda: fit(values, times, train_rows=N + 1), "--train-rows is 1,345"),
        (lambda: fit(values[:3], times[:3]), "only 3 rows"),
        (lambda: fit(values, times, pl.Series(range(N))), "every --by group"),
        (lambda: fit(values, times, lags=0), "lags"),
        (lambda: score(model, table(values, hours(24 * np.arange(N)))), "24 times as far"),
        (lambda: score(model, table(values, pl.Series(range(N)))), "are dates"),
    ):
        with pytest.raises(InputError, match=complaint):
            mistake()

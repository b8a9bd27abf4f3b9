"""What the detectors and the monitor share: the calendar, counters and the words for an event."""

import calendar
import datetime
import math

import numpy as np
import pytest

from ad_series import EVENT_KINDS, calendar_positions, counter_increases, event_message, is_counter


def test_calendar_positions_match_the_standard_library():
    seconds = np.random.RandomState(0).randint(-(2**31), 2**31, 500, np.int64)
    for second, *found in zip(seconds.tolist(), *calendar_positions(seconds)):
        time = datetime.datetime(1970, 1, 1) + datetime.timedelta(seconds=second)
        in_day = time.hour * 3600 + time.minute * 60 + time.second
        length = calendar.monthrange(time.year, time.month)[1]
        assert found == [in_day, time.weekday() * 86_400 + in_day, time.day - 1, length - time.day]


def test_a_counter_gives_back_what_was_added():
    added = np.random.RandomState(0).poisson(40, 600).astype(float)
    totals = np.concatenate([part.cumsum() for part in np.split(added, [100, 350])])
    assert is_counter(totals)
    assert counter_increases(totals[1:], totals[:-1]).tolist() == added[1:].tolist()


@pytest.mark.parametrize("kind", ["noise", "walk", "daily", "trend", "exact cycle"])
def test_other_series_are_no_counters(make_series, kind):
    values = make_series(kind)[:, 0]
    assert not is_counter(values - values.min())
    assert not is_counter(np.full(50, np.nan))


@pytest.mark.parametrize("kind", EVENT_KINDS)
def test_every_message_says_what_was_expected(kind):
    message = event_message(kind, "cpu", 97.25, 41.31, 35.02, 47.6)
    assert "41.3 " in message
    assert ("97.25" in message) == (kind != "no data")
    assert "nan" not in event_message(kind, "cpu", 97.25, math.nan, math.nan, math.nan)

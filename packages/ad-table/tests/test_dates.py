import datetime as dt

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from ad_table import InputError, TableDetector, detect
from ad_table._schema.dates import read_moments

EPOCH = dt.datetime(1970, 1, 1)
DAY_FORMATS = [
    "%Y-%m-%d",
    "%Y/%m/%d",
    "%d.%m.%Y",
    "%d/%m/%y",
    "%m/%d/%Y",
    "%d-%b-%y",
    "%B %d, %Y",
    "%a, %d %b %Y",
]
CLOCK_FORMATS = ["T%H:%M:%S", " %H:%M:%S.%f", " %I:%M:%S %p", " %H:%M:%SZ"]


def seconds(*moments):
    return [(moment - EPOCH).total_seconds() for moment in moments]


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    st.datetimes(dt.datetime(1971, 1, 1), dt.datetime(2060, 1, 1)),
    st.sampled_from(DAY_FORMATS),
    st.sampled_from(CLOCK_FORMATS),
)
def test_what_strftime_writes_is_read_back(moment, day, clock):
    moments = [moment.replace(microsecond=0), dt.datetime(2024, 1, 31, 12, 5)]
    column = pl.Series([each.strftime(day + clock) for each in moments])
    assert read_moments(column, None).seconds.tolist() == seconds(*moments)


@pytest.mark.parametrize(
    "cell",
    [
        "1. März 2024",
        "1st March 2024",
        "01MAR2024",
        "2024年3月1日",
        "2024-3-1",
        "2024-03",
        20240301,
        "20240301",
        45352,
        1709251200,
        1709251200000,
        dt.date(2024, 3, 1),
    ],
)
def test_other_spellings(cell):
    found = read_moments(pl.Series([cell, None]), None).seconds
    assert_array_equal(found, [*seconds(dt.datetime(2024, 3, 1)), np.nan])


def test_a_zone_is_kept_apart_from_the_clock_on_the_wall():
    text = read_moments(pl.Series(["2024-03-01T09:00:00-03:30"]), None)
    typed = pl.Series([dt.datetime(2024, 3, 1, 9)]).dt.replace_time_zone("America/St_Johns")
    for moments in (text, read_moments(typed, None)):
        assert moments.seconds.tolist() == seconds(dt.datetime(2024, 3, 1, 9))
        assert moments.offsets.tolist() == [-3.5 * 3600]


@pytest.mark.parametrize("cells", [["01/02/2024", "03/02/2024"], ["13/02/2024", "02/13/2024"]])
def test_day_and_month_are_never_guessed(cells):
    with pytest.raises(InputError, match="--date-order dmy"):
        read_moments(pl.Series("paid", cells), None)
    assert read_moments(pl.Series(cells), "dmy").order == "dmy"


@pytest.fixture
def cells():
    """Orders in office hours, each delivered within a few days."""
    rng = np.random.default_rng(0)
    days = [dt.datetime(2024, 1, 1) + dt.timedelta(int(n)) for n in rng.integers(0, 300, 1400)]
    ordered = [day.replace(hour=int(rng.integers(8, 18))) for day in days if day.weekday() < 5]
    return {
        "amount": rng.normal(100, 10, len(ordered)),
        "ordered": ordered,
        "delivered": [day.date() + dt.timedelta(int(rng.integers(2, 9))) for day in ordered],
    }


@pytest.mark.parametrize(
    ("ordered", "delivered", "reason"),
    [
        ((2024, 3, 3, 10), (2024, 3, 8), "ordered 2024-03-03 10:00 is a Sunday, which is rare"),
        ((2024, 3, 4, 3), (2024, 3, 8), "ordered 2024-03-04 03:00 is at a rare hour"),
        ((2042, 3, 4, 10), (2042, 3, 8), "is late (typically 2024-0"),
        ((2024, 3, 4, 10), (2024, 4, 8), "days from ordered to delivered 34.58"),
        ((2024, 3, 4, 10), (2024, 2, 8), "ordered 2024-03-04 10:00:00 is after delivered"),
    ],
)
def test_odd_dates_are_flagged_and_named(cells, ordered, delivered, reason):
    cells["ordered"][5], cells["delivered"][5] = dt.datetime(*ordered), dt.date(*delivered)
    result = detect(pl.DataFrame(cells))
    assert (result.suspects[0].row, result.suspects[0].flagged) == (6, True)
    assert reason in result.suspects[0].reason.split("; ")[0]
    assert result.flags.mean() < 0.01


@pytest.mark.usefixtures("no_cell_checks")
def test_text_gives_the_scores_of_typed_dates_and_a_stray_is_reported(cells):
    cells["ordered"][5] = None
    typed = pl.DataFrame(cells)
    text = typed.with_columns(
        pl.col("ordered").dt.to_string("%m/%d/%Y %I:%M %p").fill_null("02/30/2024")
    )
    result = detect(text)
    assert_array_equal(result.scores, detect(typed).scores)
    assert result.frame["reason"][5].startswith('ordered "02/30/2024" is not a usable date')


def test_evenly_spaced_times_suggest_a_series(cells):
    frame = pl.DataFrame(cells).drop("delivered")
    assert detect(frame).notes == []
    hours = pl.Series([EPOCH + dt.timedelta(days=9000, hours=n) for n in range(frame.height)])
    assert detect(frame.with_columns(ordered=hours)).notes[0].endswith('--time "ordered"')


@pytest.mark.parametrize("batch_rows", [None, 200])
def test_two_digit_years_that_run_across_1969_stay_together(batch_rows):
    rng = np.random.default_rng(0)
    born = np.datetime64("1968-03-01") + rng.integers(0, 13_000, 900)
    frame = pl.DataFrame({"born": born, "n": rng.normal(size=900)})
    spelt = frame.with_columns(pl.col("born").dt.strftime("%d.%m.%y"))
    assert_array_equal(detect(spelt, batch_rows=batch_rows).scores, detect(frame).scores)
    eldest = spelt.row(int(born.argmin()), named=True)
    assert not TableDetector().fit(spelt).is_anomaly([eldest])[0]


@pytest.mark.parametrize("dtype", [pl.Int64, pl.String])
def test_day_counts_are_dates_if_they_rest_at_weekends(dtype):
    rng = np.random.default_rng(0)
    days = np.busday_offset("2024-01-01", rng.integers(0, 250, 600))
    columns = {
        "posted": (days - np.datetime64("1899-12-30")).astype(int),
        "salary": rng.integers(45_200, 45_600, 600),
        "tier": rng.choice([45_001, 45_002, 45_003, 45_004, 45_005], 600),
    }
    uses = detect(pl.DataFrame(columns).cast(dtype)).columns
    assert [use.role for use in uses] == ["date", "number", "number"]

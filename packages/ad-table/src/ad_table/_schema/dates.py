"""Read dates and times as people write them: 2024-03-01T09:30Z, 1.3.24, Mar 1, 2024 9:30 pm."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from ad_table._errors import InputError
from ad_table._saved import saved
from ad_table._schema.number_feature import sample_rows
from ad_table._schema.number_format import is_real_share, tidy
from ad_table._wording import quoted

DAY = 86_400
# English, then the German, French, Spanish, Italian, Dutch and Portuguese forms that differ.
_MONTHS = (
    "jan jän ene gen",
    "feb fév fev",
    "mar mär mrz mrt maa",
    "apr avr abr",
    "may mai mag mei",
    "jun juin giu",
    "jul juil lug",
    "aug aoû ago",
    "sep set",
    "oct okt ott out",
    "nov",
    "dec dez déc dic",
)
_MONTH_NUMBERS = {name: n for n, names in enumerate(_MONTHS, start=1) for name in names.split()}
_WEEKDAY = r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? "
_CLOCK = (
    r"^(?:(?P<date>.*?)(?:t|,? |,? at ))??(?P<hour>\d\d?):(?P<minute>\d\d)"
    r"(?::(?P<second>\d\d(?:[.,]\d+)?))? ?(?:(?P<half>[ap])\.?m\.?)? ?"
    r"(?:z|utc|gmt)? ?(?:(?P<zone_hours>[-+]\d\d):?(?P<zone_minutes>\d\d)?)?$"
)
_NAME = r"(?P<name>juin|juil|\p{L}{3})\p{L}{0,7}"
_DAY_OF_MONTH, _YEAR, _BREAK = r"(?P<d>\d\d?)(?:st|nd|rd|th)?", r"(?P<y>\d\d|\d{4})", r"[-/., ]+"
_SPELLINGS = (
    r"^(?P<y>\d{4})[-/.年] ?(?P<m>\d\d?)[-/.月] ?(?P<d>\d\d?)[.日]?$",
    r"^(?P<y>(?:19|20)\d\d)[-/](?P<m>\d\d)$",
    r"^(?P<y>(?:19|20)\d\d)(?P<m>\d\d)(?P<d>\d\d)$",
    r"^(?P<first>\d\d?)(?P<mark>[-/.]) ?(?P<next>\d\d?)[-/.] ?" + _YEAR + r"\.?$",
    rf"^{_DAY_OF_MONTH}[-/., ]*{_NAME}[-/., ]*{_YEAR}$",
    rf"^{_NAME}{_BREAK}{_DAY_OF_MONTH}{_BREAK}{_YEAR}$",
    rf"^(?P<y>\d{{4}}){_BREAK}{_NAME}{_BREAK}{_DAY_OF_MONTH}$",
    rf"^{_NAME}{_BREAK}(?P<y>\d{{4}})$",
)
_ISO_FORMATS = ("%Y-%m-%d", "%Y-%m-%d %H:%M:%S%.f", "%Y-%m-%dT%H:%M:%S%.f")
_ISO_START = r"^\d{4}-\d\d-\d\d"
_EXCEL_DAYS_BEFORE_1970 = 25_569
_RECENT_DAYS, _DAY_ROWS = (32_874, 54_788), 500
# Chance is this many standard deviations off in one column of 4,000.
_SURE = 3.5
#: As in POSIX, the year 69 is 1969 and 68 is 2068, unless a column's years run across that cut.
PIVOT = 69
PER_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}
#: In place of an order, where the rest of the input had no date that needs one.
EACH_ITS_OWN = "own"
#: A later file's period is taken from ``sample_rows(rows, PERIOD_ROWS)``, however the file is read.
PERIOD_ROWS = 5_000


@dataclass(frozen=True)
class Moments:
    """Seconds since 1970 by the clock on the wall, with NaN for gaps and unreadable cells.

    ``offsets`` are the seconds by which that clock is ahead of UTC. ``order`` is "dmy" or "mdy" if
    the column needed one. ``unit`` is "text", or what the column's numbers count. A time of day
    without a date falls on the first day of 1970. Two-digit years below the ``pivot`` are of the
    2000s.
    """

    seconds: np.ndarray
    offsets: np.ndarray | float = 0.0
    order: str | None = None
    unit: str | None = None
    pivot: int = PIVOT


def read_moments(
    column: pl.Series,
    order: str | None,
    fallback: str | None = None,
    unit: str | None = None,
    pivot: int | None = PIVOT,
) -> Moments:
    """``order`` is the user's word on 01/02/2024; ``fallback`` serves if the cells do not tell.

    ``unit`` is that of the column's other rows, if they have been read. With no ``pivot``, the
    cells settle it.

    >>> read_moments(pl.Series(["2 Jan 1970", "13/01/70 1:00 pm", "soon"]), None).seconds / 3600
    array([ 24., 301.,  nan])
    """
    if column.dtype == pl.Time:
        return Moments(_floats(column.to_physical()) / 1e9)
    if column.dtype in (pl.Date, pl.Datetime):
        instants = _seconds(column)
        if getattr(column.dtype, "time_zone", None) is None:
            return Moments(instants)
        wall = _seconds(column.dt.replace_time_zone(None))
        return Moments(wall, wall - instants)
    if column.dtype.is_numeric():
        return _from_numbers(_floats(column), unit)

    text = column.cast(pl.String)
    cells = text.drop_nulls()
    words = cells.head(100).cast(pl.Float64, strict=False).null_count()
    if unit != "text" and (unit or 2 * words < len(cells.head(100))):
        return _from_numbers(_floats(text.cast(pl.Float64, strict=False)), unit)
    if cells.head(1).str.contains(_ISO_START).any():  # ten times as fast as the patterns
        for format in _ISO_FORMATS:
            if cells.head(1).str.to_datetime(format, strict=False).null_count() == 0:
                parsed = text.str.to_datetime(format, strict=False, time_unit="us")
                if parsed.null_count() == text.null_count():
                    return Moments(_seconds(parsed), unit="text")

    distinct = cells.unique(maintain_order=True)
    fields = _fields(distinct)
    order = _settle_order(fields, distinct, cells.unique_counts(), order, fallback)
    pivot = _pivot_of(fields["y"]) if pivot is None else pivot
    table = _assemble(fields, order, pivot).with_columns(text=distinct)
    rows = text.to_frame("text").join(table, on="text", how="left", maintain_order="left")
    unit = "text" if len(cells) else None
    return Moments(_floats(rows["seconds"]), _floats(rows["offset"]), order, unit, pivot)


def look_like_dates(sample: pl.Series) -> bool:
    """Whether four cells in five are dates or times, in one order of day and month or another."""
    if 5 * int(sample.str.contains(r"\d.*\d.*\d").sum()) < 4 * len(sample):  # as in 1:00
        return False
    fields = _fields(sample)
    misses = min(_assemble(fields, order)["seconds"].null_count() for order in ("dmy", "mdy"))
    return 5 * misses <= len(sample)


def look_like_day_counts(numbers: pl.Series) -> bool:
    """Whether these are Excel's counts of the days from 1990 to 2049, which rest at weekends.

    Dates of all seven days cannot be told from zip codes or salaries of that size.
    """
    first, last = _RECENT_DAYS
    # One cell settles nearly every column.
    if numbers.is_empty() or not first <= (numbers[0] if numbers[0] is not None else first) <= last:
        return False
    days = np.floor(_floats(numbers[sample_rows(len(numbers), _DAY_ROWS)].drop_nulls()))
    if not len(days) or not first <= days.min() <= days.max() <= last:
        return False
    counts = np.unique(days, return_counts=True)[1]
    witnesses = len(days) ** 2 / (counts @ counts)  # rows that share a day show no more than one
    shares = np.bincount(days.astype(int) % 7, minlength=7) / len(days)
    chance = 2 / 7  # day 0 was a Saturday
    surprise = (chance - shares[:2].sum()) / np.sqrt(chance * (1 - chance) / witnesses)
    return bool(surprise >= _SURE and shares[2:].min() > shares[:2].max())


def _floats(values: pl.Series) -> np.ndarray:
    return values.cast(pl.Float64).to_numpy()


def _seconds(moments: pl.Series) -> np.ndarray:
    return _floats(moments.dt.epoch("us")) / 1e6


def _from_numbers(values: np.ndarray, unit: str | None) -> Moments:
    unit = unit or _unit_of(values[np.isfinite(values)])
    if unit == "yyyymmdd":
        seconds = _from_digits(values)
    elif unit == "excel":
        seconds = np.round((values - _EXCEL_DAYS_BEFORE_1970) * DAY)
    else:
        seconds = values / PER_SECOND.get(unit or "", np.nan)
    # Later than that is no date.
    return Moments(np.where(np.abs(seconds) < 6e10, seconds, np.nan), unit=unit)


def _unit_of(present: np.ndarray) -> str | None:
    """The size of a typical value tells 20240301 from Excel's day count and from Unix time."""
    low, typical, high = np.quantile(present, [0.02, 0.5, 0.98]) if len(present) else (0, 0, 0)
    if 1900_0000 < typical < 2100_0000:  # unless it is a counter of that size
        return "yyyymmdd" if np.isnan(_from_digits(present)).mean() <= 0.1 else None
    if low > 7_000 and high < 73_000:  # 1919 to 2099; a count of steps starts lower
        return "excel"
    return next((unit for unit, size in PER_SECOND.items() if 1e8 < typical / size < 5e9), None)


def _from_digits(values: np.ndarray) -> np.ndarray:
    digits = pl.Series(values).cast(pl.Int64, strict=False).cast(pl.String)
    return _seconds(digits.str.to_date("%Y%m%d", strict=False))


def _fields(text: pl.Series) -> pl.DataFrame:
    """Each cell's year, month, day, hour and so on, as text; null where it has none."""
    text = tidy(text).str.to_lowercase().str.replace_all(r"\s+", " ").str.replace(_WEEKDAY, "")
    clock = text.str.extract_groups(_CLOCK).struct.unnest()
    dates = clock["date"].zip_with(clock["hour"].is_not_null(), text)
    names = ("y", "m", "d", "name", "first", "mark", "next")
    fields = {name: pl.repeat(None, len(text), dtype=pl.String, eager=True) for name in names}
    for spelling in _SPELLINGS:
        if fields["y"].null_count() > dates.null_count():
            for found in dates.str.extract_groups(spelling).struct.unnest():
                fields[found.name] = fields[found.name].fill_null(found)
    return clock.with_columns(date=dates, **fields)


def _settle_order(
    fields: pl.DataFrame,
    text: pl.Series,
    counts: pl.Series,
    order: str | None,
    fallback: str | None,
) -> str | None:
    first, second = fields["first"].cast(pl.Int32), fields["next"].cast(pl.Int32)
    in_doubt = (first != second) & (first <= 12) & (second <= 12)
    if order == EACH_ITS_OWN and len(doubtful := text.filter(in_doubt & (fields["mark"] != "."))):
        raise _in_doubt(text.name, doubtful[0])
    if order or first.null_count() == len(first):
        return order or fallback
    day_first = int(counts.filter((first > 12) & (second <= 12)).sum())
    month_first = int(counts.filter((second > 12) & (first <= 12)).sum())
    against = day_first if fallback == "mdy" else month_first
    if fallback and not is_real_share(against, int(counts.sum())):
        return fallback  # the few cells against it come out as strays
    if day_first > 4 * month_first or month_first > 4 * day_first:
        return "dmy" if day_first > month_first else "mdy"
    doubtful = text.filter(in_doubt)
    has_points = (fields["mark"] == ".").all()  # which go with the day first
    if not day_first and not month_first and (doubtful.is_empty() or has_points):
        return "dmy"
    example = text.filter(first.is_not_null())[0] if doubtful.is_empty() else doubtful[0]
    raise _in_doubt(text.name, example)


def _pivot_of(years: pl.Series) -> int:
    """Birth years from 45 to 05 are 1945 to 2005: the cut moves to the widest gap between them.

    >>> _pivot_of(pl.Series([f"{year % 100:02}" for year in range(1945, 2006)]))
    25
    """
    short = np.unique(years.filter(years.str.len_chars() == 2).cast(pl.Int32).to_numpy())
    if np.isin(np.arange(PIVOT - 3, PIVOT + 3), short).reshape(2, 3).any(axis=1).all():
        steps = np.diff(short, prepend=short[-1] - 100)
        return max(int(short[steps.argmax()] - steps.max() // 2), 0) if steps.max() > 5 else PIVOT
    return PIVOT


def _in_doubt(name: str, example: str) -> InputError:
    return InputError(
        f"column {quoted(name)} holds {quoted(example)}, and its cells do not settle whether "
        "the day or the month comes first; give --date-order dmy or --date-order mdy"
    )


def _assemble(fields: pl.DataFrame, order: str | None, pivot: int = PIVOT) -> pl.DataFrame:
    def number(name: str) -> pl.Expr:
        return pl.col(name).str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)

    month_first = number("next") > 12 if order == EACH_ITS_OWN else pl.lit(order == "mdy")
    day = pl.when(month_first).then("next").otherwise("first")
    month = pl.when(month_first).then("first").otherwise("next")
    named = pl.col("name").replace_strict(_MONTH_NUMBERS, default=None, return_dtype=pl.String)
    year = pl.col("y").cast(pl.Int32, strict=False)
    year += pl.when(pl.col("y").str.len_chars() > 2).then(0).otherwise(2000 - (year >= pivot) * 100)
    parts = [year, pl.coalesce("m", month, named), pl.coalesce("d", day, pl.lit("1"))]
    date = pl.concat_str(parts, separator="-").str.to_date("%Y-%m-%d", strict=False)
    days = pl.when(pl.col("date").is_null()).then(0).otherwise(date.cast(pl.Int64))

    hour, half = number("hour").fill_null(0), pl.col("half")
    valid = (hour <= 24) & (number("minute").fill_null(0) < 60)
    hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "p"))
    clock = 3600 * hour + 60 * number("minute").fill_null(0) + number("second").fill_null(0)
    sign = 1 - 2 * pl.col("zone_hours").str.starts_with("-").cast(pl.Int32)
    offset = 3600 * number("zone_hours") + 60 * sign * number("zone_minutes").fill_null(0)
    seconds = pl.when(valid).then(days * DAY + clock)
    return fields.select(seconds=seconds, offset=offset.fill_null(0))


@saved("date", "name", "order", "has_date", "has_time", "early", "late", "slack", "ahead", "pivot")
@dataclass(frozen=True)
class DateFeature:
    """Dates, times of day, or both. Four values in five lie between ``early`` and ``late``."""

    name: str
    order: str | None
    has_date: bool
    has_time: bool
    early: float
    late: float
    slack: float = 0.0  # so much beyond the period may be the chance of a later file's sample
    ahead: float = 0.0  # a date up to so much after the period is only the passing of time
    pivot: int = PIVOT

    @classmethod
    def learn(cls, name: str, moments: Moments) -> "DateFeature":
        """At least one of the moments is no gap."""
        present = moments.seconds[~np.isnan(moments.seconds)]
        has_date = bool(np.mean((present < 0) | (present > DAY)) > 0.5)
        has_time = bool(np.mean(present % DAY != 0) > 0.5)
        early, late = _period(present)
        slack = (late - early) / 20
        return cls(name, moments.order, has_date, has_time, early, late, slack, 0.0, moments.pivot)

    def widened(self, seconds: np.ndarray) -> "DateFeature":
        """For a later file: its own period is as usual as the one that was trained on."""
        seconds = seconds[sample_rows(len(seconds), PERIOD_ROWS)]
        early, late = _period(seconds) or (self.early, self.late)
        if self.early - self.slack <= early and late <= self.late + self.slack:
            return self
        return replace(self, early=min(self.early, early), late=max(self.late, late))

    def spell(self, seconds: float, time: bool = True) -> str:
        date, clock = str(np.datetime64(int(seconds // 60), "m")).split("T")
        return " ".join([date] * self.has_date + [clock] * (self.has_time and time))

    def cite(self, seconds: float) -> str:
        return f"{self.name} {self.spell(seconds)}"


def _period(seconds: np.ndarray) -> tuple[float, ...]:
    """Its two ends, or nothing if the rows that are looked at have no date."""
    if not len(seconds := seconds[~np.isnan(seconds)]):
        return ()
    # Rounded inwards, so that even in a short file one wild date does not set an end.
    ends = np.quantile(seconds, 0.1, method="higher"), np.quantile(seconds, 0.9, method="lower")
    return float(min(ends)), float(max(ends))

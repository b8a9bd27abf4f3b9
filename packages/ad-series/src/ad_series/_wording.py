"""The kinds of event, and how each is put into words."""

from __future__ import annotations

import math

#: A spike or dip is brief. A shift lasts. A stuck series repeats one value. A pattern is a stretch
#: whose values are ordinary but whose movement is not.
EVENT_KINDS = ("spike", "dip", "shift", "stuck", "pattern", "no data")


def event_message(
    kind: str,
    column: str,
    value: float,
    expected: float,
    low: float,
    high: float,
    *,
    level: float | None = None,
    level_before: float | None = None,
    readings: int | None = None,
    detail: str | None = None,
    is_counter: bool = False,
) -> str:
    """One sentence that gives the value, and what was expected in its place.

    Parameters
    ----------
    kind : one of ``EVENT_KINDS``.
    value, expected, low, high : the reading, and its expected value and band. NaN is left out.
    level : the new level of a shift, where that is known better than from ``value`` alone.
    level_before : the level that it left, where the expected value moves with a cycle.
    readings : how many readings have been stuck, or missing.
    detail : what is odd about a pattern, such as "varies 3 times as much as usual".
    is_counter : the numbers are a counter's increases, not its totals.

    Examples
    --------
    >>> event_message("spike", "cpu", 97.25, 41.31, 35.02, 47.6)
    'cpu 97.25 is above the expected 41.3 (usual range 35 to 47.6)'
    >>> event_message("shift", "cpu", 61, 41.31, 35.02, 47.6, level=60.04)
    'cpu 61 is in a shift from about 41.3 to about 60 (usual range 35 to 47.6)'
    >>> event_message("shift", "cpu", 6553, 41.31, 35.02, 47.6, level=6553, level_before=49.52)
    'cpu 6,553 is in a shift from about 49.5 to about 6,550; expected 41.3 (usual range 35 to 47.6)'
    >>> event_message("no data", "cpu", math.nan, 41.31, 35.02, 47.6, readings=36)
    'cpu has no data for 36 readings; expected 41.3 (usual range 35 to 47.6)'
    """
    if kind not in EVENT_KINDS:
        raise ValueError(f"kind must be one of {', '.join(EVENT_KINDS)}, not {kind!r}")
    name = f"{column}'s increase" if is_counter else column
    reading, usual = _number(value), _number(expected, high - low)
    band = ""
    if high > low:
        band = f" (usual range {_number(low, high - low)} to {_number(high, high - low)})"
    instead = f"; expected {usual}{band}" if math.isfinite(expected) else ""
    lasting = f" for {readings:,} reading{'s' * (readings != 1)}" if readings else ""
    if kind == "no data":
        return f"{column} has no data{lasting}{instead}"
    if kind == "stuck":
        return f"{name} is stuck at {reading}{lasting}{instead}"
    if kind == "shift" and level is not None and level_before is not None:
        jump = abs(level - level_before)
        before, after = (_number(own, min(jump, abs(own))) for own in (level_before, level))
        return f"{name} {reading} is in a shift from about {before} to about {after}{instead}"
    if kind == "pattern" or not instead:
        return f"{name} {reading} is in a stretch that {detail or 'has an unusual shape'}{instead}"
    if kind == "shift":
        after = _number(value if level is None else level, high - low)
        return f"{name} {reading} is in a shift from about {usual} to about {after}{band}"
    return (
        f"{name} {reading} is {'above' if value > expected else 'below'} the expected {usual}{band}"
    )


def ordinary_message(
    column: str, value: float, expected: float, low: float, high: float, is_counter: bool
) -> str:
    """The sentence for a reading that lies in its band, and in no event.

    >>> ordinary_message("cpu", 44.5, 41.31, 35.02, 47.6, is_counter=False)
    'cpu 44.5 is within its usual range, 35 to 47.6 (expected 41.3)'
    """
    name = f"{column}'s increase" if is_counter else column
    usual, least, most = (_number(own, high - low) for own in (expected, low, high))
    band = f"within its usual range, {least} to {most} (expected {usual})"
    return f"{name} {_number(value)} is {band if high > low else 'as expected'}"


def movement_detail(ratio: float, standard: str) -> str | None:
    """The ``detail`` of a pattern whose steps are ``ratio`` times the ``standard``, if that is odd.

    >>> movement_detail(3.2, "usual"), movement_detail(0.1, "usual"), movement_detail(1.2, "usual")
    ('moves 3 times as much as usual', 'moves only 10% as much as usual', None)
    """
    if 2 <= ratio < math.inf:
        return f"moves {ratio:,.0f} times as much as {standard}"
    return f"moves only {ratio:.0%} as much as {standard}" if ratio <= 0.5 else None


def closing_message(
    kind: str,
    column: str,
    value: float,
    expected: float,
    low: float,
    high: float,
    *,
    level_before: float | None = None,
    detail: str | None = None,
    fell_silent: bool = False,
    is_forgotten: bool = False,
    readings: int = 0,
    is_counter: bool = False,
) -> str:
    """One sentence on how an event ended. ``level_before`` is given if it has settled.

    >>> closing_message("spike", "cpu", 42.5, 41.31, 35.02, 47.6)
    'cpu is back to normal at 42.5'
    >>> closing_message("shift", "cpu", 61, 60.04, 54, 66, level_before=41.31)
    'cpu has settled at about 60, from about 41.3; that is now taken as normal'
    """
    name = f"{column}'s increase" if is_counter else column
    if is_forgotten:
        return f"{column} has had no data for so long that it is forgotten"
    if fell_silent:
        return f"{column} can no longer be judged: its data has stopped"
    if kind == "no data":
        missed = f" after {readings:,} missing reading{'s' * (readings != 1)}" if readings else ""
        return f"{column} has data again{missed}"
    if level_before is None:
        return f"{name} is back to normal at {_number(value)}"
    if kind == "pattern":
        return f"{name} still {detail}; that is now taken as normal"
    now, before = _number(expected, high - low), _number(level_before, high - low)
    return f"{name} has settled at about {now}, from about {before}; that is now taken as normal"


def _number(value: float, spread: float = math.nan) -> str:
    """A reading has up to seven digits. An estimate has only those that its ``spread`` bears out.

    >>> _number(1234567.891), _number(1234567.891, 5000), _number(0.000123456, 0.0001)
    ('1,234,568', '1,234,570', '0.000123')
    """
    if not math.isfinite(value):
        return str(value)
    digits = 7
    if 0 < spread < math.inf:
        value, digits = round(value, 2 - math.floor(math.log10(spread))), 12
    if 10**digits <= abs(value) < 1e15:
        return f"{value:,.0f}"
    return f"{value + 0.0:,.{digits}g}"

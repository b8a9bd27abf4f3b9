"""Times in which a series had no data: missing rows, empty cells, and silence at its end."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise
from math import log, nan
from typing import NamedTuple

import numpy as np

from ad_series import event_message
from ad_table._series.clock import DAY, Clock, are_first
from ad_table._series.events import Event

# An outage is more than this many times as long as the wait for a reading that recurs this often.
_MARGIN, _OFTEN = 3, 8
_ZONE = re.compile(r"(?<=\d) ?(Z|UTC|GMT|[-+]\d\d(:?\d\d)?)$")


def longest_waits(times: np.ndarray, values: np.ndarray, clock: Clock) -> np.ndarray:
    """For each channel, the longest wait between two readings that is no outage."""
    limits = np.full(values.shape[1], np.inf)
    for channels, present in _alike(values):
        own = times[present]
        waits = np.sort(clock.waits(own[are_first(own)]))
        if len(waits):
            often = min(max(_OFTEN, len(waits) // 1000), (len(waits) + 2) // 2)
            limits[channels] = _MARGIN * waits[-often]
    return limits


class Sighting(NamedTuple):
    """A reading: its time, its row's place or -1, and how that row spells its time zone."""

    time: float
    place: int = -1
    zone: str = ""
    offset: float = 0.0


@dataclass(frozen=True)
class Presence:
    """For each channel of a stretch, the first and last reading of each spell without an outage."""

    group: str | None
    clock: Clock
    limits: np.ndarray
    spells: list[list[tuple[Sighting, Sighting]]]


def spells_in(
    times: np.ndarray, values: np.ndarray, clock: Clock, limits: np.ndarray
) -> list[list[tuple[int, int]]]:
    """For each channel, the first and last row of each spell."""
    spells: list[list[tuple[int, int]]] = [[] for _ in limits]
    for channels, present in _alike(values):
        if len(rows := np.flatnonzero(present)):
            waits = clock.waits(times[rows])
            for channel in channels:
                ends = (waits > limits[channel]).nonzero()[0].tolist()
                firsts, lasts = rows[[0, *(end + 1 for end in ends)]], rows[[*ends, -1]]
                spells[channel] = list(zip(firsts.tolist(), lasts.tolist(), strict=True))
    return spells


def zone_of(time_as_given: str) -> str:
    found = _ZONE.search(time_as_given) if ":" in time_as_given else None
    return found.group() if found else ""


def _alike(values: np.ndarray) -> Iterator[tuple[list[int], np.ndarray]]:
    """Channels with the rows that they have a value in. Those with all are taken together."""
    present = ~np.isnan(values)
    if present.all():
        yield list(range(values.shape[1])), present[:, 0]
        return
    is_whole = present.all(axis=0)
    if is_whole.any():
        yield np.flatnonzero(is_whole).tolist(), np.ones(len(values), bool)
    for channel in np.flatnonzero(~is_whole).tolist():
        yield [channel], present[:, channel]


def absences(
    presences: list[Presence],
    period: tuple[float, float],
    known: Mapping[str | None, object],
    names: list[str],
    threshold: float,
) -> list[Event]:
    """The ``no data`` events of an input whose rows, empty ones included, span the ``period``.

    A series is owed from its first reading on, or from the start if it is ``known`` to a model.
    """
    series: dict[str | None, list[Presence]] = defaultdict(list)
    for presence in presences:
        series[presence.group].append(presence)
    end, since = _end_of(presences, period[1])
    events = []
    for group, parts in series.items():
        clock, outages = parts[0].clock, defaultdict(list)
        for channel, limit in enumerate(parts[0].limits.tolist()):
            spells = [spell for part in parts for spell in part.spells[channel]]
            pairs = [(early[1], late[0]) for early, late in pairwise(spells)]
            opening, closing = Sighting(period[0] - clock.tick), Sighting(end + clock.tick)
            if group in known:
                pairs.append((opening, spells[0][0] if spells else closing))
            # Series that count their own steps, or that ran one after another, may end at any time.
            if spells and (len(series) == 1 or (clock.are_dates and since <= spells[-1][1].time)):
                pairs.append((spells[-1][1], closing))
            for before, after in pairs:
                wait = float(clock.waits(np.array([before.time, after.time]))[0])
                if (
                    after.time > before.time
                    and wait > limit
                    and not _is_summer_time(before, after, clock)
                ):
                    outages[before, after].append((names[channel], wait, wait / limit))
        events += [_event(group, clock, *ends, own, threshold) for ends, own in outages.items()]
    return events


def _is_summer_time(before: Sighting, after: Sighting, clock: Clock) -> bool:
    """Whether times without a zone skip the hour by which clocks go forward, on a Sunday night."""
    if (
        before.zone
        or not clock.are_dates
        or abs(after.time - before.time - clock.tick - 3600e6) > clock.tick / 2
    ):
        return False
    time = np.datetime64(round(after.time), "us").item()
    return bool(time.weekday() == 6 and time.month in (3, 9, 10) and 2 <= time.hour <= 4)


def _end_of(presences: list[Presence], last: float) -> tuple[float, float]:
    """When the input ends, and since when the series that went on to the end had run.

    A lone reading long after all others is more likely a wrong date than the true end.
    """
    firsts: dict[str | None, float] = {}
    lasts: dict[str | None, float] = {}
    strays = set()
    for presence in presences:
        for spells in presence.spells:
            for first, final in spells:
                firsts[presence.group] = min(first.time, firsts.get(presence.group, np.inf))
                if first == final and len(spells) > 1:
                    strays.add(final.time)
                else:
                    lasts[presence.group] = max(final.time, lasts.get(presence.group, -np.inf))
    latest = max(lasts.values(), default=last)
    since = min((firsts[group] for group, own in lasts.items() if own == latest), default=last)
    return latest if last in strays else last, since


def _event(
    group: str | None,
    clock: Clock,
    before: Sighting,
    after: Sighting,
    channels: list[tuple[str, float, float]],
    threshold: float,
) -> Event:
    """``channels`` has each one's name, its wait, and how many times its limit that is."""
    names, waits, sizes = zip(*channels, strict=True)
    near = before if before.place >= 0 else after
    start, end = (_spelled(time, clock, near) for time in clock.inside(before.time, after.time))
    missing = round(waits[0]) - 1 if clock.step else None
    whose = ", ".join(names[:3]) + (f" and {len(names) - 3:,} more" if len(names) > 3 else "")
    reason = event_message("no data", whose, nan, nan, nan, nan, readings=missing)
    if len(names) > 1:
        reason = f"{whose} have{reason.removeprefix(f'{whose} has')}"
    score = threshold + abs(threshold) * log(max(sizes))
    places = near.place, near.place, near.place
    return Event(group, *places, start, end, start, score, 0, names, reason, "no data", names[0])


def _spelled(time: float, clock: Clock, near: Sighting) -> str:
    """A time that no row gives, in the zone of the reading ``near`` it."""
    if not clock.are_dates:
        return f"{time:.12g}"
    text = str(np.datetime64(round(time + near.offset), "us")).replace("T", " ")
    if clock.tick >= DAY:
        return text[:10]
    return (text[:19] if clock.tick >= 1e6 else text.removesuffix(".000000")) + near.zone

"""Compare a later file's counts with the training rows', and word what has changed.

Every question is whether a share of the rows has moved: those below a percentile, those with a
value, with a gap, or that repeat another. A move is drift if it is both large and beyond chance.

Large is at least 5 points and 0.2 in Cohen's h, and chance is ruled out by a G-test. A number that
usually moves with another is also tested against that one, which shows a rise in far fewer rows.
New categories and repeats are expected at the training rows' rate, projected to the later file's
length.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from ad_table._drift.profile import Bins, Profile, Tally, categories_of
from ad_table._schema.categories import CategoryFeature
from ad_table._schema.cells import Schema
from ad_table._schema.number_feature import NumberFeature, sample_rows
from ad_table._schema.partition import Partition
from ad_table._schema.survey import ColumnUse

KIND = "drift"
# A move is large from Cohen's "small" effect on the arcsine scale, which is 45% to 55% or 5% to
# 10%. It also takes this share of the rows, since fewer are anomalies and are flagged as such.
_LEAST_EFFECT, _LEAST_SHARE = 0.2, 0.05
_FEW_ROWS = 2  # likewise, however short the file
# The odds that an unchanged file reports anything, which all its columns share.
_FALSE_ALARMS = 0.01
# Neighbouring percentiles move together, so they count as this many tests.
_PERCENTILE_TESTS = 20
_SHOWN_ROWS = 5_000
# Drift outranks any finding, for it may be their cause.
_LEAST_SCORE = 3.0
_LINES = pl.Schema(
    {"kind": pl.String, "column": pl.String, "rows": pl.Int64, "row": pl.Int64}
    | {"expected": pl.String, "score": pl.Float64, "message": pl.String}
)


class Change(NamedTuple):
    """``share`` of the later rows would have to change back."""

    column: str | None
    share: float
    expected: str
    message: str


@dataclass(frozen=True)
class Shares:
    """Shares of ``rows`` training rows, and the same ones of ``later_rows``."""

    before: Any
    rows: Any
    after: Any
    later_rows: Any

    @property
    def move(self) -> Any:
        return np.abs(self.after - self.before)

    def are_large(self) -> Any:
        before, after = (np.arcsin(np.sqrt(np.clip(s, 0, 1))) for s in (self.before, self.after))
        are_many = (self.move >= _LEAST_SHARE) & (self.move * self.later_rows > _FEW_ROWS)
        return (2 * np.abs(after - before) >= _LEAST_EFFECT) & are_many

    @classmethod
    def below(cls, before: np.ndarray, after: np.ndarray) -> "Shares":
        """From the numbers' counts. Share 2i is below edge i, and 2i + 1 includes the edge."""
        rows, later = (np.maximum(each.sum(axis=1, keepdims=True), 1) for each in (before, after))
        had, has = (each[:, :-1].cumsum(axis=1) for each in (before, after))
        return cls(had / rows, rows, has / later, later)

    def of(self, column: int) -> "Shares":
        """One number's part of ``below``."""
        return Shares(*(each[column] for each in vars(self).values()))

    def evidence(self) -> Any:
        """The log likelihood ratio. Chance reaches x with odds of under exp(-x)."""
        total = self.rows + self.later_rows
        both = (self.before * self.rows + self.after * self.later_rows) / total
        ratio = self.rows * _entropy(self.before) + self.later_rows * _entropy(self.after)
        return total * _entropy(both) - ratio

    def beat_chance(self, tests: float) -> Any:
        return self.evidence() > np.log(tests / _FALSE_ALARMS)

    def differ(self, tests: float) -> Any:
        return self.are_large() & self.beat_chance(tests)


def _entropy(share: Any) -> Any:
    share = np.clip(share, 1e-15, 1 - 1e-15)
    return -share * np.log(share) - (1 - share) * np.log1p(-share)


def _percent(share: float) -> str:
    """
    >>> [_percent(share) for share in (0, 0.004, 0.6, 0.999, 1)]
    ['0%', 'under 1%', '60%', 'over 99%', '100%']
    """
    if 0 < share < 0.01 or 0.99 < share < 1:
        return "under 1%" if share < 0.5 else "over 99%"
    return f"{share:.0%}"


@dataclass(frozen=True)
class DriftCounter:
    """What a worker needs to count a partition of a later file of so many ``rows``."""

    bins: Bins
    rows: int

    def tally(self, rows: Partition) -> Tally:
        shown = sample_rows(self.rows, _SHOWN_ROWS)
        return Tally.of(rows, self.bins, rows.positions if isinstance(shown, slice) else shown)


def drift_lines(
    profile: Profile, later: Tally, schema: Schema, uses: list[ColumnUse], others: list[Change]
) -> pl.DataFrame:
    """In the form of ``Result.examples``: a column's changes together, the largest first.

    The ``others`` are changes that the checks have found.
    """
    lines = [
        (KIND, column, round(share * later.rows), None, expected, _LEAST_SCORE + share, message)
        for column, share, expected, message in [*_changes(profile, later, schema, uses), *others]
    ]
    frame = pl.DataFrame(lines, _LINES, orient="row")
    frame = frame.with_columns(pl.col("rows").max().over("column"))
    return frame.sort(-pl.col("score").max().over("column"), "column", -pl.col("score"))


def _changes(
    profile: Profile, later: Tally, schema: Schema, uses: list[ColumnUse]
) -> Iterator[Change]:
    numbers, categories, rows = schema.numbers, categories_of(schema), profile.distinct.rows
    names = [*schema.number_sources, *(f.name for f in schema.categories), *schema.by[:1]]
    tests = len(numbers) + len(categories) + len(profile.filled) + 1
    others = [date.name for date in schema.dates] + [vector.name for vector in schema.vectors]
    filled = dict(zip(others, zip(profile.filled, later.filled, strict=True), strict=True))
    had = [*profile.numbers.sum(axis=1).tolist(), *map(sum, profile.categories)]
    has = [*later.numbers.sum(axis=1).tolist(), *(int(own.sum()) for own in later.categories)]
    # The days between two dates have the gaps of those dates, which are there already.
    for name, counts in zip(names, zip(had, has, strict=True), strict=False):
        filled.setdefault(name, counts)
    found = dict(_shifts(profile, later, numbers, tests))
    for own, (before, after) in enumerate(zip(profile.categories, later.categories, strict=True)):
        if any(before) and after.any():
            mix = _new_mix(categories[own], np.array(before), after, later.new_values[own], tests)
            found[len(numbers) + own] = mix
    for at, change in found.items():
        if change and had[at] and has[at] and at not in profile.bins.clocks:
            share, expected, message = change
            yield Change(names[at], share * has[at] / later.rows, expected, message)
    strays = {use.name for use in uses if use.strays}
    for name, (then, now) in filled.items():
        gaps = Shares(1 - then / rows, rows, 1 - now / later.rows, later.rows)
        if gaps.after > gaps.before and gaps.differ(tests):
            was, empty = _percent(gaps.before), "empty" + " or unreadable" * (name in strays)
            message = f"{name} is {_percent(gaps.after)} {empty} ({was} in training)"
            yield Change(name, gaps.move, f"{was} empty", message)
    yield from _repeats(profile, later, tests)


def _shifts(
    profile: Profile, later: Tally, numbers: list[NumberFeature], tests: int
) -> Iterator[tuple[int, tuple[float, str, str] | None]]:
    """All numbers are tested at once, and only those that moved are looked at one by one."""
    below, edges = Shares.below(profile.numbers, later.numbers), profile.bins.edges
    each_tests = tests * np.minimum(np.isfinite(edges).sum(axis=1) + 1, _PERCENTILE_TESTS)
    proven = dict(_off_their_lines(profile, later, below, tests))
    # The evidence is at most this (by the chi-squared bound), and that takes no logarithms.
    total = below.rows + below.later_rows
    both = (below.before * below.rows + below.after * below.later_rows) / total
    most = below.move**2 * (below.rows * below.later_rows / total)
    may_differ = most > np.log(each_tests / _FALSE_ALARMS)[:, None] * both * (1 - both)
    may_differ &= below.move >= _LEAST_SHARE
    for at in sorted({*np.flatnonzero(may_differ.any(axis=1)).tolist(), *proven}):
        own, shown = below.of(at), later.shown[:, at]
        moved = own.differ(each_tests[at]) | proven.get(at, False)
        if marks := edges[at][np.isfinite(edges[at])].tolist():
            yield at, _shift(numbers[at], marks, own, moved, shown[~np.isnan(shown)])


def _off_their_lines(
    profile: Profile, later: Tally, below: Shares, tests: int
) -> Iterator[tuple[int, np.ndarray]]:
    """For some numbers, the large moves that a partner shows to be more than chance.

    200 prices that vary widely hide a rise of 30%, but not beside the weights of the goods.
    """
    (had, rows), (has, later_rows) = profile.sides.T, later.sides.T
    are_filled, rows, later_rows = rows * later_rows > 0, rows.clip(1), later_rows.clip(1)
    above = Shares(had / rows, rows, has / later_rows, later_rows)
    for line in np.flatnonzero(are_filled & above.differ(tests * _PERCENTILE_TESTS)):
        column, other = profile.bins.lines.pairs[:, line].tolist()
        own, partner, rose = below.of(column), below.of(other), (above.after > above.before)[line]
        moved = own.are_large() & ((own.after < own.before) == rose)
        # Either of the two may have left the line.
        if (own.evidence() * moved).max(initial=0) > partner.evidence().max(initial=0):
            yield column, moved


def _shift(
    feature: NumberFeature, edges: list[float], below: Shares, moved: np.ndarray, shown: np.ndarray
) -> tuple[float, str, str] | None:
    if not moved.any():
        return None
    name = feature.name
    at, usual = int(np.argmax(below.move * moved)), feature.span(feature.low, feature.high)
    values, copies = np.unique(shown, return_counts=True)
    if len(shown) and (most := copies.max() / len(shown)) >= 0.9:
        value = float(values[copies.argmax()])
        had = np.diff(below.before)[2 * edges.index(value)] if value in edges else 0
        if had < most - _LEAST_SHARE:
            was = f"{_percent(had)} in training" if had else f"typically {usual} in training"
            message = f"{name} is {feature.spell(value)} in {_percent(most)} of rows ({was})"
            return most - had, usual, message
    is_higher = below.after[at] < below.before[at]
    middle = min(int(np.searchsorted(below.before, 0.5)) // 2, len(edges) - 1)
    median = edges[middle]
    now = float(np.quantile(shown, 0.5, method="lower")) if len(shown) else median
    # The median is quoted if it shows the change. It does not if only the spread or a tail moved.
    shows = (now > median) == is_higher and feature.spell(now) != feature.spell(median)
    if shows and below.move[2 * middle + int(is_higher)] > below.move[at] / 3:
        medians = f"about {feature.spell(now)} ({feature.spell(median)} in training)"
        detail = f"is {'higher' if is_higher else 'lower'}: its median is {medians}"
    else:
        is_upper = below.before[at] > 0.5
        side = (("below", "at most"), ("at least", "above"))[int(is_upper)][at % 2]
        had, has = (_percent(abs(int(is_upper) - s[at])) for s in (below.before, below.after))
        detail = f"is {side} {feature.spell(edges[at // 2])} in {has} of rows ({had} in training)"
    return float(below.move[at]), usual, f"{name} {detail}"


def _new_mix(
    feature: CategoryFeature,
    before: np.ndarray,
    after: np.ndarray,
    new_values: Counter[str],
    tests: int,
) -> tuple[float, str, str] | None:
    """The values that moved beyond chance are sized together, for many small moves add up."""
    rows, later_rows = before.sum(), after.sum()
    seen = np.flatnonzero(before[:-1])
    # New values are about as common as those that training saw once (Good and Turing).
    usual = min((before[-1] + np.count_nonzero(before[:-1] == 1)) / rows, 1)
    new = max((later_rows - after[seen].sum()) / later_rows, usual)
    each = Shares(
        np.r_[before[seen] / rows, usual], rows, np.r_[after[seen] / later_rows, new], later_rows
    )
    moved, rose = each.beat_chance(tests * len(each.before)), each.after > each.before
    sides = np.array([moved & rose, moved & ~rose])
    together = Shares(sides @ each.before, rows, sides @ each.after, later_rows)
    if not (together.are_large().any() or (moved & each.are_large()).any()):
        return None
    # The value that took another's place says more than the one that left.
    at = int(np.argmax(moved * each.move * (1 + rose)))
    had, has = _percent(each.before[at]), _percent(each.after[at])
    if at == len(seen):
        commonest = min(new_values, key=lambda value: (-new_values[value], value), default=None)
        example = f", such as {commonest}," if commonest else ""
        message = f"{feature.name} has new values{example} in {has} of rows"
    else:
        value = feature.spell(int(seen[at]))
        message = f"{feature.name} is {value} in {has} of rows ({had} in training)"
    return float(together.move.max()), f"{had} of rows", message


def _repeats(profile: Profile, later: Tally, tests: int) -> Iterator[Change]:
    training, now = profile.distinct, later.hashes.distinct(later.rows).repeated_share
    shares = Shares(training.repeated_share_among(later.rows), training.rows, now, later.rows)
    if now > shares.before and shares.differ(tests):
        was = _percent(training.repeated_share)
        message = f"{_percent(now)} of rows repeat an earlier row ({was} in training)"
        yield Change(None, shares.move, f"{was} of rows", message)

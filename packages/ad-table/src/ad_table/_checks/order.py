"""Order and signs: one date or number is never above another, or never below zero.

Two columns that merely tend to differ also cross now and then. A rule shows as an edge: many rows
come close to it from within, and far fewer lie as close beyond.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from operator import gt, lt
from typing import Self

import numpy as np

from ad_table._checks.base import CellCheck, Findings, Training
from ad_table._checks.scale import by_share
from ad_table._saved import saved
from ad_table._schema.columns import Column, Columns, neighbourhoods
from ad_table._schema.dates import DAY, DateFeature
from ad_table._schema.partition import Partition
from ad_table._schema.row import Row

_SEARCH_ROWS, _NEIGHBOURS = 1_000, 30
_FEWEST_ROWS = 50
_MOST_PAIRS = 20
#: The share of the rows that may break a rule. Numbers keep an order by chance more often.
_MOST_BROKEN = {"date": 0.03, "number": 0.005}
# Near an edge, this many times as many rows lie within as beyond.
_EDGE = 10
_NOISE = 1e-10


@saved("ordering", "low", "high", "kept", "rows")
@dataclass(frozen=True)
class Ordering:
    """Column ``low`` was not above column ``high`` in ``kept`` of ``rows``. None stands for 0."""

    low: str | None
    high: str | None
    kept: int = 0
    rows: int = 0

    @property
    def columns(self) -> list[str]:
        return [name for name in (self.low, self.high) if name is not None]

    def margins(self, columns: Columns) -> np.ndarray:
        low, high = (0 if name is None else columns[name].numbers for name in (self.low, self.high))
        features = [columns[name].feature for name in self.columns]
        if any(isinstance(each, DateFeature) and not each.has_time for each in features):
            return np.asarray(high // DAY - low // DAY)  # noon is not after that same day
        margins = np.asarray(high - low)
        # 0.1 + 0.2 is not above 0.3, nor is what is left of 0.3 after taking both a debt.
        at = np.flatnonzero(margins < 0)
        size = np.abs(columns[self.columns[0]].numbers[at])
        margins[at[-margins[at] < np.maximum(1e-13 * size, _NOISE)]] = 0
        return margins

    def holds_by_spans(self, columns: Columns) -> bool:
        top = 0 if self.low is None else columns.span_of(self.low)[1]
        return top <= (0 if self.high is None else columns.span_of(self.high)[0])

    def tested(self, columns: Columns) -> "Ordering | None":
        margins = self.margins(columns)
        beyond, within = -margins[margins < 0], margins[margins >= 0]
        role, telling = columns[self.columns[0]].role, np.count_nonzero(within)
        if telling < _FEWEST_ROWS or len(beyond) > _MOST_BROKEN[role] * telling:
            return None
        if len(beyond):
            # Wrong cells miss by far. A tail that crosses is as dense just beyond as just within.
            close = np.quantile(within, min(3 * len(beyond) / len(within), 1))
            has_edge = bool((within <= np.median(beyond)).sum() >= _EDGE * len(beyond))
            has_edge &= bool(4 * (beyond <= close).sum() <= len(beyond))
        else:
            has_edge = role == "date" or np.quantile(within, 0.02) <= np.median(within) / 5
        rows = len(within) + len(beyond)
        return Ordering(self.low, self.high, len(within), rows) if has_edge else None

    def describe(self, columns: Columns, row: int) -> tuple[str, str]:
        first, *other = (columns[name] for name in self.columns)
        unlike = f"unlike {self.kept:,} of {self.rows:,} rows"
        if not other:
            usual, fault = ("more", "negative") if self.low is None else ("less", "positive")
            return f"0 or {usual}", f"{first.cite(row)} is {fault}, {unlike}"
        word = "after" if isinstance(first.feature, DateFeature) else "above"
        message = f"{first.cite(row)} is {word} {other[0].cite(row)}, {unlike}"
        return f"not {word} {other[0].show(row)}", message


def _pairs(columns: Sequence[Column]) -> Iterator[Ordering]:
    values = np.array([column.numbers for column in columns])
    role = columns[0].role
    above = np.count_nonzero(values[:, None] > values, axis=2)
    may_hold = (above <= 2 * _MOST_BROKEN[role] * above.T) & (above.T >= _FEWEST_ROWS)
    for low, high in np.argwhere(may_hold).tolist():
        # Amounts of different sizes keep their order in any pairing of rows, so it shows nothing.
        if role != "number" or np.mean(values[low] > np.roll(values[high], 1)) >= 0.2:
            yield Ordering(columns[low].name, columns[high].name)


def _signs(columns: Sequence[Column]) -> Iterator[Ordering]:
    for column in columns:
        negative, positive = (np.count_nonzero(is_so(column.numbers, 0)) for is_so in (lt, gt))
        if min(negative, positive) <= 10 * _MOST_BROKEN["number"] * len(column.numbers) + 2:
            name = column.name
            yield Ordering(None, name) if positive >= negative else Ordering(name, None)


@saved("order", "rules")
@dataclass(frozen=True)
class Order(CellCheck):
    rules: list[Ordering]

    @classmethod
    def learn(cls, training: Training) -> Self | None:
        few, sample = training.sample.columns.sample(_SEARCH_ROWS), training.sample.columns.sample()
        dates = [few[date.name] for date in training.sample.cells.schema.dates if date.has_date]
        pairs = [
            pair
            for columns in (dates, few.with_role("number"))
            for near in neighbourhoods(columns, _NEIGHBOURS)
            for pair in _pairs(near)
        ]
        signs = list(_signs(few.with_role("number")))
        tested = (each.tested(sample) for each in list(dict.fromkeys(pairs))[:_MOST_PAIRS] + signs)
        rules = [rule for rule in tested if rule]
        return cls(rules) if rules else None

    def score_one(self, row: Row) -> float | None:
        for rule in self.rules:
            low = 0 if rule.low is None else row.number_of(rule.low)
            if low > (0 if rule.high is None else row.number_of(rule.high)):
                return None
        return 0.0

    def find(self, rows: Partition) -> Iterator[Findings]:
        for rule in self.rules:
            if rule.holds_by_spans(rows.columns):
                continue
            names, at = rule.columns, np.flatnonzero(rule.margins(rows.columns) < 0)
            if not len(at):
                continue
            is_date = isinstance(rows.columns[names[0]].feature, DateFeature)
            share = max(rule.rows - rule.kept, 0.3) / rule.rows
            score = by_share(share, 0.05, 3.0) if is_date else by_share(share, 0.01, 2.0)
            describe = partial(rule.describe, rows.columns)
            yield Findings("rule", names[0], at, score, describe, names)

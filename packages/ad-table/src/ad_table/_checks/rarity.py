"""Rare categories and odd dates: "currency CHF is rare (2 of 9,000 rows)".

They stay out of the detector's matrix. A detector measures each column against its own spread, so
a column that is 0 for most rows would make every minority an anomaly.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ad_table._checks.base import Check, Explanation, Training, Wording
from ad_table._features.rarity import Facet, Rarity, Tally
from ad_table._saved import saved
from ad_table._schema.cells import Cells
from ad_table._schema.partition import Partition

_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")


@saved("rare values", "rarity")
@dataclass(frozen=True)
class RareValues(Check):
    """Categories and dates share one allowance for the surprise that comes by chance."""

    rarity: Rarity

    @classmethod
    def learn(cls, training: Training) -> Self | None:
        if not training.cells.schema.numbers:  # then rarity is what the detector sees
            return None
        rarity = Rarity.learn(training.cells, training.counts)
        return cls(rarity) if rarity else None

    def score(self, rows: Partition) -> np.ndarray:
        return self.rarity.encode(rows.cells)

    def explain(self, rows: Partition) -> Explanation:
        return self.share_out(rows.cells, self.score(rows))

    def share_out(self, cells: Cells, scores: np.ndarray) -> Explanation:
        """Each row's score goes to its most surprising value, and parts of it to the others."""
        weights = self.rarity.weights(cells)
        shares = np.where(weights > 0, weights * scores[:, None], -np.inf)
        words = _Words(self.rarity, cells)
        return Explanation([*self.rarity.sources(cells.schema)], shares, words.describe)


class _Words:
    def __init__(self, rarity: Rarity, cells: Cells) -> None:
        self._cells, self._tallies, self._periods = cells, rarity.tallies, rarity.periods
        self._facts = [
            (*tally.look_up(cells), *(f.codes(cells) for f in (tally.subject, tally.beside)))
            for tally in rarity.tallies
        ]

    def describe(self, row: int, signals: list[int]) -> dict[int, Wording]:
        """Words for each signal that is about a new column."""
        words: dict[int, Wording] = {}
        named: set[tuple[str, int]] = set()
        for signal in signals:
            if signal >= len(self._tallies):
                words[signal] = self._out_of_period(row, self._periods[signal - len(self._tallies)])
                continue
            tally = self._tallies[signal]
            facets = {(f.kind, f.column) for f in (tally.subject, tally.beside)}
            if not facets & named:
                words[signal] = self._rare(row, tally, *(int(a[row]) for a in self._facts[signal]))
                named |= facets
        return words

    def _rare(
        self, row: int, tally: Tally, count: int, total: int, code: int, other: int
    ) -> Wording:
        subject, seen = self._cite(tally.subject, row, code), f"{count:,} of {total:,} rows"
        if tally.subject.kind == "weekday":
            return Wording(
                "date", None, f"{subject} is a {_WEEKDAYS[code]}, which is rare ({seen})"
            )
        if tally.subject.kind == "hour":
            return Wording("date", None, f"{subject} is at a rare hour ({seen})")
        if tally.partner is None:
            how = f"is rare ({seen})" if count else "was not seen in training"
            return Wording("rare", None, f"{subject} {how}")
        usual = self._cells.schema.categories[tally.subject.column].spell(tally.usual_beside(other))
        beside = self._cite(tally.partner, row, other)
        return Wording(
            "rare", usual, f"{subject} is rare for {beside} ({seen}; most often {usual})"
        )

    def _out_of_period(self, row: int, column: int) -> Wording:
        date, seconds = self._cells.schema.dates[column], self._cells.dates[row, column]
        period = " to ".join(date.spell(end, time=False) for end in (date.early, date.late))
        side = "late" if seconds > date.late else "early"
        return Wording("date", period, f"{date.cite(seconds)} is {side} (typically {period})")

    def _cite(self, facet: Facet, row: int, code: int) -> str:
        cells, schema = self._cells, self._cells.schema
        if facet.kind == "group" and schema.group:
            return schema.group.cite(code)
        if facet.kind == "category":
            return schema.categories[facet.column].cite(code)
        if facet.kind == "band":
            return schema.numbers[facet.column].cite(cells.numbers[row, facet.column])
        return schema.dates[facet.column].cite(cells.dates[row, facet.column])

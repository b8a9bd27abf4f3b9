"""One column's text is part of another's, as a surname is of the full name."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import pairwise, permutations
from typing import Self

import polars as pl

from ad_table._checks.base import CellCheck, Findings, Training
from ad_table._checks.scale import WEAKEST, by_share
from ad_table._saved import saved
from ad_table._schema.columns import Column
from ad_table._schema.partition import Partition
from ad_table._schema.row import Row

_SEARCH_ROWS, _SAMPLE_ROWS = 60, 20_000
_FEWEST_ROWS = 20
_MOST_COLUMNS, _MOST_RULES = 30, 8
_LEAST_KEPT, _FLAGGED_BELOW = 0.65, 0.03


def _holds(part: Column, whole: Column) -> pl.Series:
    inner, outer = (pl.lit(column.text).str.to_lowercase() for column in (part, whole))
    return pl.select(outer.str.contains(inner, literal=True)).to_series()


def _may_hold(parts: list[str | None], wholes: list[str | None]) -> bool:
    """In its own row, a part must be found far more often than in the next."""
    pairs = [(a, b) for a, b in zip(parts, wholes, strict=True) if a and b]
    inside = sum(a in b for a, b in pairs)
    if inside < max(_FEWEST_ROWS, len(pairs) / 2):
        return False
    return 3 * sum(a in b for (a, _), (_, b) in pairwise(pairs)) < inside


@saved("parts", "rules")
@dataclass(frozen=True)
class Parts(CellCheck):
    """Each rule is the part's column, the whole's, the rows that keep it and the rows counted."""

    rules: list[tuple[str, str, int, int]]

    @classmethod
    def learn(cls, training: Training) -> Self | None:
        few, sample = (training.sample.columns.sample(n) for n in (_SEARCH_ROWS, _SAMPLE_ROWS))
        columns = few.with_role("category", "id", "text")[:_MOST_COLUMNS]
        texts = {column.name: column.text.str.to_lowercase().to_list() for column in columns}
        rules: list[tuple[str, str, int, int]] = []
        for part, whole in permutations(texts, 2):
            is_new = len(rules) < _MOST_RULES and all(rule[:2] != (whole, part) for rule in rules)
            if is_new and _may_hold(texts[part], texts[whole]):
                holds = _holds(sample[part], sample[whole])
                if (kept := int(holds.sum())) >= _LEAST_KEPT * holds.count():
                    rules.append((part, whole, kept, holds.count()))
        return cls(rules) if rules else None

    def score_one(self, row: Row) -> float | None:
        pairs = ((row.key(part), row.key(whole)) for part, whole, *_ in self.rules)
        return None if any(a and b and a.lower() not in b.lower() for a, b in pairs) else 0.0

    def find(self, rows: Partition) -> Iterator[Findings]:
        columns = rows.columns
        for part, whole, kept, counted in self.rules:
            if columns.has(part, whole):
                at = (~_holds(columns[part], columns[whole])).arg_true().to_numpy()
                score = float(by_share((counted - kept + 1) / counted, _FLAGGED_BELOW, 2.5))
                holds = f"as it does in {kept:,} of {counted:,} rows"
                describe = partial(_describe, columns[part], columns[whole], holds)
                yield Findings("rule", whole, at, max(score, WEAKEST), describe, [part, whole])


def _describe(part: Column, whole: Column, holds: str, row: int) -> tuple[None, str]:
    return None, f"{whole.cite(row)} does not contain {part.cite(row)}, {holds}"

"""One column's text is part of another's, as a surname is of the full name."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise, permutations
from typing import Self

import polars as pl

from ad_table._checks.base import CellCheck, Findings, Training
from ad_table._checks.blame import Blame
from ad_table._checks.kinds_of_row import count_by_kind, is_told_by, kind_columns
from ad_table._checks.scale import WEAKEST, by_share
from ad_table._saved import saved
from ad_table._schema.columns import Columns
from ad_table._schema.partition import Partition
from ad_table._schema.row import Row

_SEARCH_ROWS, _SAMPLE_ROWS = 60, 20_000
_FEWEST_ROWS, _FEWEST_VALUES = 20, 10
_MOST_COLUMNS, _MOST_RULES = 30, 8
_LEAST_KEPT, _FLAGGED_BELOW = 0.65, 0.03


def _may_hold(parts: list[str | None], wholes: list[str | None]) -> bool:
    """In its own row, a part must be found far more often than in the next."""
    pairs = [(a, b) for a, b in zip(parts, wholes, strict=True) if a and b]
    inside = sum(a in b for a, b in pairs)
    if inside < max(_FEWEST_ROWS, len(pairs) / 2):
        return False
    return 3 * sum(a in b for (a, _), (_, b) in pairwise(pairs)) < inside


@saved("containment", "part", "whole", "by", "exempt", "kept", "rows")
@dataclass(frozen=True)
class Containment:
    """It held in ``kept`` of ``rows``, apart from the kinds of row in ``by`` that are exempt."""

    part: str
    whole: str
    by: str | None = None
    exempt: Sequence[str] = ()
    kept: int = 0
    rows: int = 0

    @classmethod
    def learn(cls, part: str, whole: str, sample: Columns) -> Self:
        rule = cls(part, whole)
        broken = (~rule.holds(sample)).fill_null(False).to_numpy()
        if by := next((by for by in kind_columns(sample) if is_told_by(by, broken)), None):
            counts = count_by_kind(by, broken)
            exempt = by.values.filter((counts >= 0.9 * by.counts) & (counts >= 3))
            rule = cls(part, whole, by.name, exempt.to_list())
        holds = rule.holds(sample)
        return replace(rule, kept=int(holds.sum()), rows=holds.count())

    def holds(self, columns: Columns) -> pl.Series:
        """Null for a row that it does not apply to."""
        inner, outer = (pl.lit(columns[n].text).str.to_lowercase() for n in (self.part, self.whole))
        holds = outer.str.contains(inner, literal=True)
        if self.by and self.exempt:
            holds = pl.when(~columns[self.by].text.is_in([*self.exempt]).fill_null(False)).then(
                holds
            )
        return pl.select(holds).to_series()

    def describe(self, columns: Columns, blamed: str, row: int) -> tuple[None, str]:
        part, whole = columns[self.part].cite(row), columns[self.whole].cite(row)
        fault = f"{part} is not in {whole}" if blamed == self.part else f"{whole} lacks {part}"
        return None, f"{fault}, unlike {self.kept:,} of {self.rows:,} rows"


@saved("parts", "rules")
@dataclass(frozen=True)
class Parts(CellCheck):
    rules: list[Containment]

    @classmethod
    def learn(cls, training: Training) -> Self | None:
        few, sample = (training.sample.columns.sample(n) for n in (_SEARCH_ROWS, _SAMPLE_ROWS))
        columns = few.with_role("category", "id", "text")[:_MOST_COLUMNS]
        texts = {column.name: column.text.str.to_lowercase().to_list() for column in columns}
        found: dict[frozenset[str], Containment] = {}
        for part, whole in permutations(texts, 2):
            is_new = len(found) < _MOST_RULES and frozenset([part, whole]) not in found
            # Between two short lists of values, it is a dependency.
            if (
                is_new
                and len(few[whole].values) > _FEWEST_VALUES
                and _may_hold(texts[part], texts[whole])
            ):
                rule = Containment.learn(part, whole, sample)
                if rule.kept >= max(_LEAST_KEPT * rule.rows, _FEWEST_ROWS):
                    found[frozenset([part, whole])] = rule
        return cls(list(found.values())) if found else None

    def score_one(self, row: Row) -> float | None:
        pairs = ((row.key(rule.part), row.key(rule.whole)) for rule in self.rules)
        return None if any(a and b and a.lower() not in b.lower() for a, b in pairs) else 0.0

    def find(self, rows: Partition) -> Iterator[Findings]:
        columns, blame, breaches = rows.columns, Blame(len(rows)), []
        rules = [r for r in self.rules if columns.has(r.part, r.whole, r.by or r.part)]
        for rule in rules:
            holds = rule.holds(columns)
            breaches.append((~holds).arg_true().to_numpy())
            blame.count([rule.part, rule.whole], holds.fill_null(False).to_numpy(), breaches[-1])
        for rule, at in zip(rules, breaches, strict=True):
            share = (rule.rows - rule.kept + 1) / rule.rows
            score = max(float(by_share(share, _FLAGGED_BELOW, 2.5)), WEAKEST)
            names = [rule.whole, rule.part]
            blamed = blame.among(names, at)
            for n, name in enumerate(names):
                describe = partial(rule.describe, columns, name)
                yield Findings("rule", name, at[blamed == n], score, describe, names)

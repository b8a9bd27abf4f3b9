"""The rules that the user declares with --rule. A row breaks one if it is false there.

As in a database's CHECK, a rule that a blank cell leaves undecided is not broken.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
import polars as pl

from ad_table._checks.base import CellCheck, Findings, Training
from ad_table._checks.scale import HIGHEST
from ad_table._checks.sql import Rule, refusal
from ad_table._saved import saved
from ad_table._schema.columns import Column, Columns, decimals_of
from ad_table._schema.dates import DateFeature
from ad_table._schema.partition import Partition
from ad_table._wording import quoted

_TRUTHS = {"true": True, "false": False}


@saved("declared rule", "text", "slack", "truths")
@dataclass(frozen=True)
class Declared:
    """``slack`` has the rounding of each column that is read as numbers.

    ``truths`` are the columns that are read as true and false.
    """

    text: str
    slack: dict[str, float]
    truths: list[str]

    @classmethod
    def learn(cls, text: str, rows: Partition) -> "Declared":
        sample = rows.columns.sample()
        names = Rule.parse(text, lambda name: rows.table.find(name, "--rule")[0]).columns
        if unusable := [name for name in names if not (sample.has(name) and sample[name].role)]:
            why = next(use.why for use in rows.uses if use.name == unusable[0])
            raise refusal(text, f"column {quoted(unusable[0])} cannot be used ({why})")
        columns = [sample[name] for name in names]
        slack = {c.name: _slack(c.numbers) for c in columns if c.role == "number"}
        # A code or a constant may be meant as a text or as a number. The rule tells which.
        as_text = cls(text, slack, [])
        others = [column for column in columns if not column.feature]
        as_values = replace(
            as_text,
            slack=slack | {c.name: 0.0 for c in others if _numbers(c).count() > len(c.text) / 2},
            truths=[c.name for c in others if c.values.str.to_lowercase().is_in([*_TRUTHS]).all()],
        )
        try:
            as_text.broken(sample)
        except ValueError:
            as_values.broken(sample)
            return as_values
        return as_text

    def rule(self, columns: Columns) -> Rule:
        """It is parsed each time, so a model file can hold nothing that --rule would refuse."""

        def find(name: str) -> str:
            if not (column := columns.get(name)):
                raise refusal(self.text, f"there is no column {quoted(name)}")
            known = (each for each in (*self.slack, *self.truths) if columns.has(each))
            same = (each for each in known if columns[each].source.name == column.source.name)
            return next(same, column.source.name)

        return Rule.parse(self.text, find)

    def broken(self, columns: Columns) -> np.ndarray:
        rule = self.rule(columns)
        cells = {f"c{n}": self._cells(columns[name]) for n, name in enumerate(rule.columns)}
        try:
            holds = pl.DataFrame(cells).sql(rule.query(self.slack))["holds"]
        except pl.exceptions.PolarsError as error:
            raise refusal(self.text, str(error).partition("\n")[0]) from error
        if holds.dtype != pl.Boolean or len(holds) != columns.rows:
            raise refusal(self.text, 'it must be true or false for a row, as "net <= total" is')
        return (~holds).arg_true().to_numpy()

    def _cells(self, column: Column) -> pl.Series:
        if isinstance(column.feature, DateFeature):
            moments = (column.keys * 1e6).round().cast(pl.Int64).cast(pl.Datetime("us"))
            return moments if column.feature.has_date else moments.dt.time()
        if column.name in self.truths:
            return column.text.str.to_lowercase().replace_strict(_TRUTHS, default=None)
        return _numbers(column) if column.name in self.slack else column.text


def _numbers(column: Column) -> pl.Series:
    return column.keys.cast(pl.Float64, strict=False)


def _slack(numbers: np.ndarray) -> float:
    decimals = decimals_of(numbers[~np.isnan(numbers)], 0.99)
    return 0.5 * 10.0**-decimals


@saved("declared rules", "rules")
@dataclass(frozen=True)
class DeclaredRules(CellCheck):
    rules: list[Declared]

    @classmethod
    def learn(cls, training: Training) -> Self | None:
        rules = [Declared.learn(text, training.sample) for text in training.rules]
        return cls(rules) if rules else None

    def find(self, rows: Partition) -> Iterator[Findings]:
        for each in self.rules:
            names = each.rule(rows.columns).columns
            describe = partial(_describe, each.text, [rows.columns[name] for name in names])
            yield Findings("rule", names[0], each.broken(rows.columns), HIGHEST, describe)


def _describe(rule: str, columns: list[Column], row: int) -> tuple[None, str]:
    first, *others = (
        column.cite(row) if column.show(row) else f"{column.name} (empty)" for column in columns[:5]
    )
    beside = f", with {', '.join(others)}" if others else ""
    return None, f"{first} breaks the rule {' '.join(rule.split())}{beside}"

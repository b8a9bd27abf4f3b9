"""A column that the detector sees, and how to speak of its values."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ad_table.columns.numbers import NumberFormat

_SAMPLE_ROWS = 20_000


@dataclass(frozen=True)
class NumberFeature:
    """A number column. Nine values in ten lie between ``low`` and ``high``."""

    name: str
    format: NumberFormat
    low: float
    high: float
    decimals: int

    @classmethod
    def learn(cls, name: str, format: NumberFormat, values: np.ndarray) -> "NumberFeature":
        """``values`` has no gaps."""
        if len(values) > _SAMPLE_ROWS:
            values = np.random.default_rng(0).choice(values, _SAMPLE_ROWS)
        low, high = (float(q) for q in np.quantile(values, [0.05, 0.95], method="nearest"))
        # The column's own decimals, unless they are far more than its spread calls for.
        spread = high - low or float(np.ptp(values)) or 1.0
        enough = max(0, 2 - math.floor(math.log10(spread)))
        own = (d for d in range(min(enough + 3, 11)) if _fits(values, d))
        decimals = next(own, enough)
        if decimals and _fits(np.array([low, high]), 0) and spread >= 1000:
            decimals = 0  # a few cents among round thousands
        return cls(name, format, low, high, decimals)

    def is_typical(self, value: float) -> bool:
        return self.low <= value <= self.high

    def is_extreme(self, value: float) -> bool:
        """Whether the value needs no other column to look wrong."""
        margin = (self.high - self.low) / 2
        return value < self.low - margin or value > self.high + margin

    def cite(self, value: float) -> str:
        """The column and a value of it: "amount 48,200"."""
        return f"{self.name} {self._spell(value)}"

    def describe(self, value: float) -> str:
        """
        >>> NumberFeature("amount", NumberFormat(), 900, 2100, 0).describe(48200)
        'amount 48,200 is high (typically 900 to 2,100)'
        """
        side = "high" if value > self.high else "low"
        return f"{self._cite_exactly(value)} is {side} (typically {self._typical})"

    def describe_beside(self, value: float, expected: float, context: str) -> str:
        """
        >>> NumberFeature("tax", NumberFormat(), 20, 200, 0).describe_beside(50, 145, "amount 726")
        'tax 50 is low for amount 726 (typically about 145)'
        """
        clause = f"{self.cite(value)} is {'high' if value > expected else 'low'} for {context}"
        # The expectation comes from a straight line, which is not to be trusted far out.
        if self.is_typical(expected):
            return f"{clause} (typically about {self._spell(expected)})"
        return clause

    @cached_property
    def _typical(self) -> str:
        low, high = self._spell(self.low), self._spell(self.high)
        return low if low == high else f"{low} to {high}"

    def _cite_exactly(self, value: float) -> str:
        """Rounding must not give "rate 0 is high (typically 0)"."""
        edge = self.high if value > self.high else self.low
        if abs(value - edge) > 0.99 * 10.0**-self.decimals:
            return self.cite(value)
        decimals = max(self.decimals, -math.floor(math.log10(abs(value - edge))))
        return f"{self.name} {self._spell(value, decimals)}"

    def _spell(self, value: float, decimals: int | None = None) -> str:
        are_years = self.decimals == 0 and self.low >= 1800 and self.high <= 2100
        return self.format.spell(value, decimals or self.decimals, grouped=not are_years)


def _fits(values: np.ndarray, decimals: int) -> bool:
    return bool((np.round(values, decimals) == values).all())

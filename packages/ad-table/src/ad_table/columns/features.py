"""A column that the detector sees, and how to speak of its values."""

import math
from dataclasses import dataclass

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
        spread = high - low or abs(high) or float(np.ptp(values)) or 1.0
        enough = max(0, 2 - math.floor(math.log10(spread)))
        own = (d for d in range(min(enough + 3, 11)) if (np.round(values, d) == values).all())
        return cls(name, format, low, high, next(own, enough))

    def is_typical(self, value: float) -> bool:
        return self.low <= value <= self.high

    def cite(self, value: float) -> str:
        """The column and a value of it: "amount 48,200"."""
        return f"{self.name} {self.format.spell(value, self.decimals)}"

    def describe(self, value: float) -> str:
        """
        >>> NumberFeature("amount", NumberFormat(), 900, 2100, 0).describe(48200)
        'amount 48,200 is high (typically 900 to 2100)'
        """
        low, high = (self.format.spell(end, self.decimals) for end in (self.low, self.high))
        typical = low if low == high else f"{low} to {high}"
        side = "high" if value > self.high else "low"
        return f"{self.cite(value)} is {side} (typically {typical})"

"""A number column, and how to speak of its values."""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from ad_table._saved import saved
from ad_table._schema.number_format import NumberFormat

_SAMPLE_ROWS = 20_000
# A value is not shown rounded by more than this share of itself.
_MOST_ROUNDING = 0.02


def sample_rows(count: int, most: int = _SAMPLE_ROWS) -> np.ndarray | slice:
    """All of ``count`` rows, or a repeatable draw of ``most``, in their order."""
    if count <= most:
        return slice(None)
    return _drawn(count, most)


def sample_positions(count: int, most: int) -> np.ndarray:
    """``sample_rows``, always as positions."""
    return np.arange(count) if count <= most else _drawn(count, most)


@lru_cache(maxsize=8)  # each column of a table asks for the same draw
def _drawn(count: int, most: int) -> np.ndarray:
    rows = np.sort(np.random.default_rng(0).choice(count, most, replace=False))
    rows.flags.writeable = False
    return rows


@saved("number", "name", "format", "low", "high", "decimals", "knee")
@dataclass(frozen=True)
class NumberFeature:
    """A number column. Nine values in ten lie between ``low`` and ``high``.

    With a ``knee`` it is judged on a scale that is logarithmic beyond that size, and linear
    within, so zero and negative values keep their place.
    """

    name: str
    format: NumberFormat
    low: float
    high: float
    decimals: int
    knee: float = 0.0

    @classmethod
    def learn(cls, name: str, format: NumberFormat, values: np.ndarray) -> "NumberFeature":
        """``values`` has no gaps."""
        values = np.sort(values[sample_rows(len(values))])
        low, high = (float(values[round(share * (len(values) - 1))]) for share in (0.05, 0.95))
        # The column's own decimals, unless they are far more than its spread calls for.
        spread = high - low or float(np.ptp(values)) or 1.0
        enough = max(0, 2 - math.floor(math.log10(spread)))
        candidates = (d for d in range(min(enough + 3, 11)) if _fits(low, d) and _fits(high, d))
        own = (d for d in candidates if (np.round(values, d) == values).all())
        decimals = next(own, enough)
        if decimals and _fits(low, 0) and _fits(high, 0) and spread >= 1000:
            decimals = 0  # a few cents among round thousands
        return cls(name, format, low, high, decimals)

    def scaled(self, values: Any) -> Any:
        """Values in the user's units, on the scale that the column is judged on."""
        return np.arcsinh(values / self.knee) if self.knee else values

    def unscaled(self, value: float) -> float:
        return math.sinh(min(max(value, -700), 700)) * self.knee if self.knee else value

    def is_typical(self, value: float) -> bool:
        return self.low <= value <= self.high

    def is_extreme(self, value: Any) -> Any:
        """Whether the value needs no other column to look wrong."""
        lowest, highest = self._fences
        return (value < lowest) | (value > highest)

    def cite(self, value: float) -> str:
        """The column and a value of it: "amount 48,200"."""
        return f"{self.name} {self.spell(value)}"

    def describe(self, value: float) -> str:
        """
        >>> NumberFeature("amount", NumberFormat(), 900, 2100, 0).describe(48200)
        'amount 48,200 is high (typically 900 to 2,100)'
        """
        return self.describe_against(value, self.low, self.high)

    def describe_against(self, value: float, low: float, high: float, context: str = "") -> str:
        """
        >>> amount = NumberFeature("amount", NumberFormat(), 5, 90_000, 0)
        >>> amount.describe_against(48200, 900, 2100, "product p17")
        'amount 48,200 is high for product p17 (typically 900 to 2,100)'
        """
        is_high = value > (low + high) / 2
        subject = self._cite_exactly(value, high if is_high else low)
        verdict = ("high" if is_high else "low") + (f" for {context}" if context else "")
        return f"{subject} is {verdict} (typically {self.span(low, high)})"

    def span(self, low: float, high: float) -> str:
        return self._own_span if (low, high) == (self.low, self.high) else self._span(low, high)

    @cached_property
    def _own_span(self) -> str:
        """Most reasons quote it."""
        return self._span(self.low, self.high)

    def _span(self, low: float, high: float) -> str:
        start, end = self.spell(low), self.spell(high)
        return start if start == end else f"{start} to {end}"

    @cached_property
    def _fences(self) -> tuple[float, float]:
        low, high = self.scaled(self.low), self.scaled(self.high)
        margin = (high - low) / 2
        return self.unscaled(low - margin), self.unscaled(high + margin)

    def _cite_exactly(self, value: float, edge: float) -> str:
        """Rounding must not give "rate 0 is high (typically 0)"."""
        if value == edge or abs(value - edge) > 0.99 * 10.0**-self.decimals:
            return self.cite(value)
        decimals = max(self.decimals, -math.floor(math.log10(abs(value - edge))))
        return f"{self.name} {self.spell(value, decimals)}"

    def spell(self, value: float, decimals: int | None = None) -> str:
        """With the column's decimals, or more if those would make it another value.

        >>> size = NumberFeature("size", NumberFormat(), 0, 9000, 0)
        >>> [size.spell(value) for value in (1.466, 0.13, 250.4)]
        ['1.47', '0.13', '250']
        """
        decimals, size = decimals or self.decimals, abs(value)
        is_noise = size < 10.0 ** (-decimals - 3) and not self.knee
        if not is_noise and abs(round(value, decimals) - value) > _MOST_ROUNDING * size:
            digits = 2 - math.floor(math.log10(size))
            decimals = next(
                d for d in range(decimals, digits + 1) if round(value, d) == round(value, digits)
            )
        are_years = self.decimals == 0 and self.low >= 1800 and self.high <= 2100
        return self.format.spell(value, decimals, grouped=not are_years)


def on_their_scales(features: list[NumberFeature], values: np.ndarray) -> np.ndarray:
    """``values`` itself if no column has a log scale, otherwise a copy."""
    bent = [j for j, feature in enumerate(features) if feature.knee]
    scaled = values.copy(order="K") if bent else values
    for j in bent:
        scaled[:, j] = features[j].scaled(values[:, j])
    return scaled


def _fits(value: float, decimals: int) -> bool:
    """As numpy rounds, which is far quicker than Python's own way."""
    factor = 10.0**decimals
    return round(value * factor) / factor == value

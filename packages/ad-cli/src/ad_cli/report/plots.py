"""What every chart is made of. Positions run from 0 to 1, rightwards and upwards."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

_SIDE = 1000  # of the SVG's view box, which the page stretches to fit
_TICKS = 5
# An axis is compressed when its values reach this many spreads from their middle.
_LONG_TAIL = 15


@dataclass(frozen=True)
class Mark:
    """An SVG path. ``style`` is its CSS class, and ``link`` the id of a table row."""

    path: str
    style: str
    tip: str = ""
    link: str = ""


@dataclass(frozen=True)
class Label:
    at: float
    text: str


@dataclass(frozen=True)
class Plot:
    title: str
    marks: list[Mark]
    x_labels: list[Label] = field(default_factory=list)
    y_labels: list[Label] = field(default_factory=list)
    flags: list[Label] = field(default_factory=list)  # above the plot


@dataclass(frozen=True)
class Axis:
    """Linear, or with a ``spread``: linear near ``middle`` and logarithmic far from it."""

    low: float
    high: float
    middle: float = 0.0
    spread: float | None = None

    @classmethod
    def linear(cls, values: np.ndarray) -> "Axis":
        low, high = float(values.min()), float(values.max())
        margin = 0.0 if high > low else max(abs(low) / 2, 1.0)
        return cls(low - margin, high + margin)

    @classmethod
    def for_scores(cls, scores: np.ndarray, threshold: float) -> "Axis":
        """One huge score must not squeeze all the others into a line."""
        ends = np.array([scores.min(), scores.max(), threshold])
        axis = cls.linear(ends[np.isfinite(ends)])
        lower, middle, upper = (float(q) for q in np.quantile(scores, [0.1, 0.5, 0.9]))
        spread = (upper - lower) / 2
        is_long = 0 < _LONG_TAIL * spread < axis.high - axis.low
        return cls(axis.low, axis.high, middle, spread) if is_long else axis

    def place(self, values: np.ndarray | float) -> np.ndarray:
        low, high = self._bend(self.low), self._bend(self.high)
        return (self._bend(values) - low) / (high - low)

    def value(self, place: float) -> float:
        low, high = self._bend(self.low), self._bend(self.high)
        bent = float(low + place * (high - low))
        return bent if self.spread is None else self.middle + self.spread * math.sinh(bent)

    def labels(self, count: int = _TICKS) -> list[Label]:
        """
        >>> [label.text for label in Axis(0.31, 0.74).labels()]
        ['0.4', '0.5', '0.6', '0.7']
        >>> [label.text for label in Axis(0, 9000, middle=3, spread=2).labels()]
        ['2', '10', '50', '500', '5,000']
        """
        if self.spread is None:
            least = (self.high - self.low) / count
            power = 10.0 ** math.floor(math.log10(least))
            step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least)
            first, last = math.ceil(self.low / step), math.floor(self.high / step)
            values = [step * multiple for multiple in range(first, last + 1)]
            if len(values) < 2 and count <= _TICKS:  # one label gives no scale
                return self.labels(count + 2)
        else:
            values = [self._round_near((n + 0.5) / count, 0.3 / count) for n in range(count)]
        return [Label(float(self.place(value)), short_number(value)) for value in values]

    def _bend(self, values: np.ndarray | float) -> np.ndarray:
        centred = np.asarray(values, dtype=float) - self.middle
        return centred if self.spread is None else np.arcsinh(centred / self.spread)

    def _round_near(self, place: float, slack: float) -> float:
        value = self.value(place)
        power = math.copysign(10.0 ** math.floor(math.log10(abs(value) or 1)), value)
        rounded = [float(f"{value:.{digits}g}") for digits in range(1, 17)]
        candidates = [0.0, power, 10 * power, 5 * power, 2 * power, rounded[0], 1.5 * power]
        candidates += rounded
        return next((c for c in candidates if abs(self.place(c) - place) <= slack), value)


def short_number(value: float) -> str:
    """
    >>> [short_number(value) for value in (0.30000000000000004, 20000, 2.5e6, 3e20)]
    ['0.3', '20,000', '2.5M', '3e+20']
    """
    for size, letter in ((1e9, "bn"), (1e6, "M")):
        if size <= abs(value) < 1000 * size:
            return f"{value / size:.9g}{letter}"
    return f"{value:,.9g}"


def powers_of_ten(largest: float) -> list[float]:
    """1, 10, 100 and so on up to ``largest``, thinned to at most four."""
    exponents = range(int(math.log10(largest)) + 1)
    return [10.0**exponent for exponent in exponents[:: math.ceil(len(exponents) / 4)]]


def _points(x: Iterable[float], y: Iterable[float]) -> list[str]:
    return [f"{a * _SIDE:.1f} {(1 - b) * _SIDE:.0f}" for a, b in zip(x, y, strict=True)]


def dots(x: Iterable[float], y: Iterable[float]) -> str:
    """Strokes of no length. Their round caps stay round however the plot is stretched."""
    return "".join(f"M{point}h0" for point in dict.fromkeys(_points(x, y)))


def line(x: Iterable[float], y: Iterable[float]) -> str:
    """It breaks where ``y`` is NaN.

    >>> line([0, 0.1, 0.2, 0.3], [0, 1, float("nan"), 0.5])
    'M0.0 1000h0L100.0 0M300.0 500h0'
    """
    steps, drawing = [], False
    for point in _points(x, y):
        if "nan" not in point:
            steps.append(f"L{point}" if drawing else f"M{point}h0")
        drawing = "nan" not in point
    return "".join(steps)


def ribbon(x: np.ndarray, low: np.ndarray, high: np.ndarray) -> str:
    """The area between two lines, cut off at the plot's edges.

    >>> ribbon(np.array([0, 1]), np.array([-1, 0.5]), np.array([0.5, 1]))
    'M0.0 1000L1000.0 500L1000.0 0L0.0 500z'
    """
    return f"M{'L'.join(_points(np.r_[x, x[::-1]], np.r_[low, high[::-1]].clip(0, 1)))}z"


def box(left: float, right: float, top: float = 1.0) -> str:
    return f"M{'L'.join(_points([left, left, right, right], [0, top, top, 0]))}z"

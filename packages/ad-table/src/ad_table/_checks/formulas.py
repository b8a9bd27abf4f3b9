"""Sums, differences and products that nearly all rows keep, to their columns' rounding.

Apart from a discount or surcharge, it finds no formula that mixes sums with products, and none
that holds only for some kinds of row.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations, islice
from operator import iadd, imul, isub, itruediv
from typing import Any, Self

import numpy as np

from ad_table._checks.base import CellCheck, Findings, Training
from ad_table._checks.blame import Blame
from ad_table._checks.formula_search import propose
from ad_table._checks.kinds_of_row import is_told_by
from ad_table._checks.scale import by_share
from ad_table._features.relations import row_quantiles
from ad_table._saved import saved
from ad_table._schema.columns import FLOAT_ERROR, Column, Columns, decimals_of, neighbourhoods
from ad_table._schema.number_feature import NumberFeature
from ad_table._schema.partition import Partition
from ad_table._schema.row import Row

_SEARCH_ROWS, _NEIGHBOURS = 2_000, 24
_FEWEST_ROWS = 20
_LEAST_KEPT, _FLAGGED_BELOW = 0.88, 0.06
# A column that mostly equals another, as booked and actual do, is often meant to differ at times.
_COPY_FLAGGED_BELOW = 0.01
_MOST_FORMULAS, _MOST_RATES, _MOST_REASONS = 50, 60, 100


@saved(
    "formula",
    "columns",
    "signs",
    "is_product",
    "constant",
    "slack",
    "error",
    "rates",
    "kept",
    "rows",
)
@dataclass(frozen=True)
class Formula:
    """The first of the ``columns`` is the ``constant`` plus the others, each with its sign.

    In a product, it is the constant times or over the others. Rounding may have moved each column
    by its ``slack``, and by the share ``error``. A column in ``rates`` counts as 1 plus that
    multiple of it, as a discount does with -1. The formula held in ``kept`` of ``rows``.
    """

    columns: list[str]
    signs: list[int]
    is_product: bool
    constant: float
    slack: list[float]
    error: float
    rates: dict[str, float]
    kept: int = 0
    rows: int = 0

    def values(self, columns: Columns) -> list[np.ndarray]:
        return [_factor(columns[name].numbers, self.rates.get(name)) for name in self.columns]

    def result(self, values: Sequence[Any]) -> Any:
        """What the first column should be, or NaN. The values are arrays, or single numbers."""
        result = np.float64(self.constant)
        steps = (imul, itruediv) if self.is_product else (iadd, isub)
        with np.errstate(all="ignore"):
            for sign, term in zip(self.signs, values[1:], strict=True):
                result = steps[sign < 0](result, term)
            return result + 0 * result  # which makes an infinite one NaN

    def excess(self, values: Sequence[Any]) -> np.ndarray:
        """By how much each row misses, beyond rounding: positive if it breaks the formula."""
        result = self.result(values)
        room = self.slack[0] + self.error * abs(values[0])
        for slack, term in zip(self.slack[1:], values[1:], strict=True):
            if self.is_product:
                blur = slack / np.maximum(abs(term) - slack, slack) if slack else 0
                room += abs(result) * (blur + self.error)
            else:
                room += slack + self.error * abs(term)
        return np.asarray(abs(values[0] - result) - room)

    def counted(self, columns: Columns) -> "Formula":
        excess = self.excess(self.values(columns))
        return replace(self, kept=int((excess <= 0).sum()), rows=int((~np.isnan(excess)).sum()))

    def needs_every_term(self, columns: Columns) -> bool:
        """Whether it breaks as it should when one column's cells are moved to other rows."""
        values = self.values(columns)
        holds = self.excess(values) <= 0
        values, least = [v[holds] for v in values], max(10, 3 * (self.rows - self.kept))
        for j, column in enumerate(values):
            moved = np.roll(column, 1)
            broken = (self.excess([*values[:j], moved, *values[j + 1 :]]) > 0).sum()
            # Flags and small counts mostly agree in any pairing of rows, which shows nothing.
            beyond_chance = 7 * (self.rows - self.kept) if j == 0 else 0
            if broken < max(least, beyond_chance, (moved != column).sum() / 2):
                return False
        return True

    def __str__(self) -> str:
        """
        >>> str(Formula(["rate", "cases", "people"], [1, -1], True, 100.0, [], 0, {}))
        '100 * cases / people'
        """
        marks = {1: " * ", -1: " / "} if self.is_product else {1: " + ", -1: " - "}
        words = {
            name: f"(1 {'+' if rate > 0 else '-'} {name}{' / 100' * (abs(rate) < 1)})"
            for name, rate in self.rates.items()
        }
        names = (words.get(name, name) for name in self.columns[1:])
        terms = list(zip(self.signs, names, strict=True))
        if self.is_product and self.constant != 1:
            terms.insert(0, (1, f"{self.constant:.6g}"))
        elif not self.is_product and self.constant:
            terms.append((int(np.sign(self.constant)), f"{abs(self.constant):.10g}"))
        terms.sort(key=lambda term: -term[0])
        text = "".join(marks[sign] + name for sign, name in terms)
        return text[3:] if terms[0][0] > 0 else f"{int(self.is_product)}{text}"

    def fitting(self, values: Sequence[np.ndarray], at: int) -> Any:
        """What the column at that position would have to be, for the formula to hold."""
        fitting = self.result(values)
        if at:
            sign, given, total = self.signs[at - 1], values[at], values[0]
            with np.errstate(all="ignore"):
                scaled, moved = given * (total / fitting) ** sign, given + sign * (total - fitting)
            fitting = scaled if self.is_product else moved
        rate = self.rates.get(self.columns[at])
        return (fitting - 1) / rate if rate else fitting

    def far_out(self, columns: Columns, rows: np.ndarray) -> np.ndarray:
        """(columns, rows): the cells that are extreme, where the formula asks for a usual value."""
        values, found = [each[rows] for each in self.values(columns)], []
        for at, name in enumerate(self.columns):
            feature, fitting = columns[name].feature, self.fitting(values, at)
            assert isinstance(feature, NumberFeature)
            is_usual = (feature.low <= fitting) & (fitting <= feature.high)
            found.append(is_usual & feature.is_extreme(columns[name].numbers[rows]))
        return np.array(found)

    def describe(self, columns: Columns, blamed: int, row: int) -> tuple[str | None, str]:
        values = [each[row : row + 1] for each in self.values(columns)]
        column, fitting = columns[self.columns[blamed]], self.fitting(values, blamed)[0]
        assert isinstance(column.feature, NumberFeature)
        decimals = min(decimals_of(np.array([2 * self.slack[blamed]])), 6)
        decimals = decimals or min(decimals_of(np.array([fitting, values[blamed][0]])), 4)
        decimals = max(decimals, min(column.feature.decimals, 2))
        expected = column.feature.format.spell(fitting, decimals) if np.isfinite(fitting) else None
        fault = f"breaks {self.columns[0]} = {self}" if blamed else f"is not {self} ({expected})"
        holds = f"which holds in {self.kept:,} of {self.rows:,} rows"
        return expected, f"{column.cite(row)} {fault}, {holds}"


def _settled(draft: Formula, few: Columns) -> Formula | None:
    """The formula with the simplest constant and the least slack that serve, if it holds."""
    values = draft.values(few)
    with np.errstate(all="ignore"):
        left = (np.divide if draft.is_product else np.subtract)(values[0], draft.result(values))
    if (usable := np.isfinite(left)).sum() < _FEWEST_ROWS:
        return None
    # In a product, the largest values are the least blurred by rounding.
    sizes = np.abs(values[0][usable])
    middle = np.median(left[usable][sizes >= np.quantile(sizes, 0.8 * draft.is_product)])
    constants = [draft.constant, *(float(f"{middle:.{n}g}") for n in (1, 2, 3, 4, 6, 12))]
    constants = [each for each in dict.fromkeys(constants) if each or not draft.is_product]
    result, *terms = draft.slack
    slacks = (
        [result * draft.is_product] + [0.0] * len(terms),
        [result] + [0.0 if each == 0.5 else each for each in terms],
        draft.slack,
    )
    options = [replace(draft, constant=c, slack=s).counted(few) for s in slacks for c in constants]
    # Whole numbers are counts, and exact, unless they often miss by one.
    best = max(options[: -len(constants)], key=lambda option: option.kept)
    best = max([best, *options], key=lambda option: option.kept >= best.kept + 0.02 * best.rows)
    if best.kept < _LEAST_KEPT * best.rows:
        return None
    # If many rows miss by a hair, a term was rounded before, and they are not wrong. If many miss
    # even that by a hair, it is only an approximation.
    loose, looser = (replace(best, slack=[n * s for s in draft.slack]).counted(few) for n in (3, 9))
    if _mends_most(loose, best):
        if _mends_most(looser, loose):
            return None
        best = loose
    # A hundred million to the cent is more exact than 32 bits are.
    if 4 * FLOAT_ERROR * sizes.max() > result > 0:
        best = max(replace(best, error=1e-14).counted(few), best, key=lambda option: option.kept)
    return best if best.needs_every_term(few) else None


def _mends_most(loose: Formula, strict: Formula) -> bool:
    broken = strict.rows - strict.kept
    return loose.kept - strict.kept >= max(0.005 * strict.rows, broken / 2, 10)


def _factor(numbers: Any, rate: float | None) -> Any:
    return 1 + rate * numbers if rate else numbers


def _rates(columns: Sequence[Column]) -> Iterator[tuple[Column, float]]:
    """Columns that may be a discount or a surcharge, as a fraction or in percent."""
    for column in columns:
        if len(column.counts) <= _MOST_RATES and (values := column.values.to_numpy())[0] >= 0:
            if values[-1] < 1:
                yield from ((column, -1.0), (column, 1.0))
            elif values[-1] < 100 and np.mean(values % 5 == 0) > 0.5:
                yield from ((column, -0.01), (column, 0.01))


def _search(columns: Sequence[Column], few: Columns, is_product: bool) -> Iterator[Formula]:
    terms: list[tuple[Column, float | None]] = [(column, None) for column in columns]
    terms += islice(_rates(columns), 4 * is_product)
    near, values = (
        [term[0] for term in terms],
        np.column_stack([_factor(c.numbers, r) for c, r in terms]),
    )
    halves = np.array([0.5 * 10.0**-column.decimals for column in near])
    halves[len(columns) :] = 0
    # Small whole numbers are counts, and exact.
    if len(whole := np.flatnonzero(halves == 0.5)):
        halves[whole[row_quantiles(np.abs(values.T[whole]), 0.5)[:, 0] < 50]] = 0
    slack = np.where((halves == 0.5) & (np.abs(values) < 50), 0, halves)
    slack += FLOAT_ERROR * np.abs(values)
    if is_product:
        sizes = np.where(values == 0, np.nan, np.abs(values))
        values, slack = np.log(sizes), slack / sizes
    known = np.zeros((0, len(near)))
    for signs in propose(values, slack):
        if np.linalg.matrix_rank(np.vstack([known, signs])) == len(known):
            continue  # it follows from shorter ones
        used = np.flatnonzero(signs)
        # The result is the last column that stands alone on its side, or just the last.
        result = max(used, key=lambda j: (j < len(columns), (signs == signs[j]).sum() == 1, j))
        order: list[int] = np.r_[result, used[used != result]].tolist()
        names, own = [near[j].name for j in order], (-signs[order[1:]] * signs[result]).tolist()
        rates = {near[j].name: rate for j in order if (rate := terms[j][1])}
        if len(set(names)) < len(names) or names[0] in rates:
            continue
        if len(names) == 2 and len(near[result].values) == 2:
            continue  # two flags that agree are a dependency, which allows for chance
        rounding = halves[order].tolist()
        draft = Formula(names, own, is_product, float(is_product), rounding, FLOAT_ERROR, rates)
        formula = _settled(draft, few)
        if formula and not (_pads(signs, known) or _has_a_reason_to_fail(formula, few)):
            known = np.vstack([known, signs])
            yield formula


def _pads(signs: np.ndarray, known: np.ndarray) -> bool:
    """Whether some of its terms keep a known formula, and so the others only nearly cancel."""
    used, places = np.flatnonzero(signs), np.arange(len(signs))
    parts = (part for size in range(2, len(used)) for part in combinations(used, size))
    each = (np.vstack([known, signs * np.isin(places, part)]) for part in parts)
    return len(known) > 0 and any(np.linalg.matrix_rank(rows) == len(known) for rows in each)


def _has_a_reason_to_fail(formula: Formula, few: Columns) -> bool:
    """Tax that is 20% of the net, except on exports, is no rule."""
    broken = formula.excess(formula.values(few)) > 0
    others = (column for column in few if column.name not in formula.columns)
    return any(is_told_by(column, broken) for column in islice(others, _MOST_REASONS))


@saved("formulas", "formulas")
@dataclass(frozen=True)
class Formulas(CellCheck):
    formulas: list[Formula]

    @classmethod
    def learn(cls, training: Training) -> Self | None:
        few = training.sample.columns.sample(_SEARCH_ROWS)
        if few.rows < _FEWEST_ROWS:
            return None
        numbers = [column for column in few.with_role("number") if len(column.counts) > 1]
        found: dict[frozenset[str], Formula] = {}
        for near in neighbourhoods(numbers, _NEIGHBOURS):
            for is_product in (False, True) if len(found) < _MOST_FORMULAS else ():
                for formula in _search(near, few, is_product):
                    found.setdefault(frozenset(formula.columns), formula)
        formulas = [formula.counted(training.sample.columns) for formula in found.values()]
        return cls(formulas) if formulas else None

    def score_one(self, row: Row) -> float | None:
        for each in self.formulas:
            if (
                each.excess([_factor(row.number_of(n), each.rates.get(n)) for n in each.columns])
                > 0
            ):
                return None
        return 0.0

    def find(self, rows: Partition) -> Iterator[Findings]:
        columns, blame, breaches = rows.columns, Blame(len(rows)), []
        for formula in self.formulas:
            excess = formula.excess(formula.values(columns))
            breaches.append(np.flatnonzero(excess > 0))
            blame.count(formula.columns, excess <= 0, breaches[-1])
        for formula, at in zip(self.formulas, breaches, strict=True):
            if not len(at):
                continue
            blamed = blame.among(formula.columns, at, formula.far_out(columns, at))
            is_copy = formula.signs == [1] and formula.constant == formula.is_product
            share = max(formula.rows - formula.kept, 0.3) / formula.rows
            score = by_share(share, _COPY_FLAGGED_BELOW if is_copy else _FLAGGED_BELOW)
            for n, name in enumerate(formula.columns):
                describe = partial(formula.describe, columns, n)
                yield Findings("rule", name, at[blamed == n], score, describe, formula.columns)

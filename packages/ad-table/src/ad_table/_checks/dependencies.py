"""Dependencies: one column, or a pair, decides another, as a zip code decides its state.

It cannot judge a value that is seen only once or twice. Of two cells that do not go together it
may name the wrong one, unless other dependencies vouch for one of them. Where second values are
usual, as second locations are among merchants, a wrong one is only listed.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from typing import Any, Self

import numpy as np
import polars as pl

from ad_table._checks.base import CellCheck, Check, Findings, Training
from ad_table._checks.blame import Blame
from ad_table._checks.dependency_search import SPAN, group_keys, propose
from ad_table._checks.missing import is_emptied
from ad_table._checks.scale import WEAKEST, by_share
from ad_table._saved import saved
from ad_table._schema.categories import key_of, keys_of, positions_in
from ad_table._schema.cells import Schema
from ad_table._schema.columns import NONE, Column, Columns, is_same
from ad_table._schema.partition import Partition, Partitions
from ad_table._schema.row import Row

_SEARCH_ROWS = 5_000
_MOST_TRIED, _MOST_KEPT, _MOST_FOR_A_COLUMN = 120, 60, 4
_MOST_GROUPS = 20_000
_RECURRING = 20
# Exceptions are a habit if so many groups, and this share of those with any, repeat one of them.
# Among few values, slips would coincide by chance.
_FEWEST_HABITS, _HABIT_SHARE, _FEWEST_VALUES = 5, 0.25, 10
# Numbers that merely go together also agree often, so they must be more exact.
_MOST_BROKEN, _MOST_BROKEN_OF_NUMBERS = 0.5, 0.05
#: By the number of deciding columns, the share of exceptions below which they are flagged.
_FLAGGED_BELOW = {1: 0.03, 2: 0.002}
#: Likewise, the highest score, and the agreeing rows that it takes. Among the many pairs, some
#: nearly decide a column by chance.
_HIGHEST, _FULL_SUPPORT = {1: 2.3, 2: 1.6}, {1: 10, 2: 100}

Codes = dict[str, np.ndarray]


@saved("dependency", "causes", "effect", "groups", "others", "broken", "blank")
@dataclass(frozen=True)
class Dependency:
    """Rows with equal ``causes`` form a group, whose usual value of ``effect`` is known.

    ``groups`` is (4, groups): the sorted keys, the usual value, its rows, and all the group's rows.
    ``others`` is (2, exceptions): each exception that recurs, and its rows.
    ``broken`` and ``blank`` are the shares of the rows that hold another value, and none.
    """

    causes: list[str]
    effect: str
    groups: np.ndarray
    others: np.ndarray
    broken: float
    blank: float

    @classmethod
    def learn(cls, causes: list[str], effect: str, codes: Codes) -> Self | None:
        keys, values = group_keys([codes[name] for name in causes]), codes[effect]
        both = (keys != NONE) & (values != NONE)
        pairs, counts = np.unique((keys * SPAN + values)[both], return_counts=True)
        order = np.lexsort((-counts, pairs // SPAN))
        pairs, counts = pairs[order], counts[order]
        if not len(pairs):
            return None
        keys, starts, members = np.unique(pairs // SPAN, return_index=True, return_inverse=True)
        agreeing, sizes = counts[starts], np.add.reduceat(counts, starts)
        kept = np.zeros(len(keys), bool)
        kept[np.argsort(-agreeing, kind="stable")[:_MOST_GROUPS]] = True
        kept &= agreeing >= 2
        # A group with no usual value is a catch-all, such as the vendor "other".
        is_mixed = (sizes >= 20) & (2 * agreeing < sizes)
        kept &= ~is_mixed
        if is_mixed.sum() > 0.1 * kept.sum():
            is_mixed[:] = False
        if not kept.any():
            return None
        # One row of each group agrees with itself, which shows nothing.
        broken = ((sizes - agreeing)[~is_mixed].sum() + 1) / (sizes - 1)[~is_mixed].sum()
        # An effect that is nearly constant is easy to predict.
        usual_share = np.bincount(values[both]).max() / both.sum()
        broken /= np.clip(2 * (1 - usual_share), 1e-9, 1)
        recurs = (counts > 1) & kept[members]
        recurs[starts] = False
        groups = np.array([keys, pairs[starts] % SPAN, agreeing, sizes])[:, kept]
        others = np.array([pairs, counts])[:, recurs]
        return cls(causes, effect, groups, others, float(broken), float(np.mean(values == NONE)))

    @property
    def columns(self) -> list[str]:
        return [self.effect, *self.causes]

    @property
    def repeats_exceptions(self) -> bool:
        """Whether a group's exceptions tend to be one second value, as slips would not."""
        keys, usual, agreeing, sizes = self.groups
        exceptions = sizes - agreeing
        own = exceptions[np.searchsorted(keys, self.others[0] // SPAN)]
        habits = np.count_nonzero(2 * self.others[1] > own)
        enough = max(_FEWEST_HABITS, _HABIT_SHARE * np.count_nonzero(exceptions))
        return bool(habits >= enough and len(np.unique(usual)) >= _FEWEST_VALUES)

    def by_records(self, others: "list[Dependency]", distinct: Callable[..., pl.DataFrame]) -> Self:
        """With its share broken counted over distinct records, if the rows only repeat those.

        200 purchases from one shop show once that its name goes with its state. But the many
        shops of a zip code each show that the code does. ``distinct(*names)`` gives the records.
        """
        if self.broken > _FLAGGED_BELOW[len(self.causes)] or not self.repeats_exceptions:
            return self
        linked = (d for d in others if len(d.causes) == 1 and {*d.columns} & {*self.columns})
        names = sorted({*self.columns, *(name for each in linked for name in each.columns)})
        records = distinct(*names).filter(pl.all_horizontal(pl.col(self.columns) != NONE))
        groups, values = (records.n_unique(subset) for subset in (self.causes, self.columns))
        broken = max(self.broken, (values - groups) / max(len(records) - groups, 1))
        if broken > _FLAGGED_BELOW[len(self.causes)]:
            return replace(self, broken=broken)
        # The value of a single record is not the usual one, however many rows repeat it.
        keys = group_keys([records[name].to_numpy() for name in self.causes])
        pairs, counts = np.unique(keys * SPAN + records[self.effect].to_numpy(), return_counts=True)
        kept = self.groups[:, np.isin(self.groups[0] * SPAN + self.groups[1], pairs[counts > 1])]
        recurring = self.others[:, np.isin(self.others[0] // SPAN, kept[0])]
        return replace(self, groups=kept, others=recurring, broken=broken)

    def look_up(self, codes: Codes) -> np.ndarray:
        """Each row's position in ``groups``, or ``NONE``."""
        keys = group_keys([codes[name] for name in self.causes])
        if len(self.causes) > 1:
            return positions_in(pl.Series(keys), pl.Series(self.groups[0]))
        highest = max(keys.max(initial=0), self.groups[0].max(initial=0))
        places = np.full(highest + 2, NONE, np.int32)  # a key of NONE reads the spare last one
        places[self.groups[0]] = np.arange(self.groups.shape[1])
        return places[keys]

    def scores(self, places: np.ndarray, values: np.ndarray, blank: np.ndarray) -> np.ndarray:
        """For rows that do not hold their group's usual value."""
        keys, _, agreeing, sizes = self.groups[:, places]
        pairs = pl.Series(np.where(values == NONE, NONE, keys * SPAN + values))
        own = np.append(self.others[1], 1)[positions_in(pairs, pl.Series(self.others[0]))]
        # Exceptions that recur, or that crowd in one group, are more likely real than wrong.
        share = np.maximum(self.broken * own, (sizes - agreeing - 1) / sizes / 3)
        share = np.where(blank, max(self.broken, 3 * self.blank), share)
        causes = len(self.causes)
        # Even a loose rule lists its exceptions, but not those that are a habit of their group.
        least = np.where(own <= _RECURRING, 0.45, 0)
        score = np.maximum(by_share(share, _FLAGGED_BELOW[causes], _HIGHEST[causes]), least)
        support = np.sqrt(np.clip(np.log(agreeing / own) / np.log(_FULL_SUPPORT[causes]), 0, 1))
        return np.asarray(score * support * (agreeing >= 2 * own))

    @cached_property
    def every_score(self) -> tuple[dict[tuple[int, int], float], list[float], list[float]]:
        """Of each recurring exception, by group and code; then by group, of others and blanks."""
        keys, codes = divmod(self.others[0], SPAN)
        places, each = np.searchsorted(self.groups[0], keys), np.arange(self.groups.shape[1])
        scores = self.scores(places, codes, np.zeros(len(codes), bool)).tolist()
        pairs = zip(places.tolist(), codes.tolist(), strict=True)
        other, blank = (
            self.scores(each, np.full(len(each), NONE), np.full(len(each), is_blank)).tolist()
            for is_blank in (False, True)
        )
        return dict(zip(pairs, scores, strict=True)), other, blank


def _distinct_records(sample: Columns, *names: str) -> pl.DataFrame:
    return pl.DataFrame({name: sample[name].codes for name in names}).unique()


def _are_alike(column: Column, rows: np.ndarray, usual: pl.Series) -> np.ndarray:
    """Rounding makes no other number, nor do case, spacing and full-width letters another text."""
    if column.feature:
        return is_same(column.numbers[rows], usual.to_numpy())
    return (keys_of(column.take(rows).text) == keys_of(usual)).fill_null(False).to_numpy()


@saved("dependencies", "values", "dependencies")
@dataclass(frozen=True)
class Dependencies(CellCheck):
    """``values`` has, for each column, what its codes in the ``dependencies`` stand for."""

    values: dict[str, list[Any]]
    dependencies: list[Dependency]

    @classmethod
    def learn(cls, training: Training) -> Self | None:
        columns, tried = training.sample.columns, Counter[str]()
        chosen: list[Dependency] = []
        for causes, effect in propose(columns.sample(_SEARCH_ROWS)):
            if len(chosen) == _MOST_KEPT or tried.total() == _MOST_TRIED:
                break
            if tried[effect] == _MOST_FOR_A_COLUMN:
                continue
            tried[effect] += 1
            codes = {name: columns.sample()[name].codes for name in (*causes, effect)}
            found = Dependency.learn(causes, effect, codes)
            # Beside a far more exact one, its exceptions are those of a rule of thumb.
            limits = [3 * each.broken + 0.02 for each in chosen if each.effect == effect]
            if all(columns[name].role == "number" for name in codes):
                limits.append(_MOST_BROKEN_OF_NUMBERS)
            if found and found.broken < min([_MOST_BROKEN, *limits]):
                chosen.append(found)
        distinct = cache(partial(_distinct_records, columns.sample()))
        chosen = [each.by_records(chosen, distinct) for each in chosen]
        names = sorted({name for each in chosen for name in each.columns})
        values = {name: columns.sample()[name].values.to_list() for name in names}
        return cls(values, chosen) if chosen else None

    def alone(self, schema: Schema) -> Check:
        return self

    def bind(self, partitions: Partitions) -> Check:
        kept = [
            d for d in self.dependencies if d.blank > 0.1 or not is_emptied(partitions, d.effect)
        ]
        return Dependencies(self.values, kept)

    @cached_property
    def _values(self) -> dict[str, pl.Series]:
        return {name: pl.Series(values) for name, values in self.values.items()}

    def score_one(self, row: Row) -> float | None:
        worst = 0.0
        for number, (effect, causes, groups) in enumerate(self._by_values):
            place, usual = groups.get(tuple(map(row.key, causes)), (NONE, None))
            if place != NONE and (value := row.key(effect)) != usual and row.has(effect):
                if isinstance(value, float) and is_same(np.float64(value), usual):
                    continue
                if isinstance(value, str) and key_of(value) == key_of(usual):
                    continue
                code = self._codes[effect].get(value, NONE)
                recurring, other, blank = self.dependencies[number].every_score
                score = (
                    blank[place] if value is None else recurring.get((place, code), other[place])
                )
                worst = max(worst, score)
        return worst if worst >= WEAKEST else 0.0

    @cached_property
    def _codes(self) -> dict[str, dict[Any, int]]:
        return {name: {v: n for n, v in enumerate(own)} for name, own in self.values.items()}

    @cached_property
    def _by_values(self) -> list[tuple[str, list[str], dict[tuple[Any, ...], tuple[int, Any]]]]:
        """Each effect and its causes, and by their values a group's position and usual value."""
        found = []
        for each in self.dependencies:
            keys, usual = each.groups[:2]
            codes = [usual, *(divmod(keys, SPAN) if len(each.causes) > 1 else [keys])]
            effects, *causes = (
                [self.values[name][code] for code in own.tolist()]
                for name, own in zip(each.columns, codes, strict=True)
            )
            groups = dict(zip(zip(*causes, strict=True), enumerate(effects), strict=True))
            found.append((each.effect, each.causes, groups))
        return found

    def find(self, rows: Partition) -> Iterator[Findings]:
        columns, blame, breaches = rows.columns, Blame(len(rows)), []
        codes = {
            name: columns[name].positions_in(values)
            for name, values in self._values.items()
            if columns.has(name)
        }
        for dependency in self.dependencies:
            if not columns.has(*dependency.columns):
                continue
            places, values = dependency.look_up(codes), codes[dependency.effect]
            kept = (places != NONE) & (dependency.groups[1][places] == values)
            at = np.flatnonzero((places != NONE) & ~kept)
            effect = columns[dependency.effect]
            scores = dependency.scores(places[at], values[at], effect.blank[at])
            at, scores = at[scores >= WEAKEST], scores[scores >= WEAKEST]
            if len(at):
                usual = self._values[effect.name].gather(dependency.groups[1][places[at]])
                differs = ~_are_alike(effect, at, usual)
                at, scores = at[differs], scores[differs]
            blame.count(dependency.columns, kept, at)
            breaches.append((dependency, at, places[at], scores))
        for dependency, at, places, scores in breaches:
            names, blank = dependency.columns, columns[dependency.effect].blank[at]
            # A value that was never seen is suspect in itself.
            blamed = np.where(codes[names[0]][at] == NONE, 0, blame.among(names, at))
            describe = partial(self._describe, columns, dependency, at, places)
            yield Findings(
                "missing", names[0], at[blank], scores[blank], partial(describe, names[0]), names
            )
            for n, name in enumerate(names):
                own = (blamed == n) & ~blank
                yield Findings(
                    "dependency", name, at[own], scores[own], partial(describe, name), names
                )

    def _describe(
        self,
        columns: Columns,
        dependency: Dependency,
        rows: np.ndarray,
        places: np.ndarray,
        blamed: str,
        row: int,
    ) -> tuple[str | None, str]:
        _, code, agreeing, size = dependency.groups[:, places[np.searchsorted(rows, row)]]
        effect = columns[dependency.effect]
        usual = effect.spell(self.values[effect.name][code])
        count = f"in {agreeing:,} of {size:,} rows"
        beside = " and ".join(columns[n].cite(row) for n in dependency.columns if n != blamed)
        if effect.blank[row]:
            return usual, f"{effect.name} is missing, where {beside} has {usual} {count}"
        start = f"{columns[blamed].cite(row)} does not go with {beside}"
        if blamed == effect.name:
            return usual, f"{start} ({usual} {count})"
        return None, f"{start} ({effect.name} is then {usual} {count})"

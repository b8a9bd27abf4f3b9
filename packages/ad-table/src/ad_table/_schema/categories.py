"""A column whose values name one of a set of things."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
import polars as pl

from ad_table._saved import saved
from ad_table._schema.number_format import tidy

#: The code of an empty cell.
GAP = -1
YES = ("1", "true", "t", "yes", "y", "x")
NO = ("0", "false", "f", "no", "n")
_LONGEST_NAME = 40


def keys_of(text: pl.Series) -> pl.Series:
    """Spellings of one value, such as " Bad" and "bad" or "1.0" and "1", get one key.

    >>> keys_of(pl.Series([" Bad", "New  York", "1.0", "1,000"])).to_list()
    ['bad', 'new york', '1', '1,000']
    """
    text = tidy(text).str.to_lowercase().str.replace_all(r"\s+", " ")
    return text.str.replace(r"^(-?\d+)[.,]00?$", "${1}")


@lru_cache(10_000)
def key_of(text: str) -> str:
    """``keys_of`` one text."""
    return str(keys_of(pl.Series([text]))[0])


def positions_in(keys: pl.Series, values: pl.Series) -> np.ndarray:
    """Each key's position among the distinct ``values``, or -1."""
    if values.is_empty() or keys.is_empty() or keys.dtype != values.dtype:
        return np.full(len(keys), GAP, np.int32)
    # For few keys, the next two ways are quicker than planning a query.
    if keys.dtype in (pl.Float64, pl.Int64) and len(keys) < 5_000 and not keys.has_nulls():
        given, order = keys.to_numpy(), (distinct := values.to_numpy()).argsort().astype(np.int32)
        at = order[np.minimum(distinct[order].searchsorted(given), len(order) - 1)]
        return np.where(distinct[at] == given, at, np.int32(GAP))
    if len(keys) + len(values) < 2_000:
        known = {value: place for place, value in enumerate(values.to_list())}
        return np.array([known.get(key, GAP) for key in keys.to_list()], np.int32)
    places = pl.int_range(len(values), dtype=pl.Int32, eager=True)
    return keys.replace_strict(values, places, default=GAP).to_numpy()


@saved("category", "name", "keys", "spellings")
@dataclass(frozen=True)
class CategoryFeature:
    """A value's code is its position in ``keys``; ``spellings`` has each as it was first given.

    Only an empty cell is a gap: "None" and "NA" may well be real values.
    """

    name: str
    keys: list[str]
    spellings: list[str]

    @cached_property
    def is_boolean(self) -> bool:
        return len(self.keys) <= 2 and all(key in YES + NO for key in self.keys)

    def read(self, column: pl.Series) -> tuple["CategoryFeature", np.ndarray]:
        """This feature with the column's new values after its own, and each cell's code."""
        is_whole = column.dtype.is_integer()  # such cells are their own keys, and need no text
        if not is_whole:
            column = (column.fill_nan(None) if column.dtype.is_float() else column).cast(pl.String)
        distinct = column.drop_nulls().unique(maintain_order=True)
        given = distinct.cast(pl.String)
        keys = given if is_whole else keys_of(given)
        codes, new = positions_in(keys, self._keys).copy(), dict[str, str]()
        unknown = np.flatnonzero(codes == GAP)
        known = dict(self._synonyms)
        for at, key, spelling in zip(unknown, keys[unknown], given[unknown], strict=True):
            if key and key not in known:
                known[key], new[key] = len(self.keys) + len(new), " ".join(spelling.split())
            codes[at] = known.get(key, GAP)
        feature = self
        if new:
            feature = CategoryFeature(
                self.name, [*self.keys, *new], [*self.spellings, *new.values()]
            )
        return feature, np.append(codes, np.int32(GAP))[positions_in(column, distinct)]

    @cached_property
    def _keys(self) -> pl.Series:
        return pl.Series(self.keys, dtype=pl.String)

    @cached_property
    def _synonyms(self) -> dict[str, int]:
        """Another program may save true as 1, or as yes."""
        codes = reversed(list(enumerate(self.keys))) if self.is_boolean else ()
        return {word: code for code, key in codes for word in (YES if key in YES else NO)}

    def spell(self, code: int) -> str:
        text = self.spellings[code]
        return text if len(text) <= _LONGEST_NAME else f"{text[: _LONGEST_NAME - 3]}..."

    def cite(self, code: int) -> str:
        return f"{self.name} {self.spell(code)}"

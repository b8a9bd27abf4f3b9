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
        text = column.cast(pl.String)
        if column.dtype.is_float():
            text = column.fill_nan(None).cast(pl.String)
        given = text.drop_nulls().unique(maintain_order=True)
        codes = {key: code for code, key in enumerate(self.keys)}
        if self.keys and self.is_boolean:  # another program may save true as 1, or as yes
            for key, code in list(codes.items()):
                codes = dict.fromkeys(YES if key in YES else NO, code) | codes
        keys, spellings, found = list(self.keys), list(self.spellings), []
        for key, spelling in zip(keys_of(given).to_list(), given.to_list(), strict=True):
            if key and key not in codes:
                codes[key] = len(keys)
                keys.append(key)
                spellings.append(" ".join(spelling.split()))
            found.append(codes.get(key, GAP))
        feature = CategoryFeature(self.name, keys, spellings)
        if not found:
            return feature, np.full(len(text), GAP, dtype=np.int32)
        coded = text.replace_strict(given, found, default=GAP, return_dtype=pl.Int32)
        return feature, coded.to_numpy()

    def spell(self, code: int) -> str:
        text = self.spellings[code]
        return text if len(text) <= _LONGEST_NAME else f"{text[: _LONGEST_NAME - 3]}..."

    def cite(self, code: int) -> str:
        return f"{self.name} {self.spell(code)}"

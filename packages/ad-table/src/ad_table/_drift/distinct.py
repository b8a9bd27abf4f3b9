"""Count the distinct rows of an input of any size, in bounded memory."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from ad_table._saved import saved
from ad_table._schema.cells import Cells
from ad_table._schema.hashing import hash_numbers, hash_rows

# Up to this many distinct rows the count is exact. Beyond, its standard error is 0.4%.
_KEPT = 1 << 16


@dataclass(frozen=True)
class SmallestHashes:
    """The smallest hashes of the rows, and how often each occurs: a fair sample of distinct rows.

    How small they are tells how many there are in all.
    """

    hashes: np.ndarray
    copies: np.ndarray

    @classmethod
    def of(cls, cells: Cells) -> "SmallestHashes":
        schema = cells.schema
        columns = [*hash_numbers(cells.dates.T)]
        coded = [*zip(schema.categories, cells.codes.T, strict=True), (schema.group, cells.groups)]
        for feature, codes in coded:
            if feature:  # a new value's code differs from one partition to the next
                columns.append(pl.Series([*feature.keys, ""]).hash().to_numpy()[codes])
        hashes, copies = np.unique(hash_rows(cells.numbers, columns), return_counts=True)
        return cls(hashes[:_KEPT].copy(), copies[:_KEPT].copy())

    def __add__(self, other: "SmallestHashes") -> "SmallestHashes":
        hashes, at = np.unique(np.r_[self.hashes, other.hashes], return_inverse=True)
        copies = np.bincount(at, np.r_[self.copies, other.copies])
        return SmallestHashes(hashes[:_KEPT], copies[:_KEPT])

    def distinct(self, rows: int) -> "Distinct":
        kept = len(self.hashes)
        scale = 1.0 if kept < _KEPT else min(2.0**64 / float(self.hashes[-1]), rows / kept)
        once, twice = (scale * int((self.copies == n).sum()) for n in (1, 2))
        return Distinct(rows, scale * kept, once, twice)


@saved("distinct rows", "rows", "count", "once", "twice")
@dataclass(frozen=True)
class Distinct:
    """Among ``rows`` are ``count`` different ones. Of those, so many occur once, and twice."""

    rows: int
    count: float
    once: float
    twice: float

    @property
    def repeated_share(self) -> float:
        """The share of the rows that repeat an earlier one."""
        return 1 - self.count / self.rows

    def repeated_share_among(self, rows: int) -> float:
        """The most to expect in so many rows of the same kind.

        A longer file repeats more by chance. Chao's estimate of the unseen kinds is a lower bound,
        so this errs on the high side. A shorter file need not repeat less, since copies often lie
        close in time.
        """
        if rows <= self.rows:
            return self.repeated_share
        unseen = self.once**2 / (2 * (self.twice + 1))
        rate = self.once / (self.rows * unseen) if unseen else 0.0
        found = -unseen * float(np.expm1(-rate * (rows - self.rows)))
        return max(1 - (self.count + found) / rows, self.repeated_share)

"""Find the rows of a whole input that agree in some columns, however far apart they lie.

Only a hash of those columns travels. Rows are dealt into buckets by it, so that each bucket fits in
memory. Among 50 million rows, two different ones share a hash in one run of 15,000.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from ad_core.parallel import map_threads
from ad_table._io.blanks import GAP_WORDS
from ad_table._io.dataset import Dataset
from ad_table._io.scratch import check_room
from ad_table._io.spill import Spill
from ad_table._schema.columns import Column
from ad_table._schema.partition import Partition

_BUCKET_ROWS, _BYTES_A_HASH = 2_000_000, 16
_THREADS = 2  # each holds a bucket in memory
# Past this many rows in a bucket, repeats are normal and only counted. That bounds the memory.
_MOST_LISTED = 100_000
_GAPS = sorted({case(word) for word in GAP_WORDS for case in (str, str.upper, str.title)} | {"NaN"})

#: By key and bucket, the hashes of the rows that have the key, and their positions in the input.
Pieces = dict[tuple[int, int], tuple[np.ndarray, np.ndarray]]


@dataclass(frozen=True)
class Repeats:
    """``lines`` is (3, rows): each repeated row's position, another copy's, and all its copies.

    Of the rows that were ``compared``, ``further_copies`` repeat an earlier one.
    """

    lines: np.ndarray
    further_copies: int
    compared: int

    @classmethod
    def among(cls, hashes: np.ndarray, positions: np.ndarray) -> "Repeats":
        ordered = np.sort(hashes)
        repeated = ordered[1:][ordered[1:] == ordered[:-1]]
        if not 0 < len(repeated) <= _MOST_LISTED:
            return cls(np.zeros((3, 0), np.int64), len(repeated), len(hashes))
        is_copy = pl.Series(hashes).is_in(pl.Series(repeated).implode()).to_numpy()
        own, positions = hashes[is_copy], positions[is_copy]
        order = np.lexsort((positions, own))
        _, starts, copies = np.unique(own[order], return_index=True, return_counts=True)
        positions = positions[order]
        partners = np.repeat(positions[starts], copies)
        partners[starts] = positions[starts + 1]
        lines = np.array([positions, partners, np.repeat(copies, copies)], np.int64)
        return cls(lines, len(repeated), len(hashes))

    @classmethod
    def joined(cls, parts: "list[Repeats]") -> "Repeats":
        lines = np.hstack([part.lines for part in parts])
        copies, compared = sum(p.further_copies for p in parts), sum(p.compared for p in parts)
        return cls(lines[:, np.argsort(lines[0])], copies, compared)

    def with_at_least(self, copies: float) -> "Repeats":
        return Repeats(self.lines[:, self.lines[2] >= copies], self.further_copies, self.compared)

    def holds(self, positions: np.ndarray) -> np.ndarray:
        """Which of these rows are repeated."""
        if not len(listed := self.lines[0]):
            return np.zeros(len(positions), bool)
        return np.searchsorted(listed, positions, "right") > np.searchsorted(listed, positions)

    def are_much_as(self, other: "Repeats") -> bool:
        """Whether both list nearly the same rows."""
        shared = int(other.holds(self.lines[0]).sum())
        return shared > 0.9 * max(self.lines.shape[1], other.lines.shape[1])

    def are_first(self, positions: np.ndarray) -> np.ndarray:
        """Which of these repeated rows come before their other copies."""
        return np.asarray(self.lines[1, np.searchsorted(self.lines[0], positions)] > positions)

    def partner_of(self, position: int) -> tuple[int, int]:
        """The first other copy of a repeated row, and how many there are in all."""
        _, partner, copies = self.lines[:, np.searchsorted(self.lines[0], position)].tolist()
        return partner, copies


class RepeatSearch:
    """For several lists of columns at once: ``add`` what ``hasher`` makes of every partition."""

    def __init__(self, keys: list[list[str]], dataset: Dataset) -> None:
        scratch, self._keys = dataset.runner.scratch, len(keys)
        if scratch:
            size = _BYTES_A_HASH * len(keys) * dataset.rows
            check_room(size, f"comparing {dataset.rows:,} rows")
        self._buckets = 1 + dataset.rows // _BUCKET_ROWS if scratch else 1
        self._pieces, self.hasher = Spill(scratch), partial(_split, keys, self._buckets)

    def add(self, pieces: Pieces) -> None:
        for key_and_bucket, piece in pieces.items():
            self._pieces.add(key_and_bucket, piece)

    def repeats(self) -> list[Repeats]:
        """For each list of columns."""

        def search(key: int, bucket: int) -> Repeats:
            each = zip(*self._pieces.pop((key, bucket)), strict=True)
            return Repeats.among(*map(np.concatenate, each))

        buckets = range(self._buckets)
        return [
            Repeats.joined(map_threads(partial(search, key), buckets, _THREADS, "comparing"))
            for key in range(self._keys)
        ]


def _split(keys: list[list[str]], buckets: int, rows: Partition) -> Pieces:
    pieces = {}
    for key, names in enumerate(keys):
        hashes, positions = _hashed(rows, names)
        own = ((hashes >> np.uint64(32)) * np.uint64(buckets) >> np.uint64(32)).astype(np.uint16)
        order = np.argsort(own, kind="stable")
        for bucket, at in enumerate(
            np.split(order, np.searchsorted(own[order], range(1, buckets)))
        ):
            pieces[key, bucket] = hashes[at], positions[at]
    return pieces


def _hashed(rows: Partition, names: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """Rows that are mostly blank in a key's columns do not have that key."""
    columns = rows.columns
    blanks = sum(columns[name].blank for name in names if not columns.is_full(name))
    has_key = rows.judged & (2 * blanks < len(names))
    if len(names) == 1:
        has_key &= ~_are_gap_words(columns[names[0]])
    return columns.row_hashes(names)[has_key], rows.positions[has_key]


def _are_gap_words(column: Column) -> np.ndarray | np.bool_:
    """Two rows whose id is NA or NULL do not share one."""
    if column.feature or column.source.dtype.is_numeric():
        return np.False_
    if not (column.text.str.len_bytes() <= max(map(len, _GAPS))).any():  # which is quick to tell
        return np.False_
    return column.text.is_in(_GAPS).fill_null(False).to_numpy()

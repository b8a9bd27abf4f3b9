"""Every row's score, kept on disk, and its rank in the whole input.

Each batch arrives sorted. To rank, the range of scores is cut into bands of a bounded number of
rows, and each band merges its part of every batch. Ties go to the earlier row.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np

from ad_core.parallel import map_threads
from ad_core.thresholds import rows_in_share, threshold_at
from ad_table.batched.shelf import Shelf
from ad_table.columns.labels import Labels
from ad_table.files.scratch import Scratch, check_room, naming_scratch
from ad_table.verdicts import Standing, from_the_top

_BAND_ROWS = 2_000_000
_THREADS = 2  # each holds a band in memory
# Every so many of a batch's sorted scores tell where to cut the bands.
_PROBE_STEP = 1024
_BYTES_A_ROW = 24


@dataclass(frozen=True)
class Entry:
    """A batch's labels, and the rows that get a reason whatever their score, as for a stray."""

    known: np.ndarray
    truth: Labels | None
    remarked: np.ndarray


def sorted_for_ledger(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The order, and the keys, which rise as the scores fall. An unjudged row scores -inf."""
    order = from_the_top(scores)
    return order.astype(np.uint32), -scores[order]


class Ledger:
    """``add`` every batch in order, then ``rank``.

    Its two files hold each batch sorted while the ranks are found, and in input order after.
    """

    def __init__(self, scratch: Scratch, rows: int) -> None:
        check_room(_BYTES_A_ROW * rows, f"ranking {rows:,} rows")
        self._entries, self._orders = Shelf(scratch), Shelf(scratch)
        self._keys, self._ranks = scratch.new_path(), scratch.new_path()
        self._starts, self._lowest = [0], math.inf
        self._probes: list[np.ndarray] = []
        self.judged = 0

    def add(self, order: np.ndarray, keys: np.ndarray, entry: Entry) -> None:
        self._orders.add(len(self._probes), order)
        self._entries.add(len(self._probes), entry)
        with naming_scratch(self._keys), self._keys.open("ab") as file:
            file.write(keys.data)
        if judged := int(np.searchsorted(keys, np.inf)):
            self._lowest = min(self._lowest, -float(keys[judged - 1]))
        self.judged += judged
        self._probes.append(keys[::_PROBE_STEP].copy())
        self._starts.append(self._starts[-1] + len(keys))

    def rank(self) -> None:
        cuts = self._cut_into_bands()
        with naming_scratch(self._ranks):
            self._ranks.touch()

        def merge(band: int) -> None:
            spans = [(a, b) for a, b in zip(cuts[:, band], cuts[:, band + 1], strict=True) if b > a]
            if not spans:
                return
            keys = np.concatenate([self._read(self._keys, np.float64, *span) for span in spans])
            ranks = np.empty(len(keys), dtype=np.int64)
            before = int((cuts[:, band] - cuts[:, 0]).sum())
            ranks[np.argsort(keys, kind="stable")] = np.arange(len(keys)) + before + 1
            parts = np.split(
                ranks, np.cumsum([stop - start for start, stop in spans[:-1]], dtype=int)
            )
            self._write(self._ranks, zip((start for start, _ in spans), parts, strict=True))

        def unsort(number: int) -> None:
            start, stop = self._starts[number : number + 2]
            (order,) = self._orders.pop(number)
            for path in (self._keys, self._ranks):
                in_order = np.empty(stop - start, dtype=np.int64)  # the keys too are 8 bytes each
                in_order[order] = self._read(path, np.int64, start, stop)
                self._write(path, [(start, in_order)])

        map_threads(merge, range(cuts.shape[1] - 1), _THREADS, "ranking")
        map_threads(unsort, range(len(self._probes)), _THREADS)

    def _cut_into_bands(self) -> np.ndarray:
        """(batches, bands + 1): where each band begins in each batch's keys.

        A cut is a key and a batch, so that even a tie of all rows is spread over the bands.
        """
        keys = np.concatenate(self._probes)
        owners = np.repeat(np.arange(len(self._probes)), [len(own) for own in self._probes])
        step = max(1, _BAND_ROWS // _PROBE_STEP)
        chosen = np.argsort(keys, kind="stable")[step::step]
        keys, owners, cuts = keys[chosen], owners[chosen], []
        for number, (start, stop) in enumerate(pairwise(self._starts)):
            own = self._read(self._keys, np.float64, start, stop)
            before, after = np.searchsorted(own, keys), np.searchsorted(own, keys, side="right")
            cuts.append(np.r_[start, start + np.where(number < owners, after, before), stop])
        return np.array(cuts)

    def batches(self, threshold: float) -> Iterator[tuple[Standing, np.ndarray]]:
        """Each with its ``Entry.remarked``."""
        for number, (start, stop) in enumerate(pairwise(self._starts)):
            entry = self._entries.one(number)
            scores = -self._read(self._keys, np.float64, start, stop)
            ranks = self._read(self._ranks, np.int64, start, stop)
            flags, judged = scores > threshold, scores > -np.inf
            np.maximum(scores, self._lowest, out=scores)
            yield (
                Standing(start, scores, ranks, flags, judged, entry.known, entry.truth),
                entry.remarked,
            )

    def share_threshold(self, share: float) -> float:
        """As ``ad_core``'s, for the judged rows that are not known anomalies."""

        def batches() -> Iterator[Standing]:
            return (standing for standing, _ in self.batches(math.inf))

        known = np.sort(np.concatenate([b.ranks[b.known & b.judged] for b in batches()]))
        wanted = rows_in_share(share, self.judged - len(known))
        rank = wanted + np.searchsorted(known - np.arange(len(known)), wanted, side="right")
        cut = next(float(b.scores[at][0]) for b in batches() if (at := b.ranks == rank).any())
        return threshold_at(cut, wanted, (b.scores[b.judged & ~b.known] for b in batches()))

    @staticmethod
    def _read(path: Path, dtype: type, start: int, stop: int) -> np.ndarray:
        return np.fromfile(path, dtype, stop - start, offset=8 * start)

    @staticmethod
    def _write(path: Path, parts: Iterable[tuple[int, np.ndarray]]) -> None:
        with naming_scratch(path), path.open("r+b") as file:
            for start, values in parts:
                file.seek(8 * start)
                file.write(values.data)

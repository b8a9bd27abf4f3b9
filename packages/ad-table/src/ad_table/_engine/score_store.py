"""Every row's score, and its rank in the whole input. They are on disk if the input is.

Each partition arrives sorted. To rank, the range of scores is cut into bands of a bounded number
of rows, and each band merges its part of every partition. Ties go to the earlier row.
"""

import math
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from ad_core.parallel import map_threads
from ad_core.thresholds import rows_in_share, threshold_at
from ad_table._io.output_paths import Output
from ad_table._io.scratch import Scratch, check_room, naming_scratch
from ad_table._io.spill import Spill
from ad_table._schema.labels import Labels

_BAND_ROWS = 2_000_000
_THREADS = 2  # each holds a band in memory
# Every so many of a partition's sorted scores tell where to cut the bands.
_PROBE_STEP = 1024
_BYTES_A_ROW = 24


@dataclass(frozen=True)
class Standing:
    """Where a run of rows stands in the whole input. It begins at the input's row ``start``.

    A row that is not judged has the lowest score, and ranks after all that are.
    """

    start: int
    scores: np.ndarray
    ranks: np.ndarray
    flags: np.ndarray
    judged: np.ndarray
    known: np.ndarray
    truth: Labels | None

    def explained(self, last_rank: int) -> np.ndarray:
        """An explanation can cost many scorings, so only the top and the flagged rows get one."""
        return np.asarray(self.judged & (self.flags | (self.ranks <= last_rank)))

    def chosen_for(self, output: Output | None) -> np.ndarray:
        chosen = np.ones_like(self.flags)
        if output and output.top:
            chosen &= self.ranks <= output.top
        if output and output.flagged_only:
            chosen &= self.flags
        return chosen


def sorted_scores(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The order, and the keys, which rise as the scores fall. An unjudged row scores -inf."""
    order = np.argsort(-scores)  # several times as fast as a stable sort
    keys = -scores[order]
    if (tied := keys[1:] == keys[:-1]).any():
        order = np.sort(np.r_[0, np.cumsum(~tied)] * len(order) + order) % len(order)
    return order.astype(np.uint32), keys


class _DiskArray:
    """Of 8-byte values. The pages of a memory map would count as the process's memory."""

    def __init__(self, scratch: Scratch, dtype: type) -> None:
        self._scratch, self._path, self._dtype = scratch, scratch.new_path(), dtype

    def __getitem__(self, rows: slice) -> np.ndarray:
        return np.fromfile(self._path, self._dtype, rows.stop - rows.start, offset=8 * rows.start)

    def __setitem__(self, rows: slice, values: np.ndarray) -> None:
        with naming_scratch(self._path), self._path.open("r+b") as file:
            file.seek(8 * rows.start)
            file.write(values.data)


class ScoreStore:
    """``add`` every partition in order, then ``rank``.

    Its two arrays hold each partition sorted while the ranks are found, and in input order after.
    """

    def __init__(self, scratch: Scratch | None, rows: int) -> None:
        if scratch:
            check_room(_BYTES_A_ROW * rows, f"ranking {rows:,} rows")
        self._keys: Any = _DiskArray(scratch, np.float64) if scratch else np.empty(rows)
        self._ranks: Any = _DiskArray(scratch, np.int64) if scratch else np.empty(rows, np.int64)
        self._labels, self._orders = Spill(scratch), Spill(scratch)
        self._starts, self.judged = [0], 0
        self._probes: dict[int, np.ndarray] = {}
        self._lowest: dict[int, float] = {}

    def add(
        self, order: np.ndarray, keys: np.ndarray, known: np.ndarray, truth: Labels | None
    ) -> None:
        number = len(self._probes)
        self._labels.add(number, (known, truth))
        self._starts.append(self._starts[-1] + len(keys))
        self.judged += int(np.searchsorted(keys, np.inf))
        self._put(number, order, keys)

    def change(self, positions: np.ndarray, scores: np.ndarray) -> None:
        """Give new scores to some judged rows of one partition, before ``rank``."""
        number = bisect_right(self._starts, positions[0]) - 1
        rows, (order,) = slice(*self._starts[number : number + 2]), self._orders.pop(number)
        in_order = np.empty(len(order))
        in_order[order] = -self._keys[rows]
        in_order[positions - rows.start] = scores
        self._put(number, *sorted_scores(in_order))

    def _put(self, number: int, order: np.ndarray, keys: np.ndarray) -> None:
        self._orders.add(number, order)
        self._keys[self._starts[number] : self._starts[number + 1]] = keys
        self._probes[number] = keys[::_PROBE_STEP].copy()
        judged = int(np.searchsorted(keys, np.inf))
        self._lowest[number] = -float(keys[judged - 1]) if judged else math.inf

    def rank(self) -> None:
        cuts = self._cut_into_bands()

        def merge(band: int) -> None:
            spans = [slice(a, b) for a, b in cuts[:, band : band + 2] if b > a]
            keys = np.concatenate([np.empty(0), *(self._keys[span] for span in spans)])
            ranks = np.empty(len(keys), dtype=np.int64)
            before = int((cuts[:, band] - cuts[:, 0]).sum())
            ranks[np.argsort(keys, kind="stable")] = np.arange(len(keys)) + before + 1
            for span in spans:
                self._ranks[span], ranks = np.split(ranks, [span.stop - span.start])

        def unsort(number: int) -> None:
            rows, (order,) = slice(*self._starts[number : number + 2]), self._orders.pop(number)
            for array in (self._keys, self._ranks):
                in_order = np.empty_like(values := array[rows])
                in_order[order] = values
                array[rows] = in_order

        map_threads(merge, range(cuts.shape[1] - 1), _THREADS, "ranking")
        map_threads(unsort, range(len(self._probes)), _THREADS)

    def _cut_into_bands(self) -> np.ndarray:
        """(partitions, bands + 1): where each band begins in each partition's keys.

        A cut is a key and a partition, so that even a tie of all rows is spread over the bands.
        """
        probes = list(self._probes.values())
        keys = np.concatenate(probes)
        owners = np.repeat(np.arange(len(probes)), [len(own) for own in probes])
        step = max(1, _BAND_ROWS // _PROBE_STEP)
        chosen = np.argsort(keys, kind="stable")[step::step]
        keys, owners, cuts = keys[chosen], owners[chosen], []
        for number, (start, stop) in enumerate(pairwise(self._starts)):
            own = self._keys[start:stop]
            before, after = np.searchsorted(own, keys), np.searchsorted(own, keys, side="right")
            cuts.append(np.r_[start, start + np.where(number < owners, after, before), stop])
        return np.array(cuts)

    def standings(self, threshold: float) -> Iterator[Standing]:
        lowest = min(self._lowest.values())
        for number, (start, stop) in enumerate(pairwise(self._starts)):
            scores, ranks = -self._keys[start:stop], self._ranks[start:stop]
            flags, judged = scores > threshold, scores > -np.inf
            np.maximum(scores, lowest, out=scores)
            yield Standing(start, scores, ranks, flags, judged, *self._labels.one(number))

    def share_threshold(self, share: float) -> float:
        """As ``ad_core``'s, for the judged rows. The known anomalies use up none of the share."""
        each = partial(self.standings, math.inf)
        known = np.sort(np.concatenate([b.ranks[b.known & b.judged] for b in each()]))
        wanted = rows_in_share(share, self.judged - len(known))
        rank = wanted + np.searchsorted(known - np.arange(len(known)), wanted, side="right")
        cut = next(float(b.scores[at][0]) for b in each() if (at := b.ranks == rank).any())
        return threshold_at(cut, wanted, (b.scores[b.judged & ~b.known] for b in each()))

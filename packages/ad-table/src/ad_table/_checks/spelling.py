"""Misspellings: a rare value or word that is a slip away from a far commoner one.

It cannot tell a slip from a real value where real values lie that close together, as short codes
do. So the score falls with the share of a column's common values that have such a neighbour. It has
no dictionary: a rare word is taken for real as far as it is built like the column's other words.
"""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Self

import numpy as np
import polars as pl
from rapidfuzz import process
from rapidfuzz.distance import OSA

from ad_table._checks.base import CellCheck, Findings, Training
from ad_table._checks.scale import HIGHEST, WEAKEST
from ad_table._saved import saved
from ad_table._schema.categories import positions_in
from ad_table._schema.columns import NONE, Column
from ad_table._schema.partition import Partition
from ad_table._schema.row import Row
from ad_table._wording import counted, quoted

_WORD = r"\p{L}{4,}"
_LETTERS = re.compile(r"[^\W\d_]{4,}")  # the same, for Python's own patterns
_MOST_ENTRIES, _MOST_TARGETS = 5_000, 1_000
_LONGEST, _LONGEST_CODE = 300, 12
# What was meant is seen at least this many times as often as a slip.
_LEAST_RATIO = 3
_FEWEST_VALUES_FOR_WORDS = 50
_SHORT, _MANY_CODES = 3, 20
_BLOCK, _FAR = 5_000, 255
# How often a word gets one particular slip: one word in 200 has any, of some 250 that it could.
_ONE_SLIP = 2e-5
# A run of letters must be seen about this often to say more than its shorter end does.
_ENOUGH_RUNS = 10


def _distances(texts: pl.Series, targets: pl.Series, most: int) -> np.ndarray:
    """The characters to add, drop, change or swap; ``most`` + 1 if it takes more."""
    return process.cdist(
        texts.to_list(), targets.to_list(), scorer=OSA.distance, score_cutoff=most, dtype=np.uint8
    )


def _lengths(texts: pl.Series) -> np.ndarray:
    return texts.str.len_chars().to_numpy().astype(np.int64)


@saved("vocabulary", "column", "of_words", "entries", "counts", "rows", "novelty", "crowding")
@dataclass(frozen=True)
class Vocabulary:
    """A column's repeated values, or words, in lower case and with the commonest first.

    ``rows`` were counted. ``novelty`` is the share of them that are unique and like nothing common.
    ``crowding`` is, by length, the share of the real entries that are one edit from another.
    """

    column: str
    of_words: bool
    entries: list[str]
    counts: np.ndarray
    rows: int
    novelty: float
    crowding: np.ndarray

    @classmethod
    def learn(cls, column: Column, of_words: bool) -> Self | None:
        tally = pl.DataFrame({"entry": column.values.str.to_lowercase(), "count": column.counts})
        if of_words:
            tally = tally.with_columns(pl.col("entry").str.extract_all(_WORD)).explode("entry")
        tally = tally.filter(pl.col("entry").str.len_chars() <= _LONGEST).group_by("entry").sum()
        tally = tally.sort("count", "entry", descending=[True, False])
        kept = tally.filter(pl.col("count") > 1).head(_MOST_ENTRIES)
        if kept.is_empty() or kept["count"][0] < _LEAST_RATIO:
            return None
        entries, counts = kept["entry"].to_list(), kept["count"].to_numpy()
        draft = cls(column.name, of_words, entries, counts, int(column.counts.sum()), 0, counts[:0])
        some = tally.gather_every(1 + len(tally) // _MOST_TARGETS)
        is_new = (some["count"].to_numpy() == 1) & (draft._nearest(some["entry"])[0] == NONE)
        novelty = is_new.mean() * len(tally) / tally["count"].sum()
        return replace(draft, novelty=float(novelty), crowding=draft._crowding())

    @cached_property
    def _entries(self) -> pl.Series:
        return pl.Series(self.entries, dtype=pl.String)

    @cached_property
    def _targets(self) -> pl.Series:
        return self._entries.filter(self.counts >= _LEAST_RATIO).head(_MOST_TARGETS)

    @cached_property
    def _are_codes(self) -> np.ndarray:
        """By length, whether many of the common values are that short."""
        lengths = _lengths(self._targets)
        return np.bincount(lengths[lengths <= _SHORT], minlength=_SHORT + 2) >= _MANY_CODES

    def _crowding(self) -> np.ndarray:
        counts = self.counts[: len(self._targets)]
        close = _distances(self._targets, self._targets, 1) == 1
        real = ~(close & (counts >= 2 * _LEAST_RATIO * counts[:, None])).any(axis=1)
        crowded = close[real][:, real].any(axis=1)
        lengths = np.minimum(_lengths(self._targets)[real], _LONGEST_CODE)
        size = _LONGEST_CODE + 1
        return np.bincount(lengths, crowded, size) / (np.bincount(lengths, minlength=size) + 1)

    def _own_counts(self, texts: pl.Series) -> np.ndarray:
        unlisted = self.counts[-1] if len(self.counts) == _MOST_ENTRIES else 1
        return np.append(self.counts, unlisted)[positions_in(texts, self._entries)]

    def _nearest(self, texts: pl.Series) -> tuple[np.ndarray, np.ndarray]:
        """For each text, the closest entry that is far commoner, if any, and the edits to it."""
        found, edits = np.full(len(texts), NONE), np.zeros(len(texts), np.int64)
        own, lengths, wanted = self._own_counts(texts), _lengths(texts), _lengths(self._targets)
        allowed = np.clip((wanted + 1) // 4, 1, self._edits_allowed)
        is_rare = (_LEAST_RATIO * own <= self.counts[0]) & (lengths <= _LONGEST)
        for length in np.unique(lengths[is_rare]).tolist():
            near = np.flatnonzero(np.abs(wanted - length) <= allowed)
            rows = np.flatnonzero(is_rare & (lengths == length))
            for start in range(0, len(rows) if len(near) else 0, _BLOCK):
                block = rows[start : start + _BLOCK]
                steps = _distances(texts[block], self._targets[near], int(allowed[near].max()))
                is_close = (steps <= allowed[near]).any(axis=1)
                block, steps = block[is_close], steps[is_close]
                too_rare = self.counts[near] < _LEAST_RATIO * own[block, None]
                steps[too_rare | (steps > allowed[near])] = _FAR
                edits[block] = steps.min(axis=1)
                found[block] = np.where(edits[block] < _FAR, near[steps.argmin(axis=1)], NONE)
        return found, edits

    @cached_property
    def _runs(self) -> Counter[str]:
        """How often each run of up to three letters stands in the entries. A space is an end."""
        text = f"  {'  '.join(self.entries)} "
        return Counter(text[at : at + size] for size in (1, 2, 3) for at in range(len(text)))

    def _log_chance(self, word: str) -> float:
        """That a new word is this one, if each letter follows the last two as in the entries."""
        runs, text, total = self._runs, f"  {word} ", 0.0
        for end in range(3, len(text) + 1):
            chance = 1 / len("abcdefghijklmnopqrstuvwxyz ")
            for run in (text[end - 2 : end], text[end - 3 : end]):
                chance = (runs[run] + _ENOUGH_RUNS * chance) / (runs[run[:-1]] + _ENOUGH_RUNS)
            total += math.log10(chance)
        return total

    def _scores(self, texts: pl.Series) -> tuple[np.ndarray, np.ndarray]:
        """For texts in lower case: the score, and the entry that was meant."""
        found, edits = self._nearest(texts)
        scores, rows = np.zeros(len(texts)), np.flatnonzero(found != NONE)
        if not len(rows):
            return scores, found
        odd, meant, edits = texts[rows], self._entries[found[rows]], edits[rows]
        own, count = self._own_counts(odd), self.counts[found[rows]]
        lengths, meant_lengths = _lengths(odd), _lengths(meant)
        # The odds of a slip against a real value, as a power of ten. Real values recur, and they
        # are likelier where new ones are usual, where codes are crowded, and among short texts.
        odds = np.minimum(np.log10(count / own**1.5), 2.5) - 0.7 * np.log10(1 + 100 * self.novelty)
        odds -= 4 * self.crowding[np.minimum(lengths, _LONGEST_CODE)]
        sizes = np.maximum(lengths, meant_lengths) / edits
        if not self.of_words:  # a value that recurs is as doubtful as the word that differs in it
            for at in np.flatnonzero((own > 1) & (edits == 1)).tolist():
                sizes[at] = _differing_length(odd[at], meant[at])
        odds += 0.3 * np.minimum(sizes - 5, 2)
        odds -= 0.3 * (edits - 1)
        if self.of_words:
            odds -= [_as_real_words(a, b) for a, b in zip(odd, meant, strict=True)]
            # SCALES may be a word beside SALES, but HOPSITAL is none beside HOSPITAL.
            as_word = np.log10(len(self.entries)) + np.array([*map(self._log_chance, odd)])
            odds = np.minimum(odds, np.maximum(np.log10(count * _ONE_SLIP) - as_word, 0))
        else:  # one number, or one letter, is no misspelling of another
            same = odd.str.replace_all(r"\d+", "0") == meant.str.replace_all(r"\d+", "0")
            odds[same.to_numpy() | (lengths + meant_lengths == 2)] = -np.inf
            # Among many short codes, some rare one lies next to a common one: PRI and PRT.
            is_code = (lengths == meant_lengths) & self._are_codes[np.minimum(lengths, _SHORT + 1)]
            odds[is_code] = np.minimum(odds[is_code], 0.2)
        likely = np.maximum(odds, 0)
        scores[rows] = np.maximum(HIGHEST * likely / (likely + 1.5), WEAKEST * (odds > -0.3))
        return scores, found

    def _slips(self, texts: pl.Series) -> pl.DataFrame:
        """The ``index`` of each text with a slip, and its worst ``odd`` part, score and entry."""
        # Patterns are slow, so words are cut out only of the distinct pieces between spaces.
        pieces = texts.to_frame("piece").with_row_index()
        if self.of_words:
            pieces = pieces.with_columns(pl.col("piece").str.split(" ")).explode("piece")
        parts = pieces.select("piece").unique().with_columns(odd="piece")
        if self.of_words:
            parts = parts.with_columns(pl.col("odd").str.extract_all(_WORD)).explode("odd")
        distinct = parts["odd"].drop_nulls().unique()
        scores, entries = self._scores(distinct.str.to_lowercase())
        slips = pl.DataFrame({"odd": distinct, "score": scores, "entry": entries})
        found = pieces.join(parts.join(slips.filter(scores > 0), "odd"), "piece")
        return found.sort("score", "odd").unique("index", keep="last")

    def judge(self, texts: pl.Series) -> np.ndarray:
        scores, slips = np.zeros(len(texts)), self._slips(texts)
        scores[slips["index"].to_numpy()] = slips["score"].to_numpy()
        return scores

    def judge_one(self, text: str) -> float:
        parts = _LETTERS.findall(text) if self.of_words else [text]
        return max((self._score_of(part.lower()) for part in parts), default=0.0)

    def _score_of(self, part: str) -> float:
        known, targets = self._known_and_targets
        if part in known:
            return known[part]
        # A target allows an edit for every four characters, and may be longer by as many.
        edits = min(self._edits_allowed, max((len(part) + 1) // 3, 1))
        if not process.extractOne(part, targets, scorer=OSA.distance, score_cutoff=edits):
            return 0.0
        return float(self._scores(pl.Series([part]))[0][0])

    @property
    def _edits_allowed(self) -> int:
        """A long value may have several slips, unless new values are nothing unusual."""
        return 1 if self.of_words or self.novelty > 0.05 else 6

    @cached_property
    def _known_and_targets(self) -> tuple[dict[str, float], list[str]]:
        scores = self._scores(self._entries)[0].tolist()
        return dict(zip(self.entries, scores, strict=True)), self._targets.to_list()

    def describer(self, column: Column, rows: np.ndarray) -> Callable[[int], tuple[str, str]]:
        """If any of these rows is asked about, they are all looked up together."""

        @cache
        def slips() -> dict[int, tuple[str, int]]:
            found = self._slips(column.text.gather(rows)).select("index", "odd", "entry")
            return {int(rows[index]): (odd, entry) for index, odd, entry in found.iter_rows()}

        def describe(row: int) -> tuple[str, str]:
            odd, entry = slips()[row]
            meant, seen = _cased_like(self.entries[entry], odd), int(self.counts[entry])
            message = f"{column.name} {quoted(odd)} looks like {quoted(meant)}"
            return column.text[row].replace(odd, meant), f"{message} ({counted(seen, 'row')})"

        return describe


def _cased_like(meant: str, odd: str) -> str:
    """
    >>> _cased_like("new york", "New Yrok"), _cased_like("queens", "QUtEENS")
    ('New York', 'QUEENS')
    """
    cases = (meant.upper(), meant.title(), meant.capitalize(), meant)[:: 1 - 2 * odd.islower()]
    return min(cases, key=lambda text: OSA.distance(text, odd))


def _differing_length(odd: str, meant: str) -> int:
    """
    >>> _differing_length("gsa-fbs-adv", "gsa-fss-adv"), _differing_length("newyork", "new york")
    (3, 7)
    """
    ours, theirs = (set(re.split(r"[\W_]+", text)) for text in (odd, meant))
    return max(map(len, ours ^ theirs), default=0) or len(meant)


def _as_real_words(odd: str, meant: str) -> float:
    """Beside "computer", "computers" is surely a real word, and "commuter" may well be."""
    if odd.startswith(meant) or meant.startswith(odd):
        return 2.3
    if sorted(odd) == sorted(meant):
        return 0.3
    # People seldom slip on the first letter, where real words often differ: "river", "driver".
    return (0.9 if len(odd) == len(meant) else 0.3) + 0.5 * (odd[0] != meant[0])


@saved("spelling", "vocabularies")
@dataclass(frozen=True)
class Spelling(CellCheck):
    vocabularies: list[Vocabulary]

    @classmethod
    def learn(cls, training: Training) -> Self | None:
        sample, found = training.sample.columns.sample(), []
        for column in sample.with_role("category", "id", "text", "constant"):
            if 2 * len(column.values) <= sample.rows:
                found.append(Vocabulary.learn(column, of_words=False))
            if len(column.values) > _FEWEST_VALUES_FOR_WORDS and column.role != "id":
                found.append(Vocabulary.learn(column, of_words=True))
        vocabularies = [each for each in found if each]
        return cls(vocabularies) if vocabularies else None

    def score_one(self, row: Row) -> float | None:
        texts = ((each, row.key(each.column)) for each in self.vocabularies)
        return max((each.judge_one(text) for each, text in texts if text), default=0.0)

    def find(self, rows: Partition) -> Iterator[Findings]:
        for vocabulary in self.vocabularies:
            if column := rows.columns.get(vocabulary.column):
                scores = column.per_text(vocabulary.judge, vocabulary.judge_one)
                at = np.flatnonzero(scores)
                describe = vocabulary.describer(column, at)
                yield Findings("spelling", column.name, at, scores[at], describe)

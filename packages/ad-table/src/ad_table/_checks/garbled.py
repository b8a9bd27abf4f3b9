"""Garbled text: UTF-8 that was once read as Windows-1252, or a character that was lost."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
import polars as pl

from ad_table._checks.base import CellCheck, Findings, Training
from ad_table._checks.scale import WEAKEST, by_share
from ad_table._saved import saved
from ad_table._schema.columns import Column
from ad_table._schema.partition import Partition
from ad_table._schema.row import Row
from ad_table._wording import quoted

# The replacement character; an accented letter's two bytes; the start of a dash or curly quote.
_GARBLED = re.compile("\ufffd|[\xc2\xc3][\xa1-\xbf]|\xe2\u20ac")
_SAMPLE_ROWS = 20_000
_FLAGGED_BELOW = 0.05


@saved("garbled", "scores")
@dataclass(frozen=True)
class Garbled(CellCheck):
    """For each column of text, the score of a garbled cell."""

    scores: dict[str, float]

    @classmethod
    def learn(cls, training: Training) -> Self | None:
        sample, scores = training.sample.columns.sample(_SAMPLE_ROWS), {}
        for column in sample.with_role("category", "id", "text"):
            if column.source.dtype == pl.String:
                share = max(column.per_text(_is_garbled).sum(), 1) / sample.rows
                scores[column.name] = max(float(by_share(share, _FLAGGED_BELOW, 2.5)), WEAKEST)
        return cls(scores) if scores else None

    def score_one(self, row: Row) -> float | None:
        found = (s for name, s in self.scores.items() if _GARBLED.search(row.key(name) or ""))
        return max(found, default=0.0)

    def find(self, rows: Partition) -> Iterator[Findings]:
        for name, score in self.scores.items():
            if column := rows.columns.get(name):
                at = np.flatnonzero(column.per_text(_is_garbled))
                yield Findings("format", name, at, score, partial(_describe, column))


def _is_garbled(texts: pl.Series) -> np.ndarray:
    return texts.str.contains(_GARBLED.pattern).to_numpy()


def _describe(column: Column, row: int) -> tuple[str | None, str]:
    try:
        meant = column.text[row].encode("cp1252").decode()
    except UnicodeError:
        meant = None
    return meant, f"{column.name} {quoted(column.show(row))} has garbled characters"

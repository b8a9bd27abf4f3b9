"""Turn --feedback and --accept into a review of one input."""

import difflib
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
import polars as pl

import ad_core
from ad_table._checks.cleared import EVERY_COLUMN, Clearance, Cleared
from ad_table._checks.review import Review
from ad_table._errors import InputError
from ad_table._io.dataset import Dataset
from ad_table._io.fingerprints import cell_keys
from ad_table._io.listing import Listing
from ad_table._io.places import Place
from ad_table._io.verdict_rows import match_rows
from ad_table._io.verdicts import read_verdicts, sources_of
from ad_table._wording import counted, quoted

#: The kinds of our own findings. A plugin may have others.
KINDS = (
    *("extreme", "relation", "combination", "rare", "date", "rule", "dependency", "format"),
    *("spelling", "missing", "placeholder", "duplicate", "vector", "drift"),
)


@dataclass(frozen=True)
class Feedback:
    """``sources`` are the paths or frames of verdicts. Each of ``accepted`` is "KIND[:COLUMN]"."""

    sources: list[Any]
    accepted: list[str]

    @classmethod
    def of(cls, feedback: Any, accept: str | Iterable[str] | None) -> "Feedback":
        return cls(
            sources_of(feedback), [accept] if isinstance(accept, str) else list(accept or ())
        )

    def refuse_for_series(self) -> None:
        if self.sources or self.accepted:
            option = "--feedback" if self.sources else "--accept"
            raise InputError(f"{option} is for the rows of a table, not for a time series")

    def among(self, listing: Listing) -> Listing:
        """The files that no output may replace."""
        paths = [source for source in self.sources if isinstance(source, Place)]
        return replace(listing, files=[*listing.files, *paths])

    def review(
        self, dataset: Dataset, id_column: Callable[[], str | None], cleared: Cleared
    ) -> tuple[Review, list[str]]:
        """What was ``cleared`` before, and then the new verdicts; and notes on those.

        Where two files differ about a row, the later one stands. Within one, a yes does.
        """
        is_real: dict[int, bool] = {}
        findings, notes, id_column = set(), [], cache(id_column)
        for source in self.sources:
            verdicts = read_verdicts(source, dataset.like, dataset.rows)
            matched, problems, left_out = match_rows(verdicts, dataset, id_column)
            for line, rows in sorted(matched, key=lambda each: each[0]["real"]):
                if line["kind"] and not line["real"]:
                    column = line["column"] and next(iter(dataset.like.matches(line["column"])), "")
                    findings |= {(row, line["kind"], column) for row in rows}
                else:
                    is_real |= dict.fromkeys(rows, bool(line["real"]))
            for line in problems:
                option = f"--feedback: {verdicts.name}"
                each = _clearance(dataset, option, line["kind"], line["column"], line["value"])
                cleared = cleared.without(each) if line["real"] else cleared.adding([each])
            used = [line["real"] for line in (*problems, *(line for line, _ in matched))]
            counts = f"{sum(used):,} yes, {len(used) - sum(used):,} no"
            notes += [
                f"{verdicts.name}: used {counted(len(used), 'verdict')} ({counts})",
                *left_out,
            ]
        for spec in self.accepted:
            kind, _, column = (part.strip() for part in str(spec).partition(":"))
            cleared = cleared.adding([_clearance(dataset, "--accept", kind.lower(), column, None)])
        real, fine = (
            np.array(sorted(row for row in is_real if is_real[row] == answer), dtype=int)
            for answer in (True, False)
        )
        alone = frozenset(each for each in findings if not is_real.get(each[0]))
        return Review(real, fine, cleared, alone), notes


def _clearance(
    dataset: Dataset, option: str, kind: str, column: str | None, value: str | None
) -> Clearance:
    if kind not in KINDS and not ad_core.plugin_checks():
        close = difflib.get_close_matches(kind, KINDS, n=1)
        hint = f"did you mean {quoted(close[0])}?" if close else f"choose from {', '.join(KINDS)}"
        raise InputError(f"{option}: {quoted(kind)} is not a kind of problem; {hint}")
    if column in (None, EVERY_COLUMN):
        return Clearance(kind, column)
    name = dataset.like.find(column, option)[0]
    return Clearance(kind, name, {name: cell_keys(pl.Series([value]))[0]} if value else {})

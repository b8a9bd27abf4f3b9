"""What happened to the series of an input, for the notes and the threshold."""

from collections import Counter
from dataclasses import dataclass, field

import ad_core
from ad_table.errors import InputError
from ad_table.wording import counted, listed


@dataclass
class Account:
    """``short`` has the refusal for each series that was too short. ``unseen`` had no saved fit."""

    tally: Counter[str] = field(default_factory=Counter)
    short: dict[str | None, str] = field(default_factory=dict)
    unseen: list[str] = field(default_factory=list)

    def add(self, later: "Account") -> None:
        self.tally.update(later.tally)
        self.short |= later.short
        self.unseen += later.unseen

    def check_some_are_judged(self, series: int) -> None:
        if len(self.short) == series:
            group, refusal = next(iter(self.short.items()))
            raise InputError(("" if group is None else "every --by group is too short: ") + refusal)

    def notes(self) -> list[str]:
        tally = self.tally
        remarks = {
            "unsorted": "the rows are not in time order: they were sorted for scoring only",
            "irregular": "the times are not evenly spaced: each row is taken as one step",
            "gaps": f"bridged {counted(tally['gaps'], 'gap')} in time",
            "cells": f"filled {counted(tally['cells'], 'missing value')} for scoring only",
            "absent": "a column with no value in a series' training rows is not judged in that "
            "series",
            "shared": f"{counted(tally['shared'], 'row')} with a repeated time: each reading is "
            "judged at that time",
            "queued": f"{counted(tally['queued'], 'row')} with a repeated time, taken as "
            "successive steps; if the file holds several series, name their column with --by",
        }
        notes = [remark for name, remark in remarks.items() if tally[name]]
        if self.short:
            notes.append(f"too short to judge: {listed([str(group) for group in self.short])}")
        if self.unseen:
            notes.append(
                f"not in the model, so judged by their own rows alone: {listed(self.unseen)}"
            )
        return notes


def check_longest(longest: int, train_rows: int | None, is_grouped: bool) -> None:
    if not longest:
        raise InputError("no row has both a usable time and a number; check the --time column")
    if train_rows is not None and train_rows > longest:
        whose = "the longest series" if is_grouped else "the series"
        raise InputError(f"--train-rows is {train_rows:,}, but {whose} has {longest:,} rows")


def own_threshold(first: ad_core.Detector, is_grouped: bool) -> float:
    """Where no share is asked for. The scores of groups are scaled so that each flags above 1."""
    return 1.0 if is_grouped else first.threshold_

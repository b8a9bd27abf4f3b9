"""What had to be mended or passed over in the series of an input."""

from collections import Counter
from dataclasses import dataclass, field

from ad_table._errors import InputError
from ad_table._wording import counted, listed


@dataclass
class SeriesNotes:
    """``short`` has the refusal for each series that was too short."""

    mended: Counter[str] = field(default_factory=Counter)
    short: dict[str | None, str] = field(default_factory=dict)

    def add(self, later: "SeriesNotes") -> None:
        self.mended.update(later.mended)
        self.short |= later.short

    def check_some_are_judged(self, series: int) -> None:
        if len(self.short) == series:
            group, refusal = next(iter(self.short.items()))
            raise InputError(("" if group is None else "every --by group is too short: ") + refusal)

    def texts(self, unseen: list[str], is_grouped: bool) -> list[str]:
        """``unseen`` are the series that a saved model had no fit for."""
        tally = self.mended
        advice = "; if the file holds several series, name their column with --by"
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
            f"successive steps{' of their series' if is_grouped else advice}",
        }
        notes = [remark for name, remark in remarks.items() if tally[name]]
        if self.short:
            notes.append(f"too short to judge: {listed([str(group) for group in self.short])}")
        if unseen:
            notes.append(f"not in the model, so judged by their own rows alone: {listed(unseen)}")
        return notes


def check_longest(longest: int, train_rows: int | None, is_grouped: bool) -> None:
    if not longest:
        raise InputError("no row has both a usable time and a number; check the --time column")
    if train_rows is not None and train_rows > longest:
        whose = "the longest series" if is_grouped else "the series"
        raise InputError(f"--train-rows is {train_rows:,}, but {whose} has {longest:,} rows")
